"""A job's messages from one host to another: numbers from a tensor, then test data up to the full size.

Each message has a slot of its own in the receiver's memory, so it can arrive before anything waits for it.
Its numbers end at the middle of the slot, and its test data begins there.
"""

from collections import defaultdict
from zlib import crc32

from mrclab.hosts.memory import Pattern, Region, RemoteRegion
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import Write
from mrclab.hosts.wire import octets
from mrclab.workloads.graph.exchange import MAX_WRITE_BYTES
from mrclab.workloads.graph.work import Part

_SLOT_STRIDE = 104_729  # between the seeds of one slot's test data and the next's


class Slots:
    """What the two ends agree on."""

    def __init__(self, part: Part, sender: str, receiver: str) -> None:
        volume = part.incoming[sender] if receiver == part.hosts[part.rank] else part.outgoing[receiver]
        self.half_bytes = max(min(volume.bytes, MAX_WRITE_BYTES), 1)
        self.count = part.steps * volume.messages
        self._seed = crc32(f"{sender} {receiver}".encode(), part.seed)

    def test_data(self, slot: int) -> Pattern:
        return Pattern(self.half_bytes, self._seed + slot * _SLOT_STRIDE)


class Payload(Region):
    longest_access = Pattern.longest_access

    def __init__(self, numbers: bytes, test_data: Pattern, size: int) -> None:
        self.size = size
        self._numbers, self._test_data = numbers, test_data

    def read(self, offset: int, length: int) -> bytes:
        beyond = offset - len(self._numbers)
        if beyond >= 0:
            return self._test_data.read(beyond, length)
        numbers = octets.part(self._numbers, offset, offset + length)
        return numbers if len(numbers) == length else numbers + self._test_data.read(0, length - len(numbers))

    def write(self, offset: int, data: bytes) -> None:
        raise TypeError("a payload is only sent")


class Outbox:
    def __init__(self, slots: Slots, qp: QueuePair, inbox: RemoteRegion) -> None:
        self._slots, self._qp, self._inbox = slots, qp, inbox
        self._next_slot = 0

    def post(self, numbers: bytes, size: int, channel: int, request: int, now: float) -> None:
        slot = self._next_slot
        self._next_slot += 1
        middle = self._inbox.address + (2 * slot + 1) * self._slots.half_bytes
        payload = Payload(numbers, self._slots.test_data(slot), size)
        self._qp.post(Write(payload, 0, size, middle - len(numbers), self._inbox.key, channel, request), now)


class Inbox(Region):
    longest_access = Pattern.longest_access

    def __init__(self, slots: Slots) -> None:
        self.size = 2 * slots.half_bytes * slots.count
        self.all_right = True
        self._slots = slots
        self._next_slot = 0
        self._numbers: defaultdict[int, dict[int, bytes]] = defaultdict(dict)  # by slot, then by offset
        self._test_data: dict[int, Pattern] = {}

    def read(self, offset: int, length: int) -> bytes:
        raise TypeError("an inbox is only written")

    def write(self, offset: int, data: bytes) -> None:
        half_bytes = self._slots.half_bytes
        slot, within = divmod(offset, 2 * half_bytes)
        if (beyond := within - half_bytes) < 0:
            self._numbers[slot][within] = data[:-beyond]
            data, beyond = data[-beyond:], 0
        if data:
            if (test_data := self._test_data.get(slot)) is None:
                test_data = self._test_data[slot] = self._slots.test_data(slot)
            test_data.write(beyond, data)

    def take(self, size: int) -> bytes:
        """The numbers of the message that has just completed. Messages complete in the order sent."""
        slot = self._next_slot
        self._next_slot += 1
        numbers = b"".join(piece for _, piece in sorted(self._numbers.pop(slot, {}).items()))
        test_data = self._test_data.pop(slot, None) or self._slots.test_data(slot)
        self.all_right &= test_data.holds(size - len(numbers))
        return numbers

    @property
    def is_empty(self) -> bool:
        return not (self._numbers or self._test_data)
