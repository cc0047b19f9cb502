"""How a transport tells `mrclab decode` what its packets mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from mrclab.fabric.dscp import Dscps
from mrclab.hosts import wire
from mrclab.hosts.wire import icrc, ipv4

Section = tuple[str, Iterable[tuple[str, object]]]  # a header's title, and each field's name and value

WRITES = ("write first", "write middle", "write last", "write last+imm", "write only", "write only+imm")
_NAKS = {
    wire.NAK_INVALID_REQUEST: "invalid request",
    wire.NAK_REMOTE_ACCESS: "remote access",
    wire.NAK_REMOTE_OPERATION: "remote operation",
    wire.NAK_SEQUENCE: "sequence error",
}


def outer_class(frame: bytes) -> tuple[int, bool]:
    """The DSCP of the outermost IP header, of either version, and whether it has an ECN mark."""
    if frame[12:14] == ipv4.ETHERTYPE:
        return frame[15] >> 2, frame[15] & 3 == wire.ECN_CONGESTED
    return wire.traffic_class(frame)


class Datagram(NamedTuple):
    """A captured frame with UDP in it, less any VLAN tags. The capture may have kept only its start."""

    frame: bytes
    length: int  # on the wire
    inner: int  # where the IP header that carries UDP starts
    port: int  # the UDP destination
    has_checksum: bool  # ordinary UDP over IPv6 always has one, and RDMA never
    dscps: Dscps
    ipv4_header: ipv4.Header | None = None  # if that header is not IPv6

    @property
    def body(self) -> int:
        """Where the UDP payload starts."""
        return self.inner + (self.ipv4_header.size if self.ipv4_header else wire.IPV6.size) + wire.UDP.size

    @property
    def end(self) -> int:
        """Where its IP header says that it ends. Padding or Ethernet's own CRC may follow."""
        if self.ipv4_header:
            return self.inner + self.ipv4_header.total_bytes
        return self.inner + wire.IPV6.size + int.from_bytes(self.frame[self.inner + 4 : self.inner + 6])

    @property
    def source_port(self) -> int:
        return int(wire.UDP.unpack_from(self.frame, self.body - wire.UDP.size)[0])

    @property
    def is_trimmed(self) -> bool:
        """Another network may use our DSCPs for anything, so the frame must also be shorter than it was sent."""
        udp = self.body - wire.UDP.size
        is_short: bool = self.length < udp + wire.UDP.unpack_from(self.frame, udp)[2]
        return is_short and outer_class(self.frame)[0] in self.dscps.were_trimmed

    def packet(self) -> wire.Packet:
        """As far as its BTH, unchecked. Over IPv4, its entropy is the source port alone."""
        frame, body = self.frame, self.body
        if not self.ipv4_header:
            packet = wire.peek(frame, self.inner, self.dscps)
            packet.trimmed = self.is_trimmed
            return packet
        source_port, _, udp_length, _ = wire.UDP.unpack_from(frame, body - wire.UDP.size)
        opcode, _, p_key, qpn, word = wire.BTH.unpack_from(frame, body)
        return wire.Packet(
            frame,
            body + wire.BTH.size,
            len(frame),
            *outer_class(frame),
            self.ipv4_header.source,
            source_port,
            udp_length,
            opcode,
            qpn & 0xFFFFFF,
            word >> 24,
            word & wire.PSN_MASK,
            self.is_trimmed,
            p_key,
        )


class FrameReader(ABC):
    """A transport's `frame_reader` is an instance of a subclass.

    Where a frame ends too soon, a method may raise IndexError, struct.error or wire.Malformed.
    """

    protocol: ClassVar[str]  # its name in a listing

    @abstractmethod
    def recognises(self, datagram: Datagram) -> bool: ...

    @abstractmethod
    def summary(self, datagram: Datagram) -> str:
        """One line."""

    def sections(self, datagram: Datagram) -> Iterator[Section]:
        """Every field after the UDP header."""
        yield self.protocol, [("summary", self.summary(datagram))]

    def verdict(self, datagram: Datagram) -> str | None:
        """A sentence on whether a host would take it, if that can be told."""
        return None


class BthReader(FrameReader):
    """For packets that start with InfiniBand's BTH and end with its iCRC."""

    opcodes: ClassVar[range]

    def recognises(self, datagram: Datagram) -> bool:
        # Over IPv4, any UDP may go without a checksum.
        is_rdma = datagram.port == wire.UDP_PORT or not (datagram.has_checksum or datagram.ipv4_header)
        return is_rdma and datagram.frame[datagram.body] in self.opcodes

    def verdict(self, datagram: Datagram) -> str:
        frame, end = datagram.frame, datagram.end
        if datagram.is_trimmed:
            return "A switch trimmed it: the payload and the iCRC are gone, and the inner lengths are the old ones."
        if len(frame) < min(end, datagram.length):
            return f"The capture kept only {len(frame)} bytes of it, so the iCRC cannot be checked."
        problem = _problem(datagram)
        return f"A host would throw it away as {problem}." if problem else "Its iCRC is right."


def _problem(datagram: Datagram) -> str | None:
    """By the name of the counter that a host would raise."""
    frame, inner, end = datagram.frame, datagram.inner, datagram.end
    if not datagram.body + wire.BTH.size + wire.ICRC_BYTES <= end <= len(frame):
        return "bad_length"
    if not (
        ipv4.icrc_is_right(frame[inner:end]) if datagram.ipv4_header else icrc.is_right(frame, inner, end)
    ):
        return "bad_icrc"
    return "bad_version" if frame[datagram.body + 1] & 0x0F else None


def name_of_syndrome(syndrome: int) -> str:
    if wire.is_not_ready(syndrome):
        return "NAK (receiver not ready)"
    return "ACK" if syndrome <= wire.SYNDROME_ACK else f"NAK ({_NAKS.get(syndrome, hex(syndrome))})"
