"""One experiment on the flow engine, on its own transport and on rivals."""

from typing import NamedTuple

from mrclab.engines.traits import TRAITS
from mrclab.inputs.document import Document
from mrclab.runs.fluid.bench import as_packets
from mrclab.runs.fluid.cases import Cases
from mrclab.runs.fluid.planning import FluidPlan
from mrclab.runs.runner import Plan
from mrclab.runs.versus import Side, as_deployed, rival_document, tuned, with_a_qp_for_each_plane
from mrclab.spec.experiment import experiment_document


class FluidSide(NamedTuple):
    label: str
    name: str  # for its folder
    plan: FluidPlan
    dcqcn_tried: int = 0


def plan_sides(
    document: Document, rivals: list[str], single_plane: bool, topology: str | None
) -> list[FluidSide]:
    document = document.copy()
    document.data |= {"expect": None, "sweep": None}  # they are about one transport
    own = FluidPlan.from_document(document)
    sides = [_side(document, own, own.experiment.topology.planes, "", is_rival=False)]
    for text in rivals:
        rival, suffix = rival_document(document, own.experiment, text, single_plane, topology)
        plan = FluidPlan.from_document(rival)
        sides.append(_side(rival, plan, own.experiment.topology.planes, suffix, is_rival=True))
    return sides


def _side(document: Document, plan: FluidPlan, own_planes: int, suffix: str, is_rival: bool) -> FluidSide:
    """A rival RoCE gets PFC, and the DCQCN that does best where packets collide on a small fabric."""
    given, tried = plan.experiment.transport, 0
    transport = with_a_qp_for_each_plane(plan.experiment, own_planes)
    label = transport.label + suffix
    if is_rival:
        case = Cases(plan.experiment.model_copy(update={"transport": transport})).oversubscribed()
        small = as_deployed(Side(label, Plan.from_document(experiment_document(case)), None), TRAITS["sim"])
        if small.may_be_tuned:
            small, tried = tuned(small, lambda each: as_packets(each.experiment.plain()).result)
        transport = transport.model_copy(update={"params": small.healthy.experiment.transport.params})
    if transport != given:
        document = document.copy()
        document.data["transport"] = transport.plain()
        plan = FluidPlan.from_document(document)
    return FluidSide(label, given.label + suffix, plan, tried)
