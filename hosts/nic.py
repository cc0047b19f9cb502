"""What every transport on a host shares: its ports, timers, memory and event log."""

import json
from collections import Counter, deque
from collections.abc import Callable, Collection
from enum import Enum
from heapq import heappop, heappush
from itertools import count
from math import inf
from random import Random
from statistics import median_low
from typing import Any, Protocol

from mrclab.errors import MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.hosts.memory import Memory
from mrclab.hosts.wire import UDP_PORT, Route
from mrclab.results.events import Event, HostEvent, make_event

# An emulated round trip includes the scheduler's, whatever the links' rate.
REAL_TIME_RTT_S = 0.005
REAL_TIME_JITTER_S = 0.06

Outgoing = tuple[int, int, bytes]  # plane, priority, frame


def base_rtt_s(fabric: Fabric, real_time: bool) -> float:
    return fabric.base_rtt_s + (REAL_TIME_RTT_S if real_time else 0)


def check_loggable(keys: Any, what: str, taken: Collection[str] = ()) -> None:
    """For keys that a plug-in adds to the log."""
    if not isinstance(keys, dict):
        raise MrclabError(f"{what} must be a dictionary, not {keys!r:.40}.")
    for key, value in keys.items():
        if key in ("t", "event") or key in taken:
            raise MrclabError(f"{what} may not use the key '{key}', which the log has already. Rename it.")
        try:
            json.dumps({key: value})
        except (TypeError, ValueError):
            raise MrclabError(
                f"{what} has {key}={value!r:.40}, which is not JSON. Give numbers or text."
            ) from None


class Turn(Enum):
    """What a sender did when offered the ports."""

    SENT = 1
    PORTS_BUSY = 2  # it has something to send, and will be asked again
    IDLE = 3  # it will call `wake` when that changes


# A member is slow to look up in its enum, so code that runs for every packet uses names like these.
SENT, PORTS_BUSY, IDLE = Turn.SENT, Turn.PORTS_BUSY, Turn.IDLE


class Sender(Protocol):
    def send_one(self, now: float) -> Turn: ...


def _any_by(times_s: list[float], limit_s: float) -> bool:
    for at in times_s:  # noqa: SIM110
        if at <= limit_s:
            return True
    return False


def _first_after(times_s: list[float], limit_s: float) -> float:
    first = inf
    for at in times_s:
        if limit_s < at < first:
            first = at
    return first


class Nic:
    def __init__(self, fabric: Fabric, name: str, seed: int, real_time: bool) -> None:
        self.fabric = fabric
        self.name = name
        self.address = fabric.hosts[name].address.packed
        self.rng = Random(f"{seed} {name}")
        self.memory = Memory(self.rng)
        self.base_rtt_s = base_rtt_s(fabric, real_time)
        self.scheduler_s = REAL_TIME_RTT_S if real_time else 0.0
        self.jitter_s = REAL_TIME_JITTER_S if real_time else 0.0
        self.counters: Counter[str] = Counter()
        self.events: list[Event] = []
        self.outbox: list[Outgoing] = []

        # Lists by plane, so item 0 is unused.
        self._byte_s = [0.0, *(8 / wire.rate_bps for wire in fabric.wires[name].values())]
        self.free_at = [inf, *(0.0 for _ in fabric.planes)]  # when the port will be idle; never, if down
        self._sends_until = [-inf] * len(self.free_at)  # though the port is down
        self._frame_s = fabric.frame_bytes * max(self._byte_s)
        # A port takes data while its backlog is under this: enough that it never runs dry, and so
        # little that the choice of path is still fresh when the packet leaves.
        self.lead_s = 2.5 * self._frame_s

        self._senders: deque[Sender] = deque()
        self._awake: set[Sender] = set()
        self._timers: list[tuple[float, int, Callable[[float], None]]] = []
        self._order = count()
        self._send_at = inf
        self.deadline = inf  # when `run` next has work

    def log(self, now: float, kind: str, /, **data: Any) -> None:
        """Log an event by the name of its kind, which may be one of your own."""
        check_loggable(data, f"the event '{kind}'")
        self.events.append(make_event(now, kind, {"host": self.name, **data}))

    def record(self, event: HostEvent) -> None:
        self.events.append(event)

    def call_at(self, when_s: float, function: Callable[[float], None]) -> None:
        heappush(self._timers, (when_s, next(self._order), function))
        if when_s < self.deadline:
            self.deadline = when_s

    def usual_rtt_s(self, peer: str) -> float:
        """The round trip for timers to follow. Where links differ it is that of the pair's median path, so
        that a slow link elsewhere, or on a few of its paths, does not slow the pair down.
        """
        fabric = self.fabric
        if fabric.topology.is_regular and fabric.slowest_rate_bps >= fabric.topology.link_rate:
            return self.base_rtt_s
        scheduling_s = self.base_rtt_s - fabric.base_rtt_s  # in real time
        return median_low(path.rtt_s for path in fabric.paths(self.name, peer)) + scheduling_s

    def is_up(self, plane: int) -> bool:
        return self.free_at[plane] != inf

    def has_room(self, plane: int, now: float) -> bool:
        """Whether that port is up, and should be given another data packet."""
        return self.free_at[plane] <= now + self.lead_s

    def source_routes(self, peer: str) -> list[Route]:
        """One for each path to that host, by EV."""
        fabric = self.fabric
        address, dscps = fabric.hosts[peer].address.packed, fabric.topology.dscp
        return [
            Route(path.plane, self.address, address, fabric.path_address(path, peer), ev, UDP_PORT, dscps)
            for ev, path in enumerate(fabric.paths(self.name, peer))
        ]

    def set_carrier(self, plane: int, up: bool, now: float) -> None:
        self.free_at[plane] = now if up else inf
        self._send_at = self.deadline = -inf

    def keep_sending(self, plane: int, until_s: float) -> None:
        """Until then, a port that is down still hands its frames to the dead link, which counts them as lost."""
        self._sends_until[plane] = max(self._sends_until[plane], until_s)

    def set_rate(self, plane: int, rate_bps: float, now: float = inf) -> None:
        """With `now`, what waits at the port leaves at the new rate too."""
        byte_s = 8 / rate_bps
        if now < self.free_at[plane] < inf:
            self.free_at[plane] = now + (self.free_at[plane] - now) * byte_s / self._byte_s[plane]
            self._send_at = self.deadline = -inf
        self._byte_s[plane] = byte_s

    def send(self, plane: int, frame: bytes, now: float, priority: int = 0) -> float:
        """Queue a frame on a port. Returns when it will start to leave, if it waits its turn."""
        start = self.free_at[plane]
        if start == inf:
            if not plane:
                raise ValueError("there is no plane 0: they count from 1")
            if now < self._sends_until[plane]:
                self.outbox.append((plane, priority, frame))
            return now
        if start < now:
            start = now
        byte_s = self._byte_s[plane]
        self.free_at[plane] = start + len(frame) * byte_s
        self.outbox.append((plane, priority, frame))
        return start

    def wake(self, sender: Sender) -> None:
        if sender not in self._awake:
            self._awake.add(sender)
            self._senders.append(sender)
            self._send_at = self.deadline = -inf

    def offer_again(self, sender: Sender) -> None:
        """As `wake`, but also for a sender that found its ports busy, and now has others."""
        self.wake(sender)
        self._send_at = self.deadline = -inf

    def run(self, now: float) -> None:
        timers = self._timers
        while timers and timers[0][0] <= now:
            heappop(timers)[2](now)
        if self._send_at <= now:
            self._share_ports(now)
        self.deadline = min(self._send_at, timers[0][0]) if timers else self._send_at

    def _share_ports(self, now: float) -> None:
        """Offer the ports to each sender in turn, one packet at a time, until none can use them."""
        senders, free_at, horizon = self._senders, self.free_at, now + self.lead_s
        refusals = 0
        while refusals < len(senders) and _any_by(free_at, horizon):
            turn = senders[0].send_one(now)
            if turn is SENT:
                if len(senders) > 1:
                    senders.rotate(-1)
                refusals = 0
            elif turn is IDLE:
                self._awake.remove(senders.popleft())
            elif turn is PORTS_BUSY:
                senders.rotate(-1)
                refusals += 1
            else:
                raise MrclabError(
                    f"{type(senders[0]).__name__}.send_one must return a Turn, not {turn!r:.40}."
                )
        self._send_at = inf
        if senders:
            self._send_at = _first_after(free_at, horizon) - self._frame_s
