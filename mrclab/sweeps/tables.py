"""sweep.csv and points.csv."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

from mrclab.sweeps.results import SweepResult


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # or a spreadsheet would run it as a formula
    return value


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def sweep_csv(sweep: SweepResult) -> str:
    def rows() -> Iterator[Sequence[object]]:
        yield [*sweep.keys, "metric", "n", "failed", "median", "q1", "q3", "min", "max"]
        metrics = sweep.metrics or ["seconds"]  # a variant with no result still has a row
        for variant in sweep.variants:
            for name in metrics:
                n, *spread = astuple(variant.metrics[name]) if name in variant.metrics else (0, *[None] * 5)
                yield [*variant.values.values(), name, n, variant.failed, *spread]

    return _csv(rows())


def points_csv(sweep: SweepResult) -> str:
    def rows() -> Iterator[Sequence[object]]:
        metrics = sweep.metrics
        yield [*sweep.keys, "seed", "status", "cause", "folder", *metrics]
        for point in sweep.points:
            folder = point.folder and f"points/{point.folder.name}"
            numbers = map(point.metrics.get, metrics)
            yield [*point.values.values(), point.seed, point.status, point.cause, folder, *numbers]

    return _csv(rows())
