"""Action profiles and action selectors."""

from mrclab.compiler.check import tree
from mrclab.compiler.check.annotations import annotated_number
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.values import Instance
from mrclab.compiler.parse.tokens import Annotations
from mrclab.compiler.places import Place


def new_profile(
    program: ir.Program, instance: Instance, annotations: Annotations, size: int, algorithm: str | None
) -> ir.Profile:
    place = instance.place
    if size >= 2**31:
        raise place.error(f"an {instance.type.name}'s size is at most 2^31 - 1.")
    limits = _group_limits(annotations, place)
    if not algorithm and limits != ir.GroupLimits():
        text = "an action_profile has no groups, so its annotations about them do nothing."
        program.warnings.append(place.message("warning: ", text))
        limits = ir.GroupLimits()
    if limits.max_member_weight and limits.semantics != "sum_of_members":
        text = "@max_member_weight does nothing without @selector_size_semantics(sum_of_members)."
        program.warnings.append(place.message("warning: ", text))
        limits.max_member_weight = None
    profile = ir.Profile(instance.name, place, annotations, size, algorithm, limits)
    program.profiles[profile.name] = profile
    return profile


def _group_limits(annotations: Annotations, place: Place) -> ir.GroupLimits:
    semantics = "".join(annotations.get("selector_size_semantics", [])).lower()
    if semantics not in ("", "sum_of_weights", "sum_of_members"):
        raise place.error("@selector_size_semantics is sum_of_weights or sum_of_members.")
    return ir.GroupLimits(
        annotated_number(annotations, "max_group_size", place),
        semantics,
        annotated_number(annotations, "max_member_weight", place),
    )


def join_profile(profile: ir.Profile, source: tree.Table, inputs: list[ir.Field], pipeline: str) -> None:
    """Tables that share a profile share its members, and so must agree on what those do."""
    if not profile.tables:
        profile.inputs, profile.pipeline = inputs, pipeline
        return
    shared = f"this table shares {profile.name} with {profile.tables[0]}"
    if profile.inputs != inputs:
        raise source.place.error(f"{shared}, so both need the same whole fields as their selector keys.")
    if profile.pipeline != pipeline:
        raise source.place.error(f"{shared}, which is in the {profile.pipeline}. Give each its own.")
    if any(use.call.arguments for use in source.actions.values()):
        raise source.place.error(
            f"{shared}, so its list of actions can give no arguments. Give each its own."
        )
