"""InfiniBand's invariant CRC, which ends every packet (6.2.2.1).

It starts with eight bytes of ones, and counts as ones every field that may change on the way: traffic
class, flow label, hop limit, UDP checksum and one reserved byte of the BTH.
"""

from struct import Struct

from zlib_ng.zlib_ng import crc32

from mrclab.hosts.wire.codes import P_KEY
from mrclab.hosts.wire.layouts import IPV6, UDP

_START_BYTES = 8
_IPV6_ONES = b"\xff" * _START_BYTES + bytes.fromhex("0fffffff000000ff") + bytes(32)
_IPV6_MASK = int.from_bytes(_IPV6_ONES)
_WHOLE_MASK = int.from_bytes(_IPV6_ONES + bytes.fromhex("000000000000ffff 00000000ff"))
_MASKED_BYTES = IPV6.size + UDP.size + 5  # as far as the BTH's reserved byte
_UDP_AND_BTH = Struct("!HHHHBBHII")
_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC


def of_ipv6(header: bytes) -> int:
    """The CRC as far as the end of the inner IPv6 header."""
    return crc32((int.from_bytes(header) | _IPV6_MASK).to_bytes(_START_BYTES + IPV6.size))


def finish(
    crc: int,
    source_port: int,
    udp_port: int,
    udp_length: int,
    opcode: int,
    pad: int,
    qpn: int,
    flags_and_psn: int,
    headers: bytes,
    payload: bytes,
) -> bytes:
    """The packet's last four bytes, given the CRC of its IPv6 header."""
    masked = _UDP_AND_BTH.pack(
        source_port, udp_port, udp_length, 0xFFFF, opcode, pad, P_KEY, 0xFF000000 | qpn, flags_and_psn
    )
    return crc32(payload, crc32(masked + headers, crc)).to_bytes(4, "little")


def is_right(frame: bytes, inner: int, end: int) -> bool:
    """For the packet that runs from its inner IPv6 header to `end`."""
    rest = inner + _MASKED_BYTES
    masked = (int.from_bytes(frame[inner:rest]) | _WHOLE_MASK).to_bytes(_START_BYTES + _MASKED_BYTES)
    return crc32(frame[rest:end], crc32(masked)) == _RESIDUE
