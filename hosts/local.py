"""Writes between the GPUs of one node, which never reach a NIC or a switch.

This is a model of a link like NVLink, and of no real protocol. It has no headers and loses nothing. Each GPU
has one port, which sends and receives at the link's rate, both at once. The bytes are real.
"""

from collections import deque
from functools import partial
from typing import NamedTuple

from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.hosts.transport import Endpoint, QueuePair
from mrclab.hosts.verbs import Completion, SendQueue

PIECE_BYTES = 2**17  # connections take turns at a port in pieces of this size, so a write costs few events
PATIENCE_RTTS = 1000  # how long data waits for the program at the other end to connect

NAK_CAUSES = {
    wire.NAK_REMOTE_ACCESS: "the key is wrong, or the address is outside the registered memory",
    wire.NAK_REMOTE_OPERATION: "no receive was posted for the immediate value",
}


class Piece(NamedTuple):
    """Part of a write."""

    source: Endpoint
    target: Endpoint
    key: int
    address: int
    payload: bytes
    completed_msn: int  # that of the last write to have been sent whole
    notice: tuple[int, int] | None  # on the last piece of a write with immediate: its size and that value


class Receipt(NamedTuple):
    """The answer to a piece. It takes no room on the link."""

    target: Endpoint
    size: int
    completed_msn: int
    error: str | None = None
    syndrome: int = 0


LocalMessage = Piece | Receipt


class LocalPort:
    """An engine takes each message from `outbox`, and gives it to its target's port after the link's latency."""

    def __init__(self, nic: Nic) -> None:
        self.nic = nic
        self.outbox: list[LocalMessage] = []
        self._byte_s = 8 / nic.fabric.local_rate_bps
        # Enough that one connection can fill the link. With more, it would spend its port's time on
        # data that only waits at a busy receiver.
        self.window_bytes = 2 * nic.fabric.local_latency_s / self._byte_s + 2 * PIECE_BYTES
        self._qps: dict[int, LocalQueuePair] = {}
        self._early: dict[int, list[Piece]] = {}  # by a QPN that is not connected
        self._turns: deque[LocalQueuePair] = deque()
        self._is_sending = False
        self._received_until_s = 0.0

    def connect(self, local: Endpoint, remote: Endpoint, flow: str, now: float) -> "LocalQueuePair":
        qp = self._qps[local.qpn] = LocalQueuePair(self, local, remote, flow)
        for piece in self._early.pop(local.qpn, []):
            self.receive(piece, now)
        return qp

    def disconnect(self, qpn: int) -> None:
        self._qps.pop(qpn).stop()

    # Sending

    def wake(self, qp: "LocalQueuePair", now: float) -> None:
        if not qp.has_turn and qp.can_send():
            qp.has_turn = True
            self._turns.append(qp)
            if not self._is_sending:
                self._is_sending = True
                self.nic.call_at(now, self._send_next)

    def _send_next(self, now: float) -> None:
        while self._turns:
            qp = self._turns.popleft()
            if qp.can_send():
                self.outbox.append(piece := qp.next_piece(now))
                self.nic.call_at(now + len(piece.payload) * self._byte_s, partial(self._on_sent, qp))
                return
            qp.has_turn = False
        self._is_sending = False

    def _on_sent(self, qp: "LocalQueuePair", now: float) -> None:
        self._turns.append(qp)  # behind those that woke meanwhile
        self._send_next(now)

    # Receiving

    def receive(self, message: LocalMessage, now: float) -> None:
        """Its first bit has arrived."""
        qpn = message.target.qpn
        if isinstance(message, Receipt):
            if qpn in self._qps:
                self._qps[qpn].on_receipt(message, now)
        elif qpn in self._qps:
            start_s = max(now, self._received_until_s)
            self._received_until_s = start_s + len(message.payload) * self._byte_s
            self.nic.call_at(self._received_until_s, partial(self._on_whole, message))
        else:
            if qpn not in self._early:
                self.nic.call_at(now + PATIENCE_RTTS * self.nic.base_rtt_s, partial(self._give_up, qpn))
            self._early.setdefault(qpn, []).append(message)

    def _on_whole(self, piece: Piece, now: float) -> None:
        qp = self._qps.get(piece.target.qpn)
        if qp and qp.error is None and (qp.remote.host, qp.remote.qpn) == piece.source[:2]:
            self.outbox.append(qp.on_piece(piece, now))
        else:
            self._turn_away(piece)

    def _give_up(self, qpn: int, now: float) -> None:
        for piece in self._early.pop(qpn, []):
            self._turn_away(piece)

    def _turn_away(self, piece: Piece) -> None:
        error = f"{self.nic.name} has no working queue pair at the other end of this one"
        self.outbox.append(Receipt(piece.source, len(piece.payload), 0, error))


class LocalQueuePair(QueuePair):
    def __init__(self, port: LocalPort, local: Endpoint, remote: Endpoint, flow: str) -> None:
        super().__init__(port.nic, local, remote, flow)
        self.send_queue = SendQueue(PIECE_BYTES)
        self.has_turn = False  # it is sending, or waiting for the port
        self._port = port
        self._stopped = False
        self._unanswered_bytes = 0

    def start_sending(self, now: float) -> None:
        self._port.wake(self, now)

    def stop(self) -> None:
        self._stopped = True

    def can_send(self) -> bool:
        has_room = self._unanswered_bytes < self._port.window_bytes
        return has_room and not self._stopped and self.send_queue.ready()

    def next_piece(self, now: float) -> Piece:
        write, offset, length = self.next_packet(now)
        self._unanswered_bytes += length
        is_last = offset + length == write.size
        return Piece(
            self.local,
            self.remote,
            write.key,
            write.address + offset,
            write.source.read_run(write.offset + offset, length),
            write.msn if is_last else write.msn - 1,
            (write.size, write.immediate) if is_last and write.immediate is not None else None,
        )

    def on_piece(self, piece: Piece, now: float) -> Receipt:
        size = len(piece.payload)
        if size and not self.nic.memory.place_run(piece.key, piece.address, piece.payload):
            return self._refuse(wire.NAK_REMOTE_ACCESS, "access_violation", now)
        self.stats.local_bytes += size
        if not self.sampling:
            self.start_sampling(now)
        if piece.notice:
            if not self.receives:
                return self._refuse(wire.NAK_REMOTE_OPERATION, "no_receive_posted", now)
            self.on_completion(Completion("receive", self.receives.popleft(), *piece.notice), now)
        return Receipt(self.remote, size, piece.completed_msn)

    def _refuse(self, syndrome: int, counter: str, now: float) -> Receipt:
        self.nic.counters[counter] += 1
        self.fail(f"refused a request from {self.remote.host}: {counter.replace('_', ' ')}", now)
        return Receipt(
            self.remote, 0, 0, f"{self.nic.name} refused the write: {NAK_CAUSES[syndrome]}", syndrome
        )

    def on_receipt(self, receipt: Receipt, now: float) -> None:
        if self._stopped:
            return
        if receipt.error is not None:
            self.fail(receipt.error, now, receipt.syndrome)
            return
        self._unanswered_bytes -= receipt.size
        for completion in self.send_queue.complete(wire.wrap(receipt.completed_msn)):
            self.on_completion(completion, now)
        self._port.wake(self, now)
