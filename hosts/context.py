"""What a path policy or a congestion controller is given when its queue pair starts to send."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(frozen=True)
class Context:
    rng: Random  # seeded from the run's seed; use no other, and runs repeat exactly
    params: Mapping[str, Any]  # the class's `defaults`, overridden by the experiment's `params`
    record: Callable[[str, float, float], None]  # record(name, value, now) logs a metric
    rate_bps: float  # of all the host's ports together
    base_rtt_s: float  # of the fabric's longest path, unloaded
    packet_bytes: int  # the nominal size of a full packet
    trimming: bool
