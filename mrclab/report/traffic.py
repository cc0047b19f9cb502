"""Charts of what the traffic did: goodput, queues, memory, and how long things took."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

import numpy as np

from mrclab.inputs.units import format_size, format_time
from mrclab.report import tables
from mrclab.report.content import Axis, Block, Lane, Lanes, Plot, Series, Span, Tone
from mrclab.report.record import Record
from mrclab.report.slowdown import latency_charts, slowdown_charts
from mrclab.report.words import count
from mrclab.results.events import FlowEnded, LinksSampled, PacketsSent, Placed, Placement, RunEnded
from mrclab.results.progress import levelled
from mrclab.results.result import FlowResult, JobResult, ProgramResult, Result

MAX_POINTS = 300
MAX_SERIES = 8
MEMORY_ROWS = 12
GOODPUT, QUEUE = Axis("goodput", "bps"), Axis("queue", "bytes")
FLOW_TIME, DONE = Axis("time to complete", "s"), Axis("flows completed", "share")
STEP, STEP_TIME = Axis("step"), Axis("step time", "s")


def goodput_by_plane(record: Record) -> list[Series]:
    """The receivers' running totals, joined by straight lines and cut into equal intervals."""
    sample_s, planes = record.head.sample_s, record.fabric.planes
    starts = {flow.name: flow.start_s for flow in record.result.flows}
    curves: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for event in record.all(Placed):
        if not any(event.bytes_per_plane):  # it stayed within a node
            continue
        t, curve = event.t, curves[event.flow, event.host]
        if not curve:
            curve.append([min(max(t - sample_s, starts.get(event.flow, 0.0)), t)] + [0] * len(planes))
        elif t - curve[-1][0] > 1.5 * sample_s:  # a sample covers one interval: before that, it stood still
            curve.append([t - sample_s, *curve[-1][1:]])
        curve.append([t, *event.bytes_per_plane])
    if not curves or record.end_s <= 0:
        return []
    # On slow links a sample holds so few packets that one more or less would look like a change.
    few = sample_s * record.result.host_rate_bps < 100 * 8 * record.fabric.frame_bytes
    edges = np.linspace(
        0, record.end_s, 1 + min(max(int(record.end_s / sample_s / (1 + few)), 1), MAX_POINTS)
    )
    placed = np.zeros((len(planes), len(edges)))
    for curve in curves.values():
        times, *totals = np.array(curve).T
        placed += [np.interp(edges, times, total) for total in totals]
    hosts = len({host for _, host in curves})
    if all(flow in starts for flow, _ in curves):
        hosts = min(hosts, len({flow.source for flow in record.result.flows}))
    most_bps = hosts * record.fabric.fastest_port_bps
    rates = [levelled(plane, most_bps) for plane in (8 * np.diff(placed) / edges[1]).round().tolist()]
    return [Series(f"plane {p}", edges.tolist(), [*r, r[-1]]) for p, r in zip(planes, rates, strict=True)]


def goodput(record: Record) -> list[Block]:
    has_local = any(flow.local for flow in record.result.flows)
    if not (series := goodput_by_plane(record)):
        return [f"No data reached a receiver's memory{' over the fabric' * has_local}."]
    caption = (
        f"Payload placed in memory by all flows{' that cross the fabric' * has_local}, stacked with plane 1 at the bottom, "
        f"as a mean over each {format_time(series[0].x[1])}." + " Shading marks faults." * bool(record.shades)
    )
    return [
        Plot("goodput", "Goodput by plane", caption, record.time, GOODPUT, series, "stack", record.shades)
    ]


def deepest_queues(record: Record) -> list[Series]:
    """The deepest of the ports that face hosts, and of those that face other switches."""
    fabric, samples = record.fabric, record.all(LinksSampled)
    if not samples:
        return []
    wires = [wire for link in fabric.links for wire in (link, fabric.reverse(link))]
    queued = np.array([event.queued for event in samples])
    times = [event.t for event in samples]
    kinds = {
        "towards a host": [wire.peer in fabric.hosts for wire in wires],
        "between switches": [wire.peer in fabric.switches and wire.node in fabric.switches for wire in wires],
    }
    return [
        Series(name, times, queued[:, ports].max(1).tolist()) for name, ports in kinds.items() if any(ports)
    ]


def running_total(record: Record, key: str, label: str) -> Series:
    """Of one of the senders' counts."""
    latest: dict[tuple[str, str], int] = {}
    points, total = {0.0: 0}, 0
    for event in record.all(PacketsSent):
        sender, number = (event.flow, event.host), getattr(event, key)
        if more := number - latest.get(sender, 0):
            latest[sender] = number
            points[event.t] = total = total + more
    # A sender's last sample comes with its last packet, and answers go on arriving after that.
    total = max(total, sum(getattr(flow, key) or 0 for flow in record.result.flows))
    times = list(points)[:: 1 + len(points) // (4 * MAX_POINTS)]
    return Series(label, [*times, record.end_s], [*(points[t] for t in times), total])


def congestion(record: Record) -> list[Block]:
    counters = record.result.switch_counters
    blocks: list[Block] = []
    if record.all(RunEnded):
        told = ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in counters.items())
        blocks.append(f"Packets at the switches: {told}.")
    queues = deepest_queues(record)
    if any(any(series.y) for series in queues):
        caption = f"The deepest switch queue at each of {count(len(queues[0].x), 'sample')}. A shorter burst is not seen."
        limit = "queue limit", float(record.fabric.queue_limit)
        level = limit if limit[1] < 8 * max(max(series.y) for series in queues) else None
        blocks.append(
            Plot("queues", "Queues", caption, record.time, QUEUE, queues, "lines", record.shades, level)
        )
    elif queues:
        blocks.append(
            f"Switch queues were empty in the {count(len(queues[0].x), 'sample')} taken. A shorter burst is not seen."
        )
    names = {"marks": "marks reported", "trims": "trims reported", "retransmits": "packets resent"}
    totals = [running_total(record, key, label) for key, label in names.items()]
    if totals := [series for series in totals if series.y[-1]]:
        title, caption = "Marks, trims and resent packets", "Running totals, as the senders counted them."
        heard = sum(flow.marks or 0 for flow in record.result.flows)
        if record.all(RunEnded) and heard != (marked := counters.get("marked", 0)):
            caption += (
                f" Switches made {count(marked, 'mark')}, and senders heard of {heard:,}. One packet may be marked by "
                "several switches, or be trimmed or lost afterwards, and one answer may stand for several marks."
            )
        blocks.append(
            Plot("signals", title, caption, record.time, Axis("packets"), totals, "steps", record.shades)
        )
    return blocks


def _disorder(record: Record) -> list[Block]:
    """Of a flow that did not complete, the log counts only bytes. A plain write's packets are full until its last."""
    flows, mtu = [flow for flow in record.result.flows if not flow.local], record.fabric.topology.mtu
    early = sum(flow.out_of_order or 0 for flow in flows)
    if not all(flow.completed or flow.asked_bytes or not flow.bytes for flow in flows):
        return [f"{count(early, 'packet')} came ahead of one sent earlier."]
    arrived = sum(flow.first_copies if flow.completed else ceil(flow.bytes / mtu) for flow in flows)
    return [f"Of the {count(arrived, 'packet')} that arrived, {early:,} came ahead of one sent earlier."]


def memory(record: Record) -> list[Block]:
    blocks = _disorder(record) if record.all(FlowEnded) else []
    watched = max(record.all(Placement), key=lambda event: len(event.offsets), default=None)
    if watched is None or len(watched.offsets) < 2:
        return blocks + ["Only plain writes have the order of their packets drawn, not jobs."] * bool(
            record.result.jobs
        )
    offsets, mtu = watched.offsets, record.fabric.topology.mtu
    order = [offset // mtu for offset in offsets]
    turns = _around_worst_gap(order)
    rows = [_filled(order[:turn]) for turn in turns]
    first = rows[0][0].end if rows[0][0].tone == "good" else 0
    chart = Lanes(
        "memory",
        f"The receiver's memory in the flow {watched.flow}",
        "Each row is the same part of the buffer, at a later moment. "
        + (
            f"The first {len(order)} packets all landed in order."
            if order == sorted(order)
            else f"White gaps are packets yet to come. This is the most disorder in the first {len(order)} packets."
        ),
        Axis(
            f"place in memory, in packets of {format_size(mtu)}",
            "count",
            (max(first - 2, 0), rows[-1][-1].end + 1),
        ),
        [Lane(f"after {count(turn, 'packet')}", row) for turn, row in zip(turns, rows, strict=True)],
        {"good": "filled with no gap", "ahead": "landed beyond a gap"},
        data=lambda: [("arrival", "offset (bytes)"), *enumerate(offsets, 1)],
    )
    return [*blocks, chart]


def _around_worst_gap(order: Sequence[int]) -> range:
    """Counts of arrivals, around the one after which the most packets lay beyond a gap."""
    beyond, landed, first_gap = [0], set(), 0
    for place in order:
        landed.add(place)
        while first_gap in landed:
            first_gap += 1
        beyond.append(len(landed) - first_gap)
    step = 1 + max(beyond) // 6
    last = min(max(beyond.index(max(beyond)) + 4 * step, MEMORY_ROWS * step), len(order))
    return range(last, 0, -step)[:MEMORY_ROWS][::-1]


def _filled(places: Sequence[int]) -> list[Span]:
    spans = []
    for gap, run in groupby(enumerate(sorted(set(places))), lambda each: each[1] - each[0]):
        cells = [place for _, place in run]
        tone: Tone = "ahead" if gap else "good"
        spans.append(Span(cells[0], cells[-1] + 1, tone))
    return spans


def completions(label: str, flows: Sequence[FlowResult]) -> Series:
    """A flow that failed never counts as completed, so the curve then stops short of 100%."""
    times = sorted(flow.seconds for flow in flows if flow.completed)
    return Series(label, [0.0, *times], [done / len(flows) for done in range(len(times) + 1)])


def step_times(label: str, job: JobResult | ProgramResult) -> Series:
    return Series(label, range(1, len(job.step_seconds) + 1), job.step_seconds)


def time_charts(result: Result) -> list[Block]:
    blocks: list[Block] = []
    if steps := [step_times(job.name, job) for job in result.stepped if job.step_seconds][:MAX_SERIES]:
        caption = "A step ends when its last host does."
        blocks.append(Plot("steps", "Step times", caption, STEP, STEP_TIME, steps, "points"))
    blocks += list(_critical_paths(result))[:MAX_SERIES]
    blocks += list(_recorded_values(result))[:MAX_SERIES]
    return [*blocks, *slowdown_charts(result), *completion_charts(tables.own_flows(result))]


def completion_charts(flows: Sequence[FlowResult]) -> list[Block]:
    if sum(flow.completed for flow in flows) < 2:
        return []
    groups = defaultdict(list)
    for flow in flows:
        groups[flow.group].append(flow)
    if len(groups) > MAX_SERIES or len(groups) == len(flows):
        groups = defaultdict(list, {"all flows": list(flows)})
    series = [completions(name, members) for name, members in groups.items()]
    caption = "The share of flows that had completed, by the time since each began."
    return [Plot("completion", "Completion times", caption, FLOW_TIME, DONE, series, "steps")]


def times(record: Record) -> list[Block]:
    result = record.result
    return [*time_charts(result), *latency_charts(record), *tables.flows(tables.own_flows(result))]


def _critical_paths(result: Result) -> Iterator[Plot]:
    for number, job in enumerate(result.jobs, 1):
        if not (job.compute_s and job.step_exposed_s):
            continue
        kinds = list(job.step_exposed_s.items())  # the longest first
        if len(kinds) >= MAX_SERIES:
            rest = zip(*(parts for _, parts in kinds[MAX_SERIES - 2 :]), strict=True)
            kinds[MAX_SERIES - 2 :] = [("other kinds", list(map(sum, rest)))]
        steps = range(1, len(job.step_seconds) + 1)
        computing = [
            job.step_seconds[step - 1] - sum(parts[step - 1] for _, parts in kinds) for step in steps
        ]
        series = [Series(kind, steps, parts) for kind, parts in [("computing", computing), *kinds]]
        caption = "Each step's critical path: its computing, and the communication that no computing hides, by kind."
        yield Plot(
            f"exposed-{number}", f"Where {job.name}'s time went", caption, STEP, STEP_TIME, series, "bars"
        )


def _recorded_values(result: Result) -> Iterator[Plot]:
    named = [(program, name) for program in result.programs for name in program.values]
    for number, (program, name) in enumerate(named, 1):
        points = [(turn, value) for turn, value in enumerate(program.values[name], 1) if value is not None]
        if points:
            series = Series(name, [turn for turn, _ in points], [value for _, value in points])
            title, caption = f"{program.name}: {name}", "As the program recorded it."
            yield Plot(
                f"value-{number}", title, caption, Axis("record"), Axis(name, "ratio"), [series], "points"
            )
