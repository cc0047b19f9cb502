"""One real program in the simulator: whether it runs or waits, and what it has asked for since it last waited."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from mrclab.engines.processes import Process
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Region
from mrclab.hosts.programs.protocol import QPNS_PER_PROGRAM, Kind, Message, ProtocolError, Reader, pack
from mrclab.hosts.programs.service import Service, welcome
from mrclab.inputs.units import exact_time


class MirroredRegion(Region):
    """What lands in it is sent to the program before it next runs, which it cannot tell from at once."""

    def __init__(self, key: int, size: int, output: bytearray) -> None:
        self.size = size
        self._key, self._output = key, output

    def read(self, offset: int, length: int) -> bytes:
        raise NotImplementedError("a program's writes bring their payload along")

    def write(self, offset: int, data: bytes) -> None:
        self._output += pack(Kind.PLACED, self._key, offset, tail=data)


class Guest:
    def __init__(
        self,
        process: Process,
        agent: Agent,
        seed: int,
        call_at: Callable[[float, Callable[[], None]], None],
        on_woken: Callable[[], None],
    ) -> None:
        self.process, self.launch = process, process.launch
        self.socket: socket.socket | None = None
        self.greetings = 0  # its command may run several processes in turn
        self.cause: str | None = None  # why we ended it
        self._agent, self._seed, self._call_at, self._on_woken = agent, seed, call_at, on_woken
        self._all_qpns = self._free_qpns = agent.reserve_qpns(QPNS_PER_PROGRAM)
        self._reader = Reader()
        self._asked: list[Message | None] = []  # None where a process hung up
        self._service: Service | None = None
        self._output = bytearray()
        self._wait: Message | None = None
        self._is_woken = False
        self._has_news = False
        self._give_up: tuple[float, str] | None = None  # when, in real time, and why

    @property
    def is_running(self) -> bool:
        return self._wait is None and self.process.status is None

    @property
    def is_leaving(self) -> bool:
        return self.greetings > 0 and self.socket is None

    # While time stands still

    def resume(self, now: float) -> None:
        if self._is_woken and self.socket:
            self._wait, self._is_woken, self._has_news = None, False, False
            with suppress(OSError):  # it has died, which `look` will see
                self.socket.sendall(self._output + pack(Kind.WAKE, now))
            self._output.clear()
        self._give_up = None

    def limit_patience(self, seconds: float, cause: str) -> None:
        limit = time.monotonic() + seconds, cause
        self._give_up = min(self._give_up or limit, limit)

    def look(self) -> None:
        self.process.poll()
        patience_s = self.launch.patience_s
        self.limit_patience(
            patience_s,
            f"was stopped after {exact_time(patience_s)} of real time in which it never waited on the fabric. It has "
            "hung, or waits on a socket for a program that needs virtual time to pass, or needs a larger `patience`",
        )
        if self.is_running and self._give_up and time.monotonic() > self._give_up[0]:
            self.cause = self._give_up[1]
            self.process.kill()

    def greet(self, sock: socket.socket, now: float) -> None:
        if self.socket:
            raise ProtocolError("in the simulator, one process of a command has the device at a time")
        self.socket, self._reader = sock, Reader()
        self.greetings += 1
        sock.settimeout(self.launch.patience_s)
        seed = f"{self._seed} {self.launch.program} {self.launch.host} {self.greetings}"
        with suppress(OSError):
            sock.sendall(welcome(self._agent, self._free_qpns, True, now, seed))

    def on_data(self, data: bytes) -> bool:
        """False if the socket should be closed."""
        try:
            for message in self._reader.feed(data):
                self._asked.append(message)
                if message.kind is Kind.WAIT:
                    self._wait = message
                elif message.kind is Kind.CONNECT and message.fields[0] in self._free_qpns:
                    self._free_qpns = range(message.fields[0] + 1, self._free_qpns.stop)
        except ProtocolError:
            return False
        return bool(data)

    def on_hang_up(self) -> None:
        self.socket, self._wait, self._is_woken = None, None, False
        self._asked.append(None)

    # Once all programs wait

    def carry_out(self, now: float) -> None:
        asked, self._asked = self._asked, []
        for message in asked:
            if message is None:
                self._close_service(now)
                self._output.clear()
            elif message.kind is Kind.WAIT:
                self._start_waiting(message)
            else:
                self._handle(message, now)

    def _handle(self, message: Message, now: float) -> None:
        if self._service is None:
            self._service = Service(
                self._agent, self.launch.program, self._all_qpns, self._open_region, self._send
            )
        try:
            self._service.handle(message, now)
        except ProtocolError as error:
            self._output += pack(Kind.REFUSED, tail=str(error).encode())
            self._close_service(now)
            self._wake(self._wait)

    def _close_service(self, now: float) -> None:
        if self._service:
            self._service.close(now)
        self._service = None

    def _open_region(self, key: int, size: int, pointer: int) -> Region:
        return MirroredRegion(key, size, self._output)

    def _start_waiting(self, wait: Message) -> None:
        until_s, for_news = wait.fields
        if for_news and self._has_news:
            self._wake(wait)
        elif until_s < inf:
            self._call_at(until_s, lambda: self._wake(wait))

    def _send(self, message: bytes) -> None:
        self._output += message
        self._has_news = True
        if self._wait and self._wait.fields[1]:
            self._wake(self._wait)

    def _wake(self, wait: Message | None) -> None:
        if wait is not None and wait is self._wait:
            self._is_woken = True
            self._on_woken()
