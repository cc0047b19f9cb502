"""From the event log to the figures in result.json."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import ceil, inf
from statistics import median
from typing import Any

from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec
from mrclab.results.avoidance import Avoidance
from mrclab.results.bound import Demand
from mrclab.results.capacity import Capacity, Span, read_outages
from mrclab.results.cuts import Cuts
from mrclab.results.efficiency import add_bounds, judge
from mrclab.results.events import Event
from mrclab.results.exposure import Exposure
from mrclab.results.progress import Progress as Progress
from mrclab.results.result import FaultResult, FlowResult, JobResult, Metric, Result, TrafficResult
from mrclab.results.unused import unused_planes
from mrclab.results.ways import Ways, may_cause_detours
from mrclab.workloads.entry import Pair

EDGE_SHARE = 0.05  # of a window: flows that are meant to start or end together never quite do


def flow_result(end: Mapping[str, Any]) -> FlowResult:
    planes = end["bytes_per_plane"]
    # Mininet's shapers let a first burst through at once, so a short write can seem faster than its links.
    least_s = 8 * max(planes) / end.get("link_rate_bps", inf)
    size, seconds = sum(planes), max(end["end_s"] - end["start_s"], least_s)
    mean = size / len(planes)
    derived = {
        "name": end["flow"],
        "bytes": size,
        "completed": end["error"] is None,
        "seconds": seconds,
        "goodput_bps": 8 * size / seconds if seconds > 0 else 0.0,
        "paths_used": sum(packets > 0 for packets in end["packets_per_ev"]),
        "plane_imbalance": max(abs(plane - mean) for plane in planes) / mean if mean else 0.0,
        "resent_share": end["retransmits"] / max(end["packets"] - end["retransmits"], 1),
    }
    return FlowResult.model_validate({**end, **derived})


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


class Steps:
    """A job's step times, from its hosts' reports."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        self.job = job
        self._ends: list[float] = []
        self._reports: Counter[int] = Counter()

    def add(self, event: Event) -> None:
        step = event.data["step"]
        self._reports[step] += 1
        self._ends += [event.t] * (step - len(self._ends))
        self._ends[step - 1] = max(self._ends[step - 1], event.t)

    def ends_s(self) -> list[float]:
        return [
            end for step, end in enumerate(self._ends, 1) if self._reports[step] == len(self.job["hosts"])
        ]

    def seconds(self) -> list[float]:
        return [end - start for start, end in pairwise([self.job["at_s"], *self.ends_s()])]

    def result(self, end: Mapping[str, Any]) -> JobResult:
        job, steps = self.job, self.seconds()
        ranked = sorted(steps)
        p50_s = median(ranked) if ranked else None
        # As NCCL's tests define it: what each host sends in a step, over the time spent communicating.
        sent = job["pair_bytes"] * (len(job["hosts"]) - 1 if job["pattern"] == "alltoall" else 1)
        busy_s = p50_s and p50_s - (0 if job["overlap"] or job["pattern"] == "pipeline" else job["compute_s"])
        return JobResult(
            name=job["name"],
            pattern=job["pattern"],
            hosts=list(job["hosts"]),
            completed=end["error"] is None,
            verified=end["verified"],
            error=end["error"],
            start_s=job["at_s"],
            seconds=max(end["end_s"] - job["at_s"], 0.0),
            step_seconds=steps,
            step_p50_s=p50_s,
            step_p99_s=ranked[ceil(0.99 * len(ranked)) - 1] if ranked else None,
            step_max_s=ranked[-1] if ranked else None,
            busbw_bps=min(8 * sent / busy_s, job.get("host_rate_bps", inf))
            if busy_s and busy_s > 0
            else None,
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
    declared: Mapping[str, Any],
    seen: Mapping[str, Any],
    progress: Progress,
    span: Span | None,
    flows: Sequence[FlowResult],
    disturbed: Mapping[str, Span] | None = None,
) -> FaultResult:
    """`span` is when there was traffic, and `disturbed` when each fault was felt.

    Before and after use the later half of their time.
    """
    start_s, end_s = seen.get("start_s"), seen.get("end_s")
    before = during = after = kept = regained = reason = None
    others = {name: felt for name, felt in (disturbed or {}).items() if name != declared["fault"]}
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
        name=declared["fault"],
        do=declared["spec"]["do"],
        target=declared["target"],
        fault=declared["spec"],
        start_s=start_s,
        end_s=end_s,
        packets_hit=seen.get("packets_hit"),
        avoided_after_s=seen.get("avoided_after_s"),
        last_data_after_s=seen.get("avoided_after_s"),
        no_share_reason=reason,
        reused_after_s=seen.get("reused_after_s"),
        goodput_before_bps=before,
        goodput_during_bps=during,
        goodput_after_bps=after,
        goodput_kept=kept,
        goodput_regained=regained,
    )


def _disturbed(effects: Mapping[str, Mapping[str, Any]]) -> dict[str, Span]:
    """When each fault was felt: from its start until data crossed it again."""
    return {
        name: (
            seen["start_s"],
            inf if seen["end_s"] is None else seen["end_s"] + (seen["reused_after_s"] or 0),
        )
        for name, seen in effects.items()
        if seen["start_s"] is not None
    }


class Digest:
    """What the figures need of a log, gathered in one pass."""

    def __init__(self, events: Iterable[Event]) -> None:
        events = iter(events)
        self.head = next(events).data
        self.progress = Progress(self.head["sample_s"])
        # The latest event of each kind, by the flow, job, fault, entry or node that it is about.
        self.latest: defaultdict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        self.seen: Counter[str] = Counter()
        self.metrics: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self.jobs: dict[str, Steps] = {}
        self.health: list[dict[str, Any]] = []
        self.fault_edges: list[Event] = []
        self.warnings: list[str] = []
        self.last_s = 0.0
        for event in events:
            self._add(event)

    def _add(self, event: Event) -> None:
        t, kind, data = event
        self.last_s = max(self.last_s, t)
        self.seen[kind] += 1
        if kind == "placed":
            self.progress.add(event)
        elif kind == "metric":
            self.metrics[data["name"]].append(data["value"])
        elif kind == "job":
            self.jobs[data["job"]] = Steps(data)
        elif kind == "step":
            self.jobs[data["job"]].add(event)
        elif kind == "health":
            self.health.append(data)
        elif kind in ("fault_on", "fault_off"):
            self.fault_edges.append(event)
        elif kind == "warning":
            self.warnings.append(data["text"])
        about = (
            data.get("flow")
            or data.get("job")
            or data.get("fault")
            or data.get("group")
            or data.get("node", "")
        )
        self.latest[kind][f"{about} {data['boot']}" if "boot" in data else about] = data

    def demands(self, flows: Sequence[FlowResult]) -> dict[str, Demand]:
        """By traffic entry."""
        latest, groups = self.latest, defaultdict(list)
        for flow in flows:
            groups[flow.group].append(flow)
        return {
            name: Demand(
                members,
                {flow.name: size for flow in members if (size := latest["flow"][flow.name].get("size"))},
                latest["job"].get(name),
                latest["triggers"].get(name),
            )
            for name, members in groups.items()
        }


def _against_the_fabric(
    log: Digest, flows: Sequence[FlowResult], span: Span
) -> tuple[list[TrafficResult], list[FaultResult], list[str]]:
    """The figures that need to know what the fabric could carry, and their warnings."""
    head, latest, progress = log.head, log.latest, log.progress
    fabric, is_simulated = load_fabric(head["topology"]), head["engine"] == "sim"
    specs = {name: FaultSpec.check(declared["spec"]) for name, declared in latest["fault"].items()}
    by_fault = read_outages(fabric, specs, log.fault_edges)
    outages = [each for fault in by_fault.values() for each in fault]
    rerouted = [each for each in outages if log.seen["converged"] and may_cause_detours(each.spec, fabric)]
    ways = Ways(fabric, is_simulated, [wire for each in rerouted for wire in each.wires])
    capacity, exposure, demands = Capacity(fabric, outages), Exposure(ways, flows), log.demands(flows)

    traffic = [traffic_result(name, demand.flows) for name, demand in demands.items()]
    add_bounds(traffic, demands, capacity, ways)

    # A job's traffic comes in bursts, so its cost shows in step times and not in goodput.
    steady = None if log.jobs else span
    if outages and steady and flows and all(flow in latest["flow"] for flow, _ in progress.curves):
        cuts = Cuts(capacity, ways, span, fabric.topology.mtu, flight_s=0.0)
        progress.most_bytes = cuts.supply(Pair(flow.source, flow.target) for flow in flows).most_bytes
    avoidance = Avoidance(progress, exposure, {name: steps.ends_s() for name, steps in log.jobs.items()})
    faults, disturbed = [], _disturbed(latest["fault_effect"])
    for name, declared in latest["fault"].items():
        effect = latest["fault_effect"].get(name, {})
        faults.append(fault := fault_result(declared, effect, progress, steady, flows, disturbed))
        if hits := effect.get("data_hits"):
            fault.avoided_after_s, fault.not_avoided_reason = avoidance.verdict(by_fault[name], hits)

    warnings = [
        *filter(None, map(_warning, faults)),
        *unused_planes(fabric, flows, outages, exposure),
        *judge(traffic, demands, ways),
    ]
    return traffic, faults, warnings


def summarize(events: Iterable[Event]) -> Result:
    """A log that stops short, because its run was killed, still gives a result: an invalid one."""
    log = Digest(events)
    head, latest, last_s = log.head, log.latest, log.last_s
    flows = [
        flow_result(latest["flow_end"].get(name) or _unfinished(flow, latest, last_s, head["planes"]))
        for name, flow in latest["flow"].items()
    ]
    span = (
        min((f.start_s for f in flows), default=0.0),
        max((f.start_s + f.seconds for f in flows), default=0.0),
    )
    traffic, faults, warnings = _against_the_fabric(log, flows, span)
    switch_counters: Counter[str] = Counter(dict.fromkeys(("forwarded", "marked", "trimmed"), 0))
    for node in latest["switch_counters"].values():
        switch_counters.update({name: sum(ports.values()) for name, ports in node["packets"].items()})
    host_counters: Counter[str] = Counter()
    for node in latest["host_counters"].values():
        host_counters.update(node["frames"])

    cut_short = "the run was cut short, before it could check itself"
    end = latest["end"].get(
        "", {"error": cut_short, "invalid_reason": cut_short, "table_writes_after_boot": None}
    )
    return Result.model_validate(
        {
            **head,
            **end,
            "valid": end["invalid_reason"] is None,
            "seconds": span[1] - span[0],
            "flows": flows,
            "traffic": traffic,
            "switch_reboots": log.seen["switch_boot"],
            "port_rate_writes": log.seen["port_rate"],
            "metrics": {
                name: Metric(
                    count=len(values), mean=sum(values) / len(values), min=min(values), max=max(values)
                )
                for name, values in log.metrics.items()
            },
            "jobs": [
                steps.result(
                    latest["job_end"].get(name, {"end_s": last_s, "error": cut_short, "verified": False})
                )
                for name, steps in log.jobs.items()
            ],
            "faults": faults,
            "health": log.health,
            "switch_counters": switch_counters,
            "host_counters": host_counters,
            "warnings": list(dict.fromkeys([*log.warnings, *warnings])),
        }
    )


def _unfinished(
    flow: Mapping[str, Any], latest: Mapping[str, Mapping[str, Any]], last_s: float, planes: int
) -> dict[str, Any]:
    """What the samples say of a flow whose hosts were never asked."""
    counts = {name: 0 for name, field in FlowResult.model_fields.items() if field.annotation is int}
    return {
        **counts,
        "bytes_per_plane": [0] * planes,
        **latest["placed"].get(flow["flow"], {}),
        **latest["sent"].get(flow["flow"], {}),
        **flow,
        "start_s": flow["at_s"],
        "end_s": max(last_s, flow["at_s"]),
        "error": "the run was cut short",
        "verified": False,
        "packets_per_ev": [],
    }


def _warning(fault: FaultResult) -> str | None:
    if fault.packets_hit != 0:
        return None
    if fault.start_s is None:
        return f"fault '{fault.name}' never started: the traffic ended first. Move it earlier, or send more."
    return f"fault '{fault.name}' hit no packet: nothing was sent into {fault.target} while it lasted."
