"""Traffic is steered off a switch, and only then is it switched off."""

from pydantic import Field

from mrclab.faults.entry import FaultSpec
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Time


class Maintenance(FaultSpec):
    word = "maintenance"
    targets = ("switch",)
    past_tense = "was drained for maintenance"
    needs_fluids = True

    duration: Time = Field(alias="for")  # with the draining
    drain: Time

    def check_values(self) -> None:
        super().check_values()
        if self.drain >= self.duration:
            raise PlacedError(("drain",), "`for` includes this time, so it must be the longer. Raise `for`.")
