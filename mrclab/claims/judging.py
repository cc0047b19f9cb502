"""What a claim is, and how its verdict follows from its thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from mrclab.claims.figures import Evidence, Figure, NotMeasuredError, Reading
from mrclab.claims.tuning import TUNED, TUNING
from mrclab.inputs.units import format_rate, format_time

Unit = Literal["share", "ratio", "count", "s", "bps"]
Verdict = Literal["holds", "does not hold", "depends on size", "not measured"]
Basis = Literal["measured", "modelled", "arithmetic", "follows from a setting"]

_FORMATS: dict[Unit, Callable[[float], str]] = {
    "share": lambda value: f"{100 * value:.4g}%" if value >= 1 else f"{100 * value:.3g}%",
    "ratio": lambda value: f"{value:.3f}".rstrip("0").rstrip(".") + "x",
    "count": lambda value: f"{value:,.0f}",
    "s": lambda value: "-" * (value < 0) + format_time(abs(value)),
    "bps": format_rate,
}


def show(value: float, unit: Unit) -> str:
    return _FORMATS[unit](value)


@dataclass(frozen=True)
class Measure:
    """A figure and its threshold. With no limits, it is there to compare with and decides nothing."""

    what: str
    figure: Figure
    unit: Unit
    low: float | None = None
    high: float | None = None
    strict: bool = False  # the limit itself does not pass

    @property
    def decides(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def threshold(self) -> str:
        low, high = (None if limit is None else show(limit, self.unit) for limit in (self.low, self.high))
        if low and high:
            return low if low == high else f"{low} to {high}"
        if low:
            return f"{'over' if self.strict else 'at least'} {low}"
        return f"{'under' if self.strict else 'at most'} {high}" if high else ""

    def allows(self, value: float) -> bool:
        if self.strict and value in (self.low, self.high):
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


@dataclass(frozen=True)
class Source:
    kind: Literal["MRC paper", "Meta", "press"]
    citation: str


@dataclass(frozen=True)
class Claim:
    name: str
    text: str
    source: Source
    measures: tuple[Measure, ...]
    note: str = ""  # what a reader needs in order to weigh the verdict
    basis: Basis = "measured"

    @property
    def readings(self) -> list[Reading]:
        return [reading for measure in self.measures for reading in measure.figure.readings()]

    @property
    def experiments(self) -> list[str]:
        """Each after the one that chooses its settings, if there is one."""
        names = [reading.experiment for reading in self.readings]
        return list(dict.fromkeys([*(TUNING for name in names if name in TUNED), *names]))


@dataclass(frozen=True)
class Measured:
    measure: Measure
    value: float | None
    cause: str | None = None  # why there is no value

    @property
    def met(self) -> bool | None:
        return self.measure.allows(self.value) if self.value is not None and self.measure.decides else None

    @property
    def shown(self) -> str:
        return "failed" if self.value is None else show(self.value, self.measure.unit)


@dataclass(frozen=True)
class Finding:
    """At one scale."""

    claim: Claim
    figures: tuple[Measured, ...]

    @property
    def deciding(self) -> list[Measured]:
        return [figure for figure in self.figures if figure.measure.decides]

    @property
    def verdict(self) -> Verdict:
        met = [figure.met for figure in self.deciding]
        return "does not hold" if False in met else "not measured" if None in met else "holds"


@dataclass(frozen=True)
class Outcome:
    claim: Claim
    findings: Mapping[str, Finding]  # by scale

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.findings.values()}
        if "not measured" in verdicts:
            return "not measured"
        return verdicts.pop() if len(verdicts) == 1 else "depends on size"


def take(measure: Measure, evidence: Evidence) -> Measured:
    try:
        return Measured(measure, measure.figure.value(evidence))
    except NotMeasuredError as error:
        return Measured(measure, None, str(error))


def judge(claim: Claim, evidence: Evidence) -> Finding:
    return Finding(claim, tuple(take(measure, evidence) for measure in claim.measures))
