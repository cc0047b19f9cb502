"""Data going one way between two hosts, from connecting to checking the receiver's memory."""

from collections.abc import Callable
from dataclasses import asdict
from math import inf
from random import Random

from mrclab.hosts.agent import Agent, QpReport
from mrclab.hosts.memory import Pattern, WatchedPattern, watched_offsets
from mrclab.hosts.transfer import PacedTransfer, Transfer
from mrclab.hosts.transport import Endpoint, PathStatus
from mrclab.results.events import (
    Event,
    FlowDone,
    FlowEnded,
    FlowPlanned,
    FlowStarted,
    Placed,
    Placement,
    Warned,
)
from mrclab.results.figures import flow_result
from mrclab.results.result import FlowResult
from mrclab.runs.session import Session
from mrclab.workloads.entry import Pair

STREAM_BYTES = 2**46  # more than any stream can send
MISCOUNTED = "sizes and goodputs are wrong: the transport must call count_placed once for each payload."
RECEIVERS_COUNTS = ("out_of_order", "duplicates", "bytes_per_plane")


def connect(session: Session, pair: Pair, name: str, transport: int = 0) -> tuple[Endpoint, Endpoint]:
    """Set-up is out of band: the lab carries each end's numbers to the other."""
    engine = session.engine
    local, remote = (engine.call(host, Agent.new_endpoint, transport) for host in pair)
    engine.call(pair.target, Agent.connect, remote, local, name, transport)
    engine.call(pair.source, Agent.connect, local, remote, name, transport)
    return local, remote


class Connection:
    """What the log calls a flow. A job has many; a `Flow` is one with a transfer of its own."""

    def __init__(
        self,
        session: Session,
        name: str,
        group: str,
        pair: Pair,
        ends: tuple[Endpoint, Endpoint] | None = None,
    ) -> None:
        """`ends` is for one that its hosts have connected themselves."""
        self.name = name
        self.group = group
        self.source, self.target = pair
        self.is_local = session.fabric.is_local(*pair)
        self.start_s = 0.0
        self._asked_bytes: int | None = None
        self.rate_bps: float | None = None  # if it is held to one
        self.placed_bytes = 0  # as last reported by the receiver
        self.result: FlowResult | None = None  # once it has ended
        self._session = session
        self._final_paths: list[PathStatus] = []
        self.local, self.remote = ends or connect(
            session, pair, name, session.transport_numbers.get(group, 0)
        )
        session.listeners[name] = self._on_event

    @property
    def done(self) -> bool:
        return self.result is not None

    def paths(self) -> list[PathStatus]:
        """The sender's view of each path: now, or when the flow ended."""
        with self._session.engine.lock:
            if self.done:
                return self._final_paths
            return self._session.engine.call(self.source, Agent.report, self.local.qpn).paths

    def announce(self, at_s: float, size: int | None = None) -> None:
        self.start_s, self._asked_bytes = at_s, size
        self._session.record(
            FlowPlanned(
                self._session.now(),
                *self._identity(),
                at_s,
                size,
                local=self.is_local or None,
                transport=self._session.transport_label(self.group),
                rate_bps=self.rate_bps,
            )
        )

    def close(self, end_s: float, error: str | None, verified: bool) -> None:
        engine = self._session.engine
        del self._session.listeners[self.name]
        sender = engine.call(self.source, Agent.disconnect, self.local.qpn)
        receiver = engine.call(self.target, Agent.disconnect, self.remote.qpn)
        self.finish(sender, receiver, end_s, error, verified and error is None)

    def finish(
        self, sender: QpReport, receiver: QpReport, end_s: float, error: str | None, verified: bool | None
    ) -> None:
        self._session.listeners.pop(self.name, None)
        self._final_paths = sender.paths
        counts = asdict(sender.stats) | {key: getattr(receiver.stats, key) for key in RECEIVERS_COUNTS}
        counts["local_bytes"] = receiver.stats.local_bytes if self.is_local else None
        event = FlowEnded(
            self._session.now(),
            *self._identity(),
            start_s=self.start_s,
            end_s=max(end_s, self.start_s),
            link_rate_bps=self._session.fabric.port_rate_bps(self.source),
            rate_bps=self.rate_bps,
            error=error,
            verified=verified,
            **counts,
            packets_per_ev=[path.packets for path in sender.paths],
        )
        self.result = flow_result(self._session.record(event), self._asked_bytes)

    def _identity(self) -> tuple[str, str, str, str]:
        return self.name, self.group, self.source, self.target

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Placed):
            self.placed_bytes = event.bytes


class Flow(Connection):
    def __init__(
        self,
        session: Session,
        name: str,
        group: str,
        pair: Pair,
        size: int | None,
        duration_s: float | None,
        rate_bps: float | None = None,
    ) -> None:
        # The first flow on the fabric, or the first since it was idle.
        self._watched = not session.listeners and not session.fabric.is_local(*pair)
        super().__init__(session, name, group, pair)
        self.size = size
        self.duration_s = duration_s
        self.rate_bps = rate_bps
        self.on_end: Callable[[], None] | None = None
        seed = Random(f"{session.seed} {name}").getrandbits(32)
        memory = (WatchedPattern if self._watched else Pattern)(size or STREAM_BYTES, seed)
        self._region = session.engine.call(self.target, Agent.register, memory)
        self._transfer = (
            PacedTransfer(self._region, seed, duration_s, rate_bps=rate_bps)
            if rate_bps
            else Transfer(self._region, seed, duration_s)
        )

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        if self.done:
            return 1.0
        if self.size:
            return self.placed_bytes / self.size
        return min(max(self._session.now() - self.start_s, 0) / (self.duration_s or inf), 1.0)

    def start(self, at_s: float) -> None:
        self.announce(at_s, self.size)
        engine_s = self._session.origin_s + at_s
        self._session.engine.call(self.source, Agent.start_transfer, self.local.qpn, self._transfer, engine_s)

    def wait(self) -> FlowResult:
        """Let the fabric run until the flow has completed or failed."""
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def stop(self, reason: str = "stopped") -> None:
        with self._session.engine.lock:
            if not self.done:
                self._end(self._session.now(), 0, reason)

    def _on_event(self, event: Event) -> None:
        super()._on_event(event)
        if isinstance(event, FlowStarted):
            self.start_s = event.t
        elif isinstance(event, FlowDone):
            self._end(event.t, event.bytes, event.error)
            if self.on_end:
                self.on_end()

    def _end(self, end_s: float, completed_bytes: int, error: str | None) -> None:
        engine = self._session.engine
        if self._watched:
            offsets = engine.call(self.target, watched_offsets, self._region.key)
            self._session.record(Placement(self._session.now(), self.name, offsets))
        self.close(
            end_s, error, engine.call(self.target, Agent.holds_pattern, self._region.key, completed_bytes)
        )
        engine.call(self.target, Agent.deregister, self._region.key)
        if self.result and self.result.verified and self.result.bytes != completed_bytes:
            self._session.record(Warned(self._session.now(), MISCOUNTED))
