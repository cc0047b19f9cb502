"""Measuring whether the lab's processes get the CPU that they ask for."""

import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SATURATED = 0.9


class Saturation(NamedTuple):
    seconds: float
    bottleneck: str


class _Usage(NamedTuple):
    cpu_s: float  # all its threads
    awake_s: float  # its main thread, running or waiting for a core


class LoadMeter:
    """A sample is saturated if one process hardly slept, or if together they filled every core."""

    def __init__(self) -> None:
        self._pids: dict[str, int] = {}
        self._last: dict[str, _Usage] = {}
        self._last_s = 0.0
        self._saturated_ms: Counter[str] = Counter()
        self._cores = len(os.sched_getaffinity(0))

    def watch(self, pids: dict[str, int]) -> None:
        self._pids = pids
        self._last = {}
        self.sample()

    def sample(self) -> None:
        now_s = time.monotonic()
        usage = {}
        for name, pid in self._pids.items():
            with suppress(OSError):  # it has died, which others report
                usage[name] = _usage(pid)
        if names := usage.keys() & self._last.keys():
            span_s = now_s - self._last_s
            awake_s, busiest = max((usage[name].awake_s - self._last[name].awake_s, name) for name in names)
            cpu_s = sum(usage[name].cpu_s - self._last[name].cpu_s for name in names)
            if cpu_s > SATURATED * span_s * self._cores:
                self._saturated_ms["the lab"] += round(span_s * 1000)
            elif awake_s > SATURATED * span_s:
                self._saturated_ms[busiest] += round(span_s * 1000)
        self._last, self._last_s = usage, now_s

    def saturation(self) -> Saturation:
        worst = self._saturated_ms.most_common(1)
        return Saturation(self._saturated_ms.total() / 1000, worst[0][0] if worst else "")


def _usage(pid: int) -> _Usage:
    cpu_s = time.clock_gettime(~pid << 3 | 2)  # the clock id that clock_getcpuclockid would give
    try:
        running_ns, waiting_ns, _ = Path(f"/proc/{pid}/schedstat").read_bytes().split()
    except FileNotFoundError:  # a kernel without scheduler statistics
        return _Usage(cpu_s, cpu_s)
    return _Usage(cpu_s, (int(running_ns) + int(waiting_ns)) / 1e9)
