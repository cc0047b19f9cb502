"""The model's clock, which jumps from one event to the next."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import inf

SAME_INSTANT = 1e-13  # of the time so far. Sums that should be equal differ by their rounding


class Agenda:
    def __init__(self) -> None:
        self.now = 0.0
        self._heap: list[tuple[float, int, Callable[[], None], bool]] = []
        self._order = count()

    def call_at(self, when_s: float, function: Callable[[], None], is_a_fluids: bool = False) -> None:
        heappush(self._heap, (when_s, next(self._order), function, is_a_fluids))

    @property
    def next_s(self) -> float:
        return self._heap[0][0] if self._heap else inf

    def skip_fluids(self) -> None:
        """When no fluid is under way, what fluids have left on the agenda is out of date."""
        while self._heap and self._heap[0][3]:
            heappop(self._heap)

    def run_instant(self) -> None:
        heap = self._heap
        self.now = max(self.now, heap[0][0])
        limit_s = self.now * (1 + SAME_INSTANT)
        while heap and heap[0][0] <= limit_s:
            heappop(heap)[2]()
