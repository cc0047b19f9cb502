"""A job's figures."""

from collections import Counter
from itertools import pairwise
from math import ceil
from statistics import median

from mrclab.results.events import JobEnded, JobPlanned, StepEnded
from mrclab.results.result import JobResult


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
        job, steps = self.job, self.seconds()
        ranked = sorted(steps)
        p50_s = median(ranked) if ranked else None
        # As NCCL's tests define it: what each host sends in a step, over the time spent communicating.
        spec = job.spec
        sent, busy_s = spec.kind.bus_bytes(spec), p50_s and p50_s - spec.kind.silent_s(spec)
        return JobResult(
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
            busbw_bps=min(8 * sent / busy_s, job.host_rate_bps) if busy_s and busy_s > 0 else None,
        )
