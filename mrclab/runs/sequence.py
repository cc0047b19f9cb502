"""Starting each traffic entry: at its time, or once the entries that it comes after have ended."""

from collections import defaultdict
from collections.abc import KeysView

from mrclab.results.events import Event, FlowEnded, JobEnded, ProgramEnded
from mrclab.results.result import JobResult, ProgramResult
from mrclab.runs.session import Session
from mrclab.runs.workload import Task, Workload
from mrclab.workloads.entry import Traffic

MOMENT_S = 1e-9


class Sequencer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._unfinished: dict[str, list[Task]] = {}  # by entry. The last of them is still running
        self._failed: set[str] = set()
        self._waiting: dict[str, tuple[Traffic, Workload]] = {}
        self._followers: defaultdict[str, list[str]] = defaultdict(list)

    @property
    def names(self) -> KeysView[str]:
        return self._unfinished.keys()

    def add(self, entry: Traffic, workload: Workload, start_s: float) -> None:
        """`start_s` is when its `at` counts from, if it waits for nothing."""
        name = str(entry.name)
        self._unfinished[name] = list(workload.tasks)
        if not entry.after:
            workload.start(start_s + entry.at)
            return
        if not self._followers:
            self._session.observers.append(self._on_event)
        self._waiting[name] = entry, workload
        for earlier in entry.after:
            self._followers[earlier].append(name)
        self._session.call_at(start_s, lambda: self._consider(name))

    def abandon(self, reason: str) -> None:
        """The run is over, for this reason."""
        for name, (entry, _) in list(self._waiting.items()):
            awaited = next((each for each in entry.after or () if not self._has_ended(each)), None)
            self._cancel(name, f"it was still waiting for '{awaited}': {reason}" if awaited else reason)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, FlowEnded | JobEnded | ProgramEnded):
            name = event.group if isinstance(event, FlowEnded) else event.job
            if name in self._followers:  # its task has a result only once this event has been logged
                self._session.call_at(self._session.now(), lambda: self._release(name))

    def _release(self, name: str) -> None:
        if self._has_ended(name):
            for follower in self._followers[name]:
                self._consider(follower)

    def _has_ended(self, name: str) -> bool:
        tasks = self._unfinished[name]
        while tasks and tasks[-1].done:
            if not _went_well(tasks.pop()):
                self._failed.add(name)
        return not tasks

    def _consider(self, name: str) -> None:
        if name not in self._waiting:
            return
        entry, workload = self._waiting[name]
        ended = [each for each in entry.after or () if self._has_ended(each)]
        if failed := [each for each in ended if each in self._failed]:
            self._cancel(name, f"it did not start, since '{failed[0]}' did not complete")
        elif len(ended) == len(entry.after or ()):
            del self._waiting[name]
            if not self._has_ended(name):  # or else it was stopped while it waited
                workload.start(self._session.now() + max(entry.at, self._lead_s(workload)))

    def _cancel(self, name: str, reason: str) -> None:
        """It is planned for a moment that never comes, so that the result has it and the reason."""
        _, workload = self._waiting.pop(name)
        if not self._has_ended(name):
            workload.start(self._session.now() + self._lead_s(workload) + MOMENT_S)
            for task in workload.tasks:
                task.stop(reason)

    def _lead_s(self, workload: Workload) -> float:
        return self._session.engine.lead_s(max(len(workload.tasks), len(self._session.fabric.hosts)))


def _went_well(task: Task) -> bool:
    result = task.result
    if isinstance(result, JobResult):
        return result.completed and result.verified is not False
    if isinstance(result, ProgramResult):
        return result.completed
    return result is not None and result.is_sound
