"""The receiving side of a connection: it places each packet on arrival, and completes messages in order."""

from math import ceil, inf

from mrclab.hosts.metaroce import packets
from mrclab.hosts.metaroce.packets import MASK, Ack, Arrival, Data, Framer, Unsupported, unwrap
from mrclab.hosts.metaroce.ports import Ports
from mrclab.hosts.metaroce.settings import Tuning
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import Completion
from mrclab.hosts.wire import Malformed


class Tracker:
    """What has arrived on one flow."""

    def __init__(self, next_fsn: int) -> None:
        self.next_fsn = next_fsn
        self.bits = 0  # bit 0 is next_fsn
        self.marks = 0  # since the last ACK

    def accept(self, fsn: int, una: int) -> None:
        """The sender will never send an FSN below its UNA again, so we stop waiting for those (4.9)."""
        ahead = (fsn - self.next_fsn) & MASK
        bits = self.bits | (1 << ahead)
        skipped = (una - self.next_fsn) & MASK
        if skipped <= packets.SACK_BITS:  # or else it lags behind us, as it usually does
            bits |= (1 << skipped) - 1
        in_order = (bits ^ (bits + 1)).bit_length() - 1
        self.bits = bits >> in_order
        self.next_fsn += in_order


class Message:
    def __init__(self, size: int, packets: int) -> None:
        self.size = size
        self.packets = packets
        self.next_posn = 0
        self.ahead: set[int] = set()
        self.immediate: int | None = None


class Responder:
    def __init__(
        self, qp: QueuePair, framer: Framer, ports: Ports, tuning: Tuning, senders: set[int]
    ) -> None:
        self.qp = qp
        self.framer = framer
        self.ports = ports
        self.tuning = tuning
        self.senders = senders  # the host's queue pairs that are in mid-message, with more to come
        self.next_msn = qp.remote.first_psn & MASK
        self._mtu = qp.send_queue.mtu
        self._trackers: dict[int, Tracker] = {}
        self._messages: dict[int, Message] = {}
        self._refused_msn = inf
        self._refusal = packets.NAK_OPERATION, ""

    def on_write(self, data: Data, arrival: Arrival, plane: int, now: float) -> None:
        qp = self.qp
        tracker = self._trackers.get(data.flow)
        if tracker is None:
            if data.flow >= (self.tuning.settings.flows or packets.MAX_FLOWS):
                self._refuse_flow(data, arrival.entropy, plane, now)
                return
            tracker = self._trackers[data.flow] = Tracker(self.tuning.settings.first_fsn)
        tracker.marks += arrival.marked
        ahead = data.fsn - tracker.next_fsn & MASK
        if qp.error is not None:
            if not self._refusal[1]:
                raise Malformed("qp_in_error")
        elif ahead >= packets.SACK_BITS or tracker.bits >> ahead & 1:
            qp.stats.duplicates += 1
        elif self._place(data, arrival.rest, plane, now):
            tracker.accept(data.fsn, data.una)
            if data.rate_hint and self._messages:
                self.senders.add(qp.local.qpn)
            else:
                self.senders.discard(qp.local.qpn)
            if not (data.flags & packets.ACK_REQUEST or tracker.bits or tracker.marks >= 15):
                return
        elif self._refused_msn > self.next_msn:
            return  # the messages before the refused one finish first
        self._answer(data, tracker, arrival.entropy, plane, now)

    def _refuse_flow(self, data: Data, entropy: int, plane: int, now: float) -> None:
        """The connection goes on: the sender moves to a lower flow (5.2.1)."""
        self.qp.nic.counters["unsupported_flow"] += 1
        nak = self._nak(packets.NAK_UNSUPPORTED_FLOW, data.flow, data.fsn, data.msn, data.stamp)
        self._send(nak._replace(rate_hint=self.tuning.flows), b"", entropy, plane, now)

    def on_unsupported(self, header: Unsupported, entropy: int, plane: int, now: float) -> None:
        """The NAK's numbers are our own, since the packet's cannot be read (5.5.2)."""
        self._refuse(self.next_msn, packets.NAK_INVALID_REQUEST, "unsupported_opcode", now)
        tracker = self._trackers.get(header.flow)
        fsn = tracker.next_fsn if tracker else self.tuning.settings.first_fsn
        nak = self._nak(packets.NAK_INVALID_REQUEST, header.flow, fsn, self.next_msn, stamp=0)
        self._send(nak, b"", entropy, plane, now)

    def _place(self, data: Data, payload: bytes, plane: int, now: float) -> bool:
        qp, posn = self.qp, data.posn
        msn = unwrap(data.msn, self.next_msn)
        if msn >= self._refused_msn:
            return False
        message = self._messages.get(msn) or Message(data.size, -(-data.size // self._mtu) or 1)
        if msn < self.next_msn or posn < message.next_posn or posn in message.ahead:
            raise Malformed("placed_already")

        offset, last = posn * self._mtu, posn == message.packets - 1
        if data.opcode == packets.WRITE_IMM_LAST:
            valid = last and len(payload) >= 4
            message.immediate, payload = int.from_bytes(payload[:4]), payload[4:]
        else:
            valid = bool(payload) and not (last and data.opcode == packets.WRITE_IMM)
        if not valid or data.size != message.size or len(payload) != min(data.size - offset, self._mtu):
            self._refuse(msn, packets.NAK_INVALID_REQUEST, "invalid_request", now)
            return False
        if payload and not qp.nic.memory.place(data.key, data.address + offset, payload):
            self._refuse(msn, packets.NAK_ACCESS, "bad_key_or_address", now)
            return False

        self._messages[msn] = message
        qp.count_placed(len(payload), plane, now)
        qp.stats.out_of_order += msn != self.next_msn or posn != message.next_posn
        message.ahead.add(posn)
        while message.next_posn in message.ahead:
            message.ahead.remove(message.next_posn)
            message.next_posn += 1
        if message.next_posn == message.packets:
            self._complete(now)
        return True

    def _complete(self, now: float) -> None:
        qp = self.qp
        while (message := self._messages.get(self.next_msn)) and message.next_posn == message.packets:
            if message.immediate is not None and not qp.receives:
                self._refuse(self.next_msn, packets.NAK_OPERATION, "no_receive_posted", now)
                return
            del self._messages[self.next_msn]
            self.next_msn += 1
            if message.immediate is not None:
                done = Completion("receive", qp.receives.popleft(), message.size, message.immediate)
                qp.on_completion(done, now)
        self._fail_if_due(now)

    def _refuse(self, msn: int, status: int, counter: str, now: float) -> None:
        self.qp.nic.counters[counter] += 1
        self._refused_msn, self._refusal = msn, (status, counter.replace("_", " "))
        self._fail_if_due(now)

    def _fail_if_due(self, now: float) -> None:
        if self._refused_msn == self.next_msn:
            self.qp.fail(f"refused a request from {self.qp.remote.host}: {self._refusal[1]}", now)

    def _answer(self, data: Data, tracker: Tracker, entropy: int, plane: int, now: float) -> None:
        marks, tracker.marks = min(tracker.marks, 15), 0
        if self._refused_msn == self.next_msn:
            nak = self._nak(self._refusal[0], data.flow, data.fsn, self.next_msn, data.stamp)
            self._send(nak._replace(marks=marks), b"", entropy, plane, now)
            return
        hint = 0
        if self.tuning.gives_hints:
            hint = ceil(self.ports.rate_bps / (len(self.senders) or 1) / self.tuning.rate_unit_bps)
        cumulative_fsn = tracker.next_fsn - 1
        ack = Ack(
            packets.ACK,
            data.flow,
            data.source_qpn,
            data.qpn,
            marks,
            cumulative_fsn & MASK,
            (cumulative_fsn + tracker.bits.bit_length()) & MASK,
            packets.OUT_OF_ORDER if tracker.bits else packets.IN_ORDER,
            (self.next_msn - 1) & MASK,
            self.ports.mask,
            hint,
            data.stamp,
        )
        self._send(ack, packets.pack_bits(tracker.bits) if tracker.bits else b"", entropy, plane, now)

    def _nak(self, status: int, flow: int, fsn: int, msn: int, stamp: int) -> Ack:
        return Ack(
            opcode=packets.ACK,
            flow=flow,
            qpn=self.qp.remote.qpn,
            source_qpn=self.qp.local.qpn,
            marks=0,
            cumulative_fsn=fsn & MASK,
            max_fsn=fsn & MASK,
            status=status,
            delivered_msn=msn & MASK,
            ports=self.ports.mask,
            rate_hint=0,
            stamp=stamp,
        )

    def _send(self, ack: Ack, vector: bytes, entropy: int, plane: int, now: float) -> None:
        """By the data's plane and with its entropy, so that a flow that moves takes its ACKs along."""
        frame = self.framer.frame(plane, entropy, packets.ACK_HEADERS.pack(*ack), vector)
        self.qp.nic.send(plane, frame, now, priority=1)
