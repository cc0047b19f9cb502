"""A link is cut, or a switch or a whole plane stops."""

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.directed import Directed


class Down(Directed):
    word = "down"
    targets = ("link", "switch", "plane")

    def dark_ports(self, fabric: Fabric, wires: list[Wire]) -> list[Wire]:
        """A switch that has hung keeps its ports lit."""
        return [] if self.switch is not None else super().dark_ports(fabric, wires)
