"""Reading pcap and pcapng as a stream. Scapy's readers take a second to import, and pass over damage in silence."""

import gzip
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mrclab.errors import InputError

MAX_RECORD_BYTES = 1 << 24

_PCAP_TICKS_S = {0xA1B2C3D4: 1e-6, 0xA1B23C4D: 1e-9}
_SECTION, _BYTE_ORDER = b"\n\r\r\n", 0x1A2B3C4D
_INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 3, 6
_TICK_OPTION = 9
_ETHERNET = 1
_COOKED = {113: (14, 16), 276: (0, 20)}  # from `tcpdump -i any`: where the type is, and the header's size

Read = Callable[[int], bytes]


class Record(NamedTuple):
    time_s: float
    frame: bytes
    length: int  # on the wire, of which the capture may have kept less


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


def _record(link_type: int, time_s: float, frame: bytes, length: int) -> Record:
    if link_type == _ETHERNET:
        return Record(time_s, frame, length)
    if link_type not in _COOKED:
        raise InputError(f"holds link type {link_type}, not Ethernet. Capture on a node's port.")
    at, size = _COOKED[link_type]
    return Record(time_s, bytes(12) + frame[at : at + 2] + frame[size:], length - size + 14)


def _pcap(read: Read, magic: bytes) -> Iterator[Record]:
    order, number = "<", int.from_bytes(magic, "little")
    if number not in _PCAP_TICKS_S:
        order, number = ">", int.from_bytes(magic)
    if number not in _PCAP_TICKS_S:
        what = "not a pcap or pcapng file" if magic else "empty"
        raise InputError(f"is {what}. Make a capture with `capture A B` at the prompt, or with --pcap.")
    tick_s, header = _PCAP_TICKS_S[number], struct.Struct(order + "IIII")
    link_type = struct.unpack(order + "16xI", _exactly(read, 20))[0] & 0xFFFF
    while head := read(16):
        if len(head) < 16:
            raise EOFError
        seconds, ticks, kept, length = header.unpack(head)
        yield _record(link_type, seconds + ticks * tick_s, _exactly(read, kept), length)


def _pcapng(read: Read) -> Iterator[Record]:
    order, kind = "<", _SECTION
    interfaces: list[tuple[int, float]] = []  # link type, and tick
    while kind:
        head = _exactly(read, 8)  # every block has that much after its type
        if kind == _SECTION:
            order, interfaces = "<" if int.from_bytes(head[4:], "little") == _BYTE_ORDER else ">", []
        number, size = struct.unpack(order + "II", kind + head[:4])
        body = (head[4:] + _exactly(read, size - 12))[:-4]
        if number == _INTERFACE:
            interfaces.append((struct.unpack_from(order + "H", body)[0], _tick_s(body[8:], order)))
        elif number == _ENHANCED_PACKET:
            index, high, low, kept, length = struct.unpack_from(order + "5I", body)
            link_type, tick_s = interfaces[index]
            yield _record(link_type, (high << 32 | low) * tick_s, body[20 : 20 + kept], length)
        elif number == _SIMPLE_PACKET:
            (length,) = struct.unpack_from(order + "I", body)
            yield _record(interfaces[0][0], 0.0, body[4 : 4 + length], length)
        kind = read(4)


def _tick_s(options: bytes, order: str) -> float:
    while options:
        code, size = struct.unpack_from(order + "HH", options)
        if code == _TICK_OPTION:
            return (2.0 if options[4] & 0x80 else 10.0) ** -(options[4] & 0x7F)
        options = options[4 + (size + 3 & ~3) :]
    return 1e-6
