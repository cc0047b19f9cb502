"""The bytes on the wire: Meta-RoCE 1.0 writes and ACKs.

Ethernet | IPv6 | UDP | base header | METH, RETH, ImmDt, payload, pad; or SAETH, bit vector | mCRC
"""

from struct import Struct
from typing import NamedTuple

from mrclab.fabric.addresses import PORT_MAC
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts.wire import ECN_CAPABLE, Malformed
from mrclab.hosts.wire.octets import crc, join_with_crc, part

UDP_PORT = 2766
MASK = 0xFFFF  # FSNs, MSNs, CSNs and POSNs all have 16 bits
STAMP_MASK = 0xFFFFFFFF
MAX_FLOWS = 4096
SACK_BITS = 256

# Opcodes
OPCODES = range(0xC0, 0xE0)  # any other belongs to another transport
WRITE_IMM_LAST = 0xC2  # the one packet of a write with immediate that holds the value
WRITE = 0xC6
WRITE_IMM = 0xC7
ACK = 0xD1

# METH flags. The low four bits count the padding.
ACK_REQUEST = 0x80
RETRANSMISSION = 0x40
BY_TIMEOUT = 0x20

# ACK status
IN_ORDER = 0x00
OUT_OF_ORDER = 0x01
NAK_UNSUPPORTED_FLOW = 0x60  # its rate hint is the number of flows that are supported
NAK_INVALID_REQUEST = 0x61
NAK_ACCESS = 0x62
NAK_OPERATION = 0x63

BASE_HEADER = Struct("!BxHII")  # the fields of `Unsupported`
DATA_HEADERS = Struct("!BxHIIHHxBHHHIIQII")  # base, METH and RETH: the fields of `Data`
ACK_HEADERS = Struct("!BxHIIBxHHBxHH2xHI")  # base and SAETH: the fields of `Ack`
BODY = 62  # where they start
DATA_OVERHEAD_BYTES = BODY + DATA_HEADERS.size + 4

_HEAD = Struct("!14sIHH32sHHH2x")  # Ethernet, IPv6, and UDP with no checksum
_ARRIVED = Struct("!12xHIHBx16s16sHH")
_IPV6, _UDP, _HOP_LIMIT = 0x86DD, 17, 64
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC


class Data(NamedTuple):
    opcode: int
    flow: int
    qpn: int
    source_qpn: int
    fsn: int
    una: int
    flags: int
    posn: int
    csn: int
    msn: int
    rate_hint: int
    stamp: int
    address: int  # these three describe the whole message, and are the same in all its packets
    key: int
    size: int


class Ack(NamedTuple):
    opcode: int
    flow: int
    qpn: int
    source_qpn: int
    marks: int
    cumulative_fsn: int
    max_fsn: int
    status: int
    delivered_msn: int  # in a NAK, the message at fault
    ports: int  # those that are up; plane 1 is bit 0
    rate_hint: int
    stamp: int


class Unsupported(NamedTuple):
    """A packet with an opcode that we lack. Only its base header can be read."""

    opcode: int
    flow: int
    qpn: int
    source_qpn: int


class Arrival(NamedTuple):
    header: Data | Ack | Unsupported
    rest: bytes  # the immediate value and payload, or the bit vector
    source: bytes
    entropy: int
    marked: bool


def unwrap(number: int, near: int) -> int:
    """The whole number nearest to `near` that ends in these 16 bits."""
    return near + ((number - near + 0x8000) & MASK) - 0x8000


def pack_bits(bits: int) -> bytes:
    """Big-endian words, the lowest first. Words of zeros at the end may be left out, and are."""
    return b"".join([(bits >> at & 0xFFFFFFFF).to_bytes(4) for at in range(0, bits.bit_length(), 32)])


def unpack_bits(vector: bytes) -> int:
    end = min(len(vector) & ~3, SACK_BITS // 8)
    return sum([int.from_bytes(vector[at : at + 4]) << 8 * at for at in range(0, end, 4)])


class Framer:
    """Builds frames from one host to another. The UDP source port is the entropy that ECMP hashes."""

    def __init__(
        self,
        source: bytes,
        destination: bytes,
        planes: int,
        udp_port: int = UDP_PORT,
        dscps: Dscps = DEFAULT_DSCPS,
    ) -> None:
        self._data_class = (6 << 28) | (dscps.no_trim << 22) | (ECN_CAPABLE << 20)
        self._ack_class = (6 << 28) | (dscps.control << 22)
        self._addresses = source + destination
        self._udp_port = udp_port
        self._ethernet = [
            PORT_MAC + bytes((2, 0, 0, plane)) + source[-2:] + _IPV6.to_bytes(2)
            for plane in range(planes + 1)
        ]

    def frame(self, plane: int, entropy: int, headers: bytes, rest: bytes) -> bytes:
        length = 12 + len(headers) + len(rest)
        head = _HEAD.pack(
            self._ethernet[plane],
            self._ack_class if headers[0] == ACK else self._data_class,
            length,
            _UDP << 8 | _HOP_LIMIT,
            self._addresses,
            entropy,
            self._udp_port,
            length,
        )
        return join_with_crc((head, headers, rest), BODY, b"", 0)


def parse(frame: bytes, address: bytes, udp_port: int = UDP_PORT) -> Arrival | None:
    """None if the frame is some other protocol's. Raises Malformed if it is ours and unusable."""
    if len(frame) < BODY:
        if int.from_bytes(frame[12:14]) == _IPV6 and frame[20:21] in (b"", bytes([_UDP])):
            raise Malformed("too_short")
        return None
    ethertype, first, length, protocol, source, destination, entropy, port = _ARRIVED.unpack_from(frame)
    if ethertype != _IPV6 or protocol != _UDP or port != udp_port:
        return None
    if destination != address:
        raise Malformed("wrong_address")
    end = BODY - 8 + length
    if not BODY + BASE_HEADER.size + 4 <= end <= len(frame):
        raise Malformed("bad_length")
    if crc(frame, BODY, end, b"", 0) != _CRC_RESIDUE:
        raise Malformed("bad_mcrc")
    if frame[BODY] not in OPCODES:
        raise Malformed("unknown_transport")
    if frame[BODY + 2] >> 4:
        raise Malformed("bad_version")

    end -= 4
    marked = first >> 20 & 3 == 3
    # tuple.__new__ makes a named tuple in half the time that its class takes.
    header: Data | Ack | Unsupported
    if frame[BODY] == ACK:
        start = BODY + ACK_HEADERS.size
        if end < start:
            raise Malformed("too_short")
        header = tuple.__new__(Ack, ACK_HEADERS.unpack_from(frame, BODY))
    elif frame[BODY] in (WRITE, WRITE_IMM, WRITE_IMM_LAST):
        start = BODY + DATA_HEADERS.size
        if end >= start:
            end -= frame[BODY + 17] & 0x0F  # the padding
        if end < start:
            raise Malformed("too_short")
        header = tuple.__new__(Data, DATA_HEADERS.unpack_from(frame, BODY))
    else:
        header, start = Unsupported._make(BASE_HEADER.unpack_from(frame, BODY)), BODY + BASE_HEADER.size
    return tuple.__new__(Arrival, (header, part(frame, start, end), source, entropy, marked))
