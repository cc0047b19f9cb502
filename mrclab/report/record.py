"""A run's folder, read once."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import yaml

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.report.content import Axis, Shade
from mrclab.results.events import (
    Event,
    FaultOff,
    FaultOn,
    HostCounted,
    Measured,
    RunEnded,
    RunStarted,
    SwitchCounted,
)
from mrclab.results.figures import summarize
from mrclab.results.reader import LOG, read_log
from mrclab.results.result import Result

CLOSING = (SwitchCounted, HostCounted, RunEnded)  # on mininet, reading the counters takes time

E = TypeVar("E", bound=Event)


def saved_experiment(folder: Path) -> dict[str, Any]:
    """Empty for a prompt session, which has none."""
    try:
        return dict(yaml.safe_load((folder / "experiment.yaml").read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        return {}


def description(folder: Path) -> str:
    return str(saved_experiment(folder).get("description") or "")


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._events: defaultdict[type[Event], list[Any]] = defaultdict(list)
        self.end_s = 0.0
        if not (folder / LOG).is_file():
            raise InputError(f"{folder} has no {LOG}. Give a run's folder, like runs/NAME-DATE.")
        for event in read_log(folder):
            if not isinstance(event, CLOSING):
                self.end_s = max(self.end_s, event.t)
            if not isinstance(event, Measured):  # a plug-in may log one per packet
                self._events[type(event)].append(event)
        if not self.all(RunStarted):
            raise InputError(
                f"{folder / LOG}: it has no `run` event, so the run never started. Run it again."
            )
        for events in self._events.values():
            events.sort(key=lambda event: event.t)
        self.head = self.all(RunStarted)[0]
        try:
            self.fabric: Fabric = load_fabric(self.head.topology)
            self.result = self._result()
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{folder / LOG}: not a log that mrclab wrote ({error}). Run it again."
            ) from None

    def all(self, kind: type[E]) -> list[E]:
        """In order of time."""
        return self._events[kind]

    def _result(self) -> Result:
        try:
            return Result.load(self.folder)
        except InputError:  # it was killed, or the disk filled, before the result was whole
            return summarize(read_log(self.folder))

    @property
    def time(self) -> Axis:
        return Axis("time", "s", (0.0, self.end_s or self.result.base_rtt_s))

    @cached_property
    def outages(self) -> dict[str, list[tuple[float, float]]]:
        """When each fault acted. One that was never repaired lasts to the end."""
        closed: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        ends: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
        for off in reversed(self.all(FaultOff)):
            ends[off.outage].append(off.t)
        for on in self.all(FaultOn):
            later = ends[on.outage]
            closed[on.fault].append((on.t, later.pop() if later else self.end_s))
        return dict(closed)

    @cached_property
    def shades(self) -> list[Shade]:
        shades = [
            Shade(f"{fault.target} {fault.do}", *outage)
            for fault in self.result.faults
            for outage in self.outages.get(fault.name, ())
        ]
        return sorted(shades, key=lambda shade: shade.start)
