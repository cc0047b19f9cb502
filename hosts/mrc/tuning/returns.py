"""The paths that answers take. A lost or late SACK makes a good forward path look bad, so these are checked."""

from collections import deque
from math import inf
from typing import TYPE_CHECKING

from mrclab.hosts import wire

if TYPE_CHECKING:
    from mrclab.hosts.mrc.peer import Peer

ANSWERS_PER_CHECK = 64  # a trickle of traffic is not worth a round of probes
ANSWERS_PER_CHECK_IN_DOUBT = 16
SLOW_RTTS = 2.5  # of the quickest path: an EV probe jumps every queue, so it never needs that long


class ReturnPath:
    """The EV that carries this plane's share of SACKs, NACKs and ACKs."""

    def __init__(self, plane: int, ev: int, healthy: bool = True) -> None:
        self.plane = plane
        self.ev = ev
        self.healthy = healthy
        self.probe_id: int | None = None  # of the EV probe that is still unanswered


class ReturnPaths:
    def __init__(self, peer: "Peer") -> None:
        self._peer = peer
        self._nic = nic = peer.nic
        self._per_plane = len(peer.paths) // len(nic.fabric.planes)
        self._paths = deque(map(self._first_choice, nic.fabric.planes))
        self._answers = 0
        self._checked_at = -inf
        self._probe_id = 0

    def _first_choice(self, plane: int) -> ReturnPath:
        paths, timing = self._peer.paths, self._peer.timing
        evs = range((plane - 1) * self._per_plane, plane * self._per_plane)
        ev = self._nic.rng.choice(evs)
        if paths[ev].rtt_s > timing.shortest_rtt_s:
            quickest_s = min(paths[ev].rtt_s for ev in evs)
            ev = self._nic.rng.choice([ev for ev in evs if paths[ev].rtt_s == quickest_s])
        return ReturnPath(plane, ev, healthy=paths[ev].rtt_s <= SLOW_RTTS * timing.shortest_rtt_s)

    def choose(self, came_by: int | None, twice: bool, now: float) -> list[int]:
        """The next healthy return path, or else the way the request came. If `twice`, both."""
        self._answers += 1
        if self._answers >= ANSWERS_PER_CHECK_IN_DOUBT and self._is_check_due(now):
            self._check(now)
        back = self.next(now)
        evs = [back.ev]
        if came_by is not None and came_by != back.ev and came_by not in self._peer.denied:
            if twice:
                evs.append(came_by)
            elif not back.healthy:
                evs = [came_by]
        if twice:  # the requester has missed something, perhaps an answer
            for each in self._paths:
                each.healthy = False
        return evs

    def next(self, now: float) -> ReturnPath:
        paths, peer = self._paths, self._peer
        soon = now + peer.timing.base_rtt_s + self._nic.lead_s
        for _ in range(len(paths)):
            paths.rotate(-1)
            back = paths[0]
            if back.healthy and self._is_open(back) and self._nic.free_at[back.plane] <= soon:
                return back
        for _ in range(len(paths)):
            paths.rotate(-1)
            if self._is_open(paths[0]):
                break
        return paths[0]

    def _is_open(self, back: ReturnPath) -> bool:
        return self._peer.plane_is_up(back.plane) and back.ev not in self._peer.denied

    def _is_check_due(self, now: float) -> bool:
        if now < self._checked_at + self._peer.timing.answer_s:
            return False
        for back in self._paths:
            if not back.healthy:
                return True
        return self._answers >= ANSWERS_PER_CHECK

    def _check(self, now: float) -> None:
        self._answers = 0
        self._checked_at = now
        for back in self._paths:
            if back.probe_id is not None:
                self._replace(back)
            if self._is_open(back):
                self._probe_id = back.probe_id = (self._probe_id + 1) % wire.ID_COUNT
                self._peer.send_ev_probe(back.ev, self._probe_id, now)

    def on_probe_reply(self, probe_id: int, now: float) -> None:
        prompt = now - self._checked_at <= SLOW_RTTS * self._peer.timing.shortest_rtt_s + self._nic.jitter_s
        for back in self._paths:
            if back.probe_id == probe_id:
                back.probe_id, back.healthy = None, True
                if not prompt:
                    self._replace(back)

    def _replace(self, back: ReturnPath) -> None:
        first = (back.plane - 1) * self._per_plane
        others = (first + (back.ev + step) % self._per_plane for step in range(1, self._per_plane))
        back.ev = next((ev for ev in others if ev not in self._peer.denied), back.ev)
        back.probe_id, back.healthy = None, False

    def leave_denied(self) -> None:
        for back in self._paths:
            if back.ev in self._peer.denied:
                self._replace(back)
