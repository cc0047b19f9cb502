"""Reading a frame as far as its BTH."""

from struct import Struct

from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.hosts.wire import codes, icrc
from mrclab.hosts.wire.codes import P_KEY, UDP_PORT
from mrclab.hosts.wire.layouts import ETHERTYPE_IPV6, ICRC_BYTES, IPV6, NEXT_IS_IPV6, NEXT_IS_SRH, NEXT_IS_UDP
from mrclab.hosts.wire.psn import PSN_MASK

_INNER = Struct("!IHBx16s16sHHH2xBBHII")  # inner IPv6, UDP and BTH at once
_CHECKED = Struct(
    "!4xHB17x16s2xH5xB"
)  # of the same: length; next header; to; UDP port; pad count and version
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

    def header(self, layout: Struct) -> tuple[int, ...]:
        if self.body + layout.size > self.end:
            raise Malformed("too_short")
        return layout.unpack_from(self.frame, self.body)

    @property
    def ev(self) -> int:
        """The EV that it came by, as its sender numbers them."""
        return self.entropy >> 16

    @property
    def ack_request(self) -> bool:
        """The AR bit: the requester wants an answer at once."""
        return self.flags & codes.ACK_REQUEST != 0

    @property
    def resent(self) -> bool:
        """The `rtx` bit. In a SACK or NACK, it is that of the packet answered."""
        return self.flags & codes.RETRANSMISSION != 0

    @property
    def in_our_partition(self) -> bool:
        return self.p_key & _PARTITION_BITS == P_KEY & _PARTITION_BITS

    @property
    def request_id(self) -> int:
        """An endpoint request or response has this in place of a PSN."""
        return self.psn & 0xFFFF

    @property
    def nominal_bytes(self) -> int:
        """Its size for congestion control, which no switch can change (8.3.1)."""
        return IPV6.size + self.udp_length


def bth_flags(ack_request: bool = False, resent: bool = False) -> int:
    return (codes.ACK_REQUEST if ack_request else 0) | (codes.RETRANSMISSION if resent else 0)


def traffic_class(frame: bytes) -> tuple[int, bool]:
    """The DSCP, and whether there is an ECN mark. Switches change these only in the outermost header."""
    dscp = ((frame[14] << 2) | (frame[15] >> 6)) & 0x3F
    return dscp, (frame[15] >> 4) & 3 == codes.ECN_CONGESTED


def _find_inner(frame: bytes) -> int:
    """Where the IPv6 header that carries UDP starts, or 0 if there is none."""
    if frame[12:14] != ETHERTYPE_IPV6:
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
    body = inner + _INNER.size
    if len(frame) < body:
        raise Malformed("too_short")
    first_word, _, _, source, _, source_port, _, udp_length, opcode, _, p_key, qpn, word = _INNER.unpack_from(
        frame, inner
    )
    dscp, congested = traffic_class(frame)
    return Packet(
        frame,
        body,
        len(frame),
        dscp,
        congested,
        source,
        ((first_word & 0xFFFF) << 16) | source_port,
        udp_length,
        opcode,
        qpn & 0xFFFFFF,
        word >> 24,
        word & PSN_MASK,
        dscp == dscps.trimmed or dscp == dscps.trimmed_last_hop,
        p_key,
    )


def pad_bytes(packet: Packet) -> int:
    return (packet.frame[packet.body - 11] >> 4) & 3


def parse(
    frame: bytes, address: bytes, udp_port: int = UDP_PORT, dscps: Dscps = DEFAULT_DSCPS
) -> Packet | None:
    """None if the frame is some other protocol's. Raises Malformed if it is ours and unusable."""
    inner = _find_inner(frame)
    if not inner or (inner == 14 and int.from_bytes(frame[56:58]) != udp_port):
        return None
    packet = peek(frame, inner, dscps)
    length, protocol, destination, port, pad_and_version = _CHECKED.unpack_from(frame, inner)
    if protocol != NEXT_IS_UDP or port != udp_port:
        return None
    if destination != address:
        raise Malformed("wrong_address")
    if packet.trimmed:  # it has lost its iCRC, and its inner lengths are those that it had before
        return packet

    end = inner + IPV6.size + length
    if not packet.body + ICRC_BYTES <= end <= len(frame):
        raise Malformed("bad_length")
    if not icrc.is_right(frame, inner, end):
        raise Malformed("bad_icrc")
    if pad_and_version & 0x0F:
        raise Malformed("bad_version")
    packet.end = end - ICRC_BYTES - ((pad_and_version >> 4) & 3)
    return packet


def is_data(frame: bytes, dscps: Dscps = DEFAULT_DSCPS) -> bool:
    """Whether this is, or is the start of, a data packet of any of our transports, with its payload."""
    inner = _find_inner(frame) if len(frame) >= 62 else 0
    if not inner or len(frame) < inner + _INNER.size or frame[inner + 6] != NEXT_IS_UDP:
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
    return int.from_bytes(frame[inner + 42 : inner + 44]), frame[inner + 48]
