"""Charts of flows' slowdown by their size, and of packets' latency."""

from collections.abc import Iterator

from mrclab.inputs.units import format_size
from mrclab.report.content import Axis, Plot, Series
from mrclab.report.record import Record
from mrclab.report.words import count
from mrclab.results.events import LatencySampled
from mrclab.results.result import Result

MAX_CHARTS = 4
MAX_POINTS = 400


def slowdown_charts(result: Result) -> Iterator[Plot]:
    entries = [entry for entry in result.traffic if len(entry.slowdown_by_size) > 1]
    for number, entry in enumerate(entries[:MAX_CHARTS], 1):
        bins = entry.slowdown_by_size
        series = []
        for label, values in (
            ("median", [each.p50 for each in bins]),
            ("99th percentile", [each.p99 for each in bins]),
        ):
            points = {place: value for place, value in enumerate(values) if value is not None}
            series += [Series(label, list(points), list(points.values()))] if points else []
        caption = (
            "A flow's time to complete, over the least that it needs on an idle fabric. "
            f"Each point is of at least {count(min(each.flows for each in bins), 'flow')}."
        )
        if any(each.p99 is None for each in bins):
            caption += " A point is missing where it falls on a flow that never completed."
        sizes = Axis("largest flow in the bin", ticks=[format_size(each.up_to_bytes) for each in bins])
        if series:
            yield Plot(
                f"slowdown-{number}",
                f"{entry.name}: slowdown by size",
                caption,
                sizes,
                Axis("slowdown", "ratio"),
                series,
                "points",
            )


def latency_charts(record: Record) -> Iterator[Plot]:
    for event in record.all(LatencySampled)[-1:]:
        if seconds := event.seconds:
            ranks = sorted({*range(0, len(seconds), 1 + len(seconds) // MAX_POINTS), len(seconds) - 1})
            series = Series(
                "data packets",
                [seconds[rank] for rank in ranks],
                [(rank + 1) / len(seconds) for rank in ranks],
            )
            caption = (
                f"From port to port, for a sample of {count(len(seconds), 'packet')} that arrived whole."
            )
            yield Plot(
                "latency",
                "Packet latency",
                caption,
                Axis("latency", "s"),
                Axis("packets", "share"),
                [series],
                "steps",
            )
