"""How the deployed NIC sprays, by sections 3 and 4 of the MRC paper: equally over planes, and slow to leave one."""

from collections import deque
from collections.abc import Callable
from math import inf

from mrclab.hosts.ev import Ev, State
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.policies import PathPolicy
from mrclab.hosts.transport import QueuePair

DEAD_PLANE_MISSES = 4  # on its last path, with no answer between them


class DeployedPathSet(PathSet):
    """Within a plane, paths are skipped, evicted and replaced as ever. But the plane keeps its share."""

    def __init__(self, qp: QueuePair, peer: Peer, policy: PathPolicy) -> None:
        super().__init__(qp, peer, policy)
        self._remap_at: dict[int, float] = {}  # the planes that have lost a port, and are still in use
        self._silent_since: dict[int, float] = {}  # by plane: when the first of a run of lost packets left
        self._turns: deque[int] = deque()

    # Spraying

    def choose(self, now: float, avoid: Ev | None = None) -> Ev | None:
        """The planes take strict turns. If one's port is busy, the others wait for it."""
        if not (self.settings.equal_planes or self._remap_at):
            return super().choose(now, avoid)
        plane = self._next_plane()
        if plane is None or (self.nic.is_up(plane) and not self.nic.has_room(plane, now)):
            return None
        self._turns.popleft()
        evs = self.good[plane] or [ev for ev in self.skipped if ev.plane == plane]
        if avoid in evs and len(evs) > 1:
            evs = [ev for ev in evs if ev is not avoid]
        ev = self.policy.choose(evs, now)
        if self._policy_is_plugin:
            self._check_choice(ev, evs)
        return ev

    def _next_plane(self) -> int | None:
        while self._turns and not self._is_in_use(self._turns[0]):
            self._turns.popleft()
        if len(self._turns) < len(self._planes):
            self._turns.extend(filter(self._is_in_use, self._planes))
        return self._turns[0] if self._turns else None

    def _is_in_use(self, plane: int) -> bool:
        return self.active[plane] > 0 and (self.nic.is_up(plane) or plane in self._remap_at)

    # Eviction

    def on_loss(self, ev: Ev, sent_at: float, certain: bool, now: float) -> None:
        if self._silent_since.get(ev.plane, -inf) <= self._delivered_sent_at(ev.plane):
            self._silent_since[ev.plane] = sent_at
        super().on_loss(ev, sent_at, certain, now)

    def evict(self, ev: Ev, reason: str, now: float) -> None:
        """A plane's last path stays however much it loses, unless the whole plane is dead."""
        if ev.plane in self._remap_at:
            return
        is_last = self.active[ev.plane] == 1 and not self.spares[ev.plane]
        if not (self.settings.equal_planes and is_last) or self._is_dead(ev, now):
            super().evict(ev, reason, now)

    def _is_dead(self, last: Ev, now: float) -> bool:
        """A leaf can stop with its ports still lit. That is left as slowly as a port (the paper's 5.2.3)."""
        since = self._silent_since.get(last.plane, inf)
        return (
            last.misses >= DEAD_PLANE_MISSES
            and since > self._delivered_sent_at(last.plane)
            and now - since >= max(self.settings.remap_delay, self.timing.timeout_s)
        )

    def _delivered_sent_at(self, plane: int) -> float:
        return max(ev.delivered_sent_at for ev in self.evs if ev.plane == plane)

    # Ports

    def remap_later(self, plane: int, remap: Callable[[float], None], now: float) -> None:
        """A port at either end went down. Call `remap` after the delay, unless it is back by then."""
        if plane in self._remap_at or not self._plane_is_up[plane]:
            return
        due_at = self._remap_at[plane] = now + self.settings.remap_delay

        def if_still_down(now: float) -> None:
            if self._remap_at.get(plane) == due_at:
                remap(now)

        self.nic.call_at(due_at, if_still_down)

    def set_plane(self, plane: int, up: bool, now: float) -> None:
        if self._remap_at.pop(plane, None) is not None:
            for ev in self.evs:
                if ev.plane == plane and ev.state is not State.ASSUMED_BAD:  # the losses were the port's
                    ev.misses, ev.recent_losses = 0, ()
        super().set_plane(plane, up, now)
