"""One experiment four ways: with its faults and without, on its own transport and on a rival."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mrclab.errors import InputError
from mrclab.hosts.roce.transport import Roce
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import Document, parse_document
from mrclab.inputs.units import exact_rate
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import apply_overrides, set_value


@dataclass(frozen=True)
class Side:
    """A transport's two runs. They have the same seed, and so the same traffic."""

    label: str
    healthy: Plan
    faulty: Plan | None  # if the experiment has faults
    name: str = ""  # for its folders: the label, with only what the user gave

    def runs(self) -> Iterator[tuple[str, Plan]]:
        yield "fault-free", self.healthy
        if self.faulty:
            yield "with-faults", self.faulty


def plan_sides(document: Document, rivals: list[str], single_plane: bool) -> list[Side]:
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
        rival = document.copy()
        origin = f"--against {text}"
        set_value(rival, "transport", parse_document(text, origin).data, origin, Path.cwd())
        if isinstance(rival.data["transport"], dict) and own.transport.convergence is not None:
            rival.data["transport"].setdefault("convergence", own.transport.plain()["convergence"])
        if single_plane:
            topology = own.topology
            if topology.link_overrides:
                raise InputError(
                    "--single-plane cannot merge link_overrides. Write that topology, and use --set."
                )
            rates = {key: getattr(topology, key) for key in ("link_rate", "uplink_rate")}
            merged = {
                f"topology.{key}": exact_rate(rate * topology.planes) for key, rate in rates.items() if rate
            }
            apply_overrides(rival, {"topology.planes": 1, **merged}, document.folder)
        sides.append(_side(rival, own.topology.planes, ", one plane" if single_plane else ""))
    return sides


def _side(document: Document, planes: int, suffix: str = "") -> Side:
    """`planes` is the experiment's own count, so that merging them takes no QPs from RoCE."""
    plan = Plan.from_document(document)
    given = transport = plan.experiment.transport
    if issubclass(transport_class(given), Roce) and "qps" not in given.params and planes > 1:
        # A QP stays on one port, so with its default of one, RoCE would leave the other planes idle.
        transport = given.model_copy(update={"params": {"qps": planes, **given.params}})
    faulty = Plan(plan.name, plan.experiment.model_copy(update={"transport": transport}), plan.fabric)
    healthy = Plan(plan.name, faulty.experiment.model_copy(update={"faults": ()}), plan.fabric)
    return Side(
        transport.label + suffix,
        healthy,
        faulty if plan.experiment.faults else None,
        given.label + suffix,
    )
