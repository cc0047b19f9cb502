"""One step of a job, from when all its ranks start together until the last has ended."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from mrclab.engines.flow.agenda import Agenda
from mrclab.engines.flow.blueprint import Blueprint, Task
from mrclab.engines.flow.limits import Limits
from mrclab.engines.flow.sharing import Fluid, Harm, Sharing
from mrclab.workloads.graph.operations import COMPUTE

Stretches = tuple[float, ...]  # of each block's computing


class Outcome(NamedTuple):
    seconds: float
    critical_s: dict[str, float]  # by kind of operation
    harm: Harm


class Trail(NamedTuple):
    """Something that has ended, and what it had to wait for."""

    task: Task
    end_s: float
    cause: "Trail | None"


class Step:
    def __init__(
        self,
        blueprint: Blueprint,
        stretches: Stretches,
        agenda: Agenda,
        sharing: Sharing,
        on_end: Callable[[Outcome], None],
        on_failure: Callable[[str], None],
    ) -> None:
        self.start_s = agenda.now
        self.harm = Harm(float)
        self._stretches, self._agenda, self._sharing = stretches, agenda, sharing
        self._streams, self._on_end, self._on_failure = blueprint.streams, on_end, on_failure
        self._left, self._is_over = len(blueprint.tasks), False
        self._met: Counter[Task] = Counter()  # of what each waits for
        self._joined: Counter[Task] = Counter()  # by the first side of a collective
        self._arrived: set[Task] = set()  # receives for which either the message or the rank is waiting
        self._lanes: defaultdict[Hashable, deque[Task]] = defaultdict(deque)
        self._last: Trail | None = None
        for task in blueprint.tasks:
            if not task.waits_for:
                self._release(task, None)

    def abandon(self) -> None:
        self._is_over = True
        self._sharing.cancel(self._streams)

    def _release(self, task: Task, cause: Trail | None) -> None:
        if task.pour is None:
            if task.lane:
                self._lanes[task.lane].append(task)
            if not task.lane or len(self._lanes[task.lane]) == 1:
                self._compute(task, cause)
        elif task.is_message and task is task.sides[1]:
            if task in self._arrived:
                self._end_after(0.0, task, cause)
            else:
                self._arrived.add(task)
        else:
            self._joined[task.sides[0]] += 1
            if task.is_message or self._joined[task.sides[0]] == len(task.sides):
                pour, on_end = task.pour, partial(self._on_poured, task, cause)
                self._sharing.start(
                    Fluid(
                        pour.stream,
                        pour.bytes,
                        pour.most_rate,
                        on_end,
                        self._on_failure,
                        self.harm,
                        pour.ahead,
                    )
                )

    def _compute(self, task: Task, cause: Trail | None) -> None:
        self._end_after(
            task.compute_s * self._stretches[task.block] + sum(task.fixed_s.values()), task, cause
        )

    def _on_poured(self, task: Task, cause: Trail | None) -> None:
        assert task.pour is not None
        if task.is_message:
            self._end_after(task.pour.tail_s + task.pour.ack_s, task, cause)
            self._agenda.call_at(
                self._agenda.now + task.pour.tail_s, partial(self._deliver, task.sides[1], cause)
            )
            return
        for side in task.sides:
            self._end_after(task.pour.tail_s, side, cause)
        acknowledged = Trail(task, self._agenda.now + task.pour.tail_s + task.pour.ack_s, cause)
        self._note(acknowledged)

    def _deliver(self, receive: Task, cause: Trail | None) -> None:
        if receive in self._arrived:
            self._end(receive, cause)
        self._arrived.add(receive)

    def _end_after(self, seconds: float, task: Task, cause: Trail | None) -> None:
        self._agenda.call_at(self._agenda.now + seconds, partial(self._end, task, cause))

    def _note(self, trail: Trail) -> None:
        if self._last is None or trail.end_s >= self._last.end_s:
            self._last = trail

    def _end(self, task: Task, cause: Trail | None) -> None:
        if self._is_over:
            return
        self._note(trail := Trail(task, self._agenda.now, cause))
        if task.lane:
            (waiting := self._lanes[task.lane]).popleft()
            if waiting:
                self._compute(waiting[0], trail)
        for follower in task.followers:
            self._met[follower] += 1
            if self._met[follower] == follower.waits_for:
                self._release(follower, trail)
        self._left -= 1
        if not self._left and self._last:
            self._agenda.call_at(self._last.end_s, self._finish)

    def _finish(self) -> None:
        if self._is_over:
            return
        parts_s: defaultdict[str, float] = defaultdict(float)
        trail = self._last
        while trail:
            seconds = trail.end_s - (trail.cause.end_s if trail.cause else self.start_s)
            for kind, fixed_s in trail.task.fixed_s.items():
                parts_s[kind] += fixed_s
                seconds -= fixed_s
            parts_s[trail.task.kind if trail.task.pour else COMPUTE] += max(seconds, 0.0)
            trail = trail.cause
        self._on_end(Outcome(self._agenda.now - self.start_s, dict(parts_s), self.harm))


def rehearse(blueprint: Blueprint, stretches: Stretches, limits: Limits) -> Outcome:
    """With the fabric to itself."""
    agenda, outcomes = Agenda(), list[Outcome]()
    sharing = Sharing(agenda, limits)
    Step(blueprint, stretches, agenda, sharing, outcomes.append, lambda fault: None)
    while not outcomes:
        sharing.settle()
        agenda.run_instant()
    return outcomes[0]
