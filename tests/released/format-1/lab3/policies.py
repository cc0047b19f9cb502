"""Path policies: which EV carries the next packet, of the good ones in the plane whose turn it is."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policy import Feedback, Outcome, PathPolicy

__all__ = ["POLICIES", "Feedback", "Outcome", "PathPolicy", "RandomSpray", "Reps", "RoundRobin"]


class RoundRobin(PathPolicy):
    """Each EV in turn. Every queue pair has them in a different order."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.turn: defaultdict[int, int] = defaultdict(int)

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        plane = evs[0].plane
        turn = self.turn[plane] = (self.turn[plane] + 1) % len(evs)
        return evs[turn]


class RandomSpray(PathPolicy):
    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        return self.context.rng.choice(evs)


class Reps(PathPolicy):
    """Recycled entropy: reuse the EVs that came back unmarked, and explore at random when there are none."""

    defaults: ClassVar[Mapping[str, Any]] = {"reps_buffer": 8}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        size = context.params["reps_buffer"]
        self.proven: defaultdict[int, deque[Ev]] = defaultdict(lambda: deque(maxlen=size))

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        proven = self.proven[evs[0].plane]
        while proven:
            if (ev := proven.popleft()) in evs:
                return ev
        return self.context.rng.choice(evs)

    def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
        if feedback.outcome is Outcome.DELIVERED:
            self.proven[ev.plane].append(ev)


POLICIES: dict[str, type[PathPolicy]] = {"round-robin": RoundRobin, "random": RandomSpray, "reps": Reps}
