"""The receiving side of an MRC queue pair: place each packet on arrival, and report what has come.

Numbers in brackets are sections of the specification.
"""

from mrclab.hosts import wire
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.mrc.tuning.incast import IncastWatch
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import MAX_IMMEDIATES, MAX_MESSAGE_BYTES, Completion
from mrclab.hosts.wire import (
    BITMAP_BITS,
    NO_MARK,
    SKIP_ONCE,
    AckHeader,
    NackHeader,
    Packet,
    ProbeHeader,
    PsnWindow,
    SackHeader,
    WriteHeader,
)

MIN_SACK_WEIGHT = 1024  # so that a run of small packets is reported soon too


class Responder:
    def __init__(self, qp: QueuePair, peer: Peer, incast: IncastWatch) -> None:
        self.qp = qp
        self.incast = incast
        self.nic = qp.nic
        self.peer = peer
        self.arrived = PsnWindow(cack=qp.remote.first_psn - 1)
        self.rcvd_bytes = 0  # nominal
        self.msn = 0  # of the last message completed

        self._mtu = self.nic.fabric.topology.mtu
        self._control_dscp, self._last_hop_dscp = peer.dscps.control, peer.dscps.trimmed_last_hop
        self._penalises = peer.settings.incast_penalty
        self._psn_window = peer.settings.psn_window
        self._sack_threshold = peer.sack_every * max(self._mtu, MIN_SACK_WEIGHT)
        self._unreported_bytes = 0
        self._lowest_unreported = self.arrived.cack
        self._sack_again_at: int | None = None  # the PSN of a packet that asked for a SACK, but came early
        self._ends: dict[int, tuple[int, int | None]] = {}  # a message's last PSN: its size and immediate
        self._immediates = 0
        self._nak = 0
        self._penalty_due = 0.5

    # Data

    def on_write(self, packet: Packet, plane: int, now: float) -> None:
        """Any PSN in the window is taken, in any order, but only once (6.3.1)."""
        if self.qp.error is not None:
            self._send_ack(packet, now)
            return
        psn = wire.unwrap(packet.psn, near=self.arrived.cack)
        if psn > self.arrived.cack + self._psn_window:
            raise wire.Malformed("outside_psn_window")
        if packet.trimmed:
            self._on_trimmed(packet, plane, now)
            return
        # <lab 4: duplicate>
        if psn in self.arrived:
            # It was resent, so our answers may be going astray.
            self.qp.stats.duplicates += 1
            self._send_sack(packet, psn, now, twice=True)
            if psn <= self.arrived.cack:
                self._send_ack(packet, now)
            return
        # </lab>

        length = self._place(packet, psn, now)
        if length is None:
            return
        in_order = psn == self.arrived.cack + 1
        self._count(packet, length, plane, in_order, now)
        self._track(psn)
        self._report(packet, psn, in_order, now)
        if in_order and self._ends:
            self._complete_messages(packet, now)

    def _place(self, packet: Packet, psn: int, now: float) -> int | None:
        """Copy the payload to the address in its own RETH (6.2.2.2). Returns its length, or None if refused."""
        write = WriteHeader(packet)
        if not self._has_right_length(write):
            self.refuse(packet, wire.NAK_INVALID_REQUEST, "bad_payload_length", now)
            return None
        if write.immediate is not None and self._immediates == MAX_IMMEDIATES:
            self.refuse(packet, wire.NAK_INVALID_REQUEST, "too_many_immediates", now)
            return None
        # <lab 4: place>
        if write.payload and not self.nic.memory.place(write.key, write.address, write.payload):
            self.refuse(packet, wire.NAK_REMOTE_ACCESS, "access_violation", now)
            return None
        # </lab>
        if write.ends_message:
            self._ends[psn] = write.message_bytes, write.immediate
            if write.immediate is not None:
                self._immediates += 1
        return len(write.payload)

    def _has_right_length(self, write: WriteHeader) -> bool:
        """Every packet of a message is full, but for the last, which has the rest (6.3.5)."""
        length, size, mtu = len(write.payload), write.message_bytes, self._mtu
        if write.is_whole_message:
            return length == size <= mtu
        expected = (size - 1) % mtu + 1 if write.ends_message else mtu
        return length == expected and mtu < size <= MAX_MESSAGE_BYTES

    def _count(self, packet: Packet, length: int, plane: int, in_order: bool, now: float) -> None:
        self.qp.count_placed(length, plane, now)
        if not in_order:
            self.qp.stats.out_of_order += 1
        self.rcvd_bytes += packet.nominal_bytes
        self._unreported_bytes += max(length, MIN_SACK_WEIGHT)

    def _track(self, psn: int) -> None:
        """The cumulative PSN moves up to the first gap."""
        # <lab 4: track>
        self.arrived.add(psn)
        while self.arrived.cack + 1 in self.arrived:
            self.arrived.advance()
        # </lab>

    def _report(self, packet: Packet, psn: int, in_order: bool, now: float) -> None:
        """A SACK goes after so many bytes, or at once if the packet asks, was resent or has a mark (7.5.2)."""
        ack_request = packet.ack_request
        if ack_request and not in_order:  # its sender may now fall silent, so tell it when the gap closes
            self._sack_again_at = max(psn, self._sack_again_at or psn)
        gap_closed = self._sack_again_at is not None and self._sack_again_at <= self.arrived.cack
        if gap_closed:
            self._sack_again_at = None

        is_urgent = ack_request or packet.resent or packet.congested or gap_closed
        if is_urgent or self._unreported_bytes >= self._sack_threshold:
            self._send_sack(packet, psn, now)
        elif not in_order and psn < self._lowest_unreported:
            self._lowest_unreported = psn

    def _complete_messages(self, packet: Packet, now: float) -> None:
        """Data lands in any order, but a message completes only once all before it have (6.3.2)."""
        finished = sorted([psn for psn in self._ends if psn <= self.arrived.cack])
        for psn in finished:
            size, immediate = self._ends.pop(psn)
            if immediate is not None:
                if not self.qp.receives:
                    self.refuse(packet, wire.NAK_REMOTE_OPERATION, "no_receive_posted", now)
                    return
                self._immediates -= 1
                self.qp.on_completion(Completion("receive", self.qp.receives.popleft(), size, immediate), now)
            self.msn += 1
        if finished:
            self._send_ack(packet, now)

    # Other requests

    def _on_trimmed(self, packet: Packet, plane: int, now: float) -> None:
        """Only its headers are left, so ask for it again. The NACK gives its length as it was (7.5.3)."""
        last_hop = packet.dscp == self._last_hop_dscp
        if last_hop and self._penalises:
            self.incast.on_last_hop_trim(plane)
        reason = wire.NACK_TRIMMED_LASTHOP if last_hop else wire.NACK_TRIMMED
        header = NackHeader.pack(reason, packet, self.qp.remote.qpn, self.qp.local.qpn, self.echo(packet))
        self._answer(packet, wire.NACK, packet.psn, header, now, udp_length=packet.udp_length)

    def on_probe(self, packet: Packet, now: float) -> None:
        """A probe gets a full SACK (7.4.6). If it was trimmed it met a full queue, and the SACK says so."""
        probe = ProbeHeader(packet)
        if packet.trimmed:
            packet.congested = True
        if self.qp.error is None:
            self._send_sack(packet, probe.id, now, twice=True)
        if self._nak or (self.msn and not self.arrived.out_of_order):
            self._send_ack(packet, now)  # the requester may be waiting for one that was lost

    def refuse(self, packet: Packet, syndrome: int, counter: str, now: float) -> None:
        """A request that cannot be executed gets a NAK, and ends the connection (6.3.5)."""
        self.nic.counters[counter] += 1
        self._nak = syndrome
        self._send_ack(packet, now)
        self.qp.fail(f"refused a request from {self.qp.remote.host}: {counter.replace('_', ' ')}", now)

    # Answers

    def _send_sack(self, packet: Packet, trigger: int, now: float, twice: bool = False) -> None:
        """`trigger` is the packet's PSN, or its id if it is a probe (7.5.2.1)."""
        is_probe = packet.opcode == wire.PROBE
        start, bitmap = self._choose_bitmap()
        self._lowest_unreported = start + BITMAP_BITS
        self._unreported_bytes = 0
        header = SackHeader.pack(
            requester_qpn=self.qp.remote.qpn,
            responder_qpn=self.qp.local.qpn,
            cack=self.arrived.cack,
            bitmap_start=start,
            bitmap=bitmap,
            ooo_count=self.arrived.out_of_order,
            is_probe_reply=is_probe,
            trigger=trigger,
            entropy=packet.entropy,
            mark=SKIP_ONCE if packet.congested else NO_MARK,
            timestamp=self.echo(packet),
            rcv_cwnd_pen=self._penalty(packet, now),
            rcvd_bytes=self.rcvd_bytes,
        )
        self._answer(packet, wire.SACK, 0 if is_probe else self.arrived.cack, header, now, twice)

    def _choose_bitmap(self) -> tuple[int, int]:
        """The first PSN that a SACK's bitmap covers, and the bitmap (7.5.2.2)."""
        # <lab 4: bitmap>
        start = min(self._lowest_unreported, self.arrived.highest - BITMAP_BITS)  # no bits past the highest
        start = max(start, self.arrived.cack)  # and none for what cack says already
        return start, self.arrived.bitmap(start)
        # </lab>

    def _penalty(self, packet: Packet, now: float) -> int:
        """In an incast, a share of the SACKs ask their requester to slow down (7.5.1)."""
        penalty, self._penalty_due = divmod(self._penalty_due + self.incast.share(now, packet.qpn), 1)
        return int(penalty)

    def echo(self, packet: Packet) -> int:
        """The 16 bits that go back in a SACK or NACK: the request's timestamp, if it has one (7.5.2.3)."""
        return wire.timestamp_of(packet)

    def _send_ack(self, packet: Packet, now: float) -> None:
        if self._nak or self.qp.error is None:
            header = AckHeader.pack(self._nak or wire.SYNDROME_ACK, self.msn)
            self._answer(packet, wire.ACK, self.arrived.cack, header, now, twice=packet.opcode == wire.PROBE)

    def _answer(
        self,
        packet: Packet,
        opcode: int,
        psn: int,
        header: bytes,
        now: float,
        twice: bool = False,
        udp_length: int = 0,
    ) -> None:
        """Answers go in the control class, ahead of all data (7.5.5.1)."""
        flags = wire.bth_flags(False, packet.resent and opcode != wire.ACK)
        for route in self.peer.return_routes(packet, twice, now):
            frame = route.frame(
                self._control_dscp, opcode, self.qp.remote.qpn, flags, psn, header, b"", udp_length
            )
            self.nic.send(route.plane, frame, now, priority=1)

    # For subclasses that read `arrived` as two numbers

    @property
    def cack(self) -> int:
        return self.arrived.cack

    @property
    def held(self) -> int:
        return self.arrived.bits
