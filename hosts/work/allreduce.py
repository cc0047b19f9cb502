"""Ring all-reduce on real numbers, and the training loop round it."""

from functools import lru_cache
from itertools import pairwise
from random import Random

import numpy as np
from numpy.typing import NDArray

from mrclab.hosts.memory import Buffer, Region
from mrclab.hosts.nic import Nic
from mrclab.hosts.work.rank import Program, Rank
from mrclab.workloads.job import JobSpec

Tensor = NDArray[np.float32]

FLOAT_BYTES = 4
SLICES = 4  # of each chunk, so that one travels while the next is still arriving
MIN_SLICE_PACKETS = 16
BUCKETS = 4  # with overlap, gradients become ready in this many parts
_VARIETY = 1 << 16


@lru_cache(maxsize=2)
def _numbers(seed: int, length: int) -> Tensor:
    return np.random.default_rng(seed).random(length + _VARIETY, dtype=np.float32)


def gradient(job: JobSpec, rank: int, step: int) -> Tensor:
    length = job.size // FLOAT_BYTES
    start = Random(f"{rank} {step}").randrange(_VARIETY)
    return _numbers(job.seed, length)[start : start + length]


@lru_cache(maxsize=2)
def expected_sum(job: JobSpec, step: int) -> Tensor:
    total = np.zeros(job.size // FLOAT_BYTES, np.float64)
    for rank in range(len(job.hosts)):
        total += gradient(job, rank, step)
    return total.astype(np.float32)


def _split(start: int, end: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(start + (end - start) * part // parts for part in range(parts + 1)))


class AllReduce(Rank):
    """Memory holds the tensor, then as much again where partial sums arrive."""

    def __init__(self, nic: Nic, job: JobSpec) -> None:
        super().__init__(nic, job)
        self.length = job.size // FLOAT_BYTES
        self.memory = Buffer(2 * FLOAT_BYTES * self.length)
        self.tensor, self.arrivals = np.split(np.frombuffer(self.memory.data, np.float32), 2)
        self.left = job.hosts[self.rank - 1]
        self.right = job.hosts[(self.rank + 1) % len(job.hosts)]
        self.right_so_far = True

    def region_for(self, sender: str) -> Region:
        return self.memory

    def step(self, step: int) -> Program:
        job, began_s = self.job, self.now
        self.tensor[:] = gradient(job, self.rank, step)
        buckets = _split(0, self.length, BUCKETS if job.overlap else 1)
        for done, bucket in enumerate(buckets, 1):
            yield from self.until(began_s + job.compute_s * done / len(buckets))
            yield from self.ring(*bucket)
        # The ring adds in another order than numpy does, so the last bits may differ.
        error = np.abs(self.tensor - expected_sum(job, step)).max()
        self.right_so_far &= bool(error <= 1e-6 * len(job.hosts) ** 1.5)

    def ring(self, start: int, end: int) -> Program:
        """Each chunk goes once round the ring gathering its sum, then once more to hand it out."""
        hosts = len(self.job.hosts)
        packets = (end - start) * FLOAT_BYTES // hosts // self.nic.fabric.topology.mtu
        slices = max(1, min(SLICES, packets // MIN_SLICE_PACKETS))
        chunks = [_split(*chunk, slices) for chunk in _split(start, end, hosts)]
        summing_rounds = hosts - 1

        for low, high in chunks[self.rank]:
            self.pass_on(low, high, is_final=False)
        for round_ in range(1, 2 * summing_rounds + 1):
            for low, high in chunks[(self.rank - round_) % hosts]:
                yield from self.receive(self.left)
                if round_ <= summing_rounds:
                    self.tensor[low:high] += self.arrivals[low:high]
                if round_ < 2 * summing_rounds:
                    self.pass_on(low, high, is_final=round_ >= summing_rounds)

    def pass_on(self, low: int, high: int, is_final: bool) -> None:
        target = low if is_final else self.length + low
        self.send(
            self.right, self.memory, low * FLOAT_BYTES, (high - low) * FLOAT_BYTES, target * FLOAT_BYTES
        )

    def verified(self) -> bool:
        return self.right_so_far
