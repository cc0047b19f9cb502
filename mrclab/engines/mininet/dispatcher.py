"""The thread that runs the supervisor's timers and event handler, one at a time."""

import heapq
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mrclab.errors import MrclabError
from mrclab.results.events import Event


@dataclass(eq=False)
class _Waiter:
    done: Callable[[], bool]
    satisfied: bool = False


class Dispatcher:
    def __init__(self, now: Callable[[], float], on_event: Callable[[Event], None]) -> None:
        self.lock = threading.RLock()
        self._now = now
        self._on_event = on_event
        self._changed = threading.Condition(self.lock)
        self._waiters: list[_Waiter] = []
        self._error: BaseException | None = None  # raised by a callback, and not yet seen by anyone
        self._death: MrclabError | None = None

        self._work = threading.Condition()  # guards what follows; never held while `lock` is awaited
        self._jobs: deque[Callable[[], None]] = deque()
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._stopped = False

    def start(self) -> None:
        threading.Thread(target=self._run, name="mrclab-dispatcher", daemon=True).start()

    def stop(self) -> None:
        """No callback runs after this returns."""
        with self.lock, self._work:
            self._stopped = True
            self._death = self._death or MrclabError("the lab is closed.")
            self._work.notify()
            self._changed.notify_all()

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        with self._work:
            heapq.heappush(self._timers, (when_s, next(self._order), function))
            self._work.notify()

    def post_events(self, events: list[Event]) -> None:
        self._post(*(partial(self._on_event, event) for event in events))

    def post_death(self, error: MrclabError) -> None:
        """After the events that came before it."""
        self._post(partial(setattr, self, "_death", error))

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        with self.lock:
            waiter = _Waiter(done)
            self._waiters.append(waiter)
            try:
                waiter.satisfied = done()
                while True:
                    self._raise_trouble()
                    if waiter.satisfied or (left_s := until_s - self._now()) <= 0:
                        break
                    self._changed.wait(min(left_s, 3600))
                # Whatever has arrived by now belongs to the time that was waited for.
                if not waiter.satisfied:
                    caught_up = threading.Event()
                    self._post(caught_up.set)
                    self.wait(caught_up.is_set, math.inf)
                return waiter.satisfied or done()
            finally:
                self._waiters.remove(waiter)

    def _raise_trouble(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error
        if self._death is not None:
            raise MrclabError(str(self._death))

    def _post(self, *jobs: Callable[[], None]) -> None:
        with self._work:
            self._jobs.extend(jobs)
            self._work.notify()

    def _next_job(self) -> Callable[[], None] | None:
        with self._work:
            while not self._stopped:
                left_s = self._timers[0][0] - self._now() if self._timers else math.inf
                if left_s <= 0:
                    return heapq.heappop(self._timers)[2]
                if self._jobs:
                    return self._jobs.popleft()
                self._work.wait(min(left_s, 3600))
            return None

    def _run(self) -> None:
        while job := self._next_job():
            with self.lock:
                if self._stopped:
                    return
                try:
                    job()
                    for waiter in self._waiters:
                        waiter.satisfied = waiter.satisfied or waiter.done()
                except BaseException as error:
                    self._error = self._error or error
                if self._error or self._death or any(waiter.satisfied for waiter in self._waiters):
                    self._changed.notify_all()
