"""What the figures need of a log, gathered in one pass."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mrclab.results import events
from mrclab.results.bound import Demand
from mrclab.results.programs import ProgramLog
from mrclab.results.progress import Progress
from mrclab.results.result import FlowResult
from mrclab.results.steps import Steps

CUT_SHORT = "the run was cut short, before it could check itself"


class Digest:
    """Where an event may come more than once for the same flow, fault or node, the last one counts."""

    def __init__(self, log: Iterable[events.Event]) -> None:
        log = iter(log)
        head = next(log)
        if not isinstance(head, events.RunStarted):
            raise ValueError("its first line is not the `run` event")
        self.head = head
        self.end = events.RunEnded(0.0, CUT_SHORT, CUT_SHORT, None)
        self.last_s = 0.0
        self.seen: Counter[type[events.Event]] = Counter()
        self.warnings: list[str] = []

        self.progress = Progress(head.sample_s)
        self.flows: dict[str, events.FlowPlanned] = {}
        self.flow_ends: dict[str, events.FlowEnded] = {}
        self.of_programs: set[str] = set()  # the names of their flows
        self.left_unfinished: set[str] = set()  # those closed in the middle of a write
        self.foreign: dict[str, events.ForeignCounted] = {}
        self.placed: dict[str, events.Placed] = {}
        self.sent: dict[str, events.PacketsSent] = {}
        self.triggers: dict[str, events.TriggersSet] = {}
        self.jobs: dict[str, Steps] = {}
        self.job_ends: dict[str, events.JobEnded] = {}
        self.programs: dict[str, ProgramLog] = {}
        self.metrics: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

        self.faults: dict[str, events.FaultPlanned] = {}
        self.fault_edges: list[events.FaultEdge] = []
        self.fault_effects: dict[str, events.FaultEffect] = {}
        self.pauses: events.PausesCounted | None = None
        self.deadlocks: list[events.Deadlocked] = []
        self.latencies_s: list[float] = []
        self.health: list[events.HealthChecked] = []
        self.switch_counters: dict[tuple[str, int], events.SwitchCounted] = {}  # for each boot
        self.host_counters: dict[str, events.HostCounted] = {}

        for event in log:
            self.last_s = max(self.last_s, event.t)
            self.seen[type(event)] += 1
            self._add(event)

    def _add(self, event: events.Event) -> None:
        match event:
            case events.Placed():
                self.placed[event.flow] = event
                if any(event.bytes_per_plane):  # or else it stayed within a node, where no fault reaches
                    self.progress.add(event)
            case events.PacketsSent():
                self.sent[event.flow] = event
            case events.Measured():
                self.metrics[event.name].append(event.value)
            case events.FlowPlanned():
                self.flows[event.flow] = event
            case events.QueuePairOpened():
                self.of_programs.add(event.flow)
            case events.QueuePairClosed(abruptly=True):
                self.left_unfinished.add(event.flow)
            case events.FlowEnded():
                self.flow_ends[event.flow] = event
            case events.ForeignCounted():
                self.foreign[event.name] = event
            case events.TriggersSet():
                self.triggers[event.group] = event
            case events.JobPlanned():
                self.jobs[event.job] = Steps(event)
            case events.ProgramPlanned():
                self.programs[event.job] = ProgramLog(event)
            case events.RankEvent() | events.ProgramEnded() if event.job in self.programs:
                self.programs[event.job].add(event)
            case events.StepEnded() if event.job in self.jobs:
                self.jobs[event.job].add(event)
            case events.JobEnded():
                self.job_ends[event.job] = event
            case events.FaultPlanned():
                self.faults[event.fault] = event
            case events.FaultEdge():
                self.fault_edges.append(event)
            case events.FaultEffect():
                self.fault_effects[event.fault] = event
            case events.PausesCounted():
                self.pauses = event
            case events.Deadlocked():
                self.deadlocks.append(event)
            case events.LatencySampled():
                self.latencies_s = event.seconds
            case events.HealthChecked():
                self.health.append(event)
            case events.SwitchCounted():
                self.switch_counters[event.node, event.boot] = event
            case events.HostCounted():
                self.host_counters[event.node] = event
            case events.Warned():
                self.warnings.append(event.text)
            case events.RunEnded():
                self.end = event

    def end_of_flow(self, name: str) -> events.FlowEnded:
        """If its hosts were never asked, what the samples say."""
        if end := self.flow_ends.get(name):
            # A program may choose to leave writes unfinished, as a benchmark that runs for a time does.
            program = self.programs.get(end.group)
            if name in self.left_unfinished and end.error is None and program and not program.has_completed:
                return replace(end, error="its program ended in the middle of a write")
            return end
        flow, placed = self.flows[name], self.placed.get(name)
        sent = self.sent.get(name) or events.PacketsSent(0.0, flow.source, name)
        return events.FlowEnded(
            self.last_s,
            name,
            flow.group,
            flow.source,
            flow.target,
            start_s=flow.at_s,
            end_s=max(self.last_s, flow.at_s),
            error="the run was cut short",
            verified=None if name in self.of_programs else False,
            packets=sent.packets,
            retransmits=sent.retransmits,
            trims=sent.trims,
            marks=sent.marks,
            probes=sent.probes,
            bytes_per_plane=placed.bytes_per_plane if placed else [0] * self.head.planes,
            packets_per_ev=[],
            local_bytes=(placed.bytes if placed else 0) if flow.local else None,
            rate_bps=flow.rate_bps,
        )

    def end_of_job(self, name: str) -> events.JobEnded:
        return self.job_ends.get(name) or events.JobEnded(self.last_s, name, self.last_s, CUT_SHORT, False)

    def demands(self, flows: Sequence[FlowResult]) -> dict[str, Demand]:
        """By traffic entry."""
        groups = defaultdict(list)
        for flow in flows:
            groups[flow.group].append(flow)
        return {
            name: Demand(
                members,
                {flow.name: size for flow in members if (size := self.flows[flow.name].size)},
                self.jobs[name].job if name in self.jobs else None,
                self.triggers.get(name),
                members[0].name in self.of_programs,
                least_s=self.end_of_job(name).least_s,
            )
            for name, members in groups.items()
        }
