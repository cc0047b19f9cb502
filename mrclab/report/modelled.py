"""The page of a run on the flow engine. It draws planes and leaves in aggregate, so its size never grows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from markupsafe import Markup

from mrclab.fabric.topology import Topology
from mrclab.inputs.units import format_time
from mrclab.report import lead, losses, tables, traffic
from mrclab.report.content import Axis, Bar, Bars, Block, Fragment, Page, Plot, Section, Series, Shade, Table
from mrclab.report.record import description
from mrclab.report.slowdown import slowdown_charts
from mrclab.results import events
from mrclab.results.modelled import ModelLog, summarize_model
from mrclab.results.reader import read_log
from mrclab.results.result import JobResult, Result

MOST_POINTS, MOST_COLUMNS, MOST_ROWS, MOST_JOBS = 1500, 64, 24, 4
CELL, LEFT = 14, 64  # pixels


class ModelRecord:
    def __init__(self, folder: Path) -> None:
        self.log = ModelLog(read_log(folder))
        has_result = (folder / "result.json").exists()
        self.result = Result.load(folder) if has_result else summarize_model(self.log)
        self.topology = Topology.check(self.log.all(events.RunStarted)[0].topology)

    @property
    def time(self) -> Axis:
        return Axis("time", "s", (0.0, self.log.last_s or self.result.base_rtt_s))

    @property
    def what(self) -> str:
        return f"{self.result.transport} on {losses.describe_topology(self.topology, chr(0xD7))}"

    @property
    def shades(self) -> list[Shade]:
        """Of the faults that strike only a few times."""
        few = {fault.name for fault in self.result.faults if (fault.outages or 0) <= 3}
        outages = self.log.all(events.OutageEnded)
        return [
            Shade(f"{each.part} ({each.fault})", each.start_s, each.t)
            for each in outages
            if each.fault in few
        ]

    def restarts(self, job: JobResult) -> list[Shade]:
        lost = [each for each in self.log.all(events.TimeLost, job.name) if each.how == "restarting"]
        return [Shade("restarting", each.t - each.seconds, each.t) for each in lost[:MOST_POINTS]]

    def step_times(self, label: str, job: JobResult) -> Series:
        """Where there are too many to draw, the slowest of each few."""
        steps = self.log.all(events.StepModelled, job.name)
        stride = -(-len(steps) // MOST_POINTS) or 1
        shown = [
            max(steps[at : at + stride], key=lambda step: step.seconds) for at in range(0, len(steps), stride)
        ]
        return Series(label, [step.t for step in shown], [step.seconds for step in shown])


def is_model(folder: Path) -> bool:
    head = next(read_log(folder), None) if (folder / "events.jsonl").is_file() else None
    return isinstance(head, events.RunStarted) and head.is_model


def _job_blocks(record: ModelRecord, job: JobResult, number: int) -> Iterator[Block]:
    yield from tables.lost(job, number)
    if job.step_seconds:
        caption = "Each at its end." + " Of each few steps, the slowest is drawn." * (
            len(job.step_seconds) > MOST_POINTS
        )
        series, level = [record.step_times(job.name, job)], ("undisturbed", job.step_undisturbed_s or 0.0)
        name, title = f"steps-{number}", f"Step times of {job.name}"
        yield Plot(
            name,
            title,
            caption,
            record.time,
            traffic.STEP_TIME,
            series,
            "points",
            record.shades + record.restarts(job),
            level,
        )
    if job.exposed_by_kind_s:
        parts = {"computing": job.compute_s or 0.0, **job.exposed_by_kind_s}
        bars = [Bar(kind, seconds, format_time(seconds)) for kind, seconds in parts.items()]
        caption = "Along its critical path. The kinds are of communication that computing did not hide."
        yield Bars(f"parts-{number}", f"The mean step of {job.name}", caption, Axis("time", "s"), bars)


def _links_down(record: ModelRecord) -> Plot:
    changes: defaultdict[str, defaultdict[float, int]] = defaultdict(lambda: defaultdict(int))
    for outage in record.log.all(events.OutageEnded):
        changes[outage.fault][outage.start_s] += 1
        changes[outage.fault][outage.t] -= outage.ended_by is not None
    series = []
    for fault, by_time in list(changes.items())[: traffic.MAX_SERIES]:
        times = sorted({0.0, *by_time, record.log.last_s})
        counts = list(accumulate(by_time[t] for t in times))
        stride = -(-len(times) // MOST_POINTS)
        most = [max(counts[at : at + stride]) for at in range(0, len(times), stride)]
        series.append(Series(fault, times[::stride], most))
    caption = "A part is a link, an optic, a NIC or a switch."
    return Plot("outages", "Parts that are faulty", caption, record.time, Axis("parts"), series, "steps")


def _leaf_map(record: ModelRecord) -> list[Block]:
    leaves, planes = record.topology.leaf_count, record.topology.planes
    each = -(-leaves // MOST_COLUMNS)
    down_s: Counter[tuple[int, int]] = Counter()
    for outage in record.log.all(events.OutageEnded):
        for plane, leaf, links in outage.by_leaf:
            down_s[plane, (leaf - 1) // each] += links * (outage.t - outage.start_s)  # type: ignore[assignment]
    most_s, columns = max(down_s.values(), default=0) or 1, -(-leaves // each)
    cell = Markup(
        '<rect x="{}" y="{}" width="{size}" height="{size}" fill="#c0392b" fill-opacity="{:.2f}" stroke="#999" '
        'stroke-width=".4"><title>{}</title></rect>'
    )
    label = Markup('<text x="{}" y="{}" font-size="10" fill="currentColor" text-anchor="{}">{}</text>')
    parts = [label.format(0, CELL * plane - 4, "start", f"plane {plane}") for plane in range(1, planes + 1)]
    for plane in range(1, planes + 1):
        for column in range(columns):
            first, last, seconds = column * each + 1, min(column * each + each, leaves), down_s[plane, column]
            named = f"p{plane}l{first}" + (f" to l{last}" if last > first else "")
            tip = f"{named}: {format_time(seconds)} of faulty links"
            parts.append(
                cell.format(LEFT + CELL * column, CELL * (plane - 1), seconds / most_s, tip, size=CELL)
            )
    width, height = LEFT + CELL * max(columns, 8), CELL * (planes + 1)
    parts.append(label.format(LEFT, height - 3, "start", f"leaves 1 to {leaves:,}"))
    drawing = Markup(
        '<svg id="leaf-map" role="img" aria-label="Faulty links by plane and leaf" viewBox="0 0 {} {}" '
        'style="width:100%;max-width:{}px">{}</svg>'
    ).format(width, height, width * 3 // 2, Markup("").join(parts))
    return [
        f"Each row is a plane, and each square {'a leaf' if each == 1 else f'{each} leaves'}. The darker it is, the "
        f"longer its links were faulty, up to {format_time(most_s)} in all. "
        "Links above the spines are not shown.",
        Fragment(str(drawing)),
    ]


def _fault_blocks(record: ModelRecord) -> list[Block]:
    outages = record.log.all(events.OutageEnded)
    if not outages:
        return []
    longest = sorted(outages, key=lambda each: -each.links * (each.t - each.start_s))[:MOST_ROWS]
    rows = [
        [
            each.fault,
            each.part,
            f"{each.links:,}",
            format_time(each.start_s),
            format_time(each.t - each.start_s),
        ]
        for each in sorted(longest, key=lambda each: each.start_s)
    ]
    caption = (
        f"The {len(rows)} of {len(outages):,} outages with the most links times length."
        if len(outages) > len(rows)
        else ""
    )
    return [
        *_leaf_map(record),
        _links_down(record),
        Table(["Fault", "Part", ">Links", ">From", ">For"], rows, caption),
    ]


def _model_blocks(result: Result) -> list[Block]:
    assert result.model is not None
    checks = [
        [each.case, format_time(each.packets_s), format_time(each.model_s), f"{each.error:+.1%}"]
        for each in result.model.checks
    ]
    constants = [
        [name, "never" if value is None else f"{value:.4g}"] for name, value in result.model.constants.items()
    ]
    return [
        Table(
            ["Case", ">Packets", ">Model", ">Error"],
            checks,
            "On six hosts, with this transport and these links.",
        ),
        Table(["Constant", ">Value"], constants, "Each was measured from packets. Times are in seconds."),
        "A fluid has no trims, marks, pauses or resent packets, so result.json has null for each of those.",
    ]


def model_page(folder: Path) -> Page:
    record = ModelRecord(folder)
    result = record.result
    jobs = enumerate(result.jobs[:MOST_JOBS], 1)
    flows = [*slowdown_charts(result), *traffic.completion_charts(result.flows), *tables.flows(result.flows)]
    sections = [
        Section("Jobs", [block for number, job in jobs for block in _job_blocks(record, job, number)]),
        Section("Flows", [*tables.entries(result), *flows] if result.flows else []),
        Section("Faults", _fault_blocks(record)),
        Section("The model", _model_blocks(result)),
        Section("Details", tables.details(result)),
    ]
    return Page(
        result.name,
        f"{record.what}; engine flow. {description(folder)}",
        lead.problems(result) + lead.misses(result),
        list(lead.lead(result)),
        sections,
        tables.csv_files(result),
        lead.stamp(result),
    )


def steps_overlaid(records: Mapping[str, ModelRecord]) -> list[Block]:
    """Of each one's first job."""
    steps = [
        record.step_times(label, record.result.jobs[0]) if record.result.jobs else Series(label, [], [])
        for label, record in records.items()
    ]
    time = Axis("time", "s", (0.0, max(record.log.last_s for record in records.values())))
    plot = Plot("steps", "Step times", "Each at its end.", time, traffic.STEP_TIME, steps, "points")
    return [plot] if any(series.x for series in steps) else []


def comparison_page(labels: Sequence[str], folders: Sequence[Path]) -> Page:
    runs = dict(zip(labels, map(ModelRecord, folders), strict=True))
    rows = []
    for label, record in runs.items():
        job = next(iter(record.result.jobs), None)
        figures = (
            [f"{job.steps_kept:,}", losses.format_hours(job.gpu_hours_lost or 0.0)] if job else ["-", "-"]
        )
        rows.append([label, record.what, format_time(record.result.seconds), *figures])
    table = Table(["Run", "What", ">Time", ">Steps", ">GPU-hours lost"], rows, "Of each run's first job.")
    return Page(
        f"{len(runs)} runs compared",
        ", ".join(runs),
        [f"{label}: {alert}" for label, record in runs.items() for alert in lead.problems(record.result)],
        [f"{label}: {record.result.model}" for label, record in runs.items()],
        [Section("Runs", [table, *steps_overlaid(runs)])],
        stamp=lead.stamp(*(record.result for record in runs.values())),
    )
