"""What a path policy or a congestion controller is given when its queue pair starts to send."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

Timer = Callable[[float], None]  # is given the time


def _no_timers(when_s: float, function: Timer) -> None:
    raise RuntimeError("this context belongs to no queue pair, so it has no timers")


@dataclass(frozen=True)
class Context:
    rng: Random  # seeded from the run's seed; use no other, and runs repeat exactly
    params: Mapping[str, Any]  # the class's `defaults`, overridden by the experiment's `params`
    record: Callable[[str, float, float], None]  # record(name, value, now) logs a metric
    rate_bps: float  # of all the host's ports together
    base_rtt_s: float  # of this pair's paths, unloaded
    packet_bytes: int  # the nominal size of a full packet
    trimming: bool
    call_at: Callable[[float, Timer], None] = _no_timers  # call_at(when_s, function), while connected
