"""Each traffic entry beside its bound, and a warning for one that falls far short of it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import isclose

from mrclab.inputs.units import format_rate
from mrclab.results.bound import Bound, Demand
from mrclab.results.capacity import Capacity, Span
from mrclab.results.result import TrafficResult
from mrclab.results.ways import Ways

POOR_EFFICIENCY = 0.5
MAX_SHARERS_NAMED = 8


def add_bounds(
    traffic: Sequence[TrafficResult], demands: Mapping[str, Demand], capacity: Capacity, ways: Ways
) -> None:
    for entry in traffic:
        demand = demands[entry.name]
        finished = all(flow.completed for flow in demand.flows)
        if not any(flow.seconds for flow in demand.flows):
            entry.no_bound_reason = "it never started"
            continue
        if demand.is_program:
            entry.no_bound_reason = "a program sends when it chooses"
            continue
        if demand.job and demand.job.compute_s and not finished:
            entry.no_bound_reason = "the job did not finish, so its computing cannot be told from its waiting"
            continue
        if demand.job and finished and demand.least_s is None:
            entry.no_bound_reason = "its log does not say how long the job's dependencies take"
            continue
        entry.bound_bps = bound_bps = Bound(capacity, ways, demand).goodput_bps()
        is_brief = finished and 8 * entry.bytes < bound_bps * ways.fabric.base_rtt_s and bool(demand.sizes)
        # A flow that was too quick for its links has been given their rate, so it meets the bound exactly.
        is_at_bound = entry.goodput_bps >= bound_bps or isclose(entry.goodput_bps, bound_bps)
        if not bound_bps:
            entry.no_bound_reason = "no path was open to it at any time"
        elif not ways.has_delays and (is_brief or is_at_bound):
            # Its time is then the scheduler's, or it fits in the burst that a shaper lets through at once.
            entry.no_bound_reason = "it is too short for Mininet to time"
            entry.seconds = max(entry.seconds, 8 * entry.bytes / bound_bps)
            entry.goodput_bps = min(entry.goodput_bps, bound_bps)
        else:
            entry.efficiency = ratio(entry.goodput_bps, bound_bps)


def ratio(found: float, ideal: float) -> float:
    """A write within a node can be ideal, and then only the clock's rounding tells the two apart."""
    return 1.0 if isclose(found, ideal, rel_tol=1e-6) else found / ideal


def judge(traffic: Sequence[TrafficResult], demands: Mapping[str, Demand], ways: Ways) -> Iterator[str]:
    """Fills in `shared_with`, and gives the warnings. Entries that share links are judged together."""
    spans: dict[str, Span] = {}
    for entry in traffic:
        start_s = min(flow.start_s for flow in demands[entry.name].flows)
        spans[entry.name] = start_s, start_s + entry.seconds

    @cache
    def wires(name: str) -> set[object]:
        flows = demands[name].flows
        hops = map(ways.hops, {ways.leaves(f.source, f.target) for f in flows if not f.local})
        return set().union(
            *hops, (("from", f.source, f.local) for f in flows), (("to", f.target, f.local) for f in flows)
        )

    for entry in traffic:
        if entry.efficiency is None or entry.bound_bps is None or entry.efficiency >= POOR_EFFICIENCY:
            continue
        together, (start_s, end_s) = entry.efficiency, spans[entry.name]
        for other in traffic:
            meets = other is not entry and spans[other.name][0] < end_s and start_s < spans[other.name][1]
            if meets and not wires(entry.name).isdisjoint(wires(other.name)):
                together += other.efficiency or 0.0
                if len(entry.shared_with) < MAX_SHARERS_NAMED:
                    entry.shared_with.append(other.name)
                elif together >= POOR_EFFICIENCY:
                    break
        if together < POOR_EFFICIENCY:
            text = (
                f"'{entry.name}' reached only {format_share(entry.efficiency)} of the "
                f"{format_rate(entry.bound_bps)} that the fabric had room for."
            )
            if entry.shared_with:
                text += f" It shared links with other traffic, but together they reached {format_share(together)}."
            yield text


def describe_efficiency(entry: TrafficResult) -> str:
    """In a few words: none for a result that was saved with no bound."""
    if entry.efficiency is None or entry.bound_bps is None:
        return f"no efficiency, as {entry.no_bound_reason}" if entry.no_bound_reason else ""
    text = f"{format_share(entry.efficiency)} of its bound of {format_rate(entry.bound_bps)}"
    if entry.shared_with:
        more = " and more" * (len(entry.shared_with) > 3)
        text += f", which is for it alone: it may share links with {', '.join(entry.shared_with[:3])}{more}"
    return text


def format_share(share: float) -> str:
    """Never rounded to nothing, or up to the half that it is said to be under."""
    if 0 < share < 0.01:
        return f"{100 * share:.2g}%" if share >= 1e-5 else "under 0.001%"
    return f"{min(share, 0.49) if share < POOR_EFFICIENCY else share:.0%}"
