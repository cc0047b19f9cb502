"""Reading RDMA over IPv4. The hosts never send it, but captures from real clusters hold it."""

from struct import Struct
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from mrclab.hosts.wire.layouts import ICRC_BYTES, UDP

ETHERTYPE = b"\x08\x00"
LEAST_BYTES = 20

_HEADER = Struct("!BxH2xHxB2x4s4s")
_MORE_FRAGMENTS, _FRAGMENT_OFFSET = 0x2000, 0x1FFF
_CHANGING_BYTES = (1, 8, 10, 11)  # type of service, time to live, and the header's checksum


class Header(NamedTuple):
    size: int  # with its options
    total_bytes: int
    fragment_offset: int  # in bytes
    is_fragment: bool
    protocol: int
    source: bytes
    destination: bytes


def header_at(frame: bytes, at: int) -> Header:
    first, total_bytes, fragment, protocol, source, destination = _HEADER.unpack_from(frame, at)
    offset = 8 * (fragment & _FRAGMENT_OFFSET)
    is_fragment = bool(offset or fragment & _MORE_FRAGMENTS)
    return Header(4 * (first & 0x0F), total_bytes, offset, is_fragment, protocol, source, destination)


def icrc_is_right(packet: bytes) -> bool:
    """For a whole IPv4 packet. As over IPv6, whatever may change on the way counts as ones."""
    udp = header_at(packet, 0).size
    masked = bytearray(packet[:-ICRC_BYTES])
    udp_checksum, bth_reserved = udp + 6, udp + UDP.size + 4
    for at in (*_CHANGING_BYTES, udp_checksum, udp_checksum + 1, bth_reserved):
        masked[at] = 0xFF
    return crc32(b"\xff" * 8 + masked) == int.from_bytes(packet[-ICRC_BYTES:], "little")
