"""One host. An engine gives it frames and the time, and sends the frames that it gives back."""

from dataclasses import replace
from math import inf
from pkgutil import resolve_name
from typing import NamedTuple, cast

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.health import ProbePlan
from mrclab.hosts import trace
from mrclab.hosts.health import Prober
from mrclab.hosts.jobs.rank import Rank
from mrclab.hosts.memory import Pattern, Region, RemoteRegion
from mrclab.hosts.nic import Nic, Outgoing
from mrclab.hosts.transfer import Transfer
from mrclab.hosts.transport import Endpoint, PathStatus, QueuePair, Stats, transport_class
from mrclab.hosts.verbs import Write
from mrclab.hosts.wire import Malformed
from mrclab.results.events import Event
from mrclab.spec.transport import TransportSpec
from mrclab.workloads.entry import JobSpec

FIRST_QPN = 0x100

# Imported when first used: a host that only writes needs no numpy.
RANKS = {
    "allreduce": "mrclab.hosts.jobs.allreduce:AllReduce",
    "training": "mrclab.hosts.jobs.allreduce:AllReduce",
    "alltoall": "mrclab.hosts.jobs.exchange:AllToAll",
    "pipeline": "mrclab.hosts.jobs.exchange:Pipeline",
}


class QpReport(NamedTuple):
    stats: Stats
    paths: list[PathStatus]
    error: str | None


class Agent:
    def __init__(
        self, fabric: Fabric, name: str, transport: TransportSpec, seed: int, real_time: bool
    ) -> None:
        self.nic = Nic(fabric, name, seed, real_time)
        self.transport = transport_class(transport)(self.nic, transport)
        self.now = 0.0  # the engine sets this before it runs one of the lab's requests
        self.qps: dict[int, QueuePair] = {}
        self._next_qpn = FIRST_QPN
        self._probers: list[Prober | trace.Catcher] = []
        self._catchers: dict[int, trace.Catcher] = {}
        self._jobs: dict[str, tuple[Rank, dict[str, RemoteRegion]]] = {}

    # For the engine

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        try:
            if not (self._probers and self._is_own_probe(frame)):
                self.transport.receive(frame, plane, now)
        except Malformed as problem:
            self.nic.counters[problem.args[0]] += 1

    def _is_own_probe(self, frame: bytes) -> bool:
        self._probers = [prober for prober in self._probers if not prober.done]
        return sum(prober.take(frame) for prober in self._probers) > 0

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
            self.nic.log(now, "port", plane=plane, up=up)
            self.transport.port_changed(plane, up, now)

    def set_rate(self, plane: int, rate_bps: float) -> None:
        self.nic.set_rate(plane, rate_bps, self.now)

    # For the lab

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

    def new_endpoint(self) -> Endpoint:
        self._next_qpn += 1
        return Endpoint(self.nic.name, self._next_qpn, self.transport.first_psn())

    def connect(self, local: Endpoint, remote: Endpoint, flow: str) -> None:
        self.qps[local.qpn] = self.transport.connect(local, remote, flow, self.now)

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

    def join_job(self, job: JobSpec, incoming: list[int]) -> dict[str, RemoteRegion]:
        """Returns, for the peer of each of these queue pairs, where it may write."""
        rank = cast("type[Rank]", resolve_name(RANKS[job.pattern]))(self.nic, job)
        qps = [self.qps[qpn] for qpn in incoming]
        rank.listen(qps)
        regions = {qp.remote.host: self.register(rank.region_for(qp.remote.host)) for qp in qps}
        self._jobs[job.name] = rank, regions
        return regions

    def wire_job(self, name: str, outgoing: dict[int, RemoteRegion]) -> None:
        self._jobs[name][0].attach([(self.qps[qpn], region) for qpn, region in outgoing.items()])

    def start_job(self, name: str, at_s: float) -> None:
        self.nic.call_at(max(at_s, self.now), self._jobs[name][0].start)

    def leave_job(self, name: str) -> None:
        rank, regions = self._jobs.pop(name)
        rank.stop()
        for region in regions.values():
            self.deregister(region.key)

    def report(self, qpn: int) -> QpReport:
        if qpn not in self.qps:
            raise InputError("this queue pair is closed. Connect again.")
        qp = self.qps[qpn]
        stats = replace(qp.stats, bytes_per_plane=list(qp.stats.bytes_per_plane))
        return QpReport(stats, qp.paths(), qp.error)

    def disconnect(self, qpn: int) -> QpReport:
        report = self.report(qpn)
        qp = self.qps.pop(qpn)
        qp.sample(self.now)
        self.transport.disconnect(qpn)
        qp.on_completion = lambda *_: (
            None
        )  # so that its user's memory goes now, and not at some later collection
        return report

    def probe(self, plan: ProbePlan) -> None:
        self._probers.append(prober := Prober(self.nic, plan))
        self.nic.call_at(self.now, prober.send_next)

    def send_trace(self, number: int, target: str, ev: int, source_routed: bool, udp_port: int) -> bool:
        return trace.send(self.nic, number, target, ev, source_routed, udp_port, self.now)

    def await_trace(self, number: int, udp_port: int) -> None:
        self._catchers[number] = trace.Catcher(self.nic, number, udp_port)
        self._probers.append(self._catchers[number])

    def trace_verdict(self, number: int, last: bool) -> str | None:
        catcher = self._catchers.pop(number) if last else self._catchers[number]
        catcher.done = last
        return catcher.verdict

    def deny(self, nodes: tuple[str, ...], denied: bool) -> None:
        self.transport.deny(nodes, denied, self.now)

    def counters(self) -> dict[str, int]:
        """Frames that were thrown away, by reason."""
        return dict(self.nic.counters)
