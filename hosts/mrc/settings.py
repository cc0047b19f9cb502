"""MRC's `params`, and the timers that follow from the fabric."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from mrclab.fabric.graph import MIN_QUEUE_FRAMES, Fabric, Path
from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.inputs.schema import Spec, Whole

SLOW_PATH_RTTS = 3  # a path is slow if its round trip is this many times a typical one's


class Settings(Spec):
    routing: Annotated[Literal["srv6", "ecmp"], BeforeValidator(lambda text: str(text).lower())] = "srv6"
    trimming: bool = True  # off: data is sent in the class that switches may not trim
    eviction: bool = True
    probing: bool = True  # off: an evicted path never returns
    throttling: bool = True  # off: a slow path gets its full share
    pacing: bool = True  # off: a trimmed packet is resent at once, however often
    port_status: bool = True
    incast_penalty: bool = True
    evs: Whole = Field(256, ge=1)  # the most paths in use at once; the rest are spares
    probes_to_restore: Whole = Field(3, ge=1, le=1000)
    mpr: Whole = Field(32, ge=1, le=32)  # the PSN window, in units of 128 packets
    sack_every: Whole | None = Field(None, ge=1, le=32)  # packets
    retries: Whole = Field(7, ge=0, le=7)
    backoff_retries: Whole | None = Field(None, ge=0, le=25)  # 25 means no limit
    first_psn: Whole | None = Field(None, ge=0, le=wire.PSN_MASK)
    udp_port: Whole = Field(wire.UDP_PORT, ge=1, le=65535)

    @property
    def psn_window(self) -> int:
        return 128 * self.mpr


@dataclass(frozen=True)
class Timing:
    """For one pair of hosts, from their own paths. So it is right at 10 Mb/s and at 100 Gb/s."""

    base_rtt_s: float
    reorder_s: float  # how far a packet can fall behind a later one without being lost
    answer_s: float  # by when a packet is answered, unless a queue is very long
    timeout_s: float  # twice the time by when it is answered, however full the queues
    queue_s: float = 0.0  # the wait at one busy port
    shortest_rtt_s: float = 0.0
    longest_rtt_s: float = inf  # a path with a longer one is slow: it sets no timer, and is hardly used

    @classmethod
    def between(cls, nic: Nic, paths: Sequence[Path], hashed: bool = False) -> Self:
        """If switches choose among the paths, a packet may be on any, and no sender knows which."""
        fabric = nic.fabric
        rtts_s = [path.rtt_s for path in paths]
        shortest_s, longest_s = min(rtts_s), max(rtts_s)
        rtt_s = longest_s
        if longest_s > shortest_s and not hashed:
            limit_s = SLOW_PATH_RTTS * _rtt_of_share(fabric, paths, 2 / 3)
            usable = [path for path in paths if path.rtt_s <= limit_s]
            rtt_s, longest_s = _rtt_of_share(fabric, usable, 0.9), max(path.rtt_s for path in usable)
        # Neighbours compete with hosts under other leaves, and would lose with windows half the size.
        least_s = min(2 * fabric.neighbour_rtt_s, fabric.base_rtt_s)
        base_rtt_s = max(rtt_s, least_s) + nic.scheduler_s

        # Congestion control keeps a queue to about a round trip, however deep its buffer.
        byte_s = 8 / fabric.path_rate_bps(paths[rtts_s.index(shortest_s)])
        usual_bytes = max(max(shortest_s, least_s) / byte_s, MIN_QUEUE_FRAMES * fabric.frame_bytes)
        queue_s = (min(fabric.queue_limit, usual_bytes) + fabric.frame_bytes) * byte_s
        full_queue_s = (fabric.queue_limit + fabric.frame_bytes) * byte_s
        hops = max([len(path.switches) for path in paths])

        unknown_s = longest_s - shortest_s if hashed else 0.0
        reorder_s = max(unknown_s + hops * queue_s, base_rtt_s, nic.jitter_s)
        timeout_s = 2 * (max(base_rtt_s, longest_s) + max(reorder_s, hops * full_queue_s))
        return cls(base_rtt_s, reorder_s, base_rtt_s + reorder_s, timeout_s, queue_s, shortest_s, longest_s)


def _rtt_of_share(fabric: Fabric, paths: Sequence[Path], share: float) -> float:
    """The longest round trip among the quickest paths that together have this share of the capacity."""
    ranked = sorted(paths, key=lambda path: path.rtt_s)
    capacities = list(accumulate(map(fabric.path_rate_bps, ranked)))
    return ranked[bisect_left(capacities, share * capacities[-1])].rtt_s
