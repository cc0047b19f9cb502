"""A warning for senders that left planes idle, and so could not have reached their links' rate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import comb, inf

from mrclab.fabric.graph import Fabric, Wire
from mrclab.results.capacity import Outages
from mrclab.results.exposure import Exposure
from mrclab.results.result import FlowResult

CHANCE = 1e-6  # of spraying at random missing so many planes: above it, the transfer was just too small


def unused_planes(
    fabric: Fabric, flows: Sequence[FlowResult], outages: Sequence[Outages], exposure: Exposure
) -> Iterator[str]:
    planes = len(fabric.planes)
    taken: dict[str, set[int]] | None = None
    idle: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)  # by entry, then by sender
    for burst in _bursts(flows):
        unused = {
            p
            for p in fabric.planes
            if not any(each[p - 1] for flow in burst if (each := flow.bytes_per_plane))
        }
        packets = sum(-(-flow.bytes // fabric.topology.mtu) for flow in burst)
        if not unused or packets < planes:
            continue
        used_bps = sum(
            fabric.host_link(burst[0].source, p).rate_bps for p in fabric.planes if p not in unused
        )
        if sum(flow.rate_bps or inf for flow in burst) < used_bps:  # it had no need of more
            continue
        taken = _taken_by_faults(fabric, flows, outages, exposure) if taken is None else taken
        unused.difference_update(*(taken[flow.name] for flow in burst))
        if comb(planes, len(unused)) * (1 - len(unused) / planes) ** packets < CHANCE:
            idle[burst[0].group][burst[0].source] = sorted(unused)
    for name, senders in idle.items():
        host, unused_by_host = max(senders.items(), key=lambda each: len(each[1]))
        text = (
            f"'{name}' left planes unused: {host} delivered nothing on {len(unused_by_host)} of its {planes}"
        )
        text += f" ({', '.join(map(str, unused_by_host))})"
        yield text + (f", and {len(senders):,} senders in all left some idle." if len(senders) > 1 else ".")


def _bursts(flows: Sequence[FlowResult]) -> list[list[FlowResult]]:
    """Each sender's flows, in runs that overlap in time."""
    bursts: list[list[FlowResult]] = []
    end_s = 0.0
    for flow in sorted(flows, key=lambda flow: (len(flow.source), flow.source, flow.start_s)):
        if not bursts or bursts[-1][0].source != flow.source or flow.start_s >= end_s:
            bursts.append([])
            end_s = flow.start_s
        bursts[-1].append(flow)
        end_s = max(end_s, flow.start_s + flow.seconds)
    return bursts


def _taken_by_faults(
    fabric: Fabric, flows: Sequence[FlowResult], outages: Sequence[Outages], exposure: Exposure
) -> dict[str, set[int]]:
    """By flow, the planes in which a fault lay in its way, or in that of its acknowledgements."""
    taken: dict[str, set[int]] = {flow.name: set() for flow in flows}
    for each in outages:
        by_plane: defaultdict[int, list[Wire]] = defaultdict(list)
        for wire in each.wires:
            plane = (fabric.switches.get(wire.node) or fabric.switches[wire.peer]).plane
            by_plane[plane] += [wire, fabric.reverse(wire)]
        for plane, wires in by_plane.items():
            for flow in exposure.flows(wires):
                # One that came later leaves time enough to have used the plane.
                if each.spans[0][0] < flow.start_s + flow.seconds / 2 and flow.start_s < each.spans[-1][1]:
                    taken[flow.name].add(plane)
    return taken
