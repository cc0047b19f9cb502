"""The goodput that no transport could beat, for one traffic entry that has the fabric to itself."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from heapq import heapify, heappop, heappush
from math import inf
from typing import NamedTuple

from mrclab.results.capacity import Capacity
from mrclab.results.cuts import Cuts, Supply
from mrclab.results.events import JobPlanned, TriggersSet
from mrclab.results.result import FlowResult
from mrclab.results.ways import WITHIN_NODE, Ways
from mrclab.workloads.entry import Pair
from mrclab.workloads.matrix import Triggers, parse_matrix

LEAST_HEADER_BYTES = 78  # Ethernet, IPv6, UDP, BTH and iCRC: no transport here has fewer, in data or an ACK

Group = tuple[Pair, ...]


class Demand(NamedTuple):
    """One traffic entry, as the log has it."""

    flows: Sequence[FlowResult]
    sizes: Mapping[str, int]  # by flow, of those that have one
    job: JobPlanned | None = None
    triggers: TriggersSet | None = None
    is_program: bool = False
    least_s: float | None = None  # that a job's dependencies allow


class Bound:
    def __init__(self, capacity: Capacity, ways: Ways, demand: Demand) -> None:
        self._ways = ways
        self._demand = demand
        self._mtu = mtu = ways.fabric.topology.mtu
        self._start_s = min(flow.start_s for flow in demand.flows)
        self._end_s = max(flow.start_s + flow.seconds for flow in demand.flows)
        self._flows: defaultdict[Pair, list[FlowResult]] = defaultdict(list)
        for flow in demand.flows:
            self._flows[Pair(flow.source, flow.target)].append(flow)
        self._leaves = {pair: ways.leaves(*pair) for pair in self._flows}
        # Short packets are quicker, and bit errors spare them.
        last_bytes = min((size % mtu or mtu for size in demand.sizes.values()), default=0)
        usual_bytes = min(
            (
                f.bytes // max(f.first_copies, 1)
                for f in demand.flows
                if f.bytes and f.completed and not f.local
            ),
            default=min([mtu, *demand.sizes.values()]),
        )
        self._last_frame_bytes = last_bytes + LEAST_HEADER_BYTES
        flight_s = max(ways.between_s(*pair, ways.fabric.frame_bytes) for pair in self._flows)
        self._cuts = Cuts(capacity, ways, (self._start_s, self._end_s), usual_bytes, flight_s)
        self._trips_s = cache(self._trips_of)

    def goodput_bps(self) -> float:
        flows, sizes = self._demand.flows, self._demand.sizes
        job, finished = self._demand.job, all(flow.completed for flow in flows)
        if job and finished:
            return 8 * sum(flow.bytes for flow in flows) / (self._job_end_s(job) - self._start_s)
        if len(sizes) == len(flows):
            end_s = self._transfers_end_s()
            if finished or end_s <= self._end_s:  # or else no transport could have finished either
                return 8 * sum(sizes.values()) / (end_s - self._start_s)
        return 8 * self._most_bytes() / (self._end_s - self._start_s)

    def _partitions(self) -> Iterator[list[Group]]:
        """Ways to group the pairs of hosts by a cut that they share. The first has each pair alone.

        A pair within a node shares no cut with one that crosses the fabric, so no group has both.
        """
        leaves = self._leaves

        def grouped(key: Callable[[Pair], Hashable]) -> list[Group]:
            groups = defaultdict(list)
            for pair in leaves:
                groups[key(pair), leaves[pair] == WITHIN_NODE].append(pair)
            return list(map(tuple, groups.values()))

        def crossing(part: Mapping[int, int]) -> Iterator[list[Group]]:
            """What leaves each part, what enters it, and what goes from one to another."""
            parts = {
                pair: (part[a], part[b]) for pair, (a, b) in leaves.items() if a != b and part[a] != part[b]
            }
            yield grouped(lambda pair: parts[pair][0] if pair in parts else pair)
            yield grouped(lambda pair: parts[pair][1] if pair in parts else pair)
            yield grouped(lambda pair: parts.get(pair, pair))

        yield [(pair,) for pair in leaves]
        if len(leaves) > 1:
            yield grouped(lambda pair: pair.source)
            yield grouped(lambda pair: pair.target)
            for part in ({leaf: leaf for leaf in self._ways.leaf.values()}, *self._ways.regions()):
                yield from crossing(part)

    def _groups(self) -> list[Group]:
        return list(dict.fromkeys(group for partition in self._partitions() for group in partition))

    def _supplies(self, group: Group) -> list[Supply]:
        if self._leaves[group[0]] != WITHIN_NODE:
            return self._cuts.supplies(group)
        ports = min(len(set(ends)) for ends in zip(*group, strict=True))
        rate_bps = ports * self._ways.fabric.local_rate_bps
        return [Supply([(self._start_s, rate_bps)], rate_bps, 0.0)]

    def _trips_of(self, pair: Pair) -> tuple[float, float]:
        """The last packet's round trip, and what remains of it besides its time on the wire of a cut."""
        ways, frame_bytes = self._ways, self._last_frame_bytes
        out_s, back_s = ways.between_s(*pair, frame_bytes), ways.between_s(*pair, LEAST_HEADER_BYTES)
        rest_s = max(out_s - 8 * frame_bytes / ways.slowest_bps(*pair), ways.between_s(*pair, 0))
        return out_s + back_s, rest_s + back_s

    def _finisher(self, group: Group) -> Callable[[float, float], float]:
        """From a start and a number of bytes to the soonest that their senders can know them delivered."""
        supplies = self._supplies(group)
        whole_s, rest_s = map(min, zip(*map(self._trips_s, group), strict=True))
        return lambda start_s, size: max(
            start_s + whole_s, *(each.soonest_s(start_s, size) + rest_s for each in supplies)
        )

    # Transfers of a given size

    def _transfers_end_s(self) -> float:
        starts_s, end_s = self._starts_s(), self._start_s
        for flow in self._demand.flows:
            if flow.rate_bps:  # its last packet cannot leave before it is made
                made_s = starts_s[flow.name] + 8 * self._demand.sizes[flow.name] / flow.rate_bps
                end_s = max(end_s, made_s + self._trips_s(Pair(flow.source, flow.target))[0])
        for group in self._groups():
            starting: defaultdict[float, int] = defaultdict(int)
            for pair in group:
                for flow in self._flows[pair]:
                    starting[starts_s[flow.name]] += self._demand.sizes[flow.name]
            finish, size = self._finisher(group), 0
            for start_s in sorted(starting, reverse=True):  # nothing can cross before its flow starts
                size += starting[start_s]
                end_s = max(end_s, finish(start_s, size))
        return end_s

    def _starts_s(self) -> dict[str, float]:
        """A flow that waits for a trigger starts as soon as those that fire it could have ended."""
        flows = {flow.name: flow for flow in self._demand.flows}
        starts_s = {name: flow.start_s for name, flow in flows.items()}
        if self._demand.triggers is None:
            return starts_s
        matrix, names = (
            parse_matrix(self._demand.triggers.matrix, "matrix"),
            self._demand.triggers.flows,
        )

        def ending(index: int) -> tuple[float, int]:
            flow = flows[names[index]]
            size = self._demand.sizes[flow.name]
            return self._finisher((Pair(flow.source, flow.target),))(starts_s[flow.name], size), index

        triggers = Triggers(matrix)
        running = [ending(index) for index, each in enumerate(matrix.transfers) if each.trigger is None]
        heapify(running)
        while running:
            end_s, index = heappop(running)
            for released in triggers.released_by(index):
                if names[released] in flows:
                    starts_s[names[released]] = end_s
                    heappush(running, ending(released))
        return starts_s

    # Jobs

    def _job_end_s(self, job: JobPlanned) -> float:
        steps = job.steps
        idle_s = 0.0 if job.overlap else job.compute_s  # before a step's first message
        end_s = self._start_s + (self._demand.least_s or 0.0)
        for group in self._groups():
            finish = self._finisher(group)
            size = sum(flow.bytes for pair in group for flow in self._flows[pair])
            end_s = max(end_s, finish(self._start_s + idle_s, size))
            # A host starts a step only when all that it sent in the last has arrived. Others may be ahead.
            if len({pair.source for pair in group}) == 1:
                at_s = self._start_s
                for _ in range(steps):
                    at_s = finish(at_s + idle_s, size / steps)
                end_s = max(end_s, at_s)
        return end_s

    # Streams, and whatever could not have finished

    def _most_bytes(self) -> float:
        """Any groups that hold every pair between them give a bound: the sum of what their cuts can carry."""

        def offered(flow: FlowResult) -> float:
            made = flow.rate_bps / 8 * (self._end_s - flow.start_s) if flow.rate_bps else inf
            return min(self._demand.sizes.get(flow.name, inf), made)

        @cache
        def most(group: Group) -> float:
            flows = [flow for pair in group for flow in self._flows[pair]]
            start_s = min(flow.start_s for flow in flows)
            carried = min(each.most_bytes(start_s, self._end_s) for each in self._supplies(group))
            apart = sum(most((pair,)) for pair in group) if len(group) > 1 else inf
            return min(carried, apart, sum(map(offered, flows)))

        def squeeze(group: Group) -> float:
            return most(group) / (sum(most((pair,)) for pair in group) or 1)

        # A fault may narrow the way out of one leaf and the way into another, so also try a mixture.
        mixed, left = 0.0, {pair: most((pair,)) for pair in self._flows}
        for group in sorted(self._groups(), key=squeeze):
            if most(group) < sum(left[pair] for pair in group):
                mixed += most(group)
                left.update(dict.fromkeys(group, 0.0))
        return min(mixed + sum(left.values()), *(sum(map(most, each)) for each in self._partitions()))
