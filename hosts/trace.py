"""The one marked probe that `trace` follows. It works beside any transport, and needs no connection."""

from mrclab.hosts import wire
from mrclab.hosts.agent import Agent
from mrclab.hosts.nic import Nic

FIRST_PSN = 0xFF0000  # far from the numbers that other endpoint requests carry


def mark(number: int) -> bytes:
    """The probe's BTH, which no switch has a reason to change."""
    return wire.BTH.pack(
        wire.ENDPOINT_REQUEST, 0, wire.P_KEY, wire.ENDPOINT_QPN, FIRST_PSN + number % wire.ID_COUNT
    )


def send(agent: Agent, number: int, target: str, ev: int, source_routed: bool, udp_port: int) -> bool:
    """False if the port has no carrier."""
    nic = agent.nic
    fabric, dscps = nic.fabric, nic.fabric.topology.dscp
    path = fabric.paths(nic.name, target)[ev]
    address = fabric.path_address(path, target) if source_routed else None
    route = wire.Route(
        path.plane, nic.address, fabric.hosts[target].address.packed, address, ev, udp_port, dscps
    )
    request, psn = wire.EndpointRequest.pack(wire.EV_PROBE), FIRST_PSN + number % wire.ID_COUNT
    frame = route.frame(dscps.control, wire.ENDPOINT_REQUEST, wire.ENDPOINT_QPN, 0, psn, request)
    nic.send(path.plane, frame, agent.now, priority=1)
    return nic.is_up(path.plane)


def expect(agent: Agent, number: int, udp_port: int) -> None:
    agent.interceptors.append(Catcher(agent.nic, number, udp_port))


def verdict(agent: Agent, number: int, last: bool) -> str | None:
    """`last` ends the wait for the probe."""
    (catcher,) = (each for each in agent.interceptors if isinstance(each, Catcher) and each.number == number)
    catcher.done = last
    return catcher.verdict


class Catcher:
    """Checks the probe as any packet is checked, and keeps it from the transport."""

    def __init__(self, nic: Nic, number: int, udp_port: int) -> None:
        self.number = number
        self.done = False
        self.verdict: str | None = None  # "accepted", or why not
        self._address, self._mark, self._udp_port = nic.address, mark(number), udp_port
        self._dscps = nic.fabric.topology.dscp

    def take(self, frame: bytes) -> bool:
        if self._mark not in frame:
            return False
        try:
            packet = wire.parse(frame, self._address, self._udp_port, self._dscps)
            self.verdict = "accepted" if packet else "not_mrc"
        except wire.Malformed as problem:
            self.verdict = problem.args[0]
        return True
