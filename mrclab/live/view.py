"""What a page shows of a lab. Call these holding the engine's lock."""

import time
from collections import deque
from math import inf
from typing import Any

from mrclab.engines.parts import Load
from mrclab.live.goodput import Goodput
from mrclab.report.fabric_data import Drawing
from mrclab.runs.lab import Lab

LOAD_RTTS = 4  # load is a mean over at least this long, or single packets would make it flicker
REAL_TIME_LOAD_S = 0.45  # however many pages ask: reading the kernel's queues takes CPU from the fabric
VALIDITY_EVERY_S = 5.0
MAX_LISTED_FLOWS = 64
MAX_FINDINGS = 8


class View:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.drawing = Drawing(lab.fabric)
        self._goodput = Goodput(lab)
        self._loads: deque[tuple[float, list[Load]]] = deque()
        self._levels = ""
        self._invalid: str | None = None
        self._judged_at = -inf

    def watch(self, watched: bool) -> None:
        self._goodput.watch(watched)
        self._loads.clear()

    def state(self, flow_name: str) -> dict[str, Any]:
        lab = self._lab
        running = [flow for flow in lab.flows.values() if not flow.done]
        listed = sorted(running, key=lambda flow: flow.group != running[-1].group)[:MAX_LISTED_FLOWS]
        flow = next((flow for flow in listed if flow.name == flow_name), listed[0] if listed else None)
        start_s, rates_bps = self._goodput.recent()
        if running and time.monotonic() - self._judged_at > VALIDITY_EVERY_S and not self._invalid:
            self._invalid, self._judged_at = lab.engine.fidelity().problem, time.monotonic()
        return {
            "now_s": lab.now,
            "levels": self._link_levels(),
            "marks": self._marks(),
            "running": len(running),
            "flows": [[each.name, each.source, each.target] for each in listed],
            "flow": flow
            and {
                "name": flow.name,
                "source": flow.source,
                "target": flow.target,
                "routes": self.drawing.routes(flow.source, flow.target),
                "states": [path.state for path in flow.paths()],
            },
            "failure": None if running else self._last_failure(),
            "goodput": {"start_s": start_s, "bin_s": self._goodput.bin_s, "rates_bps": rates_bps},
            "health": self._health(),
            "invalid": self._invalid,
        }

    def _link_levels(self) -> str:
        lab, history = self._lab, self._loads
        window_s = LOAD_RTTS * lab.fabric.base_rtt_s
        gap_s = REAL_TIME_LOAD_S if lab.traits.real_time else window_s / 16
        if history and lab.now - history[-1][0] < gap_s:
            return self._levels
        loads = lab.engine.links.loads()
        now_s = lab.now
        while len(history) > 1 and now_s - history[1][0] >= window_s:
            history.popleft()
        if history:
            then_s, before = history[0]
            carried = [
                max(new.sent_bytes - old.sent_bytes, 0) for new, old in zip(loads, before, strict=True)
            ]
            self._levels = self.drawing.levels(carried, [load.queued_bytes for load in loads], now_s - then_s)
        history.append((now_s, loads))
        return self._levels

    def _marks(self) -> list[dict[str, Any]]:
        marks = []
        for fault in self._lab.faults.values():
            spec, wires = fault.spec, fault.active_wires()
            if wires or fault.state == "active":
                mark = self.drawing.mark(spec, wires if spec.picks_links else None)
                if spec.look_between_outages and not wires:
                    mark["kind"] = spec.look_between_outages
                marks.append(
                    mark | {"fault": fault.name, "text": f"{spec.target} {spec.do}", "at_s": fault.at_s}
                )
        return marks

    def _last_failure(self) -> str | None:
        flow = next(reversed(self._lab.flows.values()), None)
        if flow and flow.result and flow.result.error not in (None, "stopped"):
            return f"{flow.source} → {flow.target} ended: {flow.result.error}"
        return None

    def _health(self) -> dict[str, Any] | None:
        if not self._lab.checks:
            return None
        if (result := self._lab.checks[-1].result) is None:
            return {"at_s": None, "sentences": []}
        sentences = result.sentences()
        if len(sentences) > MAX_FINDINGS:
            sentences[MAX_FINDINGS:] = [f"And {len(sentences) - MAX_FINDINGS:,} more."]
        return {"at_s": result.end_s, "sentences": sentences}
