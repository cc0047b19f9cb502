"""A fabric that is up: start traffic, break things, and look. The prompt and experiments both drive one."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, pairwise
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast, overload

from mrclab.engines.choice import choose_engine, choose_switch
from mrclab.engines.endpoint import EndpointDetails, endpoint_details
from mrclab.engines.engine import Engine
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.fabric.topology import TopologySource
from mrclab.faults.entry import FaultSpec, key_for_node
from mrclab.hosts.agent import Agent
from mrclab.inputs.document import Document, user_path
from mrclab.inputs.plugins import anchored, is_plugin
from mrclab.inputs.schema import below, placed_in
from mrclab.inputs.units import Duration, seconds, with_unit
from mrclab.results.events import (
    FaultEffect,
    HostCounted,
    LatencySampled,
    PausesCounted,
    RunEnded,
    Warned,
)
from mrclab.results.figures import summarize
from mrclab.results.result import Result
from mrclab.runs.captures import Capture
from mrclab.runs.entries import EntriesFunction
from mrclab.runs.fault import Fault
from mrclab.runs.flow import Connection, Flow
from mrclab.runs.foreign import ForeignQueuePair, agentless_names, foreign_endpoint
from mrclab.runs.heading import heading
from mrclab.runs.health import HealthCheck
from mrclab.runs.inside import Inside
from mrclab.runs.job import Job
from mrclab.runs.loads import LoadSampler
from mrclab.runs.log import EventLog, make_folder
from mrclab.runs.messages import Messages
from mrclab.runs.notices import IgnoredSettingWarning
from mrclab.runs.plant import Plant
from mrclab.runs.preparation import DataPlane, check_engine, left_to_python, make_setup
from mrclab.runs.program import ProgramRun
from mrclab.runs.rdma import MemoryRegion, QueuePairHandle
from mrclab.runs.routing import Routing
from mrclab.runs.sequence import Sequencer
from mrclab.runs.session import Session
from mrclab.runs.switchboard import Switchboard
from mrclab.runs.trace import Trace, Tracer
from mrclab.runs.transports import Transports
from mrclab.runs.workload import Task, Workload, prepare
from mrclab.spec.experiment import unused_name, with_files
from mrclab.spec.transport import TransportSpec
from mrclab.workloads.entry import Pair, Traffic
from mrclab.workloads.order import in_order
from mrclab.workloads.program import Program

__all__ = ["Lab", "Task"]

TransportSource = str | Mapping[str, Any] | TransportSpec


def _transport(source: TransportSource) -> TransportSpec:
    return TransportSpec.check(source).anchored(Path.cwd())


def _entry(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Python's spelling of an experiment's entry: `for_` and `from_`, and times as numbers of seconds."""
    times = ("at", "for", "duration", "period", "down_for", "compute", "patience")
    return {k.rstrip("_"): with_unit(v) if k.rstrip("_") in times else v for k, v in keys.items()}


class Lab(Inside):
    """Use it as a context manager: the fabric boots on entry and is gone on exit.

    Times count from boot. `out` names a new folder for the event log, the result and, with `pcap`, captures.
    """

    def __init__(
        self,
        topology: TopologySource | Fabric = "default",
        *,
        engine: str | None = None,
        switch: str | None = None,
        transport: TransportSource = "mrc",
        other_transports: Sequence[TransportSource] = (),
        p4: str | Path | None = None,
        entries: str | EntriesFunction | None = None,
        compiler: str | None = None,
        seed: int = 1,
        out: str | Path | None = None,
        pcap: bool = False,
        name: str = "lab",
        agentless: str | Sequence[str] | None = None,
    ) -> None:
        self.name = name
        self.fabric = topology if isinstance(topology, Fabric) else load_fabric(topology)
        if agentless is not None:
            with placed_in(Document(None, "agentless")), below():
                self.fabric = self.fabric.without_agents(agentless_names(agentless))
        with placed_in(Document(None, "transport")):
            self.transports = Transports(_transport(transport), self.fabric)
        with placed_in(Document(None, "other_transports")), below():
            for other in (
                [other_transports] if isinstance(other_transports, str | Mapping) else other_transports
            ):
                self.transports.add(_transport(other))
        self.fabric, self.warnings = self.transports.fabric, self.transports.warnings
        self._engine_class = choose_engine(engine)
        self.engine_name = self._engine_class.name
        self.traits = self._engine_class.traits
        self.warnings += check_engine(self._engine_class, self.transports)
        self.switch_name = choose_switch(switch, self.engine_name)
        if pcap and out is None:
            raise InputError("captures need a folder to go in. Give one with --out.")
        self.folder = None if out is None else user_path(out)
        self.p4 = user_path(p4).resolve() if p4 else None
        captures = self.folder.resolve() / "capture" if self.folder and pcap else None
        entries = anchored(entries, Path.cwd()) if isinstance(entries, str) else entries
        plane = DataPlane(self.switch_name, self.p4, compiler, entries)
        self.setup, unhonoured = make_setup(self._engine_class, self.transports, plane, seed, captures)
        self.warnings += unhonoured
        self.left_to_python = left_to_python(self.setup.program, self.switch_name)
        names = [*(name for spec in self.transports.specs for name in spec.classes().values()), entries]
        self.plugins = [name for name in names if isinstance(name, str) and is_plugin(name)]
        self.notes: list[str] = []  # what its experiment's traffic will warn of
        self.tasks: list[Task] = []
        self.flows: dict[str, Connection] = {}  # with those of the jobs
        self.jobs: dict[str, Job] = {}
        self.programs: dict[str, ProgramRun] = {}
        self.foreign: list[ForeignQueuePair] = []
        self.faults: dict[str, Fault] = {}
        self.checks: list[HealthCheck] = []
        self.captures: list[Capture] = []
        self._tracer = Tracer(lambda: self.faults.values(), self.counters)  # the live page replaces the dict
        self._groups: set[str] = set()
        self._session: Session | None = None
        self._scratch: TemporaryDirectory[str] | None = None

    # Lifetime

    def __enter__(self) -> Self:
        setup = self.setup
        for text in self.warnings:
            warnings.warn(text, IgnoredSettingWarning, stacklevel=2)
        log = EventLog(self.folder and make_folder(self.folder))
        if setup.capture_folder:
            setup.capture_folder.mkdir()
        session = Session(self._engine_class, setup, log, self.transports.labels)
        self._messages = Messages(session, self.folder)
        started = heading(self.name, setup, self._engine_class, self.plugins, self.transports.labels)
        log.write(replace(started, left_to_python=self.left_to_python))
        for text in self.warnings:
            log.write(Warned(0.0, text))
        log.flush()  # so that the folder opens, however early the run ends
        try:
            session.engine.start()
        except BaseException:
            session.engine.close()
            log.close()
            raise
        session.origin_s = session.engine.now()
        self._session, self._plant = session, Plant(session)
        self._sequencer = Sequencer(session)
        self._switchboard = Switchboard(session, self._add_flow)
        self._loads = LoadSampler(
            session, lambda: self._switchboard.is_busy or not all(task.done for task in self.tasks)
        )
        if self.transports.needs_routing:
            self._plant.routing = Routing(session, setup.transport.convergence, self._plant.is_on)
        return self

    def __exit__(self, *exception: object) -> None:
        if session := self._session:
            self._session = None
            with ExitStack() as closing:
                if self._scratch:
                    closing.callback(self._scratch.cleanup)
                closing.callback(session.log.close)
                closing.callback(self.messages.close)
                closing.callback(session.engine.close)
                for capture in self.captures:
                    with suppress(MrclabError):  # a broken fabric writes out what it can as it closes
                        capture.stop()

    @property
    def session(self) -> Session:
        if self._session is None:
            raise MrclabError("the lab is not running. Use it as: with Lab(...) as lab:")
        return self._session

    @property
    def engine(self) -> Engine:
        return self.session.engine

    # Time

    @property
    def now(self) -> float:
        return self.session.now()

    def sleep(self, duration: Duration) -> None:
        """Let that much of the fabric's time pass."""
        self.session.wait(lambda: False, self.now + seconds(duration))

    def wait(self, timeout: Duration | None = None) -> bool:
        """Until all traffic and health checks have ended. False if the timeout came first."""
        running = [task for task in chain(self.tasks, self.checks) if not task.done]

        def done() -> bool:
            while running and running[-1].done:
                running.pop()
            return not running

        return self.session.wait(done, inf if timeout is None else self.now + seconds(timeout))

    # Traffic

    def write(
        self, source: str, target: str, size: int | str | None = None, *, duration: Duration | None = None
    ) -> Flow:
        """Start writing test data, so much or for so long. `.wait()` on the flow gives its result."""
        return self.traffic(pattern="write", from_=source, to=target, size=size, duration=duration)[0]

    def traffic(self, **entry: Any) -> list[Flow]:
        """Start what an experiment's `traffic` entry with these keys would. `at` counts from now."""
        return [task for task in self._start(entry, "traffic") if isinstance(task, Flow)]

    def job(self, **entry: Any) -> Job:
        """The same, for the patterns that have steps: allreduce, alltoall, pipeline and training."""
        (job,) = self._start(entry, "job")
        return cast(Job, job)

    def launch(
        self, command: str | Mapping[str, str], hosts: str | Sequence[str] | None = None, **entry: Any
    ) -> ProgramRun:
        """Start a real program on these hosts, or on all. The other keys are those of `pattern: program`."""
        (program,) = self._start(
            {"pattern": "program", "command": command, "hosts": hosts, **entry}, "launch"
        )
        return cast(ProgramRun, program)

    def _start(self, keys: Mapping[str, Any], method: str) -> list[Task]:
        with placed_in(Document(None, "traffic")):
            entry = Traffic.check(with_files(_entry(keys), Path.cwd()))
            fitting = "launch" if isinstance(entry, Program) else "job" if entry.is_job else "traffic"
            if method != fitting:
                raise InputError(f"start pattern {entry.pattern} with lab.{fitting}().")
            return self.schedule([entry], [])

    def schedule(
        self, traffic: Sequence[Traffic], faults: Sequence[FaultSpec], restart_clock: bool = False
    ) -> list[Task]:
        """Connect everything first, so that what is meant to start together does."""
        session = self.session
        with session.engine.lock:
            before = len(self.flows)
            in_order(traffic, self._sequencer.names)
            planned = [self._prepare(entry) for entry in traffic]
            start_s = session.now() + session.engine.lead_s(len(self.flows) - before)
            if restart_clock:
                session.origin_s, start_s = session.origin_s + start_s, 0.0
            if self.folder:  # for its report
                session.call_at(start_s, self._loads.start)
            for spec in faults:
                self._add_fault(spec, start_s)
            for entry, workload in planned:
                self._sequencer.add(entry, workload, start_s)
        return [task for _, workload in planned for task in workload.tasks]

    def _prepare(self, entry: Traffic) -> tuple[Traffic, Workload]:
        """The entry comes back with a name."""
        group = self._claim(entry.name, entry.default_name, self._groups | self.flows.keys())
        entry = entry.model_copy(update={"name": group})
        with below("transport"):
            self.session.transport_numbers[group] = self.transports.number_of(entry.transport)
        for text in entry.warnings(self.fabric):
            self.session.record(Warned(0.0, text))
        if entry.samples_latency:
            self.engine.taps.sample_latency()
        if isinstance(entry, Program):
            program = ProgramRun(self.session, entry, self._outputs(), self._switchboard.are_closed)
            self.programs[group] = program
            workload = Workload([program], program.start)
        else:
            workload = prepare(self.session, entry)
        self._groups.add(group)
        for task in workload.tasks:
            self.tasks.append(task)
            if isinstance(task, Job):
                self.jobs[group] = task
                self.flows |= {flow.name: flow for flow in task.flows}
            elif isinstance(task, Flow):
                self.flows[task.name] = task
        return entry, workload

    def _outputs(self) -> Path:
        """Where programs' output goes."""
        if self.folder:
            return self.folder.absolute() / "programs"
        self._scratch = self._scratch or TemporaryDirectory(prefix="mrclab-", ignore_cleanup_errors=True)
        return Path(self._scratch.name)

    def _add_flow(self, flow: Connection) -> None:
        self.flows = {**self.flows, flow.name: flow}  # the prompt may be listing the old ones
        if self.folder:
            self._loads.start()

    @staticmethod
    def _claim(name: str | None, stem: str, taken: Any) -> str:
        if name in taken:
            raise InputError(f"the name '{name}' is in use. Choose another.")
        return name or unused_name(stem, taken)

    def register(self, host: str, content: bytes | int | str) -> MemoryRegion:
        """Memory on a host: these bytes (or any array's), or that many zeros."""
        return MemoryRegion(self.session, host, content)

    @overload
    def connect(self, host: str, peer: str) -> QueuePairHandle: ...

    @overload
    def connect(self, host: str, peer: str, *, qpn: int, first_psn: int) -> ForeignQueuePair: ...

    def connect(
        self, host: str, peer: str, *, qpn: int | None = None, first_psn: int | None = None
    ) -> QueuePairHandle | ForeignQueuePair:
        """A new connection. Returns `host`'s end of it. For an agentless peer, give its QPN and first PSN."""
        if self.fabric.agent_host(host) == self.fabric.host(peer):
            raise InputError(f"{host} cannot connect to itself. Choose another host.")
        remote = foreign_endpoint(self.fabric, peer, qpn, first_psn)
        with self.engine.lock:
            name = unused_name(f"qp/{host}-{peer}", self._groups, separator="/")
            self._groups.add(name)
            if remote is None:
                return QueuePairHandle.connect(self.session, name, Pair(host, peer))
            self.foreign.append(qp := ForeignQueuePair(self.session, name, host, remote))
            return qp

    def endpoint(self, host: str) -> EndpointDetails:
        """What an implementation on an agentless host needs to know. The lab need not be running."""
        return endpoint_details(self.setup, host)

    # Faults

    def fail(self, *nodes: str, duration: Duration | None = None) -> Fault:
        """Cut the link between two nodes, stop one switch or unplug one host, until it is repaired or `duration` ends."""
        return self.fault(for_=duration, **self._on("down", nodes))

    def deny(self, *nodes: str) -> Fault:
        """Tell every host to use no path through this switch, link or run of switches, until repaired."""
        return self.fault(**self._on("deny", nodes))

    def _on(self, do: str, nodes: tuple[str, ...]) -> dict[str, Any]:
        if len(nodes) == 1:
            return {"do": do, key_for_node(do, nodes[0], self.fabric) or "switch": nodes[0]}
        return {"do": do, "link" if len(nodes) < 3 else "path": nodes}

    def fault(self, **entry: Any) -> Fault:
        """Inject what an experiment's `faults` entry with these keys would. `at` counts from now."""
        with placed_in(Document(None, "fault")), self.engine.lock:
            return self._add_fault(FaultSpec.check(_entry(entry)), self.now)

    def _add_fault(self, spec: FaultSpec, start_s: float) -> Fault:
        name = self._claim(spec.name, spec.do, self.faults)
        stepped: dict[str, Job | ProgramRun] = {**self.jobs, **self.programs}
        job = spec.step and stepped[spec.job_among([job.spec for job in stepped.values() if not job.done])]
        at_s = inf if job else start_s + spec.at
        fault = self.faults[name] = Fault(self._plant, spec.model_copy(update={"name": name}), at_s)
        if job and spec.step:
            job.at_step[spec.step].append(lambda: self.session.call_at(self.now + spec.at, fault.start))
        return self.faults[name]

    def repair(self, *nodes: str) -> list[Fault]:
        """End the faults put on that link, switch or path, or with no nodes, all of them."""
        if len(nodes) == 1 and nodes[0] not in self.fabric.hosts:
            self.fabric.switch(nodes[0])
        for hop in pairwise(nodes):
            self.fabric.wire(*hop)
        repaired = [
            fault
            for fault in self.faults.values()
            if fault.state != "repaired" and (not nodes or set(nodes) == set(fault.spec.nodes))
        ]
        for fault in repaired:
            fault.repair()
        return repaired

    # Looking

    def health(self, at: Duration = 0, frames: int | None = None) -> HealthCheck:
        """Have every host probe the switches, that long from now. `.wait()` on it gives what they found.

        `frames` is how many full frames cross each link: more find a fainter loss, and 0 makes a quick check.
        """
        with self.engine.lock:
            self.checks.append(check := HealthCheck(self.session, len(self.checks) + 1, frames))
            self.session.call_at(self.now + seconds(at), check.start)
        return check

    def capture(self, a: str, b: str, path: str | Path | None = None) -> Capture:
        """Record a link in a new pcap file: by default A-B.pcap, in `out`'s capture folder or else here."""
        self.captures.append(capture := Capture(self.session, self.fabric.wire(a, b), path, self.folder))
        return capture

    def trace(self, source: str, target: str, ev: int = 0) -> Trace:
        """Send one probe, and wait to see which links it crosses and how it ends."""
        return self._tracer.trace(self.session, source, target, ev)

    def is_on(self, switch: str) -> bool:
        """False while it reboots."""
        return self._plant.is_on(self.fabric.switch(switch).name)

    def host_counters(self, host: str) -> dict[str, int]:
        """The frames that a host threw away, by reason."""
        if host in self.fabric.agentless:
            raise InputError(
                f"{host} is agentless, so nothing counts its frames. Look at its switches' ports."
            )
        return self.engine.call(self.fabric.host(host).name, Agent.counters)

    def finish(self, error: str | None = None) -> Result:
        """Stop any traffic that is left, read every counter, and compute the result so far."""
        session, engine = self.session, self.engine
        with engine.lock:
            self._sequencer.abandon(error or "stopped")
            for task in self.tasks:
                task.stop(error or "stopped")
            engine.control.collect_messages()
            session.wait(lambda: False, session.now())  # for the hosts' and switches' last events
            self._switchboard.stop()
            for qp in self.foreign:
                qp.record_counts()
            self._loads.sample()
            if latencies_s := engine.taps.latencies_s():
                session.record(LatencySampled(self.now, latencies_s))
            if (pauses := engine.links.pauses()) is not None:
                session.record(PausesCounted(self.now, pauses))
            fidelity = engine.fidelity()
            for fault in self.faults.values():
                session.record(FaultEffect(self.now, fault.name, **fault.measure()))
            for switch in self.fabric.switches:
                self._plant.record_counters(switch)
            for host in self.fabric.agent_hosts:
                if frames := engine.call(host, Agent.counters):
                    session.record(HostCounted(self.now, host, frames))
            writes = engine.control.table_writes_after_boot()
            session.record(RunEnded(self.now, error, fidelity.problem, writes))
            return summarize(session.log.read())
