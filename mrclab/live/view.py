"""What a page shows of a lab. Call these holding the engine's lock."""

import time
from math import inf
from typing import Any

from mrclab.live.goodput import Goodput
from mrclab.live.loads import Loads
from mrclab.report.fabric_data import Drawing
from mrclab.report.words import count
from mrclab.runs.flow import Connection
from mrclab.runs.lab import Lab
from mrclab.runs.program import ProgramRun

VALIDITY_EVERY_S = 5.0
MAX_LISTED_FLOWS = 64
MAX_FINDINGS = 16
MAX_TOLD = 3  # of the flows that failed, and of the programs


class View:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.drawing = Drawing(lab.fabric)
        self._goodput, self._loads = Goodput(lab), Loads(lab, self.drawing)
        self._invalid: str | None = None
        self._judged_at = -inf

    def state(self, flow_name: str) -> dict[str, Any]:
        lab = self._lab
        running = [flow for flow in lab.flows.values() if not flow.done]
        listed = sorted(running, key=lambda flow: flow.group != running[-1].group)[:MAX_LISTED_FLOWS]
        flow = next((flow for flow in running if flow.name == flow_name), listed[0] if listed else None)
        if flow and flow not in listed:
            listed.append(flow)
        start_s, rates_bps = self._goodput.recent()
        if running and time.monotonic() - self._judged_at > VALIDITY_EVERY_S and not self._invalid:
            self._invalid, self._judged_at = lab.engine.fidelity().problem, time.monotonic()
        spans = (fault.span for fault in lab.faults.values())
        return {
            "now_s": lab.now,
            "levels": self._loads.levels(),
            "marks": self._marks(),
            "outages": [span for span in spans if span and span[1] >= start_s],
            "running": len(running),
            "can_stop": not all(task.done for task in lab.tasks),
            "flows": [[each.name, each.source, each.target] for each in listed],
            "flow": flow and self._paths(flow),
            "failure": self._failures(),
            "programs": self._programs(),
            "goodput": {"start_s": start_s, "bin_s": self._goodput.bin_s, "rates_bps": rates_bps},
            "health": self._health(),
            "invalid": self._invalid,
        }

    def _paths(self, flow: Connection) -> dict[str, Any]:
        return {
            "name": flow.name,
            "source": flow.source,
            "target": flow.target,
            "routes": self.drawing.routes(flow.source, flow.target),
            "states": [path.state for path in flow.paths()],
        }

    def _marks(self) -> list[dict[str, Any]]:
        marks = []
        for fault in self._lab.faults.values():
            spec, wires = fault.spec, fault.active_wires()
            if wires or fault.state == "active":
                mark = self.drawing.mark(spec, wires if spec.picks_links else None)
                if spec.look_between_outages and not wires:
                    mark["kind"] = spec.look_between_outages
                marks.append(mark | {"fault": fault.name, "text": f"{spec.target} {spec.do}"})
        return marks

    def _failures(self) -> str | None:
        """Of the flows that have died since the latest traffic began."""
        flows = self._lab.flows.values()
        latest_s = max((flow.start_s for flow in flows if flow.start_s <= self._lab.now), default=0.0)
        dead = [
            result
            for flow in flows
            if (result := flow.result)
            and result.error not in (None, "stopped")
            and result.start_s + result.seconds >= latest_s
        ]
        told = [f"the flow {each.source} → {each.target} died: {each.error}" for each in dead[:MAX_TOLD]]
        return "; ".join(told + [f"so did {len(dead) - MAX_TOLD:,} more"] * (len(dead) > MAX_TOLD)) or None

    def _programs(self) -> list[str]:
        """The latest, and any others that still run."""
        programs = [task for task in self._lab.tasks if isinstance(task, ProgramRun)]
        shown = [each for each in programs if not each.done or each is programs[-1]]
        told = []
        for program in shown[-MAX_TOLD:]:
            hosts = list(program.commands)
            where = ", ".join(hosts) if len(hosts) <= MAX_TOLD else count(len(hosts), "host")
            state = f"running, {count(program.steps_done, 'step')} done" if program.steps_done else "running"
            if program.result:
                state = program.result.error or "finished"
            told.append(f"{program.name} on {where}: {state}")
        return told

    def _health(self) -> dict[str, Any] | None:
        if not self._lab.checks:
            return None
        if (result := self._lab.checks[-1].result) is None:
            return {"at_s": None, "sentences": []}
        sentences = result.sentences()
        if len(sentences) > MAX_FINDINGS:
            sentences[MAX_FINDINGS:] = [f"And {len(sentences) - MAX_FINDINGS:,} more."]
        return {"at_s": result.end_s, "sentences": sentences}
