"""What the lab asks of a host that takes part in a job."""

from pkgutil import resolve_name

from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.work.rank import Rank
from mrclab.workloads.job import JobSpec


def join(agent: Agent, job: JobSpec, incoming: list[int]) -> dict[str, RemoteRegion]:
    """Returns, for the peer of each of these queue pairs, where it may write."""
    rank: Rank = resolve_name(job.kind.rank)(agent.nic, job)
    qps = [agent.qps[qpn] for qpn in incoming]
    rank.listen(qps)
    agent.ranks[job.name] = rank
    return {qp.remote.host: agent.register(rank.region_for(qp.remote.host)) for qp in qps}


def attach(agent: Agent, name: str, outgoing: dict[int, RemoteRegion]) -> None:
    agent.ranks[name].attach([(agent.qps[qpn], region) for qpn, region in outgoing.items()])


def start(agent: Agent, name: str, at_s: float) -> None:
    agent.nic.call_at(max(at_s, agent.now), agent.ranks[name].start)


def leave(agent: Agent, name: str, regions: dict[str, RemoteRegion]) -> None:
    """`regions` is what `join` gave."""
    agent.ranks.pop(name).stop()
    for region in regions.values():
        agent.deregister(region.key)
