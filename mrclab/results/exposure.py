"""Which flows a fault lies in the way of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from mrclab.fabric.graph import Wire
from mrclab.results.result import FlowResult
from mrclab.results.ways import Hop, Leaves, Ways


class Exposure:
    def __init__(self, ways: Ways, flows: Sequence[FlowResult]) -> None:
        self._ways = ways
        self._from: defaultdict[str, list[FlowResult]] = defaultdict(list)
        self._to: defaultdict[str, list[FlowResult]] = defaultdict(list)
        self._between: defaultdict[Leaves, list[FlowResult]] = defaultdict(list)
        for flow in flows:
            self._from[flow.source].append(flow)
            self._to[flow.target].append(flow)
            self._between[ways.leaf[flow.source], ways.leaf[flow.target]].append(flow)

    @cached_property
    def _crossing(self) -> defaultdict[Hop, list[Leaves]]:
        crossing = defaultdict(list)
        for leaves in self._between:
            for hop in self._ways.hops(leaves):
                crossing[hop].append(leaves)
        return crossing

    def flows(self, wires: Iterable[Wire]) -> list[FlowResult]:
        """Those whose data may cross any of these wires."""
        place, ends = self._ways.place, set()
        leaves: set[Leaves] = set()
        for wire in wires:
            if wire.node in place and wire.peer in place:
                leaves.update(self._crossing[place[wire.node], place[wire.peer]])
            else:
                ends.add((wire.node, wire.peer))
        lists = [self._between[each] for each in sorted(leaves)]
        lists += [self._to[peer] if node in place else self._from[node] for node, peer in sorted(ends)]
        return list({flow.name: flow for each in lists for flow in each}.values())
