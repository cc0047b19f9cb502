"""The fabric as a graph: its nodes, ports and paths, and the sizes and times that follow from them."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from ipaddress import IPv6Address
from itertools import combinations_with_replacement, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Self

from mrclab.errors import InputError, suggest
from mrclab.fabric import addresses
from mrclab.fabric.plane import Plane, build_plane
from mrclab.fabric.routes import Route, Routes
from mrclab.fabric.topology import Topology, TopologySource, topology_document
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import one_of, placed_in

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
    role: str  # leaf, spine or core. Any switch that holds hosts is a leaf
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


class Path(NamedTuple):
    """The switches between two hosts, in order."""

    plane: int
    switches: tuple[str, ...]
    rtt_s: float  # a full data packet out and a SACK back, with no queueing


class Fabric:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.planes = range(1, topology.planes + 1)
        self.hosts: dict[str, Host] = {}
        self.agentless: tuple[str, ...] = ()  # the hosts that are left to someone else's endpoint
        self.switches: dict[str, Switch] = {}
        self.wires: dict[str, dict[str, Wire]] = {}  # by node, then by peer, in port order
        self.links: list[Wire] = []  # one direction of each
        self.frame_bytes = topology.mtu + DATA_OVERHEAD_BYTES
        self._paths: dict[tuple[int, int], tuple[Path, ...]] = {}
        self._names: dict[int, list[str]] = {}  # each plane's switches, in the order that routes count them
        self._index: dict[str, int] = {}
        plane = build_plane(topology)
        self._routes = Routes(plane)
        self._replicate(plane)
        self._override_links()
        self._time_hops()
        self._size_queues()

    def _replicate(self, graph: Plane) -> None:
        for node in graph.nodes:
            for number in range(len(self.hosts) + 1, len(self.hosts) + node.hosts + 1):
                address = addresses.host_address(node.number, number)
                self.hosts[f"h{number}"] = Host(f"h{number}", number, node.number, address)
        for plane in self.planes:
            self._names[plane] = [f"p{plane}{node.name}" for node in graph.nodes]
            for index, (name, node) in enumerate(zip(self._names[plane], graph.nodes, strict=True)):
                usid = addresses.switch_usid(plane, node.role, node.number)
                self.switches[name] = Switch(
                    name, usid, plane, node.role, node.number, len(self.switches) + 1
                )
                self._index[name] = index
            for host in self.hosts:
                self._add_link(host, self.leaf_of(host, plane), graph.spec.link_rate, graph.spec.link_delay)
            for edge in graph.edges:
                self._add_link(f"p{plane}{edge.a}", f"p{plane}{edge.b}", edge.rate_bps, edge.delay_s)

    def _add_link(self, a: str, b: str, rate_bps: float, delay_s: float) -> None:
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

    def _time_hops(self) -> None:
        """Each link's share of a round trip. Planes that no override sets apart share one table."""
        bits = (self.frame_bytes + SACK_FRAME_BYTES) * 8
        self._host_hop_s = bits / self.topology.link_rate + 2 * self.topology.link_delay
        self.neighbour_rtt_s = 2 * self._host_hop_s  # between two hosts under one leaf
        self._hop_s: list[dict[tuple[int, int], float]] = []
        self._table_of: dict[int, int] = {}
        for plane, names in self._names.items():
            table = {
                (index, self._index[peer]): bits / wire.rate_bps + 2 * wire.delay_s
                for index, name in enumerate(names)
                for peer, wire in self.wires[name].items()
                if peer in self.switches
            }
            if table not in self._hop_s:
                self._hop_s.append(table)
            self._table_of[plane] = self._hop_s.index(table)

    def _size_queues(self) -> None:
        spec, leaves = self.topology, self._routes.leaves
        # In a regular fabric, no two leaves are further apart than the first and the last.
        pairs = [(leaves[0], leaves[-1])] if spec.is_regular else combinations_with_replacement(leaves, 2)
        self.base_rtt_s = max(
            max(rtts) for pair in pairs for rtts in self._rtts_s(self._routes.between(*pair))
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

    # Agents

    def without_agents(self, names: Sequence[str]) -> Self:
        """The same fabric, in which these hosts, or `all`, are agentless."""
        named = self.hosts if list(names) == ["all"] else {self.host(name).name for name in names}
        fabric = copy(self)
        fabric.agentless = tuple(host for host in self.hosts if host in named)
        return fabric

    @property
    def agent_hosts(self) -> list[str]:
        return [host for host in self.hosts if host not in self.agentless]

    def agent_host(self, name: str) -> Host:
        """For what only mrclab's own agent can do."""
        if name in self.agentless:
            raise InputError(
                f"{name} is agentless, so only a program of your own can send or receive there. "
                "Choose a host that has an agent."
            )
        return self.host(name)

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

    @cached_property
    def hosts_by_address(self) -> dict[bytes, str]:
        return {host.address.packed: name for name, host in self.hosts.items()}

    def leaf_of(self, host: str, plane: int) -> str:
        return self._names[plane][self._routes.leaves[self.hosts[host].leaf - 1]]

    def host_rate_bps(self, host: str) -> float:
        return sum(wire.rate_bps for wire in self.wires[host].values())

    # Paths

    def paths(self, source: str, target: str) -> tuple[Path, ...]:
        """Every path between two hosts. A path's EV is its index, and is the same in both directions."""
        return self._leaf_paths(self.hosts[source].leaf, self.hosts[target].leaf)

    def path_rate_bps(self, path: Path) -> float:
        """Of its slowest link."""
        return min(
            [self.topology.link_rate, *(self.wires[a][b].rate_bps for a, b in pairwise(path.switches))]
        )

    def crossing_s(self, path: Path) -> float:
        """The time that a full frame takes from its first switch to its last, with no queueing."""
        wires = [self.wires[a][b] for a, b in pairwise(path.switches)]
        return sum(8 * self.frame_bytes / wire.rate_bps + wire.delay_s for wire in wires)

    def path_address(self, path: Path, target: str) -> bytes:
        packed = self._packed_usids
        return addresses.packed_address([packed[node] for node in (*path.switches, target)])

    @cached_property
    def _packed_usids(self) -> dict[str, bytes]:
        return {node: self.usid(node).to_bytes(2) for node in self.wires}

    def next_hops(self, switch: str, leaf: str) -> list[str]:
        """The neighbours of `switch` that are one hop nearer to `leaf`, which is in the same plane."""
        names = self._names[self.switches[switch].plane]
        return [names[hop] for hop in self._routes.next_hops(self._index[switch], self._index[leaf])]

    def _leaf_paths(self, a: int, b: int) -> tuple[Path, ...]:
        if (a, b) not in self._paths:
            if a > b:
                paths = [Path(plane, names[::-1], rtt_s) for plane, names, rtt_s in self._leaf_paths(b, a)]
            else:
                routes = self._routes.between(self._routes.leaves[a - 1], self._routes.leaves[b - 1])
                rtts_s = list(self._rtts_s(routes))
                # An itemgetter with one index gives the name, where a path needs a tuple.
                picks = [itemgetter(*route) for route in routes]
                paths = [
                    Path(plane, pick(names) if a != b else (pick(names),), rtt_s)
                    for plane, names in self._names.items()
                    for pick, rtt_s in zip(picks, rtts_s[self._table_of[plane]], strict=True)
                ]
            self._paths[a, b] = tuple(paths)
        return self._paths[a, b]

    def _rtts_s(self, routes: list[Route]) -> Iterator[list[float]]:
        """The round trip of each route, for each table of hop times."""
        end_s = self._host_hop_s
        for hop_s in self._hop_s:
            yield [sum([end_s, *map(hop_s.__getitem__, pairwise(route)), end_s]) for route in routes]


def load_fabric(source: TopologySource) -> Fabric:
    document = topology_document(source)
    with placed_in(document):
        return Fabric(Topology.check(document.data))
