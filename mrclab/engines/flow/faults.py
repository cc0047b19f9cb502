"""Carrying out an experiment's faults on fluids."""

from collections.abc import Callable
from math import inf
from random import Random
from typing import cast

import numpy as np

from mrclab.engines.flow.arrays import Ints
from mrclab.engines.flow.constants import Place, Reach
from mrclab.engines.flow.network import DOWN, UP, Network
from mrclab.engines.flow.plant import Outage, Plant
from mrclab.errors import InputError
from mrclab.faults.down import Down
from mrclab.faults.entry import HOST_LINKS, FaultSpec
from mrclab.faults.failures import Failures
from mrclab.faults.host import HostDown
from mrclab.faults.loss import Lossy
from mrclab.faults.maintenance import Maintenance
from mrclab.faults.plant import Timeline
from mrclab.faults.repeating import MAX_PERIODS
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import below

ROLES = {"leaves": "leaf", "spines": "spine", "cores": "core", "tops": "top"}


def both_ways(wires: Ints) -> Ints:
    return np.concatenate([wires, wires ^ 1])


def wires_of(spec: FaultSpec, network: Network) -> Ints:
    """Checked against the fabric. For a set of links, they are in the order that the packet engines have."""
    with below(spec.target_key):
        if spec.path is not None:
            raise InputError("a fluid has no single path. Name a link, or use --engine sim.")
        if spec.plane is not None:
            if spec.plane not in network.fabric.planes:
                raise InputError(f"there is no plane {spec.plane}. They are 1 to {network.planes}.")
            return both_ways(network.wire(spec.plane - 1, np.arange(network.per_plane), UP))
        if spec.link is None:
            (node,) = spec.nodes
            if (node in network.fabric.hosts) != isinstance(spec, HostDown):
                raise InputError(
                    f"there is no {spec.target_key} '{node}'. Hosts are like h1, and switches like p1s1."
                )
            return both_ways(network.leaving(node))
        if len(spec.link) == 2:
            wires = network.between(*spec.link)
        elif spec.link == HOST_LINKS:
            wires = network.links(0, network.hosts) + DOWN
        else:
            wires = network.links(network.hosts * (spec.link != ("all",)), network.per_plane)
        if not len(wires):
            raise InputError("this fabric has no uplinks. Use all.")
    if spec.limit_bps is not None and spec.limit_bps >= 8 * network.rates[wires].max():
        raise PlacedError(("rate",), "that is no slower than the link is already. Lower it.")
    return wires if spec.is_one_way else both_ways(wires)


class Parts:
    """Those that a `failures` entry chooses among."""

    def __init__(self, spec: Failures, network: Network) -> None:
        self._spec, self._network = spec, network
        self._optic_links = spec.links_per_optic or network.planes
        self._switches = network.switches(ROLES[spec.of]) if spec.of in ROLES else []
        host_links = network.planes * network.hosts
        self._uplinks = network.planes * network.per_plane - host_links
        self._switch_ports = host_links + 2 * self._uplinks
        counts = {
            "uplinks": self._uplinks,
            "host-links": host_links,
            "optics": -(-self._switch_ports // self._optic_links),
            "nics": network.hosts,
        }
        self.count = counts.get(spec.of, len(self._switches))
        if not self.count:
            raise PlacedError(("of",), f"this fabric has no {spec.of}. Choose other parts.")
        self.period_s = spec.period or (spec.mtbf or 0.0) / self.count

    def draw(self, rng: Random) -> tuple[str, Ints]:
        """One of them: its name and its wires."""
        network, part = self._network, self._spec.of
        if self._switches or part == "nics":
            name = rng.choice(self._switches) if self._switches else f"h{rng.randrange(network.hosts) + 1}"
            return name, both_ways(network.leaving(name))
        uplinks = network.per_plane - network.hosts
        first, end = {"host-links": (0, network.hosts), "uplinks": (network.hosts, network.per_plane)}.get(
            part,
            (0, network.per_plane + uplinks),  # an uplink has a switch at both ends
        )
        plane, link = rng.randrange(network.planes), rng.randrange(first, end)
        wire = 2 * (plane * network.per_plane + link) + DOWN
        if link >= network.per_plane:
            wire -= 2 * uplinks + DOWN
        if part != "optics":
            return "-".join(network.ends(wire ^ 1)), both_ways(np.array([wire]))
        ports = network.leaving(switch := network.ends(wire)[0])
        optic = int(np.flatnonzero(ports == wire)[0]) // self._optic_links
        return f"optic {optic + 1} of {switch}", both_ways(
            ports[optic * self._optic_links :][: self._optic_links]
        )


def check(spec: FaultSpec, network: Network) -> None:
    if isinstance(spec, Failures):
        Parts(spec, network)
    else:
        wires_of(spec, network)


def check_count(spec: FaultSpec, network: Network, run_s: float) -> None:
    spec.check_periods(run_s)
    if isinstance(spec, Failures):
        count = min(spec.duration or run_s, run_s - spec.at) / Parts(spec, network).period_s
        if count > MAX_PERIODS:
            raise PlacedError(
                ("period" if spec.period else "mtbf",),
                f"that makes about {count:,.0f} failures. The limit is {MAX_PERIODS:,}. Raise it, or shorten the run.",
            )


class Fault:
    """It is the `Timeline` of its spec, with numbers for wires. So a storm strikes as it does among packets."""

    def __init__(self, spec: FaultSpec, plant: Plant, seed: int) -> None:
        self.spec, self.name = spec, str(spec.name)
        self.start_s: float | None = None
        self.end_s: float | None = None
        self.at_s, self.rng, self.fabric = 0.0, Random(f"{seed} {self.name}"), self
        self._plant, self._agenda, self._network = plant, plant.agenda, plant.network
        self._outages: list[Outage] = []

    def start(self) -> None:
        spec = self.spec
        if self.start_s is not None:
            return
        self.start_s = self.at_s = self._agenda.now
        if spec.duration is not None:
            self._agenda.call_at(self.at_s + spec.duration, self._repair)
        if isinstance(spec, Failures):
            self._await_failure(Parts(spec, self._network), spec.down_for)
            return
        self.wires = wires_of(spec, self._network)
        if isinstance(spec, Maintenance):
            self._open(Outage(self.name, spec.target, self.wires, is_drain=True))
            off = Outage(self.name, spec.target, self.wires, place=self._place(self.wires), is_logged=False)
            self.while_active(self.at_s + spec.drain, lambda: self._open(off))
        else:
            spec.run(cast(Timeline, self))

    def _await_failure(self, parts: Parts, down_for_s: float) -> None:
        def strike() -> None:
            name, wires = parts.draw(self.rng)
            until_s = self._agenda.now + self.rng.expovariate(1 / down_for_s)
            self._open(Outage(self.name, name, wires, place=self._place(wires)), until_s)
            self._await_failure(parts, down_for_s)

        self.while_active(self._agenda.now + self.rng.expovariate(1 / parts.period_s), strike)

    def _repair(self) -> None:
        self.end_s = self._agenda.now
        for outage in self._outages:
            self._plant.end(outage)

    def while_active(self, when_s: float, function: Callable[[], None]) -> None:
        self._agenda.call_at(when_s, lambda: function() if self.end_s is None else None)

    def reverse(self, wire: int) -> int:
        return wire ^ 1

    def begin(self, wires: Ints | list[int], until_s: float | None = None) -> None:
        spec, wires = self.spec, np.asarray(wires)
        part = "-".join(self._network.ends(int(wires[0]) // 2 * 2)) if spec.picks_links else spec.target
        outage = Outage(self.name, part, wires, is_drain=spec.needs_denials)
        if spec.limit_bps is not None:
            outage.kept, outage.limit = 1.0, spec.limit_bps / 8
        elif spec.cuts:
            outage.place = self._place(wires)
        elif spec.loss and spec.link:
            outage.is_wide = len(spec.link) == 1
            one: Reach = "port" if self._network.is_hosts(wires).any() else "uplink"
            outage.kept = self._plant.constants.kept(
                cast(Reach, spec.link[0]) if outage.is_wide else one, spec.loss
            )
        self._open(outage, until_s)

    def _open(self, outage: Outage, until_s: float | None = None) -> None:
        self._outages.append(outage)
        ends_s = until_s, self.spec.duration and self.at_s + self.spec.duration
        self._plant.begin(outage, min(filter(None, ends_s), default=inf) - self._agenda.now)
        if until_s is not None:
            self._agenda.call_at(until_s, lambda: self._plant.end(outage))

    def _place(self, wires: Ints) -> Place:
        spec = self.spec
        if not self._network.is_hosts(wires).any():
            return "switch" if len(wires) > 2 else "uplink"
        has_hung = isinstance(spec, Down) and spec.switch is not None
        return "silent" if has_hung or spec.is_one_way or isinstance(spec, Lossy) else "port"
