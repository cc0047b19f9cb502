"""The connections that programs make for themselves. Each direction that carries data becomes a flow.

As a connection manager does, this also tells each end when the other has closed. A connection to an
agentless host is no flow, since only one of its ends can be asked what happened.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mrclab.hosts.agent import QpReport
from mrclab.hosts.programs import end
from mrclab.hosts.transport import Endpoint, Stats
from mrclab.results.events import Event, FlowStarted, QueuePairClosed, QueuePairOpened
from mrclab.runs.flow import Connection
from mrclab.runs.foreign import record_counts
from mrclab.runs.session import Session
from mrclab.workloads.entry import Pair


@dataclass
class _End:
    opened: QueuePairOpened
    flow: Connection | None = None  # of its own writes
    closed: QueuePairClosed | None = None
    is_released: bool = False  # its agent has forgotten it


class Switchboard:
    def __init__(self, session: Session, on_flow: Callable[[Connection], None]) -> None:
        self._session, self._on_flow = session, on_flow
        self._ends: dict[tuple[str, int], _End] = {}  # by host and QPN
        self._by_flow: dict[str, _End] = {}
        self._foreign: dict[str, QueuePairOpened] = {}  # by flow, until they close
        session.observers.append(self._on_event)

    @property
    def is_busy(self) -> bool:
        return any(each.flow for each in self._by_flow.values())

    def are_closed(self, program: str) -> bool:
        still_open = [*(each.opened for each in self._by_flow.values()), *self._foreign.values()]
        return all(opened.program != program for opened in still_open)

    def stop(self) -> None:
        """End the flows of programs that are still running."""
        for each in self._by_flow.values():
            self._end_flow(each, self._session.now(), "stopped")
        for opened in self._foreign.values():
            self._count_foreign(opened)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, QueuePairOpened) and event.peer in self._session.fabric.agentless:
            self._foreign[event.flow] = event
        elif isinstance(event, QueuePairClosed) and event.flow in self._foreign:
            # It is never released: its peer may have missed our last ACK, and will not say when it is done.
            self._count_foreign(self._foreign.pop(event.flow))
        elif isinstance(event, QueuePairOpened):
            self._ends[event.host, event.qpn] = self._by_flow[event.flow] = opened = _End(event)
            if (peer := self._peer_of(opened)) and peer.closed:
                self._session.engine.call(event.host, end.tell_peer_closed, event.qpn, peer.closed)
        elif isinstance(event, FlowStarted) and event.flow in self._by_flow:
            self._start_flow(self._by_flow[event.flow], event.t)
        elif isinstance(event, QueuePairClosed):
            self._on_closed(self._by_flow.pop(event.flow), event)

    def _count_foreign(self, opened: QueuePairOpened) -> None:
        ends = Endpoint(opened.host, opened.qpn, 0), Endpoint(opened.peer, opened.peer_qpn, 0)
        written_bytes = self._session.engine.call(opened.host, end.written_bytes, opened.qpn)
        record_counts(self._session, opened.flow, *ends, written_bytes)

    def _peer_of(self, near: _End) -> _End | None:
        """None unless it is connected to this end in turn."""
        far = self._ends.get((near.opened.peer, near.opened.peer_qpn))
        is_mutual = far and (far.opened.peer, far.opened.peer_qpn) == (near.opened.host, near.opened.qpn)
        return far if is_mutual else None

    def _start_flow(self, near: _End, at_s: float) -> None:
        opened = near.opened
        ends = Endpoint(opened.host, opened.qpn, 0), Endpoint(opened.peer, opened.peer_qpn, 0)
        near.flow = Connection(
            self._session, opened.flow, opened.program, Pair(opened.host, opened.peer), ends
        )
        near.flow.announce(at_s)
        self._on_flow(near.flow)

    def _end_flow(self, near: _End, end_s: float, error: str | None) -> None:
        if near.flow and not near.flow.done:
            near.flow.finish(
                self._report(near), self._report(self._peer_of(near)), end_s, error, verified=None
            )

    def _report(self, which: _End | None) -> QpReport:
        if which is None or which.is_released:  # so nothing arrived
            return QpReport(Stats(bytes_per_plane=[0] * len(self._session.fabric.planes)), [], None)
        return self._session.engine.call(which.opened.host, end.report, which.opened.qpn)

    def _on_closed(self, near: _End, event: QueuePairClosed) -> None:
        call, far = self._session.engine.call, self._peer_of(near)
        near.closed = event
        self._end_flow(near, event.t - event.idle_s, event.error)
        if far and not far.closed:
            call(far.opened.host, end.tell_peer_closed, far.opened.qpn, event)
            return
        for each in (near, far):
            if each and not each.is_released:
                each.is_released = True
                call(each.opened.host, end.release, each.opened.qpn)
