"""An experiment's `faults` entries, and the wires that each one touches."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

from pydantic import Field, model_validator

from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.topology import check_rate
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Hops, Name, Spec, Whole, Word, below, has_arrow, one_of
from mrclab.inputs.units import Fraction, Rate, Time
from mrclab.workloads.entry import JobSpec

# For each kind of fault: what it can hit, the keys that it requires, and those that it allows.
FAULT_KEYS = {
    "down": (("link", "switch", "plane"), (), ("one_way",)),
    "flap": (("link",), ("period",), ("one_way",)),
    "loss": (("link",), (), ("fraction", "ber", "one_way")),
    "slow": (("link",), ("rate",), ("one_way",)),
    "reboot": (("switch",), ("for",), ()),
    "storm": (("link",), ("period",), ("down_for",)),
    "deny": (("link", "switch", "path"), (), ()),
}
LINK_SETS = ("all", "uplinks")
MAX_PERIODS = 100_000


class FaultSpec(Spec):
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
    one_way: bool | None = None  # only from the first node of `link` to the second
    period: Time | None = None
    fraction: Fraction | None = None
    ber: Fraction | None = None
    rate: Rate | None = None
    down_for: Time | None = None

    @model_validator(mode="before")
    @classmethod
    def _arrow_is_one_way(cls, data: Any) -> Any:
        """`a>b` is how a one-way fault is printed. In a denial it is a path, which serves both ways."""
        if not isinstance(data, dict):
            return data
        keys = {str(key).strip().lower(): value for key, value in data.items()}
        if not has_arrow(keys.get("link")) or str(keys.get("do")).strip().lower() == "deny":
            return data
        if keys.get("one_way") is False:
            raise PlacedError(("one_way",), "the arrow in `link` says one way. For both, write it like a-b.")
        return keys | {"one_way": True}

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        one_of(self.do, FAULT_KEYS, "fault", ("do",))
        targets, required, allowed = FAULT_KEYS[self.do]
        self.check_keys(
            f"do: {self.do}", required, ("name", "at", "step", "job", "for", "do", *targets, *allowed)
        )
        if sum(getattr(self, key) is not None for key in targets) != 1:
            raise PlacedError((), f"say what it hits, with exactly one of: {', '.join(targets)}.")
        if self.link is not None and len(self.link) != 2 and " ".join(self.link) not in LINK_SETS:
            raise PlacedError(("link",), "give its two ends, like [p1l1, p1s1], or all, or uplinks.")
        if self.one_way and len(self.link or ()) != 2:
            raise PlacedError(("one_way",), "this needs one link, like [p1l1, p1s1], to give the direction.")
        if self.do == "loss" and (self.fraction is None) == (self.ber is None):
            raise PlacedError(("fraction",), "give either a fraction, like 1%, or a ber, like 1e-6.")
        if self.do == "deny" and len(self.nodes) < 2 and self.switch is None:
            raise PlacedError(("link" if self.link else "path",), "name its nodes, like [p1l1, p1s1].")
        if self.job is not None and self.step is None:
            raise PlacedError(("job",), "this says whose step is meant. Add the step.")
        check_rate(self.rate, "rate")
        for key, value in (("for", self.duration), ("period", self.period), ("down_for", self.down_for)):
            if value == 0:
                raise PlacedError((key,), "it must be more than zero.")
        return self

    def job_among(self, jobs: Sequence[JobSpec]) -> str:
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

    def check_periods(self, traffic_s: float) -> None:
        """`traffic_s` is the least that the run will last."""
        if self.period is None:
            return
        periods = min(self.duration or traffic_s, traffic_s - self.at) / self.period
        if periods > MAX_PERIODS:
            raise PlacedError(
                ("period",),
                f"that makes {periods:,.0f} periods. The limit is {MAX_PERIODS:,}. Raise it, or shorten `for`.",
            )

    @property
    def cuts(self) -> bool:
        """Whether nothing at all gets through."""
        return self.do not in ("slow", "deny") and (self.do != "loss" or self.fraction == 1)

    @property
    def nodes(self) -> tuple[str, ...]:
        """The switch, the link's ends or the path, as named."""
        return (self.switch,) if self.switch else self.link or self.path or ()

    @property
    def target(self) -> str:
        if self.path is not None:
            return "-".join(self.path)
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
        if self.period is not None and self.period < fabric.base_rtt_s / (100 if self.do == "storm" else 2):
            raise PlacedError(
                ("period",), "that is far under a round trip. Use do: loss for such short gaps."
            )
        if self.path is not None:
            with below("path"):
                return [fabric.wire(*hop) for hop in pairwise(self.path)]
        if self.link is None:
            return [fabric.reverse(w) for name in self.switches(fabric) for w in fabric.wires[name].values()]
        if len(self.link) == 2:
            with below("link"):
                links = [fabric.wire(*self.link)]
        else:
            links = [link for link in fabric.links if self.link == ("all",) or link.node not in fabric.hosts]
        if not links:
            raise PlacedError(("link",), "this fabric has no uplinks. Use all.")
        if self.rate is not None and all(self.rate >= link.rate_bps for link in links):
            raise PlacedError(("rate",), "that is no slower than the link is already. Lower it.")
        return links if self.one_way else links + [fabric.reverse(link) for link in links]

    def dark_ports(self, fabric: Fabric, wires: list[Wire]) -> list[Wire]:
        """Those of its wires whose host loses its carrier. Every other loss is silent."""
        if self.do == "loss" or self.one_way or (self.do == "down" and self.switch is not None):
            return []
        return [wire for wire in wires if wire.node in fabric.hosts]
