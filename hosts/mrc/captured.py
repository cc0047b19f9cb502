"""MRC's packets, in words."""

from collections.abc import Iterator

from mrclab.hosts import trace, wire
from mrclab.hosts.captured import WRITES, BthReader, Datagram, Section, name_of_syndrome
from mrclab.hosts.wire import Mark, Packet

_NACKS = {
    wire.NACK_TRIMMED: "trimmed",
    wire.NACK_TRIMMED_LASTHOP: "trimmed at the last hop",
    wire.NACK_UNEXPECTED_EVENT: "unexpected event",
}
_ADVICE = {Mark.SKIP_ONCE: ": skip once", Mark.ALWAYS_SKIP: ": bad path"}


class MrcReader(BthReader):
    protocol = "MRC"
    opcodes = range(0xC0, 0x100)

    def summary(self, datagram: Datagram) -> str:
        packet = datagram.packet()
        if packet.opcode == wire.ENDPOINT_REQUEST:
            text = _request(packet)
        elif packet.opcode == wire.ENDPOINT_RESPONSE:
            operation = wire.EndpointResponse(packet).operation
            text = f"{'port status' if operation == wire.PORT_STATUS else 'EV probe'} reply id={packet.psn}"
        elif wire.WRITE_FIRST <= packet.opcode <= wire.WRITE_ONLY_IMM:
            text = f"{_write(packet, min(datagram.length, datagram.end))} qp={packet.qpn}"
        else:
            text = f"{_reliability(packet, datagram)} qp={packet.qpn}"
        return f"{text} sport={datagram.source_port}" if datagram.ipv4_header else f"{text} ev={packet.ev}"

    def sections(self, datagram: Datagram) -> Iterator[Section]:
        from mrclab.hosts import layers  # scapy takes a second to load

        frame, end = datagram.frame, min(datagram.end, datagram.length)
        return layers.sections(frame[datagram.body : end], datagram.is_trimmed, len(frame) >= end)


def _write(packet: Packet, length: int) -> str:
    text = f"{WRITES[packet.opcode - wire.WRITE_FIRST]} psn={packet.psn}"
    if not packet.trimmed:
        payload_bytes = length - wire.payload_start(packet) - wire.pad_bytes(packet) - wire.ICRC_BYTES
        text += f" payload={max(payload_bytes, 0)}"
    return f"{text} RESENT" if packet.resent else text


def _way(entropy: int, datagram: Datagram) -> str:
    """Our EV is in the flow label, which IPv4 lacks."""
    return f"source port {entropy & 0xFFFF}" if datagram.ipv4_header else f"EV {entropy >> 16}"


def _reliability(packet: Packet, datagram: Datagram) -> str:
    if packet.opcode == wire.SACK:
        sack = wire.SackHeader(packet, near=0)
        what = f"probe={sack.probe_id}" if sack.trigger is None else f"psn={wire.wrap(sack.trigger)}"
        way = _way(wire.Sack._make(packet.header(wire.SETH)).entropy, datagram)
        return f"SACK {what} (came by {way}{_ADVICE.get(sack.mark, '')}) cack={wire.wrap(sack.cack)}"
    if packet.opcode == wire.NACK:
        nack = wire.NackHeader(packet, near=0)
        why = _NACKS.get(nack.reason, f"reason {nack.reason}")
        _, entropy, *_ = packet.header(wire.NETH)
        return f"NACK psn={wire.wrap(nack.psn)} (came by {_way(entropy, datagram)}: {why})"
    if packet.opcode == wire.ACK:
        ack = wire.AckHeader(packet)
        return f"{name_of_syndrome(ack.syndrome)} msn={ack.msn}"
    if packet.opcode == wire.PROBE:
        return f"probe id={wire.ProbeHeader(packet).id}"
    return f"unknown opcode 0x{packet.opcode:02x}"


def _request(packet: Packet) -> str:
    request = wire.EndpointRequest(packet)
    if request.operation == wire.PORT_STATUS:
        return f"port status id={packet.psn} up={','.join(map(str, sorted(request.planes_up)))}"
    return f"trace probe id={request.id}" if packet.psn >= trace.FIRST_PSN else f"EV probe id={packet.psn}"
