"""MetaRoCE's packets, in words."""

from collections.abc import Iterator

from mrclab.hosts.captured import Datagram, FrameReader, Section, name_of_syndrome
from mrclab.hosts.metaroce import packets

_ETHERNET_BYTES = 14


class MetaRoceReader(FrameReader):
    protocol = "MetaRoCE"

    def recognises(self, datagram: Datagram) -> bool:
        return datagram.port == packets.UDP_PORT and datagram.inner == _ETHERNET_BYTES

    def summary(self, datagram: Datagram) -> str:
        header = _header(datagram)
        if isinstance(header, packets.Ack):
            what = f"{name_of_syndrome(header.status)} cumulative={header.cumulative_fsn} highest={header.max_fsn}"
        else:
            resent = " RESENT" if header.flags & packets.RETRANSMISSION else ""
            what = f"write fsn={header.fsn} msn={header.msn}{resent}"
        return f"{what} flow={header.flow % packets.MAX_FLOWS} qp={header.qpn & 0xFFFFFF}"

    def sections(self, datagram: Datagram) -> Iterator[Section]:
        yield self.protocol, _header(datagram)._asdict().items()


def _header(datagram: Datagram) -> packets.Data | packets.Ack:
    frame, at = datagram.frame, datagram.body
    if frame[at] == packets.ACK:
        return packets.Ack._make(packets.ACK_HEADERS.unpack_from(frame, at))
    return packets.Data._make(packets.DATA_HEADERS.unpack_from(frame, at))
