"""The lab's namespaces, seen from outside: start them, call into them, end them."""

import itertools
import os
import pickle
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from mrclab.engines.engine import Setup
from mrclab.engines.mininet import linux
from mrclab.engines.mininet.channel import CONTROL, INIT, LAUNCHER, NETWORK, WIRES, Boot, log_tail
from mrclab.engines.mininet.requirements import lab_environment
from mrclab.errors import MrclabError
from mrclab.results.events import Event

REPLY_TIMEOUT_S = 120.0


class Reply:
    """The outcome of a call that is under way."""

    def __init__(self, process: str) -> None:
        self.process = process
        self.future: Future[tuple[bool, bytes]] = Future()

    def result(self, timeout_s: float | None = REPLY_TIMEOUT_S) -> Any:
        try:
            failed, outcome = self.future.result(timeout_s)
        except TimeoutError:
            raise MrclabError(f"the lab's process '{self.process}' hung for {timeout_s:g} s.") from None
        if failed:
            raise pickle.loads(outcome)
        return pickle.loads(outcome)


class Sandbox:
    """Its thread only sorts what arrives, and takes no lock of the engine's: replies always get through."""

    def __init__(
        self, on_events: Callable[[list[Event]], None], on_death: Callable[[MrclabError], None]
    ) -> None:
        self._on_events = on_events
        self._on_death = on_death
        self._connections: dict[str, Connection] = {}
        self._sending: dict[str, threading.RLock] = {}
        self._numbers = itertools.count()
        self._replies: dict[int, Reply] = {}
        self._death: str | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread(target=self._read, name="mrclab-reader", daemon=True)
        # It has no name, so not even kill -9 leaves a file.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.terminal, self._far_terminal = socket.socketpair(type=socket.SOCK_DGRAM)

    def start(self, unshare: list[str], setup: Setup, epoch_s: float) -> None:
        far_ends = {}
        for name in (INIT, NETWORK, CONTROL, WIRES, LAUNCHER, *setup.fabric.agent_hosts):
            self._connections[name], far_ends[name] = Pipe()
            self._sending[name] = threading.RLock()
        channels = {name: end.fileno() for name, end in far_ends.items()}
        shared = [*channels.values(), self._far_terminal.fileno()]
        # Closed channels also end the lab, but a fork of this process would hold them open.
        supervisor = None
        with suppress(OSError):
            shared.append(supervisor := linux.open_process(os.getpid()))
        try:
            self._process = subprocess.Popen(
                [*unshare, sys.executable, "-Pum", "mrclab.engines.mininet.init", str(channels[INIT])],
                stdin=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=shared,
                env=lab_environment(),
                start_new_session=True,  # out of reach of Ctrl-C
            )
        finally:
            for end in far_ends.values():
                end.close()
            if supervisor is not None:
                os.close(supervisor)
        self._reader.start()
        self._send(INIT, Boot(setup, epoch_s, channels, self._far_terminal.fileno(), supervisor))

    def ask(self, process: str, method: str, *args: object, despite_death: bool = False) -> Reply:
        call = pickle.dumps((method, args))
        number = next(self._numbers)
        reply = self._replies[number] = Reply(process)
        if self._death is not None and not (despite_death and self._reader.is_alive()):
            raise MrclabError(self._death)
        self._send(process, (number, call))
        return reply

    def close(self) -> None:
        """When its first process ends, the kernel ends the rest and removes every interface."""
        self._fail("the lab is closed.")
        if self._process is not None:
            with socket.socket(fileno=os.dup(self._connections[INIT].fileno())) as init:
                init.shutdown(socket.SHUT_RDWR)
            try:
                self._process.wait(5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        if self._reader.is_alive():
            self._reader.join()
        for connection in self._connections.values():
            connection.close()
        self.terminal.close()
        self._far_terminal.close()
        self._log.close()

    def _send(self, process: str, message: object) -> None:
        # If the process is dead, the reader is about to hear why.
        with self._sending[process], suppress(ConnectionError):
            self._connections[process].send(message)

    def _read(self) -> None:
        with selectors.DefaultSelector() as selector:
            for name, connection in self._connections.items():
                selector.register(connection, selectors.EVENT_READ, name)
            while True:
                for key, _ in selector.select():
                    try:
                        self._sort(*self._connections[key.data].recv())
                    except (EOFError, OSError):
                        if key.data == INIT:
                            self._fail(f"the lab's namespaces ended.{self._log_tail()}")
                            return
                        selector.unregister(key.fileobj)  # init reports how it died
                    except Exception as error:
                        self._fail(f"{key.data} sent something that cannot be read here: {error!r}")

    def _sort(self, kind: str, *body: Any) -> None:
        if kind == "events":
            self._on_events(body[0])
        elif kind == "dead":
            self._fail(body[0] + self._log_tail())
        elif reply := self._replies.pop(body[0], None):
            reply.future.set_result((body[1], body[2]))

    def _fail(self, cause: str) -> None:
        if self._death is None:
            self._death = cause
            self._on_death(MrclabError(cause))
        for number in list(self._replies):
            if reply := self._replies.pop(number, None):
                reply.future.set_exception(MrclabError(self._death))

    def _log_tail(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return log_tail(os.pread(self._log.fileno(), 4096, max(0, size - 4096)))
