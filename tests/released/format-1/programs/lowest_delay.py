"""A path policy: of two EVs drawn at random, take the one that was quicker lately."""

from collections.abc import Sequence

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies import Feedback, PathPolicy


class LowestDelay(PathPolicy):
    defaults = {"explore": 0.1}  # the share of packets that ignore the measurements, to keep them fresh

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.rtt_s: dict[Ev, float] = {}

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        rng = self.context.rng
        first, second = rng.choice(evs), rng.choice(evs)
        if rng.random() < self.context.params["explore"]:
            return first
        return min(first, second, key=lambda ev: self.rtt_s.get(ev, 0.0))

    def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
        if feedback.rtt_s is not None:
            self.rtt_s[ev] = feedback.rtt_s
            self.context.record("rtt_s", feedback.rtt_s, now)
