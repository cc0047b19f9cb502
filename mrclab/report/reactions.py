"""What hosts and routing did about one fault. Times count from its start."""

from collections import defaultdict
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


class Reactions:
    def __init__(self, states: PathStates, fault: FaultResult) -> None:
        self._states, self._record, self.fault = states, states.record, fault
        record, self._spec = states.record, FaultSpec.model_validate(fault.fault)
        self.origin_s = record.outages[fault.name][0][0]
        self.outages = [(a - self.origin_s, b - self.origin_s) for a, b in record.outages[fault.name]]
        self._wires = self._spec.wires(record.fabric)
        both_ways = [*self._wires, *map(record.fabric.reverse, self._wires)]
        on_fabric = [flow for flow in record.result.flows if not flow.local]
        exposed = Exposure(Ways(record.fabric, record.head.has_link_delays, []), on_fabric).flows(both_ways)
        self.exposed = {flow.name for flow in exposed}  # their data or their answers could cross it

        self.evictions: list[PathChanged] = []
        self.restored_s: list[float] = []
        self._out: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)  # by flow
        self._find_evictions()
        until_s = self._timers_until_s()
        self.timeouts = [
            event
            for event in (record.all(TimedOut) if fault.packets_hit != 0 else ())
            if event.flow in self.exposed and self.origin_s <= event.t <= until_s
        ]
        self.probed_s: list[float] = []
        self.probes = self.resent = 0
        self._count_packets()
        self.converged_s = self._convergences_s()
        self.last_data_s = (
            fault.avoided_after_s if fault.last_data_after_s is None else fault.last_data_after_s
        )
        self.reused_s = None if fault.reused_after_s is None else self.outages[-1][1] + fault.reused_after_s

    def _until_s(self, rtts: int) -> float:
        end_s = self.fault.end_s
        return inf if end_s is None else end_s + rtts * self._record.result.base_rtt_s

    def _timers_until_s(self) -> float:
        """Not into the next fault that takes packets."""
        others = (each.start_s for each in self._record.result.faults if each.packets_hit)
        return min([self._until_s(TIMER_RTTS), *(t for t in others if t and t >= self._until_s(0))])

    def _find_evictions(self) -> None:
        """Of the paths that cross it, in either direction. One that lost no packet can have caused only some."""
        states, hit = self._states, {frozenset((wire.node, wire.peer)) for wire in self._wires}
        for (name, ev), changes in states.changes.items():
            flow = states.flows[name]
            links = set(map(frozenset, pairwise((flow.source, *states.switches(flow, ev), flow.target))))
            if not (hit <= links if self._spec.runs else hit & links):
                continue
            for change, after in zip(changes, [*changes[1:], None], strict=True):
                could_be_ours = self.fault.packets_hit != 0 or change.reason not in ("silent", "loss")
                is_in_time = self.origin_s <= change.t <= self._until_s(LATE_RTTS)
                if change.state in ("bad", "denied") and could_be_ours and is_in_time:
                    self.evictions.append(change)
                    if after and after.state in ("good", "spare"):
                        self.restored_s.append(after.t - self.origin_s)
                    self._out[name].append((change.t, after.t if after else self._record.end_s))
        self.evictions.sort(key=lambda change: change.t)
        self.restored_s.sort()

    def _count_packets(self) -> None:
        """A sample comes up to one interval after the packets that it counts."""
        sample_s, earlier = self._record.head.sample_s, dict[tuple[str, str], PacketsSent]()
        until_s = max([self._until_s(LATE_RTTS), *(event.t for event in self.timeouts)]) + 2 * sample_s
        for event in self._record.all(PacketsSent):
            if event.flow not in self.exposed:
                continue
            before = earlier.get((event.flow, event.host)) or PacketsSent(0.0, event.host, event.flow)
            earlier[event.flow, event.host] = event
            if self.origin_s < event.t <= until_s:
                self.resent += event.retransmits - before.retransmits
            ends = [end for start, end in self._out.get(event.flow, ()) if start <= event.t <= end + sample_s]
            if ends and event.probes > before.probes:
                self.probes += event.probes - before.probes
                self.probed_s.append(min(event.t, max(ends)) - self.origin_s)

    def _convergences_s(self) -> list[float]:
        """Routing follows each start and end of a cut after the same delay, so they come in the same order."""
        record = self._record
        cuts = [each for each in record.result.faults if FaultSpec.model_validate(each.fault).reroutes]
        edges = sorted(
            (t, fault.name) for fault in cuts for outage in record.outages.get(fault.name, ()) for t in outage
        )
        pairs = zip(edges, record.all(Converged), strict=False)
        return [event.t - self.origin_s for (_, name), event in pairs if name == self.fault.name]
