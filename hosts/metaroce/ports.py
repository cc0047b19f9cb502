"""A host's ports: whose turn it is on each, and which planes a connection believes to work."""

from collections import deque
from collections.abc import Callable
from math import inf

from mrclab.hosts.metaroce.sequence import MetaRoceFlow
from mrclab.hosts.metaroce.settings import Tuning
from mrclab.hosts.nic import IDLE, PORTS_BUSY, SENT, Nic, Turn

MAX_SHUN_DEBOUNCES = 32


class Lane:
    """One connection's use of one plane."""

    def __init__(self, plane: int, send: Callable[["Lane", float], bool]) -> None:
        self.plane = plane
        self.send = send  # one packet, if it can
        self.flows: list[MetaRoceFlow] = []  # those with room, in turn
        self.queued = False
        self.heard_at = -inf
        self.shun_s = 0.0  # while it is silent: how long between tries
        self.retry_at = -inf


class Port:
    """Serves connections in turn, so that one with many flows gets no more than one with few."""

    def __init__(self, nic: Nic, plane: int) -> None:
        self.nic = nic
        self.plane = plane
        self._lanes: deque[Lane] = deque()

    def offer(self, lane: Lane) -> None:
        if not lane.queued:
            lane.queued = True
            self._lanes.append(lane)
        self.nic.wake(self)

    def send_one(self, now: float) -> Turn:
        nic, lanes = self.nic, self._lanes
        free_at = nic.free_at[self.plane]
        if free_at > now + nic.lead_s:
            return PORTS_BUSY if lanes and free_at != inf else IDLE
        while lanes:
            lane = lanes.popleft()
            lane.queued = False
            if lane.send(lane, now):
                return SENT
        return IDLE


class Ports:
    """What all of a host's connections share."""

    def __init__(self, nic: Nic) -> None:
        self.nic = nic
        self.by_plane = {plane: Port(nic, plane) for plane in nic.fabric.planes}
        self._entropy = nic.rng.getrandbits(14)
        self.refresh()

    def refresh(self) -> None:
        up = [wire for wire in self.nic.fabric.wires[self.nic.name].values() if self.nic.is_up(wire.port)]
        self.mask = sum(1 << wire.port - 1 for wire in up)
        self.rate_bps = sum(wire.rate_bps for wire in up)

    def new_entropy(self) -> int:
        """A counter repeats a value later than random draws would."""
        self._entropy += 1
        return 0xC000 | self._entropy & 0x3FFF


class Planes:
    """One connection's view: its own carriers, the peer's as its ACKs report them, and silence."""

    def __init__(self, ports: Ports, tuning: Tuning, send: Callable[[Lane, float], bool]) -> None:
        self.ports = ports
        self.tuning = tuning
        self.lanes = {plane: Lane(plane, send) for plane in ports.by_plane}
        self.peer_mask = self._all = (1 << tuning.planes) - 1
        self._peer_lost_at = -inf
        self._base = self._failover = ports.nic.rng.randrange(tuning.planes)

    def home_of(self, flow_id: int) -> int:
        return (self._base + flow_id) % self.tuning.planes + 1

    def flow_ids(self, plane: int, max_flows: int) -> range:
        return range((plane - 1 - self._base) % self.tuning.planes, max_flows, self.tuning.planes)

    def is_up(self, plane: int) -> bool:
        return (self.ports.mask & self.peer_mask) >> plane - 1 & 1 == 1

    def on_peer_ports(self, mask: int, now: float) -> bool:
        """Bad news counts at once, and good news only when it cannot be stale. True if a port was lost."""
        mask = mask & self._all or self._all  # zero means that the peer does not say
        if self.peer_mask & ~mask:
            self.peer_mask &= mask
            self._peer_lost_at = now
            return True
        if now >= self._peer_lost_at + self.tuning.debounce_s:
            self.peer_mask = mask
        return False

    def shun(self, plane: int, now: float) -> None:
        """Keep off a silent plane, for twice as long each time."""
        lane, debounce_s = self.lanes[plane], self.tuning.debounce_s
        if now >= lane.retry_at:
            lane.shun_s = min(2 * lane.shun_s or debounce_s, MAX_SHUN_DEBOUNCES * debounce_s)
            lane.retry_at = now + lane.shun_s

    def admit(self, plane: int, now: float) -> bool:
        """Whether a flow may move in. A silent plane gets one scout at a time."""
        lane = self.lanes[plane]
        if not self.is_up(plane) or (lane.shun_s and now < lane.retry_at):
            return False
        if lane.shun_s:
            self.shun(plane, now)
        return True

    def other_than(self, plane: int) -> int:
        """Counts down from the connection's own base, so that senders do not all flee to one plane."""
        count = self.tuning.planes
        order = [(self._failover - step) % count + 1 for step in range(1, count + 1)]
        lit = [other for other in order if self.ports.nic.is_up(other)]
        if not lit:
            return plane
        # What we believe of the peer may be out of date, so any lit port is better than none.
        best = min(lit, key=lambda p: (not self.is_up(p), p == plane, self.lanes[p].shun_s > 0))
        self._failover = best - 1
        return best
