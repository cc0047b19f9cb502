"""The page of a sweep, from its sweep.json and sweep.csv."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mrclab.errors import InputError, suggest
from mrclab.inputs.units import base_unit_of, is_quantity, parse_quantity
from mrclab.report.claims import evidence_of
from mrclab.report.content import Axis, Bar, Bars, Block, Chart, Page, Plot, Row, Section, Series, Table
from mrclab.report.naming import key_words, metric_words, shown, unit_of
from mrclab.report.words import count, sentence

SLOWEST_FLOW, EACH_ENTRY = "flows.goodput_bps.min", "traffic.*.goodput_bps"
USUAL = (
    "seconds",
    SLOWEST_FLOW,
    EACH_ENTRY,
    "jobs.*.step_max_s",
    "programs.*.step_max_s",
    "jobs.*.gpu_hours_lost",
    "faults.*.goodput_kept",
    "flows.retransmits.sum",
    "flows.evictions.sum",
    "pfc.pauses",
    "traffic.*.efficiency",
    "traffic.*.slowdown_p99",
)
MAX_CHARTS, MAX_ENTRIES, MAX_BARS, MAX_LINES, MAX_TICKS, MAX_FAILURES, MAX_NAMED = 10, 4, 48, 8, 16, 20, 4
LEAST_GAP = 0.04  # of the axis, between two swept values. If they lie closer, they are spaced evenly
CAPTION = "The median over the seeds, with a line from the least to the most."

Variant = tuple[str, ...]
Point = Mapping[str, Any]  # as in sweep.json


class Figures(NamedTuple):
    """Of one metric of one variant."""

    seeds: int  # that gave a figure
    of: int
    median: float | None
    spread: tuple[float, float]

    @property
    def shortfall(self) -> str:
        return f"{self.seeds} of {self.of}" * (self.seeds < self.of)


Measured = dict[Variant, Figures]


def _read(table: str, points: int) -> tuple[list[str], dict[str, Measured]]:
    metrics: defaultdict[str, Measured] = defaultdict(dict)
    headings, *rows = csv.reader(io.StringIO(table, newline=""))
    of = points * len({row[-8] for row in rows}) // len(rows)
    for *values, metric, seeds, _, median, _, _, least, most in rows:
        variant = tuple(re.sub(r"^'(?=\s*[-=+@])", "", value) for value in values)
        spread = float(least or 0), float(most or 0)
        metrics[metric][variant] = Figures(int(seeds), of, float(median) if median else None, spread)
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
            f"{key_words(key)} {part}" if is_quantity(part) or part in ("true", "false", "none") else part
            for key, part in zip(keys, parts, strict=True)
        )

    short = len({name(variant, True) for variant in variants}) == len(set(variants))
    return {variant: name(variant, short) or "all seeds" for variant in variants}


def _axis(key: str, values: Sequence[str]) -> Axis:
    """Of a key whose values are all quantities."""
    return Axis(key_words(key), base_unit_of(max(values, key=parse_quantity)))


def _rows(keys: Sequence[str], y: Axis, measured: Measured) -> Iterator[Row]:
    columns = list(zip(*measured, strict=True))
    numeric = [all(map(is_quantity, column)) for column in columns]
    names = (
        _axis(key, each).heading if is_number else key_words(key)
        for key, each, is_number in zip(keys, columns, numeric, strict=True)
    )
    yield [*names, y.heading, "min", "max", "seeds measured", "seeds"]
    for variant, each in measured.items():
        values = (
            parse_quantity(v) if is_number else v for v, is_number in zip(variant, numeric, strict=True)
        )
        yield [*values, each.median, *(each.spread if each.seeds else (None, None)), each.seeds, each.of]


def _lines(keys: Sequence[str], along: int, measured: Measured) -> tuple[Axis, list[Series]]:
    values = sorted({variant[along] for variant in measured}, key=parse_quantity)
    places, across = list(map(parse_quantity, values)), _axis(keys[along], values)
    if len(values) <= MAX_TICKS and min(b - a for a, b in pairwise(places)) < LEAST_GAP * (
        places[-1] - places[0]
    ):
        places, across = list(range(len(values))), across._replace(ticks=values)
    lines: defaultdict[Variant, dict[float, Figures]] = defaultdict(dict)
    for variant, figures in measured.items():
        lines[variant[:along] + variant[along + 1 :]][places[values.index(variant[along])]] = figures
    names, series = _names([*keys[:along], *keys[along + 1 :]], list(lines)), []
    for rest, line in lines.items():
        xs = sorted(line)
        medians = [float("nan") if (median := line[x].median) is None else median for x in xs]
        spreads = [line[x].spread if line[x].seeds else (y, y) for x, y in zip(xs, medians, strict=True)]
        series.append(Series(names[rest], xs, medians, spreads, notes=[line[x].shortfall for x in xs]))
    return across, series


def _bar(name: str, metric: str, each: Figures) -> Bar:
    if each.median is None:
        return Bar(name, None, f"no result: {each.shortfall} seeds")
    text = shown(metric, each.median) + f" ({each.shortfall} seeds)" * bool(each.shortfall)
    return Bar(name, each.median, text, each.spread, missed=bool(each.shortfall))


def _title(metric: str) -> str:
    """A name of the user's keeps its case."""
    words = metric_words(metric)
    return words if ": " in words else sentence(words)[:-1]


def _chart(keys: Sequence[str], metric: str, measured: Measured) -> Chart:
    """Lines along the numeric key with the most values, if there is one; otherwise a bar per variant."""
    name, axis = re.sub(r"[^\w.-]", "_", metric), Axis(metric_words(metric), unit_of(metric))
    title, caption = _title(metric), CAPTION
    if short := next((each.shortfall for each in measured.values() if each.shortfall), None):
        caption += f" '{short}' means that only so many seeds gave a figure. Those that survive may flatter a variant."

    def data() -> Iterator[Row]:
        return _rows(keys, axis, measured)

    columns = [set(column) for column in zip(*measured, strict=True)]
    numeric = [i for i, column in enumerate(columns) if len(column) > 2 and all(map(is_quantity, column))]
    along = max(numeric, key=lambda index: len(columns[index]), default=None)
    if along is not None and len(measured) <= MAX_LINES * len(columns[along]):
        across, series = _lines(keys, along, measured)
        caption += " Series stand side by side, so that their ranges show." * (len(series) > 1)
        return Plot(name, title, caption, across, axis, series, "points", data=data)
    names = _names(keys, list(measured))
    bars = [_bar(names[variant], metric, each) for variant, each in measured.items()]
    caption += f" The first {MAX_BARS} of {len(bars):,} variants: the CSV has them all." * (
        len(bars) > MAX_BARS
    )
    return Bars(name, title, caption, axis, bars[:MAX_BARS], data)


def _lead(keys: Sequence[str], metrics: Mapping[str, Measured], told: Sequence[str]) -> Iterator[str]:
    """A variant that lost some of its seeds is not ranked, since the survivors are the lucky ones."""
    names = _names(keys, list(metrics["seconds"]))
    short = {variant: each.shortfall for variant, each in metrics["seconds"].items() if each.shortfall}
    among = " Only variants with all their seeds count." * bool(short)
    for metric in told:
        known = {
            v: each.median
            for v, each in metrics[metric].items()
            if each.median is not None and not each.shortfall
        }
        if len({shown(metric, median) for median in known.values()}) > 1:
            low, high = (pick(known, key=known.__getitem__) for pick in (min, max))
            yield (
                f"{_title(metric)} ranged from {shown(metric, known[low])} ({names[low]}) "
                f"to {shown(metric, known[high])} ({names[high]}), in medians over the seeds.{among}"
            )
    if short:
        listed = [f"{shortfall} for {names[variant]}" for variant, shortfall in short.items()]
        more = f"; and {count(len(listed) - MAX_NAMED, 'more variant')} fell short" * (
            len(listed) > MAX_NAMED
        )
        yield f"Not every seed finished. Those that did: {'; '.join(listed[:MAX_NAMED])}{more}."


def _usual(metrics: Mapping[str, Measured]) -> list[str]:
    """With a few entries, the slowest flow of all would say nothing of the others."""
    entries = sum(fnmatchcase(metric, EACH_ENTRY) for metric in metrics)
    left_out = EACH_ENTRY if not 1 < entries <= MAX_ENTRIES else SLOWEST_FLOW
    usual = []
    for pattern in USUAL:
        found = [
            metric
            for metric, measured in metrics.items()
            if fnmatchcase(metric, pattern) and any(any(each.spread) for each in measured.values())
        ]
        usual += found[:MAX_ENTRIES] * (pattern != left_out)
    return usual


def _alerts(points: Sequence[Point], metrics: Mapping[str, Measured]) -> Iterator[str]:
    statuses, total = Counter(point["status"] for point in points), count(len(points), "point")
    if any(each.seeds and not each.spread[0] for each in metrics.get("valid", {}).values()):
        yield "Some points are not valid: the emulator fell behind. See `valid` in points.csv."
    if statuses["pending"]:
        yield f"This sweep is unfinished: {statuses['pending']:,} of {total} have yet to run."
    if failures := len(points) - statuses["passed"] - statuses["pending"]:
        yield f"{failures:,} of {total} failed or missed an expectation."


def _failures(points: Sequence[Point]) -> list[Block]:
    rows = [
        [
            ", ".join(map(str, point["values"].values())),
            str(point["seed"]),
            point["status"],
            point["cause"] or "",
        ]
        for point in points
        if point["status"] not in ("passed", "pending")
    ]
    caption = "A point that missed an expectation still counts in the charts; one that failed does not. points.csv has all."
    return [Table(["Variant", ">Seed", "Status", "Cause"], rows[:MAX_FAILURES], caption)] if rows else []


def page_of(
    name: str,
    description: str,
    points: Sequence[Point],
    table: str,
    wanted: Sequence[str] = (),
    claims: Sequence[Block] = (),
) -> Page:
    """`table` is the text of sweep.csv."""
    keys, metrics = _read(table, len(points))
    for metric in wanted:
        if metric not in metrics:
            raise InputError(f"--metric {metric}: this sweep has no such metric. {suggest(metric, metrics)}")
    usual = _usual(metrics)
    told = wanted or [each for each in usual if re.search(r"^seconds|goodput_bps|gpu_hours_lost", each)]
    variants, is_model = len(metrics["seconds"]), "model.error" in metrics
    is_short = any(each.shortfall for metric in wanted or usual for each in metrics[metric].values())
    lead = [
        "Points on the flow engine are a model's: fluids, with constants measured from packets."
    ] * is_model
    return Page(
        name,
        f"A sweep of {count(variants, 'variant')} with {count(len(points) // variants, 'seed')} each. {description}",
        list(_alerts(points, metrics)),
        [*lead, *_lead(keys, metrics, told)],
        [
            Section("What the claims take from it", claims),
            Section("Results", [_chart(keys, each, metrics[each]) for each in wanted or usual[:MAX_CHARTS]]),
            Section("Failures", _failures(points)),
        ],
        stamp="; ".join(["a fluid model's figures"] * is_model + ["n of m: the seeds measured"] * is_short),
    )


def sweep_page(folder: Path, wanted: Sequence[str] = ()) -> Page:
    manifest = json.loads((folder / "sweep.json").read_bytes())
    table = (folder / "sweep.csv").read_bytes().decode("utf-8-sig")
    description = manifest["description"] or ""
    return page_of(manifest["name"], description, manifest["points"], table, wanted, evidence_of(folder))
