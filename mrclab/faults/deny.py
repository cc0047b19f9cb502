"""An operator tells every host to use no path through a switch, a link or a run of switches."""

from mrclab.fabric.graph import Wire
from mrclab.faults.entry import FaultSpec
from mrclab.faults.plant import Plant
from mrclab.inputs.document import PlacedError


class Deny(FaultSpec):
    word = "deny"
    targets = ("link", "switch", "path")
    past_tense = "was denied"
    needs_denials = True

    def check_values(self) -> None:
        super().check_values()
        if len(self.nodes) < 2 and self.switch is None:
            raise PlacedError((self.target_key,), "name its nodes, like [p1l1, p1s1].")

    @property
    def loss(self) -> None:
        return None

    def passing(self, frame_bytes: int) -> float:
        """The wires work, but no host may use them."""
        return 0.0

    def apply(self, plant: Plant, wires: list[Wire], active: bool) -> None:
        plant.deny(self.nodes, active)

    @property
    def state(self) -> str:
        return "denied"

    @property
    def look(self) -> str:
        return "deny"
