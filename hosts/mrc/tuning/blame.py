"""Whether a loss is its path's fault.

In a quiet fabric it is. But behind a long queue a packet may be only late, and in a flood even its
trimmed header may be dropped. Then the path is a suspect: it carries no data until a probe clears it.
"""

from math import inf

from mrclab.hosts.ev import Ev, State
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.scoreboard import Sent
from mrclab.hosts.mrc.tuning.roundtrip import RoundTrip

STRIKES = 3  # probes that a suspect must lose, while other paths answer
EXCUSE_EVERY_PACKETS = 32  # under long queues, a path that still delivers may lose one in so many


class Blame:
    def __init__(self, paths: PathSet, round_trip: RoundTrip, gives_benefit_of_doubt: bool) -> None:
        self._paths = paths
        self._round_trip = round_trip
        self._gives_benefit_of_doubt = gives_benefit_of_doubt
        self.suspects: dict[Ev, int] = {}  # with the probes that each has lost
        self._asked_at: dict[Ev, float] = {}
        # By plane: the latest path to fall silent, and when its lost packet was sent.
        self._silent_in_plane: dict[int, tuple[Ev, float]] = {}
        self.queues_until = self.flood_until = -inf

    def note_long_queue(self, now: float) -> None:
        self.queues_until = now + 2 * self._round_trip.answer_s

    def note_flood(self, now: float) -> None:
        self.flood_until = now + 2 * self._round_trip.timeout_s

    def on_loss(self, sent: Sent, certain: bool, now: float) -> None:
        ev = sent.ev
        if not self._gives_benefit_of_doubt:
            self._paths.on_loss(ev, sent.sent_at, certain, now)
            return
        # The loss may come to light long after the congestion that caused it.
        flood, queues = sent.sent_at < self.flood_until, sent.sent_at < self.queues_until
        slow = ev.path.rtt_s > self._paths.timing.longest_rtt_s
        if sent.is_next_on_its_path and (flood or queues or slow):
            self._suspect(ev)
        elif queues and ev.packets - ev.excused_at > EXCUSE_EVERY_PACKETS:
            ev.excused_at = ev.packets
        elif not flood:
            self._paths.on_loss(ev, sent.sent_at, certain, now)
        if sent.is_next_on_its_path:
            self._check_plane(sent)

    def _check_plane(self, lost: Sent) -> None:
        """A sender with a small window would lose a packet on each path of a dead plane in turn.

        So once two are silent, and no other in the plane has delivered since, all are suspects.
        """
        ev, earlier = lost.ev, self._silent_in_plane.get(lost.ev.plane)
        if earlier and earlier[0] is not ev:
            in_use = [
                *self._paths.good[ev.plane],
                *(each for each in self._paths.skipped if each.plane == ev.plane),
            ]
            if all(each.delivered_sent_at < earlier[1] for each in in_use):
                for each in in_use:
                    self._suspect(each)
        self._silent_in_plane[ev.plane] = ev, lost.sent_at

    def _suspect(self, ev: Ev) -> None:
        if ev.state in (State.GOOD, State.SKIP) and not ev.suspect:
            ev.suspect = True
            self.suspects[ev] = 0
            self._paths.hold(ev, inf)

    def clear(self, ev: Ev) -> None:
        """The path has answered, or is out of use for another reason."""
        ev.suspect = False
        del self.suspects[ev]
        self._asked_at.pop(ev, None)
        self._paths.release(ev)

    def due_probes(self, delivered_sent_at: float, now: float) -> list[Ev]:
        """Call once per probe interval, with when the newest packet or probe that has arrived was sent."""
        for ev in list(self.suspects):
            asked_at = self._asked_at.get(ev, inf)
            self.suspects[ev] += delivered_sent_at >= asked_at
            self._asked_at[ev] = now
            if ev.state not in (State.GOOD, State.SKIP):
                self.clear(ev)
            elif self.suspects[ev] == STRIKES:
                self.clear(ev)
                self._paths.on_loss(ev, asked_at, True, now)
        return list(self.suspects)
