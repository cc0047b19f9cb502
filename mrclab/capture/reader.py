"""Reading pcap and pcapng as a stream. Scapy's readers take a second to import, and pass over damage in silence."""

import gzip
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mrclab.errors import InputError

MAX_RECORD_BYTES = 1 << 24

_NS_PER_S = 10**9
_PCAP_TICKS_NS = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}
_SECTION, _BYTE_ORDER = b"\n\r\r\n", 0x1A2B3C4D
_INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 3, 6
_TICK_OPTION, _OFFSET_OPTION = 9, 14
_ETHERNET = 1
_COOKED = {113: (14, 16), 276: (0, 20)}  # from `tcpdump -i any`: where the type is, and the header's size

Read = Callable[[int], bytes]


class Record(NamedTuple):
    time_ns: int  # a float of seconds since 1970 would be good to only 240 ns
    frame: bytes
    length: int  # on the wire, of which the capture may have kept less

    @property
    def time_s(self) -> float:
        return self.time_ns / _NS_PER_S


class _Interface(NamedTuple):
    link_type: int
    ticks_per_s: int
    offset_s: int

    def time_ns(self, ticks: int) -> int:
        return self.offset_s * _NS_PER_S + ticks * _NS_PER_S // self.ticks_per_s


class CutShort(InputError):
    """The file ends in the middle of a frame, as one does that is still being written."""


def read_capture(path: Path) -> Iterator[Record]:
    frames = 0
    try:
        with path.open("rb") as raw:
            read: Read = gzip.GzipFile(fileobj=raw).read if raw.peek(2)[:2] == b"\x1f\x8b" else raw.read
            magic = read(4)
            for record in _pcapng(read) if magic == _SECTION else _pcap(read, magic):
                frames += 1
                yield record
    except EOFError:
        raise CutShort(f"{path} is cut short after {frames:,} whole frames.") from None
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except (struct.error, IndexError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is damaged after {frames:,} frames. Capture again.") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def _exactly(read: Read, size: int) -> bytes:
    if not 0 <= size <= MAX_RECORD_BYTES:
        raise struct.error
    if len(data := read(size)) < size:
        raise EOFError
    return data


def _record(link_type: int, time_ns: int, frame: bytes, length: int) -> Record:
    if link_type == _ETHERNET:
        return Record(time_ns, frame, length)
    if link_type not in _COOKED:
        raise InputError(f"holds link type {link_type}, not Ethernet. Capture on a node's port.")
    at, size = _COOKED[link_type]
    return Record(time_ns, bytes(12) + frame[at : at + 2] + frame[size:], length - size + 14)


def _pcap(read: Read, magic: bytes) -> Iterator[Record]:
    order, number = "<", int.from_bytes(magic, "little")
    if number not in _PCAP_TICKS_NS:
        order, number = ">", int.from_bytes(magic)
    if number not in _PCAP_TICKS_NS:
        what = "not a pcap or pcapng file" if magic else "empty"
        raise InputError(f"is {what}. Make a capture with `capture A B` at the prompt, or with --pcap.")
    tick_ns, header = _PCAP_TICKS_NS[number], struct.Struct(order + "IIII")
    link_type = struct.unpack(order + "16xI", _exactly(read, 20))[0] & 0xFFFF
    while head := read(16):
        if len(head) < 16:
            raise EOFError
        seconds, ticks, kept, length = header.unpack(head)
        yield _record(link_type, seconds * _NS_PER_S + ticks * tick_ns, _exactly(read, kept), length)


def _pcapng(read: Read) -> Iterator[Record]:
    order, kind = "<", _SECTION
    interfaces: list[_Interface] = []
    while kind:
        head = _exactly(read, 8)  # every block has that much after its type
        if kind == _SECTION:
            order, interfaces = "<" if int.from_bytes(head[4:], "little") == _BYTE_ORDER else ">", []
        number, size = struct.unpack(order + "II", kind + head[:4])
        body = (head[4:] + _exactly(read, size - 12))[:-4]
        if number == _INTERFACE:
            interfaces.append(_interface(body, order))
        elif number == _ENHANCED_PACKET:
            index, high, low, kept, length = struct.unpack_from(order + "5I", body)
            link_type, time_ns = interfaces[index].link_type, interfaces[index].time_ns((high << 32) | low)
            yield _record(link_type, time_ns, body[20 : 20 + kept], length)
        elif number == _SIMPLE_PACKET:
            (length,) = struct.unpack_from(order + "I", body)
            yield _record(interfaces[0].link_type, 0, body[4 : 4 + length], length)
        kind = read(4)


def _interface(body: bytes, order: str) -> _Interface:
    options, ticks_per_s, offset_s = body[8:], 10**6, 0
    while options:
        code, size = struct.unpack_from(order + "HH", options)
        if code == _TICK_OPTION:
            ticks_per_s = (2 if options[4] & 0x80 else 10) ** (options[4] & 0x7F)
        elif code == _OFFSET_OPTION:
            (offset_s,) = struct.unpack_from(order + "q", options, 4)
        options = options[4 + ((size + 3) & ~3) :]
    return _Interface(struct.unpack_from(order + "H", body)[0], ticks_per_s, offset_s)
