"""How a process inside the lab talks to the supervisor. Sandbox is the other end.

A request is (number, pickled call). What goes back is ("reply", number, failed, pickled outcome),
("events", events) or ("dead", error). Calls and outcomes are pickled apart from their envelope, so
that one which cannot be unpickled fails alone.
"""

import os
import pickle
import selectors
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from mrclab.errors import InputError, MrclabError
from mrclab.inputs.plugins import describe_failure
from mrclab.results.events import Event

if TYPE_CHECKING:
    from mrclab.engines.engine import Setup

# The processes inside, besides one agent per host, which goes by its host's name.
INIT, NETWORK, CONTROL, WIRES, LAUNCHER = "init", "network", "control", "wires", "launcher"

LOG_TAIL_LINES = 12


@dataclass(frozen=True)
class Boot:
    setup: "Setup"
    epoch_s: float  # time.monotonic() at the engine's time 0
    channels: dict[str, int]  # file descriptors, by process
    terminal: int  # a socket that brings the user's terminal, for each command
    supervisor: int | None  # readable once the supervisor is dead


class Channel:
    def __init__(self, descriptor: int) -> None:
        # A copy has a low number, as select needs, and is not inherited.
        self._connection = Connection(os.dup(descriptor))
        os.close(descriptor)
        self._selector: selectors.BaseSelector | None = None

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()

    def receive(self) -> Any:
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            os._exit(0)  # the lab is over

    def answer(self, target: object) -> None:
        """Run the next request, which names a method of `target`."""
        number, call = self.receive()
        try:
            method, args = pickle.loads(call)
            failed, outcome = False, pickle.dumps(getattr(target, method)(*args))
        except Exception as error:
            failed, outcome = True, pickle.dumps(_portable(error))
        self._connection.send(("reply", number, failed, outcome))

    def send_events(self, events: list[Event]) -> None:
        self._connection.send(("events", events))

    def report_death(self, cause: str) -> None:
        self._connection.send(("dead", cause))

    @property
    def selector(self) -> selectors.BaseSelector:
        """What `serve` watches. The data of each key is the function to call."""
        self._selector = self._selector or selectors.DefaultSelector()
        return self._selector

    def serve(self, target: object, tick: Callable[[], None] | None = None, tick_s: float = 1.0) -> None:
        self.selector.register(self, selectors.EVENT_READ, lambda: self.answer(target))
        due_s = time.monotonic() + tick_s
        while True:
            for key, _ in self.selector.select(due_s - time.monotonic() if tick else None):
                key.data()
            if tick and time.monotonic() >= due_s:
                tick()
                due_s = time.monotonic() + tick_s


def _portable(error: Exception) -> Exception:
    """The error, or one with its text if it would not survive the trip."""
    if not isinstance(error, MrclabError):
        error.add_note("Inside the lab:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
    try:
        if str(pickle.loads(pickle.dumps(error))) == str(error):
            return error
    except Exception:
        pass
    if isinstance(error, MrclabError):
        return InputError(str(error)) if isinstance(error, InputError) else MrclabError(str(error))
    return MrclabError(explain(error))


def explain(error: BaseException) -> str:
    if isinstance(error, MrclabError):
        return str(error)
    if in_plugin := describe_failure(error):
        return in_plugin
    summary = traceback.format_exception_only(error)[0].strip()
    return f"{summary}\n{''.join(traceback.format_tb(error.__traceback__, limit=-4)).rstrip()}"


def ending(status: int) -> str:
    """How a process ended, from its status as subprocess gives it."""
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


def log_tail(log: bytes) -> str:
    lines = log.decode(errors="replace").strip().splitlines()[-LOG_TAIL_LINES:]
    return "\n  ".join([" Its last output:", *lines]) if lines else ""
