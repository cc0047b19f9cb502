"""Running one experiment, from its file to its folder."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import NamedTuple

import yaml

from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import Document
from mrclab.inputs.schema import below, placed_in
from mrclab.inputs.units import exact_time
from mrclab.results.figures import summarize
from mrclab.results.result import Result
from mrclab.runs import fluid
from mrclab.runs.cost import Cost, estimate
from mrclab.runs.demand import Demand
from mrclab.runs.entries import UserEntries
from mrclab.runs.fault import check_can_follow
from mrclab.runs.flow import Flow
from mrclab.runs.lab import Lab, Task
from mrclab.runs.log import cannot_write
from mrclab.runs.notices import OUT_OF_MEMORY
from mrclab.runs.room import require_room, with_reserve
from mrclab.runs.transports import Transports, check_denials
from mrclab.spec.expect import check_all
from mrclab.spec.experiment import Experiment, ExperimentSource, Overrides, experiment_document
from mrclab.spec.transport import TransportSpec
from mrclab.workloads.order import ends_s
from mrclab.workloads.program import Program

INTERRUPTED = "interrupted"
DEFAULT_TIMEOUT_S = 60.0
DRAIN_RTTS = 100
MAX_INLINE_CHARACTERS = 100_000
PROGRAM_TIMEOUT_S = 600.0


@dataclass(frozen=True)
class Load:
    """What an experiment will ask of the fabric."""

    flows: int
    packets: int
    seconds: float  # at the least: if the busiest host's links were always full


@dataclass(frozen=True)
class Plan:
    """An experiment that has passed every check."""

    name: str
    experiment: Experiment
    fabric: Fabric

    @classmethod
    def from_document(cls, document: Document) -> "Plan":
        with placed_in(document):
            experiment = Experiment.check(document.data)
            fabric = experiment.build_fabric()
            with below("transport"):
                transport_class(experiment.transport).check(experiment.transport, fabric)
            transports = _checked_transports(experiment, fabric)
            for index, fault in enumerate(experiment.faults):
                if fault.needs_denials:
                    with below("faults", index, "do"):
                        check_denials(transports)
            if experiment.entries is not None:
                with below("entries"):
                    UserEntries(experiment.entries)
            plan = cls(Path(document.name).stem, experiment, fabric)
            if any(fault.periods(inf) for fault in experiment.faults):
                traffic_s = min(plan.load().seconds, experiment.timeout or inf)
                for index, fault in enumerate(experiment.faults):
                    with below("faults", index):
                        fault.check_periods(traffic_s)
        return plan

    @cached_property
    def _demands(self) -> list[Demand]:
        """What a real program will send is not known."""
        known = [entry for entry in self.experiment.traffic if not isinstance(entry, Program)]
        alone = [Demand.of(entry, self.fabric, self.experiment.seed) for entry in known]
        ends = ends_s(known, [each.end_s for each in alone], {str(each.name) for each in self.programs})
        return [replace(each, end_s=end_s) for each, end_s in zip(alone, ends, strict=True)]

    @property
    def programs(self) -> list[Program]:
        return [entry for entry in self.experiment.traffic if isinstance(entry, Program)]

    def load(self) -> Load:
        return Load(
            flows=sum(len(demand.pairs) + len(demand.local) for demand in self._demands),
            packets=sum(demand.packets for demand in self._demands),
            seconds=self._end_s(program_s=0.0) if self._demands else 0.0,
        )

    def _end_s(self, program_s: float) -> float:
        """The soonest that all the traffic could end, if each real program takes that long."""
        traffic = self.experiment.traffic
        known_s = {demand.entry.name: demand.end_s for demand in self._demands}
        return max(ends_s(traffic, [known_s.get(entry.name, entry.at + program_s) for entry in traffic]))

    def cost(self, lab: Lab, report: bool = True) -> Cost:
        return estimate(self.experiment, self._demands, lab, report)

    def lab(
        self,
        engine: str | None,
        switch: str | None,
        p4: str | Path | None,
        out: str | Path | None,
        pcap: bool,
    ) -> Lab:
        experiment = self.experiment
        lab = Lab(
            self.fabric,
            engine=engine or experiment.engine,
            switch=switch,
            transport=experiment.first_transport,
            other_transports=[entry.transport for entry in experiment.traffic if entry.transport],
            p4=p4 or experiment.p4,
            entries=experiment.entries,
            compiler=experiment.compiler,
            seed=experiment.seed,
            out=out,
            pcap=pcap,
            name=self.name,
        )
        for fault in experiment.faults:
            check_can_follow(fault, lab.setup, lab.traits)
        lab.plugins = experiment.plugins
        if (
            experiment.first_transport is not experiment.transport
            and "transport" in experiment.model_fields_set
        ):
            lab.warnings.append(
                f"transport: {experiment.transport.label} carries nothing, since every entry has its own."
            )
        lab.notes = [text for entry in experiment.traffic for text in entry.warnings(lab.fabric)]
        return lab

    def run(
        self, lab: Lab, on_progress: Callable[[float], None] | None = None, report: bool = True
    ) -> Result:
        """Boot the lab and run. If that ends early, the result's `error` says why."""
        try:
            return self._run(lab, on_progress, report)
        except MemoryError:
            raise MrclabError(OUT_OF_MEMORY) from None

    def _run(self, lab: Lab, on_progress: Callable[[float], None] | None, report: bool) -> Result:
        experiment = self.experiment
        with lab, with_reserve():
            resolved = experiment.model_copy(update={"engine": lab.engine_name, "p4": lab.p4 and str(lab.p4)})
            save_experiment(lab, resolved)
            try:
                result = lab.finish(self._drive(lab, on_progress))
            except InputError:
                raise
            except MrclabError as error:  # the fabric is broken, so the log is all there is
                with lab.engine.lock:
                    result = summarize(lab.session.log.read()).model_copy(update={"error": str(error)})
        result.checks = check_all(experiment.expect, result.plain())
        save_result(lab, result, report)
        return result

    def _drive(self, lab: Lab, on_progress: Callable[[float], None] | None) -> str | None:
        experiment, expected_s = self.experiment, self.load().seconds
        usual_s = max(DEFAULT_TIMEOUT_S, 10 * expected_s, self._end_s(PROGRAM_TIMEOUT_S))
        timeout_s = experiment.timeout or usual_s + max(experiment.health, default=0)
        expected_s = expected_s or self.fabric.base_rtt_s
        try:
            for link in experiment.captured_links(self.fabric) if lab.folder else ():
                lab.capture(link.node, link.peer)
            tasks = lab.schedule(experiment.traffic, experiment.faults, restart_clock=True)
            for at_s in experiment.health:
                lab.health(max(at_s - lab.now, 0), experiment.health_frames)
            # Steps only refresh the progress bar. They grow, so that a stalled run takes few of them.
            while (left_s := timeout_s - lab.now) > 1e-12:
                if lab.wait(min(left_s, max(expected_s, lab.now) / 50)):
                    return None
                if on_progress:
                    on_progress(sum(task.progress for task in tasks) / len(tasks))
            if lab.checks and all(task.done for task in tasks):  # the timeout is the traffic's
                for check in lab.checks:
                    check.wait()
                return None
            # A stream that was to last until now has yet to hear of its last packets.
            is_draining = all(task.done or _has_had_its_time(task, timeout_s) for task in tasks)
            if (
                is_draining
                and not all(task.done for task in tasks)
                and lab.wait(DRAIN_RTTS * self.fabric.base_rtt_s)
            ):
                return None
        except KeyboardInterrupt:
            return INTERRUPTED
        return f"the traffic did not finish within the timeout of {exact_time(timeout_s)}"


def _checked_transports(experiment: Experiment, fabric: Fabric) -> list[TransportSpec]:
    """Those that carry its traffic. Each mistake is placed in its own entry."""
    own = {index: entry.transport for index, entry in enumerate(experiment.traffic) if entry.transport}
    if not own:
        return [experiment.transport]
    first = experiment.first_transport
    with below("transport") if first is experiment.transport else below("traffic", 0, "transport"):
        transports = Transports(first, fabric)
    for index, spec in own.items():
        with below("traffic", index, "transport"):
            transports.add(spec)
    return transports.specs


def _has_had_its_time(task: Task, by_s: float) -> bool:
    return isinstance(task, Flow) and task.start_s + (task.duration_s or inf) <= by_s * (1 + 1e-3)


class Destination(NamedTuple):
    """For a run that has no lab."""

    folder: Path | None


def save(lab: Lab | Destination, name: str, text: str) -> None:
    if lab.folder:
        try:
            (lab.folder / name).write_text(text, encoding="utf-8")
        except OSError as error:
            with suppress(OSError):
                (lab.folder / name).unlink()  # half a file is worse than none
            raise cannot_write(lab.folder, error) from None


def save_experiment(lab: Lab | Destination, experiment: Experiment) -> None:
    """A long text goes beside it, as a file again: an experiment's own size is limited."""
    data, room = experiment.plain(), MAX_INLINE_CHARACTERS
    for number, (entry, keys) in enumerate(zip(experiment.traffic, data["traffic"], strict=True), 1):
        if entry.text_key in keys and (room := room - len(keys[entry.text_key])) < 0:
            keys["file"] = f"{entry.text_key}-{number}.txt"
            save(lab, keys["file"], keys.pop(entry.text_key))
    save(lab, "experiment.yaml", yaml.safe_dump(data, sort_keys=False, allow_unicode=True))


def save_result(lab: Lab | Destination, result: Result, report: bool = True) -> None:
    if not lab.folder:
        return
    save(lab, "result.json", json.dumps(result.plain(), indent=1) + "\n")
    if report:
        from mrclab.report.page import write_report  # its plotting library is slow to import

        write_report(lab.folder)


def run(
    experiment: ExperimentSource,
    *,
    engine: str | None = None,
    switch: str | None = None,
    p4: str | Path | None = None,
    compiler: str | None = None,
    out: str | Path | None = None,
    pcap: bool = False,
    set: Overrides = (),
    force: bool = False,
) -> Result:
    """Run an experiment given by shipped name, by path or as a mapping. The arguments are `mrclab run`'s.

    Nothing is kept on disk unless `out` names a new folder. A run that would not fit in memory is
    refused, unless `force` is true.
    """
    document = experiment_document(experiment, set)
    if compiler:
        document.set("compiler", compiler, f"compiler={compiler}")
    if fluid.is_wanted(document, engine):
        model = fluid.plan(document, switch, p4, pcap)
        if not force:
            require_room(model.cost.memory_bytes, fluid.ENGINE)
        result = model.run(out)
    else:
        plan = Plan.from_document(document)
        lab = plan.lab(engine, switch, p4, out, pcap)
        if not force:
            require_room(plan.cost(lab, report=out is not None).memory_bytes, lab.engine_name)
        result = plan.run(lab)
    if result.error == INTERRUPTED:
        raise KeyboardInterrupt
    return result
