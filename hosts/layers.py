"""Scapy layers for every MRC header. Import this, and scapy dissects and builds MRC packets.

    Ether() / IPv6(dst=path) / IPv6(dst=host) / UDP(chksum=0) / BTH(opcode=0xCA) / METH() / RETH() / b"data"

The hosts do not use these: they share no code with `hosts/wire`, so that each checks the other.
"""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

from scapy import fields as f
from scapy.contrib import roce
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether as Ether
from scapy.packet import Packet, Raw, bind_layers, split_bottom_up

from mrclab.fabric.dscp import DEFAULT_DSCPS
from mrclab.hosts.captured import Section

SHOWN_BYTES = 32  # of a payload
OPCODES = {
    0xC6: "write_first",
    0xC7: "write_middle",
    0xC8: "write_last",
    0xC9: "write_last_imm",
    0xCA: "write_only",
    0xCB: "write_only_imm",
    0xD1: "ack",
    0xD8: "endpoint_request",
    0xD9: "endpoint_response",
    0xDC: "sack",
    0xDD: "nack",
    0xDE: "probe",
}
NACK_REASONS = {
    0x01: "trimmed",
    0x02: "trimmed_lasthop",
    0x06: "no_bitmap",
    0x07: "no_pkt_buffer",
    0x0A: "no_resource",
    0x0B: "psn_oor_window",
    0x19: "unexp_event",
}
SYNDROMES = {0x1F: "ack", 0x61: "invalid_request", 0x62: "remote_access", 0x63: "remote_operation"}
OPERATIONS = {0: "port_status", 1: "ev_probe"}
TRIMMED_DSCPS = (DEFAULT_DSCPS.trimmed, DEFAULT_DSCPS.trimmed_last_hop)  # set it, if your fabric's differ


def _bits(name: str, size: int, default: int = 0) -> Any:
    return f.BitField(name, default, size)


def _timestamp() -> list[Any]:
    return [_bits("tx_timestamp", 16), _bits("tsr", 1), _bits("reserved_ts", 11), _bits("ftype", 4)]


class _Header(Packet):
    def below(self, layer: type[Packet]) -> list[Any]:
        """The layers of that kind under this one, innermost first."""
        found, under = [], self.underlayer
        while under is not None:
            found += [under] * isinstance(under, layer)
            under = under.underlayer
        return found

    def bth(self, field: str) -> int:
        return next((int(bth.getfieldval(field)) for bth in self.below(BTH)), 0)

    @property
    def trimmed(self) -> bool:
        """A switch cut the payload off, and the iCRC with it."""
        outermost = self.below(IPv6)[-1:]
        return any(ip.tc >> 2 in TRIMMED_DSCPS for ip in outermost)


class BTH(_Header):
    """Also holds the iCRC, which ends the packet. Leave `icrc` unset to have it computed."""

    name = "MRC BTH"
    fields_desc = [
        f.ByteEnumField("opcode", 0xCA, OPCODES),
        _bits("se_m", 2),
        _bits("pad", 2),
        _bits("version", 4),
        f.XShortField("pkey", 0xFFFF),
        _bits("reserved", 8),
        _bits("dqp", 24),
        _bits("ar", 1),
        _bits("reserved_a", 1),
        _bits("rtx", 1),
        _bits("ts", 1),
        _bits("reserved_b", 4),
        _bits("psn", 24),
        f.ConditionalField(f.FCSField("icrc", None, fmt="<I"), lambda bth: not bth.trimmed),
    ]

    @classmethod
    def dispatch_hook(cls, data: bytes | None = None, *_: object, **__: object) -> type[Packet]:
        """RoCE has the same UDP port, and opcodes below MRC's."""
        return roce.BTH if data and data[0] < 0xC0 else cls

    def self_build(self) -> bytes:
        """The twelve bytes of the header. `post_build` puts the iCRC after the payload."""
        built: Any = b""
        for field in self.fields_desc[:-1]:
            built = field.addfield(self, built, self.getfieldval(field.name))
        return bytes(built)

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        if self.trimmed:
            return pkt + pay
        icrc = self.compute_icrc(pkt + pay) if self.icrc is None else self.icrc
        return pkt + pay + int(icrc).to_bytes(4, "little")

    def compute_icrc(self, body: bytes) -> int:
        """`body` runs from this header to the end of the padding."""
        if not (self.below(UDP) and self.below(IPv6)):
            return 0
        udp, ip = self.below(UDP)[0], self.below(IPv6)[0]
        length = 8 + len(body) + 4
        masked = IPv6(tc=0xFF, fl=0xFFFFF, hlim=0xFF, nh=17, plen=ip.plen or length, src=ip.src, dst=ip.dst)
        masked /= UDP(sport=udp.sport, dport=udp.dport, len=udp.len or length, chksum=0xFFFF)
        return crc32(b"\xff" * 8 + bytes(masked) + body[:4] + b"\xff" + body[5:])

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return METH if 0xC6 <= self.opcode <= 0xCB else _AFTER_BTH.get(self.opcode, Raw)


class _BeforeReth(_Header):
    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return RETH if len(payload) >= 16 else Raw  # a trim usually cuts through it


class METH(_BeforeReth):
    name = "MRC METH"
    fields_desc = [_bits("rqmsn", 16), _bits("msn", 16, 1)]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return TSETH if self.bth("ts") else super().guess_payload_class(payload)


class TSETH(_BeforeReth):
    name = "MRC TSETH"
    fields_desc = _timestamp()


class RETH(_Header):
    name = "MRC RETH"
    fields_desc = [f.XLongField("va", 0), f.XIntField("rkey", 0), _bits("dmalen", 32)]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        return ImmDt if self.bth("opcode") in (0xC9, 0xCB) and len(payload) >= 4 else Raw


class ImmDt(_Header):
    name = "MRC ImmDt"
    fields_desc = [_bits("immediate", 32)]


class AETH(_Header):
    name = "MRC AETH"
    fields_desc = [f.ByteEnumField("syndrome", 0x1F, SYNDROMES), _bits("msn", 24)]


class SETH(_Header):
    name = "MRC SETH"
    fields_desc = [
        _bits("reserved_a", 9),
        f.BitEnumField("m", 0, 2, {0: "none", 1: "skip_once", 2: "always_skip"}),
        _bits("reserved_b", 3),
        _bits("pr", 1),
        _bits("reserved_c", 1),
        f.SignedShortField("ack_psn_offset", 0),
        f.XIntField("entropy", 0),
        _bits("spdcid", 16),
        _bits("dpdcid", 16),
        _bits("reserved_d", 8),
        _bits("cack_psn", 24),
        _bits("cc_type", 4),
        _bits("cc_fl", 4),
        _bits("mpr", 8),
        f.SignedShortField("sack_offset", 0),
        f.XLongField("bitmap", 0),
    ]


class CCState(_Header):
    name = "MRC CC_STATE"
    fields_desc = [
        _bits("tx_timestamp", 16),
        _bits("reserved", 1),
        _bits("ooo_count", 15),
        _bits("restore_cwnd", 1),
        _bits("rcv_cwnd_pen", 7),
        _bits("rcvd_bytes", 24),
    ]


class NETH(_Header):
    name = "MRC NETH"
    fields_desc = [
        _bits("reserved_a", 16),
        f.ByteEnumField("reason", 1, NACK_REASONS),
        _bits("vendor_info", 8),
        f.XIntField("entropy", 0),
        _bits("spdcid", 16),
        _bits("dpdcid", 16),
        _bits("reserved_b", 8),
        _bits("nack_psn", 24),
        _bits("cc_type", 4, 2),
        _bits("cc_fl", 4),
        _bits("reserved_c", 8),
        _bits("tx_timestamp", 16),
    ]


class PETH(_Header):
    name = "MRC PETH"
    fields_desc = [
        _bits("reserved_a", 24),
        _bits("vendor_info", 8),
        _bits("probe_id", 16),
        _bits("reserved_b", 16),
        _bits("spdcid", 16),
        _bits("dpdcid", 16),
        *_timestamp(),
    ]


class ERTH(_Header):
    name = "MRC ERTH"
    fields_desc = [
        _bits("reserved_a", 14),
        f.BitEnumField("op", 0, 2, OPERATIONS),
        _bits("reserved_b", 8),
        _bits("vendor_info", 8),
        f.XIntField("port_status_mask", 0),
        _bits("reserved_c", 32),
        *_timestamp(),
    ]


class EETH(_Header):
    name = "MRC EETH"
    fields_desc = [
        _bits("reserved_a", 12),
        f.BitEnumField("op", 0, 2, OPERATIONS),
        _bits("reserved_b", 210),
        _bits("tx_timestamp", 16),
        _bits("reserved_c", 48),
    ]


_AFTER_BTH: dict[int, type[Packet]] = {0xD1: AETH, 0xD8: ERTH, 0xD9: EETH, 0xDC: SETH, 0xDD: NETH, 0xDE: PETH}

split_bottom_up(UDP, roce.BTH, dport=4791)  # our BTH hands RoCE's packets on
bind_layers(UDP, BTH, dport=4791)
bind_layers(SETH, CCState)


def fields_of(layer: Packet) -> Section:
    if isinstance(layer, Raw):
        start = layer.load[:SHOWN_BYTES].hex(" ") + (" ..." if len(layer.load) > SHOWN_BYTES else "")
        return "Payload", [("bytes", len(layer.load)), ("start", start)]
    return str(layer.name), [
        (field.name, field.i2repr(layer, value)[:100])
        for field in layer.fields_desc
        if not field.name.startswith("reserved") and (value := layer.fields.get(field.name)) is not None
    ]


def sections(udp_payload: bytes, trimmed: bool, whole: bool) -> Iterator[Section]:
    """Each header of an MRC packet, whatever its UDP port and DSCPs. Unless it is `whole`, its iCRC is gone."""
    beneath = IPv6(tc=TRIMMED_DSCPS[0] << 2 if trimmed else 0)
    for layer in BTH(udp_payload, _underlayer=beneath).iterpayloads():
        if not whole:
            layer.fields.pop("icrc", None)
        yield fields_of(layer)
