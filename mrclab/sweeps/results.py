"""What a sweep found, per point and per variant."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from mrclab.results.result import Result
from mrclab.sweeps.axes import Label
from mrclab.sweeps.grid import Point
from mrclab.sweeps.metrics import gather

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
