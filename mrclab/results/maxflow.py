"""The narrowest cut of a small directed graph, by Dinic's method."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

SOURCE, SINK = 0, 1
NEGLIGIBLE = 1e-3  # what rounding leaves of a full arc, whose capacities are in bits per second

Arc = tuple[int, int]


def source_side(arcs: Sequence[Arc], capacities: Sequence[float]) -> frozenset[int]:
    """The nodes before the minimum cut that lies nearest to SOURCE."""
    spare: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for (tail, head), capacity in zip(arcs, capacities, strict=True):
        spare[tail][head] = spare[tail].get(head, 0.0) + capacity
        spare[head].setdefault(tail, 0.0)

    def push(node: int, most: float) -> float:
        if node == SINK:
            return most
        pushed = 0.0
        while onward[node] and most - pushed > NEGLIGIBLE:
            head = onward[node][-1]
            sent = push(head, min(most - pushed, spare[node][head]))
            spare[node][head] -= sent
            spare[head][node] += sent
            pushed += sent
            if most - pushed > NEGLIGIBLE:
                onward[node].pop()
        return pushed

    while True:
        depth = {SOURCE: 0}
        onward: dict[int, list[int]] = {}
        reached = [SOURCE]
        for node in reached:
            onward[node] = []
            for head, room in spare[node].items():
                if room > NEGLIGIBLE:
                    if head not in depth:
                        depth[head] = depth[node] + 1
                        reached.append(head)
                    if depth[head] > depth[node]:
                        onward[node].append(head)
        if SINK not in depth:
            return frozenset(depth)
        push(SOURCE, inf)
