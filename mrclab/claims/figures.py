"""Figures as formulas over sweeps, so that a claim can say what it will measure before anything has run."""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from mrclab.fabric.sizing import Sizing, size_fabric
from mrclab.sweeps.axes import Label
from mrclab.sweeps.results import SweepResult, VariantResult

Evidence = Mapping[str, SweepResult]  # by the experiment's name under claims/


class NotMeasuredError(Exception):
    """A figure has no value. The message says why."""


def short_label(label: Label) -> str:
    """A swept mapping, or a list of them, goes by the name that it starts with."""
    if named := re.match(r"\[?\{name: ([^,}]+)", text := str(label)):
        return named[1]
    return "none" if text == "[]" else text.lower() if isinstance(label, bool) else text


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
    labels: tuple[str, ...]  # the variant's short labels, in the order of the experiment's `sweep:`
    metric: str

    def variant(self, evidence: Evidence) -> VariantResult:
        for variant in evidence[self.experiment].variants:
            if tuple(map(short_label, variant.values.values())) == self.labels:
                return variant
        raise NotMeasuredError(f"{self._place} is not in the sweep")

    def value(self, evidence: Evidence) -> float:
        variant = self.variant(evidence)
        # The median of the seeds that survived would flatter the variant.
        for point in variant.points:
            if not point.measured:
                raise NotMeasuredError(f"{self._place}, seed {point.seed}: {point.cause or point.status}")
            if self.metric not in point.metrics:
                raise NotMeasuredError(f"{self._place}, seed {point.seed}: it has no {self.metric}")
        return variant.metrics[self.metric].median

    def readings(self) -> Iterator["Reading"]:
        yield self

    @property
    def _place(self) -> str:
        return ", ".join([f"claims/{self.experiment}", *self.labels])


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


def read(experiment: str, *labels: str) -> Callable[[str], Reading]:
    """`read("planes", "4")("seconds")` is the time that claims/planes took on four planes."""
    return lambda metric: Reading(experiment, labels, metric)


def _ratio(top: float, bottom: float) -> float:
    if not bottom:
        raise NotMeasuredError("the figure that it is compared with is zero")
    return top / bottom
