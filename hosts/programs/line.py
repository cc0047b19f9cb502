"""A program's socket to its host's agent."""

import os
import select
import socket
import threading
from collections.abc import Iterator

from mrclab.errors import MrclabError
from mrclab.hosts.programs.protocol import VERSION, Kind, Message, Reader, pack


class VerbsError(MrclabError):
    """A program's request was wrong, or its agent has gone."""


class Line:
    def __init__(self) -> None:
        place = os.environ.get("MRCLAB_AGENT")
        if not place:
            raise VerbsError(
                "this program is not on a host of a lab. Start it with `pattern: program`, or `launch` at the prompt."
            )
        self._reader = Reader()
        self._sending = threading.Lock()
        hello = pack(Kind.HELLO, VERSION, tail=os.environ.get("MRCLAB_PROGRAM", "").encode())
        try:
            self._socket = (
                _connect_unix(place, hello) if place.startswith("@") else _connect_tcp(place, hello)
            )
        except OSError as error:
            raise VerbsError(
                f"no agent answers on this host: {error.strerror}. Run it on a host that has one."
            ) from None
        if hasattr(os, "register_at_fork"):  # or a child would keep the socket open after our death
            os.register_at_fork(after_in_child=self._socket.close)

    def send(self, kind: Kind, *fields: object, tail: bytes | memoryview = b"") -> None:
        message = pack(kind, *fields, tail=tail)
        try:
            with self._sending:
                self._socket.sendall(message)
        except OSError:
            while True:  # until it raises, with the agent's reason if it gave one
                list(self.receive(None))

    def receive(self, timeout_s: float | None) -> Iterator[Message]:
        """What has come, after waiting that long for something."""
        try:
            if not select.select([self._socket], [], [], timeout_s)[0]:
                return
            data = self._socket.recv(1 << 20)
        except (OSError, ValueError):
            data = b""
        if not data:
            raise VerbsError(
                "the agent has gone: the lab has ended, or this process was forked from its owner."
            )
        for message in self._reader.feed(data):
            if message.kind is Kind.REFUSED:
                raise VerbsError(f"the agent refused this program: {message.text}.")
            yield message


def _connect_unix(place: str, hello: bytes) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX)
    sock.connect(place.replace("@", "\0", 1))
    memory = os.open("/proc/self/mem", os.O_WRONLY)
    try:
        socket.send_fds(sock, [hello], [memory])
    finally:
        os.close(memory)
    return sock


def _connect_tcp(place: str, hello: bytes) -> socket.socket:
    address, _, port = place.rpartition(":")
    sock = socket.create_connection((address, int(port)))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    sock.sendall(hello)
    return sock
