"""sweep.csv and points.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from mrclab.report.spreadsheet import csv_text
from mrclab.sweeps.results import SweepResult


def sweep_csv(sweep: SweepResult) -> str:
    def rows() -> Iterator[Sequence[object]]:
        yield [*sweep.keys, "metric", "n", "failed", "median", "q1", "q3", "min", "max"]
        metrics = sweep.metrics or ["seconds"]  # a variant with no result still has a row
        for variant in sweep.variants:
            for name in metrics:
                n, *spread = astuple(variant.metrics[name]) if name in variant.metrics else (0, *[None] * 5)
                yield [*variant.values.values(), name, n, variant.failed, *spread]

    return csv_text(rows())


def points_csv(sweep: SweepResult) -> str:
    def rows() -> Iterator[Sequence[object]]:
        metrics = sweep.metrics
        yield [*sweep.keys, "seed", "status", "cause", "folder", *metrics]
        for point in sweep.points:
            folder = point.folder and f"points/{point.folder.name}"
            numbers = map(point.metrics.get, metrics)
            yield [*point.values.values(), point.seed, point.status, point.cause, folder, *numbers]

    return csv_text(rows())
