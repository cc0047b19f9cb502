"""RoCE: a connection is striped evenly over its QPs, and each QP keeps one port and one hashed path."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mrclab.engines.flow.arrays import NONE, Flags, Ints, Matrix, matrix
from mrclab.engines.flow.ecmp import NO_WIRE, Router
from mrclab.engines.flow.limits import CORE, LAST_HOP, ROUNDING, SENDER, Folded, Rows
from mrclab.engines.flow.network import DOWN, UP, Network
from mrclab.engines.flow.spread import Condition, Spread, users
from mrclab.engines.flow.streams import ALL_QPS, Connections
from mrclab.errors import InputError

MAX_QPS = 20_000_000
AT_ONCE = 2**19  # QPs, to bound the memory that routing them takes


class Draw(NamedTuple):
    """What chance gave one QP of a packet run."""

    plane: int
    data_hash: int
    ack_hash: int
    qpn: int


Draws = Mapping[tuple[int, int], Sequence[Draw]]  # by source and target


class Loads(NamedTuple):
    """By wire and stream. ACKs take no room, but a stream stops if they cannot pass."""

    data: Matrix
    acks: Matrix


def _by_qp(connections: Connections, qps: int) -> Matrix:
    """By QP and stream: bytes, for each of the stream's."""
    entries = connections.weights.tocoo()
    only = connections.qps[entries.col, None]
    at, index = np.nonzero((only == ALL_QPS) | (only == np.arange(qps)))
    shape = len(connections.sources) * qps, connections.streams
    return matrix(
        entries.row[at].astype(np.int64) * qps + index, entries.col[at], shape, entries.data[at] / qps
    )


class Hashed(Spread):
    follows_routing = True

    def __init__(
        self, network: Network, connections: Connections, router: Router, qps: int, seed: int, draws: Draws
    ) -> None:
        """With `draws`, those QPs take the very paths that they took in a packet run."""
        super().__init__(network, connections)
        self._network, self._router, self._qps = network, router, qps
        sources, count = connections.sources, len(connections.sources) * qps
        if count > MAX_QPS:
            raise InputError(
                f"that makes {count:,} QPs. The flow engine's limit is {MAX_QPS:,}. Lower `qps`."
            )
        order = np.argsort(sources, kind="stable")
        turns = np.empty_like(sources)  # a host's QPs take its ports in turn
        turns[order] = np.arange(len(order)) - np.searchsorted(sources[order], sources[order])
        self._homes = (((sources + turns) * qps)[:, None] + np.arange(qps)).ravel() % network.planes
        rng = np.random.default_rng(abs(seed))
        self._hashes = rng.integers(2**32, size=(2, count), dtype=np.uint32)
        self._qpns = rng.integers(2**24, size=len(sources))
        for number, pair in enumerate(zip(sources, connections.targets, strict=True) if draws else ()):
            for qp, draw in enumerate(draws.get(pair, ()), number * qps):
                self._homes[qp], self._hashes[0, qp], self._hashes[1, qp], self._qpns[number] = draw

        self._weights = _by_qp(connections, qps)
        self._leaves = network.leaf[sources], network.leaf[connections.targets]
        self._healthy = self._loads(np.arange(count), self._homes)
        every = np.arange(len(network.rates))
        self._whole = Folded(Rows.of(self._healthy.data, network.rates, self._kinds(every)))
        self._routed_for = NONE, NONE
        self._moved_from = self._moved_to = self._loads(NONE, NONE)
        self._touched = NONE

    def _kinds(self, wires: Ints) -> Ints:
        return np.where(self._network.is_hosts(wires), np.where(wires % 2, LAST_HOP, SENDER), CORE)

    def _loads(self, qps: Ints, planes: Ints) -> Loads:
        sources, targets, *_ = self.connections
        both = []
        for hashes, (starts, ends) in zip(
            self._hashes, ((sources, targets), (targets, sources)), strict=True
        ):
            total = None
            for first in range(0, len(qps) or 1, AT_ONCE):
                some = qps[first : first + AT_ONCE]
                owners = some // self._qps
                wires, _ = self._router.route(
                    planes[first : first + AT_ONCE],
                    starts[owners],
                    ends[owners],
                    hashes[some].astype(np.int64),
                )
                rows, columns = np.nonzero(wires != NO_WIRE)
                by_wire = matrix(
                    np.arange(len(rows)), wires[rows, columns], (len(rows), len(self._network.rates))
                )
                part = self._weights[some[rows]].T @ by_wire  # by stream, so that it stays small
                total = part if total is None else total + part
            both.append(total.T.tocsr())  # type: ignore[union-attr]
        return Loads(*both)

    def _reroute(self, condition: Condition) -> None:
        network, (sources, targets, *_) = self._network, self.connections
        self._router.withdraw(condition.withdrawn)
        may_move, (leaves, others) = self._router.may_move(), self._leaves
        lost_port = np.zeros(network.hosts, bool)
        ports = np.concatenate([condition.dark, condition.withdrawn[network.is_hosts(condition.withdrawn)]])
        lost_port[network.link_of(ports)] = True
        anywhere = may_move.max(axis=0)
        hurt = lost_port[sources] | lost_port[targets]
        owners = np.flatnonzero(hurt | ((anywhere[leaves] | anywhere[others]) & (leaves != others)))
        qps = (owners[:, None] * self._qps + np.arange(self._qps)).ravel()
        homes, owners = self._homes[qps], qps // self._qps
        qps = qps[hurt[owners] | may_move[homes, leaves[owners]] | may_move[homes, others[owners]]]

        self._moved_to = self._loads(qps, self._planes(qps, condition))
        self._router.withdraw(NONE)
        self._moved_from = self._loads(qps, self._homes[qps])
        change = abs(self._moved_to.data - self._moved_from.data)
        self._touched = np.flatnonzero(np.diff(change.indptr))

    def _planes(self, qps: Ints, condition: Condition) -> Ints:
        """As `RoceQueuePair.follow_carriers`."""
        planes, count = self._homes[qps], self._network.planes
        is_lit, has_route = self._usable(qps // self._qps, planes, condition)
        moving = np.flatnonzero(~(is_lit & has_route))
        owners, indexes = np.divmod(qps[moving], self._qps)
        every = self._usable(np.repeat(owners, count), np.tile(np.arange(count), len(owners)), condition)
        lit, routed = (each.reshape(-1, count) for each in every)
        usable = np.where((lit & routed).any(axis=1, keepdims=True), lit & routed, lit)
        stays = usable[np.arange(len(moving)), planes[moving]] | ~usable.any(axis=1)
        nth = (self._qpns[owners] + indexes) % np.maximum(usable.sum(axis=1), 1)
        chosen = np.argsort(~usable, axis=1, kind="stable")[np.arange(len(moving)), nth]
        planes[moving] = np.where(stays, planes[moving], chosen)
        return planes

    def _usable(self, owners: Ints, planes: Ints, condition: Condition) -> tuple[Flags, Flags]:
        """Whether the sender's port has a carrier, and whether routing knows a way."""
        sources, targets = self.connections.sources[owners], self.connections.targets[owners]
        out, into = self._network.wire(planes, sources, UP), self._network.wire(planes, targets, DOWN)
        is_joined = self._router.route(planes, sources, targets, planes)[1]
        is_cut = np.isin(out, condition.withdrawn) | np.isin(into, condition.withdrawn)
        return ~np.isin(out, condition.dark), is_joined & ~is_cut

    def _now(self, which: int, wires: Ints) -> Matrix:
        loads = self._healthy[which][wires] - self._moved_from[which][wires] + self._moved_to[which][wires]
        loads.data[loads.data < ROUNDING] = 0
        loads.eliminate_zeros()
        return loads

    def rows(self, condition: Condition) -> list[Rows]:
        wanted = condition.dark, condition.withdrawn
        if not all(map(np.array_equal, wanted, self._routed_for)):
            self._reroute(condition)
            self._routed_for = wanted
        wires = np.union1d(self._touched, condition.altered)
        dead = condition.altered[condition.capacity[condition.altered] == 0]
        return [
            self._local,
            self._whole.without(wires),
            Rows.of(self._now(0, wires), condition.capacity[wires], self._kinds(wires)),
            Rows.of(self._now(1, dead), 0.0, CORE),
        ]

    def crossing(self, wires: Ints) -> Flags:
        return users(self._now(0, wires)) | users(self._now(1, wires))
