"""The MRC paper's Figs. 9 to 18, drawn from our runs. Only values that its text states are marked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import log

from mrclab.claims import versus_roce
from mrclab.claims.figures import Evidence, NotMeasuredError, Reading, labels_of, read
from mrclab.claims.paper import DEPLOYED, IDEAL, SENDRECV_BPS, TESTBED_BPS
from mrclab.claims.timelines import Curve, Timeline, goodput, timeline
from mrclab.inputs.units import format_time, parse_size
from mrclab.report.content import Axis, Plot, Series, Shade
from mrclab.results.result import Result

Marks = Sequence[tuple[str, float]]
GBPS = 1e9
BOTH_WAYS = Axis("throughput, both ways (Gb/s)", "ratio", (0, 1800))
TESTBED = Axis("throughput (Gb/s)", "ratio", (0, 430))
PAPER_HOSTS = 64
SIZES_MIB = [4**power for power in range(8)]
LOSSES = {"none": "0%", "loss-0_1": "0.1%", "loss-1": "1%"}


def _series(label: str, curve: Curve, unit: float = 1.0, look: tuple[int, int] | None = None) -> Series:
    return Series(label, [round(t, 3) for t, _ in curve], [round(y / unit, 3) for _, y in curve], look=look)


def _run(evidence: Evidence, reading: Reading) -> Timeline:
    """That of the seed with the median reading."""
    seeds = sorted(reading.by_seed(evidence), key=lambda each: each[0])
    return timeline(reading.experiment, seeds[len(seeds) // 2][1])


def _only_run(evidence: Evidence, experiment: str, nic: str = DEPLOYED) -> Timeline:
    return _run(evidence, read(experiment, nic)("seconds"))


def _over_time(run: Timeline, y: Axis, series: Sequence[Series], marks: Marks = ()) -> Plot:
    label = f"time, in the paper's seconds (each is {format_time(run.second_s)} here)"
    faults = [fault for fault in run.record.result.faults if fault.do != "deny"]
    outages = [outage for fault in faults for outage in run.record.outages.get(fault.name, ())]
    shades = []
    if outages:
        start_s, end_s = min(start for start, _ in outages), max(end for _, end in outages)
        name = f"{faults[0].target} {faults[0].do}" if len(faults) == 1 else f"{len(faults)} links fail"
        shades = [Shade(name, start_s / run.second_s, min(end_s / run.second_s, run.length))]
    return Plot("", "", "", Axis(label, "ratio", (0, run.length)), y, series, "steps", shades, marks=marks)


def _throughput(evidence: Evidence, experiment: str, marks: Marks = ()) -> Plot:
    nics = [labels_of(variant)[0] for variant in evidence[experiment].variants]
    runs = {nic: _only_run(evidence, experiment, nic) for nic in nics}
    series = [_series(f"{nic} NIC", run.goodput_curve(run.flows()), GBPS) for nic, run in runs.items()]
    return _over_time(runs[DEPLOYED], BOTH_WAYS, series, marks)


def _leaf_fails(evidence: Evidence, experiment: str) -> Plot:
    before_gbps = goodput(experiment, 20, 50).value(evidence) / GBPS
    return _throughput(evidence, experiment, [("paper: about 100 Gb/s less (each way)", before_gbps - 200)])


def _path_states(evidence: Evidence, experiment: str) -> Plot:
    run, series = _only_run(evidence, experiment), []
    for name, spine in (("EV-A", "p1s1"), ("EV-B", "p1s2")):
        edges = [edge for span in run.active("out", spine) for edge in ((span.start, 1.0), (span.end, 0.0))]
        curve = [(0.0, 0.0), *(edge for edge in edges if edge[0] < run.length)]
        series.append(_series(name, [*curve, (run.length, curve[-1][1])]))
    return _over_time(run, Axis("activity", limits=(-0.1, 1.1), ticks=("inactive", "active")), series)


def _path_use(evidence: Evidence, experiment: str) -> Plot:
    run = _only_run(evidence, experiment)
    uplinks = {
        "client 1 on EV-A": ("p1l1", "p1s1"),
        "client 1 on EV-B": ("p1l1", "p1s2"),
        "client 2 on EV-A": ("p1l2", "p1s1"),
    }
    series = [_series(name, run.link_curve(*uplink)) for name, uplink in uplinks.items()]
    plot = _over_time(run, Axis("activity, as a share of the link", "share", (0, 1.1)), series)
    return replace(plot, shades=[Shade("second flow", 65, run.length)])


def _sizes(evidence: Evidence, experiment: str) -> list[str]:
    return list(dict.fromkeys(str(each.values["traffic.0.size"]) for each in evidence[experiment].variants))


def _rates(evidence: Evidence, label: str, readings: dict[int, Reading], look: tuple[int, int]) -> Series:
    """A point that failed is left out. The page lists it."""
    curve: Curve = []
    for place, reading in readings.items():
        with suppress(NotMeasuredError):
            curve.append((place, reading.value(evidence)))
    return _series(label, curve, GBPS, look)


def _sendrecv(evidence: Evidence, experiment: str) -> Plot:
    sizes, series = _sizes(evidence, experiment), []
    for index, nic in enumerate((DEPLOYED, IDEAL)):
        readings = {at: read(experiment, nic, at)("jobs.sendrecv.busbw_bps") for at in range(len(sizes))}
        series.append(_rates(evidence, f"{nic} NIC", readings, (index, index)))
    x = Axis("message size (the paper's are 64 times these)", limits=(-0.2, len(sizes) + 0.6), ticks=sizes)
    y, marks = TESTBED._replace(limits=(0, 860)), [("paper: 92 GB/s", SENDRECV_BPS / GBPS)]
    return Plot("", "", "", x, y, [each for each in series if each.x], "points", marks=marks)


def _hosts(evidence: Evidence, experiment: str) -> int:
    for point in evidence[experiment].points:
        if point.measured and point.folder:
            return len(Result.load(point.folder).jobs[0].hosts)
    raise NotMeasuredError(f"no point of claims/{experiment} was measured")


def _collective(evidence: Evidence, experiment: str, marks: Marks = ()) -> Plot:
    """On the paper's whole axis, so that what we do not reach shows."""
    pattern = experiment.removesuffix("-roce")
    # A ring on fewer hosts stands where the paper's would move as much in each step.
    stretch = PAPER_HOSTS // _hosts(evidence, experiment) if pattern == "allreduce" else 1
    transports: list[tuple[str, str, Callable[[int, str], Reading]]] = [
        ("MRC, 1 QP", pattern, partial(versus_roce.mrc, pattern)),
        ("RoCE, 1 QP", f"{pattern}-roce", partial(versus_roce.roce, pattern, "1")),
        ("RoCE, 16 QPs", f"{pattern}-roce", partial(versus_roce.roce, pattern, "16")),
    ]
    series = []
    for colour, (name, source, rate) in enumerate(transports):
        sizes = _sizes(evidence, source) if source in evidence else []
        places = [round(log(stretch * parse_size(size) / 2**20, 4)) for size in sizes]
        for dashes, (loss, words) in enumerate(LOSSES.items()):
            readings = {place: rate(size, loss) for size, place in enumerate(places) if place >= 0}
            series.append(_rates(evidence, f"{name}, {words}", readings, (colour, dashes)))
    label = "message size (MiB)" + f"; ours is 1/{stretch} of it, on 1/{stretch} of the hosts" * (stretch > 1)
    x = Axis(label, limits=(-0.2, len(SIZES_MIB) - 0.8), ticks=[str(size) for size in SIZES_MIB])
    return Plot("", "", "", x, TESTBED, [each for each in series if each.x], "points", marks=marks)


def _incast(evidence: Evidence, experiment: str, label: str, marks: Marks = ()) -> Plot:
    run = _run(evidence, versus_roce.bystander_bps(experiment, label))
    series = [_series("bystander", run.goodput_curve(run.flows("bystander")), GBPS, (0, 0))]
    for number, flow in enumerate(run.flows("incast"), 1):
        series.append(_series(f"incast flow {number}", run.goodput_curve([flow]), GBPS, (1, 0)))
    return _over_time(run, TESTBED, series, marks)


LINE_GBPS = TESTBED_BPS / GBPS
RING_MARKS = [
    ("paper: RoCE on 1 QP, half", LINE_GBPS / 2),
    ("paper: MRC at 1%, about a third", LINE_GBPS / 3),
]
# The paper's number, a title, the experiments that are drawn, and how.
FIGURES: list[tuple[str, str, tuple[str, ...], Callable[[Evidence, str], Plot]]] = [
    ("9a", "A host's links fail and return", ("ports-fail",), _throughput),
    (
        "9b",
        "Four of a host's links flap",
        ("ports-flap",),
        partial(_throughput, marks=[("paper: about half", 800)]),
    ),
    ("9c", "Twenty uplinks fail", ("uplinks-fail",), _throughput),
    ("9d", "Eight uplinks flap", ("uplinks-flap",), _throughput),
    ("10", "A leaf fails", ("leaf-fails",), _leaf_fails),
    ("11", "A spine fails and returns", ("spine-fails",), _throughput),
    (
        "12",
        "One path drops 20% of packets",
        ("lossy-path",),
        partial(_throughput, marks=[("paper: line rate", 1600)]),
    ),
    ("13", "Its paths' activity", ("lossy-path",), _path_states),
    ("14", "Two flows on two paths", ("rebalance",), _path_use),
    ("15", "Send and receive", ("sendrecv",), _sendrecv),
    (
        "16",
        "Ring all-reduce, at three rates of loss",
        ("allreduce", "allreduce-roce"),
        partial(_collective, marks=RING_MARKS),
    ),
    ("17", "All-to-all, at three rates of loss", ("alltoall", "alltoall-roce"), _collective),
    (
        "18a",
        "An incast's bystander, under RoCE with DCQCN on 1 QP",
        ("bystander-roce",),
        partial(_incast, label="1", marks=[("paper: about 25% less", 0.75 * LINE_GBPS)]),
    ),
    (
        "18b",
        "An incast's bystander, under RoCE with DCQCN on 8 QPs",
        ("bystander-roce-8",),
        partial(_incast, label="8", marks=[("paper: its worst seconds", 100)]),
    ),
    ("18c", "An incast's bystander, under MRC", ("bystander",), partial(_incast, label=DEPLOYED)),
    (
        "21",
        "An incast's bystander, under RoCE with PFC alone",
        ("bystander-pfc",),
        partial(_incast, label="false", marks=[("", 30), ("paper: 30 to 100", 100)]),
    ),
]


def draw(scale: str, evidence: Evidence, descriptions: dict[str, str]) -> Iterator[tuple[str, Plot]]:
    """Each figure that has something to show, with its number. Its caption says how it is scaled."""
    for number, title, experiments, plot_of in FIGURES:
        if present := [name for name in experiments if name in evidence]:
            try:
                plot = plot_of(evidence, present[0])
            except NotMeasuredError:
                continue
            if plot.series:
                name, caption = f"fig-{number}-{scale}", " ".join(descriptions[name] for name in present)
                yield (
                    number,
                    replace(plot, name=name, title=f"Fig. {number}, {scale}: {title}", caption=caption),
                )
