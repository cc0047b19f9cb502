"""One experiment four ways: with its faults and without, on its own transport and on a rival."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mrclab.model.document import Document, parse_document
from mrclab.model.errors import InputError
from mrclab.model.experiment import apply_overrides
from mrclab.model.units import exact_rate
from mrclab.runs.runner import Plan


@dataclass(frozen=True)
class Side:
    """A transport's two runs. They have the same seed, and so the same traffic."""

    label: str
    healthy: Plan
    faulty: Plan | None  # if the experiment has faults

    def runs(self) -> Iterator[tuple[str, Plan]]:
        yield "fault-free", self.healthy
        if self.faulty:
            yield "with-faults", self.faulty


def plan_sides(document: Document, rivals: list[str], single_plane: bool) -> list[Side]:
    """Each rival is a transport as an experiment would give it: `roce`, or `{name: roce, params: {qps: 16}}`."""
    document = document.copy()
    document.data |= {"expect": None, "sweep": None}  # they are about one transport, with faults
    own = Plan.from_document(document).experiment
    sides = [_side(document, own.transport.name)]
    for text in rivals:
        rival = document.copy()
        transport = parse_document(text, f"--against {text}").data
        apply_overrides(rival, [f"transport={text}"], Path.cwd())
        if isinstance(rival.data["transport"], dict) and own.transport.convergence is not None:
            rival.data["transport"].setdefault("convergence", own.transport.plain()["convergence"])
        label = text if isinstance(transport, dict) else str(transport).lower()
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
            label += ", one plane"
        sides.append(_side(rival, label))
    return sides


def _side(document: Document, label: str) -> Side:
    faulty = Plan.from_document(document)
    healthy = Plan(faulty.name, faulty.experiment.model_copy(update={"faults": ()}), faulty.fabric)
    return Side(label, healthy, faulty if faulty.experiment.faults else None)
