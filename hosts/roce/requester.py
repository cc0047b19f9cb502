"""The sending side of one RC QP: one path, one rate, and go-back-N.

PSNs here count on past 2**24; only the wire wraps.
"""

from collections import deque
from math import ceil, inf
from typing import TYPE_CHECKING, NamedTuple

from mrclab.hosts import wire
from mrclab.hosts.rivals import out_of_step
from mrclab.hosts.roce import packets
from mrclab.hosts.roce.dcqcn import Dcqcn
from mrclab.hosts.roce.port import Port
from mrclab.hosts.verbs import Write
from mrclab.inputs.units import format_time
from mrclab.results.events import TimedOut

if TYPE_CHECKING:
    from mrclab.hosts.roce.queuepair import RoceQueuePair

MIN_RETRIES = 7
LAST_RETRIES = 5  # each waits twice as long as the one before: the path may be only slow or crowded
NAK_CAUSES = {
    packets.NAK_NOT_READY: "no receive was posted for the immediate value",
    wire.NAK_INVALID_REQUEST: "the request was invalid",
    wire.NAK_REMOTE_ACCESS: "the key is wrong, or the address is outside the registered memory",
}


class Message(NamedTuple):
    """This QP's stripe of a write."""

    write: Write
    offset: int
    size: int
    first_psn: int
    last_psn: int


class Requester:
    def __init__(self, qp: "RoceQueuePair", index: int, port: Port) -> None:
        self.qp = qp
        self.nic = nic = qp.nic
        self.limits = qp.limits
        self.home = self.port = port
        line_bps, rtt_s = nic.fabric.host_link(nic.name, port.plane).rate_bps, qp.timer.rtt_s
        self.dcqcn = Dcqcn(line_bps, rtt_s, qp.settings.constants(line_bps, rtt_s))
        self.messages: deque[Message] = deque()  # not yet acknowledged
        self.unsent = 0  # how many of them have packets that have never left
        self.packets = self.losses = 0

        # _unacked <= _next <= _fresh <= _end
        self._unacked = self._next = qp.local.first_psn  # the oldest not acknowledged; the next to send
        self._fresh = self._end = self._next  # the first never sent; the first not yet posted
        self._current = 0  # the index of the message that holds _next
        self._window = self.limits.window
        self._mtu, self._dscp = nic.fabric.topology.mtu, nic.fabric.topology.dscp.no_trim
        self._remote_qpn = packets.rc_qpn(qp.remote.qpn, index)
        self.entropy = nic.rng.randrange(1, 2**16)  # fixed for life, so ECMP gives it one path
        self._route = qp.route(port.plane, self.entropy)
        self._sent_at: list[float] = []  # when each packet from _unacked to _fresh last left
        self._asked = self._next - 1  # the last packet that asked for an ACK
        self._unasked = 0  # packets since the last that asked for an ACK
        self._asked_at = self._paced_from = self._wake_at = -inf
        self._paced_bits = 0
        self._retries = 0
        self._backoff = 1.0  # what the wait for the next retry is multiplied by
        self._progress_at = self._timer_from = 0.0
        self._timing = False

    def post(self, write: Write, offset: int, size: int, now: float) -> None:
        if not self.messages:
            self._progress_at = self._timer_from = now
        first, self._end = self._end, self._end + max(-(-size // self._mtu), 1)
        self.messages.append(Message(write, offset, size, first, self._end - 1))
        self.unsent += 1
        if not self._timing:
            self._check_timer(now)
        self._wake(now)

    def move_to(self, port: Port, now: float) -> None:
        if port is not self.port:
            self.port.leave(self._send)
            self.port = port
            self._route = self.qp.route(port.plane, self.entropy)
            self._wake(now)

    # Sending

    def _wake(self, now: float) -> None:
        if self._next < self._end and now >= self._wake_at:
            self.port.wake(self._send)

    def _send(self, now: float) -> bool:
        qp, psn, dcqcn = self.qp, self._next, self.dcqcn
        if psn == self._end or psn - self._unacked >= self._window or qp.stopped:
            return False
        limited = dcqcn.rate_bps < dcqcn.line_bps
        if limited and not self._is_due(now):
            return False

        write, start, size, first_psn, last_psn = self.messages[self._current]
        offset = (psn - first_psn) * self._mtu
        # Only the first packet says where the data goes, so the rest are of no use out of order.
        headers = b"" if offset else wire.RETH.pack(write.address + start, write.key, size)
        if psn < last_psn:
            opcode, length = packets.WRITE_MIDDLE if offset else packets.WRITE_FIRST, self._mtu
        else:
            opcode, length = packets.WRITE_LAST if offset else packets.WRITE_ONLY, size - offset
            if write.immediate is not None:
                opcode += 1
                headers += wire.WORD.pack(write.immediate)
            self._current += 1

        flags = 0
        self._next = psn + 1
        self._unasked += 1
        if (
            self._unasked >= self.limits.ack_every
            or psn == last_psn
            or self._next - self._unacked == self._window
            or now - self._asked_at > qp.timer.rtt_s
        ):
            if self._asked < self._unacked:  # until now, no ACK was due
                self._timer_from = now
            flags, self._unasked, self._asked, self._asked_at = wire.ACK_REQUEST, 0, psn, now
        payload = write.source.read(write.offset + start + offset, length)
        frame = self._route.frame(self._dscp, opcode, self._remote_qpn, flags, psn, headers, payload)
        leaves_at = self.nic.send(self.port.plane, frame, now)

        if limited:
            self._paced_bits = 8 * len(frame)
            dcqcn.on_sent(len(frame))
        self.packets += 1
        qp.count_sent(now)
        if psn < self._fresh:
            qp.stats.retransmits += 1
            self._sent_at[psn - self._unacked] = leaves_at
        else:
            self._sent_at.append(leaves_at)
            self._fresh = psn + 1
            if psn == last_psn:
                self.unsent -= 1
                qp.on_stripe_sent(now)
        return True

    def _is_due(self, now: float) -> bool:
        """The rate limiter: take this packet's turn, or else wake up for it."""
        dcqcn = self.dcqcn
        dcqcn.advance(now)
        due = self._paced_from + self._paced_bits / dcqcn.rate_bps
        if due <= now:
            self._paced_from = max(due, now - self.nic.lead_s)  # a short wait for the port is made up
            return True
        if now >= self._wake_at:
            self._wake_at = min(due, dcqcn.timer_at)
            self.nic.call_at(self._wake_at, self._wake)
        return False

    # Feedback

    def on_cnp(self, now: float) -> None:
        self.qp.stats.marks += 1
        self._timer_from = now  # our packets are arriving, behind a queue
        if self.qp.settings.dcqcn:
            self.dcqcn.on_cnp(now)

    def on_ack(self, packet: wire.Packet, now: float) -> None:
        """An ACK names the last packet executed, and a NAK the first that was not."""
        syndrome = wire.AckHeader(packet).syndrome
        is_ack = syndrome <= wire.SYNDROME_ACK
        expected = self._unacked + wire.psn_distance(packet.psn, self._unacked) + is_ack
        if expected > self._fresh:
            raise wire.Malformed("acknowledges_unsent")
        if expected < self._unacked:
            return
        self._measure(expected, is_ack, now)
        self._timer_from = now  # even the ACK of a copy shows that the path is moving
        if expected > self._unacked:
            self._acknowledge(expected, now)
        if syndrome == packets.NAK_SEQUENCE:
            self._go_back()
        elif not is_ack:
            kind = packets.NAK_NOT_READY if wire.is_not_ready(syndrome) else syndrome
            cause = NAK_CAUSES.get(kind, f"NAK {syndrome:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now, kind)
        self._wake(now)

    def _measure(self, expected: int, is_ack: bool, now: float) -> None:
        timer = self.qp.timer
        if self._retries:  # a prompt ACK answers the retry, and a late one something older
            is_prompt = now - self._asked_at < 2 * timer.rtt_s
            timer.measure(now - (self._asked_at if is_prompt else self._progress_at), now)
        elif is_ack and expected > self._unacked:
            timer.measure(now - self._sent_at[expected - 1 - self._unacked], now)
        elif not is_ack and self._sent_at:  # a NAK may answer any later packet, even the newest
            timer.measure(now - max(self._sent_at), now)

    def _acknowledge(self, expected: int, now: float) -> None:
        del self._sent_at[: expected - self._unacked]
        self._unacked = expected
        self._next = max(self._next, expected)
        self._progress_at = now
        self._retries = 0
        self._window = self.limits.window
        messages, done = self.messages, []
        while messages and messages[0].last_psn < expected:
            done.append(messages.popleft().write)
        if done:
            self._current = max(self._current - len(done), 0)
            self.qp.on_stripes_done(done, now)

    def _go_back(self) -> None:
        """The responder throws away all that follows a gap, so all of it must be sent again."""
        self._next, self._current = self._unacked, 0
        self._asked = self._unacked - 1
        self.losses += 1
        self.qp.stats.losses += 1

    # The timer

    def _check_timer(self, now: float) -> None:
        self._timing = bool(self.messages) and not self.qp.stopped
        if not self._timing:
            return
        timer = self.qp.timer
        port = self.port
        is_stuck = now < port.paused_until and now - port.paused_since > self.limits.patience_s
        if not is_stuck:  # a pause says that the fabric is full, and has lost nothing
            self._timer_from = max(self._timer_from, min(port.paused_until, now))
        if now >= self._due_at():
            self._timer_from = now
            # Waiting for its turn or its rate is no loss. Waiting for a dead port is.
            if self._asked >= self._unacked or is_stuck or not self.nic.is_up(port.plane):
                self._time_out(now)
        # An ACK can bring the deadline forward, so look again within the least timeout.
        self.nic.call_at(min(self._due_at(), now + timer.least_s), self._check_timer)

    def _due_at(self) -> float:
        timer, since = self.qp.timer, self._timer_from
        return since + (timer.retry_s() * self._backoff if self._retries else timer.timeout_s(since))

    def _next_backoff(self) -> float:
        settings = self.qp.settings
        if settings.ack_timeout or self._retries <= MIN_RETRIES:
            return 1.0
        doublings = 0
        if settings.retry_limit is None:
            doublings = max(self._retries + LAST_RETRIES - self._retry_limit(), 0)
        return out_of_step(self.nic) * (1 << doublings)

    def _retry_limit(self) -> int:
        if self.qp.settings.retry_limit is not None:
            return self.qp.settings.retry_limit
        return max(ceil(self.limits.patience_s / self.qp.timer.least_s), MIN_RETRIES) + LAST_RETRIES

    def _time_out(self, now: float) -> None:
        qp = self.qp
        qp.stats.timeouts += 1
        self.nic.record(TimedOut(now, self.nic.name, qp.flow))
        if self._retries == self._retry_limit():
            silence = format_time(now - self._progress_at)
            is_paused = now < self.port.paused_until
            cause = "PFC keeps that port paused" if is_paused else "a RoCE QP cannot choose another path"
            qp.fail(
                f"retry limit exceeded: {qp.remote.host} acknowledged nothing on plane {self.port.plane} "
                f"for {silence}, and {cause}",
                now,
            )
            return
        self._retries += 1
        self._backoff = self._next_backoff()
        self._go_back()
        self._window = 1  # until it is answered: the path may be dead, or its queue only long
        self._wake(now)
