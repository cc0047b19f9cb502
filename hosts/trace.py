"""The one marked probe that `trace` follows. It works beside any transport, and needs no connection."""

from mrclab.hosts import wire
from mrclab.hosts.nic import Nic

FIRST_PSN = 0xFF0000  # far from the numbers that other endpoint requests carry


def mark(number: int) -> bytes:
    """The probe's BTH, which no switch has a reason to change."""
    return wire.BTH.pack(wire.ENDPOINT_REQUEST, 0, 0xFFFF, wire.ENDPOINT_QPN, FIRST_PSN | number & 0xFFFF)


def send(nic: Nic, number: int, target: str, ev: int, source_routed: bool, udp_port: int, now: float) -> bool:
    """False if the port has no carrier."""
    fabric = nic.fabric
    path = fabric.paths(nic.name, target)[ev]
    address = fabric.path_address(path, target) if source_routed else None
    route = wire.Route(path.plane, nic.address, fabric.hosts[target].address.packed, address, ev, udp_port)
    request, psn = wire.ERTH.pack(wire.EV_PROBE, 0, 0), FIRST_PSN | number & 0xFFFF
    frame = route.frame(wire.DSCP_CONTROL, wire.ENDPOINT_REQUEST, wire.ENDPOINT_QPN, 0, psn, request)
    nic.send(path.plane, frame, now, priority=1)
    return nic.is_up(path.plane)


class Catcher:
    """Checks the probe as any packet is checked, and keeps it from the transport."""

    def __init__(self, nic: Nic, number: int, udp_port: int) -> None:
        self.done = False
        self.verdict: str | None = None  # "accepted", or why not
        self._address, self._mark, self._udp_port = nic.address, mark(number), udp_port

    def take(self, frame: bytes) -> bool:
        if self._mark not in frame:
            return False
        try:
            self.verdict = "accepted" if wire.parse(frame, self._address, self._udp_port) else "not_mrc"
        except wire.Malformed as problem:
            self.verdict = problem.args[0]
        return True
