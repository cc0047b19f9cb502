"""A queue pair that belongs to a program."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from mrclab.hosts import wire
from mrclab.hosts.programs.protocol import Status
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion, Write
from mrclab.results.events import FlowStarted, QueuePairClosed, QueuePairOpened

if TYPE_CHECKING:
    from mrclab.hosts.agent import Agent, QpReport

_REFUSALS = {
    wire.NAK_REMOTE_ACCESS: Status.ACCESS_REFUSED,
    wire.NAK_INVALID_REQUEST: Status.REQUEST_REFUSED,
    wire.NAK_REMOTE_OPERATION: Status.NO_RECEIVE,
    wire.NAK_NOT_READY: Status.NO_RECEIVE,
}


def flow_name(source: Endpoint, target: Endpoint) -> str:
    """Each direction is a flow of its own. Both hosts can work out its name."""
    return f"verbs/{source.host}-{target.host}/{source.qpn}"


class End:
    """Once its program has closed it, it stays until the peer closes too: that may have missed our last ACK."""

    def __init__(
        self,
        agent: "Agent",
        program: str,
        local: Endpoint,
        remote: Endpoint,
        deliver: Callable[[int, Completion, Status], None],
    ) -> None:
        self._nic, self._deliver = agent.nic, deliver
        agent.connect(local, remote, flow_name(local, remote), agent.program_transports.get(program, 0))
        self.qp = qp = agent.qps[local.qpn]
        if remote.host not in agent.nic.fabric.agentless:  # which may use one QPN again and again
            qp.inbound_flow = flow_name(remote, local)
        qp.on_completion = self._on_completion
        self.has_written = False
        self.written_bytes = 0  # that the peer has acknowledged
        self._is_open = True
        self._done_s = 0.0  # when its latest write completed
        self._error: str | None = None  # of its first write to fail
        self._peer_gone: str | None = None
        self._peer_had_failed = False
        agent.ends[local.qpn] = self
        self._nic.record(
            QueuePairOpened(agent.now, local.host, qp.flow, program, local.qpn, remote.host, remote.qpn)
        )

    def write(self, write: Write, now: float) -> None:
        if self._peer_gone:
            self.qp.fail(self._peer_gone, now)
        elif not self.has_written:
            self.has_written = True
            self._nic.record(FlowStarted(now, self._nic.name, self.qp.flow))
        self.qp.post(write, now)

    def receive(self, request: int, now: float) -> None:
        self.qp.post_receive(request, now)
        self._flush_receives()

    def on_peer_closed(self, closed: QueuePairClosed, now: float) -> None:
        """Writes that are under way may yet complete, unless the peer left in the middle of its own."""
        self._peer_gone = f"the program on {self.qp.remote.host} has closed its queue pair, or ended"
        self._peer_had_failed = closed.had_failed
        if closed.abruptly:
            self.qp.fail(self._peer_gone, now)
        self._flush_receives()

    def _flush_receives(self) -> None:
        """Only after our writes: the news of those may still be on its way, and it says more."""
        while self._peer_gone and self.qp.receives and not self.qp.send_queue.unfinished:
            flushed = Completion("receive", self.qp.receives.popleft(), 0, None, self._peer_gone)
            self._on_completion(flushed, 0.0)

    def _on_completion(self, completion: Completion, now: float) -> None:
        if not self._is_open:
            return
        if completion.error and self._peer_gone and not self._peer_had_failed and not self._error:
            completion = completion._replace(error=self._peer_gone)  # its memory went with it
        status = Status.DONE if completion.error is None else Status.FLUSHED
        if completion.kind == "write" and self._error is None:
            self._done_s = now
            self.written_bytes += completion.size if completion.error is None else 0
            if completion.error not in (None, self._peer_gone):
                self._error = completion.error
                status = _REFUSALS.get(self.qp.syndrome, Status.NO_ANSWER)
        self._deliver(self.qp.local.qpn, completion, status)
        if completion.error is None:
            self._flush_receives()

    def close(self, now: float) -> None:
        qp, self._is_open = self.qp, False
        abruptly = bool(qp.send_queue.unfinished)
        if abruptly:
            self._done_s = now
            qp.stop()
            qp.send_queue.flush("closed")
        idle_s, had_failed = now - self._done_s, qp.error is not None
        self._nic.record(
            QueuePairClosed(
                now, self._nic.name, qp.flow, qp.local.qpn, idle_s, self._error, abruptly, had_failed
            )
        )


# For the lab, which takes the part of a connection manager


def tell_peer_closed(agent: "Agent", qpn: int, closed: QueuePairClosed) -> None:
    agent.ends[qpn].on_peer_closed(closed, agent.now)


def report(agent: "Agent", qpn: int) -> "QpReport":
    agent.qps[qpn].sample(agent.now)
    return agent.report(qpn)


def written_bytes(agent: "Agent", qpn: int) -> int:
    return agent.ends[qpn].written_bytes


def release(agent: "Agent", qpn: int) -> None:
    del agent.ends[qpn]
    agent.disconnect(qpn)
