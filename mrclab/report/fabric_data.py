"""What assets/fabric.js draws, for the replay and the live page alike."""

import json
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import FaultSpec

LOAD_STEPS = 20  # of a link's byte, the low five bits
QUEUE_BITS = (32, 64)  # set while the queue into that direction is over half its limit


def asset(name: str) -> str:
    return (files("mrclab.report") / "assets" / name).read_text(encoding="utf-8")


def fabric_script() -> str:
    return "".join(map(asset, ("fabric.js", "plane.js", "finder.js")))


def script_json(data: object) -> str:
    """JSON that no name can break out of, inside a script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


class Drawing:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self._numbers = {frozenset((link.node, link.peer)): n for n, link in enumerate(fabric.links)}
        self._wires = [wire for link in fabric.links for wire in (link, fabric.reverse(link))]

    def shape(self) -> dict[str, Any]:
        """One plane, of which the others are copies. Its links come in the order of `fabric.links`."""
        fabric, topology = self.fabric, self.fabric.topology
        roles = {host.name: "host" for hosts in fabric.leaves.values() for host in hosts}
        roles |= {name: switch.role for name, switch in fabric.switches.items() if switch.plane == 1}
        index = {name: number for number, name in enumerate(roles)}
        links = fabric.links[: len(fabric.links) // topology.planes]
        return {
            "planes": topology.planes,
            "tiered": topology.is_clos,
            "group": topology.leaves if topology.kind == "mesh" else 0,
            "nodes": [[name.removeprefix("p1"), role] for name, role in roles.items()],
            "links": [[index[link.node], index[link.peer]] for link in links],
        }

    def levels(self, carried: Sequence[int], queued: Sequence[int], seconds: float) -> str:
        """A byte for each link, in base 64: the load of its busier direction, and its queues."""
        levels, loads = bytearray(len(self.fabric.links)), zip(self._wires, carried, queued, strict=True)
        hosts, long_queue = self.fabric.hosts, self.fabric.queue_limit / 2
        for number, (wire, sent, waiting) in enumerate(loads):
            level = levels[number // 2]
            steps = min(round(LOAD_STEPS * 8 * sent / seconds / wire.rate_bps), LOAD_STEPS)
            level = max(level & 31, steps) | level & ~31
            if waiting > long_queue and wire.node not in hosts:  # a host paces itself
                level |= QUEUE_BITS[number % 2]
            levels[number // 2] = level
        return b64encode(levels).decode()

    def mark(self, spec: FaultSpec, wires: Sequence[Wire] | None = None) -> dict[str, Any]:
        """Where a fault is, and its look. `wires` narrows a storm to the links that are down."""
        links: list[int] | str
        if spec.switches(self.fabric):
            links = []
        elif wires is None and len(spec.link or ()) == 1:
            links = spec.nodes[0]  # all, or uplinks
        else:
            wires = spec.wires(self.fabric) if wires is None else wires
            links = sorted({self._numbers[frozenset((wire.node, wire.peer))] for wire in wires})
        return {"kind": spec.look, "links": links, "switches": spec.switches(self.fabric)}

    def routes(self, source: str, target: str) -> list[tuple[int, list[str]]]:
        """By EV: the plane, and the switches as `shape` names them."""
        if self.fabric.is_local(source, target):
            return []
        return [
            (path.plane, [name.removeprefix(f"p{path.plane}") for name in path.switches])
            for path in self.fabric.paths(source, target)
        ]
