"""What is to happen, and when. agenda.pyx must do the same."""

from collections.abc import Callable
from heapq import heappop, heappush

Happening = Callable[[float], None]


class Agenda:
    """Things due at the same instant share one place in the heap, and happen in the order of entry.

    Links of one rate and frames of one size make such instants common.
    """

    def __init__(self) -> None:
        self.now = 0.0
        self.paused = False  # set it, and `run` returns once the present instant is over
        self.due: dict[float, list[Happening]] = {}
        self.instants: list[float] = []

    def add(self, when_s: float, happening: Happening) -> None:
        if happenings := self.due.get(when_s):
            happenings.append(happening)
        else:
            self.due[when_s] = [happening]
            heappush(self.instants, when_s)

    def run(self, until_s: float) -> None:
        """Until then, until paused, or until nothing is left."""
        due, instants = self.due, self.instants
        while instants and instants[0] <= until_s and not self.paused:
            self.now = now = heappop(instants)
            for happening in due.pop(now):
                happening(now)
