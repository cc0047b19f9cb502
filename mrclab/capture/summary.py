"""One line about any frame. It reads bytes directly: scapy would take minutes over a large capture."""

import struct
from socket import inet_ntoa
from typing import NamedTuple

from mrclab.capture import ethernet
from mrclab.capture.names import Names
from mrclab.fabric.addresses import LOCATOR_BYTES
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts import wire
from mrclab.hosts.captured import Datagram, outer_class
from mrclab.hosts.wire import ipv4

_ICMP = {1: "unreachable", 2: "packet too big", 3: "time exceeded", 133: "router solicitation"}
_ICMP |= {135: "neighbour solicitation", 136: "neighbour advertisement", 143: "multicast report"}
_ICMPV4 = {3: "unreachable", 5: "redirect", 11: "time exceeded"}
_ETHERTYPES = {b"\x08\x06": "ARP", b"\x88\xcc": "LLDP"}
_ICMP_OF_IPV4, _IPV4, _TCP, _UDP, _IPV6, _ROUTING, _ICMPV6 = 1, 4, 6, 17, 41, 43, 58
_PINGS = {(_ICMPV6, 128): "request", (_ICMPV6, 129): "reply"}
_PINGS |= {(_ICMP_OF_IPV4, 8): "request", (_ICMP_OF_IPV4, 0): "reply"}
_CUT_SHORT = "cut short inside its headers"


class Summary(NamedTuple):
    ends: str
    protocol: str
    text: str
    path: str = ""
    datagram: Datagram | None = None  # if it holds UDP


def is_trimmed(frame: bytes, dscps: Dscps = DEFAULT_DSCPS) -> bool:
    return outer_class(frame)[0] in dscps.were_trimmed


def summarize(frame: bytes, length: int, names: Names) -> Summary:
    """`length` is the frame's on the wire."""
    bare, tags = ethernet.untagged(frame)
    summary = _untagged(bare, length - (len(frame) - len(bare)), names)
    if not tags:
        return summary
    vlans, priorities = ",".join(str(tag.vlan) for tag in tags), ",".join(str(tag.priority) for tag in tags)
    return summary._replace(text=f"{summary.text} vlan={vlans} pcp={priorities}")


def _untagged(frame: bytes, length: int, names: Names) -> Summary:
    kind, body_bytes = frame[12:14], len(frame) - ethernet.HEADER_BYTES
    if kind == ethernet.MAC_CONTROL:
        try:
            return Summary(frame[6:12].hex(":"), *ethernet.control_summary(frame))
        except struct.error:
            return Summary(frame[6:12].hex(":"), "Ethernet", _CUT_SHORT)
    if body_bytes >= 0 and kind not in (wire.ETHERTYPE_IPV6, ipv4.ETHERTYPE):
        return Summary("", _ETHERTYPES.get(kind, "Ethernet"), f"type 0x{kind.hex()}, which the switches drop")
    if body_bytes < (ipv4.LEAST_BYTES if kind == ipv4.ETHERTYPE else wire.IPV6.size):
        return Summary("", "?", "cut short")

    inner, header = _innermost(frame)
    if header:
        ends = f"{inet_ntoa(header.source)} > {inet_ntoa(header.destination)}"
    else:
        source, destination = frame[inner + 8 : inner + 24], frame[inner + 24 : inner + 40]
        ends = f"{names.address(source)} > {names.address(destination)}"
    has_path = kind == wire.ETHERTYPE_IPV6 and frame[38:42] == LOCATOR_BYTES
    try:
        protocol, text, datagram = _transport(frame, length, inner, header, names)
    except (struct.error, IndexError, wire.Malformed):
        protocol, text, datagram = "IPv4" if header else "IPv6", _CUT_SHORT, None
    if datagram.is_trimmed if datagram else not header and is_trimmed(frame, names.dscps):
        text += " TRIMMED"
    if outer_class(frame)[1]:
        text += " ECN"
    return Summary(ends, protocol, text, names.address(frame[38:54]) if has_path else "", datagram)


def _innermost(frame: bytes) -> tuple[int, ipv4.Header | None]:
    """Where the last whole IP header starts, and that header if it is IPv4."""
    outer = ethernet.HEADER_BYTES
    if frame[12:14] == ipv4.ETHERTYPE:
        return outer, ipv4.header_at(frame, outer)
    carried, inner = frame[20], outer + wire.IPV6.size
    if carried == _ROUTING and len(frame) > inner + 1:
        carried, inner = frame[inner], inner + 8 + 8 * frame[inner + 1]
    if carried == _IPV4 and len(frame) >= inner + ipv4.LEAST_BYTES:
        return inner, ipv4.header_at(frame, inner)
    return inner if carried == _IPV6 and len(frame) >= inner + wire.IPV6.size else outer, None


def _transport(
    frame: bytes, length: int, inner: int, header: ipv4.Header | None, names: Names
) -> tuple[str, str, Datagram | None]:
    if header and header.size < ipv4.LEAST_BYTES:
        return "IPv4", f"a header of {header.size} bytes, which is too short", None
    if header and header.is_fragment:
        return "IPv4", f"fragment of protocol {header.protocol}, from byte {header.fragment_offset}", None
    protocol, size = (header.protocol, header.size) if header else (frame[inner + 6], wire.IPV6.size)
    if protocol != _UDP:
        return *_other_than_udp(frame, inner + size, protocol, "IPv4" if header else "IPv6"), None
    source_port, port, _, checksum = wire.UDP.unpack_from(frame, inner + size)
    datagram = Datagram(frame, length, inner, port, checksum != 0, names.dscps, header)
    for reader in names.readers:
        if reader.recognises(datagram):
            return reader.protocol, reader.summary(datagram), datagram
    return "UDP", f"port {source_port} to {port}", datagram


def _other_than_udp(frame: bytes, at: int, protocol: int, version: str) -> tuple[str, str]:
    if protocol in (_ICMPV6, _ICMP_OF_IPV4):
        name, kinds = ("ICMPv6", _ICMP) if protocol == _ICMPV6 else ("ICMP", _ICMPV4)
        if ping := _PINGS.get((protocol, frame[at])):
            ident, number = struct.unpack_from("!HH", frame, at + 4)
            return name, f"ping {ping} id={ident} seq={number}"
        return name, kinds.get(frame[at], f"type {frame[at]}")
    if protocol == _TCP:
        source, target, number, flags = struct.unpack_from("!HHI5xB", frame, at)
        named = [name for bit, name in enumerate(("FIN", "SYN", "RST", "PSH", "ACK")) if flags >> bit & 1]
        return "TCP", f"port {source} to {target} seq={number} {' '.join(named)}"
    if version == "IPv4":
        return version, f"protocol {protocol}"
    return version, _CUT_SHORT if protocol in (_IPV4, _IPV6) else f"next header {protocol}"
