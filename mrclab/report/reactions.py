"""What hosts and routing did about one fault. Times count from its start."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import inf

from mrclab.faults.entry import FaultSpec
from mrclab.report.paths import PathStates
from mrclab.results.events import Converged, PacketsSent, PathChanged, TimedOut
from mrclab.results.exposure import Exposure
from mrclab.results.result import FaultResult
from mrclab.results.ways import Ways

# A loss may be noticed this long after its cause was repaired: by later packets, and by a timer.
LATE_RTTS, TIMER_RTTS = 10, 50
QUEUE_LOSSES = ("trimmed", "dropped_queue_full", "dropped_buffer_full", "dropped_headroom_full")


class Reactions:
    def __init__(self, states: PathStates, fault: FaultResult) -> None:
        self._states, self._record, self.fault = states, states.record, fault
        record, self._spec = states.record, FaultSpec.model_validate(fault.fault)
        self.origin_s = record.outages[fault.name][0][0]
        self.outages = [(a - self.origin_s, b - self.origin_s) for a, b in record.outages[fault.name]]
        self._wires = self._spec.wires(record.fabric)
        self._links = {frozenset((wire.node, wire.peer)) for wire in self._wires}
        self.exposed = self._exposed()  # the flows whose data or answers could cross it
        result = record.result
        causes = {
            "other faults": any(each.packets_hit for each in result.faults if each.name != fault.name),
            "congestion": any(result.switch_counters.get(name) for name in QUEUE_LOSSES),
        }
        self.other_causes = [cause for cause, holds in causes.items() if holds]  # of lost packets
        # A slow link takes no packets, but may make some seem lost.
        self._may_lose = bool(fault.packets_hit) or (
            fault.packets_hit is None and not (self._spec.needs_denials or causes["other faults"])
        )

        self.evictions: list[PathChanged] = []
        self.restored_s: list[float] = []
        self._out: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)  # by flow
        self._find_evictions()
        timeouts, until_s = self._timeouts(), self._timers_until_s()
        self.timeouts = [event for event in timeouts if event.t <= until_s]
        self.later_timeouts = len(timeouts) - len(self.timeouts)
        self.probed_s: list[float] = []
        self.probes, resent = self._count_packets()
        self.resent = resent if self._may_lose and self.exposed else None
        self.converged_s = self._convergences_s()
        self.last_data_s = (
            fault.avoided_after_s if fault.last_data_after_s is None else fault.last_data_after_s
        )
        self.reused_s = None if fault.reused_after_s is None else self.outages[-1][1] + fault.reused_after_s

    def _until_s(self, rtts: int) -> float:
        end_s = self.fault.end_s
        return inf if end_s is None else end_s + rtts * self._record.result.base_rtt_s

    def _crosses(self, nodes: Sequence[str]) -> bool:
        links = set(map(frozenset, pairwise(nodes)))
        return self._links <= links if self._spec.runs else bool(self._links & links)

    def _exposed(self) -> set[str]:
        record, fabric = self._record, self._record.fabric
        on_fabric = [flow for flow in record.result.flows if not flow.local]
        exposure = Exposure(Ways(fabric, record.head.has_link_delays, []), on_fabric)
        flows = exposure.flows([*self._wires, *map(fabric.reverse, self._wires)])
        return {
            flow.name
            for flow in flows
            if not self._spec.runs
            or any(self._crosses(each.switches) for each in fabric.paths(flow.source, flow.target))
        }

    def _timeouts(self) -> list[TimedOut]:
        """From its start on. Some transports say in which plane each was."""
        switches = self._record.fabric.switches
        planes = {None, *((switches.get(wire.node) or switches[wire.peer]).plane for wire in self._wires)}
        return [
            event
            for event in (self._record.all(TimedOut) if self._may_lose else ())
            if event.flow in self.exposed and event.t >= self.origin_s and event.data.get("plane") in planes
        ]

    def _timers_until_s(self) -> float:
        """A timer may run for very long. But if something else loses packets too, it may be that."""
        others = (each.start_s for each in self._record.result.faults if each.packets_hit)
        following = [t for t in others if t and t >= self._until_s(0)]
        return min([self._until_s(TIMER_RTTS), *following]) if self.other_causes else inf

    def _could_give(self, reason: str) -> bool:
        if reason == "operator":
            return self._spec.needs_denials
        return (
            bool(self._spec.dark_ports(self._record.fabric, self._wires))
            if reason == "port down"
            else self._may_lose
        )

    def _find_evictions(self) -> None:
        """Of the paths that cross it, in either direction."""
        states, could_give = self._states, cache(self._could_give)
        for (name, ev), changes in states.changes.items():
            flow = states.flows[name]
            if not self._crosses((flow.source, *states.switches(flow, ev), flow.target)):
                continue
            for change, after in zip(changes, [*changes[1:], None], strict=True):
                is_in_time = self.origin_s <= change.t <= self._until_s(LATE_RTTS)
                if change.state in ("bad", "denied") and is_in_time and could_give(change.reason):
                    self.evictions.append(change)
                    is_back = after and (after.reason == "operator") == (change.reason == "operator")
                    if after and is_back and after.state in ("good", "spare"):
                        self.restored_s.append(after.t - self.origin_s)
                    self._out[name].append((change.t, after.t if after else self._record.end_s))
        self.evictions.sort(key=lambda change: change.t)
        self.restored_s.sort()

    def _count_packets(self) -> tuple[int, int]:
        """Probes, and resent packets. A sample comes up to one interval after the packets that it counts."""
        sample_s, earlier = self._record.head.sample_s, dict[tuple[str, str], PacketsSent]()
        until_s = max([self._until_s(LATE_RTTS), *(event.t for event in self.timeouts)]) + 2 * sample_s
        probes = resent = 0
        for event in self._record.all(PacketsSent):
            if event.flow not in self.exposed:
                continue
            before = earlier.get((event.flow, event.host)) or PacketsSent(0.0, event.host, event.flow)
            earlier[event.flow, event.host] = event
            if self.origin_s < event.t <= until_s:
                resent += event.retransmits - before.retransmits
            ends = [end for start, end in self._out.get(event.flow, ()) if start <= event.t <= end + sample_s]
            if ends and event.probes > before.probes:
                probes += event.probes - before.probes
                self.probed_s.append(min(event.t, max(ends)) - self.origin_s)
        return probes, resent

    def _convergences_s(self) -> list[float]:
        """Routing follows each start and end of a cut after the same delay, so they come in the same order."""
        record = self._record
        cuts = [each for each in record.result.faults if FaultSpec.model_validate(each.fault).reroutes]
        edges = sorted(
            (t, fault.name) for fault in cuts for outage in record.outages.get(fault.name, ()) for t in outage
        )
        pairs = zip(edges, record.all(Converged), strict=False)
        return [event.t - self.origin_s for (_, name), event in pairs if name == self.fault.name]
