"""A job's life: its steps, checkpoints, crashes and restarts, and the time that each cause takes from it."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import inf
from random import Random
from typing import NamedTuple

from mrclab.engines.flow.blueprint import Blueprint
from mrclab.engines.flow.limits import ROUNDING, Limits
from mrclab.engines.flow.plant import Plant
from mrclab.engines.flow.sharing import Harm
from mrclab.engines.flow.step import Outcome, Step, Stretches, rehearse
from mrclab.fabric.addresses import MAX_HOSTS
from mrclab.results.events import Event, JobCrashed, JobEnded, JobPlanned, StepModelled, TimeLost
from mrclab.spec.operations import Operations
from mrclab.workloads.graph.work import Pace

MAX_CRASHES_IN_A_ROW = 100
OTHER_TRAFFIC, CHECKPOINTS = "other traffic", "checkpoints"


class Setting(NamedTuple):
    plant: Plant
    operations: Operations
    is_alone: bool  # whether the experiment has no other traffic
    record: Callable[[Event], None]


class Job:
    def __init__(self, planned: JobPlanned, blueprint: Blueprint, pace: Pace, setting: Setting) -> None:
        self.name = planned.name
        self.error: str | None = None
        self.done = False
        self.on_end: Callable[[], None] = lambda: None
        self.at_step: dict[int, list[Callable[[], None]]] = {}
        self._planned, self._blueprint, self._pace = planned, blueprint, pace
        self._plant, self._operations, self._is_alone, self._record = setting
        self._agenda, self._sharing = self._plant.agenda, self._plant.sharing
        self._undisturbed = lru_cache(maxsize=16)(partial(rehearse, blueprint, limits=self._sharing.healthy))
        self._remembered: tuple[Limits, Stretches, Outcome] | None = None
        self._has_started = False
        self._steps = self._saved_steps = self._crashes_in_a_row = 0
        self._unsaved_s = self._saved_at_s = 0.0  # the first is of useful work
        self._step: Step | None = None
        self._pause: tuple[str, str, float] | None = None  # its cause, its sort and its start

    @property
    def progress(self) -> float:
        elapsed_s = self._agenda.now - self._planned.at_s if self._has_started else 0.0
        return max(self._steps / self._planned.steps, elapsed_s / (self._operations.duration or inf))

    def start(self, at_s: float) -> None:
        self._announce(at_s)
        self._agenda.call_at(at_s, self._next_step)
        if self._operations.duration is not None:
            self._agenda.call_at(at_s + self._operations.duration, partial(self.stop, None))

    def _announce(self, at_s: float) -> None:
        self._has_started, self._saved_at_s = True, at_s
        self._planned.t, self._planned.at_s = self._agenda.now, at_s
        self._record(self._planned)

    def stop(self, error: str | None) -> None:
        if self.done:
            return
        now = self._agenda.now
        if not self._has_started:
            self._announce(now)
        if self._pause:
            self._lose(*self._pause[:2], now - self._pause[2])
        if step := self._step:
            step.abandon()
            late_s = now - step.start_s - self._undisturbed(self._stretches()).seconds
            self._blame(max(late_s, 0.0), step.harm)
        self.done, self.error = True, error
        self._record(JobEnded(now, self.name, now, error, verified=False))
        self.on_end()

    def _stretches(self) -> Stretches:
        """Each block's is its slowest rank's."""
        pace, alike, step = self._pace, self._blueprint.alike, self._steps + 1
        stretches = [1.0] * self._blueprint.blocks
        for block in range(len(stretches) if pace.jitter else 0):
            if alike * len(stretches) <= MAX_HOSTS:  # the very draws of a packet run
                stretches[block] = max(pace.factor(block * alike + rank, step) for rank in range(alike))
            else:
                stretches[block] += pace.jitter * Random(f"{pace.seed} {block} {step}").random() ** (
                    1 / alike
                )
        for each in pace.slowed:
            stretches[each.rank // alike] = max(stretches[each.rank // alike], pace.factor(each.rank, step))
        return tuple(stretches)

    def _next_step(self) -> None:
        if self.done:
            return
        for function in self.at_step.pop(self._steps + 1, ()):
            function()
        sharing, stretches = self._sharing, self._stretches()
        usual = self._undisturbed(stretches)
        known = usual if sharing.limits is sharing.healthy else None
        if self._remembered and self._remembered[:2] == (sharing.limits, stretches):
            known = self._remembered[2]
        owes = any(debt.owing[self._blueprint.streams].any() for debt in sharing.debts)
        if known and not owes and self._agenda.now + known.seconds < sharing.quiet_until_s():
            self._agenda.call_at(
                self._agenda.now + known.seconds, partial(self._end_step, usual, True, known)
            )
            return
        before = sharing.disturbances

        def on_end(outcome: Outcome) -> None:
            if self._is_alone and sharing.disturbances == before:
                self._remembered = sharing.limits, stretches, outcome
            self._end_step(usual, False, outcome)

        self._step = Step(self._blueprint, stretches, self._agenda, sharing, on_end, self._crash)

    def _end_step(self, usual: Outcome, is_repeat: bool, outcome: Outcome) -> None:
        now, operations = self._agenda.now, self._operations
        self._step, self._crashes_in_a_row = None, 0
        self._steps += 1
        self._unsaved_s += usual.seconds
        self._record(
            StepModelled(
                now, self.name, self._steps, outcome.seconds, usual.seconds, outcome.critical_s, is_repeat
            )
        )
        if abs(outcome.seconds - usual.seconds) > ROUNDING * max(usual.seconds, now / 1000):
            self._blame(outcome.seconds - usual.seconds, outcome.harm)
        if self._steps == self._planned.steps:
            self.stop(None)
        elif now - self._saved_at_s >= (operations.checkpoint_every or inf):
            self._wait(CHECKPOINTS, "saving", operations.checkpoint_takes or 0.0, self._save)
        else:
            self._next_step()

    def _blame(self, seconds: float, harm: Harm) -> None:
        """Faults share the time as they slowed its streams, whether or not those were on the critical path."""
        shares = {name: float(each) for name, each in harm.items() if each > 0}
        if not self._is_alone and seconds > (explained_s := sum(shares.values())):
            shares[OTHER_TRAFFIC] = seconds - explained_s
        shares = shares or dict.fromkeys(self._plant.faults or [self._plant.last_fault or OTHER_TRAFFIC], 1.0)
        for cause, share in shares.items():
            self._lose(cause, "slowed", seconds * share / sum(shares.values()))

    def _lose(self, cause: str, how: str, seconds: float) -> None:
        if seconds:
            self._record(TimeLost(self._agenda.now, self.name, cause, how, seconds))

    def _wait(self, cause: str, how: str, seconds: float, then: Callable[[], None]) -> None:
        def go_on() -> None:
            if not self.done:
                self._pause = None
                self._lose(cause, how, seconds)
                then()
                self._saved_at_s = self._agenda.now
                self._next_step()

        self._pause = cause, how, self._agenda.now
        self._agenda.call_at(self._agenda.now + seconds, go_on)

    def _save(self) -> None:
        self._saved_steps, self._unsaved_s = self._steps, 0.0

    def _crash(self, fault: str) -> None:
        assert self._step is not None
        now, step, self._step = self._agenda.now, self._step, None
        step.abandon()
        self._record(JobCrashed(now, self.name, fault, self._saved_steps))
        self._lose(fault, "redone", self._unsaved_s + now - step.start_s)
        self._steps, self._unsaved_s = self._saved_steps, 0.0
        self._crashes_in_a_row += 1
        if (restart_s := self._operations.restart_takes) is None:
            self.stop(f"a queue pair failed, since '{fault}' left it no path")
        elif self._crashes_in_a_row == MAX_CRASHES_IN_A_ROW:
            self.stop(f"it crashed {MAX_CRASHES_IN_A_ROW} times in a row, since '{fault}' left it no path")
        else:
            self._wait(
                fault, "restarting", restart_s, partial(self._plant.replace_cut_off, self._blueprint.hosts)
            )
