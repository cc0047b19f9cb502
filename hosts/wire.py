"""The bytes on the wire: OCP MRC 1.0 over SRv6.

    Ethernet | outer IPv6 (the path) | inner IPv6 | UDP | BTH | MRC headers | payload, pad | iCRC

Hosts use this codec for every packet. `layers.py` describes the same headers to scapy.
"""

from dataclasses import dataclass
from struct import Struct
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from mrclab.fabric.addresses import PORT_MAC
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps

UDP_PORT = 4791
PSN_MASK = 0xFFFFFF
P_KEY = 0xFFFF
ENDPOINT_QPN = 2  # for messages between hosts that belong to no connection

# The default traffic classes. A fabric's own are in `fabric.topology.dscp`.
DSCP_NO_TRIM = DEFAULT_DSCPS.no_trim
DSCP_TRIMMABLE = DEFAULT_DSCPS.trimmable
DSCP_TRIMMABLE_RETX = DEFAULT_DSCPS.resent
DSCP_TRIMMED = DEFAULT_DSCPS.trimmed
DSCP_TRIMMED_LASTHOP = DEFAULT_DSCPS.trimmed_last_hop
DSCP_CONTROL = DEFAULT_DSCPS.control

ECN_CAPABLE = 2
ECN_CONGESTED = 3

# Opcodes
WRITE_FIRST = 0xC6
WRITE_MIDDLE = 0xC7
WRITE_LAST = 0xC8
WRITE_LAST_IMM = 0xC9
WRITE_ONLY = 0xCA
WRITE_ONLY_IMM = 0xCB
ACK = 0xD1
ENDPOINT_REQUEST = 0xD8
ENDPOINT_RESPONSE = 0xD9
SACK = 0xDC
NACK = 0xDD
PROBE = 0xDE

# BTH flags
ACK_REQUEST = 0x80
RETRANSMISSION = 0x20
HAS_TIMESTAMP = 0x10

# AETH syndromes
SYNDROME_ACK = 0x1F
NAK_INVALID_REQUEST = 0x61
NAK_REMOTE_ACCESS = 0x62
NAK_REMOTE_OPERATION = 0x63

# NACK reasons
NACK_TRIMMED = 0x01
NACK_TRIMMED_LASTHOP = 0x02
NACK_UNEXPECTED_EVENT = 0x19

# SACK flags: the two bits of `m`, and `pr`
SACK_SKIP_ONCE = 0x20
SACK_BAD_PATH = 0x40
SACK_PROBE_REPLY = 0x02

# Endpoint operations
PORT_STATUS = 0
EV_PROBE = 1

IPV6 = Struct("!IHBB16s16s")  # version, class and flow label; length; next header; hop limit; from; to
UDP = Struct("!HHHH")
BTH = Struct("!BBHII")  # opcode; pad count; p_key; QPN; flags and PSN
METH = Struct("!HH")  # rqmsn; msn
TSETH = Struct("!H2x")  # timestamp
RETH = Struct("!QII")  # address; key; length of the whole message
WORD = Struct("!I")  # ImmDt, and AETH: syndrome and msn
SETH = Struct("!xBhIHHIBBhQHHI")  # with CC_STATE; the fields are those of `Sack`
NETH = Struct("!2xBxIHHIBxH")  # reason; entropy; both QPNs; PSN; cc_type; timestamp
PETH = Struct("!4xH2xHHH2x")  # probe id; both QPNs; timestamp
PROBE_ID = Struct("!4xH")  # as much of a PETH as a trim must leave
ERTH = Struct("!xB2xI4xH2x")  # operation; port mask; timestamp
EETH = Struct("!xB26xH6x")  # operation << 2; timestamp

_INNER = Struct("!IHBx16s16sHHH2xBBHII")  # inner IPv6, UDP and BTH at once
_ETHERTYPE_IPV6 = b"\x86\xdd"
_IN_IPV6, _IN_UDP, _IN_SRH = 41, 17, 43
_HOP_LIMIT = 64

# The iCRC starts with eight bytes of ones, and counts as ones every field that may change on the
# way: traffic class, flow label, hop limit, UDP checksum and one reserved byte of the BTH.
_ICRC_MASK = int.from_bytes(b"\xff" * 8 + bytes.fromhex("0fffffff000000ff") + bytes(38) + b"\xff\xff")
_IPV6_AND_UDP = 48
_ICRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC


class Sack(NamedTuple):
    flags: int
    ack_psn_offset: int  # the triggering PSN less cack_psn, or the probe's id
    entropy: int
    requester_qpn: int
    responder_qpn: int
    cack_psn: int
    cc_type: int
    mpr: int
    sack_offset: int  # the bitmap's first PSN less cack_psn
    bitmap: int
    timestamp: int
    ooo_count: int
    cc_state: int  # restore_cwnd (1 bit), rcv_cwnd_pen (7 bits), rcvd_bytes / 256 (24 bits)


class Malformed(Exception):
    """A frame that cannot be used. The argument names the counter that records it."""


@dataclass(slots=True)
class Packet:
    """A frame, parsed as far as the BTH. The headers after it start at `frame[body]`."""

    frame: bytes
    body: int
    end: int  # of the payload
    dscp: int
    congested: bool
    source: bytes
    entropy: int
    udp_length: int
    opcode: int
    qpn: int
    flags: int
    psn: int
    trimmed: bool = False
    p_key: int = P_KEY

    def header(self, layout: Struct) -> tuple[int, ...]:
        if self.body + layout.size > self.end:
            raise Malformed("too_short")
        return layout.unpack_from(self.frame, self.body)


def psn_distance(psn: int, origin: int) -> int:
    """How far a 24-bit number is ahead of `origin`, or behind it if negative."""
    return ((psn - origin + 0x800000) & PSN_MASK) - 0x800000


def entropy_of(ev: int) -> int:
    """What a SACK or NACK echoes for this EV: the flow label's low half, then the UDP source port."""
    return ev << 16 | 0xC000 | ev & 0x3FFF


def _icrc_start(ipv6_and_udp: bytes) -> int:
    return crc32((int.from_bytes(ipv6_and_udp) | _ICRC_MASK).to_bytes(8 + _IPV6_AND_UDP))


class Route:
    """Builds frames from one host to another with one EV. With no `path`, there is no outer header."""

    __slots__ = ("_heads", "destination", "dscps", "entropy", "path", "plane", "source", "udp_port")

    def __init__(
        self,
        plane: int,
        source: bytes,
        destination: bytes,
        path: bytes | None,
        ev: int,
        udp_port: int = UDP_PORT,
        dscps: Dscps = DEFAULT_DSCPS,
    ) -> None:
        self.plane = plane
        self.source = source
        self.destination = destination
        self.path = path
        self.entropy = entropy_of(ev)
        self.udp_port = udp_port
        self.dscps = dscps
        self._heads: dict[tuple[int, int, int], tuple[bytes, int]] = {}

    def frame(
        self,
        dscp: int,
        opcode: int,
        qpn: int,
        flags: int,
        psn: int,
        headers: bytes,
        payload: bytes = b"",
        udp_length: int = 0,
    ) -> bytes:
        """`udp_length` is for trim NACKs, which report the trimmed packet's there in place of their own."""
        pad = -len(payload) & 3
        if pad:
            payload += bytes(pad)
        key = dscp, len(headers) + len(payload), udp_length
        head, icrc = self._heads.get(key) or self._head(key)
        psn = flags << 24 | psn & PSN_MASK
        icrc = crc32(payload, crc32(BTH.pack(opcode, pad << 4, P_KEY, 0xFF000000 | qpn, psn) + headers, icrc))
        bth = BTH.pack(opcode, pad << 4, P_KEY, qpn, psn)
        return b"".join((head, bth, headers, payload, icrc.to_bytes(4, "little")))

    def _head(self, key: tuple[int, int, int]) -> tuple[bytes, int]:
        """Everything up to the BTH, and the iCRC so far."""
        dscp, tail_bytes, udp_length = key
        length = UDP.size + BTH.size + tail_bytes + 4
        ecn = 0 if dscp == self.dscps.control else ECN_CAPABLE
        first = 6 << 28 | dscp << 22 | ecn << 20 | self.entropy >> 16
        head = PORT_MAC + bytes((2, 0, 0, self.plane)) + self.source[-2:] + _ETHERTYPE_IPV6
        if self.path is not None:
            head += IPV6.pack(first, IPV6.size + length, _IN_IPV6, _HOP_LIMIT, self.source, self.path)
        head += IPV6.pack(first, length, _IN_UDP, _HOP_LIMIT, self.source, self.destination)
        head += UDP.pack(self.entropy & 0xFFFF, self.udp_port, udp_length or length, 0)
        if len(self._heads) > 16:  # messages of many odd sizes must not pile up here
            self._heads.clear()
        self._heads[key] = known = head, _icrc_start(head[-_IPV6_AND_UDP:])
        return known


def _find_inner(frame: bytes) -> int:
    """Where the IPv6 header that carries UDP starts, or 0 if there is none."""
    if frame[12:14] != _ETHERTYPE_IPV6:
        return 0
    if len(frame) < 62:
        raise Malformed("too_short")
    next_header = frame[20]
    if next_header == _IN_IPV6:
        return 54
    if next_header == _IN_SRH and frame[54] == _IN_IPV6:
        return 62 + 8 * frame[55]
    return 14 if next_header == _IN_UDP else 0


def parse(
    frame: bytes, address: bytes, udp_port: int = UDP_PORT, dscps: Dscps = DEFAULT_DSCPS
) -> Packet | None:
    """None if the frame is some other protocol's. Raises Malformed if it is ours and unusable."""
    inner = _find_inner(frame)
    if not inner or (inner == 14 and int.from_bytes(frame[56:58]) != udp_port):
        return None
    body = inner + _INNER.size
    if len(frame) < body:
        raise Malformed("too_short")
    first, length, protocol, source, destination, sport, port, udp_length, opcode, pad, p_key, qpn, psn = (
        _INNER.unpack_from(frame, inner)
    )
    if protocol != _IN_UDP or port != udp_port:
        return None
    if destination != address:
        raise Malformed("wrong_address")

    # Switches mark and trim the outermost header. A trimmed packet has lost its iCRC, and its inner
    # lengths are those that it had before.
    traffic_class = (frame[14] << 4 | frame[15] >> 4) & 0xFF
    dscp = traffic_class >> 2
    trimmed = dscp in (dscps.trimmed, dscps.trimmed_last_hop)
    if trimmed:
        end = len(frame)
    else:
        end = inner + IPV6.size + length
        if not body + 4 <= end <= len(frame):
            raise Malformed("bad_length")
        bth = inner + _IPV6_AND_UDP
        icrc = crc32(frame[bth : bth + 4] + b"\xff", _icrc_start(frame[inner:bth]))
        if crc32(frame[bth + 5 : end], icrc) != _ICRC_RESIDUE:
            raise Malformed("bad_icrc")
        if pad & 0x0F:
            raise Malformed("bad_version")
        end -= 4 + (pad >> 4 & 3)
    return Packet(
        frame,
        body,
        end,
        dscp,
        traffic_class & 3 == ECN_CONGESTED,
        source,
        (first & 0xFFFF) << 16 | sport,
        udp_length,
        opcode,
        qpn & 0xFFFFFF,
        psn >> 24,
        psn & PSN_MASK,
        trimmed,
        p_key,
    )


def is_data(frame: bytes, dscps: Dscps = DEFAULT_DSCPS) -> bool:
    """Whether this is, or is the start of, a data packet of any of our transports, with its payload."""
    inner = _find_inner(frame) if len(frame) >= 62 else 0
    if not inner or len(frame) < inner + _INNER.size or frame[inner + 6] != _IN_UDP:
        return False
    if frame[inner + 46 : inner + 48] != b"\0\0":  # ordinary UDP over IPv6 always has a checksum
        return False
    dscp = (frame[14] << 2 | frame[15] >> 6) & 0x3F
    return dscp not in (dscps.trimmed, dscps.trimmed_last_hop, dscps.control) and frame[inner + 48] != PROBE
