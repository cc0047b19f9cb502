"""Posted writes as Meta-RoCE messages, which are at most 65,536 packets long and never empty."""

from collections import deque

from mrclab.hosts.metaroce import packets
from mrclab.hosts.metaroce.sequence import Sent
from mrclab.hosts.transport import QueuePair

MAX_PACKETS = packets.MASK + 1  # POSN cannot wrap
MAX_UNDELIVERED = 0x4000  # messages: well inside half of the MSN space


class Messages:
    def __init__(self, qp: QueuePair) -> None:
        self.qp = qp
        self.queue = qp.send_queue
        self.max_bytes = MAX_PACKETS * self.queue.mtu
        self.last_msn = self.delivered_msn = (qp.local.first_psn & packets.MASK) - 1
        self.returned: deque[Sent] = deque()  # packets whose flow was refused, and that need another
        self._ends: deque[tuple[int, int]] = deque()  # a write's last MSN, and its number in the queue

    def ready(self) -> bool:
        if self.returned:
            return True
        return self.queue.ready() and self.last_msn - self.delivered_msn < MAX_UNDELIVERED

    def cut(self, now: float) -> Sent | None:
        """The next packet. None for an empty write with no immediate, which may not go on the wire."""
        if self.returned:
            return self.returned.popleft()
        write, offset, length = self.queue.cut()
        sent = None
        if length or write.immediate is not None:
            self.last_msn += offset % self.max_bytes == 0
            sent = Sent(write, offset, length, self.last_msn)
        if offset + length == write.size:
            self._ends.append((self.last_msn, write.msn))
            if not self.queue.unsent and self.qp.on_all_sent:
                self.qp.on_all_sent(now)
        return sent

    def deliver(self, msn: int, now: float) -> None:
        """The peer has every message up to this one in memory."""
        self.delivered_msn = max(msn, self.delivered_msn)
        while self._ends and self._ends[0][0] <= self.delivered_msn:
            for completion in self.queue.complete(self._ends.popleft()[1]):
                self.qp.on_completion(completion, now)

    def encode(
        self, sent: Sent, flow_id: int, fsn: int, una: int, flags: int, rate_hint: int
    ) -> tuple[bytes, bytes]:
        """The headers, and what follows them."""
        write, offset, length = sent.write, sent.offset, sent.length
        start = offset - offset % self.max_bytes
        size = min(write.size - start, self.max_bytes)
        pad = -length & 3
        rest = write.source.read(write.offset + offset, length)
        if pad:
            rest += bytes(pad)
        opcode = packets.WRITE
        if write.immediate is not None and start + size == write.size:
            opcode = packets.WRITE_IMM
            if offset + length == write.size:
                opcode, rest = packets.WRITE_IMM_LAST, write.immediate.to_bytes(4) + rest
        headers = packets.DATA_HEADERS.pack(
            opcode,
            flow_id,
            self.qp.remote.qpn,
            self.qp.local.qpn,
            fsn & packets.MASK,
            una & packets.MASK,
            flags | pad,
            (offset - start) // self.queue.mtu,
            0 if opcode == packets.WRITE else write.rqmsn - 1 & packets.MASK,
            sent.msn & packets.MASK,
            rate_hint,
            sent.stamp & packets.STAMP_MASK,
            write.address + start,
            write.key,
            size,
        )
        return headers, rest
