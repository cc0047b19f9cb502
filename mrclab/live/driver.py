"""The one thread through which pages reach a lab, and which moves virtual time while one is watching."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from mrclab.errors import MrclabError
from mrclab.results.events import Event
from mrclab.runs.lab import Lab

T = TypeVar("T")

WATCHED_FOR_S = 1.5  # after a page's last request
PATIENCE_S = 3.0
SLICE_S = 0.04  # the longest that slow motion keeps the prompt waiting
REST_S = 0.02
STEPS_PER_RTT = 16
USUAL_RTTS_PER_S = 8
SLOWDOWNS = [digit * 10**power for power in range(8) for digit in (1, 2, 5)]


class BusyError(MrclabError):
    """The lab did not get round to a request, which is withdrawn."""


class Driver:
    """With no page open, its thread sleeps and the lab is left exactly as it would be without one.

    The simulator holds its lock for the whole of a command at the prompt. So a request is also offered to
    whichever thread is running the simulator, which takes it between two events.
    """

    def __init__(self, lab: Lab) -> None:
        self._session = lab.session
        self.is_virtual = not lab.traits.real_time
        usual = 1 / (USUAL_RTTS_PER_S * lab.fabric.base_rtt_s)
        index = min(range(len(SLOWDOWNS)), key=lambda index: abs(SLOWDOWNS[index] - usual))
        self.slowdowns = SLOWDOWNS[max(index - 4, 0) : index + 5]
        self.slowdown = SLOWDOWNS[index]  # seconds on the wall for each of the fabric's
        self.paused = False
        self.lagging = False  # whether the simulator is slower even than that
        self.error: str | None = None  # what stopped slow motion
        self._requests: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._wake = threading.Event()
        self._asked_at = -WATCHED_FOR_S
        self._watched = self._offered = self._closed = False
        self._thread = threading.Thread(target=self._run, name="mrclab-page", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()

    def call(self, function: Callable[[], T]) -> T:
        """Run it holding the engine's lock. Any thread may ask."""
        future: Future[T] = Future()
        self._asked_at = time.monotonic()
        self._requests.append((future, function))
        if self.is_virtual and self._on_event not in self._session.observers:
            self._session.observers.append(self._on_event)
        self._wake.set()
        try:
            with suppress(TimeoutError):
                return future.result(PATIENCE_S)
            if future.cancel():
                raise BusyError("the lab is busy, and nothing was changed. Try again.")
            return future.result()
        finally:
            self._asked_at = time.monotonic()

    def _on_event(self, _: Event) -> None:
        if self._requests and not self._offered:
            self._offered = True
            self._session.call_at(self._session.now(), self._serve)

    def _serve(self) -> None:
        self._offered = False
        while self._requests and not self._closed:
            future, function = self._requests.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    self._watched = True
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

    def _run(self) -> None:
        moved_at = time.monotonic()
        while not self._closed:
            self._wake.wait((REST_S if self.is_virtual else WATCHED_FOR_S) if self._watched else None)
            self._wake.clear()
            with self._session.engine.lock:
                self._serve()
                now = time.monotonic()
                if self._closed or now - self._asked_at > WATCHED_FOR_S:
                    self._watched = False
                elif self.is_virtual and not self.paused:
                    # Time that was spent elsewhere is not made up in a rush.
                    self._advance(min(now - moved_at, 4 * SLICE_S) / self.slowdown)
                moved_at = now

    def _advance(self, seconds: float) -> None:
        session, deadline = self._session, time.monotonic() + SLICE_S
        step_s = session.fabric.base_rtt_s / STEPS_PER_RTT
        try:
            while seconds > 0 and time.monotonic() < deadline:
                session.wait(lambda: False, session.now() + min(seconds, step_s))
                seconds -= step_s
        except Exception as error:
            self.error, self.paused = f"Time has stopped: {error}", True
        self.lagging = seconds > 0
