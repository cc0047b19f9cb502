"""InfiniBand's invariant CRC, which ends every packet (6.2.2.1).

It starts with eight bytes of ones, and counts as ones every field that may change on the way: traffic
class, flow label, hop limit, UDP checksum and one reserved byte of the BTH.
"""

from zlib_ng.zlib_ng import crc32

from mrclab.hosts.wire.octets import crc, join_with_crc

_START = crc32(b"\xff" * 8)
_IPV6_ONES = bytes.fromhex("0fffffff 000000ff") + bytes(32)
_ONES = _IPV6_ONES + bytes.fromhex("00000000 0000ffff") + bytes.fromhex("00000000 ff")  # then UDP and BTH
_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC


def seal(parts: tuple[bytes, ...], inner: int) -> bytes:
    """The frame of these parts and their iCRC. Its inner IPv6 header starts at `inner`."""
    return join_with_crc(parts, inner, _ONES, _START)


def is_right(frame: bytes, inner: int, end: int) -> bool:
    """For the packet that runs from its inner IPv6 header to `end`."""
    return inner + len(_ONES) <= end <= len(frame) and crc(frame, inner, end, _ONES, _START) == _RESIDUE
