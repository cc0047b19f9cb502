"""RoCE's packets, in words."""

from collections.abc import Iterator

from mrclab.hosts import wire
from mrclab.hosts.captured import WRITES, BthReader, Datagram, Section, name_of_syndrome
from mrclab.hosts.roce import packets

_WITH_RETH = (packets.WRITE_FIRST, packets.WRITE_ONLY, packets.WRITE_ONLY_IMM)


class RoceReader(BthReader):
    protocol = "RoCE"
    opcodes = range(0xC0)

    def summary(self, datagram: Datagram) -> str:
        packet = wire.peek(datagram.frame, datagram.inner, datagram.dscps)
        what = f"opcode 0x{packet.opcode:02x}"
        if packet.opcode == packets.CNP:
            return f"congestion notification (CNP) qp={packet.qpn}"
        if packets.WRITE_FIRST <= packet.opcode <= packets.WRITE_ONLY_IMM:
            what = WRITES[packet.opcode - packets.WRITE_FIRST]
        elif packet.opcode == packets.ACK:
            what = name_of_syndrome(wire.AckHeader(packet).syndrome)
        return f"{what} psn={packet.psn} qp={packet.qpn}"

    def sections(self, datagram: Datagram) -> Iterator[Section]:
        packet = wire.peek(datagram.frame, datagram.inner, datagram.dscps)
        bth = {"opcode": hex(packet.opcode), "pkey": hex(packet.p_key), "dqp": packet.qpn}
        yield "RoCE BTH", [*bth.items(), ("ar", int(packet.ack_request)), ("psn", packet.psn)]
        if packet.opcode in _WITH_RETH and packet.body + wire.RETH.size <= packet.end:
            address, key, size = packet.header(wire.RETH)
            yield "RoCE RETH", [("va", hex(address)), ("rkey", hex(key)), ("dmalen", size)]
        elif packet.opcode == packets.ACK:
            ack = wire.AckHeader(packet)
            yield "RoCE AETH", [("syndrome", hex(ack.syndrome)), ("msn", ack.msn)]
