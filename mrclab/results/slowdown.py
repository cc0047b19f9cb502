"""How much longer each flow took than it could have on an idle fabric."""

from collections.abc import Mapping, Sequence
from math import ceil, inf

from mrclab.results.bound import LEAST_HEADER_BYTES
from mrclab.results.efficiency import ratio
from mrclab.results.result import FlowResult, SlowdownBin, TrafficResult
from mrclab.results.ways import Ways

MOST_BINS, LEAST_FLOWS_PER_BIN = 10, 100


def least_seconds(ways: Ways, flow: FlowResult, size: int) -> float:
    least_s, mtu = _unpaced_s(ways, flow, size), ways.fabric.topology.mtu
    if flow.rate_bps:  # its last packet cannot leave before it is made
        return max(least_s, 8 * size / flow.rate_bps + _unpaced_s(ways, flow, size % mtu or mtu))
    return least_s


def _unpaced_s(ways: Ways, flow: FlowResult, size: int) -> float:
    """Its packets leave all the sender's ports at their full rate, and the last is acknowledged by the quickest path."""
    fabric, topology, ends = ways.fabric, ways.fabric.topology, (flow.source, flow.target)
    if flow.local:
        return 8 * size / fabric.local_rate_bps + 2 * fabric.local_latency_s
    largest, smallest = (
        LEAST_HEADER_BYTES + n for n in (min(size, topology.mtu), size % topology.mtu or topology.mtu)
    )
    wire_bytes = size + ceil(size / topology.mtu) * LEAST_HEADER_BYTES
    # Each end's ports must carry it all, and one packet must also cross the rest of the way.
    through_s = ways.between_s(*ends, smallest) + max(
        8 * wire_bytes / fabric.host_rate_bps(host) - 8 * smallest / fabric.port_rate_bps(host)
        for host in ends
    )
    return max(through_s, ways.between_s(*ends, largest)) + ways.between_s(*ends, LEAST_HEADER_BYTES)


def add_slowdowns(
    entry: TrafficResult, flows: Sequence[FlowResult], sizes: Mapping[str, int], ways: Ways
) -> None:
    """Only where links have their delays, and only for flows that have a size."""
    sized = sorted((flow for flow in flows if flow.name in sizes), key=lambda flow: sizes[flow.name])
    if not (ways.has_delays and sized):
        return
    for flow in sized:
        if flow.completed:
            flow.slowdown = ratio(flow.seconds, least_seconds(ways, flow, sizes[flow.name]))
    add_percentiles(entry, sized, sizes)


def add_percentiles(entry: TrafficResult, sized: Sequence[FlowResult], sizes: Mapping[str, int]) -> None:
    """Of flows that have their slowdowns, the smallest first."""
    entry.slowdown_p50, entry.slowdown_p99 = _percentiles(sized)

    # Bins of equal counts, but that flows of one size stay together.
    per_bin, start = max(ceil(len(sized) / MOST_BINS), LEAST_FLOWS_PER_BIN), 0
    for end in range(1, len(sized) + 1):
        size = sizes[sized[end - 1].name]
        is_full = end - start >= per_bin and len(sized) - end >= per_bin / 2
        if end == len(sized) or (is_full and sizes[sized[end].name] > size):
            p50, p99 = _percentiles(sized[start:end])
            entry.slowdown_by_size.append(SlowdownBin(up_to_bytes=size, flows=end - start, p50=p50, p99=p99))
            start = end


def _percentiles(flows: Sequence[FlowResult]) -> tuple[float | None, float | None]:
    """By nearest rank. A flow that never completed is slower than any, and has no figure."""
    ranked = sorted((flow.slowdown for flow in flows), key=lambda slowdown: slowdown or inf)
    return ranked[ceil(0.5 * len(ranked)) - 1], ranked[ceil(0.99 * len(ranked)) - 1]
