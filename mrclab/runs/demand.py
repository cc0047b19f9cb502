"""What a traffic entry asks of the fabric, counted without running it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple, Self

from mrclab.fabric.graph import Fabric
from mrclab.workloads.entry import Pair, Send, Traffic
from mrclab.workloads.job import JobSpec, JobTraffic


class Carried(NamedTuple):
    """By one connection."""

    pair: Pair
    bytes: int
    messages: int = 0  # that the receiver is told of, which only a job's are
    at_s: float = 0.0


@dataclass(frozen=True)
class Demand:
    entry: Traffic
    pairs: list[Pair]  # one per connection across the fabric
    packets_each: int  # on average
    messages_each: int
    sharing: int  # how many of those the busiest host sends or receives at once
    local: list[Carried]  # the connections within nodes
    busy_s: float  # at the least: if the busiest host's links were always full
    end_s: float
    job: JobSpec | None = None
    is_stream: bool = False  # whether it sends for a time, and not a size

    @classmethod
    def of(cls, entry: Traffic, fabric: Fabric, seed: int) -> Self:
        job = entry.job(fabric, seed) if isinstance(entry, JobTraffic) else None
        sends = [] if job else entry.checked_sends(fabric, seed)
        carried = _of_job(job) if job else _of_sends(sends, fabric)
        crossing = [each for each in carried if not fabric.is_local(*each.pair)]
        local = [each for each in carried if fabric.is_local(*each.pair)]
        pairs, mtu = [each.pair for each in crossing], fabric.topology.mtu
        packets = [ceil(each.bytes / mtu) for each in crossing]
        busy_s = max(
            _busiest(pairs, packets) * _packet_s(fabric),
            _busiest(
                [each.pair for each in local], [8 * each.bytes / fabric.local_rate_bps for each in local]
            ),
        )
        computing_s = job.steps * job.outline.compute_s if job else 0.0
        last_s = max(((send.at_s or 0) + send.least_s for send in sends), default=0)
        messages = ceil(sum(each.messages for each in crossing) / max(len(pairs), 1))
        return cls(
            entry,
            pairs,
            packets_each=max(ceil(sum(packets) / max(len(pairs), 1)), messages),
            messages_each=messages,
            sharing=_most_together(crossing, fabric.base_rtt_s),
            local=local,
            busy_s=busy_s,
            end_s=entry.at + max(computing_s + busy_s, last_s) + fabric.base_rtt_s,
            job=job,
            is_stream=any(send.duration_s for send in sends),
        )

    @property
    def packets(self) -> int:
        return len(self.pairs) * self.packets_each


def _of_job(job: JobSpec) -> list[Carried]:
    volumes = zip(job.pairs(), job.work.volumes.values(), strict=True)
    return [Carried(pair, job.steps * each.bytes, job.steps * each.messages) for pair, each in volumes]


def _of_sends(sends: list[Send], fabric: Fabric) -> list[Carried]:
    pairs = [Pair(send.source, send.target) for send in sends]
    sharing = _busiest(pairs, [1] * len(pairs))

    def streamed(send: Send) -> int:
        seconds = (send.duration_s or 0) / sharing
        offered = (send.duration_s or 0) * (send.rate_bps or inf) / 8
        if fabric.is_local(send.source, send.target):
            return ceil(min(seconds * fabric.local_rate_bps / 8, offered))
        return ceil(min(ceil(seconds / _packet_s(fabric)) * fabric.topology.mtu, offered))

    return [
        Carried(pair, send.size or streamed(send), at_s=send.at_s or 0.0)
        for pair, send in zip(pairs, sends, strict=True)
    ]


def _most_together(carried: list[Carried], rtt_s: float) -> int:
    """Connections are taken to meet if they start in the same round trip."""
    starting = defaultdict(list)
    for each in carried:
        starting[each.at_s // rtt_s].append(each.pair)
    return int(max((_busiest(pairs, [1] * len(pairs)) for pairs in starting.values()), default=0))


def _packet_s(fabric: Fabric) -> float:
    return 8 * fabric.frame_bytes / fabric.host_rate_bps(fabric.fastest_host)


def _busiest(pairs: Sequence[Pair], amounts: Sequence[float]) -> float:
    """The most that one host sends, or that one receives."""
    totals: defaultdict[tuple[int, str], float] = defaultdict(float)
    for pair, amount in zip(pairs, amounts, strict=True):
        for end in enumerate(pair):
            totals[end] += amount
    return max(totals.values(), default=0.0)
