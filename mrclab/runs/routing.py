"""A stand-in for BGP, for transports that rely on the switches: after a delay, it rewrites ECMP groups,
and tells each host which others it can no longer reach in a plane.
"""

from collections import Counter
from collections.abc import Callable

from mrclab.controller.entries import ecmp_entries
from mrclab.controller.routing import LiveRoutes, changes
from mrclab.fabric.graph import Wire
from mrclab.hosts.agent import Agent
from mrclab.results.events import Converged
from mrclab.runs.session import Session
from mrclab.spec.transport import CONVERGENCE_RTTS


class Routing:
    def __init__(self, session: Session, convergence_s: float | None, is_on: Callable[[str], bool]) -> None:
        self._session = session
        default_s = CONVERGENCE_RTTS * session.fabric.base_rtt_s
        self._convergence_s = default_s if convergence_s is None else convergence_s
        self._is_on = is_on
        self._cuts: Counter[frozenset[str]] = Counter()
        self._told: dict[tuple[str, int], frozenset[str]] = {}  # by host and plane

    def links_changed(self, wires: list[Wire], down: bool) -> None:
        """A link that is dead either way is withdrawn. Routing always acts on news that is one delay old."""
        switches = self._session.fabric.switches
        for wire in wires:
            self._cuts[frozenset((wire.node, wire.peer))] += 1 if down else -1
        if planes := {(switches.get(wire.node) or switches[wire.peer]).plane for wire in wires}:
            known = set(+self._cuts)
            self._session.call_at(
                self._session.now() + self._convergence_s, lambda: self._converge(planes, known)
            )

    def _converge(self, planes: set[int], down: set[frozenset[str]]) -> None:
        fabric, engine = self._session.fabric, self._session.engine
        routes, writes = LiveRoutes(fabric, down), 0
        for name, switch in fabric.switches.items():
            if switch.plane in planes and self._is_on(name):
                for kind, entries in changes(
                    engine.control.tables(name), ecmp_entries(fabric, name, routes.next_hops)
                ):
                    if entries:
                        engine.control.write(name, kind, entries)
                        writes += len(entries)
        for plane in sorted(planes):
            for host, unreachable in routes.unreachable(plane).items():
                if host not in fabric.agentless and unreachable != self._told.get((host, plane), frozenset()):
                    self._told[host, plane] = unreachable
                    engine.call(host, Agent.set_unreachable, plane, unreachable)
        self._session.record(Converged(self._session.now(), len(down), writes))
