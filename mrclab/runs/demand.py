"""What a traffic entry asks of the fabric, counted without running it."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from typing import Self

from mrclab.fabric.graph import Fabric
from mrclab.workloads.entry import RINGS, Pair, Traffic

OVERLAP_BUCKETS = 4


@dataclass(frozen=True)
class Demand:
    entry: Traffic
    pairs: list[Pair]  # one per connection
    packets_each: int
    messages_each: int  # that the receiver is told of, which only a job's are
    sharing: int  # how many connections the busiest host sends or receives
    busy_s: float  # at the least: if that host's links were always full
    end_s: float

    @classmethod
    def of(cls, entry: Traffic, fabric: Fabric, seed: int) -> Self:
        mtu = fabric.topology.mtu
        packet_s = 8 * fabric.frame_bytes / fabric.host_rate_bps("h1")
        pairs = entry.pairs(fabric, seed)
        sharing = max(max(Counter(ends).values()) for ends in zip(*pairs, strict=True))
        messages = 0
        if entry.is_job:
            job = entry.job(fabric, seed)
            size, messages = job.steps * job.pair_bytes, job.steps
            if job.pattern in RINGS:
                messages *= 2 * (len(job.hosts) - 1) * (OVERLAP_BUCKETS if job.overlap else 1)
            elif job.pattern == "pipeline":
                messages *= job.microbatches
        elif entry.pattern == "matrix":
            size = sum(transfer.size for transfer in entry.parsed_matrix().transfers) // len(pairs)
        else:
            size = entry.size or ceil((entry.duration or 0) / packet_s / sharing) * mtu
        packets = ceil(size / mtu)
        busy_s = sharing * packets * packet_s
        idle_s = entry.step_count * (entry.compute or 0)
        end_s = entry.at + idle_s + busy_s + fabric.base_rtt_s
        return cls(entry, pairs, max(packets, messages), messages, sharing, busy_s, end_s)

    @property
    def packets(self) -> int:
        return len(self.pairs) * self.packets_each
