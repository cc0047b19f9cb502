"""From the event log to the figures in result.json."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import ceil, inf

from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec
from mrclab.results.avoidance import Avoidance
from mrclab.results.capacity import Capacity, Span, read_outages
from mrclab.results.cuts import Cuts
from mrclab.results.digest import Digest
from mrclab.results.efficiency import add_bounds, judge
from mrclab.results.events import (
    Converged,
    Event,
    FaultEffect,
    FaultPlanned,
    FlowEnded,
    PortRateSet,
    RunStarted,
    SwitchBooted,
)
from mrclab.results.exposure import Exposure
from mrclab.results.modelled import ModelLog, summarize_model
from mrclab.results.pauses import pfc_result, pfc_warnings
from mrclab.results.progress import Progress
from mrclab.results.result import FaultResult, FlowResult, Latency, Metric, Result, TrafficResult
from mrclab.results.slowdown import add_slowdowns
from mrclab.results.unused import unused_planes
from mrclab.results.ways import Ways, may_cause_detours
from mrclab.workloads.entry import Pair

EDGE_SHARE = 0.05  # of a window: flows that are meant to start or end together never quite do
FAULTS_NOT_JUDGED = (
    "no fault's goodput or time to be avoided is given, since an agentless host does not report its traffic."
)


def flow_result(end: FlowEnded, asked_bytes: int | None = None) -> FlowResult:
    planes = end.bytes_per_plane
    # Mininet's shapers let a first burst through at once, so a short write can seem faster than its links.
    least_s = 8 * max(planes) / end.link_rate_bps
    size, seconds = sum(planes) + (end.local_bytes or 0), max(end.end_s - end.start_s, least_s)
    mean = sum(planes) / len(planes)
    derived = {
        "name": end.flow,
        "bytes": size,
        "asked_bytes": asked_bytes,
        "local": end.local_bytes is not None,
        "completed": end.error is None,
        "seconds": seconds,
        "goodput_bps": 8 * size / seconds if seconds > 0 else 0.0,
        "paths_used": sum(packets > 0 for packets in end.packets_per_ev),
        "plane_imbalance": max(abs(plane - mean) for plane in planes) / mean if mean else 0.0,
        "resent_share": end.retransmits / max(end.packets - end.retransmits, 1),
    }
    return FlowResult.model_validate(end.data | derived)


def traffic_result(name: str, flows: Sequence[FlowResult]) -> TrafficResult:
    rates = [flow.goodput_bps for flow in flows]
    size = sum(flow.bytes for flow in flows)
    seconds = max(flow.start_s + flow.seconds for flow in flows) - min(flow.start_s for flow in flows)
    return TrafficResult(
        name=name,
        flows=len(flows),
        bytes=size,
        seconds=seconds,
        goodput_bps=8 * size / seconds if seconds > 0 else 0.0,
        slowest_bps=min(rates),
        fairness=sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates)) if any(rates) else 0.0,
        trims=sum(flow.trims for flow in flows),
        evictions=sum(flow.evictions for flow in flows),
    )


def _same_flows(flows: Sequence[FlowResult], first: Span, second: Span) -> bool:
    """Whether none starts or completes from one window to the other. One that fails counts as goodput lost."""
    from_s = first[0] + EDGE_SHARE * (first[1] - first[0])
    to_s = second[1] - EDGE_SHARE * (second[1] - second[0])
    return not any(
        from_s < flow.start_s < to_s or (flow.completed and from_s < flow.start_s + flow.seconds < to_s)
        for flow in flows
    )


def _spoiler(
    flows: Sequence[FlowResult], others: Mapping[str, Span], first: Span, second: Span
) -> str | None:
    """Why the goodput in one window is no fair share of that in the other."""
    for name, (start_s, end_s) in others.items():
        if any(start_s < to_s and from_s < end_s for from_s, to_s in (first, second)):
            return f"fault '{name}' overlaps the times compared"
    return None if _same_flows(flows, first, second) else "a flow starts or ends between the times compared"


def fault_result(
    declared: FaultPlanned,
    seen: FaultEffect,
    progress: Progress,
    span: Span | None,
    flows: Sequence[FlowResult],
    disturbed: Mapping[str, Span] | None = None,
) -> FaultResult:
    """`span` is when there was traffic, and `disturbed` when each fault was felt.

    Before and after use the later half of their time.
    """
    start_s, end_s = seen.start_s, seen.end_s
    before = during = after = kept = regained = reason = None
    others = {name: felt for name, felt in (disturbed or {}).items() if name != declared.fault}
    if span is not None and start_s is not None and start_s < span[1]:
        first_s, last_s = span
        earlier = (first_s + start_s) / 2, start_s
        within = max(start_s, first_s), last_s if end_s is None else min(end_s, last_s)
        before, during = progress.goodput_bps(*earlier), progress.goodput_bps(*within)
        # The last round trips only drain what is in flight.
        drain_s = last_s - progress.sample_s
        if before is not None and during is not None:
            reason = _spoiler(flows, others, earlier, (within[0], min(within[1], drain_s)))
            kept = during / before if before and not reason else None
        if end_s is not None:
            later = (end_s + last_s) / 2, drain_s
            after = progress.goodput_bps(*later)
            if before is not None and after is not None:
                spoiler = _spoiler(flows, others, earlier, later)
                regained = after / before if before and not spoiler else None
                reason = reason or spoiler
    return FaultResult(
        name=declared.fault,
        do=declared.spec["do"],
        target=declared.target,
        fault=declared.spec,
        start_s=start_s,
        end_s=end_s,
        packets_hit=seen.packets_hit,
        data_packets_hit=seen.data_packets_hit,
        avoided_after_s=seen.avoided_after_s,
        last_data_after_s=seen.avoided_after_s,
        no_share_reason=reason,
        reused_after_s=seen.reused_after_s,
        goodput_before_bps=before,
        goodput_during_bps=during,
        goodput_after_bps=after,
        goodput_kept=kept,
        goodput_regained=regained,
    )


def _disturbed(effects: Mapping[str, FaultEffect]) -> dict[str, Span]:
    """When each fault was felt: from its start until data crossed it again."""
    return {
        name: (
            seen.start_s,
            inf if seen.end_s is None else seen.end_s + (seen.reused_after_s or 0),
        )
        for name, seen in effects.items()
        if seen.start_s is not None
    }


def _span(flows: Sequence[FlowResult]) -> Span:
    return (
        min((f.start_s for f in flows), default=0.0),
        max((f.start_s + f.seconds for f in flows), default=0.0),
    )


def _against_the_fabric(
    log: Digest, flows: Sequence[FlowResult]
) -> tuple[list[TrafficResult], list[FaultResult], list[str]]:
    """The figures that need to know what the fabric could carry, and their warnings."""
    progress = log.progress
    fabric = load_fabric(log.head.topology)
    specs = {name: FaultSpec.check(declared.spec) for name, declared in log.faults.items()}
    by_fault = read_outages(fabric, specs, log.fault_edges)
    outages = [each for fault in by_fault.values() for each in fault]
    rerouted = [each for each in outages if log.seen[Converged] and may_cause_detours(each.spec, fabric)]
    ways = Ways(fabric, log.head.has_link_delays, [wire for each in rerouted for wire in each.wires])
    on_fabric = [flow for flow in flows if not flow.local]
    capacity, exposure, demands = Capacity(fabric, outages), Exposure(ways, on_fabric), log.demands(flows)

    traffic = [traffic_result(name, demand.flows) for name, demand in demands.items()]
    add_bounds(traffic, demands, capacity, ways)
    for entry in traffic:
        entry.transport = log.flows[demands[entry.name].flows[0].name].transport
        add_slowdowns(entry, demands[entry.name].flows, demands[entry.name].sizes, ways)

    # A job's traffic comes in bursts, so its cost shows in step times and not in goodput.
    step_ends_s = {name: steps.ends_s() for name, steps in log.jobs.items()}
    step_ends_s |= {name: ends_s for name, program in log.programs.items() if (ends_s := program.ends_s())}
    has_foreign = any(each.received_bytes or each.packets for each in log.foreign.values())
    span = _span(on_fabric)
    steady = None if step_ends_s or has_foreign else span
    if outages and steady and on_fabric and all(flow in log.flows for flow, _ in progress.curves):
        cuts = Cuts(capacity, ways, span, fabric.topology.mtu, flight_s=0.0)
        progress.most_bytes = cuts.supply(Pair(flow.source, flow.target) for flow in on_fabric).most_bytes
    avoidance = Avoidance(progress, exposure, step_ends_s, fabric)
    faults, disturbed = [], _disturbed(log.fault_effects)
    for name, declared in log.faults.items():
        effect = log.fault_effects.get(name) or FaultEffect(log.last_s, name)
        faults.append(fault := fault_result(declared, effect, progress, steady, on_fabric, disturbed))
        if has_foreign:
            fault.avoided_after_s = None
        elif hits := effect.data_hits:
            fault.avoided_after_s, fault.not_avoided_reason = avoidance.verdict(by_fault[name], hits)

    warnings = [
        *filter(None, map(_warning, faults)),
        *([FAULTS_NOT_JUDGED] if faults and has_foreign else []),
        *unused_planes(fabric, on_fabric, outages, exposure),
        *judge(traffic, demands, ways),
    ]
    return traffic, faults, warnings


def summarize(events: Iterable[Event]) -> Result:
    """A log that stops short, because its run was killed, still gives a result: an invalid one."""
    events = iter(events)
    head = next(events)
    if isinstance(head, RunStarted) and head.is_model:
        return summarize_model(ModelLog(chain([head], events)))
    log = Digest(chain([head], events))
    flows = [flow_result(log.end_of_flow(name), planned.size) for name, planned in log.flows.items()]
    span = _span(flows)
    traffic, faults, warnings = _against_the_fabric(log, flows)
    switch_counters: Counter[str] = Counter(dict.fromkeys(("forwarded", "marked", "trimmed"), 0))
    for switch in log.switch_counters.values():
        switch_counters.update({name: sum(ports.values()) for name, ports in switch.packets.items()})
    host_counters: Counter[str] = Counter()
    for host in log.host_counters.values():
        host_counters.update(host.frames)

    return Result.model_validate(
        {
            **log.head.data,
            **log.end.data,
            "transports": list(log.head.transports or ()),
            "valid": log.end.invalid_reason is None,
            "seconds": span[1] - span[0],
            "flows": flows,
            "traffic": traffic,
            "switch_reboots": log.seen[SwitchBooted],
            "port_rate_writes": log.seen[PortRateSet],
            "metrics": {
                name: Metric(
                    count=len(values), mean=sum(values) / len(values), min=min(values), max=max(values)
                )
                for name, values in log.metrics.items()
            },
            "jobs": [steps.result(log.end_of_job(name)) for name, steps in log.jobs.items()],
            "programs": [program.result(log.last_s) for program in log.programs.values()],
            "foreign": [connection.data for connection in log.foreign.values()],
            "faults": faults,
            "latency": _latency(log.latencies_s),
            "pfc": pfc_result(log.pauses, log.deadlocks),
            "health": [check.data for check in sorted(log.health, key=lambda check: check.start_s)],
            "switch_counters": switch_counters,
            "host_counters": host_counters,
            "warnings": list(dict.fromkeys([*log.warnings, *pfc_warnings(switch_counters), *warnings])),
        }
    )


def _latency(ranked_s: Sequence[float]) -> Latency | None:
    if not ranked_s:
        return None
    p50_s, p99_s = (ranked_s[ceil(share * len(ranked_s)) - 1] for share in (0.5, 0.99))
    return Latency(samples=len(ranked_s), min_s=ranked_s[0], p50_s=p50_s, p99_s=p99_s, max_s=ranked_s[-1])


def _warning(fault: FaultResult) -> str | None:
    if fault.packets_hit != 0:
        return None
    if fault.start_s is None:
        return f"fault '{fault.name}' never started: the traffic ended first. Move it earlier, or send more."
    return f"fault '{fault.name}' hit no packet: nothing was sent into {fault.target} while it lasted."
