"""Each fault's story and timeline, and what the hosts' health checks made of it."""

from collections.abc import Sequence

from mrclab.inputs.units import exact_time, format_time
from mrclab.report import tables
from mrclab.report.content import Axis, Block, Lane, Lanes, Span, Table
from mrclab.report.paths import PathStates
from mrclab.report.reactions import Reactions
from mrclab.report.record import Record
from mrclab.report.story import story
from mrclab.report.words import sentence
from mrclab.results.result import FaultResult

MAX_TIMELINES = 6
MAX_ROWS = 50
MAX_MOMENTS = 400
MARGIN = 0.05  # of a timeline, on each side


def started(record: Record) -> list[FaultResult]:
    """A killed run never measured its faults, but it logged when they acted."""
    return [
        fault.model_copy(update={"start_s": outages[0][0], "end_s": _repair_s(record, outages)})
        if fault.start_s is None and (outages := record.outages.get(fault.name))
        else fault
        for fault in record.result.faults
    ]


def _repair_s(record: Record, outages: Sequence[tuple[float, float]]) -> float | None:
    return end_s if (end_s := max(end for _, end in outages)) < record.end_s else None


def _timeline(record: Record, seen: Reactions, number: int) -> Lanes:
    fault = seen.fault
    lanes = [Lane("fault", [Span(*outage, "fault") for outage in seen.outages])]
    if seen.last_data_s is not None and len(seen.outages) == 1:
        lanes.append(Lane("data sent into it", [Span(0.0, seen.last_data_s, "bad")]))
    moments = {
        "timeouts": [event.t - seen.origin_s for event in seen.timeouts],
        "routing converged": seen.converged_s,
        "paths evicted": [event.t - seen.origin_s for event in seen.evictions],
        "probes sent": seen.probed_s,
        "paths restored": seen.restored_s,
        "data over it again": [] if seen.reused_s is None else [seen.reused_s],
    }
    for label, times_s in moments.items():
        if drawn := times_s[:: 1 + len(times_s) // MAX_MOMENTS]:
            lanes.append(Lane(label, [Span(t, t, "event") for t in drawn]))
    last_s = max(span.end for lane in lanes for span in lane.spans) or record.result.base_rtt_s
    time = Axis("time since the fault began", "s", (-MARGIN * last_s, (1 + MARGIN) * last_s))
    caption = "A stroke for probes stands for all those in one sample." * bool(seen.probed_s)
    return Lanes(f"fault-{number}", f"The timeline of {fault.name}", caption, time, lanes)


def fault_blocks(states: PathStates) -> list[Block]:
    record, faults = states.record, started(states.record)
    acted = [(number, fault) for number, fault in enumerate(faults, 1) if fault.name in record.outages]
    blocks = tables.faults(faults)
    if len(acted) > MAX_TIMELINES:
        blocks.append(f"The first {MAX_TIMELINES} that started are told here.")
    for number, fault in acted[:MAX_TIMELINES]:
        seen = Reactions(states, fault)
        blocks += [story(record, seen), _timeline(record, seen, number)]
    return blocks


def health_blocks(record: Record) -> list[Block]:
    if checks := record.result.health:
        rows = [
            [f"{format_time(check.start_s)} to {format_time(check.end_s)}", sentence(text)]
            for check in checks
            for text in check.sentences()
        ]
        caption = (
            "From the hosts' own probes alone: the check knows nothing of the faults that were injected."
        )
        more = f" The first {MAX_ROWS} of {len(rows):,} findings." * (len(rows) > MAX_ROWS)
        return [Table(["Probed from", "Finding"], rows[:MAX_ROWS], caption + more)]
    if not record.shades:
        return []
    when = exact_time(float(f"{max(record.shades[0].start, 0):.3g}"))
    return [
        "No health check ran. To have the hosts name what is broken from their own probes, add "
        f"`health: [{when}]` to the experiment, or type `health` at the prompt. The fault must last as long as the check."
    ]
