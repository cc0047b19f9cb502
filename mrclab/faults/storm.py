"""Links fail at random, one in each period on average."""

from typing import Any

from pydantic import model_validator

from mrclab.faults.entry import refuse_zero
from mrclab.faults.plant import Timeline
from mrclab.faults.repeating import Repeating
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import has_arrow
from mrclab.inputs.units import Time


class Storm(Repeating):
    word = "storm"
    past_tense = "failed at random"
    picks_links = True
    most_per_rtt = 100

    down_for: Time | None = None  # on average

    @model_validator(mode="before")
    @classmethod
    def _has_no_arrow(cls, data: Any) -> Any:
        if isinstance(data, dict) and has_arrow(data.get("link")):
            raise PlacedError(("link",), "a storm cuts links both ways. Write it with no arrow, like a-b.")
        return data

    def check_values(self) -> None:
        super().check_values()
        refuse_zero(self.down_for, "down_for")

    def run(self, timeline: Timeline) -> None:
        self._strike(timeline, timeline.at_s)

    def _strike(self, timeline: Timeline, at_s: float) -> None:
        link = timeline.rng.choice(timeline.wires)
        down_s = timeline.rng.expovariate(1 / (self.down_for or self.period))
        next_s = at_s + timeline.rng.expovariate(1 / self.period)
        timeline.begin([link, timeline.fabric.reverse(link)], until_s=at_s + down_s)
        timeline.while_active(next_s, lambda: self._strike(timeline, next_s))
