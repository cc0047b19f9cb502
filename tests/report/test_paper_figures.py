"""Exported figures fit a paper's columns, and can be read there in grey."""

import re

import matplotlib
import pytest
from commandline import mrclab
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import mrclab as lab
from mrclab.report.content import Axis, Bar, Bars, Lane, Lanes, Plot, Series, Shade, Span
from mrclab.report.plotting import draw
from mrclab.report.sheets import PAPER, PHONE, SCREEN

LONG = "a name that is far Wider than it has any need to be, " * 2
RANGES = [Series(f"policy {n}", [0, 1, 2], [5e9] * 3, [(4e9, 6e9)] * 3) for n in range(8)]
SHADES = [Shade(LONG, 0.1, 0.2), Shade("b", 0.15, 0.3), Shade("p1l1-p1s1 down", 1.95, 2)]
CHARTS = [
    Plot("ranges", "", "", Axis("size", ticks=["1KiB", "2KiB", "1MiB"]), Axis(LONG, "bps"), RANGES, "points"),
    Plot(
        "lines",
        "",
        "",
        Axis(LONG, "s", (0, 2)),
        Axis("packets"),
        [s._replace(label=LONG, spread=()) for s in RANGES],
        "steps",
        SHADES,
    ),
    Plot(
        "stack",
        "",
        "",
        Axis("time", "s", (0, 2)),
        Axis("goodput", "bps"),
        [s._replace(spread=()) for s in RANGES],
        "stack",
    ),
    Lanes(
        "lanes",
        "",
        "",
        Axis("time", "s", (0, 2)),
        [Lane(LONG, [Span(0, 1, "bad")])] * 3,
        {"bad": LONG},
        SHADES,
    ),
    Bars("bars", "", "", Axis("time", "s"), [Bar(LONG, 1, LONG, (0.5, 2)), Bar("b", -1, "-1 s")]),
]


@pytest.mark.parametrize("sheet", [*PAPER.values(), PHONE, SCREEN], ids=["one", "two", "phone", "screen"])
@pytest.mark.parametrize("chart", CHARTS, ids=lambda chart: chart.name)
def test_all_text_is_within_the_figure_and_at_least_7_points(chart, sheet):
    with matplotlib.rc_context():
        figure = draw(chart, sheet, "from a run that is not valid")
        FigureCanvasAgg(figure).draw()
        texts = [each for each in figure.findobj(Text) if each.get_visible() and each.get_text()]
        for text in texts:
            box = text.get_window_extent()
            assert text.get_fontsize() >= 7
            assert figure.bbox.padded(1).contains(*box.p0) and figure.bbox.padded(1).contains(*box.p1), text
        for key in figure.legends:
            assert not key.get_window_extent().overlaps(figure.axes[0].xaxis.label.get_window_extent())


def test_series_differ_by_more_than_colour_and_ranges_stand_apart():
    with matplotlib.rc_context():
        ranges, lines, stack = (draw(chart, PAPER[1]).axes[0] for chart in CHARTS[:3])
    assert len({(line.get_marker(), line.get_linestyle()) for line in lines.lines}) == 8
    assert len({layer.get_hatch() for layer in stack.collections}) == 8
    whiskers = [line for line in ranges.lines if line.get_marker() == "_"]
    assert len({round(line.get_transform().transform(line.get_xydata())[0, 0]) for line in whiskers}) == 24


def test_a_pdf_is_as_wide_as_its_columns_and_missing_letters_are_warned_of(tmp_path):
    traffic = [
        {"name": name, "pattern": "incast", "to": to, "size": "16KiB"}
        for name, to in (("送信", "h1"), ("b", "h2"))
    ]
    lab.run({"engine": "sim", "traffic": traffic}, out=tmp_path)
    for columns, name, inches in ((1, "completion-column.pdf", 3.33), (2, "completion.pdf", 7)):
        done = mrclab("report", tmp_path, "--export", "pdf", "--columns", columns)
        assert done.status == 0 and "has no 送 信" in done.text
        width = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "figures" / name).read_bytes())[1]
        assert float(width) == pytest.approx(72 * inches)
    assert "warning" not in mrclab("report", tmp_path, "--export", "svg").text
