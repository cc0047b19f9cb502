"""What a sweep found, per point and per variant."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from mrclab.inputs.units import is_quantity, parse_quantity
from mrclab.results.frames import data_frame
from mrclab.results.result import Result
from mrclab.sweeps.axes import Label
from mrclab.sweeps.grid import Point
from mrclab.sweeps.metrics import gather

if TYPE_CHECKING:
    from pandas import DataFrame

Status = Literal["passed", "missed", "failed", "error", "pending"]


@dataclass(frozen=True)
class PointResult:
    values: dict[str, Label]  # of the swept keys but the seed
    seed: int
    status: Status
    cause: str | None = None
    folder: Path | None = None
    metrics: dict[str, float] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, point: Point, result: Result, folder: Path) -> "PointResult":
        misses = [f"{c.key}: wanted {c.expected}, found {c.found}" for c in result.checks if not c.met]
        failure = result.failure
        status: Status = "failed" if failure else "passed" if result.passed else "missed"
        cause = failure or "; ".join(misses) or None
        return cls(point.variant.values, point.seed, status, cause, folder, gather(result.plain()))

    @property
    def failed(self) -> bool:
        return self.status not in ("passed", "pending")

    @property
    def measured(self) -> bool:
        """Leaving out a missed expectation would flatter the variant. An unfinished transfer has no time to count."""
        return self.status in ("passed", "missed")


@dataclass(frozen=True)
class Spread:
    """One metric over a variant's seeds."""

    n: int
    median: float
    q1: float
    q3: float
    min: float
    max: float


@dataclass(frozen=True)
class VariantResult:
    values: dict[str, Label]
    points: list[PointResult] = field(repr=False)

    @property
    def failed(self) -> int:
        return sum(point.failed for point in self.points)

    @cached_property
    def metrics(self) -> dict[str, Spread]:
        samples: dict[str, list[float]] = {}
        for point in self.points:
            if point.measured:
                for name, value in point.metrics.items():
                    samples.setdefault(name, []).append(value)
        return {
            name: Spread(len(values), *np.quantile(values, (0.5, 0.25, 0.75, 0, 1)).tolist())
            for name, values in samples.items()
        }


def _numeric(values: dict[str, Label]) -> dict[str, Label]:
    """800us becomes 0.0008."""
    return {
        key: parse_quantity(v) if isinstance(v, str) and is_quantity(v) else v for key, v in values.items()
    }


@dataclass(frozen=True)
class SweepResult:
    name: str
    folder: Path | None
    variants: list[VariantResult]
    ran: int  # the points that this call ran; the others were already there

    @property
    def keys(self) -> list[str]:
        """The swept keys but the seed."""
        return list(self.variants[0].values)

    @property
    def points(self) -> list[PointResult]:
        return [point for variant in self.variants for point in variant.points]

    @property
    def metrics(self) -> list[str]:
        return list({name: None for point in self.points for name in point.metrics})

    @property
    def passed(self) -> bool:
        return all(point.status == "passed" for point in self.points)

    def frame(self, table: str = "points") -> "DataFrame":
        """For pandas: `points`, with a column for each metric, or `variants`, with a row for each."""
        points = [
            {
                **_numeric(each.values),
                "seed": each.seed,
                "status": each.status,
                "cause": each.cause,
                **each.metrics,
            }
            for each in self.points
        ]
        variants = [
            {**_numeric(variant.values), "metric": name, "failed": variant.failed, **asdict(spread)}
            for variant in self.variants
            for name, spread in variant.metrics.items()
        ]
        return data_frame({"points": points, "variants": variants}, table)

    def _repr_html_(self) -> str:
        from mrclab.report.html import to_fragment
        from mrclab.report.sweep import page_of
        from mrclab.sweeps.tables import sweep_csv

        return to_fragment(page_of(self.name, "", list(map(vars, self.points)), sweep_csv(self)))
