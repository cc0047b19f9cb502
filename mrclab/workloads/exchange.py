"""Jobs that pass test data between hosts: all-to-all, and a pipeline."""

from itertools import pairwise, permutations
from typing import Any

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.schema import Whole
from mrclab.inputs.units import Time
from mrclab.workloads.entry import Pair, check_count
from mrclab.workloads.job import Hops, JobSpec, JobTraffic


class AllToAll(JobTraffic):
    word = "alltoall"
    rank = "mrclab.hosts.work.exchange:AllToAll"

    compute: Time | None = None

    def members(self, fabric: Fabric) -> list[str]:
        hosts = super().members(fabric)
        check_count(len(hosts) * (len(hosts) - 1))
        return hosts

    def settings(self) -> dict[str, Any]:
        return {"compute_s": self.compute or 0.0}

    @classmethod
    def pairs_of(cls, hosts: tuple[str, ...]) -> list[Pair]:
        return [Pair(*pair) for pair in permutations(hosts, 2)]

    @classmethod
    def pair_bytes(cls, job: JobSpec) -> int:
        return max(job.size // len(job.hosts), 1)

    @classmethod
    def bus_bytes(cls, job: JobSpec) -> int:
        return job.pair_bytes * (len(job.hosts) - 1)


class Pipeline(JobTraffic):
    word = "pipeline"
    rank = "mrclab.hosts.work.exchange:Pipeline"

    compute: Time | None = None
    microbatches: Whole | None = Field(None, ge=1, le=1024)

    def settings(self) -> dict[str, Any]:
        return {"compute_s": self.compute or 0.0, "microbatches": self.microbatches or 4}

    @classmethod
    def pairs_of(cls, hosts: tuple[str, ...]) -> list[Pair]:
        return [Pair(*pair) for order in (hosts, hosts[::-1]) for pair in pairwise(order)]

    @classmethod
    def pair_bytes(cls, job: JobSpec) -> int:
        return job.size * job.microbatches

    @classmethod
    def pair_messages(cls, job: JobSpec) -> int:
        return job.microbatches

    @classmethod
    def silent_s(cls, job: JobSpec) -> float:
        """Some stage is always sending while others compute."""
        return 0.0

    @classmethod
    def chain_s(cls, job: JobSpec, fabric: Fabric, hops_s: Hops, header_bytes: int) -> float:
        sending_s = 8 * job.size / fabric.host_rate_bps(job.hosts[0])
        times_s = [sending_s + hop_s for hop_s in hops_s(0)]
        followers_s = (job.microbatches - 1) * max(job.compute_s, sending_s)
        return 2 * (len(job.hosts) * job.compute_s + followers_s) + sum(times_s)
