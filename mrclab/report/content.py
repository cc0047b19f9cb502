"""What a page is made of. A chart is data, so that one description gives its picture and its CSV."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Unit = Literal["s", "bps", "bytes", "share", "ratio", "count"]
Tone = Literal["good", "bad", "spare", "denied", "ahead", "fault", "event"]
Row = Sequence[object]


class Axis(NamedTuple):
    label: str
    unit: Unit = "count"
    limits: tuple[float, float] | None = None
    ticks: Sequence[str] = ()  # names for 0, 1, 2, ...

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit in ("s", "bps", "bytes") else self.label


class Series(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    spread: Sequence[tuple[float, float]] = ()  # the least and the most, for each point
    look: tuple[int, int] | None = None  # which colour and which dashes, if not the next of each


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

    def rows(self) -> Iterator[Row]:
        spread = any(series.spread for series in self.series)
        yield ["series", self.x.heading, self.y.heading, *["min", "max"] * spread]
        for series in self.series:
            for index, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
                place = self.x.ticks[int(x)] if self.x.ticks else x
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
    data: Callable[[], Iterable[Row]] | None = None  # for the CSV, if there is more than is drawn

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

    def rows(self) -> Iterator[Row]:
        yield ["what", self.x.heading, "min", "max"]
        yield from ([bar.label, bar.value, *(bar.spread or (None, None))] for bar in self.bars)


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]  # one that starts with `>` has its column set to the right
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Link(NamedTuple):
    text: str
    target: str


class Fragment(NamedTuple):
    """HTML of our own, which goes in as it is."""

    html: str


Chart = Plot | Lanes | Bars
Block = str | Table | Link | Fragment | Chart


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

    @property
    def charts(self) -> list[Chart]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Chart)]
