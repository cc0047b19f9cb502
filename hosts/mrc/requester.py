"""The sending side of an MRC queue pair. Numbers in brackets are sections of the specification."""

from math import inf

from mrclab.hosts import wire
from mrclab.hosts.congestion.base import Ack, CongestionController
from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.losses import LossFinder
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.peer import Peer
from mrclab.hosts.mrc.scoreboard import Scoreboard, Sent
from mrclab.hosts.mrc.tuning.blame import Blame
from mrclab.hosts.mrc.tuning.pacing import FEW_PACKETS, Pacer
from mrclab.hosts.mrc.tuning.roundtrip import RoundTrip
from mrclab.hosts.mrc.tuning.stopwatch import Stopwatch
from mrclab.hosts.mrc.tuning.throttle import Throttle
from mrclab.hosts.mrc.watchdog import Watchdog
from mrclab.hosts.nic import IDLE, PORTS_BUSY, SENT, Turn
from mrclab.hosts.policies import Feedback, Outcome, PathPolicy
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import write_opcode
from mrclab.hosts.wire import (
    ALWAYS_SKIP,
    NO_MARK,
    SKIP_ONCE,
    AckHeader,
    Mark,
    NackHeader,
    Packet,
    ProbeHeader,
    SackHeader,
)
from mrclab.hosts.wire import NOMINAL_OVERHEAD as NOMINAL_OVERHEAD

NAK_CAUSES = {
    wire.NAK_INVALID_REQUEST: "the request was invalid",
    wire.NAK_REMOTE_ACCESS: "the key is wrong, or the address is outside the registered memory",
    wire.NAK_REMOTE_OPERATION: "no receive was posted for the immediate value",
}
_DELIVERED = Feedback(Outcome.DELIVERED)
_TRIMMED, _TRIMMED_LAST_HOP = Feedback(Outcome.TRIMMED), Feedback(Outcome.TRIMMED_LAST_HOP)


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
        self.stopped = False

        self.round_trip = RoundTrip(self.timing, self.nic.jitter_s)
        self.pacer = Pacer(cc, self.round_trip, self.nic.rng, self.settings.pacing and cc.context.trimming)
        # A path set of the user's may have no way to hold a path back.
        self._may_hold = self.settings.eviction and hasattr(paths, "hold")
        self.blame = Blame(paths, self.round_trip, self._may_hold)
        self.throttle: Throttle | None = None
        self.stopwatch = Stopwatch(self, paths, self.board, self.round_trip, self.blame)
        self.losses = LossFinder(self)
        self.watchdog = Watchdog(self)

        self._psn_window = self.settings.psn_window
        self._sack_bytes = peer.sack_every * cc.context.packet_bytes
        self._wants_feedback = type(self.policy).feedback is not PathPolicy.feedback
        self._dscp = peer.dscps.trimmable if self.settings.trimming else peer.dscps.no_trim
        self._resend_dscp = peer.dscps.resent if self.settings.trimming else peer.dscps.no_trim
        self._rcvd_bytes = 0  # the responder's count
        self._unreported = 0  # packets sent since the last that will bring a SACK
        self._unreported_since = 0.0
        self._paced_until = inf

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

    def send_one(self, now: float) -> Turn:
        """A resend goes before new data, and by another path than last time (7.4.4)."""
        if self.stopped or not self.may_send() or self._is_paced(now):
            return IDLE
        sent = self.board.next_to_resend()
        ev = self._choose_path(sent.ev if sent else None, now)
        if ev is None:
            return PORTS_BUSY if any(self.paths.good.values()) else IDLE
        if sent:
            self.board.take_resend(sent, ev)
            self.qp.stats.retransmits += 1
        else:
            sent = self._cut_packet(ev, now)
        self._transmit(sent, now)
        self._after_sending(sent, now)
        return SENT

    def has_packet(self) -> bool:
        """A new packet must lie within the responder's PSN window (7.4.4)."""
        board = self.board
        if board.to_resend:
            return True
        return board.next_psn - board.acked.cack <= self._psn_window and self.qp.send_queue.ready()

    def may_send(self) -> bool:
        """While cwnd > inflight (8.3.1), as far as the responder's rounded count can tell."""
        cwnd = self.cc.cwnd
        if self.inflight > 0 and self.inflight + wire.RCVD_BYTES_UNIT >= cwnd:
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

    def _choose_path(self, avoid: Ev | None, now: float) -> Ev | None:
        paths = self.paths
        ev = paths.choose(now, avoid)
        if ev or self._will_have_path():
            return ev
        # A slow path rests in favour of quicker ones. With none of those, it is the best there is.
        paths.end_skips(inf)
        return paths.choose(now, avoid)

    def _will_have_path(self) -> bool:
        return any(self.paths.good.values()) or any(resting.flying for resting in self.paths.skipped)

    def _cut_packet(self, ev: Ev, now: float) -> Sent:
        write, offset, length = self.qp.next_packet(now)
        self.board.next_psn += 1
        return Sent(self.board.next_psn - 1, write, offset, length, ev)

    def _transmit(self, sent: Sent, now: float) -> None:
        """Every packet names its own place in memory, so the responder can take them in any order (6.2.2.2)."""
        write, offset, length = sent.write, sent.offset, sent.length
        immediate = write.immediate if offset + length == write.size else None
        headers = wire.pack_write(
            write.msn, write.rqmsn, write.address + offset, write.key, write.size, immediate
        )
        sent.size = wire.nominal_bytes(len(headers), length)
        self.inflight += sent.size

        ack_request, resent = self._wants_sack(sent.ev, now), sent.resends > 0
        frame = self.peer.route(sent.ev.number).frame(
            self._resend_dscp if resent else self._dscp,
            write_opcode(write, offset, length),
            self.qp.remote.qpn,
            wire.bth_flags(ack_request, resent),
            sent.psn,
            headers,
            write.source.read(write.offset + offset, length),
        )
        sent.sent_at = self.nic.send(sent.ev.plane, frame, now)
        sent.brings_sack = self._will_bring_sack(ack_request or resent, now)
        self.board.launch(sent)

    def _wants_sack(self, ev: Ev, now: float) -> bool:
        """The responder waits for several packets before a SACK. Ask, if they would be long in coming (7.5.2)."""
        return (
            self.cc.cwnd < self._sack_bytes
            or not self.may_send()
            or ev.is_throttled
            or self.pacer.backoff_s > 0
            or (self._unreported > 0 and now - self._unreported_since > self.timing.answer_s)
        )

    def _will_bring_sack(self, asks_for_one: bool, now: float) -> bool:
        """Count packets as the responder will, to know when an answer is owed."""
        if not self._unreported:
            self._unreported_since = now
        self._unreported = 0 if asks_for_one else (self._unreported + 1) % self.peer.sack_every
        return self._unreported == 0

    def _after_sending(self, sent: Sent, now: float) -> None:
        """Tell the parts that keep count. After a write's last packet, resend what a slow path would keep waiting."""
        qp, board, throttle = self.qp, self.board, self.throttle
        has_more = bool(qp.send_queue.unsent)
        self.pacer.on_send(now, FEW_PACKETS if has_more else len(board.flying) + len(board.to_resend))
        if throttle and sent.ev.is_throttled:
            throttle.settle(sent.ev, now)
        self.watchdog.on_send(sent)
        qp.count_sent(now)
        if throttle and not sent.resends and not has_more:
            for slow in [each for each in board.flying.values() if throttle.would_hold_up_the_end(each)]:
                self.write_off(slow, now)

    def send_probe(self, ev: Ev, probe_id: int, now: float) -> float:
        """It goes in the data class, so that it meets what data would, and never overtakes it (7.4.6)."""
        qp = self.qp
        header = ProbeHeader.pack(probe_id, qp.local.qpn, qp.remote.qpn)
        frame = self.peer.route(ev.number).frame(self._dscp, wire.PROBE, qp.remote.qpn, 0, 0, header)
        qp.stats.probes += 1
        return self.nic.send(ev.plane, frame, now)

    # SACKs

    def on_sack(self, packet: Packet, now: float) -> None:
        """A SACK tells of packets that arrived, of the path that one of them took, and of congestion (7.4.4)."""
        sack = SackHeader(packet, near=self.board.acked.cack)
        delivered = self.board.acknowledge(sack)
        self.watchdog.on_answer(now)
        timed = self._on_deliveries(delivered, sack, now)
        if sack.probe_id is not None:
            self._on_probe_reply(sack.probe_id, sack.mark, now)
        self._obey_mark(sack, now)
        self._update_window(sack, timed, now)
        if sack.is_probe_reply or self.losses.is_due(now):
            self.paths.end_skips(now)
            self.losses.look(now)
        self.nic.wake(self)

    def _on_deliveries(self, delivered: list[Sent], sack: SackHeader, now: float) -> Sent | None:
        """Returns the one of them whose round trip this SACK measures, if any."""
        if not delivered:
            return None
        timed = None
        for sent in delivered:
            if sent.sent_at > now:  # its port's rate changed, and it left sooner than we reckoned
                sent.sent_at = now - sent.ev.path.rtt_s
            if self._measure_round_trip(sent, sack, now):
                timed = sent
            if sent.written_off:
                self.inflight += sent.size  # it was only late, and rcvd_bytes is about to count it
            else:
                self._credit_path(sent, sack if sent is timed else None, now)

        self.watchdog.on_progress(now)
        if self.pacer.level:
            prompt = timed is not None and self.stopwatch.delay_s(timed, now) < self.timing.queue_s / 2
            self.pacer.on_delivery(len(delivered), prompt)
        return timed

    def _measure_round_trip(self, sent: Sent, sack: SackHeader, now: float) -> bool:
        """Whether the SACK measures this packet's round trip. It must answer its latest copy (8.4)."""
        is_trigger = sent.psn == sack.trigger
        if is_trigger and not sent.written_off and sent.is_latest_copy(sack.ev, sack.resent):
            sent.lag_s = self.stopwatch.measure(sent.ev, sent.sent_at, now)
            return True
        if not sent.resends and not sent.written_off:  # otherwise we cannot tell which copy arrived
            self.board.delivered(sent.ev, sent.sent_at)
        if is_trigger and not sack.resent:  # we gave its first copy up too soon
            first_ev, first_sent_at = sent.first_copy or (sent.ev, sent.sent_at)
            if sack.ev == first_ev.number:
                first_ev.lag_s = self.stopwatch.measure(first_ev, first_sent_at, now)
        return False

    def _credit_path(self, sent: Sent, its_sack: SackHeader | None, now: float) -> None:
        if sent.lag_s > 0:
            self.losses.on_straggler(sent, now)
        if (
            self.throttle
            and (sent.lag_s > 0 or sent.ev.is_throttled)
            and self.throttle.on_delivery(sent, now)
        ):
            self.nic.offer_again(self)
        if self._wants_feedback:
            feedback = _DELIVERED
            if its_sack:
                outcome = Outcome.MARKED if its_sack.mark is SKIP_ONCE else Outcome.DELIVERED
                feedback = Feedback(outcome, now - sent.sent_at, its_sack.timestamp)
            self.policy.feedback(sent.ev, feedback, now)

    def _on_probe_reply(self, probe_id: int, mark: Mark, now: float) -> None:
        """A path that answers its probes comes back into use (9.3.1)."""
        probe = self.watchdog.take_probe(probe_id)
        if probe is None:
            return
        ev, sent_at = probe
        if mark is not ALWAYS_SKIP:
            self.paths.on_probe_reply(ev, self.watchdog.has_stalled(now), now)
        if mark is SKIP_ONCE:  # it may have been trimmed
            self.stopwatch.note_congested(ev, now)
        elif (
            ev not in self.paths.bad
        ):  # or packets on a slow path would seem lost, with no quicker one to take
            self.stopwatch.measure(ev, min(sent_at, now), now, is_probe=True)
            if now > self.blame.queues_until:
                self.pacer.on_delivery(1, prompt=True)

    def _obey_mark(self, sack: SackHeader, now: float) -> None:
        """Rest a path that is congested, and leave one that the responder calls bad (9.3.1)."""
        if sack.mark is NO_MARK or sack.ev >= len(self.paths.evs):
            return
        if sack.mark is SKIP_ONCE:
            self.qp.stats.marks += 1
            self.paths.skip(self.paths.evs[sack.ev], now)
        elif sack.mark is ALWAYS_SKIP:
            self.paths.evict(self.paths.evs[sack.ev], "responder", now)

    def _update_window(self, sack: SackHeader, timed: Sent | None, now: float) -> None:
        """The responder's count of bytes clocks the window (8.3.1)."""
        new_bytes = sack.rcvd_bytes(near=self._rcvd_bytes) - self._rcvd_bytes
        if new_bytes < 0:  # SACKs take many paths too, and this one has been overtaken (8.4)
            new_bytes = 0
        else:
            self._rcvd_bytes += new_bytes
            self.board.note_newest(sack)
        self.inflight = self.inflight - new_bytes if self.board.flying else 0

        marked = sack.mark is SKIP_ONCE
        ack = Ack(new_bytes, self.inflight, marked, None, None, sack.rcv_cwnd_pen, sack.restore_cwnd)
        if timed:
            ack.delay_s, ack.ev, ack.echo = self.stopwatch.delay_s(timed, now), timed.ev, sack.timestamp
        self.cc.on_ack(ack, now)

    # NACKs and ACKs

    def on_nack(self, packet: Packet, now: float) -> None:
        """A packet arrived but was not taken, so send it again (7.4.4)."""
        nack = NackHeader(packet, near=self.board.acked.cack)
        if nack.reason == wire.NACK_UNEXPECTED_EVENT:
            self.qp.fail(f"{self.qp.remote.host} reported an unexpected event", now)
            return
        sent = self.board.flying.get(nack.psn)
        if sent is None or not sent.is_latest_copy(nack.ev, nack.resent):
            return
        self.watchdog.on_answer(now)
        self.write_off(sent, now)
        if nack.reason in (wire.NACK_TRIMMED, wire.NACK_TRIMMED_LASTHOP):
            self._on_trim(sent, nack.reason == wire.NACK_TRIMMED_LASTHOP, now)
        else:
            error = f"{self.qp.remote.host} kept refusing packets (NACK {nack.reason:#04x})"
            self.watchdog.count_retry(error, now)

    def _on_trim(self, sent: Sent, last_hop: bool, now: float) -> None:
        """A trim shows that the path works, so it is never evicted for one (9.3.1)."""
        board = self.board
        self.qp.stats.trims += 1
        self.watchdog.on_progress(now)
        wait_s = self.stopwatch.measure_trim(sent, now)
        self.pacer.on_trim(
            sent.resends > 0, wait_s / (len(board.flying) + len(board.to_resend)), len(board.flying)
        )
        if not last_hop:  # all paths of a plane share the last hop, so no other would be better
            self.paths.skip(sent.ev, now)
        self.cc.on_trim(sent.size, last_hop, self.inflight, sent.ev, now)
        self.policy.feedback(sent.ev, _TRIMMED_LAST_HOP if last_hop else _TRIMMED, now)
        self.watchdog.on_trim(now)

    def on_ack(self, packet: Packet, now: float) -> None:
        """A SACK says that packets arrived. Only this says that a message was executed (7.2.1)."""
        ack = AckHeader(packet)
        for completion in self.qp.send_queue.complete(ack.msn):
            self.watchdog.on_progress(now)
            self.qp.on_completion(completion, now)
        if ack.syndrome != wire.SYNDROME_ACK:
            cause = NAK_CAUSES.get(ack.syndrome, f"NAK {ack.syndrome:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now, ack.syndrome)
        self.nic.wake(self)

    # Giving packets up

    def set_plane(self, plane: int, up: bool, now: float) -> None:
        """A port at either end has changed (7.4.8)."""
        self.paths.set_plane(plane, up, now)
        if not self.peer.port_is_up(plane):  # what left by our own port before it went dark may yet arrive
            for sent in [sent for sent in self.board.flying.values() if sent.ev.plane == plane]:
                self.write_off(sent, now)
        self.nic.offer_again(self)

    def write_off(self, sent: Sent, now: float = 0.0) -> None:
        """It no longer counts as in flight, and waits to be resent."""
        self.board.write_off(sent)
        self.inflight = self.inflight - sent.size if self.board.flying else 0
        if self.throttle and sent.ev.is_throttled:
            self.throttle.settle(sent.ev, now)
        self.nic.offer_again(self)

    def lose(self, sent: Sent, certain: bool, now: float, blame_path: bool = True) -> None:
        """It vanished without a NACK. That shrinks the window (8.5), and may cost its path its place (9.3.1)."""
        self.write_off(sent, now)
        self.qp.stats.losses += 1
        sent.ev.losses += 1
        if blame_path:
            self.blame.on_loss(sent, certain, now)
        self.cc.on_loss(sent.size, sent.ev, now)
        self.policy.feedback(sent.ev, Feedback(Outcome.LOST), now)
