"""The sending side of an MRC queue pair."""

from math import inf

from mrclab.hosts import wire
from mrclab.hosts.congestion import Ack, CongestionController
from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.blame import Blame
from mrclab.hosts.mrc.pacing import FEW_PACKETS, Pacer
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.mrc.roundtrip import RoundTrip
from mrclab.hosts.mrc.scoreboard import Scoreboard, Sent
from mrclab.hosts.mrc.throttle import Throttle
from mrclab.hosts.mrc.watchdog import Watchdog
from mrclab.hosts.nic import Turn
from mrclab.hosts.policies import Feedback, Outcome, PathPolicy
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import write_opcode
from mrclab.hosts.wire import Packet

NOMINAL_OVERHEAD = 64  # IPv6, UDP, BTH and iCRC
RCVD_BYTES_UNIT = 256
NAK_CAUSES = {
    wire.NAK_INVALID_REQUEST: "the request was invalid",
    wire.NAK_REMOTE_ACCESS: "the key is wrong, or the address is outside the registered memory",
    wire.NAK_REMOTE_OPERATION: "no receive was posted for the immediate value",
}
PATIENCE_WITH_STRAGGLERS = 3  # reorder windows
LONG_QUEUE = 0.75  # of the wait at a busy port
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
        self.round_trip = RoundTrip(self.timing, self.nic.jitter_s)
        self.pacer = Pacer(cc, self.round_trip, self.nic.rng, self.settings.pacing and cc.context.trimming)
        # A path set of the user's may have no way to hold a path back.
        self._may_hold = self.settings.eviction and hasattr(paths, "hold")
        self.blame = Blame(paths, self.round_trip, self._may_hold)
        self.throttle: Throttle | None = None
        self.watchdog = Watchdog(self)
        self.stopped = False

        self._psn_window = self.settings.psn_window
        self._packet_bytes = cc.context.packet_bytes
        self._frame_s = 8 * self.nic.fabric.frame_bytes / self.nic.fabric.topology.link_rate
        self._sack_bytes = peer.sack_every * self._packet_bytes
        self._wants_feedback = type(self.policy).feedback is not PathPolicy.feedback
        dscps = peer.dscps
        trimmable = dscps.trimmable, dscps.resent
        self._dscp, self._resend_dscp = trimmable if self.settings.trimming else (dscps.no_trim,) * 2
        self._rcvd_bytes = 0  # the responder's count, in units of 256
        self._unreported = 0  # packets sent since the last that will bring a SACK
        self._unreported_since = 0.0
        self._check_losses_at = -inf
        self._paced_until = inf
        self._stragglers_until = -inf
        self._note_detours()

    def _note_detours(self) -> None:
        """A packet on a longer path is not late for arriving later. On a slow one, it soon counts as late."""
        evs, timing, fabric = self.paths.evs, self.timing, self.nic.fabric
        if self.settings.routing == "srv6" and any(ev.path.rtt_s > timing.shortest_rtt_s for ev in evs):
            crossings_s = [fabric.crossing_s(ev.path) for ev in evs]
            quickest_s = min(crossings_s)
            for ev, crossing_s in zip(evs, crossings_s, strict=True):
                ev.detour_s = min(crossing_s - quickest_s, timing.longest_rtt_s)

    @property
    def rtt_s(self) -> float:
        return self.round_trip.smoothed_s

    def start(self, now: float) -> None:
        if self.throttle is None and self._may_hold and self.settings.throttling:
            self.throttle = Throttle(self.paths, self.round_trip, now)
        self.watchdog.start(now)
        self.nic.wake(self)

    def stop(self) -> None:
        self.stopped = True

    # Sending

    def has_packet(self) -> bool:
        board = self.board
        if board.to_resend:
            return True
        return board.next_psn - board.cack <= self._psn_window and self.qp.send_queue.ready()

    def may_send(self) -> bool:
        """While cwnd > inflight (8.3.1), as far as the responder's rounded count can tell."""
        if self.inflight > 0 and self.inflight + RCVD_BYTES_UNIT >= self.cc.cwnd:
            return False
        return self.has_packet()

    def _is_paced(self, now: float) -> bool:
        next_at = self.pacer.next_at()
        if now < next_at < self._paced_until:
            self._paced_until = next_at
            self.nic.call_at(next_at, self._end_gap)
        return now < next_at

    def _end_gap(self, now: float) -> None:
        if now >= self._paced_until:
            self._paced_until = inf
            self.nic.wake(self)

    def _choose(self, avoid: Ev | None, now: float) -> Ev | None:
        paths = self.paths
        ev = paths.choose(now, avoid)
        if ev or any(paths.good.values()) or any(resting.flying for resting in paths.skipped):
            return ev
        # A slow path rests in favour of quicker ones. With none of those, it is the best there is.
        paths.end_skips(inf)
        return paths.choose(now, avoid)

    def send_one(self, now: float) -> Turn:
        if self.stopped or not self.may_send() or self._is_paced(now):
            return Turn.IDLE
        qp, board = self.qp, self.board
        packet = next(iter(board.to_resend.values())) if board.to_resend else None
        ev = self._choose(packet.ev if packet else None, now)
        if ev is None:
            return Turn.PORTS_BUSY if any(self.paths.good.values()) else Turn.IDLE

        if packet:
            del board.to_resend[packet.psn]
            packet.first_copy = packet.first_copy or (packet.ev, packet.sent_at)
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
        if self._wants_sack(ev, now):
            flags |= wire.ACK_REQUEST

        payload = write.source.read(write.offset + offset, length)
        frame = self.peer.route(ev.number).frame(
            dscp, opcode, qp.remote.qpn, flags, packet.psn, headers, payload
        )
        packet.sent_at = self.nic.send(ev.plane, frame, now)
        board.launch(packet)
        self.pacer.on_send(
            now, FEW_PACKETS if qp.send_queue.unsent else len(board.flying) + len(board.to_resend)
        )
        if self.throttle and ev.window != inf:
            self.throttle.settle(ev, now)
        if not self._unreported:
            self._unreported_since = now
        self._unreported = 0 if flags else (self._unreported + 1) % self.peer.sack_every
        packet.brings_sack = not self._unreported
        self.watchdog.on_send(packet)
        qp.stats.packets += 1
        if self.throttle and not packet.resends and not qp.send_queue.unsent:
            for sent in list(filter(self.throttle.would_hold_up_the_end, board.flying.values())):
                self.write_off(sent, now)
        if not qp.sampling:
            qp.start_sampling(now)
        return Turn.SENT

    def _wants_sack(self, ev: Ev, now: float) -> bool:
        """The responder waits for several packets before it sends a SACK. Say when they would be long in coming."""
        return (
            self.cc.cwnd < self._sack_bytes
            or not self.may_send()
            or ev.window != inf
            or self.pacer.backoff_s > 0
            or (self._unreported > 0 and now - self._unreported_since > self.timing.answer_s)
        )

    def send_probe(self, ev: Ev, probe_id: int, now: float) -> float:
        """It goes in the data class, so that it meets what data would, and never overtakes it."""
        local, remote = self.qp.local.qpn, self.qp.remote.qpn
        peth = wire.PETH.pack(probe_id, local & 0xFFFF, remote & 0xFFFF, 0)
        frame = self.peer.route(ev.number).frame(self._dscp, wire.PROBE, remote, 0, 0, peth)
        self.qp.stats.probes += 1
        return self.nic.send(ev.plane, frame, now)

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
        self.watchdog.on_answer(now)

        measured: Ev | None = None
        delay_s = None
        acked = board.acknowledge(cack, cack + sack.sack_offset, sack.bitmap, trigger)
        for sent in acked:
            if sent.sent_at > now:  # its port's rate changed, and it left sooner than we reckoned
                sent.sent_at = now - sent.ev.path.rtt_s
            ev, feedback = sent.ev, _DELIVERED
            is_trigger = sent.psn == trigger and not is_probe_reply
            if sent.written_off:
                self.inflight += sent.size  # it was only late, and rcvd_bytes is about to count it
            elif is_trigger and self._is_latest_copy(sent, packet, sack.entropy):
                sent.lag_s = self._measure(ev, sent.sent_at, now)
                rtt_s = now - sent.sent_at
                measured, delay_s = ev, max(rtt_s - self._unloaded_rtt_s(ev), 0.0)
                if self._wants_feedback:
                    feedback = Feedback(
                        Outcome.MARKED if marked else Outcome.DELIVERED, rtt_s, sack.timestamp
                    )
            elif not sent.resends:  # of a resent packet, we cannot tell which copy arrived
                board.delivered(ev, sent.sent_at)
            if is_trigger and measured is None and not packet.flags & wire.RETRANSMISSION:
                first_ev, first_sent_at = sent.first_copy or (ev, sent.sent_at)
                if sack.entropy >> 16 == first_ev.number:  # given up too soon
                    first_ev.lag_s = self._measure(first_ev, first_sent_at, now)
            if not sent.written_off:
                if sent.lag_s > 0 or ev.window != inf:
                    self._on_straggler(sent, now)
                if self._wants_feedback:
                    self.policy.feedback(ev, feedback, now)
        if acked:
            self.watchdog.on_progress(now)
            if self.pacer.level:
                self.pacer.on_delivery(len(acked), delay_s is not None and delay_s < self.timing.queue_s / 2)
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
            self._find_losses(now)
        self.nic.wake(self)

    def _unloaded_rtt_s(self, ev: Ev) -> float:
        """Out by this path, and back by a quick one."""
        if ev.path.rtt_s > self.timing.longest_rtt_s or not ev.detour_s:
            return ev.path.rtt_s
        return self.timing.shortest_rtt_s + ev.detour_s

    def _measure(self, ev: Ev, sent_at: float, now: float, is_probe: bool = False) -> float:
        """What was sent on this path at this time has just been answered. Returns its lag."""
        round_trip, lag_s = self.round_trip, self.board.lag_s(ev, sent_at)
        self.board.delivered(ev, sent_at)
        self._note_alive(ev)
        if lag_s <= round_trip.tolerance_s:  # a slow path sets no timer
            round_trip.sample(now - sent_at, now)
            unloaded_s = ev.path.rtt_s + self.nic.scheduler_s
            if is_probe:  # it is too small to spend a frame's time on each link
                unloaded_s -= (len(ev.path.switches) + 1) * self._frame_s
            if now - sent_at - unloaded_s > LONG_QUEUE * self.timing.queue_s:
                self.blame.note_long_queue(now)
        return lag_s

    def _note_alive(self, ev: Ev) -> None:
        ev.misses = 0
        if ev.suspect:
            self.blame.clear(ev)
            self.nic.offer_again(self)

    def _on_straggler(self, sent: Sent, now: float) -> None:
        round_trip = self.round_trip
        if sent.lag_s > round_trip.reorder_s / 2 and not sent.resends:
            self._stragglers_until = now + PATIENCE_WITH_STRAGGLERS * round_trip.reorder_s
            self.blame.note_long_queue(now)
        if self.throttle:
            if sent.lag_s > round_trip.tolerance_s:
                self.throttle.on_lag(sent, now)
            if sent.ev.window != inf:
                self.throttle.on_delivery(sent, now)
                self.nic.offer_again(self)

    def _find_losses(self, now: float) -> None:
        board, reorder_s, tolerance_s = self.board, self.round_trip.reorder_s, self.round_trip.tolerance_s
        # While packets turn up late, the others probably will. Wait for them, if there is more to send.
        overtaken = board.overtaken()
        if now < self._stragglers_until and self.has_packet() and 2 * len(overtaken) < len(board.flying):
            reorder_s *= PATIENCE_WITH_STRAGGLERS
        for sent, certain in overtaken:
            if certain:
                sent.lag_s = board.lag_s(sent.ev, sent.sent_at)
            if board.is_lost(sent, certain, reorder_s, now):
                sent.found_lost = True
                self.lose(sent, certain, now)
            elif self.throttle and certain and sent.lag_s > tolerance_s and sent.is_next_on_its_path:
                self.throttle.on_lag(sent, now)

    @staticmethod
    def _is_latest_copy(sent: Sent, answer: Packet, entropy: int) -> bool:
        return entropy >> 16 == sent.ev.number and bool(answer.flags & wire.RETRANSMISSION) == (
            sent.resends > 0
        )

    def _on_probe_reply(self, sack: wire.Sack, now: float) -> None:
        if probe := self.watchdog.take_probe(sack.ack_psn_offset & 0xFFFF):
            ev, sent_at = probe
            if sack.flags & 0x60 == wire.SACK_SKIP_ONCE:  # it may have been trimmed, and so passed the data
                self._note_alive(ev)
                self.blame.note_long_queue(now)
            else:
                self._measure(ev, min(sent_at, now), now, is_probe=True)
                if now > self.blame.queues_until:
                    self.pacer.on_delivery(1, prompt=True)
            if sack.flags & 0x60 != wire.SACK_BAD_PATH:
                self.paths.on_probe_reply(ev, self.watchdog.retries > 0, now)

    def on_nack(self, packet: Packet, now: float) -> None:
        reason, entropy, _, _, psn, _, _ = packet.header(wire.NETH)
        if reason == wire.NACK_UNEXPECTED_EVENT:
            self.qp.fail(f"{self.qp.remote.host} reported an unexpected event", now)
            return
        board = self.board
        sent = board.flying.get(board.cack + wire.psn_distance(psn, board.cack))
        if sent is None or not self._is_latest_copy(sent, packet, entropy):
            return
        self.watchdog.on_answer(now)
        self.write_off(sent, now)
        if reason not in (wire.NACK_TRIMMED, wire.NACK_TRIMMED_LASTHOP):
            self.watchdog.count_retry(
                f"{self.qp.remote.host} kept refusing packets (NACK {reason:#04x})", now
            )
            return

        # A trim shows that the path works, so it is never evicted for one. And all paths of a plane
        # share the last hop, so a trim there is no reason even to skip it.
        last_hop = reason == wire.NACK_TRIMMED_LASTHOP
        self.qp.stats.trims += 1
        self.watchdog.on_progress(now)
        self._note_alive(sent.ev)
        self.blame.note_long_queue(now)
        # A header jumps the data, so only a flood of other headers can hold it up.
        wait_s = now - sent.sent_at - sent.ev.path.rtt_s - self.nic.scheduler_s - self.timing.queue_s / 2
        if wait_s > 0:
            self.blame.note_flood(now)
        self.pacer.on_trim(
            sent.resends > 0, wait_s / (len(board.flying) + len(board.to_resend)), len(board.flying)
        )
        if not last_hop:
            self.paths.skip(sent.ev, now)
        self.cc.on_trim(sent.size, last_hop, self.inflight, sent.ev, now)
        self.policy.feedback(
            sent.ev, Feedback(Outcome.TRIMMED_LAST_HOP if last_hop else Outcome.TRIMMED), now
        )
        self.watchdog.on_trim(now)

    def on_ack(self, packet: Packet, now: float) -> None:
        """A SACK says that packets arrived. Only this says that a message was executed."""
        (aeth,) = packet.header(wire.WORD)
        syndrome = aeth >> 24
        for completion in self.qp.send_queue.complete(aeth & wire.PSN_MASK):
            self.watchdog.on_progress(now)
            self.qp.on_completion(completion, now)
        if syndrome != wire.SYNDROME_ACK:
            cause = NAK_CAUSES.get(syndrome, f"NAK {syndrome:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now)
        self.nic.wake(self)

    def set_plane(self, plane: int, up: bool, now: float) -> None:
        self.paths.set_plane(plane, up, now)
        if not self.peer.port_is_up(plane):  # what left by our own port before it went dark may yet arrive
            for sent in [sent for sent in self.board.flying.values() if sent.ev.plane == plane]:
                self.write_off(sent, now)
        self.nic.offer_again(self)

    def write_off(self, sent: Sent, now: float = 0.0) -> None:
        self.board.write_off(sent)
        self.inflight = self.inflight - sent.size if self.board.flying else 0
        if self.throttle and sent.ev.window != inf:
            self.throttle.settle(sent.ev, now)
        self.nic.offer_again(self)

    def lose(self, sent: Sent, certain: bool, now: float, blame_path: bool = True) -> None:
        self.write_off(sent, now)
        self.qp.stats.losses += 1
        sent.ev.losses += 1
        if blame_path:
            self.blame.on_loss(sent, certain, now)
        self.cc.on_loss(sent.size, sent.ev, now)
        self.policy.feedback(sent.ev, Feedback(Outcome.LOST), now)
