"""A link or one path is cut, or a switch or a whole plane stops."""

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.directed import Directed
from mrclab.inputs.document import PlacedError


class Down(Directed):
    word = "down"
    targets = ("link", "switch", "plane", "path")

    def switches(self, fabric: Fabric) -> list[str]:
        if self.switch in fabric.hosts:
            raise PlacedError(("switch",), f"{self.switch} is a host. Write host: {self.switch}.")
        return super().switches(fabric)

    def dark_ports(self, fabric: Fabric, wires: list[Wire]) -> list[Wire]:
        """A switch that has hung keeps its ports lit."""
        return [] if self.switch is not None else super().dark_ports(fabric, wires)
