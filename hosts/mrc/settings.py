"""MRC's `params`, and the timers that follow from the fabric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.model.fabric import Path
from mrclab.model.schema import Spec, Whole


class Settings(Spec):
    routing: Annotated[Literal["srv6", "ecmp"], BeforeValidator(lambda text: str(text).lower())] = "srv6"
    trimming: bool = True  # off: data is sent in the class that switches may not trim
    eviction: bool = True
    probing: bool = True  # off: an evicted path never returns
    port_status: bool = True
    incast_penalty: bool = True
    evs: Whole = Field(256, ge=1)  # the most paths in use at once; the rest are spares
    probes_to_restore: Whole = Field(3, ge=1, le=1000)
    mpr: Whole = Field(32, ge=1, le=32)  # the PSN window, in units of 128 packets
    sack_every: Whole | None = Field(None, ge=1, le=32)  # packets
    retries: Whole = Field(7, ge=0, le=7)
    backoff_retries: Whole = Field(3, ge=0, le=25)  # 25 means no limit
    first_psn: Whole | None = Field(None, ge=0, le=wire.PSN_MASK)
    udp_port: Whole = Field(wire.UDP_PORT, ge=1, le=65535)

    @property
    def psn_window(self) -> int:
        return 128 * self.mpr


@dataclass(frozen=True)
class Timing:
    """For one pair of hosts. Nothing here is a constant, so it is right at 10 Mb/s and at 100 Gb/s."""

    base_rtt_s: float
    reorder_s: float  # how far a packet can fall behind a later one without being lost
    answer_s: float  # by when any packet is answered, if it ever will be
    timeout_s: float

    @classmethod
    def between(cls, nic: Nic, paths: Sequence[Path]) -> Self:
        fabric = nic.fabric
        # Switches trim or drop beyond the queue limit, so the wait at each has a bound. The most that
        # two packets can differ is full queues on the longest path against none on the shortest.
        queue_s = (fabric.queue_limit + fabric.frame_bytes) * 8 / fabric.slowest_rate_bps
        longest_s = max([path.rtt_s + len(path.switches) * queue_s for path in paths])
        shortest_s = min([path.rtt_s for path in paths])
        reorder_s = max(longest_s - shortest_s, nic.base_rtt_s, nic.jitter_s)
        answer_s = nic.base_rtt_s + reorder_s
        return cls(nic.base_rtt_s, reorder_s, answer_s, 2 * answer_s)
