"""Reading a frame as far as its BTH."""

from struct import Struct

from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts.wire import codes, icrc
from mrclab.hosts.wire.codes import P_KEY, UDP_PORT
from mrclab.hosts.wire.layouts import (
    BTH,
    ETHERTYPE_IPV6,
    ICRC_BYTES,
    IPV6,
    NEXT_IS_IPV6,
    NEXT_IS_SRH,
    NEXT_IS_UDP,
    UDP,
)
from mrclab.hosts.wire.octets import part, u16, u32
from mrclab.hosts.wire.psn import PSN_MASK

_IPV6_BYTES = IPV6.size
# Where the headers start, from the start of the inner IPv6 header
_UDP_AT = _IPV6_BYTES
_BTH_AT = _UDP_AT + UDP.size
_BODY_AT = _BTH_AT + BTH.size
_PARTITION_BITS = 0x7FFF  # of a P_Key. The other says full or limited member, and a full one talks to both


class Malformed(Exception):
    """A frame that cannot be used. The argument names the counter that records it."""


class Packet:
    """A frame, parsed as far as the BTH. The headers after it start at `frame[body]`."""

    def __init__(
        self,
        frame: bytes,
        body: int,
        end: int,
        dscp: int,
        congested: bool,
        source: bytes,
        entropy: int,
        udp_length: int,
        opcode: int,
        qpn: int,
        flags: int,
        psn: int,
        trimmed: bool = False,
        p_key: int = P_KEY,
    ) -> None:
        self.frame = frame
        self.body = body
        self.end = end  # of the payload
        self.dscp = dscp
        self.congested = congested  # it has an ECN mark
        self.source = source
        self.entropy = entropy
        self.udp_length = udp_length
        self.opcode = opcode
        self.qpn = qpn
        self.flags = flags
        self.psn = psn
        self.trimmed = trimmed
        self.p_key = p_key
        self._interpret()

    def _interpret(self) -> None:
        # The AR bit: the requester wants an answer at once.
        self.ack_request = self.flags & codes.ACK_REQUEST != 0
        # The `rtx` bit. In a SACK or NACK, it is that of the packet answered.
        self.resent = self.flags & codes.RETRANSMISSION != 0
        self.in_our_partition = self.p_key & _PARTITION_BITS == P_KEY & _PARTITION_BITS
        # Its size for congestion control, which no switch can change (8.3.1).
        self.nominal_bytes = _IPV6_BYTES + self.udp_length

    def header(self, layout: Struct) -> tuple[int, ...]:
        if self.body + layout.size > self.end:
            raise Malformed("too_short")
        return layout.unpack_from(self.frame, self.body)

    @property
    def ev(self) -> int:
        """The EV that it came by, as its sender numbers them."""
        return self.entropy >> 16

    @property
    def request_id(self) -> int:
        """An endpoint request or response has this in place of a PSN."""
        return self.psn & 0xFFFF


def bth_flags(ack_request: bool = False, resent: bool = False) -> int:
    return (codes.ACK_REQUEST if ack_request else 0) | (codes.RETRANSMISSION if resent else 0)


def traffic_class(frame: bytes) -> tuple[int, bool]:
    """The DSCP, and whether there is an ECN mark. Switches change these only in the outermost header."""
    dscp = ((frame[14] << 2) | (frame[15] >> 6)) & 0x3F
    return dscp, (frame[15] >> 4) & 3 == codes.ECN_CONGESTED


def _find_inner(frame: bytes) -> int:
    """Where the IPv6 header that carries UDP starts, or 0 if there is none."""
    if not frame.startswith(ETHERTYPE_IPV6, 12):
        return 0
    if len(frame) < 62:
        raise Malformed("too_short")
    next_header = frame[20]
    if next_header == NEXT_IS_IPV6:
        return 54
    if next_header == NEXT_IS_SRH and frame[54] == NEXT_IS_IPV6:
        return 62 + 8 * frame[55]
    return 14 if next_header == NEXT_IS_UDP else 0


def peek(frame: bytes, inner: int, dscps: Dscps = DEFAULT_DSCPS) -> Packet:
    """The packet whose inner IPv6 header starts at `inner`, unchecked. It ends where the frame does."""
    return _peek(frame, inner, dscps.trimmed, dscps.trimmed_last_hop)


def _peek(frame: bytes, inner: int, trimmed_dscp: int, last_hop_dscp: int) -> Packet:
    if len(frame) < inner + _BODY_AT:
        raise Malformed("too_short")
    udp, bth = inner + _UDP_AT, inner + _BTH_AT
    packet = Packet.__new__(Packet)  # filled in here, which is quicker than passing fourteen arguments
    packet.frame, packet.body, packet.end = frame, inner + _BODY_AT, len(frame)
    packet.dscp, packet.congested = traffic_class(frame)
    packet.trimmed = packet.dscp == trimmed_dscp or packet.dscp == last_hop_dscp
    packet.source = part(frame, inner + 8, inner + 24)
    packet.entropy = (u16(frame, inner + 2) << 16) | u16(frame, udp)  # of the flow label; the source port
    packet.udp_length = u16(frame, udp + 4)
    packet.opcode = frame[bth]
    packet.p_key = u16(frame, bth + 2)
    packet.qpn = u32(frame, bth + 4) & 0xFFFFFF
    packet.flags = frame[bth + 8]
    packet.psn = u32(frame, bth + 8) & PSN_MASK
    packet._interpret()
    return packet


def pad_bytes(packet: Packet) -> int:
    return (packet.frame[packet.body - 11] >> 4) & 3


class Parser:
    """Reads and checks the frames that arrive at one host."""

    def __init__(self, address: bytes, udp_port: int = UDP_PORT, dscps: Dscps = DEFAULT_DSCPS) -> None:
        self._address = address
        self._udp_port = udp_port
        self._trimmed_dscp, self._last_hop_dscp = dscps.trimmed, dscps.trimmed_last_hop

    def parse(self, frame: bytes) -> Packet | None:
        """None if the frame is some other protocol's. Raises Malformed if it is ours and unusable."""
        inner = _find_inner(frame)
        if not inner or (inner == 14 and u16(frame, 56) != self._udp_port):
            return None
        packet = _peek(frame, inner, self._trimmed_dscp, self._last_hop_dscp)
        if frame[inner + 6] != NEXT_IS_UDP or u16(frame, inner + _UDP_AT + 2) != self._udp_port:
            return None
        if not frame.startswith(self._address, inner + 24):
            raise Malformed("wrong_address")
        if packet.trimmed:  # it has lost its iCRC, and its inner lengths are those that it had before
            return packet

        end = inner + _UDP_AT + u16(frame, inner + 4)
        if not packet.body + ICRC_BYTES <= end <= len(frame):
            raise Malformed("bad_length")
        if not icrc.is_right(frame, inner, end):
            raise Malformed("bad_icrc")
        if frame[inner + _BTH_AT + 1] & 0x0F:
            raise Malformed("bad_version")
        packet.end = end - ICRC_BYTES - pad_bytes(packet)
        return packet


def parse(
    frame: bytes, address: bytes, udp_port: int = UDP_PORT, dscps: Dscps = DEFAULT_DSCPS
) -> Packet | None:
    return Parser(address, udp_port, dscps).parse(frame)


def is_data(frame: bytes, dscps: Dscps = DEFAULT_DSCPS) -> bool:
    """Whether this is, or is the start of, a data packet of any of our transports, with its payload."""
    inner = _find_inner(frame) if len(frame) >= 62 else 0
    if not inner or len(frame) < inner + _BODY_AT or frame[inner + 6] != NEXT_IS_UDP:
        return False
    if frame[inner + 46 : inner + 48] != b"\0\0":  # ordinary UDP over IPv6 always has a checksum
        return False
    dscp, _ = traffic_class(frame)
    if dscp in (dscps.trimmed, dscps.trimmed_last_hop, dscps.control):
        return False
    return frame[inner + 48] != codes.PROBE


def port_and_opcode(frame: bytes) -> tuple[int, int] | None:
    """The UDP destination, and the byte after the UDP header. None if the frame has no such thing."""
    inner = _find_inner(frame) if len(frame) >= 62 else 0
    if not inner or len(frame) <= inner + 48 or frame[inner + 6] != NEXT_IS_UDP:
        return None
    return u16(frame, inner + 42), frame[inner + 48]
