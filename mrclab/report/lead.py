"""What a page says first of a run. Every figure here is one of its result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mrclab.faults.entry import FaultSpec
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import losses
from mrclab.report.words import count, describe_local, over, sentence
from mrclab.results.avoidance import describe_unavoided
from mrclab.results.efficiency import describe_efficiency
from mrclab.results.pauses import describe_pfc
from mrclab.results.result import FaultResult, FlowResult, JobResult, ProgramResult, Result, TrafficResult
from mrclab.results.steps import describe_exposed

MAX_TOLD = 3


def problems(result: Result) -> list[str]:
    found = []
    if not result.valid:
        found.append(f"This run is not valid: {result.invalid_reason}. Do not rely on its figures.")
    if result.error and result.error != result.invalid_reason:
        found.append(sentence(f"This run ended early: {result.error}"))
    found += [f"{each}." for each in result.pfc.deadlocks[:MAX_TOLD]] if result.pfc else []
    found += [sentence(each.error) for each in result.programs if each.error and each.error != result.error]
    found += [f"{each.name} failed: {each.error}." for each in result.foreign if each.error][:MAX_TOLD]
    if wrong := [flow for flow in result.flows if flow.completed and not flow.is_sound]:
        found.append(f"Wrong data arrived in {count(len(wrong), 'flow')}, such as {wrong[0].name}.")
    if not result.error and (failed := [flow for flow in result.flows if not flow.completed]):
        first = failed[0]
        found.append(sentence(f"{count(len(failed), 'flow')} did not complete. {first.name}: {first.error}"))
    if result.model and not result.error:  # it lists no flows for a job
        jobs = [job for job in result.jobs if job.error][:MAX_TOLD]
        found += [sentence(f"The job {job.name} did not finish: {job.error}") for job in jobs]
    return found


def misses(result: Result) -> list[str]:
    missed = [check.key for check in result.checks if not check.met]
    named = ", ".join(missed[:MAX_TOLD]) + " and more" * (len(missed) > MAX_TOLD)
    return [f"It missed {count(len(missed), 'expectation')}: {named}. See Details."] if missed else []


def stamp(*results: Result) -> str:
    """For a figure that is seen without its page."""
    doubts = {
        "a fluid model's figures": any(each.model for each in results),
        "from a run that is not valid": not all(each.valid for each in results),
        "from a run that failed": any(each.valid and each.failure for each in results),
    }
    return "; ".join(text for text, holds in doubts.items() if holds)


def what_failed(fault: FaultResult) -> str:
    """Of one that started. It has no full stop."""
    spec = FaultSpec.check(fault.fault)
    subject, verb = f"{spec.target_key.capitalize()} {fault.target.removeprefix('plane ')}", spec.past_tense
    if fault.target.startswith("all "):
        subject = (fault.target.removeprefix("all ") if spec.picks_links else fault.target).capitalize()
        verb = verb.replace("was", "were")
    start_s, end = max(fault.start_s or 0.0, 0), "the end"
    if fault.end_s is not None:
        end = format_time(fault.end_s)
        if fault.end_s - start_s < start_s / 10:  # the two times would read alike
            return f"{subject} {verb} for {format_time(fault.end_s - start_s)}, from {format_time(start_s)}"
    return f"{subject} {verb} from {format_time(start_s)} to {end}"


def packets_taken(fault: FaultResult) -> str:
    hit, data = fault.packets_hit or 0, fault.data_packets_hit
    if not hit or data == hit:
        return count(hit, "data packet" if hit else "packet")
    if data is None:
        return f"{count(hit, 'packet')}, counting probes and answers"
    return f"{count(hit, 'packet')}, of which {data:,} carried data"


def describe_fault(fault: FaultResult) -> str:
    if fault.start_s is None:
        return f"The fault on {fault.target} never started."
    text = what_failed(fault) + ("." if fault.packets_hit is None else f", and took {packets_taken(fault)}.")
    facts = []
    if fault.avoided_after_s is not None:
        went_round = fault.last_data_after_s in (None, fault.avoided_after_s)
        what = (
            "the last data was sent into it" if went_round else "the senders stalled, and found a way round"
        )
        facts.append(f"{what} after {format_time(fault.avoided_after_s)}")
    if fault.not_avoided_reason:
        facts.append(f"it was {describe_unavoided(fault)}")
    if fault.goodput_kept is not None:
        facts.append(f"goodput was {fault.goodput_kept:.0%} of what it had been")
    elif fault.no_share_reason:
        facts.append(f"no share of goodput is given, as {fault.no_share_reason}")
    if fault.reused_after_s is not None:
        facts.append(f"it carried data again {format_time(fault.reused_after_s)} after repair")
    return f"{text} {sentence('; '.join(facts))}" if facts else text


def describe_faults(faults: Sequence[FaultResult]) -> Iterator[str]:
    """One that takes no packets by its nature, such as a slow link, comes before one that missed them all."""
    if len(faults) > MAX_TOLD:
        yield f"Of {len(faults):,} faults, these took the most packets."
        faults = sorted(faults, key=lambda fault: (fault.packets_hit == 0, -(fault.packets_hit or 0)))
    yield from map(describe_fault, faults[:MAX_TOLD])


def _job(job: JobResult | ProgramResult, entry: TrafficResult | None) -> str:
    kind, hosts = "job" if isinstance(job, JobResult) else "program", count(len(job.hosts), "host")
    steps = f" {count(len(job.step_seconds), 'step')}" * bool(job.step_seconds or kind == "job")
    text = f"The {kind} {job.name}{over(entry) if entry else ''} ran{steps} on {hosts} in {format_time(job.seconds)}"
    text += "." if job.completed else ", and did not finish."
    if job.step_p50_s is not None and job.step_max_s is not None:
        text += f" The median step took {format_time(job.step_p50_s)}, and the slowest {format_time(job.step_max_s)}."
    if isinstance(job, JobResult) and job.compute_s:
        text += f" {describe_exposed(job)}."
    if isinstance(job, JobResult) and entry and (words := describe_efficiency(entry)):
        text += f" It had {words}."
    return text


def _entry(entry: TrafficResult, flows: Sequence[FlowResult], is_named: bool) -> str:
    if not any(flow.seconds for flow in flows):
        return f"The entry {entry.name} never started."
    size, asked = format_size(entry.bytes), [flow.asked_bytes or 0 for flow in flows]
    if all(asked) and entry.bytes < sum(asked):
        size += f" of the {format_size(sum(asked))} asked for"
    time, rate = format_time(entry.seconds), format_rate(entry.goodput_bps)
    if len(flows) == 1:
        text = f"{flows[0].source} wrote {size} to {flows[0].target} in {time}, at {rate}"
    else:
        text = f"{count(entry.flows, 'flow')} moved {size} in {time}, at {rate} together"
    words = describe_efficiency(entry)
    text += f"{': ' if entry.efficiency is not None else '; it has '}{words}." if words else "."
    if len(flows) > 1 and entry.bytes and entry.slowest_bps is not None and entry.fairness is not None:
        text += f" The slowest had {format_rate(entry.slowest_bps)}, and Jain's fairness was {entry.fairness:.3f}."
    if entry.slowdown_by_size[1:] and entry.slowdown_p50 and entry.slowdown_p99:
        text += f" The median slowdown was {entry.slowdown_p50:.2f}, and the 99th percentile {entry.slowdown_p99:.2f}."
    return f"{entry.name}{over(entry)}: {text}" if is_named else text


def _entries(result: Result) -> Iterator[str]:
    """Those that are not jobs."""
    flows = defaultdict(list)
    for flow in result.flows:
        flows[flow.group].append(flow)
    jobs = {job.name for job in result.jobs}
    entries = [entry for entry in result.traffic if entry.name not in jobs]
    if len(entries) > MAX_TOLD:
        yield f"Of {len(entries):,} traffic entries, these had the least efficiency. The table has the others."
        entries.sort(key=lambda entry: (entry.efficiency or 0, entry.goodput_bps))
    for entry in entries[:MAX_TOLD]:
        yield _entry(entry, flows[entry.name], len(result.traffic) > 1)


def _traffic(result: Result) -> list[str]:
    entries = {entry.name: entry for entry in result.traffic}
    jobs: list[JobResult | ProgramResult] = [*result.jobs, *result.programs]
    told = [_job(job, entries.get(job.name)) for job in jobs[:MAX_TOLD]]
    told += _entries(result)
    told += [
        f"{each}." if each.received_bytes or each.packets else sentence(str(each))
        for each in result.foreign[:MAX_TOLD]
    ]
    notes = [describe_local(result.flows)]
    if result.foreign:
        notes.append(
            "An agentless host reports nothing, so its connections are not counted among the flows. "
            "The goodput chart has what it wrote, but not what was written to it."
        )
    if result.programs and not result.flows:
        notes.append("Its programs wrote nothing over the fabric.")
    if result.flows and all(flow.verified for flow in result.flows):
        notes.append(f"Every byte{' of the flows' * bool(result.foreign)} was verified.")
    if not told:
        return ["No flow or job ran." if result.switch_counters.get("forwarded") else "No traffic was sent."]
    return [*told[:-1], " ".join(filter(None, [told[-1], *notes]))]


def _packets(result: Result) -> Iterator[str]:
    if packets := sum(flow.packets or 0 for flow in result.flows):
        resent = sum(flow.retransmits or 0 for flow in result.flows)
        text = f"Of {count(packets, 'data packet')} sent, {resent:,} were resends."
        if (writes := result.table_writes_after_boot) is not None:
            marked, trimmed = (result.switch_counters.get(name, 0) for name in ("marked", "trimmed"))
            text += f" Switches marked {marked:,} and trimmed {trimmed:,}, and had "
            text += f"{count(writes, 'table write') if writes else 'no table write'} after boot."
        yield f"{text} {describe_pfc(result.pfc)}" if result.pfc else text


def lead(result: Result) -> Iterator[str]:
    if result.model:
        yield str(result.model)
        yield from (f"The job {job.name} made {losses.describe_job(job)}" for job in result.jobs[:MAX_TOLD])
        yield from _entries(result)
    else:
        yield from _traffic(result)
        yield from describe_faults(result.faults)
        if check := next((check for check in result.health if check.findings), None):
            named = " and ".join(f"{f.kind} {'-'.join(f.nodes)} {f.state}" for f in check.findings[:MAX_TOLD])
            yield f"The hosts' own probes found {named}{', among others' * (len(check.findings) > MAX_TOLD)}."
        yield from _packets(result)
    yield from (sentence(f"Warning: {text}") for text in result.warnings[:MAX_TOLD])
