"""Which links a hash takes, as p4/include/ecmp.p4 and the routing stand-in would choose them."""

from abc import ABC, abstractmethod

import numpy as np

from mrclab.controller.entries import salt_of
from mrclab.controller.routing import LiveRoutes
from mrclab.engines.flow.arrays import NONE, Flags, Ints
from mrclab.engines.flow.network import DOWN, UP, ClosNetwork, GraphNetwork

NO_WIRE = -1


def member(hashes: Ints, salts: Ints | int, members: Ints | int) -> Ints:
    mixed = (hashes * salts) & 0xFFFFFFFF
    return ((mixed >> 16) * members) >> 16


class Router(ABC):
    @abstractmethod
    def withdraw(self, wires: Ints) -> None:
        """From now on, just these are avoided."""

    @abstractmethod
    def climbs(self, leaves: Ints, others: Ints) -> Ints:
        """How far a route between them goes from them."""

    @abstractmethod
    def safe_climbs(self) -> Ints:
        """By plane and leaf: a route from it or to it that climbs no more than this is the healthy fabric's."""

    @abstractmethod
    def unsettled(self) -> Flags:
        """By wire, and False for NO_WIRE. A healthy route that takes none of these is still the same."""

    @abstractmethod
    def route(self, planes: Ints, sources: Ints, targets: Ints, hashes: Ints) -> tuple[Ints, Flags]:
        """For each, a row of wires that is filled up with NO_WIRE; and whether the leaves are joined at all."""


class ClosRouter(Router):
    """A route never goes down and then up again, as real routing might if nothing else were left."""

    def __init__(self, network: ClosNetwork) -> None:
        self._network = network
        self._withdrawn, self._is_live = NONE, np.ones(len(network.rates), np.int8)
        roles = ("leaf", "spine", "core")[: len(network.clos.levels)]
        self._salts = [np.array(list(map(salt_of, network.switches(role)))) for role in roles]

    def withdraw(self, wires: Ints) -> None:
        self._is_live[self._withdrawn], self._withdrawn = 1, wires
        self._is_live[wires] = 0

    def climbs(self, leaves: Ints, others: Ints) -> Ints:
        return self._network.climb(leaves, others)

    def safe_climbs(self) -> Ints:
        network, clos = self._network, self._network.clos
        safe = np.full((network.planes, network.leaves), len(clos.levels))
        for level in reversed(clos.levels):
            safe[np.repeat(network.groups_of(self._withdrawn, level), clos.leaves_in[level], axis=1)] = level
        return safe

    def unsettled(self) -> Flags:
        """A switch that loses an uplink spreads its hashes anew, and so do its twins on the far side."""
        network, clos = self._network, self._network.clos
        marks = np.zeros(len(network.rates) + 1, bool)
        planes, links = network.plane_of(self._withdrawn), network.link_of(self._withdrawn)
        for level in clos.levels:
            here, count = (
                (links >= network.firsts[level]) & (links < network.firsts[level + 1]),
                clos.uplinks[level],
            )
            firsts = links[here] - (links[here] - network.firsts[level]) % count
            starts, lost = np.unique(network.wire(planes[here], firsts, UP), return_counts=True)
            marks[starts[:, None] + np.arange(2 * count)] = True
            if level and (lost >= count).any():  # half of its wires. With its twin's, it may be a dead end
                marks[:-1] = True
        return marks

    def route(self, planes: Ints, sources: Ints, targets: Ints, hashes: Ints) -> tuple[Ints, Flags]:
        network, clos = self._network, self._network.clos
        leaves, others = network.leaf[sources], network.leaf[targets]
        climb, is_joined = network.climb(leaves, others), np.ones(len(planes), bool)
        detours = []
        for members, levels in network.ways(self._is_live, self._withdrawn, planes, leaves, others):
            usable = [levels[-1] > 0]
            for lower in reversed(levels[:-1]):
                usable.insert(0, (lower > 0) & usable[0].any(axis=-1))
            is_joined[members] = usable[0].any()
            if usable[0].any():
                detours.append((members, usable))

        wires = np.full((len(planes), 2 + 2 * len(clos.levels)), NO_WIRE)
        wires[:, 0], wires[:, 1] = network.wire(planes, sources, UP), network.wire(planes, targets, DOWN)
        places = np.zeros(len(planes), np.int64)  # within the group: first of a switch, then of its uplink
        for level in clos.levels:
            count, groups = clos.uplinks[level], network.group(leaves, level)
            salts = self._salts[level][
                (planes * clos.groups[level] + groups) * (clos.widths[level] // count) + places
            ]
            choices = member(hashes, salts, count)
            for members, usable in detours:
                if level < len(usable):
                    table, switches = usable[level].reshape(-1, count), places[members]
                    nth = member(hashes[members], salts[members], table.sum(axis=1)[switches])
                    choices[members] = np.argsort(~table, axis=1, kind="stable")[switches, nth]
            places = places * count + choices
            for direction, ends in ((UP, groups), (DOWN, network.group(others, level))):
                links = network.firsts[level] + ends * clos.widths[level] + places
                column = np.where(climb > level, network.wire(planes, links, direction), NO_WIRE)
                wires[:, 2 + 2 * level + direction] = column
        return wires, is_joined


class GraphRouter(Router):
    def __init__(self, network: GraphNetwork) -> None:
        self._network = network
        self._salts = {name: salt_of(name) for name in network.fabric.switches}
        self._healthy = LiveRoutes(network.fabric, ())
        self.withdraw(NONE)

    def withdraw(self, wires: Ints) -> None:
        self._withdrawn = wires
        self._routes = LiveRoutes(
            self._network.fabric, {frozenset(self._network.ends(w)) for w in wires.tolist()}
        )

    def climbs(self, leaves: Ints, others: Ints) -> Ints:
        return np.not_equal(leaves, others).astype(np.int64)

    def safe_climbs(self) -> Ints:
        is_whole = ~np.isin(np.arange(self._network.planes), self._network.plane_of(self._withdrawn))
        return np.repeat(is_whole[:, None], self._network.leaves, axis=1).astype(np.int64)

    def unsettled(self) -> Flags:
        return np.arange(len(self._network.rates) + 1) < len(self._network.rates)

    def route(self, planes: Ints, sources: Ints, targets: Ints, hashes: Ints) -> tuple[Ints, Flags]:
        fabric, numbers = self._network.fabric, self._network.numbers
        routes, is_joined = [], []
        for plane, source, target, value in np.stack(
            [planes + 1, sources + 1, targets + 1, hashes], 1
        ).tolist():
            node, last = (fabric.leaf_of(f"h{host}", plane) for host in (source, target))
            wires = [numbers[f"h{source}", node], numbers[last, f"h{target}"]]
            is_joined.append(node == last or self._routes.joins(node, last))
            while node != last:
                peers = (self._routes if is_joined[-1] else self._healthy).next_hops(node, last)
                peer = peers[member(value, self._salts[node], len(peers))]
                wires.append(numbers[node, peer])
                node = peer
            routes.append(wires)
        table = np.full((len(routes), max(map(len, routes), default=2)), NO_WIRE)
        for row, wires in zip(table, routes, strict=True):
            row[: len(wires)] = wires
        return table, np.array(is_joined, bool)
