"""A result, told in a few lines."""

from collections.abc import Sequence

from mrclab.acceleration.loader import is_accelerated
from mrclab.cli.output import bad, good, say, table
from mrclab.inputs.plugins import short_name
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report.words import count, describe_links, describe_local, over
from mrclab.results.avoidance import describe_unavoided
from mrclab.results.efficiency import describe_efficiency
from mrclab.results.pauses import describe_pfc
from mrclab.results.result import (
    FaultResult,
    FlowResult,
    HealthResult,
    JobResult,
    ProgramResult,
    Result,
    TrafficResult,
)
from mrclab.results.steps import describe_exposed
from mrclab.runs.lab import Lab

MAX_FLOW_ROWS = 16
MAX_ENTRY_ROWS = 64
MAX_VALUES = 4


def describe_lab(lab: Lab) -> str:
    fabric, labels = lab.fabric, lab.transports.labels
    transports = " and ".join(labels) if len(labels) > 1 else short_name(lab.setup.transport.name)
    return (
        f"{count(len(fabric.hosts), 'host')}, {count(len(fabric.switches), 'switch')}, "
        f"{describe_links(fabric, 'x')}; "
        f"engine {lab.engine_name}, switch {lab.switch_name}, "
        f"compiler {lab.setup.program.compiler}, transport {transports}; "
        f"{'accelerated' if is_accelerated() else 'not accelerated'}"
        + (f"\n{lab.left_to_python}" if lab.left_to_python else "")
    )


def describe_flow(flow: FlowResult, with_rate: bool = True) -> str:
    start = f"{flow.source} -> {flow.target}: {format_size(flow.bytes)}"
    if flow.error:
        return f"{start} had arrived after {format_time(flow.seconds)}, then: {flow.error}"
    events = {
        "resent": flow.retransmits,
        "trimmed": flow.trims,
        "evicted": flow.evictions,
        "restored": flow.restorations,
    }
    speed = f" in {format_time(flow.seconds)}, {format_rate(flow.goodput_bps)}" if with_rate else ""
    if flow.local:
        return f"{start}{speed}, {flow.verdict}; over the modelled link within their node"
    return (
        f"{start}{speed}, "
        f"{flow.verdict}; {count(flow.packets or 0, 'packet')}"
        f"{' over ' + count(flow.paths_used, 'path') if flow.paths_used else ''}, {flow.out_of_order:,} out of order"
        + "".join(f", {number:,} {word}" for word, number in events.items() if number)
    )


def describe_job(job: JobResult) -> str:
    text = f"{job.pattern} on {count(len(job.hosts), 'host')}: {count(len(job.step_seconds), 'step')}"
    text += f" in {format_time(job.seconds)}{_step_times(job)}"
    if job.compute_s:
        text += f"; {describe_exposed(job)}"
    if job.busbw_bps:
        text += f"; bus bandwidth {format_rate(job.busbw_bps)}"
    return f"{text}; {job.error or ('verified' if job.verified else 'WRONG DATA')}."


def _step_times(job: JobResult | ProgramResult) -> str:
    if job.step_p50_s is None or job.step_p99_s is None or job.step_max_s is None:
        return ""
    p50, p99, most = map(format_time, (job.step_p50_s, job.step_p99_s, job.step_max_s))
    return f"; step time {p50} at the median, {p99} at the 99th percentile, {most} at most"


def describe_program(program: ProgramResult) -> str:
    text = f"ran on {count(len(program.hosts), 'host')} for {format_time(program.seconds)}"
    if program.step_seconds:
        text += f"; {count(len(program.step_seconds), 'step')}{_step_times(program)}"
    for name, values in list(program.values.items())[:MAX_VALUES]:
        ends = [
            "not finite" if value is None else f"{value:.4g}" for value in (*values[:1], *values[1:][-1:])
        ]
        text += f"; {name} {' to '.join(ends)}"
    if program.error:
        return f"{text}; {program.error if program.error == 'stopped' else f'failed: {program.error}'}"
    return f"{text}."


def describe_traffic(entry: TrafficResult) -> str:
    text = format_rate(entry.goodput_bps)
    if entry.flows > 1 and entry.slowest_bps is not None:
        text = (
            f"{count(entry.flows, 'flow')}, {text} together, "
            f"the slowest {format_rate(entry.slowest_bps)}, fairness {entry.fairness:.3f}"
        )
    return f"{entry.name}{over(entry)}: {'; '.join(filter(None, [text, describe_efficiency(entry)]))}."


def describe_fault(fault: FaultResult) -> str:
    text = f"{fault.name}: {fault.target} {fault.do}"
    if fault.start_s is None:
        return f"{text} never started."
    text += f" from {format_time(max(fault.start_s, 0))}"
    if fault.end_s is not None:
        text += f" to {format_time(fault.end_s)}"
    facts = [] if fault.packets_hit is None else [f"hit {count(fault.packets_hit, 'packet')}"]
    if fault.avoided_after_s is not None:
        verb = (
            "last data sent into it"
            if fault.last_data_after_s in (None, fault.avoided_after_s)
            else "avoided"
        )
        facts.append(f"{verb} after {format_time(fault.avoided_after_s)}")
    if fault.not_avoided_reason:
        facts.append(describe_unavoided(fault))
    if fault.goodput_kept is not None:
        facts.append(f"{fault.goodput_kept:.0%} of the goodput kept")
    if fault.no_share_reason:
        share = "kept" if fault.goodput_kept is None else "regained"
        facts.append(f"no share of goodput {share}, as {fault.no_share_reason}")
    if fault.reused_after_s is not None:
        facts.append(f"in use again {format_time(fault.reused_after_s)} after repair")
    return f"{text}: {'; '.join(facts)}." if facts else f"{text}."


def print_flows(flows: Sequence[FlowResult]) -> None:
    shown = flows
    if len(flows) > MAX_FLOW_ROWS:
        shown = sorted(flows, key=lambda flow: (flow.is_sound, flow.goodput_bps))[: MAX_FLOW_ROWS // 2]
        say(f"The {len(shown)} slowest of {len(flows):,} flows:")
    table(
        ["flow", ">size", ">time", ">goodput", ">reordered", ">resent", ">trims", ">evicted", "data"],
        [
            [
                f"{flow.source} -> {flow.target}{' (local)' * flow.local}",
                format_size(flow.bytes),
                format_time(flow.seconds),
                format_rate(flow.goodput_bps),
                *(each or 0 for each in (flow.out_of_order, flow.retransmits, flow.trims, flow.evictions)),
                good(flow.verdict) if flow.is_sound else bad("WRONG" if flow.completed else "FAILED"),
            ]
            for flow in shown
        ],
    )


def print_slowdowns(entry: TrafficResult) -> None:
    rows = [
        (format_size(each.up_to_bytes), each.flows, each.p50, each.p99) for each in entry.slowdown_by_size
    ]
    rows.append(("any size", sum(row[1] for row in rows), entry.slowdown_p50, entry.slowdown_p99))
    say()
    table(
        [">up to", ">flows", ">median slowdown", ">99th percentile"],
        [
            [size, flows, *("unfinished" if x is None else f"{x:.2f}" for x in figures)]
            for size, flows, *figures in rows
        ],
    )
    say()


def print_validity(problem: str | None) -> None:
    if problem:
        say(bad(f"NOT VALID: {problem}"))


def print_health(check: HealthResult, prefix: str = "") -> None:
    sentences = check.sentences()
    for sentence in sentences[:MAX_FLOW_ROWS]:
        say(
            prefix + sentence if prefix else sentence[0].upper() + sentence[1:],
            "red" if check.findings else None,
        )
    if len(sentences) > MAX_FLOW_ROWS:
        say(f"...and {len(sentences) - MAX_FLOW_ROWS:,} more.")


def print_result(result: Result) -> None:
    print_validity(result.invalid_reason)
    say()
    jobs = {job.name for job in result.jobs}
    flows = [flow for flow in result.flows if flow.group not in jobs]
    if flows:
        print_flows(flows)
        say()
    entries = {entry.name: entry for entry in result.traffic}
    for job in result.jobs:
        bound = describe_efficiency(entries[job.name]) if job.name in entries else ""
        name = job.name + (over(entries[job.name]) if job.name in entries else "")
        text = f"{name}: {describe_job(job)}" + (f" Goodput: {bound}." if bound else "")
        say(text, None if job.verified else "bold red")
    for program in result.programs:
        say(f"{program.name}: {describe_program(program)}", None if program.completed else "bold red")
    for each in result.foreign[:MAX_FLOW_ROWS]:
        say(f"{each.name}: {each}.", "bold red" if each.error else None)
    if len(result.foreign) > MAX_FLOW_ROWS:
        say(f"...and {count(len(result.foreign) - MAX_FLOW_ROWS, 'more connection')}, in result.json.")
    if result.foreign:
        say("An agentless host reports nothing, so its connections are not counted among the flows.")
    shown = [entry for entry in result.traffic if entry.name not in jobs]
    if len(shown) > MAX_ENTRY_ROWS:
        say(f"The {MAX_FLOW_ROWS} furthest from their bounds, of {len(shown):,} entries:")
        shown = sorted(shown, key=lambda entry: entry.efficiency or 0)[:MAX_FLOW_ROWS]
    for entry in shown:
        say(describe_traffic(entry))
        if len(entry.slowdown_by_size) > 1:
            print_slowdowns(entry)
    if local := describe_local(result.flows):
        say(local)
    if latency := result.latency:
        p50, p99 = format_time(latency.p50_s), format_time(latency.p99_s)
        say(
            f"Packet latency, in a sample of {latency.samples:,}: {p50} at the median, {p99} at the 99th percentile."
        )
    for flow in [flow for flow in flows if flow.error and not result.error][:MAX_FLOW_ROWS]:
        say(bad(f"{flow.source} -> {flow.target} failed: {flow.error}."))
    for fault in result.faults[:MAX_FLOW_ROWS]:
        say(describe_fault(fault))
    if len(result.faults) > MAX_FLOW_ROWS:
        say(f"...and {count(len(result.faults) - MAX_FLOW_ROWS, 'more fault')}, in result.json.")
    for check in result.health[:MAX_FLOW_ROWS]:
        print_health(check, f"health at {format_time(check.start_s)}: ")
    if result.pfc:
        say(describe_pfc(result.pfc))
        for deadlock in result.pfc.deadlocks[:MAX_FLOW_ROWS]:
            say(bad(f"{deadlock}."))
    if result.table_writes_after_boot is not None:
        counters = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in result.switch_counters.items())
        say(f"Switches: {counters}; {count(result.table_writes_after_boot, 'table write')} after boot.")
    print_ending(result)


def print_ending(result: Result) -> None:
    for warning in result.warnings[:MAX_FLOW_ROWS]:
        say(f"warning: {warning}", "yellow")
    if len(result.warnings) > MAX_FLOW_ROWS:
        say(
            f"...and {count(len(result.warnings) - MAX_FLOW_ROWS, 'more warning')}, in result.json.", "yellow"
        )
    if result.checks:
        say()
        table(
            ["expectation", "wanted", "found", ""],
            [[c.key, c.expected, c.found, good("met") if c.met else bad("MISSED")] for c in result.checks],
        )
    if result.error:
        say(bad(f"The run ended early: {result.error}"))
