"""The default path policy: the rotation that the specification describes (9.3.1)."""

from collections.abc import Sequence

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies.base import PathPolicy


class Round:
    """One plane's."""

    def __init__(self, evs: Sequence[Ev]) -> None:
        self.began_with = list(evs)
        self.waiting = list(evs)  # for their turn


class Rotation(PathPolicy):
    """Each EV once in a round, in a new order every round. A congested EV misses one turn.

    In a fixed order, senders fall into step, and a full queue trims the same one every time.
    And when every path is congested, a longer rest would only herd the senders onto the few that are left.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._random_bits = context.rng.getrandbits
        self._rounds: dict[int, Round] = {}  # by plane
        self._congested: set[Ev] = set()

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        ev = evs[0]
        plane = ev.plane
        while True:
            this_round = self._rounds.get(plane)
            if this_round is None or not this_round.waiting:
                this_round = self._rounds[plane] = Round(evs)
            ev = this_round.waiting.pop(self._draw(len(this_round.waiting)))
            if self._congested and ev in self._congested:
                self._congested.remove(ev)
            elif evs == this_round.began_with or ev in evs:  # the first is the quicker test
                return ev

    def _draw(self, count: int) -> int:
        """As `rng.randrange(count)`, without the checks that take most of its time."""
        bits = 1
        while count >> bits:
            bits += 1
        while (drawn := self._random_bits(bits)) >= count:
            pass
        return drawn

    def skip_once(self, ev: Ev) -> bool:
        self._congested.add(ev)
        return True
