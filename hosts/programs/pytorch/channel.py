"""Messages of any size to and from one peer, made of writes with immediate.

Each end registers a ring of slots, which the other fills in order. A write's immediate value says how many slots its
sender has emptied, and so gives the other end credit to fill them again. Slots are emptied whether or not anyone has
asked for the message yet, so one message never blocks another. To bound what piles up instead, a long message stops
after its first few slots until the receiver says GO.
"""

import mmap
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from struct import Struct
from typing import NamedTuple

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.programs.device import Device
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion

SLOTS = 16
SLOT_BDPS = 0.5  # so the ring outlasts the round trip of a credit, even behind queues and resends
MIN_SLOT_BYTES = 64 * 1024
EAGER_SLOTS = 8  # of a message, before it needs GO: enough that GO comes in time if the receiver is waiting
CREDIT_BATCH = 4  # so many empty slots are worth a write of no bytes, which takes a receive but no slot
RECEIVES = SLOTS + SLOTS // CREDIT_BATCH

TAG_BYTES = 16
HEADER = Struct(f"<B{TAG_BYTES}sQQI")  # Slot; the message's tag, number and size; its bytes in this slot


class Slot(IntEnum):
    FIRST = 1
    MORE = 2
    GO = 3


class Card(NamedTuple):
    """All that the other end needs to connect."""

    endpoint: Endpoint
    ring: RemoteRegion


@dataclass(eq=False)
class Outgoing:
    tag: bytes
    data: memoryview
    allowed_bytes: int = 0
    posted_bytes: int = 0
    is_done: bool = False  # the peer's host has all of it
    error: str | None = None


@dataclass(eq=False)
class Incoming:
    tag: bytes
    number: int
    size: int
    data: bytearray = field(default_factory=bytearray)

    @property
    def is_whole(self) -> bool:
        return len(self.data) == self.size


class Channel:
    def __init__(self, device: Device) -> None:
        bdp_bytes = device.rate_bps * device.base_rtt_s / 8
        slot_bytes = int(max(SLOT_BDPS * bdp_bytes, MIN_SLOT_BYTES)) // device.mtu * device.mtu
        self._ring = device.register(
            mmap.mmap(-1, SLOTS * slot_bytes)
        )  # a page costs nothing until it is used
        self.qp = device.create_qp()
        self.card = Card(self.qp.endpoint, self._ring.remote)
        self.error: str | None = None  # why no more can be sent or will arrive

        self._numbers = count()
        self._unposted: dict[int, Outgoing] = {}  # by number, so oldest first
        self._writes: dict[
            int, Outgoing | None
        ] = {}  # the unfinished, by id, with the message that each ends
        self._gos: deque[int] = deque()  # to send
        self._filled = 0  # slots of the peer's ring, ever
        self._credits = SLOTS

        self._arriving: dict[int, Incoming] = {}  # by number
        self._emptied = 0  # slots of our ring, ever
        self._owed_credits = 0

    def connect(self, peer: Card) -> None:
        self._peer_ring = peer.ring
        self.qp.connect(peer.endpoint)
        self.qp.post_receive(RECEIVES)

    def close(self) -> None:
        self.qp.close()
        self._ring.deregister()

    @property
    def is_writing(self) -> bool:
        return bool(self._writes)

    def send(self, message: Outgoing) -> None:
        message.error = self.error
        if self.error is None:
            message.allowed_bytes = min(len(message.data), EAGER_SLOTS * _room(self._peer_ring))
            self._unposted[next(self._numbers)] = message

    def accept(self, message: Incoming) -> None:
        """Someone has asked for it, so the rest of it may come."""
        if message.size > EAGER_SLOTS * _room(self._ring.remote):
            self._gos.append(message.number)

    # What has come

    def take_completions(self) -> Iterator[Incoming]:
        """Gives the messages that have begun to arrive."""
        while self.qp.completions:
            receives = 0
            while self.qp.completions:
                completion = self.qp.completions.popleft()
                if completion.error:
                    self._on_error(completion.error)
                if completion.kind == "write":
                    self._on_written(completion)
                elif completion.immediate is not None:
                    receives += 1
                    credits, has_slot = divmod(completion.immediate, 2)
                    self._credits += credits
                    if has_slot and (begun := self._empty_slot()):
                        yield begun
            if receives and self.error is None:
                self.qp.post_receive(receives)  # before the peer can hear of any credit for them

    def _on_error(self, error: str) -> None:
        """Writes that are under way may still succeed: a peer can leave as soon as it has them."""
        self.error = self.error or error
        for message in self._unposted.values():
            message.error = self.error
        self._unposted.clear()

    def _on_written(self, completion: Completion) -> None:
        if message := self._writes.pop(completion.id):
            message.is_done, message.error = completion.error is None, completion.error

    def _empty_slot(self) -> Incoming | None:
        start = _slot_offset(self._ring.remote, self._emptied)
        self._emptied += 1
        self._owed_credits += 1
        kind, tag, number, size, length = HEADER.unpack_from(self._ring.view, start)
        if kind == Slot.GO:
            if waiting := self._unposted.get(number):
                waiting.allowed_bytes = len(waiting.data)
            return None
        if kind == Slot.FIRST:
            self._arriving[number] = Incoming(tag, number, size)
        message = self._arriving[number]
        message.data += self._ring.view[start + HEADER.size :][:length]
        if message.is_whole:
            del self._arriving[number]
        return message if kind == Slot.FIRST else None

    # What can go

    def post_writes(self) -> None:
        if self.error:
            return
        while self._credits and self._gos:
            self._fill_slot(HEADER.pack(Slot.GO, b"", self._gos.popleft(), 0, 0))
        while self._credits and (number := self._next_to_send()) is not None:
            self._send_piece(number)
        if self._owed_credits >= CREDIT_BATCH:
            self._write(b"", 0)

    def _next_to_send(self) -> int | None:
        for number, message in self._unposted.items():
            if message.posted_bytes < message.allowed_bytes or not message.data:
                return number
        return None

    def _send_piece(self, number: int) -> None:
        message = self._unposted[number]
        kind = Slot.MORE if message.posted_bytes else Slot.FIRST
        piece = message.data[message.posted_bytes :][: _room(self._peer_ring)]
        message.posted_bytes += len(piece)
        request = self._fill_slot(
            HEADER.pack(kind, message.tag, number, len(message.data), len(piece)) + piece
        )
        if message.posted_bytes == len(message.data):
            self._writes[request] = self._unposted.pop(number)

    def _fill_slot(self, content: bytes) -> int:
        offset = _slot_offset(self._peer_ring, self._filled)
        self._filled += 1
        self._credits -= 1
        return self._write(content, offset)

    def _write(self, content: bytes, offset: int) -> int:
        immediate = 2 * self._owed_credits + bool(content)
        self._owed_credits = 0
        request = self.qp.post_write(content, self._peer_ring, target_offset=offset, immediate=immediate)
        self._writes[request] = None
        return request


def _slot_offset(ring: RemoteRegion, turn: int) -> int:
    return (turn % SLOTS) * (ring.size // SLOTS)


def _room(ring: RemoteRegion) -> int:
    """For a message's bytes, in each slot."""
    return ring.size // SLOTS - HEADER.size
