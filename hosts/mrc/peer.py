"""What a host keeps per remote host, for all queue pairs to it: routes, return paths and port status."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, inf

from mrclab.hosts import wire
from mrclab.hosts.mrc.settings import Settings, Timing
from mrclab.hosts.nic import Nic
from mrclab.hosts.wire import Packet, Route
from mrclab.model.fabric import Path

ANSWERS_PER_CHECK = 16  # a trickle of traffic is not worth a round of probes
PORT_STATUS_TRIES = 20


@dataclass(slots=True)
class ReturnPath:
    """The EV that carries this plane's share of SACKs, NACKs and ACKs."""

    plane: int
    ev: int
    healthy: bool = True
    probe_id: int | None = None  # of the EV probe that is still unanswered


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
        self.address = nic.fabric.hosts[host].address.packed
        self.paths = nic.fabric.paths(nic.name, host)
        self.timing = Timing.between(nic, self.paths)
        if settings.routing == "ecmp":
            self.paths = _hashed_paths(self.paths, settings.evs)
        self.port_mask = -1  # its ports that are up, as it last told us; plane 1 is bit 0
        self.denied: set[int] = set()
        bdp_packets = nic.fabric.host_rate_bps(nic.name) / 8 * nic.base_rtt_s / nic.fabric.frame_bytes
        self.sack_every = settings.sack_every or max(2, min(round(bdp_packets / 4), 16))

        self._on_plane = on_plane
        self._routes: dict[int, Route] = {}
        self._per_plane = len(self.paths) // len(nic.fabric.planes)
        self._returns = deque(
            ReturnPath(plane, (plane - 1) * self._per_plane + nic.rng.randrange(self._per_plane))
            for plane in nic.fabric.planes
        )
        self._answers = 0
        self._check_at = -inf
        self._probe_id = 0
        self._status_id = 0
        self._status_answered = True
        self._their_status_id: int | None = None

    def route(self, ev: int) -> Route:
        route = self._routes.get(ev)
        if route is None:
            nic, path = self.nic, self.paths[ev]
            address = nic.fabric.path_address(path, self.host) if self.settings.routing == "srv6" else None
            route = Route(path.plane, nic.address, self.address, address, ev, self.settings.udp_port)
            self._routes[ev] = route
        return route

    def port_is_up(self, plane: int) -> bool:
        return self.port_mask >> plane - 1 & 1 == 1

    def plane_is_up(self, plane: int) -> bool:
        return self.nic.is_up(plane) and self.port_is_up(plane)

    # Return paths. A lost SACK makes a good forward path look bad, so these are checked on their own.

    def return_routes(self, request: Packet, twice: bool, now: float) -> list[Route]:
        """The next healthy return path. If `twice`, or none is healthy, also the way the request came."""
        self._answers += ANSWERS_PER_CHECK if twice else 1
        if now >= self._check_at and self._answers >= ANSWERS_PER_CHECK:
            self._check_returns(now)
        back = self._next_return()
        routes = [self.route(back.ev)]
        if twice or not back.healthy:
            came_by = request.entropy >> 16
            if came_by != back.ev and came_by < len(self.paths) and came_by not in self.denied:
                routes.append(self.route(came_by))
        return routes

    def _next_return(self) -> ReturnPath:
        returns = self._returns
        for _ in range(len(returns) + 1):  # one extra, so that even the unhealthy take turns
            returns.rotate(-1)
            back = returns[0]
            if back.healthy and self.plane_is_up(back.plane) and back.ev not in self.denied:
                break
        return back

    def _check_returns(self, now: float) -> None:
        self._answers = 0
        self._check_at = now + self.timing.answer_s
        for back in self._returns:
            if back.probe_id is not None:
                back.healthy = False
                self._replace(back)
            back.probe_id = None
            if self.plane_is_up(back.plane) and back.ev not in self.denied:
                self._probe_id = back.probe_id = self._probe_id + 1 & 0xFFFF
                self._request(back.ev, wire.EV_PROBE, self._probe_id, 0, now)

    def _replace(self, back: ReturnPath) -> None:
        first = (back.plane - 1) * self._per_plane
        others = (first + (back.ev + step) % self._per_plane for step in range(1, self._per_plane))
        back.ev = next((ev for ev in others if ev not in self.denied), back.ev)

    def set_denied(self, evs: set[int]) -> None:
        self.denied = evs
        for back in self._returns:
            if back.ev in evs:
                self._replace(back)

    # Port status

    def announce_ports(self, now: float) -> None:
        """Tell the peer which of our ports are up, and repeat it until it answers."""
        self._status_id = status_id = self._status_id + 1 & 0xFFFF
        self._status_answered = False
        mask = sum(self.nic.is_up(plane) << plane - 1 for plane in self.nic.fabric.planes)

        def send(now: float, tries: int = PORT_STATUS_TRIES) -> None:
            if self._status_id == status_id and not self._status_answered and tries:
                self._request(self._next_return().ev, wire.PORT_STATUS, status_id, mask, now)
                self.nic.call_at(now + 2 * self.timing.base_rtt_s, lambda later: send(later, tries - 1))

        send(now)

    def _request(self, ev: int, operation: int, request_id: int, mask: int, now: float) -> None:
        self._send(ev, wire.ENDPOINT_REQUEST, request_id, wire.ERTH.pack(operation, mask, 0), now)

    def _send(self, ev: int, opcode: int, request_id: int, header: bytes, now: float) -> None:
        route = self.route(ev)
        frame = route.frame(wire.DSCP_CONTROL, opcode, wire.ENDPOINT_QPN, 0, request_id, header)
        self.nic.send(route.plane, frame, now, priority=1)

    def on_request(self, packet: Packet, now: float) -> None:
        operation, mask, timestamp = packet.header(wire.ERTH)
        operation &= 3
        request_id = packet.psn & 0xFFFF
        came_by = packet.entropy >> 16
        if operation > wire.EV_PROBE or came_by >= len(self.paths):
            raise wire.Malformed("bad_endpoint_request")
        last = self._their_status_id
        if operation == wire.PORT_STATUS and (last is None or 0 < (request_id - last) & 0xFFFF < 0x8000):
            self._their_status_id = request_id
            changed, self.port_mask = self.port_mask ^ mask, mask
            for plane in self.nic.fabric.planes:
                if changed >> plane - 1 & 1:
                    self._on_plane(self.host, plane, now)
        self._send(
            came_by, wire.ENDPOINT_RESPONSE, request_id, wire.EETH.pack(operation << 2, timestamp), now
        )

    def on_response(self, packet: Packet) -> None:
        operation, _ = packet.header(wire.EETH)
        request_id = packet.psn & 0xFFFF
        if operation >> 2 & 3 == wire.PORT_STATUS:
            if request_id == self._status_id:
                self._status_answered = True
            return
        for back in self._returns:
            if back.probe_id == request_id:
                back.probe_id = None
                back.healthy = True
