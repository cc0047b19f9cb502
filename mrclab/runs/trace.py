"""Following one real packet. Its hops are what the links saw; the topology only gives them names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from ipaddress import IPv6Address
from typing import NamedTuple

from mrclab.engines.parts import Sighting
from mrclab.errors import InputError
from mrclab.fabric.addresses import usids_of
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.program import Count
from mrclab.hosts import trace, wire
from mrclab.hosts.transport import transport_class
from mrclab.runs.fault import Fault
from mrclab.runs.session import Session

REAL_TIME_STEP_S, REAL_TIME_PATIENCE_S = 0.01, 1.0

Counters = dict[str, dict[int, Count]]

DROP_CAUSES = {
    "dropped_not_my_sid": "the address does not start with this switch's uSID",
    "dropped_no_usid_route": "after the shift, the address named none of its neighbours",
    "dropped_no_ipv6_route": "it has no route to that address",
    "dropped_hop_limit": "the hop limit ran out",
    "dropped_not_ipv6": "the frame was not IPv6",
}
COUNTED_AT_EGRESS = ("dropped_queue_full", "dropped_buffer_full")


class Hop(NamedTuple):
    """The packet, as it crossed one link."""

    time_s: float  # since it was sent
    wire: Wire
    frame: bytes

    @property
    def address(self) -> IPv6Address:
        return IPv6Address(self.frame[38:54].ljust(16, b"\0"))

    @property
    def hop_limit(self) -> int:
        return self.frame[21]


@dataclass
class Trace:
    source: str
    target: str
    ev: int
    source_routed: bool  # or else the switches hash it, as they do this transport's packets
    hops: list[Hop] = field(default_factory=list)
    delivered: bool = False
    outcome: str = ""  # a sentence


class Tracer:
    def __init__(self, faults: Callable[[], Iterable[Fault]], counters: Callable[[str], Counters]) -> None:
        self._faults, self._counters = faults, counters
        self._number = 0

    def trace(self, session: Session, source: str, target: str, ev: int) -> Trace:
        fabric, engine = session.fabric, session.engine
        if fabric.agent_host(source) == fabric.agent_host(target):
            raise InputError(f"{source} cannot send to itself. Choose another host.")
        paths = fabric.paths(source, target)
        if not 0 <= ev < len(paths):
            raise InputError(
                f"there is no EV {ev} from {source} to {target}. They are 0 to {len(paths) - 1}."
            )
        plane, spec = paths[ev].plane, engine.setup.transport
        source_routed = transport_class(spec).is_source_routed(spec)
        udp_port = int(spec.params.get("udp_port", wire.UDP_PORT))
        result = Trace(source, target, ev, source_routed)

        with engine.lock:
            number = self._number = self._number + 1
            before = {s.name: self._counters(s.name) for s in fabric.switches.values() if s.plane == plane}
            faults = [fault for fault in self._faults() if fault.state != "repaired"]
            watch = engine.taps.start_watch(plane, trace.mark(number))
            engine.call(target, trace.expect, number, udp_port)
        try:
            sent_s = engine.now()
            left = engine.call(source, trace.send, number, target, ev, source_routed, udp_port)
            sightings = self._follow(session, watch, target, number, faults) if left else []
        finally:
            with engine.lock:
                engine.taps.stop_watch(watch)
                verdict = engine.call(target, trace.verdict, number, True)

        result.hops = [Hop(max(s.time_s - sent_s, 0), s.wires[0], s.frame) for s in sightings if not s.lost]
        result.delivered = verdict == "accepted"
        last = result.hops[-1].wire if result.hops else None
        if result.delivered:
            result.outcome = f"{target} received it."
        elif verdict:
            result.outcome = f"{target} threw it away as {verdict}."
        elif not left:
            result.outcome = f"It never left {source}: the port in plane {plane} has no carrier."
        elif sightings and sightings[-1].lost:
            result.outcome = self._blame_fault(fabric, last.peer if last else source, sightings[-1], faults)
        elif last is None:
            result.outcome = f"{source} sent it, but it never reached {fabric.leaf_of(source, plane)}."
        elif last.peer in fabric.hosts:
            fate = "did not take it in" if last.peer == target else f"is not {target}"
            result.outcome = f"Lost at {last.peer}, which {fate}."
        else:
            result.outcome = self._blame_switch(last, before[last.peer])
        return result

    @staticmethod
    def _follow(
        session: Session, watch: int, target: str, number: int, faults: list[Fault]
    ) -> list[Sighting]:
        """Until it ends somewhere, or has not been seen for longer than any hop can take."""
        fabric, engine = session.fabric, session.engine
        slowest_bps = min([fabric.slowest_rate_bps, *(f.spec.limit_bps for f in faults if f.spec.limit_bps)])
        patience_s = fabric.base_rtt_s + 2 * 8 * fabric.frame_bytes / slowest_bps
        step_s = patience_s / 8
        if engine.traits.real_time:
            step_s, patience_s = REAL_TIME_STEP_S, patience_s + REAL_TIME_PATIENCE_S
        seen, seen_s = 0, session.now()
        while True:
            session.wait(lambda: False, session.now() + step_s)
            with engine.lock:
                now = session.now()
                verdict = engine.call(target, trace.verdict, number, False)
                sightings = engine.taps.sightings(watch)
            if len(sightings) > seen:
                seen, seen_s = len(sightings), now
            if verdict or (sightings and sightings[-1].lost) or now - seen_s > patience_s:
                return sightings

    @staticmethod
    def _blame_fault(fabric: Fabric, node: str, sighting: Sighting, faults: list[Fault]) -> str:
        wires = [wire for wire in sighting.wires if wire.node == node]
        if len(wires) > 1:  # the fault has several of this node's links, and the frame says which it wanted
            next_usid = usids_of(sighting.frame[38:54])[:1]
            wires = [wire for wire in wires if [fabric.usid(wire.peer)] == next_usid]
        place = f"from {node} to {wires[0].peer}" if wires else f"out of {node}"
        takers = [f for f in faults if f.spec.loss and {*sighting.wires} <= {*f.wires}]
        fault = min(takers, key=lambda fault: (fault.state == "waiting", len(fault.wires)), default=None)
        cause = f"the fault '{fault.name}' ({fault.spec.target}: {fault.spec.do})" if fault else "a fault"
        return f"Lost on the link {place}: {cause} took it."

    def _blame_switch(self, came_by: Wire, before: Counters) -> str:
        switch, port = came_by.peer, came_by.peer_port
        risen = [
            name
            for name, ports in self._counters(switch).items()
            if "drop" in name
            and name not in COUNTED_AT_EGRESS
            and ports.get(port) not in (None, before.get(name, {}).get(port))
        ]
        if not risen:
            return (
                f"Lost in {switch}: it came in on port {port} and left by none, and no drop counter of that port "
                "rose. The P4 dropped it uncounted, or chose a port that has no link."
            )
        causes = [f"{DROP_CAUSES.get(name, 'the P4 counted a drop')} ({name})" for name in risen]
        return f"Dropped by {switch}, on port {port}: {'; or '.join(causes)}."
