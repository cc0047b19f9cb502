"""Which wires data may cross between two leaves, and how soon it can arrive, whatever the transport."""

from collections.abc import Collection, Iterable
from functools import cache
from heapq import heappop, heappush
from itertools import pairwise
from math import inf

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import FaultSpec

MAX_GRAPH_REGIONS = 64

Hop = tuple[int, int]  # from one switch to the next, by their places in a plane
Leaves = tuple[int, int]  # a source's and a target's, likewise
WITHIN_NODE: Leaves = (-1, -1)  # for two GPUs that their node's own link joins


class Ways:
    """`withdrawn` are the wires that routing has steered round: it may then take a way of any length."""

    def __init__(self, fabric: Fabric, has_delays: bool, withdrawn: Collection[Wire] = ()) -> None:
        self.fabric = fabric
        self.has_delays = has_delays  # on Mininet, a frame crosses an idle link at once
        self.names: dict[int, list[str]] = {plane: [] for plane in fabric.planes}
        self.place: dict[str, int] = {}
        for name, switch in fabric.switches.items():
            self.place[name] = len(self.names[switch.plane])
            self.names[switch.plane].append(name)
        self.leaf = {host: self.place[fabric.leaf_of(host, 1)] for host in fabric.hosts}
        self._peers = [
            [self.place[peer] for peer in fabric.wires[name] if peer in self.place] for name in self.names[1]
        ]
        self._withdrawn: dict[int, set[Hop]] = {}
        for wire in withdrawn:
            if wire.node in self.place and wire.peer in self.place:
                a, b = self.place[wire.node], self.place[wire.peer]
                self._withdrawn.setdefault(fabric.switches[wire.node].plane, set()).update([(a, b), (b, a)])
        self.hops = cache(self._hops)
        self._best = cache(self._best_of_planes)
        self._slowest_hop_bps = cache(self._least_rate_bps)
        self._distances = cache(self._count_hops)
        self._times_s = cache(self._quickest_s)
        self._best_link = {host: _best_of(fabric.wires[host].values()) for host in fabric.hosts}
        self._host_links: dict[int, set[tuple[float, float]]] = {}  # the kinds under each leaf
        for host, leaf in self.leaf.items():
            self._host_links.setdefault(leaf, set()).add(self._best_link[host])
        ports = [fabric.wires[host].values() for host in fabric.hosts]
        self.longest_host_delay_s = max(wire.delay_s for wires in ports for wire in wires)
        # The most by which one of a host's ports is faster than another.
        self.port_spread = max(_best_of(wires)[0] / wire.rate_bps for wires in ports for wire in wires)

    def leaves(self, source: str, target: str) -> Leaves:
        return WITHIN_NODE if self.fabric.is_local(source, target) else (self.leaf[source], self.leaf[target])

    def wire(self, plane: int, hop: Hop) -> Wire:
        names = self.names[plane]
        return self.fabric.wires[names[hop[0]]][names[hop[1]]]

    def _hops(self, leaves: Leaves) -> tuple[Hop, ...]:
        """Those of every route that the topology's `detour` allows."""
        source, target = leaves
        from_source, to_target = self._distances(source), self._distances(target)
        longest = to_target[source] + self.fabric.topology.detour_hops
        hops, reached = [], {source: None}
        for node in (waiting := [source]):
            if node == target:
                continue
            left = longest - from_source[node] - 1
            # The last hop can only be to the target, which saves a look at every port of a spine.
            for peer in self._peers[node] if left else [target]:
                if to_target[peer] <= left and peer != source:
                    hops.append((node, peer))
                    if peer not in reached:
                        reached[peer] = None
                        waiting.append(peer)
        if any(not _joins(leaves, set(hops) - gone) for gone in self._withdrawn.values()):
            return tuple((node, peer) for node, peers in enumerate(self._peers) for peer in peers)
        return tuple(hops)

    def hops_avoiding(self, plane: int, pairs: Iterable[Leaves], run: tuple[str, ...]) -> set[Hop]:
        """Those of the source routes that do not visit these switches one after another, either way."""
        host = {leaf: name for name, leaf in self.leaf.items()}
        hops: set[Hop] = set()
        for source, target in pairs:
            for path in self.fabric.paths(host[source], host[target]):
                runs = (path.switches[at : at + len(run)] for at in range(len(path.switches)))
                if path.plane == plane and {run, run[::-1]}.isdisjoint(runs):
                    hops.update(pairwise(self.place[name] for name in path.switches))
        return hops

    def is_only_way(self, run: tuple[str, ...], pairs: Iterable[Leaves]) -> bool:
        """Whether their data can reach the last hop of this run of switches only along the whole of it."""
        places = [self.place[name] for name in run]
        for leaves in pairs:
            hops = self.hops(leaves)
            if (places[-2], places[-1]) in hops:
                for before, node in pairwise(places[:-1]):
                    if node == leaves[0] or any(head == node and tail != before for tail, head in hops):
                        return False
        return True

    def _count_hops(self, start: int) -> dict[int, int]:
        distance = {start: 0}
        for node in (reached := [start]):
            for peer in self._peers[node]:
                if peer not in distance:
                    distance[peer] = distance[node] + 1
                    reached.append(peer)
        return distance

    def one_way_s(self, leaves: Leaves, frame_bytes: int) -> float:
        """The least time that such a frame takes from host to host."""
        if leaves == WITHIN_NODE:
            return self.fabric.local_latency_s
        ends_s = sum(
            min(self._hop_s(*link, frame_bytes) for link in self._host_links[leaf]) for leaf in leaves
        )
        return ends_s + self._times_s(leaves[0], frame_bytes)[leaves[1]]

    def between_s(self, source: str, target: str, frame_bytes: int) -> float:
        """The same for two hosts, whose links may be worse than their neighbours'."""
        if self.fabric.is_local(source, target):
            return self.fabric.local_latency_s
        ends_s = sum(self._hop_s(*self._best_link[host], frame_bytes) for host in (source, target))
        return ends_s + self._times_s(self.leaf[source], frame_bytes)[self.leaf[target]]

    def slowest_bps(self, source: str, target: str) -> float:
        """Of the hops between two hosts and of their own links, each in its best plane."""
        hops_bps = self._slowest_hop_bps((self.leaf[source], self.leaf[target]))
        return min(self._best_link[source][0], self._best_link[target][0], hops_bps)

    def _least_rate_bps(self, leaves: Leaves) -> float:
        return min((self._best(hop)[0] for hop in self.hops(leaves)), default=inf)

    def _hop_s(self, rate_bps: float, delay_s: float, frame_bytes: int) -> float:
        return 8 * frame_bytes / rate_bps + delay_s if self.has_delays else 0.0

    def _best_of_planes(self, hop: Hop) -> tuple[float, float]:
        return _best_of([self.wire(plane, hop) for plane in self.names])

    def _quickest_s(self, start: int, frame_bytes: int) -> dict[int, float]:
        times_s, waiting = {start: 0.0}, [(0.0, start)]
        while waiting:
            at_s, node = heappop(waiting)
            for peer in self._peers[node] if at_s == times_s[node] else ():
                then_s = at_s + self._hop_s(*self._best((node, peer)), frame_bytes)
                if then_s < times_s.get(peer, inf):
                    times_s[peer] = then_s
                    heappush(waiting, (then_s, peer))
        return times_s

    def regions(self) -> list[dict[int, int]]:
        """Ways to part the leaves where a fabric of this kind is likely to be narrow: each leaf's part."""
        topology, leaves = self.fabric.topology, list(dict.fromkeys(self.leaf.values()))
        if topology.kind == "two-tier":
            return []
        if topology.kind != "graph":  # pods, or groups
            return [{leaf: number // topology.leaves for number, leaf in enumerate(leaves)}]
        links = [(node, peer) for node, peers in enumerate(self._peers) for peer in peers if node < peer]
        links.sort(key=self._best)
        # Each link parts the leaves into those nearer to its one end and the rest. The slowest come first.
        halves = dict.fromkeys(
            tuple(int(self._distances(leaf)[a] < self._distances(leaf)[b]) for leaf in leaves)
            for a, b in links
        )
        wide = [half for half in halves if 1 < sum(half) < len(half) - 1]
        return [dict(zip(leaves, half, strict=True)) for half in wide[:MAX_GRAPH_REGIONS]]


def _best_of(wires: Collection[Wire]) -> tuple[float, float]:
    """The highest rate and the shortest delay."""
    return max(wire.rate_bps for wire in wires), min(wire.delay_s for wire in wires)


def may_cause_detours(fault: FaultSpec, fabric: Fabric) -> bool:
    """Whether routing could answer it with a longer way: not if it takes every way alike, or leaves none."""
    if not fault.cuts or fault.plane is not None:
        return False
    if fault.switch is not None:
        topology = fabric.topology
        return not topology.is_clos or (
            topology.kind != "two-tier" and fabric.switches[fault.switch].role != "leaf"
        )
    return fault.picks_links or len(fault.nodes) == 2


def _joins(leaves: Leaves, hops: set[Hop]) -> bool:
    reached = {leaves[0]}
    while further := {head for tail, head in hops if tail in reached} - reached:
        reached |= further
    return leaves[1] in reached
