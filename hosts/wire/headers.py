"""A view of each header that follows the BTH. Make one from a packet to read it, and call `pack` to write one.

The specification's names end in ETH, for extended transport header: M is for message, R for RDMA, S for SACK, N for NACK,
A for ACK and P for probe. ERTH and EETH are an endpoint's request and response. The BTH is the base transport header.

A view raises Malformed if the packet is too short to hold its header.
"""

from collections.abc import Iterable
from enum import Enum

from mrclab.hosts.wire import codes
from mrclab.hosts.wire.frames import Malformed, Packet
from mrclab.hosts.wire.layouts import EETH, ERTH, METH, NETH, PETH, PROBE_ID, RETH, SETH, TSETH, WORD
from mrclab.hosts.wire.octets import five_words, part, u32, u64
from mrclab.hosts.wire.psn import PSN_MASK, unwrap

NOMINAL_OVERHEAD = 64  # IPv6, UDP, BTH and iCRC
RCVD_BYTES_UNIT = 256  # a SACK's count of bytes is rounded up to this
_MOST_PLANES = 32
_METH_BYTES, _RETH_BYTES = METH.size, RETH.size


def nominal_bytes(header_bytes: int, payload_bytes: int) -> int:
    """The size for congestion control of a packet with this much after its BTH (8.3.1)."""
    return NOMINAL_OVERHEAD + header_bytes + payload_bytes + -payload_bytes % 4


def timestamp_of(request: Packet) -> int:
    """That of a write or a probe, even a trimmed one. It is 0 if there is none."""
    if request.opcode == codes.PROBE:
        at = request.body + 12
    elif request.flags & codes.HAS_TIMESTAMP:
        at = request.body + METH.size
    else:
        return 0
    return int.from_bytes(request.frame[at : at + 2])


def payload_start(write: Packet) -> int:
    start = write.body + _METH_BYTES + _RETH_BYTES
    if write.flags & codes.HAS_TIMESTAMP:
        start += TSETH.size
    if write.opcode == codes.WRITE_LAST_IMM or write.opcode == codes.WRITE_ONLY_IMM:
        start += WORD.size
    return start


def pack_write(
    msn: int, rqmsn: int, address: int, key: int, message_bytes: int, immediate: int | None
) -> bytes:
    """METH, RETH and ImmDt. Every data packet needs them, and a function compiles better than a static method."""
    meth = ((rqmsn & 0xFFFF) << 16) | (msn & 0xFFFF)
    high = address >> 32
    headers = five_words(meth, high, address - (high << 32), key, message_bytes)
    return headers if immediate is None else headers + WORD.pack(immediate)


class WriteHeader:
    """METH, RETH and ImmDt (6.2.2.2, 6.2.2.4), and the payload after them."""

    BYTES = METH.size + RETH.size  # with no timestamp and no immediate value

    def __init__(self, packet: Packet) -> None:
        self._read(packet)

    def _read(self, packet: Packet) -> None:
        frame, opcode, start = packet.frame, packet.opcode, payload_start(packet)
        if start > packet.end:
            raise Malformed("too_short")
        self.payload = part(frame, start, packet.end)
        self.ends_message = opcode >= codes.WRITE_LAST
        self.is_whole_message = opcode >= codes.WRITE_ONLY
        self.immediate: int | None = None
        if opcode == codes.WRITE_LAST_IMM or opcode == codes.WRITE_ONLY_IMM:
            start -= WORD.size
            self.immediate = u32(frame, start)
        reth = start - _RETH_BYTES
        self.address = u64(frame, reth)  # of this packet's own payload
        self.key = u32(frame, reth + 8)
        self.message_bytes = u32(frame, reth + 12)

    @staticmethod
    def pack(
        msn: int, rqmsn: int, address: int, key: int, message_bytes: int, immediate: int | None = None
    ) -> bytes:
        return pack_write(msn, rqmsn, address, key, message_bytes, immediate)


class Mark(Enum):
    """A SACK's `m` field: what the requester should do about the EV of the packet answered (9.3.1)."""

    NONE = 0
    SKIP_ONCE = 1  # the packet had an ECN mark
    ALWAYS_SKIP = 2  # the path is bad
    RESERVED = 3


_MARKS = tuple(Mark)
NO_MARK, SKIP_ONCE, ALWAYS_SKIP = Mark.NONE, Mark.SKIP_ONCE, Mark.ALWAYS_SKIP  # quicker to look up


class SackHeader:
    """SETH and CC_STATE (7.5.5.5). Its PSNs are unwrapped, to lie close to `near`."""

    def __init__(self, packet: Packet, near: int) -> None:
        self._read(packet, near)

    def _read(self, packet: Packet, near: int) -> None:
        flags, offset, entropy, _, _, cack, _, _, bitmap_offset, bitmap, timestamp, ooo_count, cc_state = (
            packet.header(SETH)
        )
        # What has arrived
        self.cack = unwrap(cack, near)
        self.bitmap_start = self.cack + bitmap_offset
        self.bitmap = bitmap
        self.ooo_count = ooo_count & 0x7FFF  # packets beyond cack

        # The trigger: the packet or probe that it answers
        self.is_probe_reply = flags & codes.SACK_PROBE_REPLY != 0
        self.probe_id = offset & 0xFFFF if self.is_probe_reply else None
        self.trigger = None if self.is_probe_reply else self.cack + offset
        self.ev = entropy >> 16
        self.resent = packet.resent
        self.mark = _MARKS[(flags >> 5) & 3]
        self.timestamp = timestamp

        # For congestion control
        self.restore_cwnd = cc_state >> 31 == 1
        self.rcv_cwnd_pen = (cc_state >> 24) & 0x7F  # in 128ths
        self._rcvd_units = cc_state & 0xFFFFFF

    def rcvd_bytes(self, near: int) -> int:
        """The nominal bytes that the responder has taken so far. This count wraps on the wire too."""
        return RCVD_BYTES_UNIT * unwrap(self._rcvd_units, near // RCVD_BYTES_UNIT)

    @staticmethod
    def pack(
        *,
        requester_qpn: int,
        responder_qpn: int,
        cack: int,
        bitmap_start: int,
        bitmap: int,
        ooo_count: int,
        is_probe_reply: bool,
        trigger: int,
        entropy: int,
        mark: Mark,
        timestamp: int,
        rcv_cwnd_pen: int,
        rcvd_bytes: int,
    ) -> bytes:
        """In a probe reply, `trigger` is the probe's id."""
        flags = _MARKS.index(mark) << 5
        if is_probe_reply:
            flags |= codes.SACK_PROBE_REPLY
            offset = (trigger ^ 0x8000) - 0x8000  # the field is signed
        else:
            offset = max(trigger - cack, -0x8000)
        rcvd_units = (rcvd_bytes + RCVD_BYTES_UNIT - 1) // RCVD_BYTES_UNIT
        return SETH.pack(
            flags,
            offset,
            entropy,
            requester_qpn & 0xFFFF,
            responder_qpn & 0xFFFF,
            cack & PSN_MASK,
            0,  # cc_type: NSCC
            0,  # mpr: not dynamic
            bitmap_start - cack,
            bitmap,
            timestamp,
            ooo_count,
            (rcv_cwnd_pen << 24) | (rcvd_units & 0xFFFFFF),
        )


class NackHeader:
    """NETH (7.5.5.6): one packet arrived but was not taken. Its PSN is unwrapped, to lie close to `near`."""

    def __init__(self, packet: Packet, near: int) -> None:
        self.reason, entropy, _, _, psn, _, self.timestamp = packet.header(NETH)
        self.psn = unwrap(psn, near)
        self.ev = entropy >> 16
        self.resent = packet.resent

    @staticmethod
    def pack(reason: int, request: Packet, requester_qpn: int, responder_qpn: int, timestamp: int) -> bytes:
        cc_type = 2 << 4  # only a timestamp follows
        qpns = requester_qpn & 0xFFFF, responder_qpn & 0xFFFF
        return NETH.pack(reason, request.entropy, *qpns, request.psn, cc_type, timestamp)


class AckHeader:
    """AETH (6.4): every message up to `msn` was executed. In a NAK, `syndrome` says why the next was not."""

    def __init__(self, packet: Packet) -> None:
        (word,) = packet.header(WORD)
        self.syndrome = word >> 24
        self.msn = word & PSN_MASK

    @staticmethod
    def pack(syndrome: int, msn: int) -> bytes:
        return WORD.pack((syndrome << 24) | (msn & PSN_MASK))


def is_not_ready(syndrome: int) -> bool:
    return syndrome & 0xE0 == codes.NAK_NOT_READY


class ProbeHeader:
    """PETH (7.4.6). Only the id is read, and a trim leaves that."""

    def __init__(self, packet: Packet) -> None:
        (self.id,) = packet.header(PROBE_ID)

    @staticmethod
    def pack(probe_id: int, requester_qpn: int, responder_qpn: int) -> bytes:
        return PETH.pack(probe_id, requester_qpn & 0xFFFF, responder_qpn & 0xFFFF, 0)


class EndpointRequest:
    """ERTH (7.3): an EV probe, or news of which of the sender's ports are up."""

    def __init__(self, packet: Packet) -> None:
        operation, self._port_mask, self.timestamp = packet.header(ERTH)
        self.operation = operation & 3
        self.id = packet.request_id

    @property
    def planes_up(self) -> set[int]:
        return {bit + 1 for bit in range(_MOST_PLANES) if (self._port_mask >> bit) & 1}

    @staticmethod
    def pack(operation: int, planes_up: Iterable[int] = (), timestamp: int = 0) -> bytes:
        return ERTH.pack(operation, sum(1 << (plane - 1) for plane in planes_up), timestamp)


class EndpointResponse:
    """EETH (7.3). It has the request's operation, id and timestamp."""

    def __init__(self, packet: Packet) -> None:
        operation, self.timestamp = packet.header(EETH)
        self.operation = (operation >> 2) & 3
        self.id = packet.request_id

    @staticmethod
    def pack(request: EndpointRequest) -> bytes:
        if request.operation not in (codes.PORT_STATUS, codes.EV_PROBE):
            raise Malformed("bad_endpoint_request")
        return EETH.pack(request.operation << 2, request.timestamp)
