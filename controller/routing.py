"""What a routing protocol would install once it had heard which links are down. MRC needs none of it."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cache

from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import Entry, WriteKind

ECMP_TABLES = ("ipv6_route", "ecmp_member")


class LiveRoutes:
    """Shortest paths over the links that are left."""

    def __init__(self, fabric: Fabric, down: Collection[frozenset[str]]) -> None:
        self._neighbours = {
            name: [p for p in fabric.wires[name] if p in fabric.switches and frozenset((name, p)) not in down]
            for name in fabric.switches
        }
        self._fabric, self._down = fabric, down
        self._distances = cache(self._search)

    def _search(self, leaf: str) -> dict[str, int]:
        distance, reached = {leaf: 0}, [leaf]
        for node in reached:
            for peer in self._neighbours[node]:
                if peer not in distance:
                    distance[peer] = distance[node] + 1
                    reached.append(peer)
        return distance

    def unreachable(self, plane: int) -> dict[str, frozenset[str]]:
        """For each host, the hosts to which it has no route in that plane."""
        everyone = frozenset(self._fabric.hosts)
        leaves = {host: self._fabric.leaf_of(host, plane) for host in self._fabric.hosts}
        attached = {host: leaf for host, leaf in leaves.items() if frozenset((host, leaf)) not in self._down}
        beyond: dict[str, frozenset[str]] = {}  # by switch
        for leaf in attached.values():
            if leaf not in beyond:
                island = self._distances(leaf)
                near = {host for host, its_leaf in attached.items() if its_leaf in island}
                beyond |= dict.fromkeys(island, everyone - near)
        return {host: beyond[attached[host]] if host in attached else everyone for host in leaves}

    def joins(self, switch: str, leaf: str) -> bool:
        return switch in self._distances(leaf)

    def next_hops(self, switch: str, leaf: str) -> list[str]:
        distance = self._distances(leaf)
        return [
            peer
            for peer in self._neighbours[switch]
            if peer in distance and distance[peer] < distance[switch]
        ]


def _by_key(entries: Iterable[Entry]) -> dict[Hashable, Entry]:
    named = ((entry.table.rpartition(".")[2], entry) for entry in entries)
    return {(table, frozenset(entry.match.items())): entry for table, entry in named if table in ECMP_TABLES}


def changes(held: Iterable[Entry], wanted: Iterable[Entry]) -> Iterator[tuple[WriteKind, list[Entry]]]:
    """The writes that turn one set of ECMP entries into the other."""
    old, new = _by_key(held), _by_key(wanted)
    yield "INSERT", [entry for key, entry in new.items() if key not in old]
    yield "MODIFY", [entry for key, entry in new.items() if key in old and old[key].params != entry.params]
    yield "DELETE", [entry for key, entry in old.items() if key not in new]
