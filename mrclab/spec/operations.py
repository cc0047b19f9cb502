"""How an operator runs a job: for how long, and what happens when it crashes."""

from typing import Self

from pydantic import Field, model_validator

from mrclab.faults.entry import refuse_zero
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec
from mrclab.inputs.units import Time


class Operations(Spec):
    duration: Time | None = Field(None, alias="for")  # each job makes as many steps as fit
    checkpoint_every: Time | None = None
    checkpoint_takes: Time | None = None
    restart_takes: Time | None = None  # without it, a crash ends the job

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        refuse_zero(self.duration, "for")
        refuse_zero(self.checkpoint_every, "checkpoint_every")
        if (self.checkpoint_every is None) != (self.checkpoint_takes is None):
            raise PlacedError((), "give both checkpoint_every and checkpoint_takes, or neither.")
        return self
