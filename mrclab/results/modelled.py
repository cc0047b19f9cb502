"""From the event log of the flow engine to the figures in result.json. What only packets show is null."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any, TypeVar

from mrclab.results import events
from mrclab.results.digest import CUT_SHORT
from mrclab.results.result import (
    FaultResult,
    FlowResult,
    JobResult,
    Loss,
    ModelCheck,
    ModelResult,
    Record,
    Result,
    TrafficResult,
)
from mrclab.results.slowdown import add_percentiles
from mrclab.results.steps import job_result

E = TypeVar("E", bound=events.Event)
R = TypeVar("R", bound=Record)


def _made(record: type[R], **known: Any) -> R:
    """With null for every other figure that it must have."""
    return record(
        **{name: None for name, field in record.model_fields.items() if field.is_required()} | known
    )


class ModelLog:
    def __init__(self, log: Iterable[events.Event]) -> None:
        self._events: defaultdict[type[events.Event], list[Any]] = defaultdict(list)
        self.last_s = 0.0
        for event in log:
            self._events[type(event)].append(event)
            self.last_s = max(self.last_s, event.t)

    def all(self, kind: type[E], job: str | None = None) -> list[E]:
        return [each for each in self._events[kind] if job is None or each.job == job]


def _flow(end: events.FluidEnded) -> FlowResult:
    seconds = end.end_s - end.start_s
    shared = {
        key: getattr(end, key) for key in ("group", "source", "target", "bytes", "error", "start_s", "local")
    }
    return _made(
        FlowResult,
        **shared,
        name=end.flow,
        completed=end.error is None,
        seconds=seconds,
        goodput_bps=8 * end.bytes / seconds if seconds else 0.0,
        rate_bps=end.rate_bps,
        asked_bytes=end.size,
        slowdown=max(seconds / end.least_s, 1.0) if end.least_s and end.error is None else None,
    )


def _traffic(name: str, flows: Sequence[FlowResult], sizes: Mapping[str, int]) -> TrafficResult:
    rates, size = [flow.goodput_bps for flow in flows], sum(flow.bytes for flow in flows)
    seconds = max(flow.start_s + flow.seconds for flow in flows) - min(flow.start_s for flow in flows)
    fairness = sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates)) if any(rates) else 0.0
    entry = _made(
        TrafficResult,
        name=name,
        flows=len(flows),
        bytes=size,
        seconds=seconds,
        goodput_bps=8 * size / seconds if seconds else 0.0,
        slowest_bps=min(rates),
        fairness=fairness,
    )
    if sized := sorted((flow for flow in flows if flow.name in sizes), key=lambda flow: sizes[flow.name]):
        add_percentiles(entry, sized, sizes)
    return entry


def _job(log: ModelLog, planned: events.JobPlanned) -> tuple[JobResult, TrafficResult]:
    name, steps = planned.job, log.all(events.StepModelled, planned.job)
    ends = log.all(events.JobEnded, name) or [events.JobEnded(log.last_s, name, log.last_s, CUT_SHORT, False)]
    kinds = dict.fromkeys(kind for step in steps for kind in step.critical_s)
    critical_s = {kind: [step.critical_s.get(kind, 0.0) for step in steps] for kind in kinds}
    job = job_result(planned, [step.seconds for step in steps], ends[0], critical_s)
    job.verified = None

    gpu_hours = len(job.hosts) / 3600  # in a second
    lost_s: defaultdict[tuple[str, str], float] = defaultdict(float)
    for each in log.all(events.TimeLost, name):
        lost_s[each.cause, each.how] += each.seconds
    job.losses = [
        Loss(cause=cause, how=how, seconds=seconds, gpu_hours=seconds * gpu_hours)
        for (cause, how), seconds in sorted(lost_s.items(), key=lambda item: -item[1])
    ]
    job.gpu_hours, job.gpu_hours_lost = job.seconds * gpu_hours, sum(lost_s.values()) * gpu_hours
    crashes = log.all(events.JobCrashed, name)
    job.crashes, job.steps_kept = len(crashes), steps[-1].step if steps else 0
    if crashes and not (steps and steps[-1].t > crashes[-1].t):
        job.steps_kept = crashes[-1].back_to_step
    job.step_undisturbed_s = median(step.undisturbed_s for step in steps) if steps else None

    (sized,) = log.all(events.JobSized, name)
    size = len(steps) * sized.step_bytes
    goodput_bps = 8 * size / job.seconds if job.seconds else 0.0
    return job, _made(
        TrafficResult,
        name=name,
        flows=sized.connections,
        bytes=size,
        seconds=job.seconds,
        goodput_bps=goodput_bps,
    )


def _faults(log: ModelLog) -> list[FaultResult]:
    effects = {each.fault: each for each in log.all(events.FaultEffect)}
    outages = Counter(each.fault for each in log.all(events.OutageEnded))
    results = []
    for planned in log.all(events.FaultPlanned):
        effect = effects.get(planned.fault) or events.FaultEffect(0.0, planned.fault)
        given = {
            "name": planned.fault,
            "do": planned.spec["do"],
            "target": planned.target,
            "fault": planned.spec,
        }
        times = {"start_s": effect.start_s, "end_s": effect.end_s}
        results.append(_made(FaultResult, **given, **times, outages=outages[planned.fault]))
    return results


def _model(log: ModelLog) -> ModelResult:
    found = [check for each in log.all(events.ModelChecked) for check in each.checks]
    checks = [ModelCheck(**check, error=check["model_s"] / check["packets_s"] - 1) for check in found]
    constants = {each.name: each.value for each in log.all(events.ConstantMeasured)}
    return ModelResult(
        error=max((abs(each.error) for each in checks), default=None), checks=checks, constants=constants
    )


def summarize_model(log: ModelLog) -> Result:
    (head,) = log.all(events.RunStarted)
    end = next(iter(log.all(events.RunEnded)), events.RunEnded(0.0, CUT_SHORT, CUT_SHORT, None))
    flows = sorted(
        map(_flow, log.all(events.FluidEnded)), key=lambda flow: (flow.start_s, len(flow.name), flow.name)
    )
    sizes = {each.flow: each.size for each in log.all(events.FluidEnded) if each.size}
    groups = defaultdict(list)
    for flow in flows:
        groups[flow.group].append(flow)
    jobs = [_job(log, planned) for planned in log.all(events.JobPlanned)]
    spans = [(each.start_s, each.start_s + each.seconds) for each in flows]
    spans += [(job.start_s, job.start_s + job.seconds) for job, _ in jobs]
    faults = _faults(log)
    warnings = [each.text for each in log.all(events.Warned)]
    warnings += [
        f"fault '{fault.name}' never started: the traffic ended first. Move it earlier, or send more."
        for fault in faults
        if fault.start_s is None
    ]
    return Result.model_validate(
        {
            **head.data,
            **end.data,
            "valid": end.invalid_reason is None,
            "seconds": max(end_s for _, end_s in spans) - min(start_s for start_s, _ in spans)
            if spans
            else 0.0,
            "model": _model(log),
            "flows": flows,
            "traffic": [
                *(_traffic(*group, sizes) for group in groups.items()),
                *(traffic for _, traffic in jobs),
            ],
            "jobs": [job for job, _ in jobs],
            "faults": faults,
            "switch_reboots": sum(
                fault.outages or 0 for fault in faults if fault.do in ("reboot", "maintenance")
            ),
            "port_rate_writes": None,
            "metrics": {},
            "switch_counters": {},
            "host_counters": {},
            "warnings": warnings,
        }
    )
