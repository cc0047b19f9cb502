"""A ring all-reduce, alone or as the end of each training step."""

from itertools import pairwise
from typing import Any

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Time
from mrclab.workloads.entry import Pair
from mrclab.workloads.job import Hops, JobSpec, JobTraffic

MAX_TENSOR_BYTES = 2**32  # over all hosts: an all-reduce holds real numbers, twice
OVERLAP_BUCKETS = 4


class AllReduce(JobTraffic):
    word = "allreduce"
    rank = "mrclab.hosts.work.allreduce:AllReduce"
    holds_tensors = True

    def check_values(self) -> None:
        super().check_values()
        if self.size % 4:
            raise PlacedError(("size",), "a tensor holds 4-byte numbers. Make it a multiple of 4.")

    def members(self, fabric: Fabric) -> list[str]:
        hosts = super().members(fabric)
        if len(hosts) * self.size > MAX_TENSOR_BYTES:
            raise PlacedError(
                ("size",), f"{len(hosts)} such tensors are over the limit of 4GiB together. Use less."
            )
        return hosts

    @classmethod
    def pairs_of(cls, hosts: tuple[str, ...]) -> list[Pair]:
        return [Pair(*pair) for pair in pairwise((*hosts, hosts[0]))]

    @classmethod
    def pair_bytes(cls, job: JobSpec) -> int:
        return 2 * job.size * (len(job.hosts) - 1) // len(job.hosts)

    @classmethod
    def pair_messages(cls, job: JobSpec) -> int:
        return 2 * (len(job.hosts) - 1) * (OVERLAP_BUCKETS if job.overlap else 1)

    @classmethod
    def chain_s(cls, job: JobSpec, fabric: Fabric, hops_s: Hops, header_bytes: int) -> float:
        """Twice round the ring, but for two hops."""
        # With overlap, the part of the tensor that is ready last may be of any size.
        payload_bytes = 0 if job.overlap else min(job.size // len(job.hosts), fabric.topology.mtu)
        times_s = sorted(hops_s(header_bytes + payload_bytes))
        return job.compute_s + 2 * sum(times_s) - sum(times_s[-2:])


class Training(AllReduce):
    word = "training"
    default_steps = 10

    compute: Time | None = None
    overlap: bool | None = None

    def settings(self) -> dict[str, Any]:
        return {"compute_s": self.compute or 0.0, "overlap": bool(self.overlap)}
