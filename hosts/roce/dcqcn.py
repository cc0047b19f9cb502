"""DCQCN's reaction point (Zhu et al., SIGCOMM 2015): the sending rate of one RC QP.

A CNP cuts the rate by alpha / 2, where alpha estimates how often CNPs come. A timer and a byte
counter then raise it: first back toward the rate before the cut, and then beyond.
"""

from math import inf

# Times are in base round trips and steps are shares of the line rate, so that they suit any fabric.
CNP_INTERVAL_RTTS = 4.0  # the responder sends a QP no more than one CNP in this time
PERIOD_RTTS = 4.4  # of the alpha and increase timers: just longer, so that steady CNPs hold both off
BYTE_COUNTER_PERIODS = 1.0  # the counter's bytes, as time at the line rate
GAIN = 1 / 16
FAST_RECOVERY_STEPS = 5
ADDITIVE_STEP = 0.005
HYPER_STEP = 0.05
MIN_RATE = 0.001


class Dcqcn:
    def __init__(self, line_bps: float, base_rtt_s: float) -> None:
        self.line_bps = line_bps
        self.rate_bps = self.target_bps = line_bps  # there is no slow start
        self.alpha = 1.0
        self.timer_at = inf  # it starts with the first CNP
        self._period_s = PERIOD_RTTS * base_rtt_s
        self._counter_bytes = BYTE_COUNTER_PERIODS * self._period_s * line_bps / 8
        self._bytes = 0
        self._timer_steps = self._byte_steps = 0  # since the last cut

    def on_cnp(self, now: float) -> None:
        self.advance(now)
        # As in NICs, a run of cuts keeps the target that the first one set. Those that follow it
        # report the same queue, which is still draining.
        if self._timer_steps or self._byte_steps:
            self.target_bps = self.rate_bps
        self.rate_bps = max(self.rate_bps * (1 - self.alpha / 2), MIN_RATE * self.line_bps)
        self.alpha += GAIN * (1 - self.alpha)
        self._bytes = self._timer_steps = self._byte_steps = 0
        self.timer_at = now + self._period_s

    def on_sent(self, size: int) -> None:
        self._bytes += size
        if self._bytes >= self._counter_bytes:
            self._bytes = 0
            self._byte_steps += 1
            self._increase()

    def advance(self, now: float) -> None:
        """Run the timer for each period that has passed with no CNP."""
        while self.timer_at <= now:
            self.timer_at += self._period_s
            self.alpha *= 1 - GAIN
            self._timer_steps += 1
            self._increase()
            if self.rate_bps == self.line_bps and self.alpha < GAIN / 16:
                self.timer_at = inf  # nothing is left to change

    def _increase(self) -> None:
        fewer, more = sorted((self._timer_steps, self._byte_steps))
        if fewer > FAST_RECOVERY_STEPS:
            self.target_bps += (fewer - FAST_RECOVERY_STEPS) * HYPER_STEP * self.line_bps
        elif more > FAST_RECOVERY_STEPS:
            self.target_bps += ADDITIVE_STEP * self.line_bps
        self.target_bps = min(self.target_bps, self.line_bps)
        self.rate_bps = (self.rate_bps + self.target_bps) / 2
        if self.rate_bps > (1 - MIN_RATE) * self.line_bps:  # halving the gap would never close it
            self.rate_bps = self.line_bps
