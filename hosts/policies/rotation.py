"""The default path policy: the rotation that the specification describes (9.3.1)."""

from collections import defaultdict
from collections.abc import Sequence

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies.base import PathPolicy


class Rotation(PathPolicy):
    """Each EV once in a round, in a new order every round. A congested EV misses one turn.

    In a fixed order, senders fall into step, and a full queue trims the same one every time.
    And when every path is congested, a longer rest would only herd the senders onto the few that are left.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._waiting: defaultdict[int, list[Ev]] = defaultdict(list)  # by plane, for a turn in this round
        self._congested: set[Ev] = set()

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        waiting = self._waiting[evs[0].plane]
        while True:
            if not waiting:
                waiting.extend(evs)
            ev = waiting.pop(self.context.rng.randrange(len(waiting)))
            if ev in self._congested:
                self._congested.remove(ev)
            elif ev in evs:
                return ev

    def skip_once(self, ev: Ev) -> bool:
        self._congested.add(ev)
        return True
