"""What a host keeps per remote host, for all queue pairs to it: routes, return paths and port status."""

from collections.abc import Callable, Sequence
from math import ceil

from mrclab.fabric.graph import Path
from mrclab.hosts import wire
from mrclab.hosts.mrc.settings import Settings, Timing
from mrclab.hosts.mrc.tuning.returns import ReturnPaths
from mrclab.hosts.nic import Nic
from mrclab.hosts.wire import EndpointRequest, EndpointResponse, Packet, Route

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
        self.planes_up = set(nic.fabric.planes)  # where its ports are up, as it last told us
        self.denied: set[int] = set()
        bdp_packets = nic.fabric.host_rate_bps(nic.name) / 8 * self.timing.base_rtt_s / nic.fabric.frame_bytes
        self.sack_every = settings.sack_every or max(2, min(round(bdp_packets / 4), 16))

        self._on_plane = on_plane
        self._is_source_routed, self._udp_port = settings.routing == "srv6", settings.udp_port
        self._routes: list[Route | None] = [None] * len(self.paths)  # by EV, each made when first needed
        self._returns = ReturnPaths(self)
        self._status_id = 0
        self._status_answered = True

    def route(self, ev: int) -> Route:
        route = self._routes[ev]
        if route is None:
            nic, path = self.nic, self.paths[ev]
            address = nic.fabric.path_address(path, self.host) if self._is_source_routed else None
            route = Route(path.plane, nic.address, self.address, address, ev, self._udp_port, self.dscps)
            self._routes[ev] = route
        return route

    def port_is_up(self, plane: int) -> bool:
        return plane in self.planes_up

    def plane_is_up(self, plane: int) -> bool:
        return self.nic.is_up(plane) and self.port_is_up(plane)

    def set_denied(self, evs: set[int]) -> None:
        self.denied = evs
        self._returns.leave_denied()

    # Answers

    def _came_by(self, request: Packet) -> int | None:
        """Its EV, if the peer numbers paths as we do. Entropy is the requester's own business (7.4.3)."""
        ev = request.ev
        return ev if ev < len(self.paths) and request.entropy == wire.entropy_of(ev) else None

    def return_routes(self, request: Packet, twice: bool, now: float) -> list[Route]:
        """For a SACK, NACK or ACK. `twice` is for a request which shows that answers may be going astray."""
        return [self.route(ev) for ev in self._returns.choose(self._came_by(request), twice, now)]

    # Endpoint operations (7.3)

    def announce_ports(self, now: float) -> None:
        """Tell the peer which of our ports are up, and repeat it until it answers (7.4.8)."""
        self._status_id = status_id = (self._status_id + 1) % wire.ID_COUNT
        self._status_answered = False

        def send(now: float, tries: int = PORT_STATUS_TRIES) -> None:
            if self._status_id == status_id and not self._status_answered and tries:
                self._send_status(now)
                self.nic.call_at(now + 2 * self.timing.base_rtt_s, lambda later: send(later, tries - 1))

        send(now)

    def _send_status(self, now: float) -> None:
        header = EndpointRequest.pack(wire.PORT_STATUS, filter(self.nic.is_up, self.nic.fabric.planes))
        self._send(self._returns.next(now).ev, wire.ENDPOINT_REQUEST, self._status_id, header, now)

    def send_ev_probe(self, ev: int, probe_id: int, now: float) -> None:
        """Ask whether a path works, with no connection involved (7.4.7)."""
        self._send(ev, wire.ENDPOINT_REQUEST, probe_id, EndpointRequest.pack(wire.EV_PROBE), now)

    def _send(self, ev: int, opcode: int, request_id: int, header: bytes, now: float) -> None:
        route = self.route(ev)
        frame = route.frame(self.dscps.control, opcode, wire.ENDPOINT_QPN, 0, request_id, header)
        self.nic.send(route.plane, frame, now, priority=1)

    def on_request(self, packet: Packet, now: float, plane: int = 1) -> None:
        """The id is private to the requester, so it says nothing of which port status is the newer (7.4.8)."""
        request = EndpointRequest(packet)
        response = EndpointResponse.pack(request)
        if request.operation == wire.PORT_STATUS:
            before, self.planes_up = self.planes_up, request.planes_up
            for each in self.nic.fabric.planes:
                if (each in before) != (each in self.planes_up):
                    self._on_plane(self.host, each, now)
        ev = self._came_by(packet)
        if ev is None:  # any path of the plane that it came by
            ev = self.nic.rng.choice([ev for ev, path in enumerate(self.paths) if path.plane == plane])
        self._send(ev, wire.ENDPOINT_RESPONSE, request.id, response, now)

    def on_response(self, packet: Packet, now: float = 0.0) -> None:
        response = EndpointResponse(packet)
        if response.operation != wire.PORT_STATUS:
            self._returns.on_probe_reply(response.id, now)
        elif response.id == self._status_id:
            self._status_answered = True
        else:  # an older status may have arrived last, so say the newest again
            self._send_status(now)
