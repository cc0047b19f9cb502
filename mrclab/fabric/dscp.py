"""The DSCP of each traffic class. MRC names the classes (7.5.5.1) and leaves their numbers open."""

from itertools import combinations
from typing import Annotated, Self

from pydantic import Field, model_validator

from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec, Whole

Dscp = Annotated[Whole, Field(ge=0, le=63)]

# The second of each pair is optional. A fabric that does without it gives it the number of the first.
MAY_SHARE = (("trimmable", "resent"), ("trimmed", "trimmed_last_hop"))


class Dscps(Spec):
    """A topology's `dscp` key. It belongs to the fabric, because switches and hosts must agree."""

    no_trim: Dscp = 0
    trimmable: Dscp = 4
    resent: Dscp = 8
    trimmed: Dscp = 12
    trimmed_last_hop: Dscp = 16
    control: Dscp = 46

    @property
    def may_be_trimmed(self) -> frozenset[int]:
        return frozenset((self.trimmable, self.resent))

    @property
    def were_trimmed(self) -> frozenset[int]:
        return frozenset((self.trimmed, self.trimmed_last_hop))

    @property
    def high_priority(self) -> frozenset[int]:
        return self.were_trimmed | {self.control}

    def name_of(self, dscp: int) -> str | None:
        """Of two classes that share a number, the first."""
        return next((name for name, number in self if number == dscp), None)

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        for name, number in self:
            if number == 0 and name != "no_trim":
                raise PlacedError(
                    (name,), "ordinary traffic, like ping, has DSCP 0, so only no_trim may. Use 1 to 63."
                )
        for (first, number), (second, other) in combinations(self, 2):
            if number == other and (first, second) not in MAY_SHARE:
                given, taken_by = (second, first) if second in self.model_fields_set else (first, second)
                by_default = "" if taken_by in self.model_fields_set else " by default"
                raise PlacedError(
                    (given,),
                    f"{taken_by} is also {number}{by_default}, and switches and hosts must tell the two "
                    "apart. Give one of them another number.",
                )
        return self


DEFAULT_DSCPS = Dscps()
