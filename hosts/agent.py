"""One host. An engine gives it frames and the time, and sends the frames that it gives back."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple, Protocol

from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.hosts.local import LocalPort, LocalQueuePair
from mrclab.hosts.memory import Pattern, Region, RemoteRegion
from mrclab.hosts.nic import Nic, Outgoing
from mrclab.hosts.programs.end import End
from mrclab.hosts.programs.service import Service
from mrclab.hosts.sorting import Sorter
from mrclab.hosts.transfer import Transfer
from mrclab.hosts.transport import Endpoint, PathStatus, QueuePair, Stats, Transport, transport_class
from mrclab.hosts.verbs import Write
from mrclab.hosts.wire import Malformed
from mrclab.hosts.work.rank import Rank
from mrclab.results.events import Event, PortChanged
from mrclab.spec.transport import TransportSpec

FIRST_QPN = 0x100


class Interceptor(Protocol):
    """Takes its own probes out of the arriving frames, so that it works beside any transport."""

    done: bool

    def take(self, frame: bytes) -> bool: ...


class QpReport(NamedTuple):
    stats: Stats
    paths: list[PathStatus]
    error: str | None


class Agent:
    def __init__(
        self,
        fabric: Fabric,
        name: str,
        transport: TransportSpec,
        seed: int,
        real_time: bool,
        others: Sequence[TransportSpec] = (),
    ) -> None:
        self.nic = Nic(fabric, name, seed, real_time)
        self.transports = [transport_class(spec)(self.nic, spec) for spec in (transport, *others)]
        for each in self.transports:
            if getattr(each, "nic", None) is None:
                raise _mistake(each, "__init__ must call super().__init__(nic, spec)")
        self.transport = self.transports[0]
        self.program_transports: dict[str, int] = {}  # by program, if it is not the first
        self._sorter = Sorter(self.transports) if others else None
        self._owners: dict[int, Transport] = {}  # by QPN. A queue pair within the node has none
        self.local = LocalPort(self.nic) if fabric.has_local_links else None
        self.now = 0.0  # the engine sets this before it runs one of the lab's requests
        self.qps: dict[int, QueuePair] = {}
        self._next_qpn = FIRST_QPN
        self.interceptors: list[Interceptor] = []
        self.ranks: dict[str, Rank] = {}  # by job
        self.services: list[Service] = []  # one for each real program
        self.ends: dict[int, End] = {}  # their queue pairs, by QPN

    # For the engine

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        try:
            if not (self.interceptors and self._is_intercepted(frame)):
                transport = self._sorter.owner(frame) if self._sorter else self.transport
                transport.receive(frame, plane, now)
        except Malformed as problem:
            self.nic.counters[problem.args[0]] += 1

    def _is_intercepted(self, frame: bytes) -> bool:
        self.interceptors = [each for each in self.interceptors if not each.done]
        return sum(each.take(frame) for each in self.interceptors) > 0

    def poll(self, now: float) -> list[Outgoing]:
        """Run what is due, and take the frames to send. Call after each of the other methods."""
        nic = self.nic
        if nic.deadline <= now:
            nic.run(now)
        frames, nic.outbox = nic.outbox, []
        return frames

    @property
    def deadline(self) -> float:
        return self.nic.deadline

    def take_events(self) -> list[Event]:
        events, self.nic.events = self.nic.events, []
        return events

    def set_carrier(self, plane: int, up: bool, now: float) -> None:
        if up != self.nic.is_up(plane):
            self.nic.set_carrier(plane, up, now)
            self.nic.record(PortChanged(now, self.nic.name, plane, up))
            for transport in self.transports:
                transport.port_changed(plane, up, now)

    def set_rate(self, plane: int, rate_bps: float) -> None:
        self.nic.set_rate(plane, rate_bps, self.now)

    # For the lab. Jobs, health checks and traces have functions of their own, which take the agent.

    def register(self, region: Region) -> RemoteRegion:
        return self.nic.memory.register(region)

    def deregister(self, key: int) -> None:
        self.nic.memory.deregister(key)

    def read(self, key: int, offset: int, size: int) -> bytes:
        return self.nic.memory.region(key).read(offset, size)

    def store(self, key: int, offset: int, data: bytes) -> None:
        self.nic.memory.region(key).write(offset, data)

    def holds_pattern(self, key: int, size: int) -> bool:
        region = self.nic.memory.region(key)
        return isinstance(region, Pattern) and region.holds(size)

    def new_endpoint(self, transport: int = 0) -> Endpoint:
        """Here and below, a transport goes by its place in `transports`."""
        self._next_qpn += 1
        return Endpoint(self.nic.name, self._next_qpn, self.transports[transport].first_psn())

    def reserve_qpns(self, count: int) -> range:
        self._next_qpn += count
        return range(self._next_qpn - count + 1, self._next_qpn + 1)

    def choose_transport(self, program: str, transport: int) -> None:
        self.program_transports[program] = transport

    def connect(self, local: Endpoint, remote: Endpoint, flow: str, transport: int = 0) -> None:
        if self.local and self.nic.fabric.is_local(local.host, remote.host):
            self.qps[local.qpn] = self.local.connect(local, remote, flow, self.now)
            return
        owner = self._owners[local.qpn] = self.transports[transport]
        qp = owner.connect(local, remote, flow, self.now)
        if not (isinstance(qp, QueuePair) and getattr(qp, "stats", None)):
            raise _mistake(owner, "connect must return a QueuePair, whose __init__ calls super().__init__")
        self.qps[local.qpn] = qp

    def start_transfer(self, qpn: int, transfer: Transfer, at_s: float = -inf) -> None:
        def start(now: float) -> None:
            if qpn in self.qps:
                transfer.start(self.qps[qpn], now)

        self.nic.call_at(max(at_s, self.now), start)

    def post_write(
        self,
        qpn: int,
        request: int,
        local_key: int,
        offset: int,
        size: int,
        address: int,
        key: int,
        immediate: int | None,
    ) -> None:
        source = self.nic.memory.region(local_key)
        self.qps[qpn].post(Write(source, offset, size, address, key, immediate, request), self.now)

    def post_receive(self, qpn: int, request: int) -> None:
        self.qps[qpn].post_receive(request, self.now)

    def report(self, qpn: int) -> QpReport:
        if qpn not in self.qps:
            raise InputError("this queue pair is closed. Connect again.")
        qp = self.qps[qpn]
        stats = replace(qp.stats, bytes_per_plane=list(qp.stats.bytes_per_plane))
        paths = qp.paths()
        if not (isinstance(paths, list) and all(isinstance(path, PathStatus) for path in paths[:1])):
            raise _mistake(self._owners[qpn], "a queue pair's paths must return a list of PathStatus")
        return QpReport(stats, paths, qp.error)

    def disconnect(self, qpn: int) -> QpReport:
        report = self.report(qpn)
        qp = self.qps.pop(qpn)
        qp.is_disconnected = True
        qp.sample(self.now)
        if self.local and isinstance(qp, LocalQueuePair):
            self.local.disconnect(qpn)
        else:
            self._owners.pop(qpn).disconnect(qpn)
        # So that its user's memory goes now, and not at some later collection.
        qp.on_completion = lambda *_: None
        return report

    def set_unreachable(self, plane: int, hosts: frozenset[str]) -> None:
        for transport in self.transports:
            transport.routes_changed(plane, hosts, self.now)

    def deny(self, nodes: tuple[str, ...], denied: bool) -> None:
        for transport in self.transports:  # so that all obey, or none
            transport.check_denials(transport.spec)
        for transport in self.transports:
            transport.deny(nodes, denied, self.now)

    def counters(self) -> dict[str, int]:
        """Frames that were thrown away, by reason."""
        return dict(self.nic.counters)


def _mistake(transport: Transport, rule: str) -> MrclabError:
    return MrclabError(f"in the transport {type(transport).__name__}, {rule}.")
