"""The fabric's physical state, which overlapping faults share: a port is lit only when none keeps it dark."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from mrclab.fabric.graph import Wire
from mrclab.fabric.program import Count
from mrclab.hosts.agent import Agent
from mrclab.results.events import PortRateSet, SwitchBooted, SwitchCounted
from mrclab.runs.routing import Routing
from mrclab.runs.session import Session


class Plant:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.fabric = session.fabric
        self.routing: Routing | None = None
        self._dark: Counter[Wire] = Counter()
        self._slow: defaultdict[Wire, list[float]] = defaultdict(list)
        self._off: Counter[str] = Counter()
        self._booting: dict[str, list[Callable[[], None]]] = {}  # who waits for each
        self._denied: Counter[tuple[str, ...]] = Counter()
        self._boots: Counter[str] = Counter()

    def cut(self, wires: list[Wire], cut: bool) -> None:
        if self.routing:
            self.routing.links_changed(wires, cut)

    def darken(self, ports: list[Wire], dark: bool) -> None:
        for wire in ports:
            self._dark[wire] += 1 if dark else -1
            if self._dark[wire] == int(dark):
                self.session.engine.links.set_carrier(wire.node, wire.port, not dark)

    def slow(self, wires: list[Wire], rate_bps: float, slow: bool) -> None:
        for wire in wires:
            rates = self._slow[wire]
            (rates.append if slow else rates.remove)(rate_bps)
            slowest_bps = min([wire.rate_bps, *rates])
            self.session.engine.links.set_rate(wire, slowest_bps)
            if wire.node in self.session.fabric.switches:
                self.session.record(PortRateSet(self.session.now(), wire.node, wire.port, slowest_bps))

    def deny(self, nodes: tuple[str, ...], denied: bool) -> None:
        nodes = min(nodes, nodes[::-1])
        self._denied[nodes] += 1 if denied else -1
        if self._denied[nodes] == int(denied):
            for host in self.session.fabric.agent_hosts:
                self.session.engine.call(host, Agent.deny, nodes, denied)

    def is_on(self, switch: str) -> bool:
        return not self._off[switch] and switch not in self._booting

    def record_counters(self, switch: str) -> None:
        if self.is_on(switch):
            control = self.session.engine.control
            counters: dict[str, Mapping[Any, Count]] = {**control.counters(switch)}
            if self.session.engine.setup.program.direct_counters:
                counters |= control.direct_counters(switch)
            packets = {
                name: {port: n.packets for port, n in ports.items()} for name, ports in counters.items()
            }
            self.session.record(SwitchCounted(self.session.now(), switch, self._boots[switch], packets))

    def power_off(self, switch: str) -> None:
        if self.is_on(switch):
            self.record_counters(switch)  # they go with the rest of its state
            self.session.engine.control.stop_switch(switch)
        self._off[switch] += 1

    def power_on(self, switch: str, then: Callable[[], None]) -> None:
        """`then` runs once the switch has booted, or at once if another fault keeps it off."""
        self._off[switch] -= 1
        if self._off[switch]:
            then()
        elif switch in self._booting:
            self._booting[switch].append(then)
        else:
            self._booting[switch] = [then]
            self.session.engine.control.start_switch(switch, lambda: self._booted(switch))

    def _booted(self, switch: str) -> None:
        self._boots[switch] += 1
        self.session.record(SwitchBooted(self.session.now(), switch))
        if self._off[switch]:
            self.session.engine.control.stop_switch(switch)
        for then in self._booting.pop(switch):
            then()
