"""A simple congestion controller: additive increase, multiplicative decrease."""

from math import inf

from mrclab.hosts.congestion.base import Ack, CongestionController
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev


class Aimd(CongestionController):
    """The window grows by a packet each round trip, and halves when there is a queue."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.packet_bytes = context.packet_bytes
        self.most_bytes = self.cwnd = max(1.5 * self.bdp, self.packet_bytes)
        self.base_rtt_s = context.base_rtt_s
        self.target_s = context.base_rtt_s / 2  # of waiting in queues
        self.halved_at = -inf

    def on_ack(self, ack: Ack, now: float) -> None:
        # <lab 8: ack>
        is_late = ack.delay_s is not None and ack.delay_s > self.target_s
        if ack.marked or is_late:
            self.halve(now)
        else:
            self.cwnd = min(self.cwnd + self.packet_bytes * ack.bytes / self.cwnd, self.most_bytes)
        # </lab>

    def on_trim(self, size: int, last_hop: bool, inflight: int, ev: Ev, now: float) -> None:
        self.halve(now)

    def on_loss(self, size: int, ev: Ev, now: float) -> None:
        self.halve(now)

    def halve(self, now: float) -> None:
        """One queue sends many signals, and the last halving takes a round trip to show."""
        # <lab 8: halve>
        if now - self.halved_at >= self.base_rtt_s:
            self.halved_at = now
            self.cwnd = max(self.cwnd / 2, self.packet_bytes)
        # </lab>
