"""Building frames."""

from struct import Struct

from mrclab.fabric.addresses import PORT_MAC
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts.wire import icrc
from mrclab.hosts.wire.codes import ECN_CAPABLE, P_KEY, UDP_PORT
from mrclab.hosts.wire.layouts import BTH, ETHERTYPE_IPV6, ICRC_BYTES, IPV6, NEXT_IS_IPV6, NEXT_IS_UDP, UDP
from mrclab.hosts.wire.psn import PSN_MASK

_HOP_LIMIT = 64
_MOST_TEMPLATES = 16  # messages of many odd sizes must not pile up
_ETHERNET_AND_OUTER = Struct("!14sI20s16s")
_INNER_TO_BTH = Struct("!I36sHHH2xBBHII")


def entropy_of(ev: int) -> int:
    """What a SACK or NACK echoes for this EV: the flow label's low half, then the UDP source port."""
    return (ev << 16) | 0xC000 | (ev & 0x3FFF)


class Template:
    """The IPv6 headers of one class and size of packet, without what depends on the path."""

    def __init__(self, source: bytes, destination: bytes, dscp: int, ecn: int, udp_length: int) -> None:
        self.udp_length = udp_length
        self.first_word = (6 << 28) | (dscp << 22) | (ecn << 20)
        outer = IPV6.pack(self.first_word, IPV6.size + udp_length, NEXT_IS_IPV6, _HOP_LIMIT, source, b"")
        inner = IPV6.pack(self.first_word, udp_length, NEXT_IS_UDP, _HOP_LIMIT, source, destination)
        self.outer = outer[4:-16]  # between the flow label and the path
        self.inner = inner[4:]
        self.crc = icrc.of_ipv6(inner)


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
        templates: dict[tuple[int, int], Template] | None = None,
    ) -> None:
        """Give all routes to one peer the same `templates`, so that headers are built once for them all."""
        self.plane = plane
        self.source = source
        self.destination = destination
        self.path = path
        self.entropy = entropy_of(ev)
        self.udp_port = udp_port
        self.dscps = dscps
        self._ethernet = PORT_MAC + bytes((2, 0, 0, plane)) + source[-2:] + ETHERTYPE_IPV6
        self._templates = {} if templates is None else templates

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
        tail_bytes = len(headers) + len(payload)
        template = self._templates.get((dscp, tail_bytes)) or self._new_template(dscp, tail_bytes)

        first_word, source_port = template.first_word | (self.entropy >> 16), self.entropy & 0xFFFF
        udp_port, udp_length = self.udp_port, udp_length or template.udp_length
        pad, word = pad << 4, (flags << 24) | (psn & PSN_MASK)
        outer = self._ethernet
        if self.path is not None:
            outer = _ETHERNET_AND_OUTER.pack(outer, first_word, template.outer, self.path)
        inner = _INNER_TO_BTH.pack(
            first_word, template.inner, source_port, udp_port, udp_length, opcode, pad, P_KEY, qpn, word
        )
        crc = icrc.finish(
            template.crc, source_port, udp_port, udp_length, opcode, pad, qpn, word, headers, payload
        )
        return b"".join((outer, inner, headers, payload, crc))

    def _new_template(self, dscp: int, tail_bytes: int) -> Template:
        if len(self._templates) > _MOST_TEMPLATES:
            self._templates.clear()
        ecn = 0 if dscp == self.dscps.control else ECN_CAPABLE
        udp_length = UDP.size + BTH.size + tail_bytes + ICRC_BYTES
        template = Template(self.source, self.destination, dscp, ecn, udp_length)
        self._templates[dscp, tail_bytes] = template
        return template
