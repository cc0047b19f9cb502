"""A chart's axes, with their units, and the faults shaded along one of time."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mrclab.report.content import Axis, Shade
from mrclab.report.sheets import Sheet

INK = "#1c2430"
SCALES: dict[str, dict[str, float]] = {
    "s": {"years": 365 * 86_400, "h": 3600, "s": 1, "ms": 1e-3, "\N{MICRO SIGN}s": 1e-6, "ns": 1e-9},
    "bps": {"Tb/s": 1e12, "Gb/s": 1e9, "Mb/s": 1e6, "kb/s": 1e3},
    "bytes": {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10},
    "share": {"%": 0.01},
}
MAX_NAMED_SHADES = 4


def label_axis(axes: Axes, which: str, axis: Axis, sheet: Sheet, length: float) -> None:
    """`length` is about that of the axis, in inches."""
    side = axes.xaxis if which == "x" else axes.yaxis
    if axis.limits:
        (axes.set_xlim if which == "x" else axes.set_ylim)(axis.limits)
    if axis.ticks:
        room = length / len(axis.ticks) if which == "x" else 0.7
        if axis.numbers:  # better to leave some out than to cut a number short
            every = 1 + int(1.1 * max(map(sheet.measure, axis.ticks)) / room)
            texts = [tick * (index % every == 0) for index, tick in enumerate(axis.ticks)]
        else:
            texts = [sheet.fit(tick, room, 2) for tick in axis.ticks]
        side.set_ticks(range(len(texts)), texts)
        unit = axis.scale
    else:
        low, high = side.get_view_interval()
        scales = SCALES.get(axis.unit, {"": 1})
        unit = next((name for name, scale in scales.items() if max(-low, high) >= scale), list(scales)[-1])
        scale, most = scales[unit], min(round(length * 2.2), 7) if which == "x" else 4
        locator = MaxNLocator(max(most, 2), steps=[1, 2, 5, 10], integer=axis.unit == "count")
        ticks = [tick * scale for tick in locator.tick_values(low / scale, high / scale)]
        side.set_ticks([tick for tick in ticks if low <= tick <= high])
        side.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value / scale, 9) + 0.0:,.10g}"))
    ending = f" ({unit})" if unit else ""
    text = sheet.fit(axis.label + ending, length, 3, is_small=False)
    side.set_label_text(text if "…" not in text else f"{text}\n{ending}".rstrip())


def boxes(corners: Sequence[tuple[float, float, float, float]], **style: Any) -> PolyCollection:
    return PolyCollection([[(a, c), (a, d), (b, d), (b, c)] for a, b, c, d in corners], **style)


def shade(axes: Axes, shades: Sequence[Shade], sheet: Sheet, length: float) -> None:
    if not shades:
        return
    across = axes.get_xaxis_transform()
    corners = [(each.start, each.end, 0.0, 1.0) for each in shades]
    axes.add_collection(boxes(corners, transform=across, facecolor="#1c243014", zorder=0), autolim=False)
    if len(shades) <= 12:
        edges = boxes(corners, transform=across, facecolor="none", edgecolor=INK, ls="--", lw=0.7, zorder=3)
        axes.add_collection(edges, autolim=False)
    low, high = axes.get_xlim()
    firsts: dict[str, float] = {}  # in inches
    for each in shades:
        firsts.setdefault(each.label, length * max(each.start - low, 0) / (high - low))
    named = [(start, sheet.fit(name, 2.2)) for name, start in list(firsts.items())[:MAX_NAMED_SHADES]]
    named[-1] = named[-1][0], named[-1][1] + " and others" * (len(firsts) > MAX_NAMED_SHADES)
    # From the right, so that names which would run into each other, or off the chart, share one label.
    groups: list[tuple[float, str]] = []
    for start, text in reversed(named):
        if groups and start + sheet.measure(text) + 0.15 > groups[-1][0]:
            both = f"{text}; {groups.pop()[1]}"
            text = both if sheet.measure(both) <= length else sheet.fit(f"{text} and others", length)
        groups.append((max(min(start, length - sheet.measure(text)), 0), text))
    for start, text in groups:
        axes.text(start / length, 1.01, text, transform=axes.transAxes, va="bottom", size=sheet.small_font)
