"""Bytes placed in memory over time, from the receivers' samples."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf

from mrclab.results.events import Placed


class Progress:
    """The samples are joined by straight lines."""

    def __init__(self, sample_s: float) -> None:
        self.sample_s = sample_s
        self.curves: defaultdict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        # What the links can carry between two times. A straight line may cut a corner, and claim more.
        self.most_bytes: Callable[[float, float], float] = lambda start_s, end_s: inf

    def add(self, event: Placed) -> None:
        curve = self.curves[event.flow, event.host]
        last_s, last_bytes = curve[-1] if curve else (float("-inf"), 0)
        # A sample covers one interval at most. Before that, the flow stood still.
        if event.t - last_s > 1.5 * self.sample_s:
            curve.append((event.t - self.sample_s, last_bytes))
        curve.append((event.t, event.bytes))

    def bytes_at(self, t: float) -> float:
        total = 0.0
        for curve in self.curves.values():
            index = bisect_left(curve, (t, 0))
            if index == len(curve):
                total += curve[-1][1]
            elif index:
                (t0, b0), (t1, b1) = curve[index - 1], curve[index]
                total += b0 + (b1 - b0) * (t - t0) / (t1 - t0)
        return total

    def goodput_bps(self, start_s: float, end_s: float) -> float | None:
        if end_s - start_s < self.sample_s:
            return None
        placed = min(self.bytes_at(end_s) - self.bytes_at(start_s), self.most_bytes(start_s, end_s))
        return 8 * placed / (end_s - start_s)

    def stalls(self, flow: str, receiver: str, start_s: float, end_s: float) -> list[tuple[float, float]]:
        """The stretches between two times in which nothing of a flow arrived."""
        curve = self.curves.get((flow, receiver), [])
        stalls, since_s = [], start_s
        for index in range(max(bisect_left(curve, (start_s, 0)), 1), len(curve)):
            (t0, b0), (t1, b1) = curve[index - 1], curve[index]
            if t0 >= end_s:
                break
            if b1 > b0:
                stalls += [(since_s, t0)] if t0 > since_s else []
                since_s = t1
        return [*stalls, (since_s, end_s)] if since_s < end_s else stalls


def levelled(rates_bps: Sequence[float], most_bps: float) -> list[float]:
    """Rates over equal intervals, with any excess over what the links carry moved to the nearest with room.

    A sample counts a packet whole as its last bit lands, so some of it crossed in an earlier interval.
    """
    rates_bps = list(rates_bps)
    excess = 0.0
    for index in (*reversed(range(len(rates_bps))), *range(len(rates_bps))):
        total = rates_bps[index] + excess
        rates_bps[index] = min(total, most_bps)
        excess = total - rates_bps[index]
    return rates_bps
