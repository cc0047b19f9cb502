"""The messages between a program and its host's agent, over a stream socket.

Each is a HEADER, the fixed fields of its kind, and a tail of bytes or UTF-8 text. All numbers are little-endian.
The program chooses its own keys and QPNs, so only HELLO, SYNC, MEET and WAIT have an answer.

A write brings its payload along. What arrives goes the other way: in real time the agent writes it into the
program's memory, through the /proc/self/mem that came with HELLO. In virtual time it is sent as PLACED, before the
program next runs.
"""

from collections.abc import Iterator
from enum import IntEnum
from struct import Struct
from typing import Any, NamedTuple

VERSION = 1
SOCKET_NAME = (
    "mrclab-agent"  # on Mininet: an abstract Unix socket, which each host's network namespace has its own of
)
MAX_WRITE_BYTES = 2**30
MAX_UNFINISHED_BYTES = 2**32  # of one program's writes
MAX_TEXT_BYTES = 2**20
QPNS_PER_PROGRAM = 1024

HEADER = Struct("<II")  # kind; the length of what follows


class Kind(IntEnum):
    # From the program
    HELLO = 1
    REGISTER = 2
    DEREGISTER = 3
    CONNECT = 4
    SET_PSN = 5
    WRITE = 6
    RECEIVE = 7
    CLOSE = 8
    SYNC = 9
    STEP = 10
    RECORD = 11
    MEET = 12
    WAIT = 13
    # From the agent
    WELCOME = 101
    COMPLETION = 102
    SYNCED = 103
    MET = 104
    PLACED = 105
    WAKE = 106
    REFUSED = 107


class Status(IntEnum):
    """Of a completion."""

    DONE = 0
    FLUSHED = 1  # its queue pair was in the error state, or its peer has gone
    ACCESS_REFUSED = 2
    REQUEST_REFUSED = 3
    NO_RECEIVE = 4
    NO_ANSWER = 5


FIELDS = {
    Kind.HELLO: Struct("<I"),  # version. Tail: $MRCLAB_PROGRAM
    Kind.REGISTER: Struct("<IQQQ"),  # key; the address that peers use; size; where it lies in the program
    Kind.DEREGISTER: Struct("<I"),  # key
    Kind.CONNECT: Struct(
        "<IIII"
    ),  # QPN; first PSN; the peer's QPN and first PSN. Tail: its name or IPv6 address
    Kind.SET_PSN: Struct("<II"),  # QPN; first PSN. It may come at any time before the first write
    Kind.WRITE: Struct(
        "<IQQI?I"
    ),  # QPN; id; address; key; whether it has an immediate value; that. Tail: payload
    Kind.RECEIVE: Struct("<IQ"),  # QPN, which must be connected; id
    Kind.CLOSE: Struct("<I"),  # QPN. Its unfinished requests get no completion
    Kind.SYNC: Struct(""),  # SYNCED comes once all before it have taken effect. Only for real time
    Kind.STEP: Struct(""),  # a step has ended
    Kind.RECORD: Struct("<d"),  # value. Tail: its name
    Kind.MEET: Struct(""),  # Tail: JSON
    Kind.WAIT: Struct("<d?"),  # until when; whether a completion or MET ends it sooner. Only for virtual time
    # Whether time is virtual; first QPN; how many QPNs; MTU; seed; the host's rate; now; base RTT; IPv6 address
    Kind.WELCOME: Struct("<?IIIQddd16s"),  # Tail: the host's name
    Kind.COMPLETION: Struct(
        "<I?QI?II"
    ),  # QPN; is a receive; id; size; has an immediate; that; Status. Tail: error
    Kind.SYNCED: Struct(""),
    Kind.MET: Struct("<?"),  # whether it worked. Tail: a JSON list, or why not
    Kind.PLACED: Struct("<IQ"),  # key; offset. Tail: the bytes
    Kind.WAKE: Struct("<d"),  # now
    Kind.REFUSED: Struct(""),  # Tail: why the agent has stopped serving this program
}


class ProtocolError(Exception):
    """The other end has broken a rule. The argument says which."""


class Message(NamedTuple):
    kind: Kind
    fields: tuple[Any, ...]
    tail: bytes

    @property
    def text(self) -> str:
        return self.tail.decode(errors="replace")


def pack(kind: Kind, *fields: object, tail: bytes | memoryview = b"") -> bytes:
    layout = FIELDS[kind]
    return b"".join((HEADER.pack(kind, layout.size + len(tail)), layout.pack(*fields), tail))


class Reader:
    """Finds the messages in a stream."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER.size:
            number, length = HEADER.unpack_from(buffer)
            layout = FIELDS.get(number)
            most_bytes = MAX_TEXT_BYTES if number not in (Kind.WRITE, Kind.MET) else MAX_WRITE_BYTES
            if layout is None or not layout.size <= length <= layout.size + most_bytes:
                raise ProtocolError(f"there is no message of kind {number} and {length:,} bytes")
            if len(buffer) < HEADER.size + length:
                return
            fields = layout.unpack_from(buffer, HEADER.size)
            tail = bytes(buffer[HEADER.size + layout.size : HEADER.size + length])
            del buffer[: HEADER.size + length]
            yield Message(Kind(number), fields, tail)
