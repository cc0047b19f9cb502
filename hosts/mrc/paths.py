"""A queue pair's EVs: spraying over the good ones, evicting the bad, and probing them back (9.3.1)."""

from collections import deque
from collections.abc import Iterable
from math import ceil, inf
from typing import cast

from mrclab.errors import InputError
from mrclab.hosts.ev import Ev, State
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.policies import POLICIES, PathPolicy
from mrclab.hosts.transport import QueuePair
from mrclab.results.events import PathChanged, PathState

LOSSY_LOSSES, LOSSY_PACKETS = 4, 32  # this many losses in this many packets is no accident
RELAPSE_PROBES = 50  # a path that fails again within this many probe intervals is flapping
MAX_PROBATION = 16  # ...and must then pass up to this many times the usual number of probes


class PathSet:
    def __init__(self, qp: QueuePair, peer: Peer, policy: PathPolicy) -> None:
        self.qp = qp
        self.nic = nic = qp.nic
        self.settings = settings = peer.settings
        self.timing = peer.timing
        self.policy = policy
        self._policy_is_plugin = type(policy) not in POLICIES.values()
        paths = peer.paths
        self.evs = [Ev(number, path.plane, path) for number, path in enumerate(paths)]

        # Each EV is in one place: its plane's `good` or `spares`, `skipped`, `bad`, or none if denied.
        planes = list(nic.fabric.planes)
        self.good: dict[int, list[Ev]] = {plane: [] for plane in planes}
        self.spares: dict[int, deque[Ev]] = {plane: deque() for plane in planes}
        self.skipped: dict[Ev, float] = {}  # to when
        self.bad: dict[Ev, None] = {}
        self.active = dict.fromkeys(planes, 0)  # good and skipped
        self.per_plane = min(ceil(settings.evs / len(planes)), len(paths) // len(planes))
        for ev in nic.rng.sample(self.evs, len(self.evs)):
            self._put_in_service(ev)
        nic.rng.shuffle(planes)
        self._planes = deque(planes)
        self._plane_is_up = dict.fromkeys(planes, True)

    # Spraying

    def choose(self, now: float, avoid: Ev | None = None) -> Ev | None:
        """The next plane whose port has room, then the policy's EV in it. None if all are busy."""
        planes, free_at, horizon = self._planes, self.nic.free_at, now + self.nic.lead_s
        for _ in range(len(planes)):
            plane = planes[0]
            planes.rotate(-1)
            if free_at[plane] <= horizon and (evs := self.good[plane]):
                if avoid is not None and avoid.plane == plane and len(evs) > 1:
                    evs = [ev for ev in evs if ev is not avoid]
                ev = self.policy.choose(evs, now)
                if self._policy_is_plugin:
                    self._check_choice(ev, evs)
                return ev
        return None

    def _check_choice(self, ev: Ev, offered: list[Ev]) -> None:
        if ev not in offered:
            raise InputError(f"{type(self.policy).__name__}.choose must return one of the EVs offered.")

    def skip(self, ev: Ev, now: float) -> None:
        """The path is congested, so rest it for a round trip, unless the policy passes over it itself."""
        if self.policy.skip_once(ev):
            return
        good = self.good[ev.plane]
        if ev.state is State.GOOD and not ev.spare and len(good) > 1:
            good.remove(ev)
            ev.state = State.SKIP
            self.skipped[ev] = now + min(self.timing.base_rtt_s, self.timing.queue_s / 2)

    def hold(self, ev: Ev, until: float) -> None:
        """The path has all that it can carry, so skip it, even if its plane has no other."""
        if ev.state is State.GOOD and not ev.spare:
            self.good[ev.plane].remove(ev)
            ev.state = State.SKIP
        if ev.state is State.SKIP:
            self.skipped[ev] = until

    def release(self, ev: Ev) -> None:
        if self.skipped.get(ev) == inf:
            self._unskip(ev)

    def end_skips(self, now: float) -> None:
        for ev in [ev for ev, until in self.skipped.items() if until <= now]:
            self._unskip(ev)

    def _unskip(self, ev: Ev) -> None:
        del self.skipped[ev]
        ev.state = State.GOOD
        self.good[ev.plane].append(ev)

    # Eviction

    def on_loss(self, ev: Ev, sent_at: float, certain: bool, now: float) -> None:
        """A packet vanished with no trim NACK. Congestion does not do that, so suspect the path.

        It is `certain` if a SACK has shown that the responder lacks the packet.
        """
        # <lab 6: loss>
        if sent_at < ev.restored_at:
            return
        silent = ev.delivered_sent_at < sent_at  # nothing sent after it has arrived either
        ev.misses += silent
        if not certain and ev.misses < 2:
            return  # it may be only its SACK that was lost
        self._note_loss(ev)
        if silent or self._is_lossy(ev) or self._can_spare(ev):
            self.evict(ev, "silent" if silent else "loss", now)
        # </lab>

    def _note_loss(self, ev: Ev) -> None:
        ev.recent_losses = (*ev.recent_losses[1 - LOSSY_LOSSES :], ev.packets)

    def _is_lossy(self, ev: Ev) -> bool:
        recent = ev.recent_losses
        return len(recent) == LOSSY_LOSSES and ev.packets - recent[0] <= LOSSY_PACKETS

    def _can_spare(self, ev: Ev) -> bool:
        """When every path loses a little, evicting them all would help nobody. So half of a plane's stay."""
        return bool(self.spares[ev.plane]) or 2 * (self.active[ev.plane] - 1) >= self.per_plane

    def evict(self, ev: Ev, reason: str, now: float) -> None:
        if not self.settings.eviction or ev.state in (State.ASSUMED_BAD, State.DENIED):
            return
        if sum(self.active.values()) == 1 and not ev.spare and not self.spares[ev.plane]:
            return  # the last path stays, or nothing could be retried
        # A link that keeps failing has to stay up for longer each time before it is trusted.
        soon = now - ev.restored_at < RELAPSE_PROBES * self.timing.answer_s
        relapse = soon and (reason == "silent" or ev.packets - ev.packets_when_restored <= 2 * LOSSY_PACKETS)
        usual = self.settings.probes_to_restore
        ev.probes_needed = min(2 * ev.probes_needed, MAX_PROBATION * usual) if relapse else usual
        self._assume_bad(ev, reason, now)

    def _assume_bad(self, ev: Ev, reason: str, now: float) -> None:
        self._take_out_of_service(ev, now)
        self.bad[ev] = None
        ev.good_probes = 0
        ev.probe_unanswered = False
        self.qp.stats.evictions += 1
        self._set_state(ev, State.ASSUMED_BAD, reason, now)

    # Probing

    def due_probes(self) -> Iterable[Ev]:
        """Call once per probe interval, and probe each EV that it gives."""
        if not self.settings.probing:
            return []
        # <lab 6: probes>
        for ev in self.bad:
            if ev.probe_unanswered:
                ev.good_probes = 0
            ev.probe_unanswered = True
        return list(self.bad)
        # </lab>

    def on_probe_reply(self, ev: Ev, stalled: bool, now: float) -> None:
        """A queue pair that has `stalled` has nothing to lose, and takes the first path that answers."""
        # <lab 6: reply>
        if ev.state is State.ASSUMED_BAD and ev.probe_unanswered:
            ev.probe_unanswered = False
            ev.good_probes += 1
            if ev.good_probes >= ev.probes_needed or stalled:
                self._restore(ev, "probes", now)
        # </lab>

    def _restore(self, ev: Ev, reason: str, now: float) -> None:
        del self.bad[ev]
        ev.port_down = False
        ev.misses = 0
        ev.window = max(ev.window, 1)
        ev.recent_losses = ()
        ev.restored_at = now
        ev.packets_when_restored = ev.packets
        self.qp.stats.restorations += 1
        self._put_in_service(ev)
        self._set_state(ev, State.GOOD, reason, now)

    # What the host is told, rather than finds out

    def set_plane(self, plane: int, up: bool, now: float) -> None:
        """A port at either end went down, or both are up again (7.4.8)."""
        self._plane_is_up[plane] = up
        for ev in sorted((ev for ev in self.evs if ev.plane == plane), key=lambda ev: not ev.spare):
            if up and ev.port_down and ev.state is State.ASSUMED_BAD:
                self._restore(ev, "port up", now)
            elif not up and self.settings.eviction and ev.state in (State.GOOD, State.SKIP):
                ev.port_down = True
                ev.probes_needed = self.settings.probes_to_restore
                self._assume_bad(ev, "port down", now)

    def set_denied(self, ev: Ev, denied: bool, now: float) -> None:
        """An operator forbids this path, or allows it again (9.3.2.1)."""
        if denied and ev.state is not State.DENIED:
            self._take_out_of_service(ev, now)
            self._set_state(ev, State.DENIED, "operator", now)
        elif not denied and ev.state is State.DENIED:
            ev.port_down = False
            self._put_in_service(ev)
            self._set_state(ev, State.GOOD, "operator", now)
            if not self._plane_is_up[ev.plane]:
                self.set_plane(ev.plane, False, now)

    # Bookkeeping

    def _put_in_service(self, ev: Ev) -> None:
        ev.spare = self.active[ev.plane] >= self.per_plane
        if ev.spare:
            self.spares[ev.plane].append(ev)
        else:
            self.good[ev.plane].append(ev)
            self.active[ev.plane] += 1

    def _take_out_of_service(self, ev: Ev, now: float) -> None:
        plane = ev.plane
        if ev.state is State.ASSUMED_BAD:
            del self.bad[ev]
            return
        if ev.spare:
            self.spares[plane].remove(ev)
            ev.spare = False
            return
        if ev.state is State.SKIP:
            self._unskip(ev)
        self.good[plane].remove(ev)
        self.active[plane] -= 1
        # The replacement comes from the same plane, so that the planes stay equally loaded.
        if self.spares[plane]:
            self._put_in_service(spare := self.spares[plane].popleft())
            self._set_state(spare, State.GOOD, "replacement", now)
        elif not self.good[plane]:
            for other in [other for other in self.skipped if other.plane == plane and not other.suspect]:
                self._unskip(other)

    def _set_state(self, ev: Ev, state: State, reason: str, now: float) -> None:
        ev.state = state
        name = cast(PathState, state_name(ev))
        self.nic.record(PathChanged(now, self.nic.name, self.qp.flow, ev.number, name, reason))


def state_name(ev: Ev) -> str:
    return "spare" if ev.spare else ev.state.value
