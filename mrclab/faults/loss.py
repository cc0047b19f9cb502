"""A link or one path loses some of its frames, with no sign to either end."""

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.directed import Directed
from mrclab.faults.plant import Loss
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Fraction


class Lossy(Directed):
    word = "loss"
    targets = ("link", "path")
    past_tense = "lost packets"

    fraction: Fraction | None = None
    ber: Fraction | None = None

    def check_values(self) -> None:
        super().check_values()
        if (self.fraction is None) == (self.ber is None):
            raise PlacedError(("fraction",), "give either a fraction, like 1%, or a ber, like 1e-6.")

    @property
    def loss(self) -> Loss:
        return Loss(self.fraction or 0.0, self.ber or 0.0, self.runs)

    def dark_ports(self, fabric: Fabric, wires: list[Wire]) -> list[Wire]:
        return []

    @property
    def state(self) -> str:
        return f"loses {self.ber:g} of bits" if self.fraction is None else f"loses {self.fraction * 100:g}%"

    @property
    def look(self) -> str:
        return "down" if self.cuts else "loss"
