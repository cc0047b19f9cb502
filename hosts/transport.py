"""The interface of a transport: frames and the time in; frames, events and timers out, through the Nic."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.pfc import Pfc
from mrclab.fabric.topology import Topology
from mrclab.hosts.captured import FrameReader
from mrclab.hosts.nic import Nic, check_loggable
from mrclab.hosts.verbs import Completion, SendQueue, Write
from mrclab.inputs.plugins import abstract_methods, is_plugin, load_class
from mrclab.inputs.schema import below
from mrclab.results.events import Completed, PacketsSent, Placed, QueuePairFailed
from mrclab.spec.transport import TransportSpec

TRANSPORTS = {
    "mrc": "mrclab.hosts.mrc.transport:Mrc",
    "roce": "mrclab.hosts.roce.transport:Roce",
    "metaroce": "mrclab.hosts.metaroce.transport:MetaRoce",
}
SAMPLE_RTTS = 2  # how often a busy queue pair logs its progress


class Endpoint(NamedTuple):
    """What the two ends tell each other, out of band, to connect."""

    host: str
    qpn: int
    first_psn: int


@dataclass(slots=True)
class Stats:
    # As requester
    packets: int = 0  # data packets sent, retransmissions included
    retransmits: int = 0
    trims: int = 0
    marks: int = 0
    losses: int = 0
    timeouts: int = 0
    evictions: int = 0
    restorations: int = 0
    probes: int = 0
    # As responder
    out_of_order: int = 0  # packets that arrived before one with a lower PSN
    duplicates: int = 0
    bytes_per_plane: list[int] = field(default_factory=list)
    local_bytes: int = 0  # from a GPU of the same node, and so in no plane


class PathStatus(NamedTuple):
    ev: int
    switches: tuple[str, ...]
    state: str  # good, skip, bad, denied, or spare
    packets: int
    losses: int


def _refuse_if_abstract(cls: type) -> None:
    if missing := abstract_methods(cls):
        raise TypeError(
            f"Can't instantiate abstract class {cls.__name__}: it must define {', '.join(missing)}"
        )


class QueuePair:
    """One end of a connection. It is the requester of its own writes and the responder to its peer's."""

    def __init__(self, nic: Nic, local: Endpoint, remote: Endpoint, flow: str) -> None:
        _refuse_if_abstract(type(self))
        self.nic = nic
        self.local = local
        self.remote = remote
        self.flow = flow  # its name in the event log
        self.inbound_flow = flow  # that of what it receives
        self.send_queue = SendQueue(nic.fabric.topology.mtu)
        self.receives: deque[int] = deque()  # ids, one for each immediate value that may arrive
        self.stats = Stats(bytes_per_plane=[0] * len(nic.fabric.planes))
        self.error: str | None = None
        self.syndrome = 0  # of the NAK that caused it, if one did
        self.on_completion: Callable[[Completion, float], None] = self._log_completion
        self.on_all_sent: Callable[[float], None] | None = None  # the moment to post more
        self.is_disconnected = False
        self.sampling = False
        self._sampled_bytes = 0
        self._sampled_packets = 0

    @abstractmethod
    def start_sending(self, now: float) -> None:
        """The send queue has new work."""

    @abstractmethod
    def stop(self) -> None:
        """Send nothing more."""

    def paths(self) -> list[PathStatus]:
        return []

    def gauges(self) -> dict[str, Any]:
        """What to log of the sender's state, such as its window."""
        return {}

    def post(self, write: Write, now: float) -> None:
        self.send_queue.post(write)
        if self.error is None:
            self.start_sending(now)
        else:
            self._flush(self.error, now)

    def post_receive(self, request: int, now: float) -> None:
        self.receives.append(request)
        if self.error is not None:
            self._flush(self.error, now)

    def fail(self, error: str, now: float, syndrome: int = 0) -> None:
        """Enter the error state: every unfinished request completes with the cause."""
        if self.error is None:
            self.error, self.syndrome = error, syndrome
            self.stop()
            self.nic.record(QueuePairFailed(now, self.nic.name, self.flow, error))
            self._flush(error, now)

    def _flush(self, error: str, now: float) -> None:
        for completion in self.send_queue.flush(error):
            self.on_completion(completion, now)
        while self.receives:
            self.on_completion(Completion("receive", self.receives.popleft(), 0, None, error), now)

    def _log_completion(self, completion: Completion, now: float) -> None:
        self.nic.record(Completed(now, self.nic.name, self.flow, self.local.qpn, *completion))

    def next_packet(self, now: float) -> tuple[Write, int, int]:
        """Cut it from the send queue, which must be `ready`: its write, its offset in that, and its length."""
        packet = self.send_queue.cut()
        if not self.send_queue.unsent and self.on_all_sent:
            self.on_all_sent(now)
        return packet

    def count_sent(self, now: float) -> None:
        """Call for each data packet, resent ones included."""
        self.stats.packets += 1
        if not self.sampling:
            self.start_sampling(now)

    def count_placed(self, length: int, plane: int, now: float) -> None:
        """Call for each payload that goes into memory. Goodput is made of these."""
        self.stats.bytes_per_plane[plane - 1] += length
        if not self.sampling:
            self.start_sampling(now)

    def start_sampling(self, now: float) -> None:
        self.sampling = True
        self.nic.call_at(now + SAMPLE_RTTS * self.nic.base_rtt_s, self.sample)

    def sample(self, now: float) -> None:
        self.sampling = False
        stats = self.stats
        if (placed := sum(stats.bytes_per_plane) + stats.local_bytes) != self._sampled_bytes:
            self._sampled_bytes = placed
            self.nic.record(
                Placed(now, self.nic.name, self.inbound_flow, placed, list(stats.bytes_per_plane))
            )
        if stats.packets != self._sampled_packets:
            gauges = self.gauges()
            if not self._sampled_packets:
                check_loggable(gauges, f"{type(self).__name__}.gauges()", PacketsSent(now, "", "").data)
            self._sampled_packets = stats.packets
            counts = stats.packets, stats.retransmits, stats.trims, stats.marks, stats.probes
            self.nic.record(PacketsSent(now, self.nic.name, self.flow, *counts, extra=gauges))


class Transport:
    """One per host. Choose it in an experiment by name, or as `file.py:Class`."""

    mark_last_hop: ClassVar[bool] = False  # whether it wants ECN marks from the last switch too
    needs_routing: ClassVar[bool] = False  # whether it relies on the switches to route round a failure
    default_udp_port: ClassVar[int | None] = None  # for an agentless host to be told
    frame_reader: ClassVar[FrameReader | None] = None  # for `mrclab decode`

    def __init__(self, nic: Nic, spec: TransportSpec) -> None:
        _refuse_if_abstract(type(self))
        self.nic = nic
        self.spec = spec

    @classmethod
    def check(cls, spec: TransportSpec, fabric: Fabric) -> None:
        """Raise PlacedError if the settings are wrong. Runs before anything boots."""

    @classmethod
    def ignored(cls, spec: TransportSpec, fabric: Fabric) -> list[str]:
        """A sentence for each setting that was given and will have no effect. Runs after `check`."""
        return []

    @classmethod
    def describe(cls, spec: TransportSpec, fabric: Fabric) -> dict[str, Any]:
        """The settings to print beside a comparison: those that were given, and any defaults that matter."""
        return {key: name for key, name in spec.classes().items() if key != "name"} | spec.params

    @classmethod
    def tune(cls, topology: Topology) -> Topology:
        """The queue settings that it is deployed with, wherever the user has left them open."""
        return topology

    @classmethod
    def nic_latency_s(cls, spec: TransportSpec) -> float:
        """The time through its NIC, for a topology that gives no `nic_latency`."""
        return 0.0

    @classmethod
    def tune_for(cls, spec: TransportSpec, topology: Topology) -> Topology:
        """The same, for a transport whose queues depend on its parameters."""
        return cls.tune(topology)

    @classmethod
    def pfc(cls, spec: TransportSpec, fabric: Fabric) -> Pfc | None:
        """The switches' buffers, if it wants PFC. It must then obey the pause frames that it receives."""
        return None

    @classmethod
    def is_source_routed(cls, spec: TransportSpec) -> bool:
        """Whether an EV names one of the fabric's paths, or is only a number for the switches to hash."""
        return False

    def first_psn(self) -> int:
        return self.nic.rng.getrandbits(24)

    @abstractmethod
    def connect(self, local: Endpoint, remote: Endpoint, flow: str, now: float) -> QueuePair: ...

    @abstractmethod
    def disconnect(self, qpn: int) -> None: ...

    @abstractmethod
    def receive(self, frame: bytes, plane: int, now: float) -> None:
        """Any frame from the wire. May raise wire.Malformed, which is counted."""

    def port_changed(self, plane: int, up: bool, now: float) -> None:
        """One of this host's own ports lost or regained its carrier."""

    def routes_changed(self, plane: int, unreachable: frozenset[str], now: float) -> None:
        """Routing says that these hosts, and no others, cannot be reached in that plane."""

    def deny(self, nodes: tuple[str, ...], denied: bool, now: float) -> None:
        """An operator forbids, or allows again, every path that visits these nodes one after another."""
        self.check_denials(self.spec)

    @classmethod
    def check_denials(cls, spec: TransportSpec) -> None:
        """Raise InputError if, with these settings, no path can be denied."""
        if cls.deny is Transport.deny:
            if is_plugin(spec.name):
                raise InputError(
                    f"{cls.__name__} cannot keep off a path. Give it a `deny` method, or use mrc."
                )
            raise InputError(f"{spec.name} does not choose its paths, so none can be denied. Use mrc.")


def transport_class(spec: TransportSpec) -> type[Transport]:
    with below("name"):
        return load_class(spec.name, TRANSPORTS, Transport)
