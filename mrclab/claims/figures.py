"""Figures as formulas over sweeps, so that a claim can say what it will measure before anything has run."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import median

from mrclab.fabric.sizing import Sizing, size_fabric
from mrclab.sweeps.axes import Label
from mrclab.sweeps.results import PointResult, SweepResult, VariantResult

Evidence = Mapping[str, SweepResult]  # by the experiment's name under claims/
# A variant's short labels, in the order of the experiment's `sweep:`. A number is a place in that key's list,
# for a value that differs between the scales.
Labels = tuple[str | int, ...]


class NotMeasuredError(Exception):
    """A figure has no value. The message says why."""


def short_label(label: Label) -> str:
    """A swept mapping, or a list of them, goes by its first value."""
    if first := re.match(r"\[?\{\w+: ([^,}]+)", text := str(label)):
        return first[1]
    return "none" if text == "[]" else text.lower() if isinstance(label, bool) else text


def labels_of(variant: VariantResult) -> tuple[str, ...]:
    return tuple(map(short_label, variant.values.values()))


def total_goodput_bps(variant: VariantResult) -> float:
    """Of all its flows together, as the median over the seeds. A variant that failed on any seed has none."""
    if not all(point.measured for point in variant.points):
        return 0.0
    return median(8 * each.metrics["flows.bytes.sum"] / each.metrics["seconds"] for each in variant.points)


def find_variant(sweep: SweepResult, labels: Labels) -> VariantResult | None:
    """Variants that share their short labels are settings of one transport, which is given its best."""
    axes = [list(dict.fromkeys(axis)) for axis in zip(*map(labels_of, sweep.variants), strict=True)]
    try:
        wanted = tuple(axes[at][each] if isinstance(each, int) else each for at, each in enumerate(labels))
    except IndexError:
        return None
    settings = [variant for variant in sweep.variants if labels_of(variant) == wanted]
    return max(settings, key=total_goodput_bps) if len(settings) > 1 else next(iter(settings), None)


class Figure(ABC):
    @abstractmethod
    def value(self, evidence: Evidence) -> float: ...

    def readings(self) -> Iterator["Reading"]:
        return iter(())

    def __truediv__(self, other: "Figure") -> "Figure":
        return Formula(_ratio, (self, other))

    def __sub__(self, other: "Figure") -> "Figure":
        return Formula(operator.sub, (self, other))

    def per(self, amount: float) -> "Figure":
        return Formula(lambda value: value / amount, (self,))


@dataclass(frozen=True)
class Reading(Figure):
    """The median of a metric over the seeds of one variant."""

    experiment: str
    labels: Labels
    metric: str

    def variant(self, evidence: Evidence) -> VariantResult:
        if (variant := find_variant(evidence[self.experiment], self.labels)) is None:
            raise NotMeasuredError(f"{self._place(self.labels)} is not in the sweep")
        return variant

    def of_point(self, point: PointResult) -> float | None:
        return point.metrics.get(self.metric)

    def by_seed(self, evidence: Evidence) -> list[tuple[float, PointResult]]:
        variant, values = self.variant(evidence), []
        # The median of the seeds that survived would flatter the variant.
        for point in variant.points:
            place = f"{self._place(labels_of(variant))}, seed {point.seed}"
            if not point.measured:
                raise NotMeasuredError(f"{place}: {point.cause or point.status}")
            if (value := self.of_point(point)) is None:
                raise NotMeasuredError(f"{place}: it has no {self.metric}")
            values.append((value, point))
        return values

    def value(self, evidence: Evidence) -> float:
        return median(value for value, _ in self.by_seed(evidence))

    def readings(self) -> Iterator["Reading"]:
        yield self

    def _place(self, labels: Labels) -> str:
        return ", ".join([f"claims/{self.experiment}", *map(str, labels)])


@dataclass(frozen=True)
class Formula(Figure):
    function: Callable[..., float]
    operands: tuple[Figure, ...]

    def value(self, evidence: Evidence) -> float:
        return self.function(*(operand.value(evidence) for operand in self.operands))

    def readings(self) -> Iterator[Reading]:
        for operand in self.operands:
            yield from operand.readings()


@dataclass(frozen=True)
class Sized(Figure):
    """From `mrclab size`, for 51.2 Tb/s switches and 8 x 100G."""

    pick: Callable[[Sizing], float]

    def value(self, evidence: Evidence) -> float:
        return self.pick(size_fabric(switch_bps=51.2e12, nic_bps=800e9, planes=8))


def read(experiment: str, *labels: str | int) -> Callable[[str], Reading]:
    """`read("planes", "4")("seconds")` is the time that claims/planes took on four planes."""
    return lambda metric: Reading(experiment, labels, metric)


def _ratio(top: float, bottom: float) -> float:
    if not bottom:
        raise NotMeasuredError("the figure that it is compared with is zero")
    return top / bottom
