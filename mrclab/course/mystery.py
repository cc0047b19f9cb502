"""Lab 10's fabric: what is wrong with each student's, and the file in which they mend it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from mrclab.course.lesson import seeded
from mrclab.errors import InputError
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.fabric.program import Entry
from mrclab.inputs.document import read_document
from mrclab.inputs.schema import Hops, Spec, Whole, Word, placed_in
from mrclab.runs.lab import Lab

MEND = "mend.yaml"


class Route(Spec):
    switch: Word
    to: Word
    port: Whole

    def write(self, lab: Lab) -> None:
        sid = addresses.sid(lab.fabric.usid(self.to))
        lab.change_entries(self.switch, Entry("usid_route", {"sid": sid}, "forward", {"port": self.port}))


class Mend(Spec):
    deny: list[Hops] | None = Field(default=None, max_length=100)
    routes: list[Route] | None = Field(default=None, max_length=100)


def read_mend(folder: Path, fabric: Fabric) -> Mend:
    document = read_document(folder / MEND)
    with placed_in(document):
        mend = Mend.check(document.data or {})
    place: tuple[str | int, ...] = ()
    try:
        for index, link in enumerate(mend.deny or ()):
            place = ("deny", index)
            if len(link) != 2:
                raise InputError("a link is two nodes. Write it like p1l1-p1s2.")
            fabric.wire(*link)
        for index, route in enumerate(mend.routes or ()):
            place = ("routes", index)
            fabric.wire(fabric.switch(route.switch).name, route.to)
            if route.port not in (ports := [wire.port for wire in fabric.wires[route.switch].values()]):
                raise InputError(
                    f"{route.switch} has the ports {min(ports)} to {max(ports)}. Give one of them."
                )
    except InputError as error:
        raise document.error(place, str(error)) from None
    return mend


@dataclass(frozen=True)
class Mystery:
    """Each fault is in a plane of its own, so that none hides another."""

    topology: dict[str, Any]
    dead: tuple[str, str]
    lossy: tuple[str, str]
    loss: float
    wrong: Route

    @contextmanager
    def booted(self, mend: Mend) -> Iterator[Lab]:
        with Lab(self.topology, engine="sim", compiler="builtin") as lab:
            lab.fail(*self.dead)
            lab.fault(do="loss", link=self.lossy, fraction=self.loss)
            for route in (self.wrong, *(mend.routes or ())):
                route.write(lab)
            for link in mend.deny or ():
                lab.deny(*link)
            lab.sleep(lab.fabric.base_rtt_s)
            yield lab

    @property
    def cure(self) -> Route:
        port = load_fabric(self.topology).wire(self.wrong.switch, self.wrong.to).port
        return Route(switch=self.wrong.switch, to=self.wrong.to, port=port)


def mystery_of(variant: str, topology: dict[str, Any]) -> Mystery:
    rng, fabric = seeded("lab 10 faults", variant), load_fabric(topology)
    dead, lossy, misrouted = (
        (f"p{plane}l{rng.randint(1, topology['leaves'])}", f"p{plane}s{rng.randint(1, topology['spines'])}")
        for plane in rng.sample(range(1, topology["planes"] + 1), 3)
    )
    switch, to = rng.sample(misrouted, 2)
    others = [
        wire.port for peer, wire in fabric.wires[switch].items() if peer in fabric.switches and peer != to
    ]
    return Mystery(
        topology, dead, lossy, rng.randint(4, 20) / 100, Route(switch=switch, to=to, port=rng.choice(others))
    )
