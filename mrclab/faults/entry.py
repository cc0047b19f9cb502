"""An experiment's `faults` entries: what every kind of fault has, and the list of kinds."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, ClassVar

from pydantic import Field

from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.plant import Loss, Plant, Timeline
from mrclab.inputs.document import PlacedError
from mrclab.inputs.kinds import Kinded
from mrclab.inputs.schema import Hops, Name, Whole, Word, below, one_of
from mrclab.inputs.units import Time
from mrclab.workloads.job import JobSpec, Stepped

KINDS = (
    "mrclab.faults.down:Down",
    "mrclab.faults.host:HostDown",
    "mrclab.faults.flap:Flap",
    "mrclab.faults.loss:Lossy",
    "mrclab.faults.slow:Slow",
    "mrclab.faults.reboot:Reboot",
    "mrclab.faults.storm:Storm",
    "mrclab.faults.deny:Deny",
    "mrclab.faults.failures:Failures",
    "mrclab.faults.maintenance:Maintenance",
)
LINK_SETS = ("all", "uplinks")
HOST_LINKS = ("hosts",)  # as a `link`: every host's. One way, they lead into the hosts


@cache
def _kinds() -> list[type["FaultSpec"]]:
    return [resolve_name(name) for name in KINDS]


def kinds_called(word: str) -> list[type["FaultSpec"]]:
    """Several may share a `do`, if they hit different things."""
    return [kind for kind in _kinds() if kind.word == word]


def key_for_node(word: str, node: str, fabric: Fabric) -> str | None:
    """The key with which that `do` names a single node, if it can."""
    keys = [kind.key_for(node, fabric) for kind in kinds_called(word)]
    return next(filter(None, reversed(keys)), None)


class FaultSpec(Kinded):
    """As it stands, this is a clean cut: its wires lose every frame until it is repaired."""

    label = "do: {}"
    kind_key = "do"

    word: ClassVar[str]  # its `do`
    targets: ClassVar[tuple[str, ...]] = ("link",)  # the keys that may say what it hits
    past_tense: ClassVar[str] = "was down"  # for a report
    picks_links: ClassVar[bool] = False  # whether each outage is of one link among its wires
    needs_fluids: ClassVar[bool] = False  # whether only the flow engine can have it
    needs_denials: ClassVar[bool] = False  # whether only a transport that can deny paths can have it

    name: Name | None = None
    at: Time = 0.0
    step: Whole | None = Field(None, ge=1)  # then `at` counts from the start of that step
    job: Name | None = None
    duration: Time | None = Field(None, alias="for")
    link: Hops | None = None
    switch: Word | None = None
    plane: Whole | None = None
    path: Hops | None = None  # switches, one after another
    do: Word

    # Its keys and checks

    @classmethod
    def kinds(cls) -> list[type["FaultSpec"]]:
        return _kinds()

    @classmethod
    def kind_for(cls, given: Mapping[str, Any]) -> type["FaultSpec"]:
        if "do" not in given:
            raise PlacedError(("do",), "this key is required. Add it.")
        word = str(given["do"]).strip().lower()
        one_of(word, dict.fromkeys(kind.word for kind in _kinds()), "fault", ("do",))
        kinds = kinds_called(word)
        fitting = [kind for kind in kinds if not given.keys().isdisjoint(kind.targets)]
        if len(fitting) > 1:
            raise kinds[0]._needs_one_target()
        return (fitting or kinds)[0]

    @classmethod
    def own_keys(cls) -> list[str]:
        others = {"link", "switch", "plane", "path"} - set(cls.targets)
        return [key for key in super().own_keys() if key not in others]

    @classmethod
    def key_for(cls, node: str, fabric: Fabric) -> str | None:
        return "switch" if "switch" in cls.targets else None

    @classmethod
    def _needs_one_target(cls) -> PlacedError:
        targets = [key for kind in kinds_called(cls.word) for key in kind.targets]
        return PlacedError((), f"say what it hits, with exactly one of: {', '.join(targets)}.")

    def check_values(self) -> None:
        if sum(getattr(self, key) is not None for key in self.targets) != 1:
            raise self._needs_one_target()
        sets = (*LINK_SETS, *HOST_LINKS)
        if self.link is not None and len(self.link) != 2 and " ".join(self.link) not in sets:
            raise PlacedError(
                ("link",), "give its two ends, like [p1l1, p1s1], or all, or uplinks, or hosts."
            )
        if self.job is not None and self.step is None:
            raise PlacedError(("job",), "this says whose step is meant. Add the step.")
        refuse_zero(self.duration, "for")

    def check_periods(self, traffic_s: float) -> None:
        """Refuse too many outages. `traffic_s` is the least that the run will last."""

    def job_among(self, jobs: Sequence[JobSpec | Stepped]) -> str:
        """The one whose step starts it."""
        by_name = {job.name: job for job in jobs}
        if self.job is not None:
            one_of(self.job, by_name, "job", ("job",))
        elif len(jobs) != 1:
            fix = f"Say which with job: {jobs[0].name}." if jobs else "Use `at`, or add training traffic."
            raise PlacedError(("step",), f"there are {len(jobs)} jobs with steps. {fix}")
        job = by_name[self.job] if self.job else jobs[0]
        if (self.step or 0) > job.steps:
            raise PlacedError(("step",), f"{job.name} has only {job.steps} steps, counted from 1.")
        return job.name

    # What it hits

    @property
    def nodes(self) -> tuple[str, ...]:
        """The switch, the link's ends or the path, as named."""
        return (self.switch,) if self.switch else self.link or self.path or ()

    @property
    def is_one_way(self) -> bool:
        return False

    @property
    def runs(self) -> tuple[tuple[str, ...], ...]:
        """If it takes only the frames on one path: that path's switches, in each direction that it hits."""
        return ()

    @property
    def target_key(self) -> str:
        return next(key for key in self.targets if getattr(self, key) is not None)

    @property
    def target(self) -> str:
        if self.plane is not None:
            return f"plane {self.plane}"
        if self.link == HOST_LINKS:
            return "hosts"
        if self.link is not None and len(self.link) == 1:
            return "all links" if self.link == ("all",) else "all uplinks"
        return (">" if self.is_one_way else "-").join(self.nodes)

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
        if self.needs_fluids:
            raise PlacedError(("do",), f"only the flow engine has `{self.word}`. Use --engine flow.")
        if self.path is not None:
            with below("path"):
                return [fabric.wire(*hop) for hop in pairwise(self.path)]
        if self.link is None:
            return [fabric.reverse(w) for name in self.switches(fabric) for w in fabric.wires[name].values()]
        links = self.links(fabric)
        return links if self.is_one_way else links + [fabric.reverse(link) for link in links]

    def links(self, fabric: Fabric) -> list[Wire]:
        """Those that `link` names, each in one direction."""
        assert self.link is not None
        if len(self.link) == 2:
            with below("link"):
                return [fabric.wire(*self.link)]
        if self.link == HOST_LINKS:
            return [fabric.reverse(link) for link in fabric.links if link.node in fabric.hosts]
        links = [link for link in fabric.links if self.link == ("all",) or link.node not in fabric.hosts]
        if not links:
            raise PlacedError(("link",), "this fabric has no uplinks. Use all.")
        return links

    # Its effect

    @property
    def loss(self) -> Loss | None:
        """What its wires do to frames during an outage. The engine carries this out, and counts the hits."""
        return Loss(runs=self.runs)

    @property
    def limit_bps(self) -> float | None:
        """The rate that it slows its wires to."""
        return None

    @property
    def cuts(self) -> bool:
        """Whether nothing at all gets through."""
        return self.loss == Loss(runs=self.runs)

    def passing(self, frame_bytes: int) -> float:
        """The share of such frames that cross one of its wires during an outage."""
        loss = self.loss
        return 1.0 if loss is None else (1 - loss.fraction) * (1 - loss.ber) ** (8 * frame_bytes)

    def dark_ports(self, fabric: Fabric, wires: list[Wire]) -> list[Wire]:
        """Those of its wires whose host loses its carrier. Every other loss is silent."""
        return [] if self.is_one_way else [wire for wire in wires if wire.node in fabric.hosts]

    def run(self, timeline: Timeline) -> None:
        """It starts now. Begin its outages, or arrange to."""
        timeline.begin(timeline.wires)

    @property
    def reroutes(self) -> bool:
        """Routing sees only links, and a path's are all alive."""
        return self.cuts and not self.runs

    def apply(self, plant: Plant, wires: list[Wire], active: bool) -> None:
        """Do what an outage does besides its `loss`, or undo that."""
        plant.darken(self.dark_ports(plant.fabric, wires), active)
        if self.reroutes:
            plant.cut(wires, active)

    def recover(self, plant: Plant, then: Callable[[], None]) -> None:
        """An outage is due to end. It does when `then` is called."""
        then()

    def periods(self, until_s: float) -> float:
        """How many times it repeats, in a run of that length. It is 0 if it never does."""
        return 0.0

    # How it is shown

    @property
    def state(self) -> str:
        """Of a link that it is acting on, in a few words."""
        return "down"

    @property
    def look(self) -> str:
        """In a drawing: down, loss, slow or deny."""
        return "down"

    @property
    def look_between_outages(self) -> str | None:
        """Unless this is None, its links count as faulty then too."""
        return None


def refuse_zero(seconds: float | None, key: str) -> None:
    if seconds == 0:
        raise PlacedError((key,), "it must be more than zero.")
