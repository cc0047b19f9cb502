"""A job's figures."""

from collections import Counter
from itertools import pairwise
from math import ceil
from statistics import fmean, median

from mrclab.inputs.units import format_time
from mrclab.results.events import JobEnded, JobPlanned, StepEnded
from mrclab.results.result import JobResult
from mrclab.workloads.graph.operations import COMPUTE

MAX_KINDS_NAMED = 6


class Steps:
    """A job's step times, from its hosts' reports."""

    def __init__(self, job: JobPlanned) -> None:
        self.job = job
        self._ends: list[float] = []
        self._reports: Counter[int] = Counter()

    def add(self, event: StepEnded) -> None:
        step = event.step
        self._reports[step] += 1
        self._ends += [event.t] * (step - len(self._ends))
        self._ends[step - 1] = max(self._ends[step - 1], event.t)

    def ends_s(self) -> list[float]:
        return [end for step, end in enumerate(self._ends, 1) if self._reports[step] == len(self.job.hosts)]

    def seconds(self) -> list[float]:
        return [end - start for start, end in pairwise([self.job.at_s, *self.ends_s()])]

    def result(self, end: JobEnded) -> JobResult:
        return job_result(self.job, self.seconds(), end, end.critical_s)


def job_result(
    job: JobPlanned, steps: list[float], end: JobEnded, critical_s: dict[str, list[float]]
) -> JobResult:
    ranked = sorted(steps)
    p50_s = median(ranked) if ranked else None
    # As NCCL's tests define it: what each host sends in a step, over the time spent communicating.
    sent, busy_s = job.bus_bytes, p50_s and p50_s - (job.silent_s or 0.0)
    result = JobResult(
        name=job.name,
        pattern=job.pattern,
        hosts=list(job.hosts),
        completed=end.error is None,
        verified=end.verified,
        error=end.error,
        start_s=job.at_s,
        seconds=max(end.end_s - job.at_s, 0.0),
        step_seconds=steps,
        step_p50_s=p50_s,
        step_p99_s=ranked[ceil(0.99 * len(ranked)) - 1] if ranked else None,
        step_max_s=ranked[-1] if ranked else None,
        busbw_bps=min(8 * sent / busy_s, job.host_rate_bps) if sent and busy_s and busy_s > 0 else None,
    )
    if steps and critical_s:
        _add_critical_path(result, {kind: parts[: len(steps)] for kind, parts in critical_s.items()})
    return result


def _add_critical_path(result: JobResult, by_kind: dict[str, list[float]]) -> None:
    means_s = {kind: fmean(parts) for kind, parts in by_kind.items()}
    result.compute_s = means_s.pop(COMPUTE, 0.0)
    result.exposed_by_kind_s = dict(sorted(means_s.items(), key=lambda item: -item[1]))
    result.step_exposed_s = {kind: by_kind[kind] for kind in result.exposed_by_kind_s}
    result.exposed_s = sum(means_s.values())
    result.exposed_share = result.exposed_s / ((result.exposed_s + result.compute_s) or 1.0)


def describe_exposed(job: JobResult) -> str:
    kinds = list(job.exposed_by_kind_s.items())[:MAX_KINDS_NAMED]
    named = ", ".join(f"{kind} {format_time(seconds)}" for kind, seconds in kinds)
    text = f"{job.exposed_share or 0:.1%} of the mean step is exposed communication"
    return f"{text} ({named})" if named else text
