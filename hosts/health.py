"""Probes that go out to a switch and come back. Source routing makes the path of each one certain."""

from mrclab.fabric.health import ProbePlan
from mrclab.hosts import wire
from mrclab.hosts.agent import Agent
from mrclab.hosts.nic import Nic
from mrclab.results.events import Probed

_OUTER_SOURCE = slice(22, 38)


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
        if frame[_OUTER_SOURCE] != self.nic.address:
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
