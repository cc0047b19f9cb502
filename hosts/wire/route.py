"""Building frames."""

from functools import cache

from mrclab.fabric.addresses import PORT_MAC
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts.wire import icrc
from mrclab.hosts.wire.codes import ECN_CAPABLE, P_KEY, UDP_PORT
from mrclab.hosts.wire.layouts import BTH, ETHERTYPE_IPV6, ICRC_BYTES, IPV6, NEXT_IS_IPV6, NEXT_IS_UDP, UDP
from mrclab.hosts.wire.octets import five_words, two_words
from mrclab.hosts.wire.psn import PSN_MASK

_HOP_LIMIT = 64
_ETHERNET_BYTES = 14
_IPV6_BYTES = IPV6.size
_UDP_OVERHEAD = UDP.size + BTH.size + ICRC_BYTES


def entropy_of(ev: int) -> int:
    """What a SACK or NACK echoes for this EV: the flow label's low half, then the UDP source port."""
    return (ev << 16) | 0xC000 | (ev & 0x3FFF)


@cache
def _ethernet_header(plane: int, source: bytes) -> bytes:
    return PORT_MAC + bytes((2, 0, 0, plane)) + source[-2:] + ETHERTYPE_IPV6


def _ipv6_start(first_word: int, length: int, next_header: int) -> bytes:
    """An IPv6 header as far as its addresses."""
    return two_words(first_word, (length << 16) | (next_header << 8) | _HOP_LIMIT)


class Route:
    """Builds frames from one host to another with one EV. With no `path`, there is no outer header."""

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
        self._ethernet = _ethernet_header(plane, source)
        self._control_dscp = dscps.control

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
        pad = -len(payload) % 4
        if pad:
            payload += bytes(pad)
        length = _UDP_OVERHEAD + len(headers) + len(payload)
        ecn = 0 if dscp == self._control_dscp else ECN_CAPABLE
        first_word = (6 << 28) | (dscp << 22) | (ecn << 20) | (self.entropy >> 16)
        source_port = self.entropy & 0xFFFF

        inner = _ipv6_start(first_word, length, NEXT_IS_UDP)
        udp_and_bth = five_words(
            (source_port << 16) | self.udp_port,
            (udp_length or length) << 16,  # and no checksum
            (opcode << 24) | (pad << 20) | P_KEY,
            qpn,
            (flags << 24) | (psn & PSN_MASK),
        )
        ethernet, source, destination = self._ethernet, self.source, self.destination
        if self.path is None:
            return icrc.seal(
                (ethernet, inner, source, destination, udp_and_bth, headers, payload), _ETHERNET_BYTES
            )
        outer = _ipv6_start(first_word, _IPV6_BYTES + length, NEXT_IS_IPV6)
        parts = ethernet, outer, source, self.path, inner, source, destination, udp_and_bth, headers, payload
        return icrc.seal(parts, _ETHERNET_BYTES + _IPV6_BYTES)
