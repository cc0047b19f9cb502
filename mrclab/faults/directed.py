"""What the faults that may hit only one direction of a link share."""

from typing import Any

from pydantic import model_validator

from mrclab.faults.entry import FaultSpec
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import has_arrow


class Directed(FaultSpec):
    one_way: bool | None = None  # only from the first node of `link` to the second

    @model_validator(mode="before")
    @classmethod
    def _arrow_is_one_way(cls, data: Any) -> Any:
        """`a>b` is how a one-way fault is printed."""
        if not isinstance(data, dict) or not has_arrow(data.get("link")):
            return data
        if data.get("one_way") is False:
            raise PlacedError(("one_way",), "the arrow in `link` says one way. For both, write it like a-b.")
        return data | {"one_way": True}

    def check_values(self) -> None:
        super().check_values()
        if self.one_way and len(self.link or ()) != 2:
            raise PlacedError(("one_way",), "this needs one link, like [p1l1, p1s1], to give the direction.")

    @property
    def is_one_way(self) -> bool:
        return bool(self.one_way)
