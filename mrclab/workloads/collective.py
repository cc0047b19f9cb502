"""Jobs whose step is some computing and then one collective, as in NCCL's tests."""

from random import Random
from typing import Annotated

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Word, one_of
from mrclab.inputs.units import Size, Time
from mrclab.workloads.entry import check_count, check_size
from mrclab.workloads.graph import collectives
from mrclab.workloads.graph.exchange import NUMBER_BYTES, Exchange, length, split
from mrclab.workloads.graph.operations import Graph, Operation
from mrclab.workloads.graph.work import Work
from mrclab.workloads.job import JobTraffic, Outline

ALGORITHMS: dict[str, type[Exchange]] = {
    "ring": collectives.RingAllReduce,
    "tree": collectives.TreeAllReduce,
}
OVERLAP_BUCKETS = 4  # with overlap, gradients become ready in this many parts


class Collective(JobTraffic):
    size: Size
    compute: Time | None = None

    def check_values(self) -> None:
        check_size(self.size)

    def exchange(self, group: tuple[int, ...]) -> Exchange:
        raise NotImplementedError

    def bus_bytes(self, ranks: int) -> int:
        return self.size * (ranks - 1) // ranks

    def alike(self, ranks: int) -> int:
        return ranks

    def build(self, graph: Graph, rng: Random) -> None:
        group = tuple(range(len(graph.ranks)))
        exchange = self.exchange(group)
        for rank in graph.leaders:
            graph.join(rank, exchange, after=graph.compute(rank, self.compute or 0.0))

    def outline(self, work: Work) -> Outline:
        compute_s = self.compute or 0.0
        return Outline(self.size, compute_s, bus_bytes=self.bus_bytes(len(work.ranks)), silent_s=compute_s)


class AllGather(Collective):
    def exchange(self, group: tuple[int, ...]) -> Exchange:
        return collectives.AllGather(group, self.size)


class Reduction(Collective):
    def check_values(self) -> None:
        super().check_values()
        if self.size % NUMBER_BYTES:
            raise PlacedError(("size",), "a tensor holds 4-byte numbers. Make it a multiple of 4.")


class ReduceScatter(Reduction):
    def exchange(self, group: tuple[int, ...]) -> Exchange:
        return collectives.ReduceScatter(group, self.size)


class AllReduce(Reduction):
    algorithm: Word | None = None

    def check_values(self) -> None:
        super().check_values()
        one_of(self.algorithm or "ring", ALGORITHMS, "algorithm", ("algorithm",))

    def exchange(self, group: tuple[int, ...]) -> Exchange:
        return ALGORITHMS[self.algorithm or "ring"](group, self.size)

    def bus_bytes(self, ranks: int) -> int:
        return 2 * self.size * (ranks - 1) // ranks


class Training(AllReduce):
    default_steps = 10

    overlap: bool | None = None

    def build(self, graph: Graph, rng: Random) -> None:
        group, algorithm = tuple(range(len(graph.ranks))), ALGORITHMS[self.algorithm or "ring"]
        buckets = split((0, self.size), OVERLAP_BUCKETS if self.overlap else 1)
        for rank in graph.leaders:
            computed: Operation | None = None
            reduced: Operation | None = None
            for bucket in buckets:
                computed = graph.compute(rank, (self.compute or 0.0) / len(buckets), after=computed)
                reduced = graph.join(rank, algorithm(group, length(bucket)), after=[computed, reduced])

    def outline(self, work: Work) -> Outline:
        outline = super().outline(work)
        return outline._replace(overlap=True, silent_s=0.0) if self.overlap else outline


class Broadcast(Collective):
    """From the first of its hosts."""

    def exchange(self, group: tuple[int, ...]) -> Exchange:
        return collectives.Broadcast(group, self.size)

    def bus_bytes(self, ranks: int) -> int:
        return self.size


class SendReceive(Collective):
    """Each host sends to the next, and the last to the first."""

    def build(self, graph: Graph, rng: Random) -> None:
        ranks = len(graph.ranks)
        for rank in graph.leaders:
            computed = graph.compute(rank, self.compute or 0.0)
            graph.send(rank, (rank + 1) % ranks, self.size, after=computed, kind="sendrecv")
            graph.receive(rank, (rank - 1) % ranks, after=computed)

    def bus_bytes(self, ranks: int) -> int:
        return self.size


class AllToAll(JobTraffic):
    size: Size | None = None
    shares: tuple[Annotated[float, Field(ge=0, le=1e12)], ...] | None = None  # of `size`, by receiver
    sizes: tuple[tuple[Size, ...], ...] | None = None  # by sender, then by receiver
    compute: Time | None = None

    def check_values(self) -> None:
        if (self.size is None) == (self.sizes is None):
            raise PlacedError(("size",), "give either a size, like 16MiB, or a table of `sizes`.")
        if self.shares is not None and self.size is None:
            raise PlacedError(("shares",), "`sizes` says that already. Remove one of them.")
        if self.shares is not None and not any(self.shares):
            raise PlacedError(("shares",), "some host must get a share. Make one more than zero.")
        if self.size is not None:
            check_size(self.size)

    def members(self, fabric: Fabric) -> list[str]:
        hosts = super().members(fabric)
        lists = {("shares",): self.shares, ("sizes",): self.sizes}
        for key, items in [*lists.items(), *((("sizes", i), row) for i, row in enumerate(self.sizes or ()))]:
            if items is not None and len(items) != len(hosts):
                raise PlacedError(
                    key, f"this lists {len(items)}. Give one for each of the {len(hosts)} hosts."
                )
        return hosts

    def build(self, graph: Graph, rng: Random) -> None:
        if len(graph.leaders) > 1:
            check_count(len(graph.ranks) * (len(graph.ranks) - 1))
        group, sizes = tuple(range(len(graph.ranks))), self.sizes
        if self.size and self.shares:
            sizes = (tuple(round(self.size * share / sum(self.shares)) for share in self.shares),) * len(
                group
            )
        size = self.size if sizes is None else max(map(sum, sizes))
        exchange = collectives.AllToAll(group, size or 0, sizes)
        for rank in graph.leaders:
            graph.join(rank, exchange, after=graph.compute(rank, self.compute or 0.0))

    def alike(self, ranks: int) -> int:
        return ranks

    def outline(self, work: Work) -> Outline:
        """Its bus bandwidth counts what the average host sends."""
        compute_s, sent = self.compute or 0.0, sum(volume.bytes for volume in work.volumes.values())
        return Outline(self.size or 0, compute_s, bus_bytes=sent // len(work.ranks), silent_s=compute_s)
