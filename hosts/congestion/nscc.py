"""NSCC, the congestion control that MRC takes from Ultra Ethernet: one window, steered by delay and ECN.

             delay below target          delay at or above it
no mark      grow, faster if lower       grow by a fixed step, toward fairness
mark         hold: the path changes      shrink in proportion to the excess
"""

from collections.abc import Mapping
from math import inf
from typing import Any, ClassVar

from mrclab.hosts.congestion.base import Ack, CongestionController
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev

# The published constants are for 100 Gb/s and 12 microseconds, with 4 KiB packets.
REFERENCE_BDP_PACKETS = 150_000 / 4096
REFERENCE_RTT_S = 12e-6

GAMMA = 0.8
MAX_DECREASE = 0.5
DELAY_WEIGHT = 0.0125
ADJUST_PACKETS = 8
QUICK_ADAPT_GATE = 8  # it fires only when less than this fraction of the largest window got through
# As published it may drop to one packet, and a sender whose whole burst was trimmed ends long after the rest.
QUICK_ADAPT_FLOOR = 40  # it leaves at least this fraction of the largest window


class Nscc(CongestionController):
    defaults: ClassVar[Mapping[str, Any]] = {"window_bdp": 1.5}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.mtu = mtu = context.packet_bytes
        self.base_rtt_s = rtt_s = context.base_rtt_s
        self.cwnd = self.max_wnd = max(context.params["window_bdp"] * self.bdp, mtu)
        self.target_s = 0.75 * rtt_s if context.trimming else rtt_s

        # A slower fabric is the reference one in slow motion, so its time scale stretches with it.
        time_scale_s = max(REFERENCE_RTT_S, rtt_s)
        a = self.bdp / mtu / REFERENCE_BDP_PACKETS
        b = self.target_s / time_scale_s
        self.alpha = 4 * a * b * mtu / self.target_s
        self.fair_step = 5 * mtu * a
        self.eta = 0.15 * mtu * a
        self.fast_gain = 0.25 * a
        self.near_zero_s = time_scale_s / 12
        self.quick_adapt_delay_s = inf if context.trimming else 4 * self.target_s

        self.average_delay_s = 0.0
        self.increase = 0.0  # waits here, and is divided by cwnd when applied
        self.received = 0
        self.adjusted_at = self.decreased_at = -inf
        self.calm_bytes = 0  # in a row, with near-zero delay
        self.fast_increase = False  # once begun, it lasts until the delay rises
        self.saved_cwnd: float | None = None

        self.epoch_ends_at: float | None = None
        self.achieved = 0
        self.trimmed = False
        self.ignored = self.to_ignore = 0

    def on_ack(self, ack: Ack, now: float) -> None:
        size, delay_s = ack.bytes, ack.delay_s
        self.received += size
        self.achieved += size
        self.ignored += size
        if ack.penalty:
            self.saved_cwnd = self.saved_cwnd or self.cwnd
            self._set(min(self.cwnd, ack.inflight) - size * ack.penalty / 128)
        elif ack.restore and self.saved_cwnd:
            self.cwnd, self.saved_cwnd = self.saved_cwnd, None
        if delay_s is None:
            return
        self.average_delay_s += DELAY_WEIGHT * (delay_s - self.average_delay_s)
        if self._quick_adapt(ack.marked, delay_s, ack.inflight, now):
            return

        if ack.marked:
            if delay_s >= self.target_s:
                self._decrease(now)
        elif not ack.penalty:
            self._increase(size, delay_s)

        period_over = now - self.adjusted_at >= self.base_rtt_s
        if period_over or self.received > ADJUST_PACKETS * self.mtu:
            self._set(
                self.cwnd + self.increase / self.cwnd + (self.eta if period_over and not ack.penalty else 0)
            )
            self.increase = self.received = 0
            if period_over:
                self.adjusted_at = now

    def _increase(self, size: int, delay_s: float) -> None:
        calm = delay_s < self.near_zero_s
        self.calm_bytes = self.calm_bytes + size if calm else 0
        self.fast_increase = calm and (self.fast_increase or self.calm_bytes > self.cwnd)
        proportional = self.alpha * size * (self.target_s - delay_s)
        if calm and self.cwnd < self.bdp / 2:
            # As published, a window of a few packets takes many round trips to fill an empty path.
            self._set(self.cwnd + max(size * max(self.fast_gain, 1), proportional / self.cwnd))
        elif self.fast_increase:
            self._set(self.cwnd + size * self.fast_gain)
        elif delay_s < self.target_s:
            self.increase += proportional
        else:
            self.increase += self.fair_step * size

    def _decrease(self, now: float) -> None:
        self.calm_bytes, self.fast_increase = 0, False
        average_s = self.average_delay_s
        if average_s > self.target_s and now - self.decreased_at >= self.base_rtt_s:
            self.decreased_at = now
            self._set(self.cwnd * max(1 - GAMMA * (average_s - self.target_s) / average_s, MAX_DECREASE))

    def _quick_adapt(self, marked: bool, delay_s: float, inflight: int, now: float) -> bool:
        """Under heavy congestion, drop the window straight to what really got through. True if handled."""
        handled = marked and self.ignored < self.to_ignore  # about packets sent before the last drop
        if not handled and (self.epoch_ends_at is None or now >= self.epoch_ends_at):
            heavy = self.trimmed or delay_s > self.quick_adapt_delay_s
            if self.epoch_ends_at is not None and heavy and self.achieved < self.max_wnd / QUICK_ADAPT_GATE:
                self._set(max(self.achieved, self.max_wnd / QUICK_ADAPT_FLOOR))
                self.to_ignore, self.ignored, self.trimmed = inflight, 0, False
                handled = True
            self.achieved = 0
            self.epoch_ends_at = now + self.base_rtt_s + self.target_s
        if handled:
            self.increase = self.received = 0
        return handled

    def on_trim(self, size: int, last_hop: bool, inflight: int, ev: Ev, now: float) -> None:
        self.ignored += size
        self.average_delay_s += DELAY_WEIGHT * (self.base_rtt_s - self.average_delay_s)
        self.trimmed = True
        if not self._quick_adapt(True, 0.0, inflight, now):
            self._set(self.cwnd - size)

    def on_loss(self, size: int, ev: Ev, now: float) -> None:
        self.ignored += size
        self._set(self.cwnd - size)

    def _set(self, cwnd: float) -> None:
        self.cwnd = self.max_wnd if cwnd > self.max_wnd else cwnd if cwnd > self.mtu else self.mtu
