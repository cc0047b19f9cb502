"""What the rival transports share."""

from typing import Any, TypeVar

from mrclab.fabric.graph import Fabric
from mrclab.hosts.congestion import CONTROLLERS
from mrclab.hosts.mrc.settings import Settings as MrcSettings
from mrclab.hosts.nic import Nic
from mrclab.hosts.policies import POLICIES
from mrclab.hosts.transport import Transport, transport_class
from mrclab.inputs.plugins import is_plugin
from mrclab.inputs.schema import Spec, below, one_of
from mrclab.spec.transport import TransportSpec

S = TypeVar("S", bound=Spec)


def out_of_step(nic: Nic) -> float:
    """A factor for a retry's wait. With exact clocks, the same senders would lose at a full port every time."""
    return nic.rng.uniform(0.5, 1)


def _keys(settings_class: type[Spec]) -> list[str]:
    return [field.alias or name for name, field in settings_class.model_fields.items()]


def own_settings(settings_class: type[S], spec: TransportSpec) -> S:
    """One experiment is rerun across transports, so MRC's parameters, and its plug-ins', are passed over."""
    ours = _keys(settings_class)
    if not any(map(is_plugin, spec.classes().values())):  # a user's class may take any
        theirs = {*MrcSettings.model_fields}
        theirs.update(*(cls.defaults for cls in POLICIES.values()))
        theirs.update(*(cls.defaults for cls in CONTROLLERS.values()))
        for key in spec.params:
            if key not in theirs:
                one_of(key, ours, "parameter", ("params", key))
    with below("params"):
        return settings_class.check({key: value for key, value in spec.params.items() if key in ours})


def in_force(settings: Spec) -> dict[str, Any]:
    """Those that have a value and bear on speed. The rest follow from the fabric."""
    numbering = ("udp_port", "first_psn", "first_fsn", "first_msn")
    return {
        key: value for key, value in settings.plain().items() if value is not None and key not in numbering
    }


def passed_over(
    settings_class: type[Spec], spec: TransportSpec, fabric: Fabric, about_marks: str
) -> list[str]:
    """A sentence for each setting that means nothing to a transport with no trimming or source routes.

    `about_marks` is its parameter that says how to answer ECN marks.
    """
    if is_plugin(spec.name):
        return []  # a subclass may read any of them
    topology, ours = fabric.topology, _keys(settings_class)
    reasons = {f"transport.{key}": "only mrc has one" for key in ("policy", "cc") if getattr(spec, key)}
    for key in spec.params:
        if key not in ours:
            reasons[f"transport.params.{key}"] = "it is not one of its parameters"
    if not topology.ecn and spec.params.get(about_marks):
        reasons[f"transport.params.{about_marks}"] = "topology.ecn is off, so nothing is marked"
    if not topology.trimming:
        reasons["topology.trimming"] = "its packets are never trimmed"
    for key in ("max_paths", "detour"):
        if getattr(topology, key):
            reasons[f"topology.{key}"] = "the switches choose among all the shortest paths"
    follows_routes = transport_class(spec).routes_changed is not Transport.routes_changed
    if (
        spec.convergence is not None
        and len(fabric.leaves) == 1
        and not (follows_routes and topology.planes > 1)
    ):
        reasons["transport.convergence"] = "all hosts are on one leaf, so there is nothing to reroute"
    return [f"{spec.name} ignores {key}: {reason}." for key, reason in reasons.items()]
