"""The fabric as a graph: its nodes, ports and paths, and the sizes and times that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv6Address
from itertools import pairwise
from typing import Any, NamedTuple

from mrclab.model import addresses
from mrclab.model.document import PlacedError
from mrclab.model.errors import InputError, suggest
from mrclab.model.schema import one_of, placed_in
from mrclab.model.topology import Topology, TopologySource, topology_document

DATA_OVERHEAD_BYTES = 138  # Ethernet, two IPv6 headers, UDP, BTH, METH, RETH and iCRC
SACK_FRAME_BYTES = 154
MIN_QUEUE_FRAMES = 8


class Host(NamedTuple):
    name: str
    usid: int  # also its number
    leaf: int
    address: IPv6Address


class Switch(NamedTuple):
    name: str
    usid: int
    plane: int
    role: str
    number: int  # among those of its role in its plane
    device_id: int


class Wire(NamedTuple):
    """One direction of a link. Ports count from 1, and a host's port number is its plane."""

    node: str
    port: int
    peer: str
    peer_port: int
    rate_bps: float
    delay_s: float


@dataclass(frozen=True, slots=True)
class Path:
    """The switches between two hosts, in order."""

    plane: int
    switches: tuple[str, ...]
    rtt_s: float  # a full data packet out and a SACK back, with no queueing


class Fabric:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.planes = range(1, topology.planes + 1)
        self.hosts: dict[str, Host] = {}
        self.switches: dict[str, Switch] = {}
        self.wires: dict[str, dict[str, Wire]] = {}  # by node, then by peer, in port order
        self.links: list[Wire] = []  # one direction of each
        self.frame_bytes = topology.mtu + DATA_OVERHEAD_BYTES
        self._paths: dict[tuple[int, int], tuple[Path, ...]] = {}
        self._distances: dict[str, dict[str, int]] = {}
        self._build_clos()
        self._override_links()
        self._size_queues()

    def _build_clos(self) -> None:
        spec = self.topology
        for number in range(1, spec.leaves * spec.hosts_per_leaf + 1):
            leaf_number = (number - 1) // spec.hosts_per_leaf + 1
            name = f"h{number}"
            self.hosts[name] = Host(name, number, leaf_number, addresses.host_address(leaf_number, number))
        for plane in self.planes:
            leaves = [self._add_switch(plane, "leaf", n) for n in range(1, spec.leaves + 1)]
            spines = [self._add_switch(plane, "spine", n) for n in range(1, spec.spines + 1)]
            for host in self.hosts.values():
                self._add_link(host.name, leaves[host.leaf - 1], spec.link_rate)
            for leaf in leaves:
                for spine in spines:
                    self._add_link(leaf, spine, spec.uplink_rate or spec.link_rate)

    def _add_switch(self, plane: int, role: str, number: int) -> str:
        name = f"p{plane}{role[0]}{number}"
        usid = addresses.switch_usid(plane, role, number)
        self.switches[name] = Switch(name, usid, plane, role, number, len(self.switches) + 1)
        return name

    def _add_link(self, a: str, b: str, rate_bps: float) -> None:
        delay_s = self.topology.link_delay
        from_a, from_b = self.wires.setdefault(a, {}), self.wires.setdefault(b, {})
        port_a, port_b = len(from_a) + 1, len(from_b) + 1
        from_a[b] = Wire(a, port_a, b, port_b, rate_bps, delay_s)
        from_b[a] = Wire(b, port_b, a, port_a, rate_bps, delay_s)
        self.links.append(from_a[b])

    def _override_links(self) -> None:
        names = {
            name: {name, name.removeprefix(f"p{switch.plane}")} for name, switch in self.switches.items()
        }
        known = sorted(set().union(*names.values()))
        for number, override in enumerate(self.topology.link_overrides):
            key = ("link_overrides", number, "at" if override.at else "link")
            given = override.at or override.link or ()
            for name in given:
                one_of(name, known, "switch", key)
            changes = {"rate_bps": override.rate, "delay_s": override.delay}
            changed: dict[str, Any] = {field: value for field, value in changes.items() if value is not None}
            found = False
            for index, link in enumerate(self.links):
                if link.node in self.hosts:
                    continue
                a, b = (names[end].intersection(given) for end in (link.node, link.peer))
                if (a or b) if override.at else (a and b):
                    found = True
                    self.wires[link.peer][link.node] = self.reverse(link)._replace(**changed)
                    self.links[index] = self.wires[link.node][link.peer] = link._replace(**changed)
            if not found:
                raise PlacedError(key, "that names no link between switches.")

    def _size_queues(self) -> None:
        spec = self.topology
        # In a regular fabric every leaf has the same view.
        firsts = self.leaves if spec.link_overrides else [1]
        self.base_rtt_s = max(
            path.rtt_s for a in firsts for b in self.leaves for path in self._leaf_paths(a, b)
        )
        self.slowest_rate_bps = min(link.rate_bps for link in self.links)
        # One round trip's worth at the port's rate, which at low rates would be only a few packets.
        self.queue_limit = spec.queue_limit or max(
            round(self.base_rtt_s * spec.link_rate / 8), MIN_QUEUE_FRAMES * self.frame_bytes
        )
        self.buffer = spec.buffer or 2 * self.queue_limit + 2 * self.frame_bytes
        self.ecn_min = self.queue_limit // 5 if spec.ecn_min is None else spec.ecn_min
        self.ecn_max = max(self.queue_limit * 4 // 5, self.ecn_min) if spec.ecn_max is None else spec.ecn_max
        if self.ecn_max < self.ecn_min:
            raise PlacedError(("ecn_max",), f"it must be at least ecn_min, which is {self.ecn_min} bytes.")
        if self.buffer < self.queue_limit + self.frame_bytes:
            least = self.queue_limit + self.frame_bytes
            raise PlacedError(("buffer",), f"it must hold queue_limit and one more packet: {least} bytes.")

    # Names

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise InputError(f"there is no host '{name}'. {suggest(name, self.hosts)}")
        return self.hosts[name]

    def switch(self, name: str) -> Switch:
        if name not in self.switches:
            raise InputError(f"there is no switch '{name}'. {suggest(name, self.switches)}")
        return self.switches[name]

    def wire(self, node: str, peer: str) -> Wire:
        for name in (node, peer):
            if name not in self.wires:
                raise InputError(f"there is no node '{name}'. {suggest(name, self.wires)}")
        if peer not in self.wires[node]:
            raise InputError(f"no link joins {node} and {peer}. {node} has: {', '.join(self.wires[node])}.")
        return self.wires[node][peer]

    def reverse(self, wire: Wire) -> Wire:
        return self.wires[wire.peer][wire.node]

    def usid(self, node: str) -> int:
        return (self.switches.get(node) or self.hosts[node]).usid

    @cached_property
    def leaves(self) -> dict[int, list[Host]]:
        """The hosts under each leaf number."""
        leaves: dict[int, list[Host]] = {}
        for host in self.hosts.values():
            leaves.setdefault(host.leaf, []).append(host)
        return leaves

    def leaf_of(self, host: str, plane: int) -> str:
        return f"p{plane}l{self.hosts[host].leaf}"

    def host_rate_bps(self, host: str) -> float:
        return sum(wire.rate_bps for wire in self.wires[host].values())

    # Paths

    def paths(self, source: str, target: str) -> tuple[Path, ...]:
        """Every path between two hosts. A path's EV is its index, and is the same in both directions."""
        return self._leaf_paths(self.hosts[source].leaf, self.hosts[target].leaf)

    def path_address(self, path: Path, target: str) -> bytes:
        usids = [self.switches[name].usid for name in path.switches]
        return addresses.usid_address([*usids, self.hosts[target].usid])

    def next_hops(self, switch: str, leaf: str) -> list[str]:
        """The neighbours of `switch` that are one hop nearer to `leaf`."""
        distance = self._distances_to(leaf)
        nearer = distance[switch] - 1
        return [peer for peer in self.wires[switch] if distance.get(peer) == nearer]

    def _distances_to(self, leaf: str) -> dict[str, int]:
        if leaf not in self._distances:
            distance = self._distances[leaf] = {leaf: 0}
            reached = [leaf]
            for node in reached:
                for peer in self.wires[node]:
                    if peer not in distance and peer in self.switches:
                        distance[peer] = distance[node] + 1
                        reached.append(peer)
        return self._distances[leaf]

    def _leaf_paths(self, a: int, b: int) -> tuple[Path, ...]:
        if (a, b) not in self._paths:
            if a > b:
                paths = [Path(p.plane, p.switches[::-1], p.rtt_s) for p in self._leaf_paths(b, a)]
            else:
                ends = self.leaves[a][0].name, self.leaves[b][0].name
                paths = [
                    Path(plane, route, self._rtt_s((ends[0], *route, ends[1])))
                    for plane in self.planes
                    for route in self._routes(f"p{plane}l{a}", f"p{plane}l{b}")
                ]
            self._paths[a, b] = tuple(paths)
        return self._paths[a, b]

    def _routes(self, start: str, leaf: str) -> list[tuple[str, ...]]:
        if start == leaf:
            return [(leaf,)]
        if leaf in self.wires[start]:
            return [(start, leaf)]
        return [(start, *rest) for hop in self.next_hops(start, leaf) for rest in self._routes(hop, leaf)]

    def _rtt_s(self, nodes: tuple[str, ...]) -> float:
        bits = (self.frame_bytes + SACK_FRAME_BYTES) * 8
        wires = [self.wires[a][b] for a, b in pairwise(nodes)]
        return sum([bits / wire.rate_bps + 2 * wire.delay_s for wire in wires])


def load_fabric(source: TopologySource) -> Fabric:
    document = topology_document(source)
    with placed_in(document):
        return Fabric(Topology.check(document.data))
