"""The page of a sweep, from its sweep.json and sweep.csv."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from mrclab.errors import InputError, suggest
from mrclab.inputs.units import parse_quantity
from mrclab.report.content import Axis, Bar, Bars, Chart, Page, Plot, Section, Series, Table, Unit
from mrclab.report.words import count
from mrclab.spec.expect import show

USUAL = {
    "seconds": "Time",
    "flows.goodput_bps.min": "Goodput of the slowest flow",
    "jobs.*.step_max_s": "Slowest step",
    "jobs.*.gpu_hours_lost": "GPU-hours lost",
    "faults.*.goodput_kept": "Goodput kept",
    "flows.retransmits.sum": "Packets resent",
    "flows.evictions.sum": "Paths evicted",
}
MAX_CHARTS, MAX_BARS, MAX_LINES, MAX_TICKS, MAX_FAILURES = 8, 48, 8, 16, 20
CAPTION = "The median over the seeds, with a line from the least to the most."

Variant = tuple[str, ...]


class Figures(NamedTuple):
    median: float
    spread: tuple[float, float]


Measured = dict[Variant, Figures | None]


def _read(folder: Path) -> tuple[list[str], dict[str, Measured]]:
    metrics: defaultdict[str, Measured] = defaultdict(dict)
    with (folder / "sweep.csv").open(encoding="utf-8-sig", newline="") as file:
        headings, *rows = csv.reader(file)
    for *values, metric, _, _, median, _, _, least, most in rows:
        variant = tuple(re.sub(r"^'(?=\s*[-=+@])", "", value) for value in values)
        metrics[metric][variant] = Figures(float(median), (float(least), float(most))) if median else None
    return headings[:-8], metrics


def _short(value: str) -> str:
    """A swept mapping goes by the name that it starts with."""
    return (
        named[1] if (named := re.match(r"\[?\{name: ([^,}]+)", value)) else "none" if value == "[]" else value
    )


def _names(keys: Sequence[str], variants: Sequence[Variant]) -> dict[Variant, str]:
    def name(variant: Variant, short: bool) -> str:
        parts = [_short(value) if short else value for value in variant]
        return ", ".join(
            f"{key.rpartition('.')[2]} {part}"
            if _is_number(part) or part in ("true", "false", "none")
            else part
            for key, part in zip(keys, parts, strict=True)
        )

    short = len({name(variant, True) for variant in variants}) == len(set(variants))
    return {variant: name(variant, short) or "all seeds" for variant in variants}


def _is_number(value: str) -> bool:
    try:
        parse_quantity(value)
    except InputError:
        return False
    return True


def _stem(metric: str) -> str:
    return re.sub(r"^(flows\..*)\.(min|median|max|sum)$", r"\1", metric)


def _unit(metric: str) -> Unit:
    endings: dict[Unit, tuple[str, ...]] = {
        "bps": ("_bps",),
        "s": ("_s", "seconds"),
        "bytes": ("bytes",),
        "share": ("_kept", "_regained", "_share", "_imbalance"),
    }
    return next((unit for unit, ends in endings.items() if _stem(metric).endswith(ends)), "ratio")


def _shown(metric: str, value: float) -> str:
    return f"{value:.1%}" if _unit(metric) == "share" else show(_stem(metric), value)


def _chart(keys: Sequence[str], metric: str, title: str, measured: Measured) -> Chart:
    """Lines along the numeric key with the most values, if there is one; otherwise a bar per variant."""
    name, axis = (
        re.sub(r"[^\w.-]", "_", metric),
        Axis("time" if metric == "seconds" else metric, _unit(metric)),
    )
    columns = [list(dict.fromkeys(column)) for column in zip(*measured, strict=True)]
    numeric = [i for i, column in enumerate(columns) if len(column) > 2 and all(map(_is_number, column))]
    along = max(numeric, key=lambda index: len(columns[index]), default=None)
    if along is not None and len(measured) <= MAX_LINES * len(columns[along]):
        ticks = sorted(columns[along], key=parse_quantity)
        lines: defaultdict[Variant, dict[float, Figures]] = defaultdict(dict)
        for variant, figures in measured.items():
            line = lines[variant[:along] + variant[along + 1 :]]
            if figures:
                value = variant[along]
                line[ticks.index(value) if len(ticks) <= MAX_TICKS else parse_quantity(value)] = figures
        names = _names([*keys[:along], *keys[along + 1 :]], list(lines))
        series = [
            Series(
                names[rest], xs := sorted(line), [line[x].median for x in xs], [line[x].spread for x in xs]
            )
            for rest, line in lines.items()
        ]
        across = Axis(keys[along], "ratio", None, ticks if len(ticks) <= MAX_TICKS else ())
        spacing = " The swept values are spaced evenly, not to scale." * bool(across.ticks)
        return Plot(name, title, CAPTION + spacing, across, axis, series, "points")
    names = _names(keys, list(measured))
    bars = [
        Bar(names[variant], each.median, _shown(metric, each.median), each.spread)
        if each
        else Bar(names[variant], None, "no result")
        for variant, each in measured.items()
    ]
    more = f" The first {MAX_BARS} of {len(bars):,} variants: sweep.csv has them all." * (
        len(bars) > MAX_BARS
    )
    return Bars(name, title, CAPTION + more, axis, bars[:MAX_BARS])


def _lead(keys: Sequence[str], metrics: dict[str, Measured]) -> list[str]:
    told = []
    for metric in ("seconds", "flows.goodput_bps.min"):
        known = {variant: each.median for variant, each in metrics.get(metric, {}).items() if each}
        if len(set(known.values())) > 1:
            names = _names(keys, list(known))
            low, high = (pick(known, key=known.__getitem__) for pick in (min, max))
            told.append(
                f"{USUAL[metric]} ranged from {_shown(metric, known[low])} ({names[low]}) "
                f"to {_shown(metric, known[high])} ({names[high]}), in medians over the seeds."
            )
    return told


def sweep_page(folder: Path, wanted: Sequence[str] = ()) -> Page:
    manifest = json.loads((folder / "sweep.json").read_bytes())
    keys, metrics = _read(folder)
    for metric in wanted:
        if metric not in metrics:
            raise InputError(f"--metric {metric}: this sweep has no such metric. {suggest(metric, metrics)}")
    usual = {
        metric: f"{title}: {metric.split('.')[1]}" if "*" in pattern else title
        for pattern, title in USUAL.items()
        for metric, measured in metrics.items()
        if fnmatchcase(metric, pattern) and any(each and each.spread[1] for each in measured.values())
    }
    titles = {metric: usual.get(metric, metric) for metric in wanted or list(usual)[:MAX_CHARTS]}
    points = manifest["points"]
    failures = [point for point in points if point["status"] not in ("passed", "pending")]
    alerts = []
    if any(each and not each.spread[0] for each in metrics.get("valid", {}).values()):
        alerts.append("Some points are not valid: the emulator fell behind. See `valid` in points.csv.")
    if pending := sum(point["status"] == "pending" for point in points):
        alerts.append(
            f"This sweep is unfinished: {pending:,} of {count(len(points), 'point')} have yet to run."
        )
    if failures:
        alerts.append(f"{len(failures):,} of {count(len(points), 'point')} failed or missed an expectation.")
    rows = [
        [
            ", ".join(map(str, point["values"].values())),
            str(point["seed"]),
            point["status"],
            point["cause"] or "",
        ]
        for point in failures[:MAX_FAILURES]
    ]
    caption = "A point that missed an expectation still counts in the charts; one that failed does not. points.csv has all."
    variants = len(next(iter(metrics.values())))
    return Page(
        manifest["name"],
        f"A sweep of {count(variants, 'variant')} with {count(len(points) // variants, 'seed')} each. "
        + (manifest["description"] or ""),
        alerts,
        _lead(keys, metrics),
        [
            Section(
                "Results", [_chart(keys, metric, title, metrics[metric]) for metric, title in titles.items()]
            ),
            Section(
                "Failures", [Table(["Variant", ">Seed", "Status", "Cause"], rows, caption)] if rows else []
            ),
        ],
    )
