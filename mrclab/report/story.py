"""One fault in words: what failed, how senders noticed, what they did, and what that cost."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from statistics import median

from mrclab.inputs.units import format_rate, format_time
from mrclab.report.content import Story
from mrclab.report.lead import packets_taken, what_failed
from mrclab.report.reactions import Reactions
from mrclab.report.record import Record
from mrclab.report.words import count, sentence
from mrclab.results.avoidance import describe_unavoided
from mrclab.results.events import PathChanged

# By the reason that a sender logs with an eviction
EVIDENCE = {
    "silent": "found that a packet was lost, and that nothing sent after it on the same path had arrived",
    "loss": "found that a path was losing packets, while others on it arrived",
    "port down": "learned that a port had lost its carrier",
    "responder": "was told by the receiver that a path was bad",
    "operator": "was told by the operator to keep off a path",
}


def _at(times_s: Sequence[float]) -> str:
    first, last = format_time(times_s[0]), format_time(times_s[-1])
    return f"at {first}" if first == last else f"from {first} to {last}"


def _failed(seen: Reactions) -> str:
    outages = f", in {len(seen.outages):,} outages" * (len(seen.outages) > 1)
    clock = " The times below count from its start." * bool(seen.origin_s)
    return f"{what_failed(seen.fault)} of the run{outages}.{clock}"


def _noticed(record: Record, seen: Reactions) -> Iterator[str]:
    firsts = {change.reason: change for change in reversed(seen.evictions)}
    told = [
        (change.t, change.host, EVIDENCE.get(reason, f"gave a path up ({reason})"))
        for reason, change in firsts.items()
    ]
    told += [
        (first.t, first.host, "had waited too long for an answer, and timed out")
        for first in seen.timeouts[:1]
    ]
    for t, host, what in sorted(told):
        yield f"At {format_time(t - seen.origin_s)}, {host} {what}."
    if told:
        return
    if seen.fault.packets_hit == 0:
        yield "There was nothing to notice: it took no packet."
    else:
        logs_paths = record.head.evs_name_paths or record.all(PathChanged)
        who = "flow" if record.result.foreign else "sender"
        yield f"No {who} {'evicted a path or ' * bool(logs_paths)}timed out{' then' * bool(seen.later_timeouts)}."


def _done(seen: Reactions) -> Iterator[str]:
    steps: list[tuple[float, str]] = []
    if times_s := [event.t - seen.origin_s for event in seen.timeouts]:
        steps.append((times_s[0], f"Senders had {count(len(times_s), 'timeout')}, {_at(times_s)}."))
    if times_s := [event.t - seen.origin_s for event in seen.evictions]:
        probes = f" While those were out, the same senders sent {count(seen.probes, 'probe')}." * bool(
            seen.probes
        )
        steps.append(
            (
                times_s[0],
                f"Senders made {count(len(times_s), 'eviction')} of paths that cross it, {_at(times_s)}.{probes}",
            )
        )
    if len(seen.outages) > 1 and (times_s := seen.converged_s):
        steps.append((times_s[0], f"Routing converged {count(len(times_s), 'time')}, {_at(times_s)}."))
    if len(seen.outages) == 1:
        changes = zip(seen.converged_s, ("withdrew it", "took it back"), strict=False)
        steps += [(t, f"Routing {change} at {format_time(t)}.") for t, change in changes]
        if seen.last_data_s is not None:
            steps.append(
                (seen.last_data_s, f"The last data went into it at {format_time(seen.last_data_s)}.")
            )
        if seen.fault.end_s is not None:
            steps.append((seen.outages[0][1], f"It ended at {format_time(seen.outages[0][1])}."))
    if times_s := seen.restored_s:
        steps.append((times_s[0], f"Senders took {count(len(times_s), 'path')} back, {_at(times_s)}."))
    if seen.reused_s is not None:
        steps.append((seen.reused_s, f"Data crossed it again at {format_time(seen.reused_s)}."))
    yield from (text for _, text in sorted(steps))
    if seen.fault.not_avoided_reason:
        yield sentence(f"It was {describe_unavoided(seen.fault)}")
    if seen.later_timeouts:
        yield f"The same flows had {count(seen.later_timeouts, 'timeout')} later, which may have other causes."


def _overlaps(outages: Sequence[tuple[float, float]], start_s: float, end_s: float) -> bool:
    return any(from_s < end_s and start_s < to_s for from_s, to_s in outages)


def _steps_hit(record: Record, seen: Reactions) -> Iterator[str]:
    """Against the steps that no fault touched."""
    own, every = record.outages[seen.fault.name], list(chain.from_iterable(record.outages.values()))
    for job in record.result.jobs[:1]:
        spans = list(pairwise(accumulate(job.step_seconds, initial=job.start_s)))
        hit = [end_s - start_s for start_s, end_s in spans if _overlaps(own, start_s, end_s)]
        calm = [end_s - start_s for start_s, end_s in spans if not _overlaps(every, start_s, end_s)]
        if hit and calm:
            yield (
                f"It overlapped {count(len(hit), 'step')} of {job.name}, and the slowest took {format_time(max(hit))}. "
                f"Steps with no fault took a median of {format_time(median(calm))}. "
                "Steps may differ for other reasons too, which mrclab versus allows for."
            )


def _cost(record: Record, seen: Reactions) -> Iterator[str]:
    fault = seen.fault
    if fault.packets_hit is not None:
        yield f"It took {packets_taken(fault)}."
    if seen.resent is not None:
        yield f"Meanwhile, the flows that could cross it resent {count(seen.resent, 'packet')}."
    if (
        fault.goodput_before_bps is not None
        and fault.goodput_during_bps is not None
        and fault.goodput_kept is not None
    ):
        before, during = format_rate(fault.goodput_before_bps), format_rate(fault.goodput_during_bps)
        yield f"All flows together had {before} before it, and {during} while it lasted."
    if fault.packets_hit != 0:
        yield from _steps_hit(record, seen)
    if (seen.resent or seen.timeouts) and seen.other_causes:
        others = " and ".join(seen.other_causes)
        yield f"This run also lost packets to {others}, which may explain some of the senders' reactions."


def story(record: Record, seen: Reactions) -> Story:
    parts = {
        "What failed": [_failed(seen)],
        "How it was noticed": _noticed(record, seen),
        "What followed": _done(seen),
        "What it cost": _cost(record, seen),
    }
    joined = [(question, " ".join(sentences)) for question, sentences in parts.items()]
    return Story(
        f"{seen.fault.name}: {seen.fault.target} {seen.fault.do}", [each for each in joined if each[1]]
    )
