"""Writes that all start together, each of the same size or for the same time."""

from collections.abc import Iterator
from random import Random

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Whole, Word, Words, below
from mrclab.inputs.units import Rate, Size, Time, format_rate
from mrclab.workloads.entry import (
    MAX_FLOWS,
    MIN_FLOW_RATE_BPS,
    Pair,
    Send,
    Traffic,
    check_count,
    check_size,
    named_hosts,
)


class Together(Traffic):
    size: Size | None = None
    duration: Time | None = None
    connections: Whole | None = Field(None, ge=1, le=MAX_FLOWS)  # for each pair
    rate: Rate | None = None  # of each flow's payload

    def check_values(self) -> None:
        if (self.size is None) == (self.duration is None):
            raise PlacedError(("size",), "give either a size, like 16MiB, or a duration, like 5s.")
        if self.size is not None:
            check_size(self.size)
        if self.duration == 0:
            raise PlacedError(("duration",), "it must be more than zero.")
        if self.rate is not None and self.rate < MIN_FLOW_RATE_BPS:
            raise PlacedError(("rate",), "a flow's rate is at least 1kbps.")

    def notes(self, fabric: Fabric) -> Iterator[str]:
        most_bps = max(fabric.host_rate_bps(fabric.fastest_host), fabric.local_rate_bps)
        if self.rate is not None and self.rate >= most_bps:
            yield f"its rate holds nothing back, since a host's links carry only {format_rate(most_bps)}."

    def choose_pairs(self, fabric: Fabric, rng: Random) -> list[Pair]:
        raise NotImplementedError

    def sends(self, fabric: Fabric, rng: Random) -> list[Send]:
        pairs, connections = self.choose_pairs(fabric, rng), self.connections or 1
        check_count(len(pairs) * connections)
        return [Send(*pair, self.size, self.duration, rate_bps=self.rate) for pair in pairs] * connections

    @property
    def stream_s(self) -> float | None:
        return self.duration


class Incast(Together):
    """Many hosts write to one."""

    sources: Words | None = Field(None, alias="from")
    target: Word = Field(alias="to")

    def choose_pairs(self, fabric: Fabric, rng: Random) -> list[Pair]:
        with below("to"):
            fabric.agent_host(self.target)
        return [
            Pair(source, self.target) for source in named_hosts(fabric, self.sources, "from", self.target)
        ]


class Write(Incast):
    """One host writes to another."""

    sources: Words = Field(alias="from")

    def check_values(self) -> None:
        super().check_values()
        if len(self.sources) != 1:
            raise PlacedError(("from",), "a write has one sender. For several, use pattern: incast.")

    def flow_name(self, send: Send) -> str:
        is_alone = (self.connections or 1) == 1 and self.sources != ("all",)
        return str(self.name) if is_alone else super().flow_name(send)


class Permutation(Together):
    """Each host writes to one other, and is written to by one."""

    hosts: Words | None = None

    def choose_pairs(self, fabric: Fabric, rng: Random) -> list[Pair]:
        hosts = named_hosts(fabric, self.hosts)
        while True:
            pairs = list(map(Pair, hosts, rng.sample(hosts, len(hosts))))
            if all(source != target for source, target in pairs):
                return pairs
