"""How a transport tells `mrclab decode` what its packets mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from mrclab.fabric.dscp import Dscps
from mrclab.hosts import wire

Section = tuple[str, Iterable[tuple[str, object]]]  # a header's title, and each field's name and value

WRITES = ("write first", "write middle", "write last", "write last+imm", "write only", "write only+imm")
_NAKS = {
    wire.NAK_INVALID_REQUEST: "invalid request",
    wire.NAK_REMOTE_ACCESS: "remote access",
    wire.NAK_REMOTE_OPERATION: "remote operation",
    wire.NAK_SEQUENCE: "sequence error",
}


class Datagram(NamedTuple):
    """A captured frame with UDP over IPv6 in it. The capture may have kept only its start."""

    frame: bytes
    length: int  # on the wire
    inner: int  # where the IPv6 header that carries UDP starts
    port: int  # the UDP destination
    has_checksum: bool  # ordinary UDP over IPv6 always has one, and RDMA never
    dscps: Dscps

    @property
    def body(self) -> int:
        """Where the UDP payload starts."""
        return self.inner + wire.IPV6.size + wire.UDP.size

    @property
    def is_trimmed(self) -> bool:
        return wire.traffic_class(self.frame)[0] in self.dscps.were_trimmed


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
        is_rdma = datagram.port == wire.UDP_PORT or not datagram.has_checksum
        return is_rdma and datagram.frame[datagram.body] in self.opcodes

    def verdict(self, datagram: Datagram) -> str:
        frame, inner = datagram.frame, datagram.inner
        if datagram.is_trimmed:
            return "A switch trimmed it: the payload and the iCRC are gone, and the inner lengths are the old ones."
        if len(frame) < datagram.length:
            return f"The capture kept only {len(frame)} bytes of it, so the iCRC cannot be checked."
        try:
            wire.parse(frame, frame[inner + 24 : inner + 40], datagram.port, datagram.dscps)
        except wire.Malformed as problem:
            return f"A host would throw it away as {problem.args[0]}."
        return "Its iCRC is right."


def name_of_syndrome(syndrome: int) -> str:
    if wire.is_not_ready(syndrome):
        return "NAK (receiver not ready)"
    return "ACK" if syndrome <= wire.SYNDROME_ACK else f"NAK ({_NAKS.get(syndrome, hex(syndrome))})"
