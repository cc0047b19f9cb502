"""One line about any frame. It reads bytes directly: scapy would take minutes over a large capture."""

import struct
from typing import NamedTuple

from mrclab.capture.names import Names
from mrclab.fabric.addresses import LOCATOR_BYTES
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts import trace, wire
from mrclab.hosts.metaroce import packets as meta
from mrclab.hosts.roce import packets as roce

_WRITES = ("write first", "write middle", "write last", "write last+imm", "write only", "write only+imm")
_NACKS = {
    wire.NACK_TRIMMED: "trimmed",
    wire.NACK_TRIMMED_LASTHOP: "trimmed at the last hop",
    wire.NACK_UNEXPECTED_EVENT: "unexpected event",
}
_NAKS = {
    wire.NAK_INVALID_REQUEST: "invalid request",
    wire.NAK_REMOTE_ACCESS: "remote access",
    wire.NAK_REMOTE_OPERATION: "remote operation",
    roce.NAK_SEQUENCE: "sequence error",
}
_ICMP = {1: "unreachable", 2: "packet too big", 3: "time exceeded", 133: "router solicitation"}
_ICMP |= {135: "neighbour solicitation", 136: "neighbour advertisement", 143: "multicast report"}
_ETHERTYPES = {b"\x08\x00": "IPv4", b"\x08\x06": "ARP", b"\x88\xcc": "LLDP"}
_TCP, _UDP, _IPV6, _ROUTING, _ICMPV6 = 6, 17, 41, 43, 58


class Summary(NamedTuple):
    ends: str
    protocol: str
    text: str
    path: str = ""
    inner: int = 0  # where the innermost IPv6 header starts


def is_trimmed(frame: bytes, dscps: Dscps = DEFAULT_DSCPS) -> bool:
    return (frame[14] << 2 | frame[15] >> 6) & 0x3F in dscps.were_trimmed


def summarize(frame: bytes, length: int, names: Names) -> Summary:
    """`length` is the frame's on the wire."""
    kind = frame[12:14]
    if len(frame) >= 14 and kind != b"\x86\xdd":
        return Summary("", _ETHERTYPES.get(kind, "Ethernet"), f"type 0x{kind.hex()}, which the switches drop")
    if len(frame) < 54:
        return Summary("", "?", "cut short")
    inner = 14
    if frame[20] == _IPV6:
        inner = 54
    elif frame[20] == _ROUTING and len(frame) > 55 and frame[54] == _IPV6:
        inner = 62 + 8 * frame[55]
    if len(frame) < inner + 40:
        inner = 14
    ends = f"{names.address(frame[inner + 8 : inner + 24])} > {names.address(frame[inner + 24 : inner + 40])}"
    path = names.address(frame[38:54]) if frame[38:42] == LOCATOR_BYTES else ""
    trimmed = is_trimmed(frame, names.dscps)
    try:
        protocol, text = _transport(frame, length, inner, trimmed)
    except (struct.error, IndexError):
        protocol, text = "IPv6", "cut short inside its headers"
    if trimmed:
        text += " TRIMMED"
    if frame[15] >> 4 & 3 == wire.ECN_CONGESTED:
        text += " ECN"
    return Summary(ends, protocol, text, path, inner)


def _transport(frame: bytes, length: int, inner: int, trimmed: bool) -> tuple[str, str]:
    protocol, at = frame[inner + 6], inner + 40
    if protocol == _ICMPV6:
        if frame[at] in (128, 129):
            ident, number = struct.unpack_from("!HH", frame, at + 4)
            return "ICMPv6", f"ping {'request' if frame[at] == 128 else 'reply'} id={ident} seq={number}"
        return "ICMPv6", _ICMP.get(frame[at], f"type {frame[at]}")
    if protocol == _TCP:
        source, target, number, flags = struct.unpack_from("!HHI5xB", frame, at)
        named = [name for bit, name in enumerate(("FIN", "SYN", "RST", "PSH", "ACK")) if flags >> bit & 1]
        return "TCP", f"port {source} to {target} seq={number} {' '.join(named)}"
    if protocol != _UDP:
        return "IPv6", "cut short inside its headers" if protocol == _IPV6 else f"next header {protocol}"
    source, target, _, checksum = wire.UDP.unpack_from(frame, at)
    at += wire.UDP.size
    if target == meta.UDP_PORT and inner == 14:
        return "MetaRoCE", _metaroce(frame, at)
    if target == wire.UDP_PORT or not checksum:  # ordinary UDP over IPv6 always has a checksum
        if frame[at] < 0xC0:
            return "RoCE", _roce(frame, at)
        return "MRC", f"{_mrc(frame, length, at, trimmed)} ev={frame[inner + 2] << 8 | frame[inner + 3]}"
    return "UDP", f"port {source} to {target}"


def _answer(syndrome: int) -> str:
    if syndrome & 0xE0 == roce.NAK_NOT_READY:
        return "NAK (receiver not ready)"
    return "ACK" if syndrome < 0x20 else f"NAK ({_NAKS.get(syndrome, hex(syndrome))})"


def _mrc(frame: bytes, length: int, at: int, trimmed: bool) -> str:
    opcode, pad, _, qpn, word = wire.BTH.unpack_from(frame, at)
    flags, psn, qp = word >> 24, word & wire.PSN_MASK, f"qp={qpn & 0xFFFFFF}"
    at += wire.BTH.size
    if wire.WRITE_FIRST <= opcode <= wire.WRITE_ONLY_IMM:
        text = f"{_WRITES[opcode - wire.WRITE_FIRST]} psn={psn}"
        if not trimmed:
            at += wire.METH.size + wire.RETH.size + wire.TSETH.size * bool(flags & wire.HAS_TIMESTAMP)
            at += wire.WORD.size * (opcode in (wire.WRITE_LAST_IMM, wire.WRITE_ONLY_IMM))
            text += f" payload={max(length - at - 4 - (pad >> 4 & 3), 0)}"
        return f"{text}{' RESENT' * bool(flags & wire.RETRANSMISSION)} {qp}"
    if opcode == wire.SACK:
        sack = wire.Sack._make(wire.SETH.unpack_from(frame, at))
        what = f"psn={sack.cack_psn + sack.ack_psn_offset & wire.PSN_MASK}"
        if sack.flags & wire.SACK_PROBE_REPLY:
            what = f"probe={sack.ack_psn_offset & 0xFFFF}"
        advice = {wire.SACK_SKIP_ONCE: ": skip once", wire.SACK_BAD_PATH: ": bad path"}.get(
            sack.flags & 0x60, ""
        )
        return f"SACK {what} (came by EV {sack.entropy >> 16}{advice}) cack={sack.cack_psn} {qp}"
    if opcode == wire.NACK:
        reason, entropy, _, _, psn, _, _ = wire.NETH.unpack_from(frame, at)
        why = _NACKS.get(reason, f"reason {reason}")
        return f"NACK psn={psn & wire.PSN_MASK} (came by EV {entropy >> 16}: {why}) {qp}"
    if opcode == wire.ACK:
        (word,) = wire.WORD.unpack_from(frame, at)
        return f"{_answer(word >> 24)} msn={word & 0xFFFFFF} {qp}"
    if opcode == wire.PROBE:
        return f"probe id={wire.PETH.unpack_from(frame, at)[0]} {qp}"
    if opcode == wire.ENDPOINT_REQUEST:
        operation, ports, _ = wire.ERTH.unpack_from(frame, at)
        if operation & 3 == wire.PORT_STATUS:
            return f"port status id={psn} up={','.join(str(n + 1) for n in range(32) if ports >> n & 1)}"
        return f"trace probe id={psn & 0xFFFF}" if psn >= trace.FIRST_PSN else f"EV probe id={psn}"
    if opcode == wire.ENDPOINT_RESPONSE:
        operation = wire.EETH.unpack_from(frame, at)[0] >> 2 & 3
        return f"{'port status' if operation == wire.PORT_STATUS else 'EV probe'} reply id={psn}"
    return f"unknown opcode 0x{opcode:02x} {qp}"


def _roce(frame: bytes, at: int) -> str:
    opcode, _, _, qpn, psn = wire.BTH.unpack_from(frame, at)
    what = f"opcode 0x{opcode:02x}"
    if opcode == roce.CNP:
        return f"congestion notification (CNP) qp={qpn & 0xFFFFFF}"
    if roce.WRITE_FIRST <= opcode <= roce.WRITE_ONLY_IMM:
        what = _WRITES[opcode - roce.WRITE_FIRST]
    elif opcode == roce.ACK:
        what = _answer(frame[at + wire.BTH.size])
    return f"{what} psn={psn & wire.PSN_MASK} qp={qpn & 0xFFFFFF}"


def metaroce_header(frame: bytes, at: int) -> meta.Data | meta.Ack:
    if frame[at] == meta.ACK:
        return meta.Ack._make(meta.ACK_HEADERS.unpack_from(frame, at))
    return meta.Data._make(meta.DATA_HEADERS.unpack_from(frame, at))


def _metaroce(frame: bytes, at: int) -> str:
    header = metaroce_header(frame, at)
    if isinstance(header, meta.Ack):
        what = f"{_answer(header.status)} cumulative={header.cumulative_fsn} highest={header.max_fsn}"
    else:
        what = (
            f"write fsn={header.fsn} msn={header.msn}{' RESENT' * bool(header.flags & meta.RETRANSMISSION)}"
        )
    return f"{what} flow={header.flow & meta.MAX_FLOWS - 1} qp={header.qpn & 0xFFFFFF}"
