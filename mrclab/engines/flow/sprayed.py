"""A transport that sprays, and moves its load to wherever there is room.

In a Clos it is then held back only by cuts, as the bound of a packet run is: a host's ports together, a
leaf's or a pod's uplinks together, and what is left between two leaves that have lost different links.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from mrclab.engines.flow.arrays import NONE, Flags, Floats, Ints, Matrix, matrix
from mrclab.engines.flow.confined import Confined
from mrclab.engines.flow.limits import CORE, DEAD, LAST_HOP, SENDER, Folded, Rows
from mrclab.engines.flow.network import DOWN, UP, ClosNetwork, GraphNetwork
from mrclab.engines.flow.spread import Condition, Spread, users
from mrclab.engines.flow.streams import Connections
from mrclab.errors import InputError

MAX_PATHS = 2_000_000  # over all connections, in a fabric that is no Clos
BALANCING_ROUNDS = 30


class ClosSpray(Spread):
    follows_routing = False

    def __init__(self, network: ClosNetwork, connections: Connections, equal_planes: bool) -> None:
        super().__init__(network, connections)
        self._network, self._equal_planes = network, equal_planes
        clos, sources, targets = network.clos, connections.sources, connections.targets
        leaves = network.leaf[sources], network.leaf[targets]
        climb = network.climb(*leaves)

        ports = network.planes * network.port_rate
        self._hosts = [self._loads(ends, network.hosts) for ends in (sources, targets)]
        self._far = [self._loads(ends, network.hosts, climb > 0) for ends in (sources, targets)]
        parts = [Rows.of(self._hosts[UP], ports, SENDER), Rows.of(self._hosts[DOWN], ports, LAST_HOP)]
        self._groups: list[list[Matrix]] = []  # by level, then by direction
        for level in clos.levels:
            both = [
                self._loads(network.group(ends, level), clos.groups[level], climb > level) for ends in leaves
            ]
            capacity = network.planes * clos.widths[level] * clos.rates_bps[level] / 8
            self._groups.append(both)
            parts += [Rows.of(loads, capacity, CORE) for loads in both]
        self._firsts = np.cumsum([0, *(len(part.kinds) for part in parts)])
        self._whole = Folded(Rows.joined(parts))

        keys, self._pair_of = np.unique(leaves[0] * network.leaves + leaves[1], return_inverse=True)
        self._pair_ends = keys // network.leaves, keys % network.leaves
        self._pairs = self._loads(self._pair_of, len(keys))

    def _loads(self, rows: Ints, count: int, chosen: Flags | slice = slice(None)) -> Matrix:
        """`rows` has one for each connection."""
        numbers = np.arange(len(rows))
        return matrix(rows[chosen], numbers[chosen], (count, len(rows))) @ self.connections.weights

    def _together(self, planes: Floats) -> Floats:
        """From capacities whose last index is the plane."""
        if not self._equal_planes:
            return np.asarray(planes.sum(axis=-1))
        least = np.where(planes > 0, planes, planes.max(axis=-1, keepdims=True)).min(axis=-1)
        return np.asarray(least * (planes > 0).sum(axis=-1))

    def rows(self, condition: Condition) -> list[Rows]:
        network, capacity = self._network, condition.capacity
        altered = np.union1d(condition.altered, network.overridden)
        hosts = np.unique(network.link_of(altered[network.is_hosts(altered)]))
        parts, replaced = [self._local], [NONE]
        for direction, kind in ((UP, SENDER), (DOWN, LAST_HOP)):
            ports = self._together(capacity[network.ports(hosts, direction)])
            parts.append(Rows.of(self._hosts[direction][hosts], ports, kind))
            replaced.append(self._firsts[direction] + hosts)
            for level in network.clos.levels:
                groups = np.flatnonzero(network.groups_of(altered, level).any(axis=0))
                planes = network.level_of(capacity, level, direction)[:, groups].sum(axis=-1).T
                parts.append(Rows.of(self._groups[level][direction][groups], self._together(planes), CORE))
                replaced.append(self._firsts[2 + 2 * level + direction] + groups)
                if level == 0:
                    parts.append(self._starved_hosts(capacity, groups, planes, direction))
        between = self._between_leaves(capacity, altered, *self._pair_ends)
        pairs = np.flatnonzero(np.isfinite(between).any(axis=1))
        usual = self._usual_between(pairs)
        parts.append(Rows.of(self._pairs[pairs], self._together(np.minimum(between[pairs], usual)), CORE))
        hurt, passing = self._passing(
            capacity, hosts, between, self.connections.sources, self.connections.targets
        )
        parts.append(Rows.of(self.connections.weights[hurt], self._together(passing), SENDER))
        confined = Confined(network, capacity, self._together)
        parts += confined.to_planes(self.connections, hurt, passing)
        parts += confined.to_spines(altered, self._pair_ends, self._pairs)
        if ((capacity[altered] == 0) != (capacity[altered ^ 1] == 0)).any():
            parts.append(self._unanswered(capacity, altered, hosts))
        return [*parts, self._whole.without(np.concatenate(replaced))]

    def _between_leaves(self, capacity: Floats, altered: Ints, leaves: Ints, others: Ints) -> Floats:
        """By pair of leaves and plane: the most that can pass. It is infinite where nothing is altered."""
        network = self._network
        below = network.leaves_below(altered).T
        pairs, planes = np.nonzero(below[leaves] | below[others])
        between = np.full((len(leaves), network.planes), np.inf)
        for members, levels in network.ways(capacity, altered, planes, leaves[pairs], others[pairs]):
            passing = levels[-1]
            for level in reversed(levels[:-1]):
                passing = np.minimum(level, passing.sum(axis=-1))
            between[pairs[members], planes[members]] = passing.sum()
        return between

    def _usual_between(self, pairs: Ints) -> Floats:
        clos = self._network.clos
        cuts = [clos.widths[level] * clos.rates_bps[level] / 8 for level in clos.levels]
        climb = self._network.climb(self._pair_ends[0][pairs], self._pair_ends[1][pairs])
        return np.minimum.accumulate([np.inf, *cuts])[climb, None]

    def _starved_hosts(self, capacity: Floats, leaves: Ints, uplinks: Floats, direction: int) -> Rows:
        """For traffic that leaves its leaf, a port is no better than the leaf's uplinks in that plane."""
        network, by_leaf = self._network, np.full((self._network.leaves, self._network.planes), np.inf)
        by_leaf[leaves] = uplinks
        hosts = np.flatnonzero(by_leaf.min(axis=1)[network.leaf] < network.port_rate)
        usable = np.minimum(capacity[network.ports(hosts, direction)], by_leaf[network.leaf[hosts]])
        return Rows.of(self._far[direction][hosts], self._together(usable), (SENDER, LAST_HOP)[direction])

    def _passing(
        self, capacity: Floats, hosts: Ints, between: Floats, sources: Ints, targets: Ints
    ) -> tuple[Ints, Floats]:
        """The connections that lack something, and by plane what both their ports and the way between allow."""
        network, hurt = self._network, NONE
        is_hurt = np.zeros(network.hosts, bool)
        is_hurt[hosts] = True
        is_narrow = between.min(axis=1) < network.port_rate
        if len(hosts) or is_narrow.any():
            hurt = np.flatnonzero(is_hurt[sources] | is_hurt[targets] | is_narrow[self._pair_of])
        ports = np.minimum(
            capacity[network.ports(sources[hurt], UP)], capacity[network.ports(targets[hurt], DOWN)]
        )
        return hurt, np.minimum(ports, between[self._pair_of[hurt]])

    def _unanswered(self, capacity: Floats, altered: Ints, hosts: Ints) -> Rows:
        """Acknowledgements take no room, and any plane will do. But with no way back, a connection stops."""
        back = self._between_leaves(capacity, altered, *self._pair_ends[::-1])
        hurt, passing = self._passing(
            capacity, hosts, back, self.connections.targets, self.connections.sources
        )
        return Rows.of(self.connections.weights[hurt[passing.sum(axis=1) == 0]], 0.0, CORE)

    def crossing(self, wires: Ints) -> Flags:
        network, found = self._network, np.zeros(self.connections.streams, bool)
        for direction in (UP, DOWN):
            own = wires[wires % 2 == direction]
            found |= users(self._hosts[direction][np.unique(network.link_of(own[network.is_hosts(own)]))])
            for level in network.clos.levels:
                groups = np.flatnonzero(network.groups_of(own, level).any(axis=0))
                found |= users(self._groups[level][direction][groups])
        return found


class GraphSpray(Spread):
    """Each connection is split over its paths so as to even out their bottlenecks, as if all were under way."""

    follows_routing = False

    def __init__(self, network: GraphNetwork, connections: Connections) -> None:
        super().__init__(network, connections)
        owners: list[int] = []
        wires: list[int] = []
        starts = [0]
        for number, ends in enumerate(zip(connections.sources + 1, connections.targets + 1, strict=True)):
            source, target = (f"h{end}" for end in ends)
            for path in network.fabric.paths(source, target):
                wires += map(network.numbers.__getitem__, pairwise((source, *path.switches, target)))
                starts.append(len(wires))
                owners.append(number)
            if len(owners) > MAX_PATHS:
                raise InputError(
                    f"the flow engine follows at most {MAX_PATHS:,} paths in a fabric that is no plain Clos. "
                    "Use fewer connections, or a lower max_paths."
                )
        self._owners, self._wires, self._starts = (
            np.array(each, np.int64) for each in (owners, wires, starts)
        )
        shape = len(network.rates), len(owners)
        self._crosses = sparse.csc_array(
            (np.ones(len(wires)), self._wires, self._starts), shape=shape
        ).tocsr()
        every = np.arange(len(network.rates))
        self._kinds = np.where(network.is_hosts(every), np.where(every % 2, LAST_HOP, SENDER), CORE)
        self._loads: Matrix = None

    def rows(self, condition: Condition) -> list[Rows]:
        owners, firsts, weights = self._owners, self._starts[:-1], self.connections.weights
        capacity = np.maximum(condition.capacity, DEAD)
        shares = np.minimum.reduceat(capacity[self._wires], firsts) if len(owners) else np.zeros(0)
        has_path = np.bincount(owners, shares > DEAD)[owners] > 0
        shares = np.where(has_path & (shares <= DEAD), 0.0, shares)
        demands = weights.sum(axis=1)[owners]
        for _ in range(BALANCING_ROUNDS if len(owners) else 0):
            shares /= np.bincount(owners, shares)[owners]
            use = self._crosses @ (shares * demands * has_path) / capacity
            shares /= np.sqrt(np.maximum(np.maximum.reduceat(use[self._wires], firsts), DEAD))
        shares /= np.bincount(owners, shares)[owners]
        split = matrix(np.arange(len(owners)), owners, (len(owners), weights.shape[0]), shares)
        self._loads = self._crosses @ split @ weights
        is_open = np.minimum.reduceat(capacity[self._wires ^ 1], firsts) > DEAD if len(owners) else NONE
        unanswered = np.flatnonzero(np.bincount(owners, is_open) == 0)
        return [
            self._local,
            Rows.of(self._loads, capacity, self._kinds),
            Rows.of(weights[unanswered], 0.0, CORE),
        ]

    def crossing(self, wires: Ints) -> Flags:
        return users(self._loads[wires])
