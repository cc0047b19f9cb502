"""Streams: who sends to whom in one exchange or transfer, and over which connections.

All the pairs of a stream advance together, at the pace of the slowest. Its rate is that of its busiest pair.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from mrclab.engines.flow.arrays import NONE, Flags, Floats, Ints, Matrix, matrix
from mrclab.engines.flow.network import Network
from mrclab.errors import InputError

MAX_PAIRS = 5_000_000  # over all streams
LEAST_WEIGHT = 1e-6
ALL_QPS = -1


class Connections(NamedTuple):
    """Those that cross the fabric, in the order of their first use, and the pairs that stay within a node."""

    sources: Ints
    targets: Ints
    weights: Matrix  # by connection and stream: bytes, for each of the stream's
    local: Matrix  # the same, by each host's local link: first out, then in
    fans_in: Flags  # by stream: whether a host has several senders in it
    qps: Ints  # by stream: the one QP whose part it is, or ALL_QPS

    @property
    def streams(self) -> int:
        return int(self.weights.shape[1])


def check_pairs(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(f"that makes {count:,} pairs of hosts. The flow engine's limit is {MAX_PAIRS:,}.")


class Streams:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.count = self.pairs = 0
        self._parts: list[tuple[Ints, Ints, Ints, Ints, Floats]] = [(NONE, NONE, NONE, NONE, np.zeros(0))]
        self._qps = [(NONE, NONE)]  # the streams that are of one QP, and which
        self._owners: dict[Hashable, int] = {}  # each has a connection of its own for a pair

    def add(self, owner: Hashable, sources: Ints, targets: Ints, weights: Floats) -> int:
        """One stream. Returns its number."""
        owners = np.full(len(sources), self._owners.setdefault(owner, self.count))
        self._keep(np.full(len(sources), self.count), owners, sources, targets, weights)
        self.count += 1
        return self.count - 1

    def add_each(self, sources: Ints, targets: Ints, stripes: Ints) -> list[range]:
        """A connection for every pair, with so many streams: one in all, or one for each of its QPs."""
        firsts = self.count + np.cumsum(stripes) - stripes
        owners = np.repeat(firsts, stripes)
        numbers = np.arange(self.count, self.count + len(owners))
        self._keep(
            numbers, owners, np.repeat(sources, stripes), np.repeat(targets, stripes), np.ones(len(owners))
        )
        self.count += len(owners)
        is_striped = np.repeat(stripes, stripes) > 1
        self._qps.append((numbers[is_striped], (numbers - owners)[is_striped]))
        return [
            range(first, first + count)
            for first, count in zip(firsts.tolist(), stripes.tolist(), strict=True)
        ]

    def _keep(self, streams: Ints, owners: Ints, sources: Ints, targets: Ints, weights: Floats) -> None:
        self.pairs += len(sources)
        check_pairs(self.pairs)
        self._parts.append((streams, owners, sources, targets, np.maximum(weights, LEAST_WEIGHT)))

    def connect(self) -> Connections:
        streams, owners, sources, targets, weights = map(np.concatenate, zip(*self._parts, strict=True))
        hosts, local = self.network.hosts, self.network.is_local(sources, targets)
        ports = np.concatenate([sources[local], hosts + targets[local]])
        on_local = matrix(
            ports, np.tile(streams[local], 2), (2 * hosts, self.count), np.tile(weights[local], 2)
        )

        keys = ((owners * hosts + sources) * hosts + targets)[~local]
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        carried = matrix(
            np.argsort(order)[numbers], streams[~local], (len(firsts), self.count), weights[~local]
        )
        receivers, senders = np.unique((streams * hosts + targets)[~local], return_counts=True)
        fans_in = np.isin(np.arange(self.count), receivers[senders > 1] // hosts)
        qps, (striped, which) = (
            np.full(self.count, ALL_QPS),
            map(np.concatenate, zip(*self._qps, strict=True)),
        )
        qps[striped] = which
        return Connections(
            sources[~local][firsts[order]], targets[~local][firsts[order]], carried, on_local, fans_in, qps
        )
