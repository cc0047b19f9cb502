"""Flows between random hosts, which arrive at random so as to offer a given load."""

from random import Random

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Whole, Words, below
from mrclab.inputs.units import Fraction, Size, Time
from mrclab.workloads.entry import MAX_FLOWS, Send, Traffic, check_count, check_size, named_hosts
from mrclab.workloads.sizes import Sizes, parse_sizes


class Poisson(Traffic):
    text_key = "sizes"
    samples_latency = True

    hosts: Words | None = None
    load: Fraction  # payload, as a share of the hosts' links
    file: str | None = None  # read, and replaced by `sizes`, as the experiment is loaded
    sizes: str | None = None
    size: Size | None = None  # of every flow, in place of a distribution
    flows: Whole | None = Field(None, ge=1, le=MAX_FLOWS)
    duration: Time | None = None  # for which they arrive

    @classmethod
    def check_text(cls, text: str, name: str) -> None:
        parse_sizes(text, name)

    def check_values(self) -> None:
        if (self.sizes is None) == (self.size is None):
            raise PlacedError(("file",), "give either a file of flow sizes, or one `size` for all.")
        if (self.flows is None) == (self.duration is None):
            raise PlacedError(
                ("flows",), "give either a number of flows, or the `duration` for which they arrive."
            )
        if self.size is not None:
            check_size(self.size)
        if not self.load:
            raise PlacedError(("load",), "it must be more than zero.")

    def _distribution(self) -> Sizes:
        with below("sizes"):
            return parse_sizes(f"{self.size} 1" if self.sizes is None else self.sizes, "sizes")

    def sends(self, fabric: Fabric, rng: Random) -> list[Send]:
        hosts, sizes = named_hosts(fabric, self.hosts), self._distribution()
        per_s = self.load * sum(map(fabric.host_rate_bps, hosts)) / 8 / sizes.mean
        check_count(round(per_s * (self.duration or 0)))
        sends: list[Send] = []
        at_s = 0.0
        while len(sends) < self.flows if self.flows else at_s <= (self.duration or 0):
            source, target = rng.sample(hosts, 2)
            sends.append(Send(source, target, sizes.at(rng.random()), at_s=at_s))
            at_s += rng.expovariate(per_s)
        return sends
