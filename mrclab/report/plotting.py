"""Charts as SVG, PDF or PNG. The same chart always gives the same bytes."""

import io
import warnings
from itertools import groupby
from math import ceil
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from mrclab.report.content import Bars, Chart, Lanes, Plot, Series, Tone
from mrclab.report.scales import INK, boxes, label_axis, shade
from mrclab.report.sheets import SCREEN, Sheet

# Okabe and Ito's colours. Dashes, markers, hatching or order always say the same thing again.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442",
)  # fmt: skip
GREY = "#8a929c"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, YELLOW)
LINE_COLOURS = (*COLOURS[:-1], INK)  # a yellow line is lost on white
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))
MARKERS = "os^DvPX*"
HATCHES = ("", "/////", ".....", "\\\\\\\\\\", "xxxxx", "-----", "|||||", "+++++")
TONES: dict[Tone, dict[str, Any]] = {
    "good": {"facecolor": SKY},
    "bad": {"facecolor": RED, "hatch": "////"},
    "spare": {"facecolor": "#dfe3e8"},
    "denied": {"facecolor": INK, "hatch": "xxx"},
    "ahead": {"facecolor": "#8f3f00"},
    "fault": {"facecolor": GREY},
    "event": {"facecolor": BLUE},
}
SETTINGS: Any = {
    "text.parse_math": False,  # a name like $x$ is a name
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
TOP, EDGE, HANDLE = 0.22, 0.16, 0.5  # inches: for the faults' names, half a tick's text, and a key's sample
SIDESTEP = 0.06  # between the ranges of two series at the same x

Key = list[tuple[Artist, str]]


class MissingLettersWarning(UserWarning):
    """Its text is the letters."""


def render(chart: Chart, kind: str, sheet: Sheet = SCREEN, stamp: str = "") -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = draw(chart, sheet, stamp)
        figure.savefig(file, format=kind, dpi=300, metadata=NO_DATES[kind])
        # Whatever shows an SVG finds its own fonts.
        missing = "" if kind == "svg" else _missing_letters(figure)
    if missing:
        warnings.warn(missing, MissingLettersWarning, stacklevel=2)
    return file.getvalue()


def _missing_letters(figure: Figure) -> str:
    font = get_font(findfont("DejaVu Sans"))
    letters = dict.fromkeys("".join(each.get_text() for each in figure.findobj(Text)).replace("\n", ""))
    return "".join(letter for letter in letters if not font.get_char_index(ord(letter)))


def draw(chart: Chart, sheet: Sheet, stamp: str = "") -> Figure:
    """Call it within a `matplotlib.rc_context`."""
    matplotlib.rcdefaults()
    sizes = dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), sheet.small_font)
    matplotlib.rcParams.update(
        SETTINGS | sizes | {"font.size": sheet.font, "svg.hashsalt": f"{chart.name} {sheet.width}"}
    )
    figure, names = Figure(), _row_names(chart, sheet)
    left = max(map(sheet.measure, names), default=0.75) + 0.14
    right = sheet.key_width if sheet.key_width and not isinstance(chart, Bars) else EDGE
    left = max(left, sheet.left or 0)
    length, height = sheet.width - left - right, _height(chart, names, sheet)
    axes = figure.add_axes((0, 0, 1, 1))
    if isinstance(chart, Plot):
        key = _plot(axes, chart, sheet, length, height)
        ticks = max((sheet.measure(each.get_text()) for each in axes.get_yticklabels()), default=0.0)
        left = sheet.left or 0.2 + ticks + 1.15 * sheet.line * len(axes.get_ylabel().splitlines())
        length = sheet.width - left - right
    else:
        key = _lanes(axes, chart) if isinstance(chart, Lanes) else _bars(axes, chart, sheet, length)
        _name_rows(axes, names, sheet)
    label_axis(axes, "x", chart.x, sheet, length)
    if not isinstance(chart, Bars):
        shade(axes, chart.shades, sheet, length)

    two_line_ticks = any("\n" in each.get_text() for each in axes.get_xticklabels()) if chart.x.ticks else 0
    below = 0.14 + sheet.line * (1 + two_line_ticks + 1.15 * len(axes.get_xlabel().splitlines()))
    stamp = sheet.fit(stamp, sheet.width - 0.1, 2)
    footer = sheet.line * 1.2 * len(stamp.splitlines())
    key_height = _add_key(figure, key, sheet, footer)
    bottom = max(below, key_height - height) if sheet.key_width else below + key_height
    total = TOP + height + bottom + footer
    figure.set_size_inches(sheet.width, total)
    axes.set_position((left / sheet.width, (bottom + footer) / total, length / sheet.width, height / total))
    if stamp:
        figure.text(0.99, 0.03 / total, stamp, ha="right", va="bottom", size=sheet.small_font, style="italic")
    return figure


def _add_key(figure: Figure, key: Key, sheet: Sheet, footer: float) -> float:
    """Returns its height."""
    if not key:
        return 0.0
    widest = max(sheet.measure(label) for _, label in key) + HANDLE + 0.1
    columns = 1 if sheet.key_width else min(max(int(sheet.width / widest), 1), len(key))
    labels = [
        sheet.fit(label, (sheet.key_width or sheet.width / columns) - HANDLE - 0.08, 3) for _, label in key
    ]
    lines = ceil(sum(len(label.splitlines()) + 0.3 for label in labels) / columns) + (1 < columns < len(key))
    place: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "bbox_transform": figure.axes[0].transAxes,
    }
    if not sheet.key_width:
        place = {
            "loc": "lower center",
            "bbox_to_anchor": (sheet.width / 2, footer),
            "bbox_transform": figure.dpi_scale_trans,
        }
    spacing: dict[str, Any] = {
        "borderaxespad": 0.3,
        "borderpad": 0.1,
        "labelspacing": 0.3,
        "columnspacing": 1,
    }
    figure.legend([handle for handle, _ in key], labels, ncols=columns, handlelength=3, **spacing, **place)
    return lines * sheet.line


def _row_names(chart: Chart, sheet: Sheet) -> list[str]:
    if isinstance(chart, Bars):
        return [sheet.fit(bar.label, 0.4 * sheet.width, 2 if sheet.key_width else 4) for bar in chart.bars]
    room = sheet.left - 0.14 if sheet.left else 1.3
    return [sheet.fit(lane.label, room) for lane in chart.lanes] if isinstance(chart, Lanes) else []


def _height(chart: Chart, names: list[str], sheet: Sheet) -> float:
    if isinstance(chart, Plot):
        return sheet.plot_height
    if isinstance(chart, Bars):
        return len(names) * sheet.line * (max(len(name.splitlines()) for name in names) + 0.9) + 0.1
    return max(0.6, len(names) * sheet.line * (1.6 if len(names) <= 12 else 1.1))


def _stack(axes: Axes, plot: Plot, sheet: Sheet) -> Key:
    x, heights = plot.series[0].x, [series.y for series in plot.series]
    if plot.style == "bars":  # each is one wide, and stands on its x
        x, heights = [*(each - 0.5 for each in x), x[-1] + 0.5], [[*y, y[-1]] for y in heights]
    colours = [COLOURS[index % len(COLOURS)] for index in range(len(plot.series))]
    layers = axes.stackplot(
        x, *heights, colors=colours, step="post", ec=INK if sheet.is_paper else "white", lw=0.3
    )
    for index, layer in enumerate(layers if sheet.is_paper else ()):
        layer.set_hatch(HATCHES[(index + index // len(HATCHES)) % len(HATCHES)])
    return [(layer, series.label) for layer, series in zip(layers[::-1], plot.series[::-1], strict=True)]


def _line(axes: Axes, plot: Plot, index: int, sheet: Sheet) -> Line2D:
    series, count = plot.series[index], len(plot.series)
    hue, dashes = series.look or (index, index)
    colour, has_points = LINE_COLOURS[hue % len(COLOURS)], plot.style == "points" or len(series.x) == 1
    (line,) = axes.plot(
        series.x,
        series.y,
        color=colour,
        linewidth=1 if sheet.is_paper else 1.5,
        linestyle=DASHES[dashes % len(DASHES)],
        drawstyle="steps-post" if plot.style == "steps" else "default",
        marker=MARKERS[hue % len(MARKERS)] if has_points or (sheet.is_paper and count > 1) else "",
        markevery=None
        if has_points
        else slice(len(series.x) * index // (8 * count), None, 1 + len(series.x) // 8),
        markersize=(3.5 if sheet.is_paper else 5) if len(series.x) < 60 or not has_points else 2,
    )
    aside = _sidestep(plot, sheet) * (index - (count - 1) / 2)
    moved = axes.transData + ScaledTranslation(aside, 0, axes.figure.dpi_scale_trans)
    for x, spread in zip(series.x, series.spread, strict=False):
        (whisker,) = axes.plot([x, x], spread, color=colour, linewidth=1, marker="_", markersize=3.5)
        whisker.set(transform=moved, clip_on=False)
    if aside:
        line.set(transform=moved, clip_on=False)
    _note_points(axes, series, colour, aside, sheet)
    return line


def _note_points(axes: Axes, series: Series, colour: str, aside: float, sheet: Sheet) -> None:
    """Along the top, where a point that has no figure can have one too."""
    for x, note in zip(series.x, series.notes, strict=False):
        if note:
            axes.update_datalim([(x, 0)], updatey=False)
            place: dict[str, Any] = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points"}
            edge = {"facecolor": "none", "edgecolor": colour, "pad": 0.6, "linewidth": 0.6}
            axes.annotate(
                note,
                (x, 1),
                (72 * aside, 0),
                **place,
                rotation=90,
                ha="center",
                va="top",
                size=sheet.small_font,
                bbox=edge,
            )


def _sidestep(plot: Plot, sheet: Sheet) -> float:
    if any(any(series.notes) for series in plot.series):
        return sheet.line + 0.02
    return SIDESTEP * any(series.spread for series in plot.series)


def _plot(axes: Axes, plot: Plot, sheet: Sheet, length: float, height: float) -> Key:
    if plot.style in ("stack", "bars"):
        key = _stack(axes, plot, sheet)
    else:
        key = [(_line(axes, plot, index, sheet), series.label) for index, series in enumerate(plot.series)]
    if any(series.spread for series in plot.series):
        axes.set_xmargin((_sidestep(plot, sheet) * len(plot.series) / 2 + 0.15) / length)
        axes.autoscale_view()
    top, bottom = max(axes.dataLim.y1, plot.level[1] if plot.level else 0), min(axes.dataLim.y0, 0)
    if plot.level:
        key.insert(0, (axes.axhline(plot.level[1], color=INK, linestyle=":", linewidth=1), plot.level[0]))
    for name, value in plot.marks:
        axes.axhline(value, color=INK, linestyle=(0, (1, 2)), linewidth=1)
        is_taken_above = any(0 <= series.y[-1] - value < 0.1 * top for series in plot.series)
        axes.annotate(
            sheet.fit(name, length),
            (1, value),
            (-2, -4 if is_taken_above else 2),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha="right",
            va="top" if is_taken_above else "bottom",
            size=sheet.small_font,
            style="italic",
            bbox={"facecolor": "#ffffffcc", "edgecolor": "none", "pad": 0.5},
        )
        top = max(top, value)
    headroom = 1.5 if any(any(series.notes) for series in plot.series) else 1.08
    axes.set_ylim(1.08 * bottom, headroom * top if top > 0 or bottom else 1)
    axes.grid(axis="y")
    label_axis(axes, "y", plot.y, sheet, height + 0.3)
    return key


def _name_rows(axes: Axes, names: list[str], sheet: Sheet) -> None:
    """As plain text, since a tick for each row takes several times as long to draw."""
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_yticks([])
    axes.grid(axis="x")
    for row, name in enumerate(names):
        axes.text(
            -0.01,
            row,
            name,
            transform=axes.get_yaxis_transform(),
            ha="right",
            va="center",
            size=sheet.small_font,
        )


def _lanes(axes: Axes, chart: Lanes) -> Key:
    spans = sorted((span.tone, row, span) for row, lane in enumerate(chart.lanes) for span in lane.spans)
    tones = set()
    for tone, group in groupby(spans, lambda each: each[0]):
        tones.add(tone)
        corners = [(span.start, span.end, row - 0.38, row + 0.38) for _, row, span in group]
        style = TONES[tone]
        # An outline keeps a moment, or a very short span, from vanishing.
        if tone in ("bad", "fault", "event"):
            axes.add_collection(boxes(corners, color=style["facecolor"], linewidth=1.3, zorder=2))
        axes.add_collection(
            boxes(corners, **style, edgecolor="white", linewidth=0, zorder=1 + (tone == "bad"))
        )
    return [
        (Patch(**TONES[tone], edgecolor="white"), text)
        for tone, text in chart.legend.items()
        if tone in tones
    ]


def _bars(axes: Axes, chart: Bars, sheet: Sheet, length: float) -> Key:
    ends, texts = [0.0], [sheet.fit(bar.text, length / 2, 2) for bar in chart.bars]
    for row, (bar, text) in enumerate(zip(chart.bars, texts, strict=True)):
        value = bar.value or 0.0
        style = TONES["bad" if bar.missed else "good"]
        axes.add_collection(boxes([(0, value, row - 0.3, row + 0.3)], **style, edgecolor="white", lw=0))
        if bar.spread:
            axes.add_line(Line2D(bar.spread, [row, row], color=INK, linewidth=1, marker="|"))
        for limit in bar.limits:
            axes.add_line(Line2D([limit, limit], [row - 0.45, row + 0.45], color=INK, linewidth=2))
        reach = [0.0, value, *(bar.spread or ()), *bar.limits]
        axes.annotate(
            text, (max(reach), row), (6, 0), textcoords="offset points", va="center", size=sheet.small_font
        )
        ends += reach
    for_text = (max(map(sheet.measure, texts)) + 0.1) / length
    axes.set_xlim(min(ends), min(ends) + (max(ends) - min(ends) or 1) / (1 - for_text))
    return []
