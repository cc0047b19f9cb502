"""Running one experiment on the flow engine, from its file to its folder."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from mrclab.acceleration.loader import is_accelerated
from mrclab.engines.flow import faults
from mrclab.engines.flow.constants import Constants
from mrclab.engines.flow.model import Draft, Drafted, Model, check_steps, convergence_s
from mrclab.engines.flow.network import Network, network_of
from mrclab.errors import InputError, MrclabError
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import Document, PlacedError, user_path
from mrclab.inputs.plugins import plugin_hashes, short_name
from mrclab.inputs.schema import below, placed_in
from mrclab.results.events import Event, ModelChecked, RunEnded, RunStarted, Warned
from mrclab.results.figures import summarize
from mrclab.results.result import Result
from mrclab.runs.cost import Cost
from mrclab.runs.fluid import ENGINE
from mrclab.runs.fluid.bench import carrier_of, fabric_for
from mrclab.runs.fluid.calibration import Calibration
from mrclab.runs.fluid.cases import Cases
from mrclab.runs.lab import Lab
from mrclab.runs.log import EventLog, make_folder
from mrclab.runs.notices import OUT_OF_MEMORY
from mrclab.runs.runner import INTERRUPTED, Destination, Plan, save_experiment, save_result
from mrclab.spec.expect import check_all, select
from mrclab.spec.experiment import Experiment, experiment_document
from mrclab.workloads.job import Stepped
from mrclab.workloads.program import Program

NEEDS_PACKETS = ("agentless", "health", "health_frames", "capture")
CALIBRATION_RUNS = 8  # about so many of the size of `Cases.busy`


@dataclass(frozen=True)
class FluidPlan:
    """An experiment that has passed every check."""

    name: str
    experiment: Experiment
    network: Network
    small: Plan  # one of the cases from which its constants come
    small_lab: Lab  # never booted. It has the P4 program, and the transport's warnings
    pairs: int

    @classmethod
    def from_document(cls, document: Document, p4: str | Path | None = None) -> "FluidPlan":
        with placed_in(document):
            experiment = Experiment.check(document.data)
            chosen = {"engine": ENGINE, "p4": str(user_path(p4).resolve()) if p4 else experiment.p4}
            experiment = experiment.model_copy(update=chosen)
            _refuse_packets(experiment)
            with below("transport"):
                carrier = carrier_of(experiment.transport)
                transport_class(experiment.transport).nic_latency_s(
                    experiment.transport
                )  # checks its settings
            with below("topology"):
                network = network_of(fabric_for(experiment.topology, experiment.transport))
                cases = Cases(experiment)
            case = Document(experiment_document(cases.busy()).data, document.name)
            with below("transport"):
                transport = transport_class(experiment.transport)
                transport.check(experiment.transport, Experiment.check(case.data).build_fabric())
            draft = Draft(experiment, network, carrier, Constants())
            jobs = [
                Stepped(each.planned.name, (), each.planned.steps)
                for each in draft.entries
                if isinstance(each, Drafted)
            ]
            if experiment.operations and not jobs:
                raise PlacedError(("operations",), "this is about jobs, and the traffic has none. Remove it.")
            run_s = experiment.operations and experiment.operations.duration
            if run_s:
                with below("operations", "for"):
                    check_steps(draft, run_s)
            for index, fault in enumerate(experiment.faults):
                with below("faults", index):
                    faults.check(fault, network)
                    if run_s:
                        faults.check_count(fault, network, run_s)
                    if fault.step:
                        fault.job_among(jobs)
                    if fault.needs_denials:
                        with below("do"):
                            transport.check_denials(experiment.transport)
        small = Plan.from_document(case)
        lab = small.lab("sim", None, None, None, False)
        return cls(Path(document.name).stem, experiment, network, small, lab, draft.streams.pairs)

    @property
    def p4_hash(self) -> str:
        return self.small_lab.setup.program.source_hash

    @property
    def convergence_s(self) -> float | None:
        """None if the transport does not wait for routing."""
        is_routed = carrier_of(self.experiment.transport).qps is not None
        return convergence_s(self.experiment, self.network) if is_routed else None

    @property
    def warnings(self) -> list[str]:
        fabric = self.network.fabric
        return [
            *self.small_lab.warnings,
            *(text for each in self.experiment.traffic for text in each.warnings(fabric)),
        ]

    @property
    def cost(self) -> Cost:
        """Its memory, and the time that measuring its constants takes if the cache lacks them."""
        qps = carrier_of(self.experiment.transport).qps or 0
        counts = dict(self.small.cost(self.small_lab).counts)
        counts |= {
            item: CALIBRATION_RUNS * count
            for item, count in counts.items()
            if item.endswith(("packet", "hop"))
        }
        wires = len(self.network.rates)
        return Cost(
            counts | {"modelled wire": wires * (3 if qps else 1), "modelled pair": self.pairs * (1 + qps / 2)}
        )

    def run(
        self,
        out: str | Path | None,
        on_progress: Callable[[float], None] | None = None,
        report: bool = True,
        on_measuring: Callable[[str], None] | None = None,
    ) -> Result:
        """If it ends early, the result's `error` says why."""
        folder = None if out is None else make_folder(user_path(out))
        log = EventLog(folder)
        try:
            log.write(self._heading())
            log.flush()
            save_experiment(Destination(folder), self.experiment)
            for text in self.warnings:
                log.write(Warned(0.0, text))
            self._run(log.write, on_progress, on_measuring)
            result = summarize(log.read())
        except MemoryError:
            raise MrclabError(OUT_OF_MEMORY) from None
        finally:
            log.close()
        plain = result.plain()
        known = {key: limit for key, limit in self.experiment.expect.items() if not _is_unknown(plain, key)}
        result.checks = check_all(known, plain)
        result.warnings += [
            f"the expectation {key} was not checked: only packets show that."
            for key in self.experiment.expect
            if key not in known
        ]
        save_result(Destination(folder), result, report)
        return result

    def _run(
        self,
        record: Callable[[Event], None],
        on_progress: Callable[[float], None] | None,
        on_measuring: Callable[[str], None] | None,
    ) -> None:
        calibration, model = Calibration(self.experiment, self.p4_hash), None
        calibration.record = record
        calibration.on_measuring = on_measuring or calibration.on_measuring
        try:
            record(ModelChecked(0.0, calibration.checks))
            carrier = carrier_of(self.experiment.transport)
            model = Model(Draft(self.experiment, self.network, carrier, calibration.constants), record)
            error = model.run(on_progress)
        except KeyboardInterrupt:
            error = INTERRUPTED
        except InputError:
            raise
        except MrclabError as failure:
            error = str(failure)
        if model:
            model.finish(error)
        record(RunEnded(model.agenda.now if model else 0.0, error, None, None))

    def _heading(self) -> RunStarted:
        fabric, experiment = self.network.fabric, self.experiment
        return RunStarted(
            0.0,
            version=version("mrclab"),
            name=self.name,
            engine=ENGINE,
            switch=self.small_lab.switch_name,
            transport=short_name(experiment.transport.name),
            seed=experiment.seed,
            compiler=self.small_lab.setup.program.compiler,
            p4_hash=self.p4_hash,
            plugin_hashes=plugin_hashes(experiment.plugins),
            topology=fabric.topology.plain(),
            planes=len(fabric.planes),
            base_rtt_s=fabric.base_rtt_s,
            sample_s=0.0,
            host_rate_bps=fabric.host_rate_bps(fabric.fastest_host),
            accelerated=is_accelerated(),
        )


def _refuse_packets(experiment: Experiment) -> None:
    fix = "Remove it, or use --engine sim."
    for key in NEEDS_PACKETS:
        if getattr(experiment, key) not in (None, ()):
            raise PlacedError((key,), f"this needs packets, and the flow engine has none. {fix}")
    for index, entry in enumerate(experiment.traffic):
        if isinstance(entry, Program):
            raise PlacedError(
                ("traffic", index, "pattern"), f"a real program needs packets to carry its bytes. {fix}"
            )
        if entry.transport and entry.transport.choice != experiment.transport.choice:
            raise PlacedError(
                ("traffic", index, "transport"),
                f"the flow engine has no model of two transports in one queue. {fix}",
            )


def _is_unknown(result: dict[str, object], key: str) -> bool:
    """Whether an expectation is about something that a model leaves null or empty."""
    section, found = key.partition(".")[0], list(select(result, key))
    if found:
        return all(value is None for value in found) and not key.rpartition(".")[2].startswith("step_")
    return section in result and not result[section]
