"""RoCE's packets, in words."""

from collections.abc import Iterator

from mrclab.hosts import wire
from mrclab.hosts.captured import WRITES, BthReader, Datagram, Section, name_of_syndrome
from mrclab.hosts.roce import packets

# An opcode's top three bits name the service, and the rest the operation. The hosts use only RC's writes.
_SERVICES = {0: "", 1: "UC ", 3: "UD "}
_SENDS = [name.replace("write", "send") for name in WRITES]
_READS = ["read request", *(f"read response {part}" for part in ("first", "middle", "last", "only"))]
_ATOMICS = ["atomic ACK", "compare and swap", "fetch and add"]
_OPERATIONS = dict(enumerate([*_SENDS, *WRITES, *_READS, "ACK", *_ATOMICS]))
_OPERATIONS |= {0x16: "send last+invalidate", 0x17: "send only+invalidate"}
_WITH_RETH = ("write first", "write only", "write only+imm", "read request")
_WITH_AETH = ("ACK", "atomic ACK", "read response first", "read response last", "read response only")


def _operation(opcode: int) -> str | None:
    return _OPERATIONS.get(opcode & 0x1F) if opcode >> 5 in _SERVICES else None


class RoceReader(BthReader):
    protocol = "RoCE"
    opcodes = range(0xC0)

    def summary(self, datagram: Datagram) -> str:
        packet = datagram.packet()
        what = f"opcode 0x{packet.opcode:02x}"
        if packet.opcode == packets.CNP:
            return f"congestion notification (CNP) qp={packet.qpn}"
        if packet.opcode == packets.ACK:
            what = name_of_syndrome(wire.AckHeader(packet).syndrome)
        elif operation := _operation(packet.opcode):
            what = _SERVICES[packet.opcode >> 5] + operation
        return f"{what} psn={packet.psn} qp={packet.qpn}"

    def sections(self, datagram: Datagram) -> Iterator[Section]:
        packet = datagram.packet()
        bth = {"opcode": hex(packet.opcode), "pkey": hex(packet.p_key), "dqp": packet.qpn}
        yield "RoCE BTH", [*bth.items(), ("ar", int(packet.ack_request)), ("psn", packet.psn)]
        if _operation(packet.opcode) in _WITH_RETH and packet.body + wire.RETH.size <= packet.end:
            address, key, size = packet.header(wire.RETH)
            yield "RoCE RETH", [("va", hex(address)), ("rkey", hex(key)), ("dmalen", size)]
        elif _operation(packet.opcode) in _WITH_AETH:
            ack = wire.AckHeader(packet)
            yield "RoCE AETH", [("syndrome", hex(ack.syndrome)), ("msn", ack.msn)]
