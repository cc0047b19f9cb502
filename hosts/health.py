"""Probes that go out to a switch and come back. Source routing makes the path of each one certain."""

from functools import partial
from typing import NamedTuple

from mrclab.fabric.health import SMALL_PROBE_BYTES, ProbePlan
from mrclab.fabric.lossy import Trip
from mrclab.hosts import wire
from mrclab.hosts.agent import Agent
from mrclab.hosts.nic import Nic
from mrclab.results.events import Probed

_OUTER_SOURCE = slice(22, 38)
STAGES = 4  # more than one check has
STAGGER = 0.618  # of the gap between probes: the golden ratio keeps any number of trips out of step


def start_probing(agent: Agent, plan: ProbePlan) -> None:
    agent.interceptors.append(prober := Prober(agent.nic, plan))
    agent.nic.call_at(agent.now, prober.send_next)


class Prober:
    """One host's part in one check. It works beside any transport, and needs no peer."""

    def __init__(self, nic: Nic, plan: ProbePlan) -> None:
        self.nic = nic
        self.plan = plan
        self.answered = [0] * len(plan.paths)
        self.done = False
        self._sent = 0
        self._stamp = plan.check % wire.ID_COUNT  # tells its probes from those of other checks
        self._dscps = dscps = nic.fabric.topology.dscp
        self._routes = [
            wire.Route(
                path.plane, nic.address, nic.address, nic.fabric.path_address(path, nic.name), 0, dscps=dscps
            )
            for path in plan.paths
        ]

    def send_next(self, now: float) -> None:
        """It is an EV probe to this very host. In the control class, a full queue neither trims nor drops it."""
        plan, number = self.plan, self._sent % len(self._routes)
        route = self._routes[number]
        request = wire.EndpointRequest.pack(wire.EV_PROBE, timestamp=self._stamp)
        frame = route.frame(self._dscps.control, wire.ENDPOINT_REQUEST, wire.ENDPOINT_QPN, 0, number, request)
        self.nic.send(route.plane, frame, now, priority=1)
        self._sent += 1
        if self._sent < plan.rounds * len(self._routes):
            self.nic.call_at(now + plan.gap_s, self.send_next)
        else:
            self.nic.call_at(now + plan.wait_s, self._report)

    def take(self, frame: bytes) -> bool:
        """Whether this frame was a probe coming home."""
        if frame[_OUTER_SOURCE] != self.nic.address or len(frame) > SMALL_PROBE_BYTES:
            return False
        packet = wire.parse(frame, self.nic.address, dscps=self._dscps)
        if (
            packet
            and wire.EndpointRequest(packet).timestamp == self._stamp
            and packet.psn < len(self.answered)
        ):
            self.answered[packet.psn] += 1
        return True

    def _report(self, now: float) -> None:
        self.done = True
        self.nic.record(Probed(now, self.nic.name, self.plan.check, self.answered))


class FramePlan(NamedTuple):
    """One host's part in a stage of probes that are as long as data frames."""

    check: int
    stage: int
    sends: list[tuple[int, Trip, int]]  # each trip's number, the trip, and how many probes take it
    expects: list[int]  # the numbers of the trips that end here
    lasts_s: float
    wait_s: float  # for the other hosts to be ready, and then for the last probe
    grace_s: float  # after that. A probe that comes so late has queued for a slow link


def start_full_probing(agent: Agent, plan: FramePlan) -> None:
    agent.interceptors.append(prober := FullProber(agent.nic, plan))
    prober.start(agent.now)


class FullProber:
    """Bit errors hit a frame in proportion to its length, so only a full one meets the loss that data does."""

    def __init__(self, nic: Nic, plan: FramePlan) -> None:
        self.nic = nic
        self.plan = plan
        self.arrived = dict.fromkeys(plan.expects, 0)
        self.done = False
        self._stamp = (STAGES * plan.check + plan.stage) % wire.ID_COUNT
        self._dscps = nic.fabric.topology.dscp

    def start(self, now: float) -> None:
        plan = self.plan
        for number, trip, count in plan.sends:
            gap_s = plan.lasts_s / count
            first_s = now + plan.wait_s + gap_s * (number * STAGGER % 1)
            self.nic.call_at(
                first_s, partial(self._send, trip, self._frame(number, trip), first_s, gap_s, count)
            )
        self.nic.call_at(now + plan.lasts_s + 2 * plan.wait_s, self._close)

    def _frame(self, number: int, trip: Trip) -> bytes:
        """An EV probe in the control class, padded to the length of a data frame."""
        fabric = self.nic.fabric
        target, path = fabric.hosts[trip.target].address.packed, fabric.path_address(trip.path, trip.target)
        route = wire.Route(trip.path.plane, self.nic.address, target, path, 0, dscps=self._dscps)
        request = wire.EndpointRequest.pack(wire.EV_PROBE, timestamp=self._stamp)
        padding = bytes(fabric.frame_bytes - SMALL_PROBE_BYTES)
        return route.frame(
            self._dscps.control, wire.ENDPOINT_REQUEST, wire.ENDPOINT_QPN, 0, number, request, padding
        )

    def _send(self, trip: Trip, frame: bytes, due_s: float, gap_s: float, left: int, now: float) -> None:
        """A host that runs late keeps to its timetable, so that no probe leaves after the counting ends."""
        self.nic.send(trip.path.plane, frame, now, priority=1)
        if left > 1:
            self.nic.call_at(due_s + gap_s, partial(self._send, trip, frame, due_s + gap_s, gap_s, left - 1))

    def take(self, frame: bytes) -> bool:
        """Whether this frame was a full probe."""
        if len(frame) < self.nic.fabric.frame_bytes or wire.traffic_class(frame)[0] != self._dscps.control:
            return False
        packet = wire.parse(frame, self.nic.address, dscps=self._dscps)
        if packet is None or packet.opcode != wire.ENDPOINT_REQUEST:
            return False
        if wire.EndpointRequest(packet).timestamp == self._stamp and packet.psn in self.arrived:
            self.arrived[packet.psn] += 1
        return True

    def _close(self, now: float) -> None:
        in_time, self.arrived = list(self.arrived.values()), dict.fromkeys(self.arrived, 0)
        self.nic.call_at(now + self.plan.grace_s, partial(self._report, in_time))

    def _report(self, in_time: list[int], now: float) -> None:
        self.done = True
        self.nic.record(Probed(now, self.nic.name, self.plan.check, in_time, list(self.arrived.values())))
