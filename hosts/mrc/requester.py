"""The sending side of an MRC queue pair."""

from math import inf

from mrclab.hosts import wire
from mrclab.hosts.congestion import Ack, CongestionController
from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.mrc.scoreboard import Scoreboard, Sent
from mrclab.hosts.nic import Turn
from mrclab.hosts.policies import Feedback, Outcome, PathPolicy
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import write_opcode
from mrclab.hosts.wire import Packet
from mrclab.model.units import format_time

NOMINAL_OVERHEAD = 64  # IPv6, UDP, BTH and iCRC
NAK_CAUSES = {
    wire.NAK_INVALID_REQUEST: "the request was invalid",
    wire.NAK_REMOTE_ACCESS: "the key is wrong, or the address is outside the registered memory",
    wire.NAK_REMOTE_OPERATION: "no receive was posted for the immediate value",
}
_DELIVERED = Feedback(Outcome.DELIVERED)


class Requester:
    def __init__(self, qp: QueuePair, peer: Peer, paths: PathSet, cc: CongestionController) -> None:
        self.qp = qp
        self.nic = qp.nic
        self.peer = peer
        self.settings = peer.settings
        self.timing = peer.timing
        self.policy = paths.policy
        self.cc = cc
        self.paths = paths
        self.board = Scoreboard(qp.local.first_psn, self.timing)
        self.inflight = 0  # nominal bytes
        self.rtt_s = self.timing.base_rtt_s  # smoothed

        self._psn_window = self.settings.psn_window
        self._packet_bytes = cc.context.packet_bytes
        self._sack_bytes = peer.sack_every * self._packet_bytes
        self._wants_feedback = type(self.policy).feedback is not PathPolicy.feedback
        trimmable = wire.DSCP_TRIMMABLE, wire.DSCP_TRIMMABLE_RETX
        self._dscp, self._resend_dscp = trimmable if self.settings.trimming else (wire.DSCP_NO_TRIM,) * 2
        self._rcvd_bytes = 0  # the responder's count, in units of 256
        self._probes: dict[int, tuple[Ev, float]] = {}
        self._probe_id = 0
        self._retries = 0  # since the last progress
        self._ticking = False
        self._stopped = False
        self._progress_at = self._timer_from = self._heard_at = self._asked_at = 0.0
        self._check_losses_at = self._probe_at = -inf

    def start(self, now: float) -> None:
        if len(self.qp.send_queue.unfinished) == 1:
            self._progress(now)
            self._heard_at = now
        if not self._ticking:
            self._ticking = True
            self.nic.call_at(now + self.timing.base_rtt_s, self._tick)
        self.nic.wake(self)

    def stop(self) -> None:
        self._stopped = True

    # Sending

    def _may_send(self) -> bool:
        if self.inflight > 0 and self.inflight + self._packet_bytes > self.cc.cwnd:
            return False
        board = self.board
        if board.to_resend:
            return True
        return board.next_psn - board.cack <= self._psn_window and self.qp.send_queue.ready()

    def send_one(self, now: float) -> Turn:
        if self._stopped or not self._may_send():
            return Turn.IDLE
        qp, board = self.qp, self.board
        packet = next(iter(board.to_resend.values())) if board.to_resend else None
        ev = self.paths.choose(now, packet.ev if packet else None)
        if ev is None:
            return Turn.PORTS_BUSY if any(self.paths.active.values()) else Turn.IDLE

        if packet:
            del board.to_resend[packet.psn]
            packet.ev, packet.written_off = ev, False
            packet.resends += 1
            qp.stats.retransmits += 1
            dscp, flags = self._resend_dscp, wire.RETRANSMISSION
        else:
            write, offset, length = qp.send_queue.cut()
            packet = Sent(board.next_psn, write, offset, length, ev)
            board.next_psn += 1
            dscp, flags = self._dscp, 0
            if not qp.send_queue.unsent and qp.on_all_sent:
                qp.on_all_sent(now)

        # Every packet names its own place in memory, so the responder can take them in any order.
        write, offset, length = packet.write, packet.offset, packet.length
        opcode = write_opcode(write, offset, length)
        headers = wire.METH.pack(write.rqmsn & 0xFFFF, write.msn & 0xFFFF)
        headers += wire.RETH.pack(write.address + offset, write.key, write.size)
        if write.immediate is not None and offset + length == write.size:
            headers += wire.WORD.pack(write.immediate)
        packet.size = NOMINAL_OVERHEAD + len(headers) + (length + 3 & ~3)
        self.inflight += packet.size
        # The responder waits for several packets before it sends a SACK. Say when no more will come.
        if self.cc.cwnd < self._sack_bytes or not self._may_send():
            flags |= wire.ACK_REQUEST

        payload = write.source.read(write.offset + offset, length)
        frame = self.peer.route(ev.number).frame(
            dscp, opcode, qp.remote.qpn, flags, packet.psn, headers, payload
        )
        packet.sent_at = self.nic.send(ev.plane, frame, now)
        board.flying[packet.psn] = packet
        ev.packets += 1
        qp.stats.packets += 1
        if not qp.sampling:
            qp.start_sampling(now)
        return Turn.SENT

    def _send_probe(self, ev: Ev, now: float) -> None:
        """It goes in the data class, so that it meets what data would, and never overtakes it."""
        self._probe_id = self._probe_id + 1 & 0xFFFF
        local, remote = self.qp.local.qpn, self.qp.remote.qpn
        peth = wire.PETH.pack(self._probe_id, local & 0xFFFF, remote & 0xFFFF, 0)
        frame = self.peer.route(ev.number).frame(self._dscp, wire.PROBE, remote, 0, 0, peth)
        self._probes[self._probe_id] = ev, self.nic.send(ev.plane, frame, now)
        self.qp.stats.probes += 1

    # Feedback

    def on_sack(self, packet: Packet, now: float) -> None:
        sack = wire.Sack._make(packet.header(wire.SETH))
        board = self.board
        cack = board.cack + wire.psn_distance(sack.cack_psn, board.cack)
        if cack >= board.next_psn:
            raise wire.Malformed("acknowledges_unsent")
        is_probe_reply = sack.flags & wire.SACK_PROBE_REPLY
        trigger = cack if is_probe_reply else cack + sack.ack_psn_offset
        marked = sack.flags & 0x60 == wire.SACK_SKIP_ONCE
        self._heard_at = now

        measured: Ev | None = None
        delay_s = None
        acked = board.acknowledge(cack, cack + sack.sack_offset, sack.bitmap, trigger)
        for sent in acked:
            ev, feedback = sent.ev, _DELIVERED
            if sent.written_off:
                self.inflight += sent.size  # it was only late, and rcvd_bytes is about to count it
            elif (
                sent.psn == trigger
                and not is_probe_reply
                and self._is_latest_copy(sent, packet, sack.entropy)
            ):
                board.delivered(ev, sent.sent_at)
                rtt_s = now - sent.sent_at
                self.rtt_s += (rtt_s - self.rtt_s) / 8
                measured, delay_s = ev, max(rtt_s - ev.path.rtt_s, 0.0)
                if self._wants_feedback:
                    feedback = Feedback(
                        Outcome.MARKED if marked else Outcome.DELIVERED, rtt_s, sack.timestamp
                    )
            elif not sent.resends:  # of a resent packet, we cannot tell which copy arrived
                board.delivered(ev, sent.sent_at)
            if self._wants_feedback and not sent.written_off:
                self.policy.feedback(ev, feedback, now)
        if acked:
            self._progress(now)
        if is_probe_reply:
            self._on_probe_reply(sack, now)
        if sack.flags & 0x60 and (number := sack.entropy >> 16) < len(self.paths.evs):
            if marked:
                self.qp.stats.marks += 1
                self.paths.skip(self.paths.evs[number], now)
            elif sack.flags & 0x60 == wire.SACK_BAD_PATH:
                self.paths.evict(self.paths.evs[number], "responder", now)

        # SACKs take many paths too, so an older one may come second. It has no news of the totals.
        units = wire.psn_distance(sack.cc_state, self._rcvd_bytes)
        if units >= 0:
            self._rcvd_bytes += units
            self.inflight -= 256 * units
            board.note_newest_sack(cack + sack.sack_offset, sack.ooo_count & 0x7FFF)
        if not board.flying:
            self.inflight = 0
        penalty, restore = sack.cc_state >> 24 & 0x7F, sack.cc_state >> 31 == 1
        self.cc.on_ack(
            Ack(256 * max(units, 0), self.inflight, marked, delay_s, measured, penalty, restore), now
        )

        if now >= self._check_losses_at or is_probe_reply:
            self._check_losses_at = now + self.timing.base_rtt_s / 4
            self.paths.end_skips(now)
            for sent, certain in board.find_losses(now):
                sent.found_lost = True
                self._lose(sent, certain, now)
        self.nic.wake(self)

    @staticmethod
    def _is_latest_copy(sent: Sent, answer: Packet, entropy: int) -> bool:
        return entropy >> 16 == sent.ev.number and bool(answer.flags & wire.RETRANSMISSION) == (
            sent.resends > 0
        )

    def _on_probe_reply(self, sack: wire.Sack, now: float) -> None:
        if (probe_id := sack.ack_psn_offset & 0xFFFF) in self._probes:
            ev, sent_at = self._probes.pop(probe_id)
            self.board.delivered(ev, sent_at)
            if sack.flags & 0x60 != wire.SACK_BAD_PATH:
                self.paths.on_probe_reply(ev, self._retries > 0, now)

    def on_nack(self, packet: Packet, now: float) -> None:
        reason, entropy, _, _, psn, _, _ = packet.header(wire.NETH)
        if reason == wire.NACK_UNEXPECTED_EVENT:
            self.qp.fail(f"{self.qp.remote.host} reported an unexpected event", now)
            return
        board = self.board
        sent = board.flying.get(board.cack + wire.psn_distance(psn, board.cack))
        if sent is None or not self._is_latest_copy(sent, packet, entropy):
            return
        self._heard_at = now
        self.write_off(sent)
        if reason not in (wire.NACK_TRIMMED, wire.NACK_TRIMMED_LASTHOP):
            self._count_retry(f"{self.qp.remote.host} kept refusing packets (NACK {reason:#04x})", now)
            return

        # A trim shows that the path works, so it is never evicted for one. And all paths of a plane
        # share the last hop, so a trim there is no reason even to skip it.
        last_hop = reason == wire.NACK_TRIMMED_LASTHOP
        self.qp.stats.trims += 1
        self._progress(now)
        sent.ev.misses = 0
        if not last_hop:
            self.paths.skip(sent.ev, now)
        self.cc.on_trim(sent.size, last_hop, self.inflight, sent.ev, now)
        self.policy.feedback(
            sent.ev, Feedback(Outcome.TRIMMED_LAST_HOP if last_hop else Outcome.TRIMMED), now
        )

    def on_ack(self, packet: Packet, now: float) -> None:
        """A SACK says that packets arrived. Only this says that a message was executed."""
        (aeth,) = packet.header(wire.WORD)
        syndrome = aeth >> 24
        for completion in self.qp.send_queue.complete(aeth & wire.PSN_MASK):
            self._progress(now)
            self.qp.on_completion(completion, now)
        if syndrome != wire.SYNDROME_ACK:
            cause = NAK_CAUSES.get(syndrome, f"NAK {syndrome:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now)
        self.nic.wake(self)

    def set_plane(self, plane: int, up: bool, now: float) -> None:
        self.paths.set_plane(plane, up, now)
        if not self.peer.port_is_up(plane):  # what left by our own port before it went dark may yet arrive
            for sent in [sent for sent in self.board.flying.values() if sent.ev.plane == plane]:
                self.write_off(sent)
        self.nic.wake(self)

    def write_off(self, sent: Sent) -> None:
        self.board.write_off(sent)
        self.inflight = self.inflight - sent.size if self.board.flying else 0
        self.nic.wake(self)

    def _lose(self, sent: Sent, certain: bool, now: float, blame_path: bool = True) -> None:
        self.write_off(sent)
        self.qp.stats.losses += 1
        sent.ev.losses += 1
        if blame_path:
            self.paths.on_loss(sent.ev, sent.sent_at, certain, now)
        self.cc.on_loss(sent.size, sent.ev, now)
        self.policy.feedback(sent.ev, Feedback(Outcome.LOST), now)

    # Timers

    def _progress(self, now: float) -> None:
        self._progress_at = self._timer_from = now
        self._retries = 0

    def _tick(self, now: float) -> None:
        """Runs once per base RTT, and only while there is work: an idle queue pair is silent."""
        if self._stopped or not self.qp.send_queue.unfinished:
            self._ticking = False
            return
        timing = self.timing
        self.paths.end_skips(now)
        if now >= self._probe_at:
            self._probe_at = now + timing.answer_s
            self._probes = {
                i: probe for i, probe in self._probes.items() if probe[1] > now - timing.timeout_s
            }
            for ev in self.paths.due_probes():
                self._send_probe(ev, now)
        backoff = max(self._retries - self.settings.retries + 1, 0)
        if now - self._timer_from >= min(timing.timeout_s * 2**backoff, max(timing.timeout_s, 17.18)):
            self._time_out(now)
        elif now - self._waiting_since() >= max(1.5 * self.rtt_s, self.nic.jitter_s / 2):
            self._ask_for_news(now)
        self.nic.call_at(now + timing.base_rtt_s, self._tick)

    def _waiting_since(self) -> float:
        """With nothing more to send, news of other packets is no reason to wait longer for the oldest."""
        oldest = next(iter(self.board.flying.values()), None)
        if oldest is None or self.qp.send_queue.unsent:
            return self._heard_at
        return min(self._heard_at, max(oldest.sent_at, self._asked_at))

    def _ask_for_news(self, now: float) -> None:
        """The last packets of a burst have no later ones to show them lost. Probes take that part."""
        self._heard_at = self._asked_at = now
        oldest = next(iter(self.board.flying.values()), None)
        if oldest:
            self._send_probe(oldest.ev, now)
        if other := self.paths.choose(now, oldest.ev if oldest else None):
            self._send_probe(other, now)

    def _time_out(self, now: float) -> None:
        self._timer_from = now
        self.qp.stats.timeouts += 1
        self.nic.log(now, "timeout", flow=self.qp.flow)
        for sent in [
            sent for sent in self.board.flying.values() if now - sent.sent_at >= self.timing.answer_s
        ]:
            # One silence on every path at once is likelier a stalled peer than the fault of each.
            self._lose(sent, False, now, blame_path=self._retries > 0)
        silence = format_time(now - self._progress_at)
        self._count_retry(f"no path to {self.qp.remote.host} is left: nothing got through for {silence}", now)

    def _count_retry(self, error: str, now: float) -> None:
        limit = self.settings.retries + self.settings.backoff_retries
        if self._retries < limit:
            self._retries += 1
        elif self.settings.backoff_retries < 25:
            self.qp.fail(error, now)
