"""What each wire can carry over time, as faults come and go."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, prod
from operator import itemgetter
from typing import NamedTuple

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import FaultSpec
from mrclab.results.events import FaultEdge, FaultOn

Span = tuple[float, float]


class Condition(NamedTuple):
    """Of a wire, at one moment."""

    rate_bps: float
    passing: float = 1.0  # the share of the frames sent into it that it does not lose

    @property
    def capacity_bps(self) -> float:
        return self.rate_bps * self.passing


Change = tuple[float, Condition]


@dataclass(eq=False)
class Outages:
    """When one fault acted on some wires. A storm has one of these for each link that it drew."""

    spec: FaultSpec
    wires: list[Wire]
    spans: list[Span] = field(default_factory=list)  # one that was never repaired ends at infinity


def read_outages(
    fabric: Fabric, specs: Mapping[str, FaultSpec], edges: Iterable[FaultEdge]
) -> dict[str, list[Outages]]:
    """By fault, from its `fault_on` and `fault_off` events."""
    found: dict[tuple[str, ...], Outages] = {}
    depth: Counter[tuple[str, ...]] = Counter()  # a storm may draw a link that is already down
    by_fault: dict[str, list[Outages]] = {name: [] for name in specs}
    for event in edges:
        name, link = event.fault, event.link or []
        key = (name, *sorted(link))
        if key not in found:
            wires = [fabric.wire(*link), fabric.wire(*link[::-1])] if link else specs[name].wires(fabric)
            found[key] = Outages(specs[name], wires)
            by_fault[name].append(found[key])
        spans = found[key].spans
        if isinstance(event, FaultOn):
            depth[key] += 1
            if depth[key] == 1:
                spans.append((event.t, inf))
        else:
            depth[key] -= 1
            if depth[key] == 0:
                spans[-1] = spans[-1][0], event.t
    return by_fault


class History(NamedTuple):
    """All that happens to a wire. Wires that fare alike have equal histories, so they are worked out once."""

    rate_bps: float
    outages: tuple[Outages, ...]

    def changes(self, window: Span, frame_bytes: int, early_s: float = 0.0) -> list[Change]:
        """Its condition as the window opens, then each change. Every repair counts `early_s` sooner."""
        first_s, last_s = window
        steps: defaultdict[float, list[tuple[Outages, int]]] = defaultdict(list, {first_s: []})
        for outages in self.outages:
            spans = outages.spans
            for index in range(bisect_right(spans, first_s, key=itemgetter(1)), len(spans)):
                start_s, end_s = max(spans[index][0], first_s), spans[index][1] - early_s
                if start_s >= last_s:
                    break
                if start_s < end_s:
                    steps[start_s].append((outages, 1))
                    steps[end_s].append((outages, -1))
        acting = dict.fromkeys(self.outages, 0)
        conditions: dict[tuple[int, ...], Condition] = {}
        changes: list[Change] = []
        for t in sorted(steps):
            for outages, step in steps[t]:
                acting[outages] += step
            if (key := tuple(acting.values())) not in conditions:
                conditions[key] = self._under([each.spec for each in acting if acting[each]], frame_bytes)
            if not changes or (t < last_s and conditions[key] != changes[-1][1]):
                changes.append((t, conditions[key]))
        return changes

    def _under(self, faults: Sequence[FaultSpec], frame_bytes: int) -> Condition:
        rate_bps = min([self.rate_bps, *(fault.limit_bps for fault in faults if fault.limit_bps)])
        return Condition(rate_bps, prod(fault.passing(frame_bytes) for fault in faults))


class Capacity:
    def __init__(self, fabric: Fabric, outages: Iterable[Outages]) -> None:
        self.fabric = fabric
        self.denied_runs: list[Outages] = []  # of three switches or more, which close no wire to everyone
        self.broken_runs: list[Outages] = []  # nor do these
        self._outages: dict[Wire, tuple[Outages, ...]] = {}
        for each in outages:
            wires = each.wires
            if each.spec.runs:
                self.broken_runs.append(each)
                continue
            if len(each.spec.path or ()) > 2:
                self.denied_runs.append(each)
                continue
            if each.spec.path:
                wires = [*wires, *map(fabric.reverse, wires)]
            for wire in wires:
                self._outages[wire] = (*self._outages.get(wire, ()), each)

    def history(self, wire: Wire) -> History:
        return History(wire.rate_bps, self._outages.get(wire, ()))
