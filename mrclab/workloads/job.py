"""Workloads that go in steps, in which each host waits for what the others send."""

from collections.abc import Callable
from pkgutil import resolve_name
from random import Random
from typing import Any, ClassVar, NamedTuple, cast

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Whole, Words
from mrclab.inputs.units import Size
from mrclab.workloads.entry import Pair, Traffic, check_count, check_size, named_hosts
from mrclab.workloads.patterns import PATTERNS

MAX_JOB_MESSAGE_BYTES = 2**30

Hops = Callable[[int], list[float]]  # from a frame's size to its time one way, for each of a job's pairs


class JobSpec(NamedTuple):
    """What each host is told of a job."""

    name: str
    pattern: str
    hosts: tuple[str, ...]
    size: int
    steps: int
    compute_s: float = 0.0
    overlap: bool = False
    microbatches: int = 4
    seed: int = 0

    @property
    def kind(self) -> type["JobTraffic"]:
        return cast(type[JobTraffic], resolve_name(PATTERNS[self.pattern]))

    @property
    def pair_bytes(self) -> int:
        return self.kind.pair_bytes(self)

    def pairs(self) -> list[Pair]:
        return self.kind.pairs_of(self.hosts)


class JobTraffic(Traffic):
    """The class methods are given a JobSpec, since a run's figures are worked out from its log alone."""

    is_job = True
    word: ClassVar[str]  # its name in PATTERNS
    rank: ClassVar[str]  # the class that does one host's part, imported only where it runs
    default_steps: ClassVar[int] = 1
    holds_tensors: ClassVar[bool] = False  # whether its data is real numbers, in memory

    hosts: Words | None = None
    size: Size
    steps: Whole | None = Field(None, ge=1, le=1_000_000)

    def check_values(self) -> None:
        check_size(self.size)
        if self.size > MAX_JOB_MESSAGE_BYTES:
            raise PlacedError(("size",), "a job's size is at most 1GiB. Use more steps.")

    @property
    def step_count(self) -> int:
        return self.steps or self.default_steps

    def members(self, fabric: Fabric) -> list[str]:
        hosts = named_hosts(fabric, self.hosts)
        check_count(len(hosts))
        return hosts

    def settings(self) -> dict[str, Any]:
        """The fields of its JobSpec that only some jobs have."""
        return {}

    def job(self, fabric: Fabric, seed: int) -> JobSpec:
        assert self.name is not None
        hosts, seed = tuple(self.members(fabric)), Random(f"{seed} {self.name}").getrandbits(32)
        return JobSpec(self.name, self.word, hosts, self.size, self.step_count, seed=seed, **self.settings())

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        return self.job(fabric, seed).pairs()

    @classmethod
    def pairs_of(cls, hosts: tuple[str, ...]) -> list[Pair]:
        raise NotImplementedError

    @classmethod
    def pair_bytes(cls, job: JobSpec) -> int:
        """What one host sends to one of its peers in a step."""
        raise NotImplementedError

    @classmethod
    def pair_messages(cls, job: JobSpec) -> int:
        """In how many messages."""
        return 1

    @classmethod
    def bus_bytes(cls, job: JobSpec) -> int:
        """What one host sends in a step, as NCCL's tests count it."""
        return job.pair_bytes

    @classmethod
    def silent_s(cls, job: JobSpec) -> float:
        """The part of a step in which no host communicates."""
        return 0.0 if job.overlap else job.compute_s

    @classmethod
    def chain_s(cls, job: JobSpec, fabric: Fabric, hops_s: Hops, header_bytes: int) -> float:
        """The computing and the messages in one step that can only happen one after another."""
        return job.compute_s
