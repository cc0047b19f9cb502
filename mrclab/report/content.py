"""What a page is made of. A chart is data, so that one description gives its picture and its CSV."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import isclose
from typing import Literal, NamedTuple

from mrclab.inputs.units import base_unit_of, is_quantity, parse_quantity

Unit = Literal["s", "bps", "bytes", "share", "ratio", "count"]
Tone = Literal["good", "bad", "spare", "denied", "ahead", "fault", "event"]
Row = Sequence[object]


class Axis(NamedTuple):
    label: str
    unit: Unit = "count"
    limits: tuple[float, float] | None = None
    ticks: Sequence[str] = ()  # names for 0, 1, 2, ...

    @property
    def numbers(self) -> list[float]:
        """What the ticks stand for, if they are all quantities."""
        return list(map(parse_quantity, self.ticks)) if all(map(is_quantity, self.ticks)) else []

    @property
    def scale(self) -> str:
        """What a reader must know of ticks that are evenly spaced."""
        steps = list(pairwise(self.numbers))
        if all(isclose(b - a, steps[0][1] - steps[0][0]) for a, b in steps):
            return ""
        is_log = all(a > 0 and isclose(b / a, steps[0][1] / steps[0][0]) for a, b in steps)
        return "log scale" if is_log else "not to scale"

    @property
    def heading(self) -> str:
        unit = base_unit_of(self.ticks[-1]) if self.numbers else self.unit
        return f"{self.label} ({unit})" if unit in ("s", "bps", "bytes") else self.label


class Series(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    spread: Sequence[tuple[float, float]] = ()  # the least and the most, for each point
    look: tuple[int, int] | None = None  # which colour and which dashes, if not the next of each
    notes: Sequence[str] = ()  # to write beside each point


class Shade(NamedTuple):
    """A stretch of time to mark behind a plot."""

    label: str
    start: float
    end: float


@dataclass(frozen=True)
class Plot:
    name: str  # of its exported files
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    # Steps and stacks hold y until the next x. Bars are stacked too.
    style: Literal["lines", "points", "steps", "stack", "bars"] = "lines"
    shades: Sequence[Shade] = ()
    level: tuple[str, float] | None = None  # a named horizontal line
    marks: Sequence[tuple[str, float]] = ()  # values from elsewhere, each named on its own line
    data: Callable[[], Iterable[Row]] | None = None  # for the CSV, if there is more than is drawn

    def rows(self) -> Iterator[Row]:
        if self.data:
            yield from self.data()
            return
        spread, places = any(series.spread for series in self.series), self.x.numbers or self.x.ticks
        yield ["series", self.x.heading, self.y.heading, *["min", "max"] * spread]
        for series in self.series:
            for index, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
                place = places[int(x)] if places else x
                yield [series.label, place, y, *(series.spread[index] if spread else ())]


class Span(NamedTuple):
    start: float
    end: float  # equal to start for a moment
    tone: Tone


class Lane(NamedTuple):
    label: str
    spans: Sequence[Span]


@dataclass(frozen=True)
class Lanes:
    name: str
    title: str
    caption: str
    x: Axis
    lanes: Sequence[Lane]
    legend: dict[Tone, str] = field(default_factory=dict)
    shades: Sequence[Shade] = ()
    data: Callable[[], Iterable[Row]] | None = None

    def rows(self) -> Iterator[Row]:
        if self.data:
            yield from self.data()
            return
        yield ["what", f"from ({self.x.unit})", f"to ({self.x.unit})"]
        yield from ([lane.label, span.start, span.end] for lane in self.lanes for span in lane.spans)


class Bar(NamedTuple):
    label: str
    value: float | None
    text: str  # the value, for people
    spread: tuple[float, float] | None = None
    limits: tuple[float, ...] = ()
    missed: bool = False


@dataclass(frozen=True)
class Bars:
    name: str
    title: str
    caption: str
    x: Axis
    bars: Sequence[Bar]
    data: Callable[[], Iterable[Row]] | None = None

    def rows(self) -> Iterator[Row]:
        if self.data:
            yield from self.data()
            return
        yield ["what", self.x.heading, "min", "max"]
        yield from ([bar.label, bar.value, *(bar.spread or (None, None))] for bar in self.bars)


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]  # one that starts with `>` has its column set to the right
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Link(NamedTuple):
    text: str
    target: str  # a path from the folder that the page is about


class Fragment(NamedTuple):
    """HTML of our own, which goes in as it is."""

    html: str


class Story(NamedTuple):
    title: str
    parts: Sequence[tuple[str, str]]  # each with its question


Chart = Plot | Lanes | Bars
Block = str | Table | Link | Fragment | Story | Chart


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    alerts: Sequence[str]
    lead: Sequence[str]
    sections: Sequence[Section]
    data: dict[str, Sequence[Row]] = field(default_factory=dict)  # more CSV files, by name
    stamp: str = ""  # a warning that goes on every exported figure

    @property
    def charts(self) -> list[Chart]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]
