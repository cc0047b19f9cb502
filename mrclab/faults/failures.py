"""Parts of one sort fail at random, each on its own, and are repaired."""

from typing import Literal

from pydantic import Field, field_validator

from mrclab.faults.entry import FaultSpec, refuse_zero
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Whole, one_of
from mrclab.inputs.units import LongTime, Time

Part = Literal["uplinks", "host-links", "optics", "nics", "leaves", "spines", "cores", "tops"]
PARTS = ("uplinks", "host-links", "optics", "nics", "leaves", "spines", "cores", "tops")


class Failures(FaultSpec):
    word = "failures"
    targets = ("of",)
    past_tense = "failed at random"
    picks_links = True
    needs_fluids = True

    of: Part
    mtbf: LongTime | None = None  # of one part
    period: Time | None = None  # between failures anywhere, on average
    down_for: Time  # on average
    links_per_optic: Whole | None = Field(None, ge=1, le=64)

    @field_validator("of", mode="before")
    @classmethod
    def _is_known(cls, part: object) -> str:
        word = str(part).strip().lower()
        one_of(word, PARTS, "part", ())
        return word

    def check_values(self) -> None:
        super().check_values()
        if (self.mtbf is None) == (self.period is None):
            raise PlacedError(
                ("mtbf",),
                "give either one part's mtbf, like 20000h, or the period between failures, like 6s.",
            )
        if self.links_per_optic is not None and self.of != "optics":
            raise PlacedError(("links_per_optic",), "this is for `of: optics`. Remove it.")
        for key in ("mtbf", "period", "down_for"):
            refuse_zero(getattr(self, key), key)

    @property
    def target(self) -> str:
        return self.of
