"""The ways through one plane, which every plane shares. A switch is its index in `Plane.nodes`."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from mrclab.fabric.addresses import MAX_USIDS
from mrclab.fabric.plane import Plane
from mrclab.inputs.document import PlacedError

MAX_HOPS = MAX_USIDS - 2  # between switches: the first switch and the host take a uSID each as well
MAX_ECMP_MEMBERS = 16384  # the size of the P4 program's ecmp_member table
MAX_SURVEYED_PATHS = 1_000_000

Route = tuple[int, ...]


class Routes:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._detour = plane.spec.detour_hops
        self._most = plane.spec.paths_per_plane
        index = {node.name: number for number, node in enumerate(plane.nodes)}
        self.leaves = [number for number, node in enumerate(plane.nodes) if node.hosts]
        self._peers: list[dict[int, None]] = [{} for _ in plane.nodes]  # ordered sets, in port order
        for edge in plane.edges:
            a, b = index[edge.a], index[edge.b]
            self._peers[a][b] = self._peers[b][a] = None
        self._distances: dict[int, dict[int, int]] = {}
        # A Clos is connected and short by construction, and has few ECMP groups.
        if not plane.spec.is_clos:
            self._check_connected()
        if not plane.spec.is_regular and plane.spec.kind != "two-tier":
            self._check_path_count()
        if not plane.spec.is_clos:
            self._check_lengths()
            self._check_ecmp_size()

    def next_hops(self, switch: int, leaf: int) -> list[int]:
        distance = self._distances_to(leaf)
        nearer = distance[switch] - 1
        return [peer for peer in self._peers[switch] if distance[peer] == nearer]

    def between(self, start: int, leaf: int) -> list[Route]:
        """Loop-free routes, shortest first, up to the topology's `detour` and `max_paths`."""
        if start == leaf:
            return [(leaf,)]
        shortest = self._distances_to(leaf)[start]
        routes: list[Route] = []
        for hops in range(shortest, min(shortest + self._detour, MAX_HOPS) + 1):
            # Each pair draws its own order, so that the routes that the cap keeps do not share a few links.
            found = self._extend((start,), leaf, hops, Random(start << 16 | leaf))
            routes += sorted(islice(found, self._most - len(routes)))
        return routes

    def _extend(self, route: Route, leaf: int, hops: int, rng: Random) -> Iterator[Route]:
        """Lazily, and from each next hop in turn: however few are taken, they are spread evenly."""
        peers, distance = self._peers[route[-1]], self._distances_to(leaf)
        if hops == 1:
            return iter([(*route, leaf)])
        onward = [peer for peer in peers if 0 < distance[peer] < hops and peer not in route]
        rng.shuffle(onward)
        if hops == 2:
            return ((*route, peer, leaf) for peer in onward)
        return _in_turn(self._extend((*route, peer), leaf, hops - 1, rng) for peer in onward)

    def _distances_to(self, leaf: int) -> dict[int, int]:
        if leaf not in self._distances:
            distance = self._distances[leaf] = {leaf: 0}
            reached = [leaf]
            for node in reached:
                for peer in self._peers[node]:
                    if peer not in distance:
                        distance[peer] = distance[node] + 1
                        reached.append(peer)
        return self._distances[leaf]

    def _name(self, switch: int) -> str:
        return self._plane.nodes[switch].name

    def _check_connected(self) -> None:
        first = self.leaves[0]
        for switch, node in enumerate(self._plane.nodes):
            if switch not in self._distances_to(first):
                raise PlacedError(
                    self._plane.key(node.name),
                    f"no path joins {node.name} to {self._name(first)}. Add a link, or remove the switch.",
                )

    def _check_path_count(self) -> None:
        """An irregular fabric's timers follow from its slowest path, so every pair's paths are listed."""
        pairs = len(self.leaves) * (len(self.leaves) - 1) // 2
        if pairs * self._most > MAX_SURVEYED_PATHS:
            most = MAX_SURVEYED_PATHS // pairs
            raise PlacedError(
                ("max_paths",),
                f"{pairs:,} pairs of leaves with {self._most} paths each pass the limit of {MAX_SURVEYED_PATHS:,} "
                f"paths per plane. Use fewer leaves{f', or set max_paths: {most}' if most else ''}.",
            )

    def _check_lengths(self) -> None:
        for leaf in self.leaves:
            distance = self._distances_to(leaf)
            route = [max(self.leaves, key=distance.__getitem__)]
            if distance[route[0]] > MAX_HOPS:
                while route[-1] != leaf:
                    route.append(self.next_hops(route[-1], leaf)[0])
                names = [self._name(switch) for switch in reversed(route)]
                raise PlacedError(
                    self._plane.key(names[-1]),
                    f"the shortest path from {names[0]} to {names[-1]} ({' '.join(names)}) needs {len(names) + 1} "
                    f"uSIDs, the host's included, and one uSID container holds {MAX_USIDS}. "
                    f"Add a link that cuts it to {MAX_HOPS + 1} switches.",
                )

    def _check_ecmp_size(self) -> None:
        for switch, node in enumerate(self._plane.nodes):
            if node.hosts + len(self.leaves) * len(self._peers[switch]) <= MAX_ECMP_MEMBERS:
                continue
            groups = {tuple(self.next_hops(switch, leaf)) for leaf in self.leaves}
            if (members := node.hosts + sum(map(len, groups))) > MAX_ECMP_MEMBERS:
                raise PlacedError(
                    self._plane.key(node.name),
                    f"{node.name} needs {members:,} ECMP members, and its table holds {MAX_ECMP_MEMBERS:,}. "
                    "Use fewer leaves or links.",
                )


def _in_turn(branches: Iterable[Iterator[Route]]) -> Iterator[Route]:
    """The first route of every branch, then the second of every branch, and so on."""
    waiting: deque[Iterator[Route]] = deque()
    unopened = iter(branches)
    while branch := next(unopened, None) or (waiting.popleft() if waiting else None):
        if route := next(branch, None):
            yield route
            waiting.append(branch)
