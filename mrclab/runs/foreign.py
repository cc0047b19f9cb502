"""Connections to someone else's endpoint, on an agentless host. Only our own end can be asked anything."""

from collections.abc import Sequence
from math import inf
from typing import Any

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.hosts import wire
from mrclab.hosts.agent import Agent, QpReport
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion
from mrclab.inputs.units import Duration, seconds
from mrclab.results.events import Completed, Event, ForeignCounted
from mrclab.runs.rdma import MemoryRegion, QueuePairEnd
from mrclab.runs.session import Session

LEAST_QPN = wire.ENDPOINT_QPN + 1  # InfiniBand keeps 0 and 1, and MRC the next
MOST_QPN = 2**24 - 1


def agentless_names(given: str | Sequence[str]) -> list[str]:
    """From a list, or from text like "h2,h4"."""
    parts = given if isinstance(given, list | tuple | set) else [given]
    names = " ".join(map(str, parts)).lower().replace(",", " ").split()
    if parts and not names:
        raise InputError("name a host, like h2, or leave this out.")
    return names


def foreign_endpoint(fabric: Fabric, peer: str, qpn: int | None, first_psn: int | None) -> Endpoint | None:
    """None for a peer with an agent."""
    if peer not in fabric.agentless:
        if qpn is None and first_psn is None:
            return None
        raise InputError(f"{peer} has an agent, which chooses its own QPN and PSN. Name an agentless host.")
    if qpn is None or first_psn is None:
        raise InputError(f"{peer} is agentless. Give the qpn and first_psn of the endpoint that runs there.")
    return Endpoint(
        peer, _whole("a QPN", qpn, LEAST_QPN, MOST_QPN), _whole("a PSN", first_psn, 0, wire.PSN_MASK)
    )


def _whole(what: str, number: Any, least: int, most: int) -> int:
    if not (hasattr(number, "__index__") and least <= number <= most):
        raise InputError(f"{what} is a whole number from {least} to {most:#x}, not {number!r}.")
    return int(number)


def _sampled_report(agent: Agent, qpn: int) -> QpReport:
    agent.qps[qpn].sample(agent.now)
    return agent.report(qpn)


def record_counts(session: Session, name: str, local: Endpoint, remote: Endpoint, written_bytes: int) -> None:
    stats, _, error = session.engine.call(local.host, _sampled_report, local.qpn)
    session.record(
        ForeignCounted(
            session.now(),
            name,
            host=local.host,
            peer=remote.host,
            qpn=local.qpn,
            peer_qpn=remote.qpn,
            error=error,
            received_bytes=sum(stats.bytes_per_plane),
            out_of_order=stats.out_of_order,
            duplicates=stats.duplicates,
            written_bytes=written_bytes,
            packets=stats.packets,
            retransmits=stats.retransmits,
            trims=stats.trims,
            evictions=stats.evictions,
        )
    )


class ForeignQueuePair(QueuePairEnd):
    """Our end. The other needs its `qpn` and `first_psn`."""

    def __init__(self, session: Session, name: str, host: str, remote: Endpoint) -> None:
        self._local = session.engine.call(host, Agent.new_endpoint)
        super().__init__(session, name, self._local)
        self.remote = remote
        self._completed = 0
        self._written_bytes = 0
        session.engine.call(host, Agent.connect, self._local, remote, name)
        session.listeners[name] = self._on_event

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Completed):
            self._on_completed(event)
            self._completed += 1
            if event.request == "write" and event.error is None:
                self._written_bytes += event.size

    def post_write(
        self,
        source: MemoryRegion,
        target: Sequence[int],
        size: int | None = None,
        *,
        offset: int = 0,
        target_offset: int = 0,
        immediate: int | None = None,
    ) -> int:
        """`target` is the peer's (address, key). Returns the id that the write's completion will carry."""
        if source.host != self.host:
            raise InputError(f"this queue pair writes from memory on {self.host}.")
        if not isinstance(target, list | tuple) or len(target) < 2:
            raise InputError(f"give the memory on {self.remote.host} as (address, key).")
        address, key = _whole("an address", target[0], 0, 2**64 - 1), _whole("a key", target[1], 0, 2**32 - 1)
        return self._post_write(source, offset, size, address + target_offset, key, immediate)

    def wait(self, count: int = 1, timeout: Duration | None = None) -> list[Completion]:
        """Take `count` completions. Gives fewer at the timeout or, with none, once every request has completed."""

        def done() -> bool:
            is_idle = self._closed or self._completed == self._posted
            return len(self._completions) >= count or (is_idle and timeout is None)

        self._session.wait(done, inf if timeout is None else self._session.now() + seconds(timeout))
        return self._take(count)

    def record_counts(self) -> None:
        """Put what it has counted so far in the event log."""
        if not self._closed:
            record_counts(self._session, self.name, self._local, self.remote, self._written_bytes)

    def close(self) -> None:
        """Unfinished requests are dropped. The peer is not told."""
        with self._session.engine.lock:
            if not self._closed:
                self.record_counts()
                self._closed = True
                self._session.engine.call(self.host, Agent.disconnect, self.qpn)
                del self._session.listeners[self.name]
