"""A host is unplugged from every plane. It keeps running, with its memory and its connections."""

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import FaultSpec
from mrclab.inputs.schema import Word, below


class HostDown(FaultSpec):
    word = "down"
    targets = ("host",)

    host: Word

    @classmethod
    def key_for(cls, node: str, fabric: Fabric) -> str | None:
        return "host" if node.lower().startswith("h") else None

    @property
    def nodes(self) -> tuple[str, ...]:
        return (self.host,)

    def wires(self, fabric: Fabric) -> list[Wire]:
        with below("host"):
            ports = list(fabric.wires[fabric.host(self.host).name].values())
        return ports + [fabric.reverse(port) for port in ports]
