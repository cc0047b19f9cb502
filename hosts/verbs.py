"""Work requests, completions and the send queue: the part of RDMA that is the same on any transport."""

from collections import deque
from typing import NamedTuple

from mrclab.hosts import wire
from mrclab.hosts.memory import Region

MAX_MESSAGE_BYTES = 2**31
MAX_IMMEDIATES = 32  # unfinished writes with immediate that a responder will hold


class Write:
    """An RDMA Write of `size` bytes, from `source` at `offset` to the peer's `address`."""

    def __init__(
        self,
        source: Region,
        offset: int,
        size: int,
        address: int,
        key: int,
        immediate: int | None = None,
        id: int = 0,
        msn: int = 0,
        rqmsn: int = 0,
    ) -> None:
        self.source = source
        self.offset = offset
        self.size = size
        self.address = address
        self.key = key  # the peer's permission to write there
        self.immediate = immediate  # 32 bits for the peer's application, once the data is in its memory
        self.id = id  # the application's own, for its completion
        self.msn = msn  # its message sequence number, given when it is posted
        self.rqmsn = rqmsn  # the same, counting only the writes that have an immediate value


class Completion(NamedTuple):
    kind: str  # "write" at the requester; "receive" at the responder, for a write with immediate
    id: int
    size: int
    immediate: int | None = None
    error: str | None = None


class SendQueue:
    """Posted writes, cut into packets in order and completed in order."""

    def __init__(self, mtu: int) -> None:
        self.mtu = mtu
        self.unsent: deque[Write] = deque()
        self.unfinished: deque[Write] = deque()
        self._cut = 0  # how much of the first unsent write has gone
        self._msn = 0
        self._rqmsn = 0
        self._immediates = 0

    def post(self, write: Write) -> None:
        self._msn += 1
        write.msn = self._msn
        if write.immediate is not None:
            self._rqmsn += 1
            write.rqmsn = self._rqmsn
        self.unsent.append(write)
        self.unfinished.append(write)

    def ready(self) -> bool:
        if not self.unsent:
            return False
        return self._immediates < MAX_IMMEDIATES or self.unsent[0].immediate is None

    def cut(self) -> tuple[Write, int, int]:
        """The next packet: its write, its offset in that, and its length."""
        write, offset = self.unsent[0], self._cut
        length = write.size - offset
        if length > self.mtu:
            self._cut += self.mtu
            return write, offset, self.mtu
        self.unsent.popleft()
        self._cut = 0
        self._immediates += write.immediate is not None
        return write, offset, length

    def complete(self, msn: int) -> list[Completion]:
        """The peer has executed every message up to this 24-bit number."""
        done = []
        # A write is `unfinished` while it is `unsent` too, and cannot complete until it has all been sent.
        while len(self.unfinished) > len(self.unsent) and wire.psn_distance(msn, self.unfinished[0].msn) >= 0:
            write = self.unfinished.popleft()
            self._immediates -= write.immediate is not None
            done.append(Completion("write", write.id, write.size, write.immediate))
        return done

    def flush(self, error: str) -> list[Completion]:
        failed = [Completion("write", w.id, w.size, w.immediate, error) for w in self.unfinished]
        self.unsent.clear()
        self.unfinished.clear()
        return failed


def write_opcode(write: Write, offset: int, length: int) -> int:
    if offset + length < write.size:
        return wire.WRITE_MIDDLE if offset else wire.WRITE_FIRST
    if write.immediate is None:
        return wire.WRITE_LAST if offset else wire.WRITE_ONLY
    return wire.WRITE_LAST_IMM if offset else wire.WRITE_ONLY_IMM
