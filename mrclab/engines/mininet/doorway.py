"""An agent's socket for the programs on its host. Only a process in the host's network namespace can reach it."""

import os
import selectors
import socket
from collections.abc import Callable
from contextlib import suppress

from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Region, Unreachable
from mrclab.hosts.programs import protocol
from mrclab.hosts.programs.protocol import Kind, Message, ProtocolError
from mrclab.hosts.programs.service import Service, welcome

AT_THE_PROMPT = "prompt"  # the name of any program that the lab did not launch
READ_BYTES = 1 << 18  # at a time, so that a large write does not hold up the ports
MAX_UNREAD_BYTES = 1 << 26


class ProcessRegion(Region):
    def __init__(self, memory: int, pointer: int, size: int) -> None:
        self.size = size
        self._memory, self._pointer = memory, pointer

    def read(self, offset: int, length: int) -> bytes:
        raise NotImplementedError("a program's writes bring their payload along")

    def write(self, offset: int, data: bytes) -> None:
        with suppress(OSError, OverflowError):
            if os.pwrite(self._memory, data, self._pointer + offset) == len(data):
                return
        raise Unreachable


class Visitor:
    """One process. The agent never waits for it, so it can hang without harming any other."""

    def __init__(self, sock: socket.socket, agent: Agent) -> None:
        self.socket = sock
        self.output = bytearray()
        self._agent = agent
        self._reader = protocol.Reader()
        self._memory: int | None = None  # its /proc/self/mem
        self._service: Service | None = None

    def read(self, now: float) -> bool:
        """False once it has gone, or been refused."""
        try:
            data, descriptors, _, _ = socket.recv_fds(
                self.socket, READ_BYTES, 1 if self._memory is None else 0
            )
            self._memory = descriptors[0] if descriptors else self._memory
            for message in self._reader.feed(data):
                self._service.handle(message, now) if self._service else self._greet(message, now)
            if len(self.output) > MAX_UNREAD_BYTES:
                raise ProtocolError("it posts requests, but never polls for their completions")
            return bool(data)
        except BlockingIOError:
            return True
        except ProtocolError as error:
            self.output += protocol.pack(Kind.REFUSED, tail=str(error).encode())
            self.flush()
        except OSError:
            pass
        return False

    def _greet(self, hello: Message, now: float) -> None:
        memory = self._memory
        if (hello.kind, hello.fields) != (Kind.HELLO, (protocol.VERSION,)) or memory is None:
            raise ProtocolError("it was built for another version of mrclab. Build it again")
        qpns = self._agent.reserve_qpns(protocol.QPNS_PER_PROGRAM)
        self._service = Service(
            self._agent,
            hello.text or AT_THE_PROMPT,
            qpns,
            lambda key, size, pointer: ProcessRegion(memory, pointer, size),
            self.output.extend,
        )
        self.output += welcome(self._agent, qpns, False, now, os.urandom(16).hex())

    def flush(self) -> None:
        try:
            del self.output[: self.socket.send(self.output)]
        except BlockingIOError:
            pass
        except OSError:  # it has gone, which the next read will show
            self.output.clear()

    def close(self, now: float) -> None:
        if self._service:
            self._service.close(now)
        if self._memory is not None:
            os.close(self._memory)
        self.socket.close()


class Doorway:
    """It is readable when `serve` has work."""

    def __init__(self, agent: Agent, now: Callable[[], float]) -> None:
        self._agent, self._now = agent, now
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{protocol.SOCKET_NAME}")
        self._listener.listen()
        self._selector = selectors.EpollSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._visitors: list[Visitor] = []
        self._clogged: set[Visitor] = set()  # watched for room to write, too

    def fileno(self) -> int:
        return self._selector.fileno()

    def serve(self) -> None:
        for key, events in self._selector.select(0):
            if key.data is None:
                self._accept()
            elif events & selectors.EVENT_READ and not key.data.read(self._now()):
                self._selector.unregister(key.fileobj)
                self._visitors.remove(key.data)
                self._clogged.discard(key.data)
                key.data.close(self._now())

    def flush(self) -> None:
        for visitor in self._visitors:
            if visitor.output:
                visitor.flush()
            if bool(visitor.output) != (visitor in self._clogged):
                self._clogged ^= {visitor}
                events = selectors.EVENT_READ | (selectors.EVENT_WRITE if visitor.output else 0)
                self._selector.modify(visitor.socket, events, visitor)

    def _accept(self) -> None:
        with suppress(OSError):  # with no descriptor left, it waits its turn
            sock, _ = self._listener.accept()
            sock.setblocking(False)
            self._visitors.append(visitor := Visitor(sock, self._agent))
            self._selector.register(sock, selectors.EVENT_READ, visitor)
