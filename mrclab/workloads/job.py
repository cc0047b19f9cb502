"""Workloads that go in steps, in which each host waits for what the others send. Each builds a graph."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import inf
from random import Random
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, field_validator

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.plugins import describe_failure, is_plugin, short_name
from mrclab.inputs.schema import Spec, Whole, Word, Words, below
from mrclab.inputs.units import Fraction
from mrclab.workloads.entry import Pair, Traffic, check_count, named_hosts
from mrclab.workloads.graph.operations import Graph
from mrclab.workloads.graph.work import Pace, Part, Slowed, Work

MAX_STEPS = 1_000_000
MAX_MESSAGES = 10**9


class Stepped(NamedTuple):
    """What is known beforehand of a real program."""

    name: str
    hosts: tuple[str, ...]
    steps: int


class Outline(NamedTuple):
    """What the log says of a job's step."""

    size: int = 0
    compute_s: float = 0.0
    overlap: bool = False  # whether messages may go while it computes
    microbatches: int = 4
    bus_bytes: int = 0  # what one host sends, as NCCL's tests count it. 0 where they have no such figure
    silent_s: float = 0.0  # the time in which no host communicates


class JobSpec(NamedTuple):
    name: str
    pattern: str
    hosts: tuple[str, ...]  # by rank
    steps: int
    seed: int
    outline: Outline
    pace: Pace
    work: Work

    def pairs(self) -> list[Pair]:
        return [Pair(self.hosts[source], self.hosts[target]) for source, target in self.work.volumes]

    def parts(self) -> dict[str, Part]:
        work, hosts = self.work, self.hosts
        first_busy = next(rank for rank, operations in enumerate(work.ranks) if operations)
        parts = {
            host: Part(
                job=self.name,
                hosts=hosts,
                rank=rank,
                operations=work.ranks[rank],
                steps=self.steps,
                pace=self.pace,
                seed=self.seed,
                holds_tensors=work.holds_tensors,
                announces_steps=rank == first_busy,
                incoming={},
                outgoing={},
            )
            for rank, host in enumerate(hosts)
        }
        for (source, target), volume in zip(self.pairs(), work.volumes.values(), strict=True):
            parts[source].outgoing[target] = parts[target].incoming[source] = volume
        return parts


class Straggler(Spec):
    host: Word
    factor: float = Field(ge=1, lt=inf)  # by which its computing takes longer
    steps: tuple[Whole, ...] | None = None

    @field_validator("steps", mode="before")
    @classmethod
    def _one_or_more(cls, steps: Any) -> Any:
        return steps if isinstance(steps, list | tuple) else [steps]


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long graph is millions of objects that stay alive. Looking for garbage among them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class JobTraffic(Traffic):
    """A subclass declares its keys as fields, and adds one step's operations to a graph in `build`."""

    is_job = True
    default_steps: ClassVar[int] = 1

    hosts: Words | None = None
    steps: Whole | None = Field(None, ge=1, le=MAX_STEPS)
    jitter: Fraction | None = None
    stragglers: tuple[Straggler, ...] | None = None

    @field_validator("stragglers", mode="before")
    @classmethod
    def _one_or_more(cls, stragglers: Any) -> Any:
        return [stragglers] if isinstance(stragglers, dict) else stragglers

    def build(self, graph: Graph, rng: Random) -> None:
        """`graph.ranks` has an item for each host. Draw only from `rng`."""
        raise InputError(f"{self.pattern} must define build.")

    def rank_count(self) -> int | None:
        """If that is fixed, and does not follow from `hosts`."""
        return None

    def alike(self, ranks: int) -> int:
        """How many ranks in a row do the same, each in its own groups. Then `build` adds only `graph.leaders`."""
        return 1

    def outline(self, work: Work) -> Outline:
        return Outline(compute_s=work.compute_s, overlap=True)

    @property
    def step_count(self) -> int:
        return self.steps or self.default_steps

    def members(self, fabric: Fabric) -> list[str]:
        hosts, ranks = named_hosts(fabric, self.hosts), self.rank_count()
        is_listed = self.hosts not in (None, ("all",))
        if ranks is not None and (len(hosts) < ranks or (is_listed and len(hosts) > ranks)):
            fix = f"List {ranks:,}." if is_listed else "Use a larger topology."
            raise PlacedError(("hosts",), f"the job has {ranks:,} ranks, for {len(hosts):,} hosts. {fix}")
        return hosts[:ranks]

    @collector_paused()
    def job(self, fabric: Fabric, seed: int) -> JobSpec:
        assert self.name is not None
        hosts, seed = tuple(self.members(fabric)), self.own_seed(seed)
        work, pattern = self._work(len(hosts), fabric.topology.mtu, seed), short_name(self.pattern)
        pace = self.pace(hosts, work.compute_s > 0, seed)
        return JobSpec(self.name, pattern, hosts, self.step_count, seed, self.outline(work), pace, work)

    def own_seed(self, seed: int) -> int:
        return Random(f"{seed} {self.name}").getrandbits(32)

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        return self.job(fabric, seed).pairs()

    @cached_property
    def _built(self) -> dict[str, Work]:
        """A long graph is built only once. Copies of the entry share this, and may have other keys."""
        return {}

    def _work(self, ranks: int, mtu: int, seed: int) -> Work:
        key = repr((self.model_dump(), ranks, mtu, seed))
        if key not in self._built:
            with below("pattern") if is_plugin(self.pattern) else below():
                work = Work.of(self.graph(ranks, seed), mtu)
            check_count(len(work.volumes))
            if (messages := self.step_count * sum(v.messages for v in work.volumes.values())) > MAX_MESSAGES:
                raise PlacedError(
                    ("steps",), f"that makes {messages:,} messages. The limit is {MAX_MESSAGES:,}."
                )
            self._built[key] = work
        return self._built[key]

    def graph(self, ranks: int, seed: int, alike: int = 1) -> Graph:
        graph = Graph(ranks, alike)
        try:
            self.build(graph, Random(seed))
        except InputError:
            raise
        except Exception as error:
            if (failure := describe_failure(error)) is None:
                raise
            raise InputError(failure) from None
        return graph

    def pace(self, hosts: Sequence[str], computes: bool, seed: int, steps: int | None = None) -> Pace:
        steps = steps or self.step_count
        if (self.jitter or self.stragglers) and not computes:
            key = "jitter" if self.jitter else "stragglers"
            raise PlacedError((key,), "this stretches computing, and the job has none. Give it `compute`.")
        slowed = []
        for index, each in enumerate(self.stragglers or ()):
            with below("stragglers", index):
                if each.host not in hosts:
                    raise PlacedError(("host",), f"{each.host} is not in this job. Name one like {hosts[0]}.")
                if each.steps == () or not all(1 <= step <= steps for step in each.steps or ()):
                    raise PlacedError(("steps",), f"list steps from 1 to {steps}.")
            when = None if each.steps is None else frozenset(each.steps)
            slowed.append(Slowed(hosts.index(each.host), each.factor, when))
        return Pace(seed, self.jitter or 0.0, tuple(slowed))
