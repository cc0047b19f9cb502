"""One plane as a graph, and the generator of each kind of topology. Every plane is a copy of it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

from mrclab.fabric.topology import MAX_PORTS, Topology
from mrclab.inputs.document import Key, PlacedError

MAX_INTERFACE_NAME = 15  # Linux's limit


class Node(NamedTuple):
    """A switch, named without its plane."""

    name: str
    role: str  # a leaf holds hosts; a spine or a core holds none
    number: int  # among those of its role
    hosts: int


class Edge(NamedTuple):
    a: str
    b: str
    rate_bps: float
    delay_s: float


@dataclass
class Plane:
    spec: Topology
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)  # in the order that gives out ports
    _roles: Counter[str] = field(default_factory=Counter)

    def add(self, role: str, hosts: int = 0, name: str | None = None) -> str:
        self._roles[role] += 1
        number = self._roles[role]
        self.nodes.append(Node(name or f"{role[0]}{number}", role, number, hosts))
        return self.nodes[-1].name

    def add_tier(self, role: str, count: int) -> list[str]:
        return [self.add(role, self.spec.hosts_per_leaf if role == "leaf" else 0) for _ in range(count)]

    def join(self, a: str, b: str, rate_bps: float | None = None, delay_s: float | None = None) -> None:
        spec = self.spec
        rate_bps = rate_bps or spec.uplink_rate or spec.link_rate
        self.edges.append(Edge(a, b, rate_bps, spec.link_delay if delay_s is None else delay_s))

    def leaves_of_hosts(self) -> list[int]:
        """The number of each host's leaf. On rails, a set of leaves has one for each GPU of its nodes."""
        in_order = [node.number for node in self.nodes for _ in range(node.hosts)]
        if not (self.spec.node and self.spec.node.rails):
            return in_order
        gpus, nodes_per_set = self.spec.node.gpus, in_order.count(1)
        return [
            node // nodes_per_set * gpus + gpu + 1
            for node in range(len(in_order) // gpus)
            for gpu in range(gpus)
        ]

    def key(self, switch: str) -> Key:
        """Where in the file an error about this switch belongs."""
        return ("switches", switch) if self.spec.kind == "graph" else ("leaves",)


def _pod(plane: Plane) -> list[str]:
    """Join some new leaves to some new spines, and return the spines."""
    leaves, spines = plane.add_tier("leaf", plane.spec.leaves), plane.add_tier("spine", plane.spec.spines)
    for leaf, spine in product(leaves, spines):
        plane.join(leaf, spine)
    return spines


def _three_tier(plane: Plane) -> None:
    """A fat tree: the cores form one set per spine of a pod, and each set joins that spine of every pod."""
    spec = plane.spec
    pods = [_pod(plane) for _ in range(spec.pods)]
    cores = plane.add_tier("core", spec.cores)
    for spines, (index, core) in product(pods, enumerate(cores)):
        plane.join(spines[index * spec.spines // spec.cores], core, spec.core_rate)


def _mesh(plane: Plane) -> None:
    spec, size = plane.spec, plane.spec.leaves
    groups = [plane.add_tier("leaf", size) for _ in range(spec.groups)]
    for group in groups:
        for a, b in combinations(group, 2):
            plane.join(a, b)
    # A group's switches take its global links in turn. Each lap shifts the far end, so no pair repeats.
    used = [0] * spec.groups
    for near, far in combinations(range(spec.groups), 2):
        for link in range(spec.global_links):
            a = groups[near][(used[near] + link) % size]
            b = groups[far][(used[far] + link + link // size) % size]
            plane.join(a, b, spec.global_rate)
        used[near] += spec.global_links
        used[far] += spec.global_links


def _graph(plane: Plane) -> None:
    for name, hosts in plane.spec.switches.items():
        plane.add("leaf" if hosts else "spine", hosts, name)
    for link in plane.spec.links:
        plane.join(link.link[0], link.link[1], link.rate, link.delay)


GENERATORS = {"two-tier": _pod, "three-tier": _three_tier, "mesh": _mesh, "graph": _graph}


def build_plane(spec: Topology) -> Plane:
    plane = Plane(spec)
    GENERATORS[spec.kind](plane)
    degree = Counter(end for edge in plane.edges for end in (edge.a, edge.b))
    for node in plane.nodes:
        ports = node.hosts + degree[node.name]
        if ports > MAX_PORTS:
            raise PlacedError(
                plane.key(node.name),
                f"{node.name} needs {ports} ports, and a switch has {MAX_PORTS}. Give it fewer hosts or links.",
            )
        interface = f"p{spec.planes}{node.name}-eth{ports}"
        if (excess := len(interface) - MAX_INTERFACE_NAME) > 0:
            raise PlacedError(
                plane.key(node.name),
                f"its interface {interface} would be longer than Linux's {MAX_INTERFACE_NAME} characters. "
                f"Shorten the name to {len(node.name) - excess}.",
            )
    return plane
