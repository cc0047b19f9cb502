"""The parts of a page that need only a result, and no log."""

from collections.abc import Sequence

from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import losses
from mrclab.report.content import Axis, Bar, Bars, Block, Row, Table
from mrclab.report.words import count, maybe, over
from mrclab.results.avoidance import TOO_SOON
from mrclab.results.efficiency import format_share
from mrclab.results.pauses import describe_pfc
from mrclab.results.programs import ending
from mrclab.results.result import FaultResult, FlowResult, JobResult, Result

MAX_ROWS, MAX_FAULT_ROWS = 16, 50
GPU_HOURS = Axis("GPU-hours lost", "ratio")


def _filled(headings: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> list[Block]:
    """Without the columns that have no figure."""
    kept = [column for column in range(len(headings)) if any(row[column] != "-" for row in rows)]
    return [Table([headings[c] for c in kept], [[row[c] for c in kept] for row in rows], caption)] * bool(
        rows
    )


def entries(result: Result) -> list[Block]:
    shown, caption = result.traffic, ""
    if len(shown) > MAX_ROWS:
        caption = f"The {MAX_ROWS} least efficient of {len(shown):,} entries. "
        shown = sorted(shown, key=lambda entry: (entry.efficiency or 0, entry.goodput_bps))[:MAX_ROWS]
    if any(entry.bound_bps for entry in shown):
        caption += "The bound is what no transport could beat, if the entry had the fabric to itself."
    rows = [
        [
            entry.name + over(entry),
            f"{entry.flows:,}",
            format_size(entry.bytes),
            format_time(entry.seconds),
            format_rate(entry.goodput_bps),
            maybe(entry.bound_bps, format_rate),
            maybe(entry.efficiency, format_share),
            maybe(entry.fairness if entry.flows > 1 else None, "{:.3f}".format),
            maybe(entry.slowdown_p99, "{:.2f}".format),
        ]
        for entry in shown
    ]
    figures = "Flows", "Moved", "Time", "Goodput", "Bound", "Efficiency", "Fairness", "Slowdown, p99"
    return _filled(["Entry", *(f">{each}" for each in figures)], rows, caption)


def flows(flows: Sequence[FlowResult]) -> list[Block]:
    caption = ""
    if len(flows) > MAX_ROWS:
        caption = f"The {MAX_ROWS} slowest of {len(flows):,} flows."
        flows = sorted(flows, key=lambda flow: (flow.is_sound, flow.goodput_bps))[:MAX_ROWS]
    rows = [
        [
            flow.name,
            f"{flow.source} → {flow.target}{' (local)' * flow.local}",
            format_size(flow.bytes)
            + (f" of {format_size(asked)}" if (asked := flow.asked_bytes or 0) > flow.bytes else ""),
            format_time(flow.seconds),
            format_rate(flow.goodput_bps),
            *(maybe(number, "{:,}".format) for number in (flow.retransmits, flow.trims, flow.evictions)),
            flow.verdict,
        ]
        for flow in flows
    ]
    headings = ["Flow", "Hosts", ">Moved", ">Time", ">Goodput", ">Resent", ">Trims", ">Evicted", "Data"]
    return _filled(headings, rows, caption)


def own_flows(result: Result) -> list[FlowResult]:
    """Those that are not part of a job."""
    jobs = {job.name for job in result.jobs}
    return [flow for flow in result.flows if flow.group not in jobs]


def _avoided_after(fault: FaultResult) -> str:
    if fault.not_avoided_reason:
        return "not known" if fault.not_avoided_reason == TOO_SOON else "never"
    return maybe(fault.avoided_after_s, format_time)


def faults(faults: Sequence[FaultResult]) -> list[Block]:
    rows = [
        [
            fault.name,
            f"{fault.target} {fault.do}",
            maybe(fault.start_s, format_time),
            maybe(fault.end_s, format_time),
            *(
                maybe(each, "{:,}".format)
                for each in (fault.outages, fault.packets_hit, fault.data_packets_hit)
            ),
            _avoided_after(fault),
            maybe(fault.goodput_kept, "{:.0%}".format),
            maybe(fault.reused_after_s, format_time),
        ]
        for fault in faults[:MAX_FAULT_ROWS]
    ]
    figures = (
        "From",
        "To",
        "Outages",
        "Packets hit",
        "With data",
        "Avoided after",
        "Goodput kept",
        "Reused after",
    )
    caption = f"The first {len(rows)} of {len(faults):,} faults." * (len(faults) > len(rows))
    return _filled(["Fault", "What", *(f">{each}" for each in figures)], rows, caption)


def programs(result: Result) -> list[Block]:
    ranks = [(each, host, each.exit_statuses[host]) for each in result.programs for host in each.hosts]
    caption = "What each printed is in the run's folder."
    if len(ranks) > MAX_ROWS:
        caption = f"{MAX_ROWS} of {count(len(ranks), 'process')}, with any that failed first. {caption}"
        ranks.sort(key=lambda rank: rank[2] == 0)
    rows = [
        [program.name, host, program.commands[host], "did not exit" if status is None else ending(status)]
        for program, host, status in ranks[:MAX_ROWS]
    ]
    return _filled(["Program", "Host", "Command", "End"], rows, caption)


def pauses(result: Result) -> list[Block]:
    if not result.pfc:
        return []
    links = result.pfc.paused_links
    bars = [
        Bar(
            f"{each.source} → {each.target}",
            each.paused_s,
            f"{format_time(each.paused_s)} in {count(each.pauses, 'pause')}",
        )
        for each in links[:MAX_ROWS]
    ]
    caption = "A paused link carries no data of any flow."
    caption += f" The {len(bars)} of {len(links):,} that stood still the longest." * (len(links) > len(bars))
    chart = Bars("paused-links", "Links that PFC paused", caption, Axis("time paused", "s"), bars)
    return [describe_pfc(result.pfc), *[chart] * bool(bars)]


def lost(job: JobResult, number: int) -> list[Block]:
    """On the flow engine."""
    if not job.losses:
        return []
    bars = [
        Bar(
            f"{each.cause}: {losses.HOW.get(each.how, each.how)}",
            each.gpu_hours,
            losses.format_hours(each.gpu_hours),
        )
        for each in sorted(job.losses, key=lambda each: -abs(each.gpu_hours))[:MAX_ROWS]
    ]
    caption = "Against the same steps with no fault and no other traffic."
    return [
        Bars(f"lost-{number}", f"What {job.name} lost", caption, GPU_HOURS, bars),
        Table(["Cause", "How", ">Time", ">GPU-hours"], losses.loss_rows(job)),
    ]


def details(result: Result) -> list[Block]:
    blocks: list[Block] = []
    if result.checks:
        rows = [[c.key, c.expected, c.found, "met" if c.met else "MISSED"] for c in result.checks]
        blocks.append(Table(["Expectation", "Wanted", "Found", "Verdict"], rows))
    if result.metrics:
        rows = [
            [name, f"{m.count:,}", *(f"{value:.4g}" for value in (m.mean, m.min, m.max))]
            for name, m in result.metrics.items()
        ]
        blocks.append(Table(["Plug-in's metric", ">Count", ">Mean", ">Least", ">Most"], rows))
    blocks.append(
        f"mrclab {result.version}; engine {result.engine}, switch {result.switch}, compiler {result.compiler}; "
        f"seed {result.seed}; P4 source {result.p4_hash[:12]}; base round trip {format_time(result.base_rtt_s)}."
    )
    return blocks


def csv_files(result: Result) -> dict[str, Sequence[Row]]:
    return {
        name: [list(rows[0]), *(list(row.values()) for row in rows)] for name, rows in result.tables().items()
    }
