"""The receiving side of one RC QP: take packets strictly in order, and answer marks with CNPs."""

from collections import deque
from math import inf
from typing import TYPE_CHECKING

from mrclab.hosts import wire
from mrclab.hosts.roce import packets
from mrclab.hosts.verbs import MAX_MESSAGE_BYTES
from mrclab.hosts.wire import Packet
from mrclab.hosts.wire.octets import part

if TYPE_CHECKING:
    from mrclab.hosts.roce.queuepair import RoceQueuePair


class Responder:
    def __init__(self, qp: "RoceQueuePair", index: int) -> None:
        self.qp = qp
        self.nic = qp.nic
        self.expected = qp.remote.first_psn
        self.msn = 0  # messages completed
        self.immediates: deque[tuple[int, int]] = deque()  # value and size, until every stripe is in

        self._mtu = self.nic.fabric.topology.mtu
        self._remote_qpn = packets.rc_qpn(qp.remote.qpn, index)
        self._route: wire.Route | None = None
        self._address = self._key = self._size = self._left = 0  # of the message under way
        self._gap_reported = False
        self._refusal = 0
        self._next_cnp_at = -inf

    def on_request(self, packet: Packet, plane: int, now: float) -> None:
        qp = self.qp
        if qp.stopped:
            if self._refusal:  # the first NAK may have been lost
                self._acknowledge(self._refusal, packet, plane, now)
            return
        if packet.congested and now >= self._next_cnp_at:
            self._next_cnp_at = now + qp.cnp_interval_s
            self._answer(packets.CNP, packets.BECN, 0, packets.CNP_PADDING, packet, plane, now)

        if packet.psn == self.expected:
            if not self._execute(packet, plane, now):
                return
            self.expected = wire.wrap(self.expected + 1)
            self._gap_reported = False
        elif wire.psn_distance(packet.psn, self.expected) < 0:
            qp.stats.duplicates += 1
        else:
            qp.stats.out_of_order += 1
            if not self._gap_reported:  # one NAK per gap, or each would start the resending afresh
                self._gap_reported = True
                self._acknowledge(packets.NAK_SEQUENCE, packet, plane, now)
            return
        if packet.ack_request:
            self._acknowledge(wire.SYNDROME_ACK, packet, plane, now)

    def _execute(self, packet: Packet, plane: int, now: float) -> bool:
        """Place the payload after the last packet's. False if it is refused."""
        qp, opcode, start = self.qp, packet.opcode, packet.body
        if not packets.WRITE_FIRST <= opcode <= packets.WRITE_ONLY_IMM:
            return self._refuse(wire.NAK_INVALID_REQUEST, "unsupported_opcode", packet, plane, now)
        is_first = opcode == packets.WRITE_FIRST or opcode >= packets.WRITE_ONLY
        is_last = opcode >= packets.WRITE_LAST
        has_immediate = opcode in (packets.WRITE_LAST_IMM, packets.WRITE_ONLY_IMM)
        if is_first == (self._left > 0):
            return self._refuse(wire.NAK_INVALID_REQUEST, "bad_opcode_sequence", packet, plane, now)
        if is_first:
            self._address, self._key, self._size = packet.header(wire.RETH)
            self._left = self._size
            start += wire.RETH.size
        start += 4 * has_immediate
        length, left = packet.end - start, self._left
        fits = length == left <= self._mtu if is_last else length == self._mtu < left <= MAX_MESSAGE_BYTES
        if not fits:
            return self._refuse(wire.NAK_INVALID_REQUEST, "bad_payload_length", packet, plane, now)
        if has_immediate and not qp.receives and qp.awaits_only(self):
            return self._refuse(packets.NAK_NOT_READY, "no_receive_posted", packet, plane, now)
        if length and not self.nic.memory.place(
            self._key, self._address, part(packet.frame, start, packet.end)
        ):
            return self._refuse(wire.NAK_REMOTE_ACCESS, "access_violation", packet, plane, now)

        self._address += length
        self._left = left - length
        qp.count_placed(length, plane, now)
        self.msn += is_last
        if has_immediate:
            self.immediates.append((int.from_bytes(packet.frame[start - 4 : start]), self._size))
            qp.on_immediate(now)
        return True

    def _refuse(self, syndrome: int, counter: str, packet: Packet, plane: int, now: float) -> bool:
        self.nic.counters[counter] += 1
        self._refusal = syndrome
        self._acknowledge(syndrome, packet, plane, now)
        self.qp.fail(f"refused a request from {self.qp.remote.host}: {counter.replace('_', ' ')}", now)
        return False

    def _acknowledge(self, syndrome: int, packet: Packet, plane: int, now: float) -> None:
        psn = self.expected - (syndrome == wire.SYNDROME_ACK)
        aeth = wire.AckHeader.pack(syndrome, self.msn)
        self._answer(packets.ACK, 0, psn, aeth, packet, plane, now)

    def _answer(
        self, opcode: int, becn: int, psn: int, header: bytes, request: Packet, plane: int, now: float
    ) -> None:
        """By the port that the request came in at, and with its flow label."""
        if self._route is None or self._route.plane != plane:
            self._route = self.qp.route(plane, request.ev)
        frame = self._route.frame(self._route.dscps.control, opcode, becn | self._remote_qpn, 0, psn, header)
        self.nic.send(plane, frame, now, priority=1)
