"""The report's replay: the fabric at any moment of a run, from its event log alone."""

from collections import defaultdict
from collections.abc import Iterator
from operator import add, itemgetter
from pathlib import Path
from typing import Any

from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec
from mrclab.report.fabric_data import Drawing, asset, fabric_script, script_json
from mrclab.results import events
from mrclab.results.reader import read_log

# These keep the fragment under 4 MB.
MAX_FRAMES = 600
MAX_FRAME_BYTES = 1_500_000  # all together, before base 64
MAX_FLOWS = 24
MAX_ROUTES = 8_000
MAX_PATH_CHANGES = 30_000
MAX_OUTAGES = 5_000

Line = dict[str, Any]  # for the page's script


def replay_html(folder: Path) -> str:
    """A fragment with its own style and script. It is empty if the log has not even its first line."""
    log = read_log(folder, skipping=(events.Placed, events.PacketsSent, events.Measured))
    run = next(log, None)
    if not isinstance(run, events.RunStarted):
        return ""
    replay = _Replay(run)
    for event in log:
        replay.add(event)
    return (
        f"<style>{asset('fabric.css')}{asset('replay.css')}</style>"
        f'<div class="replay">{asset("replay.html")}'
        f'<script type="application/json">{script_json(replay.data())}</script>'
        f"<script>(() => {{{fabric_script()}{asset('replay.js')}}})()</script></div>"
    )


class _Replay:
    def __init__(self, run: events.RunStarted) -> None:
        self._drawing = Drawing(load_fabric(run.topology))
        self._run = run
        self._end_s, self._whole = 0.0, False
        self._samples: list[events.LinksSampled] = []
        self._most_frames = min(MAX_FRAMES, MAX_FRAME_BYTES // len(self._drawing.fabric.links))
        self._faults: dict[str, FaultSpec] = {}
        self._outages: list[Line] = []
        self._open: defaultdict[tuple[str, ...], list[Line]] = defaultdict(list)
        self._flows: dict[str, events.FlowPlanned] = {}
        self._changes: defaultdict[str, list[tuple[float, int, str]]] = defaultdict(list)
        self._notes: dict[str, None] = {}

    def add(self, event: events.Event) -> None:
        t = round(event.t, 9)
        match event:
            case events.RunEnded():
                self._whole = True
                if self._end_s:  # closing a real fabric takes a while
                    return
            case events.LinksSampled():
                if event.t > event.since_s:
                    self._samples.append(event)
            case events.FaultPlanned():
                self._faults[event.fault] = FaultSpec.check(event.spec)
            case events.FaultOn():
                self._begin_outage(event, t)
            case events.FaultOff():
                if begun := self._open[event.outage]:
                    begun.pop(0)["to"] = t
            case events.FlowPlanned():
                self._flows[event.flow] = event
            case events.PathChanged():
                self._changes[event.flow].append((t, event.ev, event.state))
            case _:
                return
        self._end_s = max(self._end_s, t)

    def _begin_outage(self, event: events.FaultOn, t: float) -> None:
        if len(self._outages) == MAX_OUTAGES:
            self._notes[f"Only the first {MAX_OUTAGES:,} outages are drawn."] = None
            return
        spec, link = self._faults[event.fault], event.link
        mark = self._drawing.mark(spec, [self._drawing.fabric.wire(*link)] if link else None)
        text = f"{'-'.join(link)} down" if link else f"{spec.target} {spec.do}"
        self._outages.append(mark | {"from": t, "to": None, "text": text})
        self._open[event.outage].append(self._outages[-1])

    def _frames(self) -> Iterator[tuple[float, float, str]]:
        """Where there are too many samples, neighbours are merged."""
        step = max(-(-len(self._samples) // self._most_frames), 1)
        for start in range(0, len(self._samples), step):
            group = self._samples[start : start + step]
            carried = group[0].bytes
            for sample in group[1:]:
                carried = list(map(add, carried, sample.bytes))
            seconds = sum(sample.t - sample.since_s for sample in group)
            levels = self._drawing.levels(carried, group[-1].queued, seconds)
            yield round(group[0].since_s, 9), round(group[-1].t, 9), levels

    def _paths(self) -> Iterator[Line]:
        """Of the flows to which most happened. A path that the switches choose cannot be drawn."""
        run = self._run
        if not run.evs_name_paths and (run.source_routed is False or not self._changes):
            return
        drawn = [name for name, flow in self._flows.items() if not run.has_no_routes(flow)]
        ranked = sorted(drawn, key=lambda name: -len(self._changes.get(name, ())))
        routes_left, changes_left = MAX_ROUTES, MAX_PATH_CHANGES
        for number, name in enumerate(ranked):
            if number == MAX_FLOWS or routes_left <= 0 or changes_left <= 0:
                self._notes[
                    f"Paths are kept for {number} of {len(ranked):,} flows: those that changed most."
                ] = None
                return
            flow, changes = self._flows[name], sorted(self._changes.get(name, ()), key=itemgetter(0))
            routes = self._drawing.routes(flow.source, flow.target)
            # The log has only changes. A path whose first change is to good was a spare until then.
            packets_per_ev = flow.packets_per_ev if isinstance(flow, events.FlowEnded) else []
            unused = {ev for ev, packets in enumerate(packets_per_ev) if not packets}
            unused |= {ev for ev, state in {e: s for _, e, s in reversed(changes)}.items() if state == "good"}
            if len(changes) > changes_left:
                self._notes[f"The paths of {name} are drawn for its first {changes_left:,} changes."] = None
            yield {
                "name": name,
                "source": flow.source,
                "target": flow.target,
                "routes": routes,
                "unused": sorted(unused),
                "changes": changes[:changes_left],
            }
            routes_left, changes_left = routes_left - len(routes), changes_left - len(changes)

    def data(self) -> Line:
        flows = list(self._paths())
        if not self._whole:
            self._notes["The log was cut short: the replay ends where it does."] = None
        if not self._samples:
            self._notes["The log has no link loads."] = None
        return {
            "shape": self._drawing.shape(),
            "end_s": self._end_s,
            "frames": list(self._frames()),
            "outages": self._outages,
            "flows": flows,
            "notes": list(self._notes),
        }
