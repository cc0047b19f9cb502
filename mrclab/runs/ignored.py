"""Settings that were given, and will have no effect."""

from pathlib import Path

from mrclab.controller.entries import follows_pauses
from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import Program
from mrclab.fabric.topology import Topology
from mrclab.hosts.transport import transport_class
from mrclab.spec.transport import TransportSpec
from mrclab.switch import usage


def ignored_settings(spec: TransportSpec, fabric: Fabric) -> list[str]:
    """A sentence for each. `fabric` is as the user gave it, before the transport tuned its queues."""
    topology = fabric.topology
    sentences = list(transport_class(spec).ignored(spec, fabric))
    for key in ("ecn_min", "ecn_max", "ecn_chance"):
        if not topology.ecn and getattr(topology, key) is not None:
            sentences.append(f"topology.{key} has no effect: ecn is off.")
    if topology.uplink_rate is not None and all(link.node in fabric.hosts for link in fabric.links):
        sentences.append("topology.uplink_rate has no effect: this fabric has no links between switches.")
    if (node := topology.node) and not fabric.has_local_links:
        cause = (
            "a node has only one GPU"
            if node.gpus == 1
            else "node.link_rate is not set, so no link joins its GPUs"
        )
        if node.gpus == 1 or not node.rails:
            sentences.append(f"topology.node has no effect: {cause}.")
        elif node.latency is not None:
            sentences.append(f"topology.node.latency has no effect: {cause}.")
    return sentences


def ignored_in_real_time(topology: Topology) -> list[str]:
    return [
        f"topology.{key} has no effect: in real time, {what} take as long as they do. Use --engine sim."
        for key, what in (("nic_latency", "hosts"), ("switch_latency", "switches"))
        if getattr(topology, key)
    ]


def ignored_in_p4(source: Path, program: Program, switch: str, has_pfc: bool = False) -> list[str]:
    sentences = [
        *usage.mistakes(program.code),
        *(usage.unseen_by_bmv2(program.code) if switch == "bmv2" else ()),
    ]
    if has_pfc and not follows_pauses(program):
        sentences.append(
            "it cannot tell that PFC has paused a port, so it will mark too little, and may drop. It needs the "
            "action never_drop of today's include/queue.p4, and with OWN_EGRESS it needs OWN_MARKING too."
        )
    return [f"{source.name}: {sentence}" for sentence in sentences]
