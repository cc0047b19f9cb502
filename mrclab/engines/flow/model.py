"""An experiment as fluids: putting the parts together, and running them."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from mrclab.engines.flow.agenda import Agenda
from mrclab.engines.flow.blueprint import Blueprint, Pacing
from mrclab.engines.flow.constants import Constants
from mrclab.engines.flow.ecmp import ClosRouter, GraphRouter
from mrclab.engines.flow.faults import Fault
from mrclab.engines.flow.hashed import Draws, Hashed
from mrclab.engines.flow.jobs import Job, Setting
from mrclab.engines.flow.limits import Limits, Rows
from mrclab.engines.flow.network import ClosNetwork, GraphNetwork, Network
from mrclab.engines.flow.plant import Plant
from mrclab.engines.flow.sprayed import ClosSpray, GraphSpray
from mrclab.engines.flow.spread import Condition, Spread
from mrclab.engines.flow.step import rehearse
from mrclab.engines.flow.streams import Connections, Streams
from mrclab.engines.flow.transfers import Transfers, Writes
from mrclab.errors import InputError
from mrclab.inputs.plugins import is_plugin, short_name
from mrclab.inputs.schema import below
from mrclab.inputs.units import exact_time, format_time
from mrclab.results.events import Event, FaultEffect, FaultPlanned, JobPlanned, JobSized, Warned
from mrclab.spec.experiment import Experiment
from mrclab.spec.operations import Operations
from mrclab.spec.transport import CONVERGENCE_RTTS
from mrclab.workloads.graph.exchange import Volume
from mrclab.workloads.graph.work import Pace, Work
from mrclab.workloads.job import MAX_STEPS, JobTraffic

INSTANTS_PER_REPORT = 200  # of progress
MOST_OVERLAP = 0.05  # of the run


class Carrier(NamedTuple):
    """What a transport's settings, and no measurement, say of how it spreads a connection."""

    qps: int | None = None  # if it hashes them onto paths. Otherwise it sprays
    equal_planes: bool = False


class Drafted(NamedTuple):
    planned: JobPlanned
    blueprint: Blueprint
    pace: Pace


class Draft:
    """The experiment's traffic as streams. Making it checks every entry."""

    def __init__(
        self, experiment: Experiment, network: Network, carrier: Carrier, constants: Constants
    ) -> None:
        self.experiment, self.network, self.carrier, self.constants = experiment, network, carrier, constants
        self.streams = Streams(network)
        self.entries: list[Drafted | Writes] = []
        for index, entry in enumerate(experiment.traffic):
            with below("traffic", index):
                if isinstance(entry, JobTraffic):
                    self.entries.append(self._job(entry))
                else:
                    sends = entry.checked_sends(network.fabric, experiment.seed)
                    self.entries.append(
                        Writes(entry, sends, self.streams, constants.overhead_s, carrier.qps or 1)
                    )

    def _job(self, entry: JobTraffic) -> Drafted:
        network, fabric, experiment = self.network, self.network.fabric, self.experiment
        hosts, seed = entry.members(fabric), entry.own_seed(experiment.seed)
        with below("pattern") if is_plugin(entry.pattern) else below():
            graph = entry.graph(len(hosts), seed, 1 if is_plugin(entry.pattern) else entry.alike(len(hosts)))
            ports = min(self.carrier.qps or network.planes, network.planes)
            pacing = Pacing(
                ports * network.port_rate * self.constants.efficiency,
                self.constants.overhead_s,
                self.constants.tree,
            )
            numbers = np.array([int(host[1:]) - 1 for host in hosts])
            blueprint = Blueprint(graph, numbers, self.streams, pacing, len(experiment.traffic) == 1)
        is_timed = experiment.operations and experiment.operations.duration
        steps = entry.steps or (MAX_STEPS if is_timed else entry.step_count)
        # An outline reads only the totals.
        totals = Work(
            graph.ranks, [], [], {(0, 0): Volume(round(blueprint.step_bytes))}, 0, blueprint.compute_s
        )
        planned = JobPlanned(
            0.0,
            name=str(entry.name),
            pattern=short_name(entry.pattern),
            hosts=hosts,
            steps=steps,
            seed=seed,
            job=str(entry.name),
            at_s=0.0,
            pair_bytes=round(max((task.pour.bytes for task in blueprint.tasks if task.pour), default=0)),
            **entry.outline(totals)._asdict(),
        )
        return Drafted(planned, blueprint, entry.pace(hosts, blueprint.compute_s > 0, seed, steps))

    def spread(self, connections: Connections, draws: Draws) -> Spread:
        network, (qps, equal_planes) = self.network, self.carrier
        if isinstance(network, ClosNetwork):
            if qps is None:
                return ClosSpray(network, connections, equal_planes)
            return Hashed(network, connections, ClosRouter(network), qps, self.experiment.seed, draws)
        assert isinstance(network, GraphNetwork)
        if qps is None:
            return GraphSpray(network, connections)
        return Hashed(network, connections, GraphRouter(network), qps, self.experiment.seed, draws)


def convergence_s(experiment: Experiment, network: Network) -> float:
    given_s = experiment.transport.convergence
    return CONVERGENCE_RTTS * network.fabric.base_rtt_s if given_s is None else given_s


def check_steps(draft: Draft, run_s: float) -> None:
    timed = [each for each in draft.entries if isinstance(each, Drafted) and each.planned.steps == MAX_STEPS]
    if any(each.blueprint.compute_s * MAX_STEPS < run_s for each in timed):
        spread = draft.spread(draft.streams.connect(), {})
        limits = Limits(Rows.joined(spread.rows(Condition(draft.network))), draft.constants)
        for each in timed:
            step_s = rehearse(each.blueprint, (1.0,) * each.blueprint.blocks, limits).seconds
            if step_s * MAX_STEPS < run_s:
                raise InputError(
                    f"a step of {each.planned.name} takes about {format_time(step_s)}, and a job makes at most "
                    f"{MAX_STEPS:,}. Shorten this, or give the job more to do in a step."
                )


class Model:
    def __init__(self, draft: Draft, record: Callable[[Event], None], draws: Draws | None = None) -> None:
        experiment, network = draft.experiment, draft.network
        self._experiment, self._record = experiment, record
        self.agenda = Agenda()
        connections = draft.streams.connect()
        spread = draft.spread(connections, draws or {})
        self._plant = Plant(
            network, spread, draft.constants, convergence_s(experiment, network), self.agenda, record
        )
        setting = Setting(self._plant, experiment.operations or Operations(), len(draft.entries) == 1, record)
        self._entries: dict[str, Job | Transfers] = {}
        for each in draft.entries:
            entry = Transfers(each, self._plant, record) if isinstance(each, Writes) else Job(*each, setting)
            self._entries[entry.name] = entry
            entry.on_end = partial(self._on_end, entry)
            if isinstance(each, Drafted):
                count = np.count_nonzero(np.diff(connections.weights[:, each.blueprint.streams].indptr))
                record(JobSized(0.0, entry.name, int(count), round(each.blueprint.step_bytes)))
        self._running = set(self._entries)
        self._waiting = {str(entry.name): entry for entry in experiment.traffic if entry.after}
        self._faults = [Fault(spec, self._plant, experiment.seed) for spec in experiment.faults]

    def run(self, on_progress: Callable[[float], None] | None = None) -> str | None:
        """Returns why it ended early, if it did."""
        agenda, sharing, timeout_s = self.agenda, self._plant.sharing, self._experiment.timeout or inf
        self._schedule()
        instants = 0
        while self._running:
            if agenda.next_s == inf:
                return "the traffic stands still, and nothing more will happen"
            if agenda.next_s > timeout_s * (
                1 + 1e-3
            ):  # a stream that lasts until then has yet to be acknowledged
                agenda.now = max(agenda.now, timeout_s)
                return f"the traffic did not finish within the timeout of {exact_time(timeout_s)}"
            agenda.run_instant()
            sharing.settle()
            instants += 1
            if on_progress and instants % INSTANTS_PER_REPORT == 0:
                on_progress(sum(entry.progress for entry in self._entries.values()) / len(self._entries))
        return None

    def _schedule(self) -> None:
        jobs = [entry for entry in self._entries.values() if isinstance(entry, Job)]
        for fault in self._faults:
            spec = fault.spec
            self._record(FaultPlanned(0.0, fault.name, spec.target, spec.plain()))
            if spec.step:
                job = next(job for job in jobs if spec.job in (None, job.name))
                job.at_step.setdefault(spec.step, []).append(partial(self._start_soon, fault))
            else:
                self._start_soon(fault)
        for entry in self._experiment.traffic:
            if not entry.after:
                self._entries[str(entry.name)].start(entry.at)

    def _start_soon(self, fault: Fault) -> None:
        self.agenda.call_at(self.agenda.now + fault.spec.at, fault.start)

    def _on_end(self, ended: Job | Transfers) -> None:
        self._running.remove(ended.name)
        for name in [name for name, entry in self._waiting.items() if ended.name in (entry.after or ())]:
            if (entry := self._waiting.get(name)) and (
                ended.error or self._running.isdisjoint(entry.after or ())
            ):
                del self._waiting[name]
                if ended.error:
                    self._entries[name].stop(f"it did not start, since '{ended.name}' did not complete")
                else:
                    self._entries[name].start(self.agenda.now + entry.at)

    def finish(self, error: str | None) -> None:
        self._waiting.clear()
        for entry in self._entries.values():
            entry.stop(error or "stopped")
        self._plant.close()
        streams = len(self._plant.sharing.healthy.alone)
        for name, seconds in self._plant.sharing.overlapped_s.items():
            if seconds / streams > MOST_OVERLAP * self.agenda.now:
                text = (
                    f"the outages of '{name}' came faster than the traffic could recover from them. The model can "
                    "then be several times too slow. Check a smaller fabric with --engine sim."
                )
                self._record(Warned(self.agenda.now, text))
        for fault in self._faults:
            self._record(FaultEffect(self.agenda.now, fault.name, fault.start_s, fault.end_s))
