"""What a host keeps per remote host, for all queue pairs to it: routes, return paths and port status."""

from collections.abc import Callable, Sequence
from math import ceil

from mrclab.fabric.graph import Path
from mrclab.hosts import wire
from mrclab.hosts.mrc.returns import ReturnPaths
from mrclab.hosts.mrc.settings import Settings, Timing
from mrclab.hosts.nic import Nic
from mrclab.hosts.wire import Packet, Route

PORT_STATUS_TRIES = 20


def _hashed_paths(real: Sequence[Path], evs: int) -> tuple[Path, ...]:
    """With ECMP an EV is only a number that switches hash, so any number will do, and several share a path.

    There are twice as many as are used at once, so that a bad one can be replaced.
    """
    shortest = {path.plane: path for path in sorted(real, key=lambda path: (-path.plane, -path.rtt_s))}
    per_plane = 2 * ceil(min(evs, 4096) / len(shortest))
    return tuple(
        Path(plane, ("*",), shortest[plane].rtt_s) for plane in sorted(shortest) for _ in range(per_plane)
    )


class Peer:
    def __init__(
        self, nic: Nic, host: str, settings: Settings, on_plane: Callable[[str, int, float], None]
    ) -> None:
        self.nic = nic
        self.host = host
        self.settings = settings
        self.dscps = nic.fabric.topology.dscp
        self.address = nic.fabric.hosts[host].address.packed
        self.paths = nic.fabric.paths(nic.name, host)
        self.timing = Timing.between(nic, self.paths, hashed=settings.routing == "ecmp")
        if settings.routing == "ecmp":
            self.paths = _hashed_paths(self.paths, settings.evs)
        self.port_mask = -1  # its ports that are up, as it last told us; plane 1 is bit 0
        self.denied: set[int] = set()
        bdp_packets = nic.fabric.host_rate_bps(nic.name) / 8 * self.timing.base_rtt_s / nic.fabric.frame_bytes
        self.sack_every = settings.sack_every or max(2, min(round(bdp_packets / 4), 16))

        self._on_plane = on_plane
        self._routes: dict[int, Route] = {}
        self._returns = ReturnPaths(self)
        self._status_id = 0
        self._status_answered = True

    def route(self, ev: int) -> Route:
        route = self._routes.get(ev)
        if route is None:
            nic, path = self.nic, self.paths[ev]
            address = nic.fabric.path_address(path, self.host) if self.settings.routing == "srv6" else None
            route = Route(
                path.plane, nic.address, self.address, address, ev, self.settings.udp_port, self.dscps
            )
            self._routes[ev] = route
        return route

    def port_is_up(self, plane: int) -> bool:
        return self.port_mask >> plane - 1 & 1 == 1

    def plane_is_up(self, plane: int) -> bool:
        return self.nic.is_up(plane) and self.port_is_up(plane)

    def set_denied(self, evs: set[int]) -> None:
        self.denied = evs
        self._returns.leave_denied()

    # Answers

    def _came_by(self, request: Packet) -> int | None:
        """Its EV, if the peer numbers paths as we do. Entropy is the requester's own business (7.4.3)."""
        ev = request.entropy >> 16
        return ev if ev < len(self.paths) and request.entropy == wire.entropy_of(ev) else None

    def return_routes(self, request: Packet, twice: bool, now: float) -> list[Route]:
        """For a SACK, NACK or ACK. `twice` is for a request which shows that answers may be going astray."""
        return [self.route(ev) for ev in self._returns.choose(self._came_by(request), twice, now)]

    # Endpoint operations (7.3)

    def announce_ports(self, now: float) -> None:
        """Tell the peer which of our ports are up, and repeat it until it answers."""
        self._status_id = status_id = self._status_id + 1 & 0xFFFF
        self._status_answered = False

        def send(now: float, tries: int = PORT_STATUS_TRIES) -> None:
            if self._status_id == status_id and not self._status_answered and tries:
                self._send_status(now)
                self.nic.call_at(now + 2 * self.timing.base_rtt_s, lambda later: send(later, tries - 1))

        send(now)

    def _send_status(self, now: float) -> None:
        mask = sum(self.nic.is_up(plane) << plane - 1 for plane in self.nic.fabric.planes)
        self.request(self._returns.next(now).ev, wire.PORT_STATUS, self._status_id, mask, now)

    def request(self, ev: int, operation: int, request_id: int, mask: int, now: float) -> None:
        self._send(ev, wire.ENDPOINT_REQUEST, request_id, wire.ERTH.pack(operation, mask, 0), now)

    def _send(self, ev: int, opcode: int, request_id: int, header: bytes, now: float) -> None:
        route = self.route(ev)
        frame = route.frame(self.dscps.control, opcode, wire.ENDPOINT_QPN, 0, request_id, header)
        self.nic.send(route.plane, frame, now, priority=1)

    def on_request(self, packet: Packet, now: float, plane: int = 1) -> None:
        """The id is private to the requester, so it says nothing of which port status is the newer."""
        operation, mask, response = endpoint_response(packet)
        if operation == wire.PORT_STATUS:
            changed, self.port_mask = self.port_mask ^ mask, mask
            for each in self.nic.fabric.planes:
                if changed >> each - 1 & 1:
                    self._on_plane(self.host, each, now)
        ev = self._came_by(packet)
        if ev is None:  # any path of the plane that it came by
            ev = self.nic.rng.choice([ev for ev, path in enumerate(self.paths) if path.plane == plane])
        self._send(ev, wire.ENDPOINT_RESPONSE, packet.psn & 0xFFFF, response, now)

    def on_response(self, packet: Packet, now: float = 0.0) -> None:
        operation, _ = packet.header(wire.EETH)
        request_id = packet.psn & 0xFFFF
        if operation >> 2 & 3 != wire.PORT_STATUS:
            self._returns.on_probe_reply(request_id, now)
        elif request_id == self._status_id:
            self._status_answered = True
        else:  # an older status may have arrived last, so say the newest again
            self._send_status(now)


def endpoint_response(request: Packet) -> tuple[int, int, bytes]:
    """A request's operation and port mask, and the header that answers it."""
    operation, mask, timestamp = request.header(wire.ERTH)
    operation &= 3
    if operation > wire.EV_PROBE:
        raise wire.Malformed("bad_endpoint_request")
    return operation, mask, wire.EETH.pack(operation << 2, timestamp)
