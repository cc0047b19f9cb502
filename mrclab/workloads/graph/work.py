"""A graph that has passed its checks, and what follows from it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import NamedTuple, Self

from mrclab.errors import InputError
from mrclab.workloads.graph.exchange import Exchange, Volume
from mrclab.workloads.graph.matching import Meeting, in_order, match
from mrclab.workloads.graph.operations import Compute, Graph, Operation, Transfer

MAX_HELD_BYTES = 2**28  # over all the tensors of a step. Beyond it, they are mostly test data


@dataclass(frozen=True, eq=False, repr=False)
class Work:
    ranks: list[list[Operation]]
    meetings: list[Meeting]
    order: list[Operation]  # in which they can end
    volumes: dict[tuple[int, int], Volume]  # in a step, by sending and receiving rank
    tensor_bytes: int  # over all ranks and exchanges
    compute_s: float  # in a step, on the busiest stream

    @classmethod
    def of(cls, graph: Graph, mtu: int) -> Self:
        meetings = match(graph)
        order = in_order(graph, meetings)
        volumes: dict[tuple[int, int], Volume] = {}
        busy_s: defaultdict[tuple[int, int | None], float] = defaultdict(float)
        tensor_bytes = 0

        @cache
        def sent_in(exchange: Exchange, member: int) -> dict[int, Volume]:
            return exchange.volumes(member, mtu)

        for each in graph.operations:
            if isinstance(each, Compute):
                busy_s[each.rank, each.stream] += each.seconds
            elif isinstance(each, Transfer):
                tensor_bytes += each.exchange.size
                for member, volume in sent_in(each.exchange, each.member).items():
                    total = volumes.setdefault((each.rank, each.exchange.group[member]), Volume())
                    total.add(volume.bytes, volume.messages)
        if not graph.operations:
            raise InputError("this job has nothing to do. Add computing, a message or a collective.")
        return cls(graph.ranks, meetings, order, volumes, tensor_bytes, max(busy_s.values(), default=0.0))

    @property
    def holds_tensors(self) -> bool:
        return self.tensor_bytes <= MAX_HELD_BYTES


class Slowed(NamedTuple):
    rank: int
    factor: float
    steps: frozenset[int] | None  # None for all


class Pace(NamedTuple):
    """By how much each rank's computing is stretched in each step. It is never shortened."""

    seed: int = 0
    jitter: float = 0.0
    slowed: tuple[Slowed, ...] = ()

    def factor(self, rank: int, step: int) -> float:
        factor = 1 + self.jitter * Random(f"{self.seed} {rank} {step}").random() if self.jitter else 1.0
        for each in self.slowed:
            if each.rank == rank and (each.steps is None or step in each.steps):
                factor *= each.factor
        return factor


class Part(NamedTuple):
    """What one host is told of a job."""

    job: str
    hosts: tuple[str, ...]  # by rank
    rank: int
    operations: list[Operation]
    steps: int
    pace: Pace
    seed: int
    holds_tensors: bool
    announces_steps: bool
    incoming: dict[str, Volume]  # in a step, by sender
    outgoing: dict[str, Volume]
