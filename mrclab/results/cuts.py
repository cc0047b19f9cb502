"""What the fabric can carry for a set of flows: in each plane its narrowest cut, from moment to moment."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from itertools import accumulate, pairwise
from math import sqrt
from typing import NamedTuple

from mrclab.results.capacity import Capacity, Change, Condition, History, Outages, Span
from mrclab.results.maxflow import SINK, SOURCE, Arc, source_side
from mrclab.results.ways import Hop, Leaves, Ways
from mrclab.workloads.entry import Pair

HOST_QUEUE_FRAMES = 4  # a host keeps its ports' backlogs short: as long as its slowest takes for this many
LUCK = 3  # standard deviations by which random loss may spare a flow
# A long storm puts a large fabric in more states than are worth solving. The briefest keep the healthy cut.
MAX_SOLVED_ARCS = 1_000_000  # over all the states of all sets of flows
MIN_SOLVED_STATES = 4  # of each plane for each set, whatever that costs

Conditions = tuple[Condition, ...]  # by bundle


class Supply:
    """A rate that changes in steps. `spare_bits` of it come from queues or luck, at no fixed time."""

    def __init__(self, steps: Sequence[tuple[float, float]], peak_bps: float, spare_bits: float) -> None:
        self.steps = steps
        self.peak_bps = peak_bps
        self.spare_bits = spare_bits
        self._times_s = [t for t, _ in steps]
        self._bits = list(accumulate((bps * (b - a) for (a, bps), (b, _) in pairwise(steps)), initial=0.0))

    def _bits_by(self, t: float) -> float:
        index = max(bisect_right(self._times_s, t) - 1, 0)
        since_s, rate_bps = self.steps[index]
        return self._bits[index] + rate_bps * (t - since_s)

    def _used_bits(self, start_s: float) -> float:
        return max(self._bits_by(start_s) - self.spare_bits, 0.0)

    def most_bytes(self, start_s: float, end_s: float) -> float:
        bits = min(self._bits_by(end_s) - self._used_bits(start_s), self.peak_bps * (end_s - start_s))
        return max(bits, 0.0) / 8

    def soonest_s(self, start_s: float, size: float) -> float:
        """When so many bytes can have crossed."""
        at_peak_s = start_s + 8 * size / self.peak_bps
        bits = self._used_bits(start_s) + 8 * size
        if (index := bisect_left(self._bits, bits) - 1) < 0:
            return at_peak_s
        since_s, rate_bps = self.steps[index]
        return max(since_s + (bits - self._bits[index]) / rate_bps, at_peak_s)


def _together(planes: Sequence[Supply]) -> Supply:
    rates_bps = dict.fromkeys(planes, 0.0)
    copies = Counter(planes)
    changes = defaultdict(list)
    for plane in copies:
        for t, rate_bps in plane.steps:
            changes[t].append((plane, copies[plane] * rate_bps))
    steps = []
    for t in sorted(changes):
        rates_bps.update(changes[t])
        steps.append((t, sum(rates_bps.values())))
    return Supply(steps, sum(each.peak_bps for each in planes), sum(each.spare_bits for each in planes))


class Bundle(NamedTuple):
    """Wires side by side that fare alike, as one arc of a plane's graph."""

    arc: Arc
    wires: int
    history: History


class Cut(NamedTuple):
    """The narrowest one while the wires are in these conditions."""

    conditions: Conditions
    before: frozenset[int]  # the nodes on the senders' side
    rate_bps: float
    variance_bps: float  # of what random loss lets through, counted in frames of one bit


_source_side = lru_cache(maxsize=1024)(source_side)


class Cuts:
    """For one window of time. Data reaches any wire within `flight_s`, so it may leave that long before a repair."""

    def __init__(
        self, capacity: Capacity, ways: Ways, window: Span, payload_bytes: int, flight_s: float
    ) -> None:
        self._capacity = capacity
        self._ways = ways
        self._fabric = ways.fabric
        self._window = window
        self._payload_bytes = payload_bytes
        self._flight_s = flight_s
        self._arcs_left = MAX_SOLVED_ARCS
        self._alike: dict[tuple[object, ...], str] = {}
        self._stand_in = cache(self._first_alike)
        self._supply = cache(self._over_planes)
        self._last_hops = cache(self._over_last_hops)
        self._plane = cache(self._in_plane)
        self._sum = cache(_together)
        self._changes = cache(self._changes_of)
        self._hop_histories = cache(self._histories_of)

    def supply(self, pairs: Iterable[Pair]) -> Supply:
        leaf, pairs = self._ways.leaf, list(pairs)
        return self._supply(*self._ends(pairs), frozenset((leaf[a], leaf[b]) for a, b in pairs))

    def supplies(self, pairs: Sequence[Pair]) -> list[Supply]:
        """Also that of the receivers' links alone: whatever waits in the fabric must still cross those."""
        return [self.supply(pairs), *self._last_hops(self._ends(pairs)[1])]

    def _ends(self, pairs: Sequence[Pair]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        sources, targets = (
            tuple(sorted(map(self._stand_in, set(ends)))) for ends in zip(*pairs, strict=True)
        )
        return sources, targets

    def _over_last_hops(self, targets: tuple[str, ...]) -> list[Supply]:
        """None if no fault hits them."""
        fabric, history, middle = self._fabric, self._capacity.history, 2
        by_plane = [
            [
                Bundle((middle, SINK), n, history(fabric.wires[fabric.leaf_of(host, plane)][host]))
                for host, n in Counter(targets).items()
            ]
            for plane in fabric.planes
        ]
        if not any(bundle.history.outages for bundles in by_plane for bundle in bundles):
            return []
        # The fabric's queues can empty into a last hop faster than the senders fill them.
        offered = Bundle((SOURCE, middle), len(targets) + 1, History(fabric.fastest_port_bps, ()))
        return [self._sum(tuple(self._plane((offered, *bundles), (), ()) for bundles in by_plane))]

    def _first_alike(self, host: str) -> str:
        """Hosts on one leaf that the same faults hit can stand in for each other."""
        wires = list(self._fabric.wires[host].values())
        histories = map(self._capacity.history, [*wires, *map(self._fabric.reverse, wires)])
        return self._alike.setdefault((self._ways.leaf[host], *histories), host)

    def _histories_of(self, hop: Hop) -> tuple[History, ...]:
        return tuple(self._capacity.history(self._ways.wire(plane, hop)) for plane in self._fabric.planes)

    def _over_planes(
        self, sources: tuple[str, ...], targets: tuple[str, ...], leaves: frozenset[Leaves]
    ) -> Supply:
        fabric, ways, history = self._fabric, self._ways, self._capacity.history
        hops = list(dict.fromkeys(hop for pair in sorted(leaves) for hop in ways.hops(pair)))
        # Numbered as they are met, so that sets of flows of the same shape make the same graph.
        number: defaultdict[int, int] = defaultdict(lambda: len(number) + 2)
        senders = [(host, n, (SOURCE, number[ways.leaf[host]])) for host, n in Counter(sources).items()]
        arcs = [(number[a], number[b]) for a, b in hops]
        receivers = [(host, n, (number[ways.leaf[host]], SINK)) for host, n in Counter(targets).items()]
        between = list(zip(*map(self._hop_histories, hops), strict=True)) or [()] * len(fabric.planes)
        planes = []
        for plane, histories in zip(fabric.planes, between, strict=True):
            if self._capacity.denied_runs or self._capacity.broken_runs:
                histories = self._with_runs(plane, leaves, hops, histories)
            ends = [
                Bundle(arc, n, history(fabric.wires[host][fabric.leaf_of(host, plane)]))
                for host, n, arc in senders
            ] + [
                Bundle(arc, n, history(fabric.wires[fabric.leaf_of(host, plane)][host]))
                for host, n, arc in receivers
            ]
            planes.append(self._plane(tuple(ends), tuple(arcs), histories))
        return self._sum(tuple(planes))

    def _with_runs(
        self, plane: int, leaves: Iterable[Leaves], hops: Sequence[Hop], histories: Sequence[History]
    ) -> tuple[History, ...]:
        """A denied run of switches closes the hops that these flows can reach by no other path.

        A broken one acts on its last hop, if the same is true of that. Mininet takes frames at the first
        instead, and those already past it get through, so there it counts for nothing.
        """
        closing: defaultdict[Hop, list[Outages]] = defaultdict(list)
        for denial in self._capacity.denied_runs:
            if self._fabric.switches[denial.spec.nodes[0]].plane == plane:
                for hop in set(hops) - self._ways.hops_avoiding(plane, leaves, denial.spec.nodes):
                    closing[hop].append(denial)
        for fault in self._capacity.broken_runs if self._ways.has_delays else ():
            for run in fault.spec.runs:
                if self._fabric.switches[run[0]].plane == plane and self._ways.is_only_way(run, leaves):
                    closing[self._ways.place[run[-2]], self._ways.place[run[-1]]].append(fault)
        return tuple(
            History(each.rate_bps, (*each.outages, *closing[hop]))
            for hop, each in zip(hops, histories, strict=True)
        )

    def _changes_of(self, history: History, at_sender: bool) -> list[Change]:
        early_s = self._ways.longest_host_delay_s if at_sender else self._flight_s
        return history.changes(self._window, self._payload_bytes, early_s)

    def _in_plane(
        self, ends: tuple[Bundle, ...], arcs: tuple[Arc, ...], histories: tuple[History, ...]
    ) -> Supply:
        bundles = [*ends, *(Bundle(arc, 1, history) for arc, history in zip(arcs, histories, strict=True))]
        changes = [self._changes(bundle.history, bundle.arc[0] == SOURCE) for bundle in bundles]
        plane = PlaneCuts(self._ways, bundles, max(self._arcs_left // len(bundles) // 8, MIN_SOLVED_STATES))
        supply = plane.supply(changes, self._window[1])
        self._arcs_left -= plane.solved * len(bundles)
        return supply


class PlaneCuts:
    """One plane's graph for a set of flows, from SOURCE through their senders to their receivers and SINK."""

    def __init__(self, ways: Ways, bundles: Sequence[Bundle], most_solved: int) -> None:
        self.solved = 0  # states, besides the healthy one
        self._most_solved = most_solved
        self._fabric = ways.fabric
        self._host_queue_bytes = HOST_QUEUE_FRAMES * ways.fabric.frame_bytes * ways.port_spread
        self._bundles = bundles
        self._arcs = tuple(bundle.arc for bundle in bundles)
        self._offered_bps = sum(
            each.wires * each.history.rate_bps for each in bundles if each.arc[0] == SOURCE
        )
        self._healthy = self._narrowest(tuple(Condition(bundle.history.rate_bps) for bundle in bundles))

    def _narrowest(self, conditions: Conditions) -> Cut:
        rates = (each.wires * now.capacity_bps for each, now in zip(self._bundles, conditions, strict=True))
        return self._cut(conditions, _source_side(self._arcs, tuple(rates)))

    def _cut(self, conditions: Conditions, before: frozenset[int]) -> Cut:
        rate_bps = variance_bps = 0.0
        for ((tail, head), wires, _), now in zip(self._bundles, conditions, strict=True):
            if tail in before and head not in before:
                rate_bps += wires * now.capacity_bps
                variance_bps += wires * now.capacity_bps * (1 - now.passing)
        return Cut(conditions, before, rate_bps, variance_bps)

    def _queue_bits(self, bundle: Bundle, condition: Condition) -> float:
        """What may be waiting for these wires. A queue grows only where the senders can outrun the wire."""
        fabric = self._fabric
        if not condition.passing:
            return 0.0
        if bundle.arc[0] == SOURCE or condition.rate_bps >= self._offered_bps:
            size = self._host_queue_bytes if bundle.arc[0] == SOURCE else 0
        elif condition.rate_bps < bundle.history.rate_bps:
            size = fabric.buffer  # a switch misjudges the backlog of a port that has just slowed
        else:
            size = fabric.queue_limit + fabric.frame_bytes
        return 8.0 * size * bundle.wires

    def _escaping_bits(self, old: Cut, new: Cut) -> float:
        """What had yet to cross the old cut, and need not cross the new one."""
        bits = 0.0
        for bundle, was, now in zip(self._bundles, old.conditions, new.conditions, strict=True):
            tail, head = bundle.arc
            if tail not in old.before:
                continue
            # A fault takes frames as they join a wire's queue, and spares those that are in it.
            if tail not in new.before or (head not in new.before and now.passing < was.passing):
                bits += self._queue_bits(bundle, was)
            elif head not in new.before and now.rate_bps < was.rate_bps:
                bits += 8 * self._fabric.frame_bytes * bundle.wires
        return bits

    def _timeline(self, changes: Sequence[list[Change]]) -> tuple[list[float], list[int], list[Conditions]]:
        """When the wires change, the state that each change brings, and what each state is."""
        lists = list({id(each): each for each in changes}.values())
        position = {id(each): index for index, each in enumerate(lists)}
        steps = defaultdict(list)
        for index, each in enumerate(lists):
            for t, condition in each:
                steps[t].append((index, condition))
        times_s, states = sorted(steps), []
        now: dict[int, Condition] = {}
        known: dict[Conditions, int] = {}
        for t in times_s:
            now.update(steps[t])
            states.append(known.setdefault(tuple(now.values()), len(known)))
        picks = [position[id(each)] for each in changes]
        return times_s, states, [tuple(map(state.__getitem__, picks)) for state in known]

    def _cuts(
        self, conditions: Sequence[Conditions], states: Sequence[int], lengths_s: Sequence[float]
    ) -> list[Cut]:
        lasting_s = [0.0] * len(conditions)
        for state, length_s in zip(states, lengths_s, strict=True):
            lasting_s[state] += length_s
        faulty = [state for state, each in enumerate(conditions) if each != self._healthy.conditions]
        solved = set(nlargest(self._most_solved, faulty, key=lasting_s.__getitem__))
        self.solved += len(solved)
        return [
            self._narrowest(each) if state in solved else self._cut(each, self._healthy.before)
            for state, each in enumerate(conditions)
        ]

    def _steadied(self, cuts: Sequence[Cut], states: Sequence[int]) -> tuple[list[Cut], list[int]]:
        """A cut stays where it is until another is narrower, since each move lets some data escape it."""
        steady: list[Cut] = []

        @cache
        def numbered(before: frozenset[int], state: int) -> int:
            steady.append(self._cut(cuts[state].conditions, before))
            return len(steady) - 1

        numbers, before = [], cuts[states[0]].before
        for state in states:
            if steady[numbered(before, state)].rate_bps > cuts[state].rate_bps:
                before = cuts[state].before
            numbers.append(numbered(before, state))
        return steady, numbers

    def supply(self, changes: Sequence[list[Change]], end_s: float) -> Supply:
        times_s, states, conditions = self._timeline(changes)
        lengths_s = [b - a for a, b in pairwise([*times_s, end_s])]
        cuts, states = self._steadied(self._cuts(conditions, states, lengths_s), states)
        peak_bps, frame_bits = self._healthy.rate_bps, 8 * self._fabric.frame_bytes
        rates_bps = [min(cuts[state].rate_bps, peak_bps) for state in states]

        # What escapes a cut that narrows arrives after the change, and what waited behind one that widens
        # counts as having crossed before it.
        escaping = cache(lambda old, new: self._escaping_bits(cuts[old], cuts[new]))
        after, before = [0.0] * len(states), [0.0] * len(states)
        for index, (old, new) in enumerate(pairwise(states)):
            if rates_bps[index + 1] > rates_bps[index]:
                before[index] = escaping(old, new)
            else:
                after[index + 1] = escaping(old, new)
        variance = luck_bits = 0.0
        for index, state in enumerate(states):
            if cuts[state].variance_bps:
                variance += cuts[state].variance_bps * lengths_s[index] * frame_bits
                so_far, luck_bits = luck_bits, frame_bits + LUCK * sqrt(variance)
                after[index] += luck_bits - so_far

        lost = [(peak_bps - rate_bps) * each_s for rate_bps, each_s in zip(rates_bps, lengths_s, strict=True)]
        still_lost = _made_good(_made_good(lost, after)[::-1], before[::-1])[::-1]
        steps = []
        for t, rate_bps, lost_bits, left_bits in zip(times_s, rates_bps, lost, still_lost, strict=True):
            if left_bits < lost_bits:
                steps.append((t, peak_bps))
                t += (lost_bits - left_bits) / (peak_bps - rate_bps)
            if left_bits or not lost_bits:
                steps.append((t, rate_bps))
        return Supply([*steps, (end_s, peak_bps)], peak_bps, max(*after, *before, luck_bits))


def _made_good(lost: Sequence[float], gained: Sequence[float]) -> list[float]:
    """What is left of each loss, if a gain makes up for those that follow it. Queues hold only so much."""
    left, held, most = [], 0.0, 2 * max(gained)
    for lost_bits, gained_bits in zip(lost, gained, strict=True):
        held = min(held + gained_bits, most)
        left.append(max(lost_bits - held, 0.0))
        held = max(held - lost_bits, 0.0)
    return left
