"""An experiment's `traffic` entries, and the flows that each stands for."""

from random import Random
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from mrclab.model.document import PlacedError
from mrclab.model.fabric import Fabric
from mrclab.model.schema import Name, Spec, Word, Words, below, one_of
from mrclab.model.units import Size, Time

MAX_TRANSFER_BYTES = 2**40

# The keys that each pattern requires, and those that it allows besides `name` and `at`.
PATTERN_KEYS = {
    "write": (("from", "to"), ("size", "duration")),
    "incast": (("to",), ("from", "size", "duration")),
    "permutation": ((), ("hosts", "size", "duration")),
}


class Pair(NamedTuple):
    source: str
    target: str


class Traffic(Spec):
    pattern: Word = "write"
    name: Name | None = None
    at: Time = 0.0
    sources: Words | None = Field(None, alias="from")
    target: Word | None = Field(None, alias="to")
    hosts: Words | None = None
    size: Size | None = None
    duration: Time | None = None

    @model_validator(mode="after")
    def _fits_pattern(self) -> Self:
        one_of(self.pattern, PATTERN_KEYS, "pattern", ("pattern",))
        required, allowed = PATTERN_KEYS[self.pattern]
        self.check_keys(f"pattern {self.pattern}", required, ("pattern", "name", "at", *allowed))
        if (self.size is None) == (self.duration is None):
            raise PlacedError(("size",), "give either a size, like 16MiB, or a duration, like 5s.")
        if self.size is not None and not 1 <= self.size <= MAX_TRANSFER_BYTES:
            raise PlacedError(("size",), "a transfer is from 1 byte to 1TiB.")
        if self.duration == 0:
            raise PlacedError(("duration",), "it must be more than zero.")
        if self.pattern == "write" and len(self.sources or ()) != 1:
            raise PlacedError(("from",), "a write has one sender. For several, use pattern: incast.")
        return self

    def members(self, fabric: Fabric) -> list[str]:
        """The hosts that send, checked against the fabric."""
        if self.target is not None:
            with below("to"):
                fabric.host(self.target)
        key, names = ("from", self.sources) if self.target is not None else ("hosts", self.hosts)
        if names is None or names == ("all",):
            return [host for host in fabric.hosts if host != self.target]
        seen = set()
        for index, name in enumerate(names):
            place = (key, index) if len(names) > 1 else (key,)
            with below(*place):
                fabric.host(name)
            if name == self.target:
                raise PlacedError(place, f"{name} cannot write to itself. Choose another host.")
            if name in seen:
                raise PlacedError(place, f"{name} is listed twice. Keep one.")
            seen.add(name)
        if len(names) < (1 if self.target else 2):
            raise PlacedError((key,), f"that is too few hosts for pattern {self.pattern}. Add one.")
        return list(names)

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        """These depend on the seed and the entry's name alone, so every variant gets the same."""
        members = self.members(fabric)
        if self.target is not None:
            return [Pair(source, self.target) for source in members]
        rng = Random(f"{seed} {self.name}")
        while True:
            pairs = list(map(Pair, members, rng.sample(members, len(members))))
            if all(source != target for source, target in pairs):
                return pairs
