"""Every field of one frame, from the scapy layers."""

import struct
from collections.abc import Iterable, Iterator
from ipaddress import IPv6Address

from scapy.layers.inet6 import IPv6
from scapy.packet import Packet, Raw

from mrclab.capture.names import Names
from mrclab.capture.reader import Record
from mrclab.capture.summary import is_trimmed, metaroce_header, summarize
from mrclab.fabric.dscp import Dscps
from mrclab.hosts import layers, wire
from mrclab.hosts.roce import packets as roce

SHOWN_BYTES = 32
ECN = ("not capable", "capable", "capable", "congestion met")


def describe(record: Record, names: Names) -> Iterator[str]:
    try:
        yield from _describe(record, names)
    except (struct.error, IndexError):
        yield f"It ends inside a header. Its bytes: {record.frame[:256].hex(' ')}"


def _describe(record: Record, names: Names) -> Iterator[str]:
    frame = record.frame
    summary = summarize(frame, record.length, names)
    ours, body = summary.protocol in ("MRC", "RoCE", "MetaRoCE"), summary.inner + 48
    packet = layers.Ether(frame)
    for layer in packet.iterpayloads():
        if ours and layer.underlayer is not None and layer.underlayer.name == "UDP":
            break
        yield from _layer(layer, names)
    if summary.protocol == "MetaRoCE":
        yield from _section("MetaRoCE", metaroce_header(frame, body)._asdict().items())
    elif summary.protocol == "RoCE":
        yield from _roce(frame, body)
    elif summary.protocol == "MRC":
        # Whatever its UDP port, over an IPv6 header that tells of a trim by a DSCP that the layers know.
        beneath = IPv6(tc=layers.TRIMMED_DSCPS[0] << 2 if is_trimmed(frame, names.dscps) else 0)
        for layer in layers.BTH(frame[body:], _underlayer=beneath).iterpayloads():
            if len(frame) < record.length:
                layer.fields.pop("icrc", None)  # those are just the last bytes kept
            yield from _layer(layer, names)
    if summary.protocol in ("MRC", "RoCE"):
        yield _verdict(record, summary.inner, names.dscps)
    if summary.path:
        yield from names.explain(str(IPv6Address(frame[38:54])))


def _section(title: str, fields: Iterable[tuple[str, object]]) -> Iterator[str]:
    yield title
    yield from (f"  {name:<18}{value}" for name, value in fields)


def _layer(layer: Packet, names: Names) -> Iterator[str]:
    if isinstance(layer, Raw):
        start = layer.load[:SHOWN_BYTES].hex(" ") + " ..." * (len(layer.load) > SHOWN_BYTES)
        return _section("Payload", [("bytes", len(layer.load)), ("start", start)])
    if isinstance(layer, IPv6):
        ends = [(key, IPv6Address(getattr(layer, key))) for key in ("src", "dst")]
        return _section(
            "IPv6",
            [
                *((key, f"{address}  ({names.address(address.packed)})") for key, address in ends),
                ("dscp", f"{layer.tc >> 2}  ({names.dscps.name_of(layer.tc >> 2) or 'unknown'})"),
                ("ecn", f"{layer.tc & 3}  ({ECN[layer.tc & 3]})"),
                ("flow label", layer.fl),
                ("payload length", layer.plen),
                ("hop limit", layer.hlim),
            ],
        )
    fields = [
        (field.name, field.i2repr(layer, value)[:100])
        for field in layer.fields_desc
        if not field.name.startswith("reserved") and (value := layer.fields.get(field.name)) is not None
    ]
    return _section(str(layer.name), fields)


def _roce(frame: bytes, at: int) -> Iterator[str]:
    opcode, _, pkey, qpn, psn = wire.BTH.unpack_from(frame, at)
    bth = {"opcode": hex(opcode), "pkey": hex(pkey), "dqp": qpn & 0xFFFFFF, "ar": psn >> 31}
    yield from _section("RoCE BTH", [*bth.items(), ("psn", psn & wire.PSN_MASK)])
    rest = frame[at + wire.BTH.size :]
    if opcode in (roce.WRITE_FIRST, roce.WRITE_ONLY, roce.WRITE_ONLY_IMM) and len(rest) >= wire.RETH.size:
        address, key, size = wire.RETH.unpack_from(rest)
        yield from _section("RoCE RETH", [("va", hex(address)), ("rkey", hex(key)), ("dmalen", size)])
    elif opcode == roce.ACK:
        yield from _section("RoCE AETH", [("syndrome", hex(rest[0])), ("msn", int.from_bytes(rest[1:4]))])


def _verdict(record: Record, inner: int, dscps: Dscps) -> str:
    frame = record.frame
    if is_trimmed(frame, dscps):
        return (
            "A switch trimmed it: the payload and the iCRC are gone, and the inner lengths are the old ones."
        )
    if len(frame) < record.length:
        return f"The capture kept only {len(frame)} bytes of it, so the iCRC cannot be checked."
    address, udp_port = frame[inner + 24 : inner + 40], int.from_bytes(frame[inner + 42 : inner + 44])
    try:
        wire.parse(frame, address, udp_port, dscps)
    except wire.Malformed as problem:
        return f"A host would throw it away as {problem.args[0]}."
    return "Its iCRC is right."
