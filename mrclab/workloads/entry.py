"""An experiment's `traffic` entries, and the flows or the job that each stands for."""

from collections import Counter
from itertools import pairwise, permutations
from random import Random
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Name, Spec, Whole, Word, Words, below, one_of
from mrclab.inputs.units import Size, Time
from mrclab.workloads.matrix import Matrix, parse_matrix

MAX_TRANSFER_BYTES = 2**40
MAX_JOB_MESSAGE_BYTES = 2**30
MAX_TENSOR_BYTES = 2**32  # over all hosts: an all-reduce holds real numbers, twice
MAX_FLOWS = 100_000
START_UNITS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}

# The keys that each pattern requires, and those that it allows besides `name` and `at`.
_AMOUNT = ("size", "duration", "connections")
_STEPS = ("hosts", "steps", "compute")
PATTERN_KEYS = {
    "write": (("from", "to"), _AMOUNT),
    "incast": (("to",), ("from", *_AMOUNT)),
    "permutation": ((), ("hosts", *_AMOUNT)),
    "alltoall": (("size",), _STEPS),
    "allreduce": (("size",), ("hosts", "steps")),
    "pipeline": (("size",), (*_STEPS, "microbatches")),
    "training": (("size",), (*_STEPS, "overlap")),
    "matrix": ((), ("file", "matrix", "hosts", "start_unit")),
}
RINGS = ("allreduce", "training")
JOBS = (*RINGS, "alltoall", "pipeline")


class Pair(NamedTuple):
    source: str
    target: str


class JobSpec(NamedTuple):
    """What each host is told of a job."""

    name: str
    pattern: str
    hosts: tuple[str, ...]
    size: int
    steps: int
    compute_s: float
    overlap: bool
    microbatches: int
    seed: int

    @property
    def pair_bytes(self) -> int:
        """What one host sends to one of its peers in a step."""
        hosts = len(self.hosts)
        if self.pattern in RINGS:
            return 2 * self.size * (hosts - 1) // hosts
        return self.size * self.microbatches if self.pattern == "pipeline" else max(self.size // hosts, 1)

    def pairs(self) -> list[Pair]:
        hosts = self.hosts
        if self.pattern in RINGS:
            return [Pair(*pair) for pair in pairwise((*hosts, hosts[0]))]
        if self.pattern == "pipeline":
            return [Pair(*pair) for order in (hosts, hosts[::-1]) for pair in pairwise(order)]
        return [Pair(*pair) for pair in permutations(hosts, 2)]


class Traffic(Spec):
    pattern: Word = "write"
    name: Name | None = None
    at: Time = 0.0
    sources: Words | None = Field(None, alias="from")
    target: Word | None = Field(None, alias="to")
    hosts: Words | None = None
    size: Size | None = None
    duration: Time | None = None
    connections: Whole | None = Field(None, ge=1, le=MAX_FLOWS)
    steps: Whole | None = Field(None, ge=1, le=1_000_000)
    compute: Time | None = None
    overlap: bool | None = None
    microbatches: Whole | None = Field(None, ge=1, le=1024)
    file: str | None = None  # read, and replaced by `matrix`, as the experiment is loaded
    matrix: str | None = None
    start_unit: Word | None = None

    @model_validator(mode="after")
    def _fits_pattern(self) -> Self:
        one_of(self.pattern, PATTERN_KEYS, "pattern", ("pattern",))
        required, allowed = PATTERN_KEYS[self.pattern]
        self.check_keys(f"pattern {self.pattern}", required, ("pattern", "name", "at", *allowed))
        if self.pattern == "matrix":
            one_of(self.start_unit or "ps", START_UNITS, "unit", ("start_unit",))
            if self.matrix is None:
                raise PlacedError(("file",), "name the connection-matrix file.")
            return self
        if (self.size is None) == (self.duration is None):
            raise PlacedError(("size",), "give either a size, like 16MiB, or a duration, like 5s.")
        if self.size is not None and not 1 <= self.size <= MAX_TRANSFER_BYTES:
            raise PlacedError(("size",), "a transfer is from 1 byte to 1TiB.")
        if self.is_job and (self.size or 0) > MAX_JOB_MESSAGE_BYTES:
            raise PlacedError(("size",), "a job's size is at most 1GiB. Use more steps.")
        if self.pattern in RINGS and (self.size or 0) % 4:
            raise PlacedError(("size",), "a tensor holds 4-byte numbers. Make it a multiple of 4.")
        if self.duration == 0:
            raise PlacedError(("duration",), "it must be more than zero.")
        if self.pattern == "write" and len(self.sources or ()) != 1:
            raise PlacedError(("from",), "a write has one sender. For several, use pattern: incast.")
        return self

    @property
    def is_job(self) -> bool:
        return self.pattern in JOBS

    @property
    def step_count(self) -> int:
        return self.steps or (10 if self.pattern == "training" else 1)

    def parsed_matrix(self) -> Matrix:
        with below("matrix"):
            return parse_matrix(self.matrix or "", "matrix")

    def members(self, fabric: Fabric) -> list[str]:
        """The hosts that send, checked against the fabric."""
        names = self._named_hosts(fabric)
        flows = len(names) * (len(names) - 1 if self.pattern == "alltoall" else self.connections or 1)
        if flows > MAX_FLOWS:
            raise PlacedError((), f"that makes {flows:,} connections. The limit is {MAX_FLOWS:,}.")
        if self.pattern in RINGS and len(names) * (self.size or 0) > MAX_TENSOR_BYTES:
            raise PlacedError(
                ("size",), f"{len(names)} such tensors are over the limit of 4GiB together. Use less."
            )
        if self.pattern == "matrix":
            for transfer in self.parsed_matrix().transfers:
                if (node := max(transfer.source, transfer.target)) >= len(names):
                    place = f"line {transfer.line} of the matrix"
                    raise PlacedError(
                        ("file",), f"{place}: node {node} needs {node + 1} hosts. Use a larger topology."
                    )
        return names

    def _named_hosts(self, fabric: Fabric) -> list[str]:
        if self.target is not None:
            with below("to"):
                fabric.host(self.target)
        key, names = ("from", self.sources) if self.target is not None else ("hosts", self.hosts)
        if names is None or names == ("all",):
            return [host for host in fabric.hosts if host != self.target]
        counts = Counter(names)
        for index, name in enumerate(names):
            place = (key, index) if len(names) > 1 else (key,)
            with below(*place):
                fabric.host(name)
            if name == self.target:
                raise PlacedError(place, f"{name} cannot write to itself. Choose another host.")
            if counts[name] > 1:
                raise PlacedError(place, f"{name} is listed twice. Keep one.")
        if len(names) < (1 if self.target else 2):
            raise PlacedError((key,), f"that is too few hosts for pattern {self.pattern}. Add one.")
        return list(names)

    def job(self, fabric: Fabric, seed: int) -> JobSpec:
        assert self.name is not None and self.size is not None
        return JobSpec(
            self.name,
            self.pattern,
            tuple(self.members(fabric)),
            self.size,
            self.step_count,
            self.compute or 0.0,
            bool(self.overlap),
            self.microbatches or 4,
            Random(f"{seed} {self.name}").getrandbits(32),
        )

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        """One per connection. They depend on the seed and the entry's name alone, so every variant gets the same."""
        if self.is_job:
            return self.job(fabric, seed).pairs()
        members = self.members(fabric)
        if self.pattern == "matrix":
            return [
                Pair(members[each.source], members[each.target]) for each in self.parsed_matrix().transfers
            ]
        if self.target is not None:
            return [Pair(source, self.target) for source in members] * (self.connections or 1)
        rng = Random(f"{seed} {self.name}")
        while True:
            pairs = list(map(Pair, members, rng.sample(members, len(members))))
            if all(source != target for source, target in pairs):
                return pairs * (self.connections or 1)
