"""The page of one run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import faults, traffic
from mrclab.report.content import Block, Fragment, Page, Row, Section, Table
from mrclab.report.paths import PathStates, path_blocks
from mrclab.report.record import Record
from mrclab.report.replay import replay_html
from mrclab.report.words import count, describe_links, describe_local, over, sentence
from mrclab.results.efficiency import describe_efficiency
from mrclab.results.events import PacketsSent, Placed
from mrclab.results.result import JobResult, ProgramResult, Result
from mrclab.results.result import Record as ResultRecord
from mrclab.results.steps import describe_exposed

MAX_TOLD = 3


def alerts(record: Record) -> list[str]:
    return problems(record.result)


def problems(result: Result) -> list[str]:
    found = []
    if not result.valid:
        found.append(f"This run is not valid: {result.invalid_reason}. Do not rely on its figures.")
    if result.error and result.error != result.invalid_reason:
        found.append(sentence(f"This run ended early: {result.error}"))
    found += [sentence(each.error) for each in result.programs if each.error and each.error != result.error]
    found += [f"{each.name} failed: {each.error}." for each in result.foreign if each.error][:MAX_TOLD]
    if wrong := [flow for flow in result.flows if flow.completed and not flow.is_sound]:
        found.append(f"Wrong data arrived in {count(len(wrong), 'flow')}, such as {wrong[0].name}.")
    if not result.error and (failed := [flow for flow in result.flows if not flow.completed]):
        first = failed[0]
        found.append(sentence(f"{count(len(failed), 'flow')} did not complete. {first.name}: {first.error}"))
    return found


def misses(result: Result) -> list[str]:
    missed = [check.key for check in result.checks if not check.met]
    named = ", ".join(missed[:MAX_TOLD]) + " and more" * (len(missed) > MAX_TOLD)
    return [f"It missed {count(len(missed), 'expectation')}: {named}. See Details."] if missed else []


def describe_fabric(record: Record) -> str:
    fabric, result = record.fabric, record.result
    return (
        f"{result.carried_by} on {count(len(fabric.hosts), 'host')} and {count(len(fabric.switches), 'switch')}, "
        + describe_links(fabric, "\N{MULTIPLICATION SIGN}")
    )


def _job(job: JobResult | ProgramResult, transport: str) -> str:
    text = f"The job {job.name}{transport} ran {count(len(job.step_seconds), 'step')} on {count(len(job.hosts), 'host')}"
    text += f" in {format_time(job.seconds)}{'' if job.completed else ', and did not finish'}."
    if job.step_p50_s is not None and job.step_max_s is not None:
        text += f" The median step took {format_time(job.step_p50_s)}, and the slowest {format_time(job.step_max_s)}."
    if isinstance(job, JobResult) and job.compute_s:
        text += f" {describe_exposed(job)}."
    return text


def _traffic(record: Record) -> str:
    result, flows = record.result, traffic.own_flows(record)
    transports = {entry.name: over(entry) for entry in result.traffic}
    told = [_job(job, transports.get(job.name, "")) for job in result.stepped[:MAX_TOLD]]
    if len(flows) == 1:
        (flow,) = flows
        most_bps = record.fabric.sending_rate_bps(flow.source, flow.target)
        told.append(
            f"{flow.source} wrote {format_size(flow.bytes)} to {flow.target} in {format_time(flow.seconds)}, "
            f"at {format_rate(flow.goodput_bps)} of the {format_rate(most_bps)} that its links can carry."
        )
    elif flows:
        size = sum(flow.bytes for flow in flows)
        seconds = max(f.start_s + f.seconds for f in flows) - min(f.start_s for f in flows)
        rates = dict.fromkeys(format_rate(pick(f.goodput_bps for f in flows)) for pick in (min, max))
        told.append(
            f"{count(len(flows), 'flow')} moved {format_size(size)} in {format_time(seconds)}, "
            f"each at {' to '.join(rates)}."
        )
    told += [
        f"{each}." if each.received_bytes or each.packets else sentence(str(each))
        for each in result.foreign[:MAX_TOLD]
    ]
    if result.foreign:
        told.append(
            "An agentless host reports nothing, so its connections are not counted among the flows. "
            "The goodput chart has what it wrote, but not what was written to it."
        )
    if not told:
        if result.programs:
            return "Its programs wrote nothing over the fabric."
        return "No flow or job ran." if record.all(PacketsSent) else "No traffic was sent."
    if local := describe_local(result.flows):
        told.append(local)
    if result.flows and all(flow.verified for flow in result.flows):
        told.append(f"Every byte{' of the flows' * bool(result.foreign)} was verified.")
    for entry in sorted(result.traffic, key=lambda entry: entry.efficiency or 0)[:MAX_TOLD]:
        if words := describe_efficiency(entry):
            told.append(f"The entry {entry.name}{over(entry)} had {words}.")
    return " ".join(told)


def _lead(record: Record) -> Iterator[str]:
    result = record.result
    yield _traffic(record)
    yield from map(faults.describe, faults.started(record)[:MAX_TOLD])
    if len(result.faults) > MAX_TOLD:
        yield f"There were {count(len(result.faults), 'fault')} in all."
    if check := next((check for check in result.health if check.findings), None):
        named = " and ".join(f"{f.kind} {'-'.join(f.nodes)} {f.state}" for f in check.findings[:MAX_TOLD])
        more = ", among others" * (len(check.findings) > MAX_TOLD)
        yield f"The hosts' own probes found {named}{more}."
    if packets := sum(flow.packets or 0 for flow in result.flows):
        resent = sum(flow.retransmits or 0 for flow in result.flows)
        text = f"Of {count(packets, 'data packet')}, {resent:,} were resent."
        if (writes := result.table_writes_after_boot) is not None:
            marked, trimmed = (result.switch_counters.get(name, 0) for name in ("marked", "trimmed"))
            text += f" Switches marked {marked:,} and trimmed {trimmed:,}, and had "
            text += f"{count(writes, 'table write') if writes else 'no table write'} after boot."
        yield text
    yield from map(sentence, result.warnings[:MAX_TOLD])


def description(folder: Path) -> str:
    try:
        return str(yaml.safe_load((folder / "experiment.yaml").read_bytes()).get("description") or "")
    except (OSError, yaml.YAMLError, AttributeError):  # a prompt session has none
        return ""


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


def _rows(records: Sequence[ResultRecord]) -> list[Row]:
    plain = [record.plain() for record in records]
    keys = [key for key, value in plain[0].items() if not isinstance(value, list | dict)]
    return [keys, *([each[key] for key in keys] for each in plain)]


def tables(result: Result) -> dict[str, Sequence[Row]]:
    sections: dict[str, Sequence[ResultRecord]] = {
        "flows": result.flows,
        "traffic": result.traffic,
        "jobs": result.jobs,
        "foreign": result.foreign,
        "faults": result.faults,
    }
    return {name: _rows(records) for name, records in sections.items() if records}


def run_page(folder: Path) -> Page:
    record = Record(folder)
    result, states = record.result, PathStates(record)
    replay = replay_html(folder)
    sections = [
        Section("Goodput", traffic.goodput(record) if result.flows or record.all(Placed) else []),
        Section("Paths", path_blocks(states)),
        Section("Faults", faults.fault_blocks(states)),
        Section("Link health", faults.health_blocks(record)),
        Section("Replay", [Fragment(replay)] if replay else []),
        Section("Congestion", traffic.congestion(record)),
        Section("Memory", traffic.memory(record)),
        Section("Times", traffic.times(record)),
        Section("Details", details(result)),
    ]
    return Page(
        result.name,
        f"{describe_fabric(record)}; engine {result.engine}. {description(folder)}",
        alerts(record) + misses(result),
        list(_lead(record)),
        sections,
        tables(result),
    )
