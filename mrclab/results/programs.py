"""A real program's figures."""

import signal
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from math import ceil
from statistics import median

from mrclab.results import events
from mrclab.results.result import ProgramResult

_SHELL_SIGNAL = 128  # a shell exits with this much more than the signal that ended its command


def ending(status: int) -> str:
    """How a command ended, from its status."""
    with suppress(ValueError):
        if status < 0:
            return f"was killed by {signal.Signals(-status).name}"
        if status > _SHELL_SIGNAL:
            return (
                f"exited with status {status}, as if killed by {signal.Signals(status - _SHELL_SIGNAL).name}"
            )
    return f"exited with status {status}"


class ProgramLog:
    def __init__(self, planned: events.ProgramPlanned) -> None:
        self.planned = planned
        self._first_step_s: float | None = None
        self._step_ends_s: defaultdict[str, list[float]] = defaultdict(list)  # by host
        self._values: defaultdict[str, defaultdict[str, list[float | None]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._statuses: dict[str, int] = {}
        self._ended: events.ProgramEnded | None = None

    def add(self, event: events.Event) -> None:
        match event:
            case events.StepStarted(step=1) if self._first_step_s is None:
                self._first_step_s = event.t
            case events.StepEnded():
                self._step_ends_s[event.host].append(event.t)
            case events.Recorded():
                self._values[event.name][event.host].append(event.value)
            case events.ProgramExited():
                self._statuses[event.host] = event.status
            case events.ProgramEnded():
                self._ended = event

    @property
    def has_completed(self) -> bool:
        return self._ended is not None and self._ended.error is None

    def ends_s(self) -> list[float]:
        """A step ends when its last host does, among those that count steps at all."""
        return [max(ends_s) for ends_s in zip(*self._step_ends_s.values(), strict=False)]

    def result(self, last_s: float) -> ProgramResult:
        planned = self.planned
        ended = self._ended or events.ProgramEnded(last_s, planned.job, "the run was cut short")
        steps = [end - start for start, end in pairwise([self._first_step_s or 0.0, *self.ends_s()])]
        ranked = sorted(steps)
        return ProgramResult(
            name=planned.job,
            hosts=list(planned.commands),
            commands=planned.commands,
            exit_statuses={host: self._statuses.get(host) for host in planned.commands},
            completed=ended.error is None,
            error=ended.error,
            start_s=planned.at_s,
            seconds=max(ended.t - planned.at_s, 0.0),
            step_seconds=steps,
            step_p50_s=median(ranked) if ranked else None,
            step_p99_s=ranked[ceil(0.99 * len(ranked)) - 1] if ranked else None,
            step_max_s=ranked[-1] if ranked else None,
            values={
                name: next((by_host[host] for host in planned.commands if host in by_host), [])
                for name, by_host in sorted(self._values.items())
            },
        )
