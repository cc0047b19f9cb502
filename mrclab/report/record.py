"""A run's folder, read once."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.report.content import Axis, Shade
from mrclab.results.events import Event
from mrclab.results.figures import summarize
from mrclab.results.result import Result

LOG = "events.jsonl"
CLOSING = ("switch_counters", "host_counters", "end")  # on mininet, reading the counters takes time


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.events: defaultdict[str, list[Event]] = defaultdict(list)  # by kind, each in order of time
        self.end_s = 0.0
        if not (folder / LOG).is_file():
            raise InputError(f"{folder} has no {LOG}. Give a run's folder, like runs/NAME-DATE.")
        for event in self._read():
            if event.kind not in CLOSING:
                self.end_s = max(self.end_s, event.t)
            if event.kind != "metric":  # a plug-in may log one per packet
                self.events[event.kind].append(event)
        if not self.events["run"]:
            raise InputError(
                f"{folder / LOG}: it has no `run` event, so the run never started. Run it again."
            )
        for events in self.events.values():
            events.sort(key=lambda event: event.t)
        self.head = self.events["run"][0].data
        try:
            self.fabric: Fabric = load_fabric(self.head["topology"])
            self.result = self._result()
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{folder / LOG}: not a log that mrclab wrote ({error}). Run it again."
            ) from None

    def _read(self) -> Iterator[Event]:
        path = self.folder / LOG
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    data = json.loads(line)
                    yield Event(float(data.pop("t")), data.pop("event"), data)
                except (ValueError, KeyError, TypeError, AttributeError):
                    # A run that was killed may end in half a line.
                    if line.endswith("\n") and line.strip():
                        raise InputError(
                            f"{path}:{number}: this line is not an event. Restore the file, or run it again."
                        ) from None

    def _result(self) -> Result:
        try:
            return Result.load(self.folder)
        except InputError:  # it was killed, or the disk filled, before the result was whole
            return summarize(self._read())

    @property
    def time(self) -> Axis:
        return Axis("time", "s", (0.0, self.end_s or self.result.base_rtt_s))

    @cached_property
    def outages(self) -> dict[str, list[tuple[float, float]]]:
        """When each fault acted. One that was never repaired lasts to the end."""
        closed: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        ends: defaultdict[str, list[float]] = defaultdict(list)
        for event in reversed(self.events["fault_off"]):
            ends[repr((event.data["fault"], event.data.get("link")))].append(event.t)
        for event in self.events["fault_on"]:
            later = ends[repr((event.data["fault"], event.data.get("link")))]
            closed[event.data["fault"]].append((event.t, later.pop() if later else self.end_s))
        return dict(closed)

    @cached_property
    def shades(self) -> list[Shade]:
        shades = [
            Shade(f"{fault.target} {fault.do}", *outage)
            for fault in self.result.faults
            for outage in self.outages.get(fault.name, ())
        ]
        return sorted(shades, key=lambda shade: shade.start)
