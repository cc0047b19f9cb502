"""A job's graph, folded: where a block of ranks does the same, one operation stands for all of theirs.

The block then moves in lockstep, at the pace of its slowest rank.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import numpy as np

from mrclab.engines.flow import shapes
from mrclab.engines.flow.arrays import Floats, Ints
from mrclab.engines.flow.streams import Streams
from mrclab.errors import InputError
from mrclab.fabric.graph import SACK_FRAME_BYTES
from mrclab.workloads.graph.collectives import TreeAllReduce
from mrclab.workloads.graph.exchange import Exchange, Message
from mrclab.workloads.graph.matching import Meeting, followers, in_order, match
from mrclab.workloads.graph.operations import Compute, Graph, Operation, Transfer


class Pacing(NamedTuple):
    """Of a pair that crosses the fabric."""

    lone_rate: float  # in bytes a second, with its links to itself
    overhead_s: float
    tree: float


class Pour(NamedTuple):
    """What an exchange puts into its stream."""

    stream: int
    bytes: float
    most_rate: float
    ahead: float
    tail_s: float
    ack_s: float  # from then until the senders know
    local_s: float | None  # its whole time with nothing in the way, if it never leaves a node
    uses_local: bool


@dataclass(slots=True, eq=False)
class Task:
    """An operation, or a run of them whose time is known beforehand."""

    block: int
    kind: str
    waits_for: int = 0
    followers: list["Task"] = field(default_factory=list)
    compute_s: float = 0.0
    fixed_s: dict[str, float] = field(default_factory=dict)  # besides that, by kind
    lane: Hashable = None  # on which it may have to wait its turn to compute
    pour: Pour | None = None
    sides: list["Task"] = field(default_factory=list)  # of its exchange
    is_message: bool = False


class _Stream(NamedTuple):
    number: int
    hops: shapes.Hops
    weight: float  # of all its pairs
    local_load: float | None  # of the busiest local link, if it uses nothing else
    uses_local: bool


class Blueprint:
    def __init__(
        self, graph: Graph, hosts: Ints, streams: Streams, pacing: Pacing, has_nodes_to_itself: bool
    ) -> None:
        """`hosts` has each rank's. It adds the job's streams to `streams`."""
        if not graph.operations:
            raise InputError("this job has nothing to do. Add computing, a message or a collective.")
        self.alike, self.blocks = graph.leaders.step, len(graph.leaders)
        self.hosts, self._streams, self._pacing = hosts, streams, pacing
        self._known: dict[Hashable, _Stream] = {}
        self.step_bytes = 0.0
        tasks = {each: Task(each.rank // self.alike, each.kind) for each in graph.operations}
        for meeting in self._meetings(graph):
            pour, sides = self._pour(meeting[0].exchange), [tasks[side] for side in meeting]
            for task in sides:
                task.pour, task.sides, task.kind = pour, sides, meeting[0].kind
                task.is_message = isinstance(meeting[0].exchange, Message)
        self.streams = [each.number for each in self._known.values()]
        self.compute_s = 0.0  # in a step, on the busiest lane
        self.tasks: list[Task] = []
        for rank in graph.leaders:
            self._add_block(graph.ranks[rank], tasks, has_nodes_to_itself and self.alike > 1)

    def _meetings(self, graph: Graph) -> list[Meeting]:
        if self.alike == 1:
            in_order(graph, meetings := match(graph))
            return meetings
        transfers = [each for each in graph.operations if isinstance(each, Transfer)]
        receives: defaultdict[Hashable, deque[Transfer]] = defaultdict(deque)

        def route(side: Transfer) -> Hashable:
            source, target = side.exchange.group
            return source // self.alike, target // self.alike, (target - source) % self.alike, side.tag

        for each in transfers:
            if each.is_receive:
                receives[route(each)].append(each)
        sending = (each for each in transfers if not each.is_receive)
        return [[each, receives[route(each)].popleft()] if each.is_send else [each] for each in sending]

    def _groups(self, exchange: Exchange) -> Ints:
        """The ranks of every group that it stands for."""
        group, alike = exchange.group, self.alike
        if alike == 1:
            return np.array([group])
        block = np.arange(alike)
        if isinstance(exchange, Message):
            first, shift = group[1] - group[1] % alike, group[1] % alike
            return np.stack([group[0] + block, first + (block + shift) % alike], axis=1)
        return (
            (group[0] + block)
            .reshape(-1, len(group), group[1] - group[0])
            .swapaxes(1, 2)
            .reshape(-1, len(group))
        )

    def _stream(self, exchange: Exchange) -> _Stream:
        network, groups = self._streams.network, self.hosts[self._groups(exchange)]
        fabric, pairs = network.fabric, shapes.pairs(exchange, len(groups))
        sources, targets = groups[:, pairs.senders].ravel(), groups[:, pairs.receivers].ravel()
        weights: Floats = np.tile(pairs.weights, len(groups))
        local = network.is_local(sources, targets)
        leaves_its_leaf = network.leaf[sources] != network.leaf[targets]
        far, near_s = network.delays(sources, targets), fabric.local_latency_s
        bytes_s = 1 / np.where(local, fabric.local_rate_bps / 8, self._pacing.lone_rate)

        def mean(by_pair: Floats) -> float:
            return float(by_pair.reshape(len(groups), -1).mean(axis=1).max())

        def delay(frame_bytes: int, overhead_s: float) -> shapes.Delay:
            delays_s = np.where(local, near_s, far.of(frame_bytes) + overhead_s * leaves_its_leaf)
            return shapes.Delay(mean(delays_s), float(delays_s.max()))

        empty, full = delay(SACK_FRAME_BYTES, 0.0), delay(fabric.frame_bytes, 0.0)
        hops = shapes.Hops(empty, full, delay(fabric.frame_bytes, self._pacing.overhead_s), mean(bytes_s))
        load = max(np.bincount(ends, weights).max() for ends in (sources, targets)) if local.all() else None
        number = self._streams.add(self, sources, targets, weights)
        return _Stream(number, hops, float(weights.sum()), load and float(load), bool(local.any()))

    def _pour(self, exchange: Exchange) -> Pour:
        key = shapes.family(exchange), exchange.group
        stream = self._known.get(key) or self._known.setdefault(key, self._stream(exchange))
        size, tail_s, chain_s, ahead = shapes.timing(
            exchange, stream.hops, self._streams.network.fabric.topology.mtu
        )
        self.step_bytes += size * stream.weight
        if isinstance(exchange, TreeAllReduce) and stream.local_load is None:
            size /= self._pacing.tree
        most_rate = size / (chain_s - tail_s) if size and chain_s > tail_s else inf
        local_s = stream.local_load and max(size * stream.local_load * stream.hops.byte_s + tail_s, chain_s)
        return Pour(
            stream.number,
            size,
            most_rate,
            ahead,
            tail_s,
            stream.hops.empty.most_s,
            local_s,
            stream.uses_local,
        )

    def _add_block(
        self, operations: list[Operation], tasks: dict[Operation, Task], may_fix_local: bool
    ) -> None:
        lanes: defaultdict[int | None, list[Compute]] = defaultdict(list)
        for each in operations:
            if isinstance(each, Compute):
                tasks[each].compute_s = each.seconds
                lanes[each.stream].append(each)
        for lane, computes in lanes.items():
            self.compute_s = max(self.compute_s, sum(each.seconds for each in computes))
            if lane is not None and not _take_turns(operations, computes):
                for each in computes:
                    tasks[each].lane = each.rank, lane

        local = [each for each in operations if (pour := tasks[each].pour) and pour.uses_local]
        if may_fix_local and _take_turns(operations, local):
            for task in map(tasks.__getitem__, local):
                if task.pour and task.pour.local_s and not task.is_message:
                    task.fixed_s[task.kind], task.pour = task.pour.local_s, None

        waiting = followers(operations)
        merged: dict[int, Task] = {}  # by index: the task that it became part of
        for each in operations:
            task = tasks[each]
            before = (
                merged.get(each.after[0]) if len(each.after) == 1 == len(waiting[each.after[0]]) else None
            )
            if before and not (before.pour or before.lane or task.pour or task.lane):
                before.compute_s += task.compute_s
                for kind, seconds in task.fixed_s.items():
                    before.fixed_s[kind] = before.fixed_s.get(kind, 0.0) + seconds
                merged[each.index] = before
            else:
                task.waits_for = len(each.after)
                self.tasks.append(merged.setdefault(each.index, task))
        for each in operations:
            for earlier in each.after if merged[each.index] is tasks[each] else ():
                merged[earlier].followers.append(tasks[each])


def _take_turns(operations: list[Operation], some: Iterable[Operation]) -> bool:
    """Whether each of these waits, at some remove, for the one before it. Then no two run at once."""
    before = None
    for each in some:
        if before is not None:
            found, seen = [each.index], set[int]()
            while found and (index := found.pop()) != before:
                found += [earlier for earlier in set(operations[index].after) - seen if earlier >= before]
                seen.update(operations[index].after)
            if index != before:
                return False
        before = each.index
    return True
