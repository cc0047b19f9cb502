"""Whether senders steered round a fault. That no more data goes into it may only mean that they stalled."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from mrclab.fabric.graph import Fabric, Wire
from mrclab.inputs.units import format_time
from mrclab.results.capacity import Outages
from mrclab.results.exposure import Exposure
from mrclab.results.progress import Progress
from mrclab.results.result import FaultResult, FlowResult

PROOF_SAMPLES = 2  # so long with no data into it, or with none arriving, is more than chance
TOO_SOON = "data was still going into it shortly before it, or the traffic, ended"


class Verdict(NamedTuple):
    after_s: float | None
    reason: str | None = None  # why it was not avoided


def describe_unavoided(fault: FaultResult) -> str:
    """Of one with a `not_avoided_reason`."""
    if fault.not_avoided_reason != TOO_SOON:
        return f"not avoided: {fault.not_avoided_reason}"
    last = format_time(fault.last_data_after_s or 0.0)
    return f"not shown to be avoided: data went into it until {last} after its start, and then it or the traffic soon ended"


def _hosts_cut_off(wires: Sequence[Wire], fabric: Fabric) -> set[str]:
    ports = Counter(wire.peer for wire in wires if wire.peer in fabric.hosts)
    return {host for host, count in ports.items() if count == len(fabric.planes)}


class Avoidance:
    def __init__(
        self,
        progress: Progress,
        exposure: Exposure,
        step_ends_s: Mapping[str, Sequence[float]],
        fabric: Fabric,
    ) -> None:
        self._progress = progress
        self._cut_off = cache(lambda outages: _hosts_cut_off(outages.wires, fabric))
        self._exposed = cache(lambda outages: exposure.flows(outages.wires))
        self._packet_bits = 8 * fabric.topology.mtu
        self._step_ends_s = step_ends_s  # by job
        self._proof_s = PROOF_SAMPLES * progress.sample_s

    def verdict(self, outages: Sequence[Outages], hits: Sequence[Mapping[str, Any]]) -> Verdict:
        """For a whole fault, given each outage that took data. A flap or a storm counts by its worst."""
        by_link = {frozenset((each.wires[0].node, each.wires[0].peer)): each for each in outages}
        proven, unproven = [], []
        for hit in hits:
            outage = by_link[frozenset(hit["link"])] if "link" in hit else outages[0]
            flows = self._exposed(outage)
            if host := next(
                (h for f in flows for h in (f.source, f.target) if h in self._cut_off(outage)), None
            ):
                return Verdict(None, f"it left {host} with no link, so there was no way round")
            verdict = self._outage(flows, hit["start_s"], hit["end_s"], hit["last_data_s"])
            if verdict.after_s is not None:
                proven.append(verdict.after_s)
            elif verdict.reason == TOO_SOON:
                unproven.append(hit["last_data_s"] - hit["start_s"])
            else:
                return verdict
        # An outage that was too short to tell by spoils nothing, if a longer one had data in it for longer.
        if unproven and (not proven or max(unproven) > max(proven) + self._progress.sample_s):
            return Verdict(None, TOO_SOON)
        return Verdict(max([*proven, *unproven], default=None))

    def _outage(self, flows: Sequence[FlowResult], start_s: float, end_s: float, last_s: float) -> Verdict:
        flows = [f for f in flows if f.start_s <= last_s and f.start_s + f.seconds >= start_s]
        end_s = min(end_s, max((flow.start_s + flow.seconds for flow in flows), default=last_s))
        if end_s - last_s < self._proof_s:
            return Verdict(None, TOO_SOON)
        clear_s = last_s
        for flow in flows:
            stalled = Verdict(
                None, f"{flow.source} only stalled, and its data found no way round to {flow.target}"
            )
            until_s = min(end_s, flow.start_s + flow.seconds)
            if not flow.completed and until_s < end_s:
                return stalled
            stalls = self._progress.stalls(flow.name, flow.target, last_s, until_s)
            if flow.rate_bps:  # it also stands still between one packet and the next
                stalls = [(a, b) for a, b in stalls if b - a > 2 * self._packet_bits / flow.rate_bps]
            # What had already passed the fault goes on arriving for a while, so look at the end.
            is_stuck = bool(stalls) and stalls[-1][1] == end_s and stalls[-1][0] < (last_s + end_s) / 2
            if (
                flow.group in self._step_ends_s
            ):  # a job's flows also stand still when they have nothing to send
                ends_s = self._step_ends_s[flow.group]
                if is_stuck and bisect_right(ends_s, last_s) == bisect_right(ends_s, end_s):
                    return stalled
            elif is_stuck:
                return stalled
            elif stalls and self._was_halted(flow, start_s, stalls[0]):
                clear_s = max(clear_s, stalls[0][1])
        return Verdict(clear_s - start_s)

    def _was_halted(self, flow: FlowResult, start_s: float, stall: tuple[float, float]) -> bool:
        """Whether a flow that had been moving stood still after the fault, as it does to wait for a timeout."""
        before = self._progress.stalls(
            flow.name, flow.target, max(start_s - 4 * self._proof_s, flow.start_s), start_s
        )
        usual_s = max((b - a for a, b in before), default=0.0)
        return stall[1] - stall[0] > self._proof_s + 4 * usual_s
