"""The default path policy: the rotation that the specification describes (9.3.1)."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies.base import PathPolicy


def _draw(rng: Random, count: int) -> int:
    """As `rng.randrange(count)`, without the checks that take most of its time."""
    bits = count.bit_length()
    while (drawn := rng.getrandbits(bits)) >= count:
        pass
    return drawn


class Rotation(PathPolicy):
    """Each EV once in a round, in a new order every round. A congested EV misses one turn.

    In a fixed order, senders fall into step, and a full queue trims the same one every time.
    And when every path is congested, a longer rest would only herd the senders onto the few that are left.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._waiting: defaultdict[int, list[Ev]] = defaultdict(list)  # by plane, for a turn in this round
        self._round: dict[int, list[Ev]] = {}  # by plane: those that it began with
        self._congested: set[Ev] = set()

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        plane = evs[0].plane
        waiting = self._waiting[plane]
        while True:
            if not waiting:
                waiting.extend(evs)
                self._round[plane] = list(evs)
            ev = waiting.pop(_draw(self.context.rng, len(waiting)))
            if self._congested and ev in self._congested:
                self._congested.remove(ev)
            elif evs == self._round[plane] or ev in evs:  # the first is the quicker test
                return ev

    def skip_once(self, ev: Ev) -> bool:
        self._congested.add(ev)
        return True
