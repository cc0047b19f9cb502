"""A path policy that takes the path with the fewest packets in flight."""

from collections import Counter
from collections.abc import Sequence

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies import Feedback, PathPolicy


class Fewest(PathPolicy):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.in_flight: Counter[Ev] = Counter()

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        ev = min(evs, key=self.in_flight.__getitem__)
        self.in_flight[ev] += 1
        return ev

    def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
        self.in_flight[ev] -= 1
