"""MetaRoCE as a host sees it: queue pairs, and the sorting of arriving packets among them."""

from typing import Any, ClassVar

from mrclab.fabric.graph import Fabric
from mrclab.hosts.metaroce import packets
from mrclab.hosts.metaroce.captured import MetaRoceReader
from mrclab.hosts.metaroce.ports import Ports
from mrclab.hosts.metaroce.requester import Requester
from mrclab.hosts.metaroce.responder import Responder
from mrclab.hosts.metaroce.settings import Settings, Tuning, read_settings
from mrclab.hosts.nic import Nic
from mrclab.hosts.rivals import in_force, passed_over
from mrclab.hosts.transport import Endpoint, PathStatus, QueuePair, Transport
from mrclab.hosts.wire import Malformed
from mrclab.spec.transport import TransportSpec


class MetaRoceQueuePair(QueuePair):
    def __init__(self, transport: "MetaRoce", local: Endpoint, remote: Endpoint, flow: str) -> None:
        super().__init__(transport.nic, local, remote, flow)
        self.transport = transport
        self.peer_address = self.nic.fabric.hosts[remote.host].address.packed
        self.framer = transport.framer_to(self.peer_address)
        self.tuning = transport.tuning_for(remote.host)
        self.responder = Responder(self, self.framer, transport.ports, self.tuning, transport.senders)
        self.requester: Requester | None = None  # made on the first write: many ends only receive

    def start_sending(self, now: float) -> None:
        if self.requester is None:
            self.requester = Requester(self, self.framer, self.transport.ports, self.tuning)
        self.requester.start(now)

    def stop(self) -> None:
        self.transport.senders.discard(self.local.qpn)
        if self.requester:
            self.requester.stopped = True

    def paths(self) -> list[PathStatus]:
        """One for each flow, by its entropy. A host cannot know which switches ECMP picks for it."""
        statuses = []
        for flow in self.requester.flows.values() if self.requester else ():
            state = "bad" if flow.timeouts else "good" if flow.window else "spare"
            statuses.append(PathStatus(flow.entropy, (), state, flow.packets, flow.losses))
        return statuses

    def gauges(self) -> dict[str, Any]:
        if self.requester is None:
            return {}
        window = self.requester.window
        return {"cwnd": window.packets * window.tuning.packet_bits // 8, "rtt_s": round(window.rtt_s, 9)}


class MetaRoce(Transport):
    default_udp_port = packets.UDP_PORT
    frame_reader = MetaRoceReader()
    mark_last_hop: ClassVar[bool] = True  # with no trimming, marks are the only warning of a full queue

    def __init__(self, nic: Nic, spec: TransportSpec) -> None:
        super().__init__(nic, spec)
        self.settings = read_settings(spec)
        self.ports = Ports(nic)
        self.senders: set[int] = set()
        self.qps: dict[int, MetaRoceQueuePair] = {}
        self._udp_port = self.settings.udp_port
        self._framers: dict[bytes, packets.Framer] = {}
        self._tunings: dict[float, Tuning] = {}

    @classmethod
    def check(cls, spec: TransportSpec, fabric: Fabric) -> None:
        read_settings(spec)

    @classmethod
    def describe(cls, spec: TransportSpec, fabric: Fabric) -> dict[str, Any]:
        return in_force(read_settings(spec))

    @classmethod
    def ignored(cls, spec: TransportSpec, fabric: Fabric) -> list[str]:
        return passed_over(Settings, spec, fabric, about_marks="beta")

    def tuning_for(self, peer: str) -> Tuning:
        rtt_s = self.nic.usual_rtt_s(peer)
        if rtt_s not in self._tunings:
            self._tunings[rtt_s] = Tuning(self.nic, self.settings, rtt_s)
        return self._tunings[rtt_s]

    def first_psn(self) -> int:
        """There are no PSNs. As in verbs, the field carries the first MSN."""
        drawn = super().first_psn() & packets.MASK
        return drawn if self.settings.first_msn is None else self.settings.first_msn

    def framer_to(self, address: bytes) -> packets.Framer:
        if address not in self._framers:
            planes, udp_port = len(self.nic.fabric.planes), self.settings.udp_port
            dscps = self.nic.fabric.topology.dscp
            self._framers[address] = packets.Framer(self.nic.address, address, planes, udp_port, dscps)
        return self._framers[address]

    def connect(self, local: Endpoint, remote: Endpoint, flow: str, now: float) -> QueuePair:
        qp = self.qps[local.qpn] = MetaRoceQueuePair(self, local, remote, flow)
        return qp

    def disconnect(self, qpn: int) -> None:
        self.qps.pop(qpn).stop()

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        arrival = packets.parse(frame, self.nic.address, self._udp_port)
        if arrival is None:
            return
        header = arrival.header
        qp = self.qps.get(header.qpn)
        if qp is None or arrival.source != qp.peer_address or header.source_qpn != qp.remote.qpn:
            raise Malformed("unknown_qp")
        if isinstance(header, packets.Data):
            qp.responder.on_write(header, arrival, plane, now)
        elif isinstance(header, packets.Unsupported):
            qp.responder.on_unsupported(header, arrival.entropy, plane, now)
        elif qp.requester is None or qp.error is not None:
            raise Malformed("unexpected_answer")
        else:
            qp.requester.on_ack(header, arrival.rest, plane, now)

    def port_changed(self, plane: int, up: bool, now: float) -> None:
        self.ports.refresh()
        self.nic.wake(self.ports.by_plane[plane])
        for qp in self.qps.values():
            if qp.requester and qp.error is None:
                qp.requester.ports_changed(now)
