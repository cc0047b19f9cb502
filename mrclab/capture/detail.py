"""Every field of one frame."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from ipaddress import IPv6Address

from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6

from mrclab.capture import ethernet
from mrclab.capture.names import Names
from mrclab.capture.reader import Record
from mrclab.capture.summary import summarize
from mrclab.hosts import layers, wire
from mrclab.hosts.captured import Section

ECN = ("not capable", "capable", "capable", "congestion met")
# A lab's times count from its start. Those from 2000 to 2200 are taken to be a wall clock's.
WALL_CLOCK_S = range(946_684_800, 7_258_118_400)


def describe(record: Record, names: Names) -> Iterator[str]:
    seconds, nanoseconds = divmod(record.time_ns, 10**9)
    if seconds in WALL_CLOCK_S:
        yield f"Captured at {datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}.{nanoseconds:09} UTC."
    try:
        yield from _describe(record, names)
    except (struct.error, IndexError, wire.Malformed):
        yield f"It ends inside a header. Its bytes: {record.frame[:256].hex(' ')}"


def _describe(record: Record, names: Names) -> Iterator[str]:
    summary = summarize(record.frame, record.length, names)
    frame, tags = ethernet.untagged(record.frame)
    datagram = summary.datagram
    reader = next((each for each in names.readers if each.protocol == summary.protocol), None)
    link, *above = layers.Ether(frame).iterpayloads()
    for section in (layers.fields_of(link), *(tag.section() for tag in tags)):
        yield from _lines(section)
    if frame[12:14] == ethernet.MAC_CONTROL:
        yield from _lines(ethernet.control_section(frame))
        return
    for layer in above:
        if reader and layer.underlayer is not None and layer.underlayer.name == "UDP":
            break
        if isinstance(layer, IPv6):
            yield from _lines(_ipv6(layer, names))
        else:
            yield from _lines(_ipv4(layer) if isinstance(layer, IP) else layers.fields_of(layer))
    if reader and datagram:
        for section in reader.sections(datagram):
            yield from _lines(section)
        if verdict := reader.verdict(datagram):
            yield verdict
    if summary.path:
        yield from names.explain(str(IPv6Address(frame[38:54])))


def _lines(section: Section) -> Iterator[str]:
    title, fields = section
    yield title
    yield from (f"  {name:<18}{value}" for name, value in fields)


def _ipv4(layer: IP) -> Section:
    """No lab's fabric carries IPv4, so its addresses and DSCPs have no names."""
    return "IPv4", [
        ("src", layer.src),
        ("dst", layer.dst),
        ("dscp", layer.tos >> 2),
        ("ecn", f"{layer.tos & 3}  ({ECN[layer.tos & 3]})"),
        ("id", layer.id),
        ("flags", layer.flags or "none"),
        ("total length", layer.len),
        ("time to live", layer.ttl),
    ]


def _ipv6(layer: IPv6, names: Names) -> Section:
    ends = [(key, IPv6Address(getattr(layer, key))) for key in ("src", "dst")]
    return "IPv6", [
        *((key, f"{address}  ({names.address(address.packed)})") for key, address in ends),
        ("dscp", f"{layer.tc >> 2}  ({names.dscps.name_of(layer.tc >> 2) or 'unknown'})"),
        ("ecn", f"{layer.tc & 3}  ({ECN[layer.tc & 3]})"),
        ("flow label", layer.fl),
        ("payload length", layer.plen),
        ("hop limit", layer.hlim),
    ]
