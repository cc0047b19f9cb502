"""The fabric as a graph: its nodes, ports and paths, and the sizes and times that follow from them."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from heapq import nlargest
from ipaddress import IPv6Address
from itertools import combinations_with_replacement, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Self

from mrclab.errors import InputError, suggest
from mrclab.fabric import addresses
from mrclab.fabric.plane import Plane, build_plane
from mrclab.fabric.program import CPU_PORT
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
    ends: tuple[Wire, ...] = ()  # the two hosts' own links, in a fabric where those differ


class Fabric:
    def __init__(self, topology: Topology) -> None:
        topology.check_fits_packets()
        self._describe(topology)
        self.hosts: dict[str, Host] = {}
        self.switches: dict[str, Switch] = {}
        self.wires: dict[str, dict[str, Wire]] = {}  # by node, then by peer, in port order
        self.links: list[Wire] = []  # one direction of each
        self._paths: dict[tuple[int, int], tuple[Path, ...]] = {}
        self._names: dict[int, list[str]] = {}  # each plane's switches, in the order that routes count them
        self._index: dict[str, int] = {}
        plane = build_plane(topology)
        self._routes = Routes(plane)
        self._replicate(plane)
        self._override_links()
        self._add_latencies()
        self._time_hops()
        self._size_queues()

    def _describe(self, topology: Topology) -> None:
        self.topology = topology
        self.planes = range(1, topology.planes + 1)
        self.agentless: tuple[str, ...] = ()  # the hosts that are left to someone else's endpoint
        self.frame_bytes = topology.mtu + DATA_OVERHEAD_BYTES
        node = topology.node
        self.gpus_per_node = node.gpus if node else 1
        self.local_rate_bps = (node and node.link_rate) or 0.0  # of a GPU's port on its node's link, each way
        self.local_latency_s = topology.link_delay if node is None or node.latency is None else node.latency
        self.has_local_links = self.gpus_per_node > 1 and self.local_rate_bps > 0
        self.hosts_differ = False  # whether an override has changed a host's link

    def _replicate(self, graph: Plane) -> None:
        for number, leaf in enumerate(graph.leaves_of_hosts(), 1):
            self.hosts[f"h{number}"] = Host(f"h{number}", number, leaf, addresses.host_address(leaf, number))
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
        known = [*sorted(set().union(*names.values())), *self.hosts]
        names |= {host: {host} for host in self.hosts}
        for number, override in enumerate(self.topology.link_overrides):
            key = ("link_overrides", number, "at" if override.at else "link")
            given = override.at or override.link or ()
            for name in given:
                one_of(name, known, "switch or host", key)
            changes = {"rate_bps": override.rate, "delay_s": override.delay}
            changed: dict[str, Any] = {field: value for field, value in changes.items() if value is not None}
            found = False
            for index, link in enumerate(self.links):
                a, b = (names[end].intersection(given) for end in (link.node, link.peer))
                if (
                    link.node in self.hosts and not a
                ):  # a leaf's name alone leaves its hosts' links as they are
                    continue
                if (a or b) if override.at else (a and b):
                    found = True
                    self.hosts_differ |= link.node in self.hosts
                    self._change_link(index, **changed)
            if not found:
                raise PlacedError(key, "that names no link. Give two nodes that a link joins.")

    def _change_link(self, index: int, **changed: Any) -> None:
        link = self.links[index]
        self.wires[link.peer][link.node] = self.reverse(link)._replace(**changed)
        self.links[index] = self.wires[link.node][link.peer] = link._replace(**changed)

    def _add_latencies(self) -> None:
        """A path enters and leaves each switch once, so half of its latency on each of its links adds up."""
        nic_s, switch_s = self.topology.nic_latency or 0.0, self.topology.switch_latency or 0.0
        self._host_delay_s = self.topology.link_delay + (nic_s + switch_s / 2)
        if nic_s or switch_s:
            for index, link in enumerate(self.links):
                added_s = nic_s + switch_s / 2 if link.node in self.hosts else switch_s
                self._change_link(index, delay_s=link.delay_s + added_s)

    def _share_of_rtt_s(self, rate_bps: float, delay_s: float) -> float:
        return (self.frame_bytes + SACK_FRAME_BYTES) * 8 / rate_bps + 2 * delay_s

    def _extra_rtt_s(self, host_link: Wire) -> float:
        """What it adds to a round trip, beyond what a usual host's link does."""
        return self._share_of_rtt_s(host_link.rate_bps, host_link.delay_s) - self._host_hop_s

    def _time_hops(self) -> None:
        """Each link's share of a round trip. Planes that no override sets apart share one table."""
        self._host_hop_s = self._share_of_rtt_s(self.topology.link_rate, self._host_delay_s)
        self.neighbour_rtt_s = 2 * self._host_hop_s  # between two hosts under one leaf
        self._hop_s: list[dict[tuple[int, int], float]] = []
        self._table_of: dict[int, int] = {}
        for plane, names in self._names.items():
            table = {
                (index, self._index[peer]): self._share_of_rtt_s(wire.rate_bps, wire.delay_s)
                for index, name in enumerate(names)
                for peer, wire in self.wires[name].items()
                if peer in self.switches
            }
            if table not in self._hop_s:
                self._hop_s.append(table)
            self._table_of[plane] = self._hop_s.index(table)

    def _longest_rtt_s(self) -> float:
        leaves = self._routes.leaves
        if self.topology.is_regular:  # no two leaves are further apart than the first and the last
            return max(map(max, self._rtts_s(self._routes.between(leaves[0], leaves[-1]))))
        extras_s = {
            (leaf, plane): nlargest(2, (self._extra_rtt_s(self.host_link(h.name, plane)) for h in hosts))
            for leaf, hosts in zip(leaves, self.leaves.values(), strict=True)
            for plane in self.planes
        }
        longest_s = 0.0
        for a, b in combinations_with_replacement(leaves, 2):
            by_table = list(map(max, self._rtts_s(self._routes.between(a, b))))
            for plane, table in self._table_of.items():
                ends_s = sum(extras_s[a, plane]) if a == b else extras_s[a, plane][0] + extras_s[b, plane][0]
                longest_s = max(longest_s, by_table[table] + ends_s)
        return longest_s

    def _size_queues(self) -> None:
        spec = self.topology
        self.base_rtt_s = self._longest_rtt_s()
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

    def has_cpu_port(self, switch: str) -> bool:
        """All do, but one so large that a link has that port's number."""
        return all(wire.port != CPU_PORT for wire in self.wires[switch].values())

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

    def port_rate_bps(self, host: str) -> float:
        """Of its fastest port."""
        return max(wire.rate_bps for wire in self.wires[host].values())

    @cached_property
    def fastest_host(self) -> str:
        return max(self.hosts, key=self.host_rate_bps)

    @cached_property
    def fastest_port_bps(self) -> float:
        """Of any host."""
        return max(map(self.port_rate_bps, self.hosts))

    def host_link(self, host: str, plane: int) -> Wire:
        """From the host to its leaf."""
        return self.wires[host][self.leaf_of(host, plane)]

    # Nodes

    def node_of(self, host: str) -> int:
        """Nodes count from 1. Where the topology has none, each host is its own."""
        return (self.hosts[host].usid - 1) // self.gpus_per_node + 1

    def is_local(self, a: str, b: str) -> bool:
        """Whether their traffic takes their node's own link, and not the fabric."""
        return self.has_local_links and self.node_of(a) == self.node_of(b)

    def sending_rate_bps(self, source: str, target: str) -> float:
        """The most at which one host can send to another."""
        return self.local_rate_bps if self.is_local(source, target) else self.host_rate_bps(source)

    # Paths

    def paths(self, source: str, target: str) -> tuple[Path, ...]:
        """Every path between two hosts. A path's EV is its index, and is the same in both directions."""
        paths = self._leaf_paths(self.hosts[source].leaf, self.hosts[target].leaf)
        if not self.hosts_differ:
            return paths
        ends = {p: (self.host_link(source, p), self.host_link(target, p)) for p in self.planes}
        extra_s = {plane: sum(map(self._extra_rtt_s, links)) for plane, links in ends.items()}
        return tuple(Path(p.plane, p.switches, p.rtt_s + extra_s[p.plane], ends[p.plane]) for p in paths)

    def path_rate_bps(self, path: Path) -> float:
        """Of its slowest link."""
        ends_bps = [wire.rate_bps for wire in path.ends] or [self.topology.link_rate]
        return min([*ends_bps, *(self.wires[a][b].rate_bps for a, b in pairwise(path.switches))])

    def crossing_s(self, path: Path) -> float:
        """The time that a full frame takes with no queueing, leaving out hosts' links that are all alike."""
        wires = [*path.ends, *(self.wires[a][b] for a, b in pairwise(path.switches))]
        return sum(8 * self.frame_bytes / wire.rate_bps + wire.delay_s for wire in wires)

    def path_address(self, path: Path, target: str) -> bytes:
        packed = self._packed_usids
        return addresses.packed_address(itemgetter(*path.switches, target)(packed))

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
                paths = [Path(p.plane, p.switches[::-1], p.rtt_s) for p in self._leaf_paths(b, a)]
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
