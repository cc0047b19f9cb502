"""What the lab asks of a host that takes part in a job."""

from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.work.rank import Rank
from mrclab.results.exposed import Timeline
from mrclab.workloads.graph.work import Part


def join(agent: Agent, part: Part, incoming: list[int]) -> dict[str, RemoteRegion]:
    """Returns, for the peer of each of these queue pairs, where it may write."""
    rank = agent.ranks[part.job] = Rank(agent.nic, part)
    qps = [agent.qps[qpn] for qpn in incoming]
    rank.listen(qps)
    return {qp.remote.host: agent.register(rank.inboxes[qp.remote.host]) for qp in qps}


def attach(agent: Agent, name: str, outgoing: dict[int, RemoteRegion]) -> None:
    agent.ranks[name].attach([(agent.qps[qpn], region) for qpn, region in outgoing.items()])


def start(agent: Agent, name: str, at_s: float) -> None:
    agent.nic.call_at(max(at_s, agent.now), agent.ranks[name].start)


def leave(agent: Agent, name: str, regions: dict[str, RemoteRegion]) -> Timeline:
    """`regions` is what `join` gave."""
    rank = agent.ranks.pop(name)
    rank.stop()
    for region in regions.values():
        agent.deregister(region.key)
    return rank.schedule.timeline
