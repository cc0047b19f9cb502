"""A congestion controller: add a packet per round trip, and halve on a trim."""

from mrclab.hosts.congestion import Ack, CongestionController
from mrclab.hosts.ev import Ev


class Aimd(CongestionController):
    halved_at = float("-inf")

    def on_ack(self, ack: Ack, now: float) -> None:
        self.cwnd = min(self.cwnd + self.context.packet_bytes * ack.bytes / self.cwnd, 1.5 * self.bdp)

    def on_trim(self, size: int, last_hop: bool, inflight: int, ev: Ev, now: float) -> None:
        if now - self.halved_at > self.context.base_rtt_s:
            self.halved_at = now
            self.cwnd = max(self.cwnd / 2, self.context.packet_bytes)
            self.context.record("cwnd_after_trim", self.cwnd, now)
