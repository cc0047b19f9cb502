"""The receiving side of an MRC queue pair: place each packet on arrival, and report what has come.

PSNs here count on past 2**24; only the wire wraps.
"""

from mrclab.hosts import wire
from mrclab.hosts.mrc.incast import IncastWatch
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import MAX_IMMEDIATES, MAX_MESSAGE_BYTES, Completion
from mrclab.hosts.wire import Packet

BITMAP_BITS = 64
MIN_SACK_WEIGHT = 1024  # so that a run of small packets is reported soon too


class Responder:
    def __init__(self, qp: QueuePair, peer: Peer, incast: IncastWatch) -> None:
        self.qp = qp
        self.incast = incast
        self.nic = qp.nic
        self.peer = peer
        self.cack = qp.remote.first_psn - 1  # everything up to here has arrived
        self.held = 0  # bit i: cack + 1 + i has arrived
        self.rcvd_bytes = 0  # nominal
        self.msn = 0  # of the last message completed

        self._mtu = self.nic.fabric.topology.mtu
        self._psn_window = peer.settings.psn_window
        self._sack_threshold = peer.sack_every * max(self._mtu, MIN_SACK_WEIGHT)
        self._unreported_bytes = 0
        self._lowest_unsacked = self.cack
        self._sack_again_at: int | None = None  # the PSN of an AR packet that came early
        self._ends: dict[int, tuple[int, int | None]] = {}  # a message's last PSN: its size and immediate
        self._immediates = 0
        self._nak = 0
        self._penalty_due = 0.5

    def on_write(self, packet: Packet, plane: int, now: float) -> None:
        if self.qp.error is not None:
            self._send_ack(packet, now)
            return
        ahead = wire.psn_distance(packet.psn, self.cack)
        if ahead > self._psn_window:
            raise wire.Malformed("outside_psn_window")
        psn = self.cack + ahead
        if packet.dscp in (wire.DSCP_TRIMMED, wire.DSCP_TRIMMED_LASTHOP):
            if packet.dscp == wire.DSCP_TRIMMED_LASTHOP and self.peer.settings.incast_penalty:
                self.incast.on_last_hop_trim(plane)
            self._send_trim_nack(packet, now)
            return
        if ahead <= 0 or self.held >> ahead - 1 & 1:
            # Never executed twice. It was resent, so our answers may be going astray.
            self.qp.stats.duplicates += 1
            self._send_sack(packet, psn, now, twice=True)
            if ahead <= 0:
                self._send_ack(packet, now)
            return

        length = self._place(packet, psn, now)
        if length is None:
            return
        qp = self.qp
        qp.stats.bytes_per_plane[plane - 1] += length
        if not qp.sampling:
            qp.start_sampling(now)
        self.rcvd_bytes += packet.udp_length + 40
        self._unreported_bytes += length if length > MIN_SACK_WEIGHT else MIN_SACK_WEIGHT

        self.held |= 1 << ahead - 1
        if ahead == 1:
            run = (self.held ^ self.held + 1).bit_length() - 1  # how many ones it ends in
            self.held >>= run
            self.cack += run
        if ahead > 1:
            qp.stats.out_of_order += 1
            if packet.flags & wire.ACK_REQUEST:
                self._sack_again_at = max(psn, self._sack_again_at or psn)

        gap_closed = self._sack_again_at is not None and self._sack_again_at <= self.cack
        if gap_closed:
            self._sack_again_at = None
        if (
            self._unreported_bytes >= self._sack_threshold
            or packet.flags & (wire.ACK_REQUEST | wire.RETRANSMISSION)
            or packet.congested
            or gap_closed
        ):
            self._send_sack(packet, psn, now)
        elif ahead > 1 and psn < self._lowest_unsacked:
            self._lowest_unsacked = psn
        if ahead == 1 and self._ends:
            self._complete_messages(packet, now)

    def _place(self, packet: Packet, psn: int, now: float) -> int | None:
        """Copy the payload to the address in its own RETH. Returns its length, or None if refused."""
        opcode, frame = packet.opcode, packet.frame
        reth = packet.body + wire.METH.size + (wire.TSETH.size if packet.flags & wire.HAS_TIMESTAMP else 0)
        has_immediate = opcode in (wire.WRITE_LAST_IMM, wire.WRITE_ONLY_IMM)
        start = reth + wire.RETH.size + (4 if has_immediate else 0)
        length = packet.end - start
        if length < 0:
            raise wire.Malformed("too_short")
        address, key, message_size = wire.RETH.unpack_from(frame, reth)

        ends_message = opcode >= wire.WRITE_LAST
        mtu = self._mtu
        if opcode >= wire.WRITE_ONLY:
            fits = length == message_size <= mtu
        else:  # every packet is full, but for the last, which has the rest
            rest = (message_size - 1) % mtu + 1 if ends_message else mtu
            fits = length == rest and mtu < message_size <= MAX_MESSAGE_BYTES
        if not fits:
            self.refuse(packet, wire.NAK_INVALID_REQUEST, "bad_payload_length", now)
            return None
        if has_immediate and self._immediates == MAX_IMMEDIATES:
            self.refuse(packet, wire.NAK_INVALID_REQUEST, "too_many_immediates", now)
            return None
        if length and not self.nic.memory.place(key, address, frame[start : packet.end]):
            self.refuse(packet, wire.NAK_REMOTE_ACCESS, "access_violation", now)
            return None
        if ends_message:
            self._ends[psn] = (
                message_size,
                int.from_bytes(frame[start - 4 : start]) if has_immediate else None,
            )
            self._immediates += has_immediate
        return length

    def _complete_messages(self, packet: Packet, now: float) -> None:
        """Data lands in any order, but a message completes only once all before it have."""
        finished = sorted([psn for psn in self._ends if psn <= self.cack])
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

    def on_probe(self, packet: Packet, now: float) -> None:
        probe_id, _, _, _ = packet.header(wire.PETH)
        if self.qp.error is None:
            self._send_sack(packet, probe_id, now, twice=True)
        if self._nak or (self.msn and not self.held):
            self._send_ack(packet, now)  # the requester may be waiting for one that was lost

    def refuse(self, packet: Packet, syndrome: int, counter: str, now: float) -> None:
        self.nic.counters[counter] += 1
        self._nak = syndrome
        self._send_ack(packet, now)
        self.qp.fail(f"refused a request from {self.qp.remote.host}: {counter.replace('_', ' ')}", now)

    # Answers

    def _send_sack(self, packet: Packet, trigger: int, now: float, twice: bool = False) -> None:
        """`trigger` is the packet's PSN, or its id if it is a probe."""
        cack = self.cack
        # The bitmap starts at the oldest arrival not yet reported, unless it can reach the newest.
        base = max(min(self._lowest_unsacked, cack + self.held.bit_length() - BITMAP_BITS), cack)
        bitmap = (self.held << 1 | 1) >> base - cack & (1 << BITMAP_BITS) - 1
        self._lowest_unsacked = base + BITMAP_BITS
        self._unreported_bytes = 0

        flags = wire.SACK_SKIP_ONCE if packet.congested else 0
        if packet.opcode == wire.PROBE:
            flags |= wire.SACK_PROBE_REPLY
            bth_psn, offset = 0, (trigger ^ 0x8000) - 0x8000  # the offset is signed
        else:
            bth_psn, offset = cack, max(trigger - cack, -0x8000)
        penalty, self._penalty_due = divmod(self._penalty_due + self.incast.share(now), 1)
        seth = wire.SETH.pack(
            flags,
            offset,
            packet.entropy,
            self.qp.remote.qpn & 0xFFFF,
            self.qp.local.qpn & 0xFFFF,
            cack & wire.PSN_MASK,
            0,  # cc_type: NSCC
            0,  # mpr: not dynamic
            base - cack,
            bitmap,
            self.echo(packet),
            self.held.bit_count(),
            int(penalty) << 24 | self.rcvd_bytes + 255 >> 8 & wire.PSN_MASK,
        )
        self._answer(packet, wire.SACK, bth_psn, seth, now, twice)

    def echo(self, packet: Packet) -> int:
        """The 16 bits that go back in a SACK or NACK: the request's timestamp, if it has one."""
        if packet.opcode == wire.PROBE:
            at = packet.body + 12
        elif packet.flags & wire.HAS_TIMESTAMP:
            at = packet.body + wire.METH.size
        else:
            return 0
        return int.from_bytes(packet.frame[at : at + 2])

    def _send_trim_nack(self, packet: Packet, now: float) -> None:
        reason = wire.NACK_TRIMMED if packet.dscp == wire.DSCP_TRIMMED else wire.NACK_TRIMMED_LASTHOP
        qpns = self.qp.remote.qpn & 0xFFFF, self.qp.local.qpn & 0xFFFF
        neth = wire.NETH.pack(reason, packet.entropy, *qpns, packet.psn, 2 << 4, self.echo(packet))
        self._answer(packet, wire.NACK, packet.psn, neth, now, udp_length=packet.udp_length)

    def _send_ack(self, packet: Packet, now: float) -> None:
        if self._nak or self.qp.error is None:
            aeth = wire.WORD.pack((self._nak or wire.SYNDROME_ACK) << 24 | self.msn & wire.PSN_MASK)
            self._answer(packet, wire.ACK, self.cack, aeth, now, packet.opcode == wire.PROBE)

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
        flags = 0 if opcode == wire.ACK else packet.flags & wire.RETRANSMISSION
        for route in self.peer.return_routes(packet, twice, now):
            frame = route.frame(
                wire.DSCP_CONTROL, opcode, self.qp.remote.qpn, flags, psn, header, b"", udp_length
            )
            self.nic.send(route.plane, frame, now, priority=1)


from mrclab.hosts.mrc.transport import Mrc


class MyMrc(Mrc):
    """MRC with the responder above. An experiment names it as `responder.py:MyMrc`."""

    responder_class = Responder
