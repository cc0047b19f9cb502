"""RoCEv2 as a host sees it: connections, and the sorting of arriving packets among their RC QPs."""

from itertools import cycle
from typing import Any

from mrclab.fabric.graph import Fabric
from mrclab.fabric.pfc import Pfc, pause_s
from mrclab.fabric.topology import Topology
from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.hosts.rivals import in_force, own_settings, passed_over
from mrclab.hosts.roce import packets
from mrclab.hosts.roce.captured import RoceReader
from mrclab.hosts.roce.port import Port
from mrclab.hosts.roce.queuepair import RoceQueuePair
from mrclab.hosts.roce.settings import Limits, Settings, deep_buffers, read_settings, switch_settings
from mrclab.hosts.roce.timer import AckTimer
from mrclab.hosts.transport import Endpoint, QueuePair, Transport
from mrclab.spec.transport import TransportSpec


class Roce(Transport):
    mark_last_hop = True
    needs_routing = True
    default_udp_port = wire.UDP_PORT
    frame_reader = RoceReader()

    def __init__(self, nic: Nic, spec: TransportSpec) -> None:
        super().__init__(nic, spec)
        self.settings = read_settings(spec, nic.fabric)
        self.limits = Limits.of(nic, self.settings, spec.convergence)
        self.ports = [Port(nic, plane) for plane in nic.fabric.planes]
        self.connections: dict[int, RoceQueuePair] = {}  # by the number of the first RC QP
        self._parser = wire.Parser(nic.address, self.settings.udp_port, nic.fabric.topology.dscp)
        self._timers: dict[str, AckTimer] = {}  # by peer
        # QPs take the ports in turn. Each host starts at another, so that a receiver's are loaded evenly too.
        first = (nic.fabric.hosts[nic.name].usid - 1) * self.settings.qps % len(self.ports)
        self._next_ports = cycle(self.ports[first:] + self.ports[:first])

    @classmethod
    def check(cls, spec: TransportSpec, fabric: Fabric) -> None:
        read_settings(spec, fabric)

    @classmethod
    def describe(cls, spec: TransportSpec, fabric: Fabric) -> dict[str, Any]:
        return in_force(read_settings(spec, fabric))

    @classmethod
    def ignored(cls, spec: TransportSpec, fabric: Fabric) -> list[str]:
        sentences = passed_over(Settings, spec, fabric, about_marks="dcqcn")
        settings = read_settings(spec, fabric)
        if settings.pfc:
            sentences += [
                f"roce ignores topology.{key}: with PFC the ports share one buffer. Set params.pfc.buffer."
                for key in ("queue_limit", "buffer")
                if getattr(fabric.topology, key) is not None
            ]
        if not settings.dcqcn:
            sentences += [
                f"roce ignores topology.{key}: with dcqcn off, marks slow nothing down."
                for key in ("ecn_min", "ecn_max", "ecn_chance")
                if getattr(fabric.topology, key) is not None
            ]
        return sentences

    @classmethod
    def tune(cls, topology: Topology) -> Topology:
        return deep_buffers(topology)

    @classmethod
    def tune_for(cls, spec: TransportSpec, topology: Topology) -> Topology:
        return cls.tune(switch_settings(topology, own_settings(Settings, spec)))

    @classmethod
    def pfc(cls, spec: TransportSpec, fabric: Fabric) -> Pfc | None:
        pfc = read_settings(spec, fabric).pfc
        return pfc if isinstance(pfc, Pfc) else Pfc() if pfc else None

    def first_psn(self) -> int:
        drawn = super().first_psn()
        return drawn if self.settings.first_psn is None else self.settings.first_psn

    def connect(self, local: Endpoint, remote: Endpoint, flow: str, now: float) -> QueuePair:
        if remote.host not in self._timers:
            self._timers[remote.host] = AckTimer(self.nic, remote.host, self.settings.ack_timeout)
        timer = self._timers[remote.host]
        qp = RoceQueuePair(
            self.nic, local, remote, flow, self.settings, self.limits, timer, self._next_ports, self.ports
        )
        self.connections[packets.rc_qpn(local.qpn, 0)] = qp
        return qp

    def disconnect(self, qpn: int) -> None:
        self.connections.pop(packets.rc_qpn(qpn, 0)).stop()

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        packet = self._parser.parse(frame)
        if packet is None:
            rate_bps = self.nic.fabric.host_link(self.nic.name, plane).rate_bps
            if self.settings.pfc and (seconds := pause_s(frame, rate_bps)) is not None:
                self.ports[plane - 1].pause(seconds, now)
            return
        if packet.trimmed:
            raise wire.Malformed("bad_icrc")  # the codec lets these by unchecked, for MRC
        index = packet.qpn % packets.MAX_QPS
        qp = self.connections.get(packet.qpn - index)
        if qp is None or packet.source != qp.address or index >= len(qp.responders):
            raise wire.Malformed("unknown_qp")
        if packet.opcode not in (packets.ACK, packets.CNP):
            qp.responders[index].on_request(packet, plane, now)
        elif not qp.requesters or qp.stopped:
            raise wire.Malformed("unexpected_answer")
        elif packet.opcode == packets.ACK:
            qp.requesters[index].on_ack(packet, now)
        else:
            qp.requesters[index].on_cnp(now)

    def port_changed(self, plane: int, up: bool, now: float) -> None:
        for qp in self.connections.values():
            qp.follow_carriers(now)

    def routes_changed(self, plane: int, unreachable: frozenset[str], now: float) -> None:
        self.ports[plane - 1].unreachable = unreachable
        for qp in self.connections.values():
            qp.follow_carriers(now)
