"""The baseline congestion control: one AIMD window for the connection (QWND), shared out among its flows."""

from collections.abc import Callable
from math import ceil

from mrclab.hosts.metaroce.packets import SACK_BITS
from mrclab.hosts.metaroce.sequence import MetaRoceFlow
from mrclab.hosts.metaroce.settings import Tuning

MAX_FLOW_WINDOW = SACK_BITS // 2  # repairing a loss spans two windows, and a SACK must cover both
FLOW_FLOOR = 2


class Window:
    def __init__(self, tuning: Tuning, rtt_s: float, spare_flow: Callable[[], MetaRoceFlow | None]) -> None:
        self.tuning = tuning
        self.packets = 0  # QWND: always the sum of the flows' windows
        self.rtt_s = rtt_s  # smoothed over all flows
        self.fast_start = True  # the window grows with each packet sent, until the first news returns
        self.limit = 1  # QWND_max
        self.max_flows = tuning.flows  # or fewer, if the peer says so
        self._spare_flow = spare_flow
        self._credit = 0.0  # the fraction of a packet, and growth that no flow has claimed yet
        self._active = 0
        self._newcomer: MetaRoceFlow | None = None
        self.set_limit(tuning.rate_bps)

    def set_limit(self, rate_bps: float) -> None:
        tuning = self.tuning
        bits = tuning.gamma * rate_bps * (self.rtt_s + tuning.omega_s)
        self.limit = ceil(bits / tuning.packet_bits) or 1

    def grow(self, flow: MetaRoceFlow) -> None:
        self._active += not flow.window
        flow.window += 1
        self.packets += 1

    def on_ack(
        self, flow: MetaRoceFlow, acked: int, marks: int, was_full: bool, rtt_s: float
    ) -> MetaRoceFlow | None:
        """Returns the flow that gained a packet of window, if one did."""
        gainer = None
        if self.packets > self.limit:
            # Marks are ignored here: the receiver has already said how far to come down.
            if flow.window > FLOW_FLOOR or self.packets <= flow.id * FLOW_FLOOR:
                self._credit = min(self._credit, 0.5) - (
                    acked if self.packets > 2 * self.limit else acked / 2
                )
                while self._credit < 0:
                    self._shrink(flow)
                    self._credit += 1
        elif marks:
            self.on_congestion(flow, marks, self.tuning.settings.beta)
        elif was_full and self.packets < self.limit:
            epsilon = self.tuning.epsilon
            self._credit += acked * min(epsilon / self.packets, 1)
            if self._credit >= 1:
                gainer = self._claimant(flow, rtt_s)
                if gainer:
                    self._credit -= 1
                    self.grow(gainer)
                self._credit = min(self._credit, self.packets)
        self.rtt_s += (rtt_s - self.rtt_s) / 16
        return gainer

    def on_congestion(self, flow: MetaRoceFlow, packets: int, cost: float) -> None:
        """The flow gives up a whole packet for each. All but `cost` of it goes to flows that do better."""
        self.fast_start = False
        if flow is self._newcomer:
            self._newcomer = None
        for _ in range(packets):
            if self._shrink(flow):
                self._credit += 1 - cost

    def hand_over(self, flow: MetaRoceFlow, heir: MetaRoceFlow) -> None:
        """The flow is closed, and another takes as much of its window as it can hold."""
        if flow is self._newcomer:
            self._newcomer = None
        while flow.window:
            if heir.window < MAX_FLOW_WINDOW:
                self.grow(heir)
            self._shrink(flow)

    def _shrink(self, flow: MetaRoceFlow) -> bool:
        if not flow.window or self.packets == 1:
            return False
        flow.window -= 1
        self.packets -= 1
        self._active -= not flow.window
        return True

    def _claimant(self, flow: MetaRoceFlow, rtt_s: float) -> MetaRoceFlow | None:
        tuning = self.tuning
        if self._newcomer is None or self._newcomer.window >= tuning.flow_window:
            wanted = self._active < tuning.planes or tuning.flow_window * (self._active + 1) < self.packets
            self._newcomer = self._spare_flow() if wanted and self._active < self.max_flows else None
        if self._newcomer:
            return self._newcomer
        # A slower path than most leaves the gain to another, unless none has wanted it.
        slow = rtt_s > self.rtt_s and self._credit < 2
        return None if slow or flow.window >= MAX_FLOW_WINDOW else flow
