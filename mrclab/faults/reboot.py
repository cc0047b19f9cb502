"""A switch is off for a while, and loses its tables and counters."""

from collections.abc import Callable

from pydantic import Field

from mrclab.fabric.graph import Wire
from mrclab.faults.entry import FaultSpec
from mrclab.faults.plant import Plant
from mrclab.inputs.units import Time


class Reboot(FaultSpec):
    word = "reboot"
    targets = ("switch",)
    past_tense = "was off for a reboot"

    duration: Time = Field(alias="for")

    def apply(self, plant: Plant, wires: list[Wire], active: bool) -> None:
        super().apply(plant, wires, active)
        if active:
            plant.power_off(self.nodes[0])

    def recover(self, plant: Plant, then: Callable[[], None]) -> None:
        plant.power_on(self.nodes[0], then)

    @property
    def state(self) -> str:
        return "rebooting"
