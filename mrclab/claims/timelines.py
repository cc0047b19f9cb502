"""A run over time, from its event log, on the clock of the paper's figure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import yaml

from mrclab.claims.figures import Reading
from mrclab.claims.paper import DEPLOYED
from mrclab.inputs.units import parse_time
from mrclab.report.content import Span
from mrclab.report.paths import PathStates
from mrclab.report.record import Record
from mrclab.results.events import LinksSampled, Placed
from mrclab.results.progress import Progress
from mrclab.sweeps.results import PointResult

# The length of the paper's time axis. An experiment's first stream lasts for all of it.
PAPER_SECONDS = {
    "ports-fail": 200,
    "ports-flap": 25,
    "uplinks-fail": 50,
    "uplinks-flap": 90,
    "leaf-fails": 140,
    "spine-fails": 300,
    "lossy-path": 180,
    "rebalance": 100,
    **dict.fromkeys(("bystander", "bystander-roce", "bystander-roce-8", "bystander-pfc"), 80),
}
MAX_INTERVALS = 200
Curve = list[tuple[float, float]]  # a value from each time on


class Timeline:
    """Its times are the paper's seconds, unless a name ends in `_s`."""

    def __init__(self, folder: Path, length: float) -> None:
        self.record, self.length = Record(folder), length
        self._experiment = yaml.safe_load((folder / "experiment.yaml").read_bytes())
        self.second_s = parse_time(self._experiment["traffic"][0]["duration"]) / length

    @property
    def remap_delay_s(self) -> float:
        return parse_time(self._experiment["transport"]["params"]["remap_delay"])

    def flows(self, entry: str | None = None) -> list[str]:
        return [flow.name for flow in self.record.result.flows if entry in (None, flow.group)]

    def _progress(self, flows: list[str]) -> Progress:
        progress = Progress(self.record.head.sample_s)
        for event in self.record.all(Placed):
            if event.flow in flows:
                progress.add(event)
        return progress

    def _mean_bps(self, progress: Progress, start: float, end: float) -> float:
        start_s, end_s = start * self.second_s, end * self.second_s
        return 8 * (progress.bytes_at(end_s) - progress.bytes_at(start_s)) / (end_s - start_s)

    def goodput_bps(self, start: float, end: float, flows: list[str]) -> float:
        """It stops one sample short, since the sample that spans `end` also holds what happened next."""
        early = min(self.record.head.sample_s / self.second_s, (end - start) / 2)
        return self._mean_bps(self._progress(flows), start, end - early)

    def goodput_curve(self, flows: list[str]) -> Curve:
        """In intervals as short as the receivers' samples allow."""
        intervals = min(max(int(self.length * self.second_s / self.record.head.sample_s), 1), MAX_INTERVALS)
        edges = [self.length * index / intervals for index in range(intervals + 1)]
        progress = self._progress(flows)
        curve = [(start, self._mean_bps(progress, start, end)) for start, end in pairwise(edges)]
        return [*curve, (self.length, curve[-1][1])]

    def unsettled_s(self, start: float, end: float) -> float:
        """How long after `start` goodput was last under 90% of its mean in the second half of that stretch."""
        middle = (start + end) / 2
        settled_bps = self.goodput_bps(middle, end, self.flows())
        dips = [
            until
            for (since, rate_bps), (until, _) in pairwise(self.goodput_curve(self.flows()))
            if start < until and since < middle and rate_bps < 0.9 * settled_bps
        ]
        return (max(dips, default=start) - start) * self.second_s

    def link_curve(self, node: str, peer: str) -> Curve:
        """The share of that direction's rate that was in use."""
        fabric = self.record.fabric
        wire = fabric.wire(node, peer)
        index = [each for link in fabric.links for each in (link, fabric.reverse(link))].index(wire)
        return [
            (each.since_s / self.second_s, 8 * each.bytes[index] / (each.t - each.since_s) / wire.rate_bps)
            for each in self.record.all(LinksSampled)
            if each.since_s < each.t <= self.length * self.second_s
        ]

    def link_use(self, start: float, end: float, node: str, peer: str) -> float | None:
        shares = [share for since, share in self.link_curve(node, peer) if start <= since < end]
        return sum(shares) / len(shares) if shares else None

    def active(self, flow: str, spine: str) -> list[Span]:
        """When the flow's path through that spine was in its active set."""
        states = PathStates(self.record)
        result = states.flows[flow]
        ev = next(ev for ev in range(states.number(result)) if spine in states.switches(result, ev))
        return [
            Span(span.start / self.second_s, span.end / self.second_s, span.tone)
            for span in states.spans(flow, ev)
            if span.tone == "good"
        ]

    def active_share(self, start: float, end: float, flow: str, spine: str) -> float:
        overlaps = (min(span.end, end) - max(span.start, start) for span in self.active(flow, spine))
        return sum(max(overlap, 0) for overlap in overlaps) / (end - start)


def timeline(experiment: str, point: PointResult) -> Timeline:
    assert point.folder is not None
    return _timeline(point.folder, PAPER_SECONDS[experiment], point.folder.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _timeline(folder: Path, length: float, written_ns: int) -> Timeline:
    return Timeline(folder, length)


@dataclass(frozen=True)
class Traced(Reading):
    """A reading that the result does not hold, so it is taken from the event log. `metric` describes it."""

    take: Callable[[Timeline], float | None] = field(compare=False)

    def of_point(self, point: PointResult) -> float | None:
        return self.take(timeline(self.experiment, point))


def goodput(
    experiment: str, start: float, end: float, entry: str | None = None, label: str = DEPLOYED
) -> Traced:
    """Of one traffic entry, or of all."""
    return Traced(
        experiment,
        (label,),
        f"goodput of {entry or 'all'} over {start:g}-{end:g}",
        lambda run: run.goodput_bps(start, end, run.flows(entry)),
    )
