"""What a traffic entry asks of the fabric, counted without running it."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from typing import Self

from mrclab.fabric.graph import Fabric
from mrclab.workloads.entry import Pair, Traffic
from mrclab.workloads.job import JobSpec, JobTraffic


@dataclass(frozen=True)
class Demand:
    entry: Traffic
    pairs: list[Pair]  # one per connection
    packets_each: int
    messages_each: int  # that the receiver is told of, which only a job's are
    sharing: int  # how many connections the busiest host sends or receives
    busy_s: float  # at the least: if that host's links were always full
    end_s: float
    job: JobSpec | None = None
    is_stream: bool = False  # whether it sends for a time, and not a size

    @classmethod
    def of(cls, entry: Traffic, fabric: Fabric, seed: int) -> Self:
        mtu = fabric.topology.mtu
        packet_s = 8 * fabric.frame_bytes / fabric.host_rate_bps("h1")
        job = entry.job(fabric, seed) if isinstance(entry, JobTraffic) else None
        sends = [] if job else entry.checked_sends(fabric, seed)
        pairs = job.pairs() if job else [Pair(send.source, send.target) for send in sends]
        sharing = max(max(Counter(ends).values()) for ends in zip(*pairs, strict=True))
        if job:
            size, messages = job.steps * job.pair_bytes, job.steps * job.kind.pair_messages(job)
            idle_s = job.steps * job.compute_s
        else:
            sizes = [send.size or ceil((send.duration_s or 0) / packet_s / sharing) * mtu for send in sends]
            size, messages, idle_s = sum(sizes) // len(sizes), 0, 0.0
        packets = ceil(size / mtu)
        busy_s = sharing * packets * packet_s
        last_s = max(((send.at_s or 0) + (send.duration_s or 0) for send in sends), default=0)
        end_s = entry.at + max(idle_s + busy_s, last_s) + fabric.base_rtt_s
        is_stream = any(send.duration_s for send in sends)
        return cls(entry, pairs, max(packets, messages), messages, sharing, busy_s, end_s, job, is_stream)

    @property
    def packets(self) -> int:
        return len(self.pairs) * self.packets_each
