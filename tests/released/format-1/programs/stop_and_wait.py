"""A whole transport, from the modules that one had to import: one packet in flight, on the first path."""

from mrclab.hosts import wire
from mrclab.hosts.memory import Region
from mrclab.hosts.nic import Nic, Turn
from mrclab.hosts.transport import Endpoint, QueuePair, Transport
from mrclab.hosts.transports import TRANSPORTS
from mrclab.hosts.verbs import write_opcode
from mrclab.model.errors import InputError
from mrclab.model.fabric import Fabric
from mrclab.model.program import Entry
from mrclab.model.transport import TransportSpec

assert "mrc" in TRANSPORTS and Region and Entry


class OnePacket(QueuePair):
    def __init__(self, nic: Nic, local: Endpoint, remote: Endpoint, flow: str):
        super().__init__(nic, local, remote, flow)
        fabric = nic.fabric
        path, peer = fabric.paths(nic.name, remote.host)[0], fabric.hosts[remote.host].address.packed
        self.route = wire.Route(path.plane, nic.address, peer, fabric.path_address(path, remote.host), 0)
        self.waiting, self.msn = False, 0

    def start_sending(self, now):
        self.nic.log(now, "woken", flow=self.flow)
        self.nic.wake(self)

    def stop(self):
        self.waiting = True

    def gauges(self):
        return {"waiting": self.waiting}

    def send_one(self, now):
        if self.waiting or not self.send_queue.ready():
            return Turn.IDLE
        write, offset, length = self.send_queue.cut()
        headers = wire.METH.pack(0, write.msn) + wire.RETH.pack(write.address + offset, write.key, write.size)
        opcode, payload = (
            write_opcode(write, offset, length),
            write.source.read(write.offset + offset, length),
        )
        frame = self.route.frame(wire.DSCP_NO_TRIM, opcode, self.remote.qpn, 0, 0, headers, payload)
        self.nic.send(self.route.plane, frame, now)
        self.waiting = True
        self.stats.packets += 1
        if not self.sampling:
            self.start_sampling(now)
        return Turn.SENT

    def on_packet(self, packet: wire.Packet, plane, now):
        if packet.opcode == wire.ACK:
            self.waiting = False
            for completion in self.send_queue.complete(packet.header(wire.WORD)[0] & wire.PSN_MASK):
                self.on_completion(completion, now)
            self.nic.wake(self)
            return
        reth = packet.body + wire.METH.size
        address, key, _ = wire.RETH.unpack_from(packet.frame, reth)
        payload = packet.frame[reth + wire.RETH.size : packet.end]
        self.nic.memory.place(key, address, payload)
        self.stats.bytes_per_plane[plane - 1] += len(payload)
        self.msn += packet.opcode >= wire.WRITE_LAST
        aeth = wire.WORD.pack(wire.SYNDROME_ACK << 24 | self.msn)
        self.nic.send(
            plane, self.route.frame(wire.DSCP_CONTROL, wire.ACK, self.remote.qpn, 0, 0, aeth), now, 1
        )


class StopAndWait(Transport):
    def __init__(self, nic: Nic, spec: TransportSpec):
        super().__init__(nic, spec)
        self.qps = {}

    @classmethod
    def check(cls, spec: TransportSpec, fabric: Fabric):
        if spec.params:
            raise InputError("it takes no parameters.")

    def connect(self, local, remote, flow, now):
        self.qps[local.qpn] = OnePacket(self.nic, local, remote, flow)
        return self.qps[local.qpn]

    def disconnect(self, qpn):
        self.qps.pop(qpn).stop()

    def receive(self, frame, plane, now):
        if packet := wire.parse(frame, self.nic.address):
            if packet.qpn not in self.qps:
                raise wire.Malformed("unknown_qp")
            self.qps[packet.qpn].on_packet(packet, plane, now)
