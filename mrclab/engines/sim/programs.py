"""Real programs in virtual time. Time stands still while any of them runs, and moves only while all wait.

They run side by side, so that they can meet over sockets of their own. What they ask of the fabric is held back
until all wait, and then carried out in the order of their launch. So a run repeats exactly.
"""

import secrets
import selectors
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from mrclab.engines.parts import GRACE_S, Launch, Programs
from mrclab.engines.processes import Process, put_server_first
from mrclab.engines.sim.guest import Guest
from mrclab.hosts.programs.protocol import VERSION, Kind, ProtocolError, Reader, pack
from mrclab.results.events import ProgramExited

if TYPE_CHECKING:
    from mrclab.engines.sim.engine import SimEngine

LOOPBACK = "127.0.0.1"
LOOK_EVERY_S = 0.02  # for programs that have ended
ADVICE = "If it is a verbs program in C, it found no device: those need --engine mininet."


class SimPrograms(Programs):
    def __init__(self, engine: "SimEngine") -> None:
        self._engine = engine
        self._guests: dict[str, Guest] = {}  # by the secret that each must show
        self._selector = selectors.DefaultSelector()
        self._listener: socket.socket | None = None
        self._is_due = False

    def start(self, launches: Sequence[Launch], server_first: bool) -> None:
        if self._listener is None:
            self._listener = socket.create_server((LOOPBACK, 0), backlog=1024)
            self._selector.register(self._listener, selectors.EVENT_READ, self._accept)
        with socket.create_server((LOOPBACK, 0)) as spare:
            shared = {"MASTER_ADDR": LOOPBACK, "MASTER_PORT": str(spare.getsockname()[1])}
        shared["MRCLAB_AGENT"] = f"{LOOPBACK}:{self._listener.getsockname()[1]}"
        processes = []
        for launch in launches:
            secret = secrets.token_hex(16)
            processes.append(process := Process(launch, shared | {"MRCLAB_PROGRAM": secret}))
            host, seed = self._engine.hosts[launch.host], self._engine.setup.seed
            self._guests[secret] = Guest(process, host.agent, seed, self._engine.call_at, self._run_soon)
        if server_first:
            put_server_first(processes)
        self._run_soon()

    def kill(self, program: str) -> None:
        for secret, guest in list(self._guests.items()):
            if guest.launch.program == program:
                guest.process.kill()
                self._carry_out(secret)

    def close(self) -> None:
        for guest in self._guests.values():
            guest.process.kill()
        for key in list(self._selector.get_map().values() if self._selector.get_map() else ()):
            self._hang_up(key.fileobj)  # type: ignore[arg-type]
        self._selector.close()

    def _run_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._engine.call_at(self._engine.now(), self._run)

    def _run(self) -> None:
        """Let each program that has been woken run until it waits again, or ends."""
        self._is_due, now = False, self._engine.now()
        for guest in self._guests.values():
            guest.resume(now)
        looked_s = -inf
        while running := [guest for guest in self._guests.values() if guest.is_running]:
            if self._engine.interrupted:
                self._run_soon()
                return
            # A program that has hung up is about to end, so look more often then.
            gap_s = LOOK_EVERY_S / 10 if any(guest.is_leaving for guest in running) else LOOK_EVERY_S
            if time.monotonic() - looked_s >= gap_s:
                if looked_s > -inf or not all(guest.socket for guest in running):
                    self._look_at(running)
                looked_s = time.monotonic()
                continue
            for key, _ in self._selector.select(gap_s):
                key.data()
        for secret in list(self._guests):
            if secret in self._guests:
                self._carry_out(secret)

    def _look_at(self, running: list[Guest]) -> None:
        for guest in running:
            guest.look()
            if guest.process.status:  # the others may be waiting for it, on sockets of their own
                for other in running:
                    if other.launch.program == guest.launch.program:
                        other.limit_patience(
                            GRACE_S, f"was stopped, since the one on {guest.launch.host} had failed"
                        )

    def _carry_out(self, secret: str) -> None:
        guest, now = self._guests[secret], self._engine.now()
        status, host = guest.process.status, guest.launch.host
        if status is not None:
            del self._guests[secret]
            if guest.socket:
                self._hang_up(guest.socket)
                guest.on_hang_up()
        self._engine.call(host, lambda agent: guest.carry_out(now))
        if status is not None:
            advice = None if guest.greetings or not status else ADVICE
            self._engine.publish(ProgramExited(now, host, guest.launch.program, status, guest.cause, advice))

    # Sockets

    def _accept(self) -> None:
        assert self._listener is not None
        sock, _ = self._listener.accept()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._selector.register(sock, selectors.EVENT_READ, partial(self._greet, sock, Reader()))

    def _greet(self, sock: socket.socket, reader: Reader) -> None:
        try:
            if not (data := _receive(sock)):
                raise ProtocolError("it said nothing")
            if (hello := next(reader.feed(data), None)) is None:
                return
            guest = self._guests.get(hello.text)
            if guest is None or (hello.kind, hello.fields) != (Kind.HELLO, (VERSION,)):
                raise ProtocolError("this lab did not launch it, or it has another version of mrclab")
            while guest.socket and self._read(guest, guest.socket, wait=False):
                pass  # its last process may have gone by now
            guest.greet(sock, self._engine.now())
            self._selector.modify(sock, selectors.EVENT_READ, partial(self._read, guest, sock))
        except ProtocolError as error:
            with suppress(OSError):
                sock.sendall(pack(Kind.REFUSED, tail=str(error).encode()))
            self._hang_up(sock)

    def _read(self, guest: Guest, sock: socket.socket, wait: bool = True) -> bool:
        """Whether there was anything to read."""
        if sock is not guest.socket or not (wait or _is_readable(sock)):
            return False
        if not guest.on_data(_receive(sock)):
            self._hang_up(sock)
            guest.on_hang_up()
        return True

    def _hang_up(self, sock: socket.socket) -> None:
        self._selector.unregister(sock)
        sock.close()


def _receive(sock: socket.socket) -> bytes:
    try:
        return sock.recv(1 << 20)
    except OSError:
        return b""


def _is_readable(sock: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))
