"""One experiment four ways: with its faults and without, on its own transport and on a rival."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from mrclab.engines.choice import choose_engine
from mrclab.engines.traits import Traits
from mrclab.errors import InputError
from mrclab.hosts.roce.transport import Roce
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import Document, parse_document
from mrclab.inputs.units import exact_rate
from mrclab.report.contenders import FAULTY, HEALTHY
from mrclab.results.result import Result
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import Experiment, apply_overrides, set_value
from mrclab.spec.transport import TransportSpec

# The first is RoCE's default. Another is chosen only if it is faster by WORTH_CHANGING.
DCQCN_TRIED: tuple[Any, ...] = (True, {"gain": "1/256"}, "paper", False)
WORTH_CHANGING = 0.01


@dataclass(frozen=True)
class Side:
    """A transport's two runs. They have the same seed, and so the same traffic."""

    label: str
    healthy: Plan
    faulty: Plan | None  # if the experiment has faults
    name: str = ""  # for its folders: the label, with only what the user gave
    may_be_tuned: bool = False  # a rival RoCE, whose DCQCN the user has left open

    def with_params(self, **params: Any) -> "Side":
        healthy = _with_params(self.healthy, params)
        return replace(self, healthy=healthy, faulty=self.faulty and _with_params(self.faulty, params))

    def runs(self) -> Iterator[tuple[str, Plan]]:
        yield HEALTHY, self.healthy
        if self.faulty:
            yield FAULTY, self.faulty


def _with_params(plan: Plan, params: dict[str, Any]) -> Plan:
    transport = plan.experiment.transport
    transport = transport.model_copy(update={"params": transport.params | params})
    return Plan(plan.name, plan.experiment.model_copy(update={"transport": transport}), plan.fabric)


def plan_sides(
    document: Document,
    rivals: list[str],
    single_plane: bool,
    engine: str | None = None,
    topology: str | None = None,
) -> list[Side]:
    """Each rival is a transport as an experiment would give it: `roce`, or `{name: roce, params: {qps: 16}}`."""
    document = document.copy()
    document.data |= {"expect": None, "sweep": None}  # they are about one transport, with faults
    own = Plan.from_document(document).experiment
    if all(entry.transport for entry in own.traffic):
        raise document.error(
            ("traffic",), "every entry has its own `transport`, so a rival would carry nothing. Remove one."
        )
    sides = [_side(document, own.topology.planes)]
    for text in rivals:
        rival, suffix = rival_document(document, own, text, single_plane, topology)
        side = _side(rival, own.topology.planes, suffix)
        sides.append(as_deployed(side, choose_engine(engine or own.engine).traits))
    return sides


def rival_document(
    document: Document, own: Experiment, text: str, single_plane: bool, topology: str | None
) -> tuple[Document, str]:
    """With what its label says of its fabric."""
    rival, origin = document.copy(), f"--against {text}"
    set_value(rival, "transport", parse_document(text, origin).data, origin, Path.cwd())
    if isinstance(rival.data["transport"], dict) and own.transport.convergence is not None:
        rival.data["transport"].setdefault("convergence", own.transport.plain()["convergence"])
    if topology is not None:
        if single_plane:
            raise InputError("--on and --single-plane both choose the rivals' fabric. Give one.")
        set_value(rival, "topology", topology, f"--on {topology}", Path.cwd())
        return rival, f", on {Path(topology).stem}"
    if not single_plane:
        return rival, ""
    if own.topology.link_overrides:
        raise InputError("--single-plane cannot merge link_overrides. Write that topology, and use --on.")
    rates = {key: getattr(own.topology, key) for key in ("link_rate", "uplink_rate")}
    merged = {
        f"topology.{key}": exact_rate(rate * own.topology.planes) for key, rate in rates.items() if rate
    }
    apply_overrides(rival, {"topology.planes": 1, **merged}, document.folder)
    return rival, ", one plane"


def with_a_qp_for_each_plane(side: Experiment, own_planes: int) -> TransportSpec:
    """A QP stays on one port, so with its default of one, RoCE would leave the other planes idle.

    A rival's fabric with fewer planes than the experiment's own takes no QPs away.
    """
    given, planes = side.transport, max(own_planes, side.topology.planes)
    if issubclass(transport_class(given), Roce) and "qps" not in given.params and planes > 1:
        return given.model_copy(update={"params": {"qps": planes, **given.params}})
    return given


def as_deployed(side: Side, traits: Traits) -> Side:
    """RoCE gets PFC where it can have it. It is tuned where a run repeats exactly, and starts no real program."""
    experiment = side.healthy.experiment
    if not issubclass(transport_class(experiment.transport), Roce):
        return side
    given = experiment.transport.params
    is_alone = not any(entry.transport for entry in experiment.traffic)
    if "pfc" not in given and traits.has_pfc and is_alone:
        side = side.with_params(pfc=True)
    return replace(side, may_be_tuned=not ("dcqcn" in given or traits.real_time or side.healthy.programs))


def tuned(side: Side, run: Callable[[Plan], Result]) -> tuple[Side, int]:
    """With the DCQCN that does best on its last run, and how many were tried. With no mark, none could matter."""
    best, best_bps = side, -inf
    for tried, dcqcn in enumerate(DCQCN_TRIED, 1):
        other = side.with_params(dcqcn=dcqcn)
        result = run(other.faulty or other.healthy)
        bits = 8 * sum(flow.bytes for flow in result.flows)
        goodput_bps = bits / result.seconds if result.passed and result.seconds else 0.0
        if goodput_bps > best_bps * (1 + WORTH_CHANGING):
            best, best_bps = other, goodput_bps
        if tried == 1 and not any(flow.marks for flow in result.flows):
            break
    return best, tried


def _side(document: Document, own_planes: int, suffix: str = "") -> Side:
    plan = Plan.from_document(document)
    given = plan.experiment.transport
    transport = with_a_qp_for_each_plane(plan.experiment, own_planes)
    faulty = Plan(plan.name, plan.experiment.model_copy(update={"transport": transport}), plan.fabric)
    healthy = Plan(plan.name, faulty.experiment.model_copy(update={"faults": ()}), plan.fabric)
    return Side(
        transport.label + suffix,
        healthy,
        faulty if plan.experiment.faults else None,
        given.label + suffix,
    )
