"""One line about any frame. It reads bytes directly: scapy would take minutes over a large capture."""

import struct
from typing import NamedTuple

from mrclab.capture.names import Names
from mrclab.fabric.addresses import LOCATOR_BYTES
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts import wire
from mrclab.hosts.captured import Datagram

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
    return wire.traffic_class(frame)[0] in dscps.were_trimmed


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
    dscp, congested = wire.traffic_class(frame)
    try:
        protocol, text = _transport(frame, length, inner, names)
    except (struct.error, IndexError, wire.Malformed):
        protocol, text = "IPv6", "cut short inside its headers"
    if dscp in names.dscps.were_trimmed:
        text += " TRIMMED"
    if congested:
        text += " ECN"
    return Summary(ends, protocol, text, path, inner)


def _transport(frame: bytes, length: int, inner: int, names: Names) -> tuple[str, str]:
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
    datagram = datagram_in(frame, length, inner, names.dscps)
    for reader in names.readers:
        if reader.recognises(datagram):
            return reader.protocol, reader.summary(datagram)
    return "UDP", f"port {wire.UDP.unpack_from(frame, at)[0]} to {datagram.port}"


def datagram_in(frame: bytes, length: int, inner: int, dscps: Dscps) -> Datagram:
    _, port, _, checksum = wire.UDP.unpack_from(frame, inner + wire.IPV6.size)
    return Datagram(frame, length, inner, port, checksum != 0, dscps)
