"""What the faults that come and go share."""

from math import inf
from typing import ClassVar

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import FaultSpec, refuse_zero
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Time

MAX_PERIODS = 100_000


class Repeating(FaultSpec):
    most_per_rtt: ClassVar[int]  # periods

    period: Time

    def check_values(self) -> None:
        super().check_values()
        refuse_zero(self.period, "period")

    def check_periods(self, traffic_s: float) -> None:
        if (periods := self.periods(traffic_s)) > MAX_PERIODS:
            raise PlacedError(
                ("period",),
                f"that makes {periods:,.0f} periods. The limit is {MAX_PERIODS:,}. Raise it, or shorten `for`.",
            )

    def wires(self, fabric: Fabric) -> list[Wire]:
        if self.period < fabric.base_rtt_s / self.most_per_rtt:
            raise PlacedError(
                ("period",), "that is far under a round trip. Use do: loss for such short gaps."
            )
        return super().wires(fabric)

    def periods(self, until_s: float) -> float:
        return max(min(self.duration or inf, until_s - self.at), 0) / self.period
