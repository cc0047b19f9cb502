"""What the faults that may hit only one direction of a link, or of a path, share."""

from typing import Any

from pydantic import model_validator

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.entry import HOST_LINKS, FaultSpec
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import has_arrow


class Directed(FaultSpec):
    one_way: bool | None = None  # only from the first node of `link` or `path` to the last

    @model_validator(mode="before")
    @classmethod
    def _arrow_is_one_way(cls, data: Any) -> Any:
        """`a>b` is how a one-way fault is printed."""
        if not isinstance(data, dict) or not has_arrow(data.get("link") or data.get("path")):
            return data
        if data.get("one_way") is False:
            raise PlacedError(("one_way",), "the arrow says one way. For both, write it like a-b.")
        return data | {"one_way": True}

    def check_values(self) -> None:
        super().check_values()
        if self.path is not None and len(self.path) < 3:
            raise PlacedError(
                ("path",), "name three switches or more, like [p1l1, p1s1, p1l2]. For two, use `link`."
            )
        if self.path is not None and len(set(self.path)) < len(self.path):
            raise PlacedError(("path",), "a path visits each switch once. Remove the repeat.")
        if self.one_way and self.path is None and len(self.link or ()) != 2 and self.link != HOST_LINKS:
            raise PlacedError(("one_way",), "this needs one link, like [p1l1, p1s1], to give the direction.")

    @property
    def is_one_way(self) -> bool:
        return bool(self.one_way)

    @property
    def runs(self) -> tuple[tuple[str, ...], ...]:
        if self.path is None:
            return ()
        return (self.path,) if self.one_way else (self.path, self.path[::-1])

    def wires(self, fabric: Fabric) -> list[Wire]:
        wires = super().wires(fabric)
        if self.path is None:
            return wires
        if hosts := [node for node in self.path if node in fabric.hosts]:
            raise PlacedError(("path",), f"{hosts[0]} is a host. List only the switches.")
        return wires if self.one_way else wires + [fabric.reverse(wire) for wire in wires]
