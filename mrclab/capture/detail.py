"""Every field of one frame."""

import struct
from collections.abc import Iterator
from ipaddress import IPv6Address

from scapy.layers.inet6 import IPv6

from mrclab.capture.names import Names
from mrclab.capture.reader import Record
from mrclab.capture.summary import datagram_in, summarize
from mrclab.hosts import layers, wire
from mrclab.hosts.captured import Section

ECN = ("not capable", "capable", "capable", "congestion met")


def describe(record: Record, names: Names) -> Iterator[str]:
    try:
        yield from _describe(record, names)
    except (struct.error, IndexError, wire.Malformed):
        yield f"It ends inside a header. Its bytes: {record.frame[:256].hex(' ')}"


def _describe(record: Record, names: Names) -> Iterator[str]:
    frame = record.frame
    summary = summarize(frame, record.length, names)
    reader = next((each for each in names.readers if each.protocol == summary.protocol), None)
    for layer in layers.Ether(frame).iterpayloads():
        if reader and layer.underlayer is not None and layer.underlayer.name == "UDP":
            break
        yield from _lines(_ipv6(layer, names) if isinstance(layer, IPv6) else layers.fields_of(layer))
    if reader:
        datagram = datagram_in(frame, record.length, summary.inner, names.dscps)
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
