"""MRC's `params`, and the timers that follow from the fabric."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from mrclab.errors import InputError
from mrclab.fabric.graph import MIN_QUEUE_FRAMES, Fabric, Path
from mrclab.fabric.topology import MAX_DELAY_S
from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.inputs.schema import Spec, Whole
from mrclab.inputs.units import Time, format_time

SLOW_PATH_RTTS = 3  # a path is slow if its round trip is this many times a typical one's

# What `nic: deployed` sets, from the MRC paper's own statements. None is fitted to a throughput.
DEPLOYED = {
    "equal_planes": True,  # section 4
    "remap_delay": "1s",  # under a second on a testbed (5.2.2), and a few seconds in production (3)
    # In 5.2.1, four links take 6.54 us and two take 5.09. So a link takes 0.725, and two NICs the other 3.64.
    "nic_latency": "1.82us",
}


class Settings(Spec):
    nic: Annotated[Literal["ideal", "deployed"], BeforeValidator(lambda text: str(text).lower())] = "ideal"
    equal_planes: bool = False  # on: no plane is spared for being busy, slow or lossy
    remap_delay: Time = 0.0  # for which a plane stays in use after a port at either end has failed
    nic_latency: Time = 0.0  # through each NIC, unless the topology gives its own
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

    @model_validator(mode="before")
    @classmethod
    def _from_profile(cls, data: Any) -> Any:
        if isinstance(data, dict) and str(data.get("nic")).lower() == "deployed":
            return DEPLOYED | {key: value for key, value in data.items() if value is not None}
        return data

    @field_validator("nic_latency")
    @classmethod
    def _within_a_links_delay(cls, latency_s: float) -> float:
        if latency_s > MAX_DELAY_S:
            raise InputError(f"it may be {format_time(MAX_DELAY_S)} at most. Check the unit.")
        return latency_s

    @property
    def sprays_as_deployed(self) -> bool:
        return self.equal_planes or self.remap_delay > 0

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
