"""An experiment's `faults` entries, and the wires that each one touches."""

from typing import Self

from pydantic import Field, model_validator

from mrclab.model.document import PlacedError
from mrclab.model.fabric import Fabric, Wire
from mrclab.model.schema import Name, Spec, Whole, Word, Words, below, one_of
from mrclab.model.units import Fraction, Time

# For each kind of fault: what it can hit, the keys that it requires, and those that it allows.
FAULT_KEYS = {
    "down": (("link", "switch", "plane"), (), ("one_way",)),
    "flap": (("link",), ("period",), ("one_way",)),
    "loss": (("link",), (), ("fraction", "ber", "one_way")),
}
LINK_SETS = ("all", "uplinks")


class FaultSpec(Spec):
    name: Name | None = None
    at: Time = 0.0
    duration: Time | None = Field(None, alias="for")
    link: Words | None = None
    switch: Word | None = None
    plane: Whole | None = None
    do: Word
    one_way: bool | None = None  # only from the first node of `link` to the second
    period: Time | None = None
    fraction: Fraction | None = None
    ber: Fraction | None = None

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        one_of(self.do, FAULT_KEYS, "fault", ("do",))
        targets, required, allowed = FAULT_KEYS[self.do]
        self.check_keys(f"do: {self.do}", required, ("name", "at", "for", "do", *targets, *allowed))
        if sum(getattr(self, key) is not None for key in targets) != 1:
            raise PlacedError((), f"say what it hits, with exactly one of: {', '.join(targets)}.")
        if self.link is not None and len(self.link) != 2 and " ".join(self.link) not in LINK_SETS:
            raise PlacedError(("link",), "give its two ends, like [p1l1, p1s1], or all, or uplinks.")
        if self.one_way and len(self.link or ()) != 2:
            raise PlacedError(("one_way",), "this needs one link, like [p1l1, p1s1], to give the direction.")
        if self.do == "loss" and (self.fraction is None) == (self.ber is None):
            raise PlacedError(("fraction",), "give either a fraction, like 1%, or a ber, like 1e-6.")
        for key, value in (("for", self.duration), ("period", self.period)):
            if value == 0:
                raise PlacedError((key,), "it must be more than zero.")
        return self

    @property
    def target(self) -> str:
        if self.link is None:
            return self.switch or f"plane {self.plane}"
        if len(self.link) == 1:
            return "all links" if self.link == ("all",) else "all uplinks"
        return (">" if self.one_way else "-").join(self.link)

    def switches(self, fabric: Fabric) -> list[str]:
        if self.switch is not None:
            with below("switch"):
                return [fabric.switch(self.switch).name]
        if self.plane is not None and self.plane not in fabric.planes:
            raise PlacedError(
                ("plane",), f"there is no plane {self.plane}. They are 1 to {len(fabric.planes)}."
            )
        return [switch.name for switch in fabric.switches.values() if switch.plane == self.plane]

    def wires(self, fabric: Fabric) -> list[Wire]:
        """The directions of links that it hits, checked against the fabric. For a switch, those into it."""
        if self.period is not None and self.period < fabric.base_rtt_s / 2:
            raise PlacedError(
                ("period",), "that is under half a round trip. Use do: loss for such short gaps."
            )
        if self.link is None:
            return [fabric.reverse(w) for name in self.switches(fabric) for w in fabric.wires[name].values()]
        if len(self.link) == 2:
            with below("link"):
                links = [fabric.wire(*self.link)]
        else:
            links = [link for link in fabric.links if self.link == ("all",) or link.node not in fabric.hosts]
        return links if self.one_way else links + [fabric.reverse(link) for link in links]

    def dark_ports(self, fabric: Fabric) -> list[Wire]:
        """The hosts' wires that lose their carrier. Every other fault is silent."""
        if self.do not in ("down", "flap") or self.one_way or self.switch is not None:
            return []
        return [wire for wire in self.wires(fabric) if wire.node in fabric.hosts]
