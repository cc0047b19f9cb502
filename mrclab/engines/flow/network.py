"""The fabric's links as arrays. Wire 2n is link n as `Fabric.links` has it, and wire 2n + 1 is its reverse."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrclab.engines.flow.arrays import NONE, Flags, Floats, Ints, classes, signatures
from mrclab.errors import InputError
from mrclab.fabric.clos import TIERS, Clos
from mrclab.fabric.graph import Fabric

UP, DOWN = 0, 1
_NAME = re.compile(r"h([1-9]\d{0,8})|p([1-9]\d?)([lsct])([1-9]\d{0,8})")


class Delays(NamedTuple):
    """One way, from when a frame has left its sender."""

    fixed_s: Floats
    byte_s: Floats  # since each switch stores a frame and then forwards it

    def of(self, frame_bytes: Floats | int) -> Floats:
        return self.fixed_s + frame_bytes * self.byte_s


class Network(ABC):
    """Hosts, planes and leaves count from 0 here."""

    def __init__(self, fabric: Fabric, links_per_plane: int) -> None:
        self.fabric = fabric
        self.planes, self.hosts = len(fabric.planes), len(fabric.hosts)
        self.per_plane = links_per_plane
        self.leaf: Ints = np.array([host.leaf - 1 for host in fabric.hosts.values()])
        self.leaves = int(self.leaf.max()) + 1
        self.port_rate = fabric.topology.link_rate / 8
        self.rates: Floats  # by wire, in bytes a second

    def wire(self, plane: Ints | int, link: Ints, direction: int) -> Ints:
        """A plane's first links are its hosts'."""
        return 2 * (plane * self.per_plane + link) + direction

    def plane_of(self, wires: Ints) -> Ints:
        return wires // 2 // self.per_plane

    def link_of(self, wires: Ints) -> Ints:
        return wires // 2 % self.per_plane

    def is_hosts(self, wires: Ints) -> Flags:
        return self.link_of(wires) < self.hosts

    def ports(self, hosts: Ints, direction: int) -> Ints:
        """By host, then by plane."""
        return self.wire(np.arange(self.planes), hosts[:, None], direction)

    def links(self, first: int, end: int) -> Ints:
        """Those from `first` on in every plane, each one way."""
        return self.wire(np.arange(self.planes)[:, None], np.arange(first, end), UP).ravel()

    def between(self, node: str, peer: str) -> Ints:
        wires = np.intersect1d(self.leaving(node), self.leaving(peer) ^ 1)
        if not len(wires):
            raise InputError(f"no link joins {node} and {peer}.")
        return wires

    def is_local(self, sources: Ints, targets: Ints) -> Flags:
        gpus = self.fabric.gpus_per_node if self.fabric.has_local_links else 1
        return np.equal(sources // gpus, targets // gpus)

    def delays(self, sources: Ints, targets: Ints) -> Delays:
        """Of each pair's median path."""
        fabric, keys = self.fabric, sources * self.hosts + targets
        if not fabric.hosts_differ:
            keys = self.leaf[sources] * self.leaves + self.leaf[targets]
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        found = []
        for source, target in ((f"h{sources[at] + 1}", f"h{targets[at] + 1}") for at in firsts):
            paths = sorted(fabric.paths(source, target), key=lambda path: path.rtt_s)
            wires = [
                fabric.wires[a][b] for a, b in pairwise((source, *paths[len(paths) // 2].switches, target))
            ]
            found.append((sum(each.delay_s for each in wires), sum(8 / each.rate_bps for each in wires[1:])))
        return Delays(*np.array(found)[kinds].T)

    def _fabrics_rates(self) -> Floats:
        return np.repeat([link.rate_bps / 8 for link in self.fabric.links], 2)

    @abstractmethod
    def leaving(self, node: str) -> Ints:
        """A node's wires, in the order of its ports."""

    @abstractmethod
    def ends(self, wire: int) -> tuple[str, str]: ...

    @abstractmethod
    def switches(self, role: str) -> list[str]: ...

    @abstractmethod
    def leaves_at(self, wires: Ints) -> Ints:
        """The leaf at the lower end of each, or -1 if that is no leaf or host."""


class GraphNetwork(Network):
    """Any fabric that is small enough to be built."""

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric, len(fabric.links) // len(fabric.planes))
        self.rates = self._fabrics_rates()
        self.numbers: dict[tuple[str, str], int] = {}
        for number, link in enumerate(fabric.links):
            self.numbers[link.node, link.peer] = 2 * number
            self.numbers[link.peer, link.node] = 2 * number + 1

    def leaving(self, node: str) -> Ints:
        name = self.fabric.host(node).name if re.fullmatch(r"h\d+", node) else self.fabric.switch(node).name
        return np.array([self.numbers[name, peer] for peer in self.fabric.wires[name]])

    def ends(self, wire: int) -> tuple[str, str]:
        link = self.fabric.links[wire // 2]
        return (link.peer, link.node) if wire % 2 else (link.node, link.peer)

    def switches(self, role: str) -> list[str]:
        return [name for name, switch in self.fabric.switches.items() if switch.role == role]

    def leaves_at(self, wires: Ints) -> Ints:
        def leaf_at(wire: int) -> int:
            if (node := self.fabric.links[wire // 2].node) in self.fabric.hosts:
                return self.fabric.hosts[node].leaf - 1
            return switch.number - 1 if (switch := self.fabric.switches[node]).role == "leaf" else -1

        return np.array([leaf_at(wire) for wire in wires.tolist()], np.int64)


class ClosNetwork(Network):
    def __init__(self, fabric: Fabric) -> None:
        self.clos = clos = Clos(fabric.topology)
        counts = [clos.groups[level] * clos.widths[level] for level in clos.levels]
        self.firsts = list(accumulate([clos.hosts, *counts]))  # each level's first link in a plane
        super().__init__(fabric, self.firsts[-1])
        one_plane = np.repeat([fabric.topology.link_rate, *clos.rates_bps], [clos.hosts, *counts]) / 8
        self.rates = np.tile(np.repeat(one_plane, 2), self.planes)
        self.overridden = NONE  # the wires whose rate is not their level's
        if fabric.topology.link_overrides:
            usual, self.rates = self.rates, self._fabrics_rates()
            self.overridden = np.flatnonzero(usual != self.rates)
        self._signatures = cache(signatures)

    def group(self, leaves: Ints, level: int) -> Ints:
        return leaves // self.clos.leaves_in[level]

    def climb(self, leaves: Ints, others: Ints) -> Ints:
        """How many levels a path between them goes up."""
        apart = [self.group(leaves, level) != self.group(others, level) for level in self.clos.levels]
        return sum(apart, np.zeros(len(leaves), np.int64))

    def delays(self, sources: Ints, targets: Ints) -> Delays:
        topology = self.fabric.topology
        if topology.link_overrides:
            return super().delays(sources, targets)
        climb, switch_s = self.climb(self.leaf[sources], self.leaf[targets]), topology.switch_latency or 0.0
        fixed_s = (
            (2 + 2 * climb) * (topology.link_delay + switch_s) - switch_s + 2 * (topology.nic_latency or 0.0)
        )
        byte_s = np.cumsum([8 / topology.link_rate, *(16 / rate for rate in self.clos.rates_bps)])
        return Delays(fixed_s, byte_s[climb])

    def level_of(self, values: NDArray[Any], level: int, direction: int) -> Floats:
        """A view of something that is given by wire: by plane, then by group, then by the group's link."""
        links = values.reshape(self.planes, self.per_plane, 2)[:, self.firsts[level] : self.firsts[level + 1]]
        return links[:, :, direction].reshape(self.planes, self.clos.groups[level], self.clos.widths[level])

    def groups_of(self, wires: Ints, level: int) -> Flags:
        """By plane and group: whether any of these wires is among its links."""
        places = self.link_of(wires) - self.firsts[level]
        here = (places >= 0) & (places < self.firsts[level + 1] - self.firsts[level])
        found = np.zeros((self.planes, self.clos.groups[level]), bool)
        found[self.plane_of(wires[here]), places[here] // self.clos.widths[level]] = True
        return found

    def leaves_below(self, wires: Ints) -> Flags:
        """By plane and leaf: whether a path up from it may meet one of these wires."""
        below = np.zeros((self.planes, self.leaves), bool)
        for level in self.clos.levels:
            below |= np.repeat(self.groups_of(wires, level), self.clos.leaves_in[level], axis=1)
        return below

    def ways(
        self, values: NDArray[Any], altered: Ints, planes: Ints, leaves: Ints, others: Ints
    ) -> Iterator[tuple[Ints, list[Floats]]]:
        """Sorts journeys between two leaves into those that meet the same values, and leaves out the unaltered.

        With each class comes an array for each level climbed: by the uplinks taken so far, the lesser of the
        values on the way up and on the way down.
        """
        climb, keys = self.climb(leaves, others), []
        for level in self.clos.levels:
            unusual = self.groups_of(altered, level)
            for direction, ends in ((UP, leaves), (DOWN, others)):
                marks = self.level_of(values, level, direction)[unusual] * self._signatures(
                    self.clos.widths[level]
                )
                kinds = np.zeros(unusual.shape, np.int64)
                kinds[unusual] = 1 + np.unique(marks.sum(axis=1), return_inverse=True)[1]
                keys.append(kinds[planes, self.group(ends, level)] * (level < climb))
        wanted = np.flatnonzero(sum(keys, np.zeros(len(climb), np.int64)))
        for members in classes(climb[wanted], *(key[wanted] for key in keys)):
            one, levels = wanted[members[0]], []
            for level in range(climb[one]):
                up = self.level_of(values, level, UP)[planes[one], self.group(leaves[one], level)]
                down = self.level_of(values, level, DOWN)[planes[one], self.group(others[one], level)]
                levels.append(np.minimum(up, down).reshape(self.clos.uplinks[: level + 1]))
            yield wanted[members], levels

    def leaving(self, node: str) -> Ints:
        clos, match = self.clos, _NAME.fullmatch(node)
        if match and match[1] and int(match[1]) <= self.hosts:
            return self.ports(np.array([int(match[1]) - 1]), UP).ravel()
        if not match or match[1]:
            raise InputError(f"there is no node '{node}'. {self._names()}")
        plane, tier, number = int(match[2]) - 1, "lsct".index(match[3]), int(match[4]) - 1
        if plane >= self.planes or tier > len(clos.levels) or number >= clos.switches(tier):
            raise InputError(f"there is no switch '{node}'. {self._names()}")
        if tier == 0:
            group, place, below = number, 0, np.flatnonzero(self.leaf == number)
        else:
            width, trunk = clos.widths[tier - 1], clos.trunk if tier == 3 else 1
            group, place = divmod(number * trunk, width)
            joined = clos.groups[tier - 1] // clos.groups[tier]
            children = np.arange(group * joined, (group + 1) * joined)[:, None]
            below = (self.firsts[tier - 1] + children * width + place + np.arange(trunk)).ravel()
        above = NONE
        if tier in clos.levels:
            first = self.firsts[tier] + group * clos.widths[tier] + place * clos.uplinks[tier]
            above = np.arange(first, first + clos.uplinks[tier])
        return np.concatenate([self.wire(plane, below, DOWN), self.wire(plane, above, UP)])

    def _names(self) -> str:
        tiers = range(len(self.clos.levels) + 1)
        lasts = (f"p{self.planes}{'lsct'[tier]}{self.clos.switches(tier)}" for tier in tiers)
        return f"The last of each sort are h{self.hosts}, {', '.join(lasts)}."

    def ends(self, wire: int) -> tuple[str, str]:
        clos, (plane, link) = self.clos, divmod(wire // 2, self.per_plane)
        if link < self.hosts:
            lower, upper = f"h{link + 1}", f"p{plane + 1}l{self.leaf[link] + 1}"
        else:
            level = sum(link >= first for first in self.firsts) - 1
            group, place = divmod(link - self.firsts[level], clos.widths[level])
            below = group * prod(clos.uplinks[:level]) + place // clos.uplinks[level]
            above = group * clos.leaves_in[level] // clos.leaves_in[level + 1] * clos.widths[level] + place
            above //= clos.trunk if level == 2 else 1
            lower, upper = (
                f"p{plane + 1}{'lsct'[level]}{below + 1}",
                f"p{plane + 1}{'lsct'[level + 1]}{above + 1}",
            )
        return (upper, lower) if wire % 2 else (lower, upper)

    def switches(self, role: str) -> list[str]:
        count = self.clos.switches(tier) if (tier := TIERS.index(role)) <= len(self.clos.levels) else 0
        return [f"p{plane}{role[0]}{number + 1}" for plane in self.fabric.planes for number in range(count)]

    def leaves_at(self, wires: Ints) -> Ints:
        links = self.link_of(wires)
        leaves = np.where(links < self.hosts, self.leaf[links % self.hosts], -1)
        if self.clos.levels:
            uplinks = (links >= self.hosts) & (links < self.firsts[1])
            leaves[uplinks] = (links[uplinks] - self.hosts) // self.clos.widths[0]
        return leaves


def network_of(fabric: Fabric) -> Network:
    topology = fabric.topology
    return ClosNetwork(fabric) if topology.is_clos and not topology.max_paths else GraphNetwork(fabric)
