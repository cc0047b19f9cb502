"""Sprayed connections that have lost the same planes or spines at their far ends must share what is left.

A host's or a leaf's cut would let them use all its links. So each such set gets a narrower cut of its own.
"""

from collections.abc import Callable, Iterator

import numpy as np

from mrclab.engines.flow.arrays import Flags, Floats, Ints, Matrix, matrix, signatures
from mrclab.engines.flow.limits import CORE, LAST_HOP, SENDER, Rows
from mrclab.engines.flow.network import DOWN, UP, ClosNetwork
from mrclab.engines.flow.streams import Connections


def _sets(lacking: Flags) -> Iterator[tuple[Flags, Flags]]:
    """For each sort of row that lacks anything: that row, and which rows lack at least as much."""
    for row in lacking[np.unique(lacking @ signatures(lacking.shape[1]), return_index=True)[1]]:
        if row.any():
            yield row, np.all(lacking[:, row], axis=1)


def _gathered(owners: Ints) -> tuple[Ints, Matrix]:
    """The distinct owners, and a matrix that adds up rows by their owner."""
    distinct, places = np.unique(owners, return_inverse=True)
    return distinct, matrix(places, np.arange(len(owners)), (len(distinct), len(owners)))


class Confined:
    def __init__(self, network: ClosNetwork, capacity: Floats, together: Callable[[Floats], Floats]) -> None:
        """`together` adds up capacities whose last index is the plane."""
        self._network, self._capacity, self._together = network, capacity, together

    def to_planes(self, connections: Connections, hurt: Ints, passing: Floats) -> Iterator[Rows]:
        """`passing` has, by hurt connection and plane, the most that can pass from end to end."""
        network, capacity = self._network, self._capacity
        for _, chosen in _sets(passing < network.port_rate):
            some, theirs = hurt[chosen], passing[chosen]
            ends, loads = (connections.sources[some], connections.targets[some]), connections.weights[some]
            climb = network.climb(network.leaf[ends[UP]], network.leaf[ends[DOWN]])
            for direction, kind in ((UP, SENDER), (DOWN, LAST_HOP)) if len(some) > 1 else ():
                hosts, gather = _gathered(ends[direction])
                own = capacity[network.ports(hosts, direction)]
                yield Rows.of(gather @ loads, self._together(np.minimum(own, gather @ theirs)), kind)
                for level in network.clos.levels:
                    far = np.flatnonzero(climb > level)
                    groups, gather = _gathered(network.group(network.leaf[ends[direction][far]], level))
                    own = network.level_of(capacity, level, direction)[:, groups].sum(axis=-1).T
                    yield Rows.of(
                        gather @ loads[far], self._together(np.minimum(own, gather @ theirs[far])), CORE
                    )

    def to_spines(self, altered: Ints, pair_ends: tuple[Ints, Ints], pair_loads: Matrix) -> Iterator[Rows]:
        """Of the pairs of leaves that exchange anything."""
        network, capacity = self._network, self._capacity
        if not network.clos.levels or not len(
            leaves := np.flatnonzero(network.groups_of(altered, 0).any(axis=0))
        ):
            return
        for near, far in ((UP, DOWN), (DOWN, UP)):
            dead = (
                network.level_of(capacity, 0, far)[:, leaves].swapaxes(0, 1) == 0
            )  # by leaf, plane and spine
            for lacking, chosen in _sets(dead.reshape(len(leaves), -1)):
                pairs = np.flatnonzero(
                    np.isin(pair_ends[far], leaves[chosen]) & (pair_ends[UP] != pair_ends[DOWN])
                )
                owners, gather = _gathered(pair_ends[near][pairs])
                if len(owners) < len(pairs):  # or else each pair's own cut says as much
                    own = network.level_of(capacity, 0, near)[:, owners].swapaxes(0, 1)
                    left = (own * ~lacking.reshape(dead.shape[1:])).sum(axis=-1)
                    yield Rows.of(gather @ pair_loads[pairs], self._together(left), CORE)
