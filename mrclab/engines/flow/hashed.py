"""RoCE: a connection is striped evenly over its QPs, and each QP keeps one port and one hashed path."""

from collections.abc import Mapping, Sequence
from itertools import product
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
DATA, ACKS = 0, 1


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


def _batches(count: int) -> list[slice]:
    return [slice(first, first + AT_ONCE) for first in range(0, count or 1, AT_ONCE)]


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
        self._climbs = router.climbs(*self._leaves)
        self._healthy_routes = self._routes(np.arange(count), self._homes)
        self._healthy = self._loads(np.arange(count), self._healthy_routes)
        every = np.arange(len(network.rates))
        self._whole = Folded(Rows.of(self._healthy.data, network.rates, self._kinds(every)))
        self._routed_for = NONE, NONE
        self._moved_from = self._moved_to = self._loads(NONE, self._healthy_routes[:, NONE])
        self._touched = NONE

    def _kinds(self, wires: Ints) -> Ints:
        return np.where(self._network.is_hosts(wires), np.where(wires % 2, LAST_HOP, SENDER), CORE)

    def _routes(self, qps: Ints, planes: Ints) -> Ints:
        """By DATA or ACKS, then by QP: a row of wires."""
        ends = self.connections.sources[qps // self._qps], self.connections.targets[qps // self._qps]
        parts = []
        for way, some in product((DATA, ACKS), _batches(len(qps))):
            hashes = self._hashes[way, qps[some]].astype(np.int64)
            wires, _ = self._router.route(planes[some], ends[way][some], ends[1 - way][some], hashes)
            parts.append((way, some, wires.astype(np.int32)))
        routes = np.full((2, len(qps), max(part.shape[1] for *_, part in parts)), NO_WIRE, np.int32)
        for way, some, part in parts:
            routes[way, some, : part.shape[1]] = part
        return routes

    def _loads(self, qps: Ints, routes: Ints) -> Loads:
        both = []
        for way in (DATA, ACKS):
            parts = []
            for some in _batches(len(qps)):
                wires = routes[way, some]
                rows, columns = np.nonzero(wires != NO_WIRE)
                shape = len(rows), len(self._network.rates)
                by_wire = matrix(np.arange(len(rows)), wires[rows, columns], shape)
                parts.append(self._weights[qps[some][rows]].T @ by_wire)  # by stream, so that it stays small
            both.append(sum(parts[1:], parts[0]).T.tocsr())
        return Loads(*both)

    def _may_move(self, condition: Condition) -> Ints:
        """The QPs that have lost a port, or whose routes may have changed."""
        network, (sources, targets, *_) = self._network, self.connections
        safe, (leaves, others) = self._router.safe_climbs(), self._leaves
        lost_port = np.zeros(network.hosts, bool)
        ports = np.concatenate([condition.dark, condition.withdrawn[network.is_hosts(condition.withdrawn)]])
        lost_port[network.link_of(ports)] = True
        hurt, in_all = lost_port[sources] | lost_port[targets], safe.min(axis=0)
        owners = np.flatnonzero(hurt | (self._climbs > np.minimum(in_all[leaves], in_all[others])))
        qps = (owners[:, None] * self._qps + np.arange(self._qps)).ravel()
        homes, owners = self._homes[qps], qps // self._qps
        at_home = np.minimum(safe[homes, leaves[owners]], safe[homes, others[owners]])
        qps = qps[hurt[owners] | (self._climbs[owners] > at_home)]
        is_unsettled = self._router.unsettled()[self._healthy_routes[:, qps]].any(axis=(0, 2))
        moving: Ints = qps[hurt[qps // self._qps] | is_unsettled]
        return moving

    def _reroute(self, condition: Condition) -> None:
        self._router.withdraw(condition.withdrawn)
        qps = self._may_move(condition)
        self._moved_to = self._loads(qps, self._routes(qps, self._planes(qps, condition)))
        self._moved_from = self._loads(qps, self._healthy_routes[:, qps])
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

    def _now(self, way: int, wires: Ints) -> Matrix:
        loads = self._healthy[way][wires] - self._moved_from[way][wires] + self._moved_to[way][wires]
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
            Rows.of(self._now(DATA, wires), condition.capacity[wires], self._kinds(wires)),
            Rows.of(self._now(ACKS, dead), 0.0, CORE),
        ]

    def crossing(self, wires: Ints) -> Flags:
        return users(self._now(DATA, wires)) | users(self._now(ACKS, wires))
