"""Each fault's timeline, and what the hosts' health checks made of it."""

from collections.abc import Sequence
from itertools import pairwise

from mrclab.faults.entry import FaultSpec
from mrclab.inputs.units import exact_time, format_time
from mrclab.report.content import Block, Lane, Lanes, Span, Table
from mrclab.report.paths import PathStates
from mrclab.report.record import Record
from mrclab.report.words import count, maybe, sentence
from mrclab.results.events import Converged, Event, PacketsSent, TimedOut
from mrclab.results.result import FaultResult

MAX_TIMELINES = 6
MAX_ROWS = 50
MAX_MOMENTS = 400
LATE_RTTS = 10  # a loss may be noticed this long after its cause was repaired


def describe(fault: FaultResult) -> str:
    if fault.start_s is None:
        return f"The fault on {fault.target} never started."
    spec = FaultSpec.check(fault.fault)
    subject, verb = f"{spec.target_key.capitalize()} {fault.target.removeprefix('plane ')}", spec.past_tense
    if fault.target.startswith("all "):
        subject = (fault.target.removeprefix("all ") if spec.picks_links else fault.target).capitalize()
        verb = verb.replace("was", "were")
    end = "the end" if fault.end_s is None else format_time(fault.end_s)
    text = f"{subject} {verb} from {format_time(max(fault.start_s, 0))} to {end}"
    text += "." if fault.packets_hit is None else f", which cost {count(fault.packets_hit, 'packet')}."
    facts = []
    if fault.avoided_after_s is not None:
        went_round = fault.last_data_after_s in (None, fault.avoided_after_s)
        what = (
            "the last data was sent into it" if went_round else "the senders stalled, and found a way round"
        )
        facts.append(f"{what} after {format_time(fault.avoided_after_s)}")
    if fault.not_avoided_reason:
        facts.append(f"it was not avoided: {fault.not_avoided_reason}")
    if fault.goodput_kept is not None:
        facts.append(f"goodput was {fault.goodput_kept:.0%} of what it had been")
    elif fault.no_share_reason:
        facts.append(f"no share of goodput is given, as {fault.no_share_reason}")
    if fault.reused_after_s is not None:
        facts.append(f"it carried data again {format_time(fault.reused_after_s)} after repair")
    return f"{text} {sentence('; '.join(facts))}" if facts else text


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


def _reactions(states: PathStates, fault: FaultResult, start_s: float) -> dict[str, list[float]]:
    """When hosts evicted, probed and restored the paths that cross the fault, in either direction."""
    record = states.record
    spec = FaultSpec.model_validate(fault.fault)
    hit = {frozenset((w.node, w.peer)) for w in spec.wires(record.fabric)}
    until_s = record.end_s if fault.end_s is None else fault.end_s + LATE_RTTS * record.result.base_rtt_s
    evicted, restored = [], []
    out: dict[str, list[tuple[float, float]]] = {}
    for (name, ev), changes in states.changes.items():
        flow = states.flows[name]
        links = set(map(frozenset, pairwise((flow.source, *states.switches(flow, ev), flow.target))))
        if not (hit <= links if spec.runs else hit & links):
            continue
        for change, after in zip(changes, [*changes[1:], None], strict=True):
            if change.state in ("bad", "denied") and start_s <= change.t <= until_s:
                evicted.append(change.t)
                if after and after.state in ("good", "spare"):
                    restored.append(after.t)
                out.setdefault(name, []).append((change.t, after.t if after else record.end_s))
    probed: list[float] = []
    seen: dict[str, int] = {}
    for event in record.all(PacketsSent):
        t, name, probes = event.t, event.flow, event.probes
        if probes > seen.get(name, 0):
            # A sample comes up to one interval after the probe that it counts.
            ends = [end for start, end in out.get(name, ()) if start <= t <= end + record.head.sample_s]
            probed += [min(t, max(ends))] if ends else []
        seen[name] = probes

    def during(kind: type[Event], end_s: float) -> list[float]:
        return [event.t for event in record.all(kind) if start_s <= event.t <= end_s]

    return {
        "timeouts": during(TimedOut, until_s),
        "routing converged": during(Converged, record.end_s),
        "paths evicted": sorted(evicted),
        "probes sent": sorted(probed),
        "paths restored": sorted(restored),
    }


def _timeline(states: PathStates, fault: FaultResult, number: int) -> Lanes:
    record, outages = states.record, states.record.outages[fault.name]
    start_s = outages[0][0]
    lanes = [Lane("fault", [Span(*outage, "fault") for outage in outages])]
    steps = []
    sent_for_s = fault.avoided_after_s if fault.last_data_after_s is None else fault.last_data_after_s
    if sent_for_s is not None and len(outages) == 1:
        lanes.append(Lane("data still sent into it", [Span(start_s, start_s + sent_for_s, "bad")]))
    for label, moments in _reactions(states, fault, start_s).items():
        if moments:
            drawn = moments[:: 1 + len(moments) // MAX_MOMENTS]
            lanes.append(Lane(label, [Span(t, t, "event") for t in drawn]))
            when = " to ".join(dict.fromkeys(format_time(t - start_s) for t in (moments[0], moments[-1])))
            steps.append(f"{label}{'' if label == 'probes sent' else f' ({len(moments):,})'} at {when}")
    if fault.reused_after_s is not None:
        reused_s = outages[-1][1] + fault.reused_after_s
        lanes.append(Lane("first data over it again", [Span(reused_s, reused_s, "event")]))
        steps.append(f"in use again at {format_time(reused_s - start_s)}")
    quiet = f"No {'flow' if record.result.foreign else 'host'} evicted a path or timed out."
    caption = f"Counted from its start: {'; '.join(steps)}." if steps else quiet
    if steps and len(record.outages) > 1:
        caption += " A path that crosses two faults at about the same time counts under both."
    return Lanes(f"fault-{number}", f"{fault.name}: {fault.target} {fault.do}", caption, record.time, lanes)


def fault_blocks(states: PathStates) -> list[Block]:
    record, faults = states.record, started(states.record)
    if not faults:
        return []
    acted = [(number, fault) for number, fault in enumerate(faults, 1) if fault.name in record.outages]
    rows = [
        [
            fault.name,
            f"{fault.target} {fault.do}",
            maybe(fault.start_s, format_time),
            maybe(fault.end_s, format_time),
            maybe(fault.packets_hit, "{:,}".format),
            "never" if fault.not_avoided_reason else maybe(fault.avoided_after_s, format_time),
            maybe(fault.goodput_kept, "{:.0%}".format),
            maybe(fault.reused_after_s, format_time),
        ]
        for fault in faults[:MAX_ROWS]
    ]
    headings = [
        "Fault",
        "What",
        ">From",
        ">To",
        ">Packets hit",
        ">Avoided after",
        ">Goodput kept",
        ">Reused after",
    ]
    caption = f"The first {len(rows)} of {len(faults):,} faults. " if len(faults) > MAX_ROWS else ""
    caption += f"The first {MAX_TIMELINES} have a timeline." if len(acted) > MAX_TIMELINES else ""
    timelines = [_timeline(states, fault, number) for number, fault in acted[:MAX_TIMELINES]]
    return [*timelines, Table(headings, rows, caption)]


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
