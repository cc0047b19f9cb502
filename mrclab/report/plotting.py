"""Charts as SVG, PDF or PNG. The same chart always gives the same bytes."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mrclab.report.content import Axis, Bars, Chart, Lanes, Plot, Shade, Tone

# Okabe and Ito's colours. Dashes, markers, hatching or order always say the same thing again.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442",
)  # fmt: skip
INK, GREY = "#1c2430", "#8a929c"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, YELLOW)
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))
MARKERS = "os^DvPX"
TONES: dict[Tone, dict[str, Any]] = {
    "good": {"facecolor": SKY},
    "bad": {"facecolor": RED, "hatch": "////"},
    "spare": {"facecolor": "#dfe3e8"},
    "denied": {"facecolor": INK, "hatch": "xxx"},
    "ahead": {"facecolor": "#8f3f00"},
    "fault": {"facecolor": GREY},
    "event": {"facecolor": BLUE},
}
SCALES: dict[str, dict[str, float]] = {
    "s": {"s": 1, "ms": 1e-3, "\N{MICRO SIGN}s": 1e-6},
    "bps": {"Tb/s": 1e12, "Gb/s": 1e9, "Mb/s": 1e6, "kb/s": 1e3},
    "bytes": {"MiB": 2**20, "KiB": 2**10},
    "share": {"%": 0.01},
}
SETTINGS: Any = {
    "text.parse_math": False,  # a name like $x$ is a name
    "font.size": 9.5,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
}
NO_DATES: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
# In inches. Margins are fixed, so that every chart's time axis lines up with the others'.
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 10.4, 1.75, 1.85, 0.3, 0.5
MAX_NAMED_SHADES = 4

Key = list[tuple[Artist, str]]


def render(chart: Chart, kind: str, titled: bool = True) -> bytes:
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS | {"svg.hashsalt": chart.name})
        left, right = LEFT, RIGHT
        if isinstance(chart, Bars):
            left, right = 0.3 + 0.065 * min(max(len(bar.label) for bar in chart.bars), 62), 0.3
        inner = _height(chart)
        height = inner + TOP + BOTTOM + 0.25 * titled
        figure = Figure((WIDTH, height))
        axes = figure.add_axes((left / WIDTH, BOTTOM / height, 1 - (left + right) / WIDTH, inner / height))
        if isinstance(chart, Plot):
            key = _plot(axes, chart)
        else:
            key = _lanes(axes, chart) if isinstance(chart, Lanes) else _bars(axes, chart)
        if key:
            labels = [_wrap(label, 20, 3) for _, label in key]
            axes.legend(
                [handle for handle, _ in key],
                labels,
                loc="upper left",
                bbox_to_anchor=(1, 1.03),
                fontsize=8.5,
                handlelength=3.4 if isinstance(chart, Plot) and chart.series[0].look else None,
            )
        if titled:
            figure.suptitle(_wrap(chart.title, 110, 1), y=1 - 0.08 / height, fontweight="bold")
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=150, metadata=NO_DATES[kind])
    return file.getvalue()


def _wrap(text: str, width: int, lines: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    if lines == 1:
        return printable if len(printable) <= width else printable[: width - 1] + "…"
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…")


def _height(chart: Chart) -> float:
    if isinstance(chart, Plot):
        return max(2.0, sum(0.06 + 0.14 * len(_wrap(s.label, 20, 3).splitlines()) for s in chart.series))
    if isinstance(chart, Bars):
        return 0.36 * len(chart.bars) + 0.1
    return max(0.8, len(chart.lanes) * (0.24 if len(chart.lanes) <= 12 else 0.16))


def _label(axes: Axes, which: str, axis: Axis) -> None:
    side = axes.xaxis if which == "x" else axes.yaxis
    if axis.limits:
        (axes.set_xlim if which == "x" else axes.set_ylim)(axis.limits)
    if axis.ticks:
        side.set_ticks(range(len(axis.ticks)), [_wrap(tick, 90 // len(axis.ticks), 1) for tick in axis.ticks])
        side.set_label_text(_wrap(axis.label, 80, 1))
        return
    most = max(map(abs, side.get_view_interval()))
    scales = SCALES.get(axis.unit, {"": 1})
    unit = next((name for name, scale in scales.items() if most >= scale), list(scales)[-1])
    scale = scales[unit]
    low, high = side.get_view_interval()
    locator = MaxNLocator(7 if which == "x" else 4, steps=[1, 2, 5, 10], integer=axis.unit == "count")
    ticks = [tick * scale for tick in locator.tick_values(low / scale, high / scale)]
    side.set_ticks([tick for tick in ticks if low <= tick <= high])
    side.set_major_formatter(FuncFormatter(lambda value, _: f"{value / scale:,.10g}"))
    side.set_label_text(_wrap(axis.label, 60, 1) + (f" ({unit})" if unit else ""))


def _boxes(boxes: Sequence[tuple[float, float, float, float]], **style: Any) -> PolyCollection:
    return PolyCollection([[(a, c), (a, d), (b, d), (b, c)] for a, b, c, d in boxes], **style)


def _shade(axes: Axes, shades: Sequence[Shade]) -> None:
    if not shades:
        return
    across = axes.get_xaxis_transform()
    boxes = [(shade.start, shade.end, 0.0, 1.0) for shade in shades]
    axes.add_collection(_boxes(boxes, transform=across, facecolor="#1c243014", zorder=0), autolim=False)
    if len(shades) <= 12:
        edges = _boxes(boxes, transform=across, facecolor="none", edgecolor=INK, ls="--", lw=0.7, zorder=3)
        axes.add_collection(edges, autolim=False)
    firsts: dict[str, float] = {}
    for shade in shades:
        firsts.setdefault(shade.label, shade.start)
    low, high = axes.get_xlim()
    # Names that would run into each other share one label.
    groups: list[tuple[float, str]] = []
    for name, start in list(firsts.items())[:MAX_NAMED_SHADES]:
        if groups and (start - groups[-1][0]) / (high - low) < (len(groups[-1][1]) + 3) / 95:
            groups[-1] = groups[-1][0], f"{groups[-1][1]}; {_wrap(name, 36, 1)}"
        else:
            groups.append((start, _wrap(name, 36, 1)))
    for start, text in groups:
        more = " and others" * (len(firsts) > MAX_NAMED_SHADES and start == groups[-1][0])
        axes.text(max(start, low), 1.01, text + more, transform=across, va="bottom", fontsize=8.5)


def _plot(axes: Axes, plot: Plot) -> Key:
    key: Key = []
    if is_stacked := plot.style in ("stack", "bars"):
        x, heights = plot.series[0].x, [series.y for series in plot.series]
        if plot.style == "bars":  # each is one wide, and stands on its x
            x, heights = [*(each - 0.5 for each in x), x[-1] + 0.5], [[*y, y[-1]] for y in heights]
        colours = [COLOURS[index % len(COLOURS)] for index in range(len(plot.series))]
        layers = axes.stackplot(x, *heights, colors=colours, step="post", ec="white", lw=0.3)
        key += reversed([(layer, series.label) for layer, series in zip(layers, plot.series, strict=True)])
    for index, series in enumerate(() if is_stacked else plot.series):
        hue, dashes = series.look or (index, index)
        colour = COLOURS[hue % len(COLOURS)]
        (line,) = axes.plot(
            series.x,
            series.y,
            color=colour,
            linestyle=DASHES[dashes % len(DASHES)],
            drawstyle="steps-post" if plot.style == "steps" else "default",
            marker=MARKERS[hue % len(MARKERS)] if plot.style == "points" or len(series.x) == 1 else "",
            markersize=5 if len(series.x) < 60 else 2,
        )
        if series.spread:
            axes.vlines(series.x, *zip(*series.spread, strict=True), color=colour, linewidth=1.2)
        key.append((line, series.label))
    top = max(axes.dataLim.y1, plot.level[1] if plot.level else 0)
    if plot.level:
        key.insert(0, (axes.axhline(plot.level[1], color=INK, linestyle=":", linewidth=1), plot.level[0]))
    for name, value in plot.marks:
        axes.axhline(value, color=INK, linestyle=(0, (1, 2)), linewidth=1)
        is_taken_above = any(0 <= series.y[-1] - value < 0.1 * top for series in plot.series)
        axes.annotate(
            name,
            (1, value),
            (-2, -4 if is_taken_above else 2),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha="right",
            va="top" if is_taken_above else "bottom",
            size=8.5,
            style="italic",
            bbox={"facecolor": "#ffffffcc", "edgecolor": "none", "pad": 0.5},
        )
        top = max(top, value)
    axes.set_ylim(0, 1.08 * top if top > 0 else 1)
    axes.grid(axis="y")
    _label(axes, "x", plot.x)
    _label(axes, "y", plot.y)
    _shade(axes, plot.shades)
    return key


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    """As plain text, since a tick for each row takes several times as long to draw."""
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_yticks([])
    for row, label in enumerate(labels):
        axes.text(-0.01, row, label, transform=axes.get_yaxis_transform(), ha="right", va="center", size=8.5)


def _lanes(axes: Axes, chart: Lanes) -> Key:
    spans = sorted((span.tone, row, span) for row, lane in enumerate(chart.lanes) for span in lane.spans)
    tones = set()
    for tone, group in groupby(spans, lambda each: each[0]):
        tones.add(tone)
        boxes = [(span.start, span.end, row - 0.38, row + 0.38) for _, row, span in group]
        style = TONES[tone]
        # An outline keeps a moment, or a very short span, from vanishing.
        if tone in ("bad", "fault", "event"):
            axes.add_collection(_boxes(boxes, color=style["facecolor"], linewidth=1.3, zorder=2))
        axes.add_collection(
            _boxes(boxes, **style, edgecolor="white", linewidth=0, zorder=1 + (tone == "bad"))
        )
    _name_rows(axes, [_wrap(lane.label, 26, 1) for lane in chart.lanes])
    axes.grid(axis="x")
    _label(axes, "x", chart.x)
    _shade(axes, chart.shades)
    return [
        (Patch(**TONES[tone], edgecolor="white"), text)
        for tone, text in chart.legend.items()
        if tone in tones
    ]


def _bars(axes: Axes, chart: Bars) -> Key:
    ends = [0.0]
    for row, bar in enumerate(chart.bars):
        value = bar.value or 0.0
        style = TONES["bad" if bar.missed else "good"]
        axes.add_collection(_boxes([(0, value, row - 0.3, row + 0.3)], **style, edgecolor="white", lw=0))
        if bar.spread:
            axes.add_line(Line2D(bar.spread, [row, row], color=INK, linewidth=1, marker="|"))
        for limit in bar.limits:
            axes.add_line(Line2D([limit, limit], [row - 0.45, row + 0.45], color=INK, linewidth=2))
        reach = [0.0, value, *(bar.spread or ()), *bar.limits]
        axes.annotate(bar.text, (max(reach), row), (6, 0), textcoords="offset points", va="center", size=8.5)
        ends += reach
    axes.set_xlim(min(ends), max(ends) + 0.3 * (max(ends) - min(ends)) or 1)
    _name_rows(axes, [_wrap(bar.label, 62, 2) for bar in chart.bars])
    axes.grid(axis="x")
    _label(axes, "x", chart.x)
    return []
