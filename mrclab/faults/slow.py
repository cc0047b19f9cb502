"""A link runs at a lower rate, which both its ends know."""

from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.topology import check_rate
from mrclab.faults.directed import Directed
from mrclab.faults.plant import Plant
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Rate, format_rate


class Slow(Directed):
    word = "slow"
    past_tense = "was slow"

    rate: Rate

    def check_values(self) -> None:
        super().check_values()
        check_rate(self.rate, "rate")

    def links(self, fabric: Fabric) -> list[Wire]:
        links = super().links(fabric)
        if all(self.rate >= link.rate_bps for link in links):
            raise PlacedError(("rate",), "that is no slower than the link is already. Lower it.")
        return links

    @property
    def loss(self) -> None:
        return None

    @property
    def limit_bps(self) -> float:
        return self.rate

    def apply(self, plant: Plant, wires: list[Wire], active: bool) -> None:
        plant.slow(wires, self.rate, active)

    @property
    def state(self) -> str:
        return f"slowed to {format_rate(self.rate)}"

    @property
    def look(self) -> str:
        return "slow"
