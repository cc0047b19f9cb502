"""MRC as a host sees it: queue pairs, and the sorting of arriving packets among them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.hosts import wire
from mrclab.hosts.congestion import CONTROLLERS, CongestionController
from mrclab.hosts.context import Context, Timer
from mrclab.hosts.mrc.captured import MrcReader
from mrclab.hosts.mrc.deployed import DeployedPathSet
from mrclab.hosts.mrc.paths import PathSet, state_name
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.mrc.requester import Requester
from mrclab.hosts.mrc.responder import Responder
from mrclab.hosts.mrc.settings import Settings
from mrclab.hosts.mrc.tuning.incast import IncastWatch
from mrclab.hosts.nic import Nic
from mrclab.hosts.policies import POLICIES, PathPolicy
from mrclab.hosts.transport import Endpoint, PathStatus, QueuePair, Transport
from mrclab.inputs.document import PlacedError
from mrclab.inputs.plugins import is_plugin, load_class
from mrclab.inputs.schema import below, one_of
from mrclab.results.events import Measured
from mrclab.spec.transport import TransportSpec

RELIABILITY_OPCODES = (wire.SACK, wire.NACK, wire.PROBE)  # their P_Key is a deployment's choice (7.5.5.3)


class MrcQueuePair(QueuePair):
    def __init__(self, transport: "Mrc", peer: Peer, local: Endpoint, remote: Endpoint, flow: str) -> None:
        super().__init__(transport.nic, local, remote, flow)
        self.transport = transport
        self.peer = peer
        self.responder = transport.responder_class(self, peer, transport.incast)
        self.requester: Requester | None = None  # made on the first write: many ends only receive

    def start_sending(self, now: float) -> None:
        if self.requester is None:
            policy, cc = self.transport.policy_class, self.transport.cc_class
            chooser, controller = policy(self._context(policy.defaults)), cc(self._context(cc.defaults))
            deployed = self.peer.settings.sprays_as_deployed
            paths = (DeployedPathSet if deployed else self.transport.paths_class)(self, self.peer, chooser)
            self.requester = self.transport.requester_class(self, self.peer, paths, controller)
            self.apply_denials(now)
            for plane in self.nic.fabric.planes:
                if not self.peer.plane_is_up(plane):
                    self.requester.set_plane(plane, False, now)
        self.requester.start(now)

    def _context(self, defaults: Mapping[str, Any]) -> Context:
        nic, fabric = self.nic, self.nic.fabric
        return Context(
            rng=nic.rng,
            params={**defaults, **self.transport.spec.params},
            record=lambda name, value, now: nic.record(
                Measured(now, nic.name, self.flow, str(name), float(value))
            ),
            rate_bps=fabric.host_rate_bps(nic.name),
            base_rtt_s=self.peer.timing.base_rtt_s,
            packet_bytes=wire.nominal_bytes(wire.WriteHeader.BYTES, fabric.topology.mtu),
            trimming=fabric.topology.trimming and self.peer.settings.trimming,
            call_at=self._call_at,
        )

    def _call_at(self, when_s: float, function: Timer) -> None:
        """A plug-in's timer, which may open the window."""

        def run(now: float) -> None:
            if self.requester and not self.requester.stopped:
                function(now)
                self.nic.wake(self.requester)

        self.nic.call_at(when_s, run)

    def plane_changed(self, plane: int, now: float) -> None:
        if (requester := self.requester) is None:
            return

        def remap(now: float) -> None:
            if not requester.stopped:
                requester.set_plane(plane, False, now)

        up = self.peer.plane_is_up(plane)
        if not up and self.peer.settings.remap_delay and isinstance(requester.paths, DeployedPathSet):
            requester.paths.remap_later(plane, remap, now)
            self.nic.offer_again(requester)
        else:
            requester.set_plane(plane, up, now)

    def apply_denials(self, now: float) -> None:
        if self.requester:
            for ev in self.requester.paths.evs:
                self.requester.paths.set_denied(ev, ev.number in self.peer.denied, now)
            self.nic.offer_again(self.requester)

    def stop(self) -> None:
        if self.requester:
            self.requester.stop()

    def paths(self) -> list[PathStatus]:
        evs = self.requester.paths.evs if self.requester else []
        return [PathStatus(ev.number, ev.path.switches, state_name(ev), ev.packets, ev.losses) for ev in evs]

    def gauges(self) -> dict[str, Any]:
        if self.requester is None:
            return {}
        return {"cwnd": round(self.requester.cc.cwnd), "rtt_s": round(self.requester.rtt_s, 9)}


class Mrc(Transport):
    # A subclass may put its own in their place.
    requester_class: ClassVar[type[Requester]] = Requester
    responder_class: ClassVar[type[Responder]] = Responder
    paths_class: ClassVar[type[PathSet]] = PathSet
    default_udp_port = wire.UDP_PORT
    frame_reader = MrcReader()

    def __init__(self, nic: Nic, spec: TransportSpec) -> None:
        super().__init__(nic, spec)
        self.settings, self.policy_class, self.cc_class = _configure(spec)
        self.incast = IncastWatch(nic)
        self.qps: dict[int, MrcQueuePair] = {}
        self.peers: dict[bytes, Peer] = {}
        self._udp_port = self.settings.udp_port
        self._dscps = nic.fabric.topology.dscp
        self._parser = wire.Parser(nic.address, self._udp_port, self._dscps)
        self._denied: list[tuple[str, ...]] = []

    @classmethod
    def check(cls, spec: TransportSpec, fabric: Fabric) -> None:
        settings, _, _ = _configure(spec)
        if settings.sprays_as_deployed and cls.paths_class is not PathSet:
            raise PlacedError(
                ("params",),
                f"{cls.__name__} has its own paths_class, which equal_planes and remap_delay would replace. "
                "Set them to false and 0s.",
            )

    @classmethod
    def nic_latency_s(cls, spec: TransportSpec) -> float:
        settings, _, _ = _configure(spec)
        return settings.nic_latency

    @classmethod
    def ignored(cls, spec: TransportSpec, fabric: Fabric) -> list[str]:
        settings, policy, cc = _configure(spec)
        reasons = {}
        if not any(map(is_plugin, spec.classes().values())):  # a user's class may read any
            for key in spec.params.keys() - {*Settings.model_fields, *policy.defaults, *cc.defaults}:
                reasons[key] = "neither its path policy nor its congestion controller takes it"
        if not settings.eviction:
            reasons |= dict.fromkeys(("probing", "probes_to_restore", "throttling"), "eviction is off")
        elif not settings.probing:
            reasons["probes_to_restore"] = "probing is off"
        if not (settings.trimming and fabric.topology.trimming):
            reasons |= dict.fromkeys(("incast_penalty", "pacing"), "nothing is trimmed")
        if fabric.topology.nic_latency not in (None, settings.nic_latency):
            reasons["nic_latency"] = "topology.nic_latency is set"
        return [
            f"mrc ignores transport.params.{key}: {reasons[key]}." for key in spec.params if key in reasons
        ]

    @classmethod
    def is_source_routed(cls, spec: TransportSpec) -> bool:
        settings, _, _ = _configure(spec)
        return settings.routing == "srv6"

    def first_psn(self) -> int:
        drawn = super().first_psn()
        return drawn if self.settings.first_psn is None else self.settings.first_psn

    def _peer(self, host: str) -> Peer:
        address = self.nic.fabric.hosts[host].address.packed
        if address not in self.peers:
            self.peers[address] = Peer(self.nic, host, self.settings, self._plane_changed)
            self._apply_denials(self.peers[address])
        return self.peers[address]

    def connect(self, local: Endpoint, remote: Endpoint, flow: str, now: float) -> QueuePair:
        peer = self._peer(remote.host)
        if self.settings.port_status and not all(map(self.nic.is_up, self.nic.fabric.planes)):
            # Once the peer, too, has had time to connect.
            self.nic.call_at(now + self.nic.jitter_s, peer.announce_ports)
        qp = self.qps[local.qpn] = MrcQueuePair(self, peer, local, remote, flow)
        return qp

    def disconnect(self, qpn: int) -> None:
        self.qps.pop(qpn).stop()

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        packet = self._parser.parse(frame)
        if packet is None:
            return
        opcode, qpn = packet.opcode, packet.qpn
        qp = self.qps.get(qpn)
        if qp is None or packet.source != qp.peer.address:
            self._receive_unconnected(packet, plane, now)
        elif not packet.in_our_partition and opcode not in RELIABILITY_OPCODES:
            raise wire.Malformed("bad_p_key")
        elif wire.WRITE_FIRST <= opcode <= wire.WRITE_ONLY_IMM:
            if not packet.trimmed:
                self.incast.on_packet(qpn)
            qp.responder.on_write(packet, plane, now)
        elif opcode == wire.PROBE:
            qp.responder.on_probe(packet, now)
        elif packet.trimmed:
            raise wire.Malformed("trimmed_control")  # it has no iCRC, so nothing in it can be trusted
        elif opcode not in (wire.SACK, wire.NACK, wire.ACK):
            qp.responder.refuse(packet, wire.NAK_INVALID_REQUEST, "unsupported_opcode", now)
        elif qp.requester is None or qp.error is not None:
            raise wire.Malformed("unexpected_answer")
        elif opcode == wire.SACK:
            qp.requester.on_sack(packet, now)
        elif opcode == wire.NACK:
            qp.requester.on_nack(packet, now)
        else:
            qp.requester.on_ack(packet, now)

    def _receive_unconnected(self, packet: wire.Packet, plane: int, now: float) -> None:
        """Endpoint operations need no connection (7.3)."""
        if packet.qpn != wire.ENDPOINT_QPN:
            raise wire.Malformed("unknown_qp")
        if packet.trimmed:
            raise wire.Malformed("trimmed_control")
        peer = self.peers.get(packet.source)
        if packet.opcode == wire.ENDPOINT_RESPONSE and peer:
            peer.on_response(packet, now)
        elif packet.opcode != wire.ENDPOINT_REQUEST:
            raise wire.Malformed("bad_endpoint_request")
        elif peer:
            peer.on_request(packet, now, plane)
        elif (host := self.nic.fabric.hosts_by_address.get(packet.source, self.nic.name)) != self.nic.name:
            self._peer(host).on_request(packet, now, plane)
        else:
            self._answer_stranger(packet, plane, now)

    def _answer_stranger(self, packet: wire.Packet, plane: int, now: float) -> None:
        """No path to it is known, so the switches must route the answer."""
        response = wire.EndpointResponse.pack(wire.EndpointRequest(packet))
        route = wire.Route(plane, self.nic.address, packet.source, None, 0, self._udp_port, self._dscps)
        frame = route.frame(
            self._dscps.control, wire.ENDPOINT_RESPONSE, wire.ENDPOINT_QPN, 0, packet.request_id, response
        )
        self.nic.send(plane, frame, now, priority=1)

    def port_changed(self, plane: int, up: bool, now: float) -> None:
        if not up:
            self.nic.keep_sending(plane, now + self.settings.remap_delay)
        for peer in self.peers.values():
            self._plane_changed(peer.host, plane, now)
            if self.settings.port_status:
                peer.announce_ports(now)

    def _plane_changed(self, host: str, plane: int, now: float) -> None:
        for qp in self.qps.values():
            if qp.remote.host == host:
                qp.plane_changed(plane, now)

    @classmethod
    def check_denials(cls, spec: TransportSpec) -> None:
        settings, _, _ = _configure(spec)
        _check_denials(settings)

    def deny(self, nodes: tuple[str, ...], denied: bool, now: float) -> None:
        _check_denials(self.settings)
        self._denied = [other for other in self._denied if other not in (nodes, nodes[::-1])]
        if denied:
            self._denied.append(nodes)
        for peer in self.peers.values():
            self._apply_denials(peer)
        for qp in self.qps.values():
            qp.apply_denials(now)

    def _apply_denials(self, peer: Peer) -> None:
        evs = set()
        for nodes in self._denied:
            for ev, path in enumerate(peer.paths):
                visited = (self.nic.name, *path.switches, peer.host)
                links = {*pairwise(visited), *pairwise(visited[::-1])}
                if nodes[0] in visited and links.issuperset(pairwise(nodes)):
                    evs.add(ev)
        peer.set_denied(evs)


def _check_denials(settings: Settings) -> None:
    if settings.routing == "ecmp":
        raise InputError("with routing: ecmp the switches choose the paths, so none can be denied.")


def _configure(spec: TransportSpec) -> tuple[Settings, type[PathPolicy], type[CongestionController]]:
    with below("policy"):
        policy = load_class(spec.policy or "rotation", POLICIES, PathPolicy)
    with below("cc"):
        cc = load_class(spec.cc or "nscc", CONTROLLERS, CongestionController)
    # A sweep may set a built-in's parameter while it tries another. A user's class may take any.
    defaults = [cls.defaults for cls in POLICIES.values()] + [cls.defaults for cls in CONTROLLERS.values()]
    built_in = {key: value for each in defaults for key, value in each.items()}
    for key, value in spec.params.items():
        if not any(is_plugin(name or "") for name in (spec.name, spec.policy, spec.cc)):
            one_of(key, [*Settings.model_fields, *built_in], "parameter", ("params", key))
        if key in built_in and not (type(value) in (int, type(built_in[key])) and value > 0):
            raise PlacedError(("params", key), f"expected a positive number, like {built_in[key]}.")
    with below("params"):
        settings = Settings.check({k: v for k, v in spec.params.items() if k in Settings.model_fields})
    return settings, policy, cc
