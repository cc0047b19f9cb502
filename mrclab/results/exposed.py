"""Where a job's time went: its critical path, traced back from the end of each step."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from mrclab.workloads.graph.operations import COMPUTE, Operation, Transfer
from mrclab.workloads.graph.work import Work

NO_CAUSE = -1  # for an operation that started with its step


class Timing(NamedTuple):
    start_s: float
    end_s: float
    cause: int  # the index of the operation whose end let it start


class Timeline:
    """When one rank's operations ran, in every step. Steps count from 0 here."""

    def __init__(self, operations: int) -> None:
        self.last = NO_CAUSE  # the operation that ended last, or whose message was acknowledged last
        self.step_ends: list[tuple[float, int]] = []  # each with what was last
        self._operations = operations
        self._starts_s, self._ends_s, self._causes = array("d"), array("d"), array("l")

    def begin_step(self) -> None:
        self._starts_s.extend([inf] * self._operations)
        self._ends_s.extend([inf] * self._operations)
        self._causes.extend([NO_CAUSE] * self._operations)

    def started(self, index: int, cause: int, now: float) -> None:
        self._starts_s[index - self._operations], self._causes[index - self._operations] = now, cause

    def ended(self, index: int, now: float) -> None:
        self._ends_s[index - self._operations], self.last = now, index

    def end_step(self, now: float) -> None:
        self.step_ends.append((now, self.last))

    def timing(self, step: int, index: int) -> Timing:
        at = step * self._operations + index
        return Timing(self._starts_s[at], self._ends_s[at], self._causes[at])


def critical_seconds(work: Work, timelines: Sequence[Timeline], start_s: float) -> dict[str, list[float]]:
    """By kind of operation, its part of each step that all ranks finished. A step's parts add up to its time."""
    steps = min(len(timeline.step_ends) for timeline in timelines)
    seconds: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * steps)
    for step in range(steps):
        ends = ((*each.step_ends[step], rank) for rank, each in enumerate(timelines) if work.ranks[rank])
        end_s, index, rank = max(ends)
        at_s, kind = end_s, COMPUTE
        for kind, since_s in _critical_path(work, timelines, step, work.ranks[rank][index], end_s):
            if at_s <= start_s:  # a rank that was ahead began this step during the one before
                break
            seconds[kind][step] += at_s - max(since_s, start_s)
            at_s = since_s
        seconds[kind][step] += max(at_s - start_s, 0.0)  # in real time, a host starts a little late
        start_s = end_s
    return {kind: parts for kind, parts in seconds.items() if any(parts)}


def _critical_path(
    work: Work, timelines: Sequence[Timeline], step: int, operation: Operation, at_s: float
) -> Iterator[tuple[str, float]]:
    """Backwards: each operation's kind, and since when the step was waiting for it."""

    def timing(each: Operation) -> Timing:
        return timelines[each.rank].timing(step, each.index)

    while True:
        if isinstance(operation, Transfer) and not operation.is_send and timing(operation).start_s < at_s:
            # It waited for a message, which its sender or the last to join may have kept it waiting for.
            sides = work.meetings[operation.meeting]
            in_time = [side for side in sides if timing(side).start_s < at_s]
            latest = max(in_time, key=lambda side: timing(side).start_s)
            operation = sides[0] if operation.is_receive and sides[0] in in_time else latest
        at_s, _, cause = timing(operation)
        yield operation.kind, at_s
        if cause == NO_CAUSE:
            return
        operation = work.ranks[operation.rank][cause]
