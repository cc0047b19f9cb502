"""The sending side of one RC QP: one path, one rate, and go-back-N.

PSNs here count on past 2**24; only the wire wraps.
"""

from collections import deque
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from mrclab.hosts import wire
from mrclab.hosts.roce import packets
from mrclab.hosts.roce.dcqcn import Dcqcn
from mrclab.hosts.roce.port import Port
from mrclab.hosts.verbs import Write
from mrclab.model.units import format_time

if TYPE_CHECKING:
    from mrclab.hosts.roce.connection import Connection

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
    def __init__(self, qp: "Connection", index: int, port: Port) -> None:
        self.qp = qp
        self.nic = nic = qp.nic
        self.limits = qp.limits
        self.home = self.port = port
        self.dcqcn = Dcqcn(nic.fabric.topology.link_rate, nic.base_rtt_s)
        self.messages: deque[Message] = deque()  # not yet acknowledged
        self.unsent = 0  # how many of them have packets that have never left
        self.packets = self.losses = 0

        # _unacked <= _next <= _fresh <= _end
        self._unacked = self._next = qp.local.first_psn  # the oldest not acknowledged; the next to send
        self._fresh = self._end = self._next  # the first never sent; the first not yet posted
        self._current = 0  # the index of the message that holds _next
        self._window = self.limits.window
        self._mtu = nic.fabric.topology.mtu
        self._remote_qpn = packets.rc_qpn(qp.remote.qpn, index)
        self._entropy = nic.rng.randrange(1, 2**16)  # fixed for life, so ECMP gives it one path
        self._route = qp.route(port.plane, self._entropy)
        self._unasked = 0  # packets since the last that asked for an ACK
        self._asked_at = self._paced_from = self._wake_at = -inf
        self._paced_bits = 0
        self._retries = 0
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
            self._route = self.qp.route(port.plane, self._entropy)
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
            or now - self._asked_at > self.nic.base_rtt_s
        ):
            flags, self._unasked, self._asked_at = wire.ACK_REQUEST, 0, now
        payload = write.source.read(write.offset + start + offset, length)
        frame = self._route.frame(wire.DSCP_NO_TRIM, opcode, self._remote_qpn, flags, psn, headers, payload)
        self.nic.send(self.port.plane, frame, now)

        if psn == self._unacked:
            self._timer_from = now
        if limited:
            self._paced_bits = 8 * len(frame)
            dcqcn.on_sent(len(frame))
        self.packets += 1
        qp.stats.packets += 1
        if not qp.sampling:
            qp.start_sampling(now)
        if psn < self._fresh:
            qp.stats.retransmits += 1
        else:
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
        if self.qp.settings.dcqcn:
            self.dcqcn.on_cnp(now)

    def on_ack(self, packet: wire.Packet, now: float) -> None:
        """An ACK names the last packet executed, and a NAK the first that was not."""
        syndrome = packet.header(wire.WORD)[0] >> 24
        is_ack = syndrome <= wire.SYNDROME_ACK
        expected = self._unacked + wire.psn_distance(packet.psn, self._unacked) + is_ack
        if expected > self._fresh:
            raise wire.Malformed("acknowledges_unsent")
        if expected < self._unacked:
            return
        if expected > self._unacked:
            self._acknowledge(expected, now)
        if syndrome == packets.NAK_SEQUENCE:
            self._go_back()
        elif not is_ack:
            kind = packets.NAK_NOT_READY if syndrome & 0x60 == packets.NAK_NOT_READY else syndrome
            cause = NAK_CAUSES.get(kind, f"NAK {syndrome:#04x}")
            self.qp.fail(f"{self.qp.remote.host} refused the write: {cause}", now)
        self._wake(now)

    def _acknowledge(self, expected: int, now: float) -> None:
        self._unacked = expected
        self._next = max(self._next, expected)
        self._progress_at = self._timer_from = now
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
        self.losses += 1
        self.qp.stats.losses += 1

    # The timer

    def _check_timer(self, now: float) -> None:
        self._timing = bool(self.messages) and not self.qp.stopped
        if not self._timing:
            return
        if now >= self._timer_from + self.limits.timeout_s:
            self._timer_from = now
            # Waiting for its turn or its rate is no loss. Waiting for a dead port is.
            if self._next > self._unacked or not self.nic.is_up(self.port.plane):
                self._time_out(now)
        self.nic.call_at(self._timer_from + self.limits.timeout_s, self._check_timer)

    def _time_out(self, now: float) -> None:
        qp = self.qp
        qp.stats.timeouts += 1
        self.nic.log(now, "timeout", flow=qp.flow)
        if self._retries == self.limits.retries:
            silence = format_time(now - self._progress_at)
            qp.fail(
                f"retry limit exceeded: {qp.remote.host} acknowledged nothing on plane {self.port.plane} "
                f"for {silence}, and a RoCE QP cannot choose another path",
                now,
            )
            return
        self._retries += 1
        self._go_back()
        self._window = 1  # until it is answered: the path may be dead, or its queue only long
        self._wake(now)
