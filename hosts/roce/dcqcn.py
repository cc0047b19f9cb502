"""DCQCN's reaction point (Zhu et al., SIGCOMM 2015): the sending rate of one RC QP.

A CNP cuts the rate by alpha / 2, where alpha estimates how often CNPs come. A timer and a byte
counter then raise it: first back toward the rate before the cut, and then beyond.
"""

from math import inf
from typing import NamedTuple

# The preset `scaled`. Times are in base round trips and steps are shares of the line rate, to suit any fabric.
CNP_INTERVAL_RTTS = 4.0
PERIOD_RTTS = 4.4  # just longer, so that steady CNPs hold both timers off
BYTE_COUNTER_PERIODS = 1.0  # the counter's bytes, as time at the line rate
GAIN = 1 / 16
FAST_RECOVERY_STEPS = 5
ADDITIVE_STEP = 0.005
HYPER_STEP = 0.05
MIN_RATE = 0.001

NEGLIGIBLE_ALPHA = 1 / 256


class Constants(NamedTuple):
    gain: float  # of alpha
    cnp_interval: float  # the responder sends a QP no more than one CNP in this many seconds
    alpha_period: float  # alpha falls after this many seconds with no CNP
    increase_period: float  # and the rate rises after this many
    byte_counter: float  # or after this many bytes
    fast_recovery_steps: int
    additive_step: float  # this and the next two are in bits a second
    hyper_step: float
    min_rate: float
    keep_target: bool  # whether a run of cuts keeps the target that the first one set, as NICs do


def scaled(line_bps: float, base_rtt_s: float) -> Constants:
    period_s = PERIOD_RTTS * base_rtt_s
    return Constants(
        gain=GAIN,
        cnp_interval=CNP_INTERVAL_RTTS * base_rtt_s,
        alpha_period=period_s,
        increase_period=period_s,
        byte_counter=BYTE_COUNTER_PERIODS * period_s * line_bps / 8,
        fast_recovery_steps=FAST_RECOVERY_STEPS,
        additive_step=ADDITIVE_STEP * line_bps,
        hyper_step=HYPER_STEP * line_bps,
        min_rate=MIN_RATE * line_bps,
        keep_target=True,
    )


def paper(line_bps: float, base_rtt_s: float) -> Constants:
    """As its authors deployed it at 40 Gb/s. They give no hyper step, so it is ten additive ones, as in QCN."""
    return Constants(
        gain=1 / 256,
        cnp_interval=50e-6,
        alpha_period=55e-6,
        increase_period=55e-6,
        byte_counter=10e6,
        fast_recovery_steps=5,
        additive_step=40e6,
        hyper_step=400e6,
        min_rate=MIN_RATE * line_bps,
        keep_target=False,
    )


PRESETS = {"scaled": scaled, "paper": paper}


class Dcqcn:
    def __init__(self, line_bps: float, base_rtt_s: float, constants: Constants | None = None) -> None:
        self.constants = constants or scaled(line_bps, base_rtt_s)
        self.line_bps = line_bps
        self.rate_bps = self.target_bps = line_bps  # there is no slow start
        self.alpha = 1.0
        self.timer_at = self._alpha_at = inf  # both timers start with the first CNP
        self._bytes = 0
        self._timer_steps = self._byte_steps = 0  # since the last cut

    def on_cnp(self, now: float) -> None:
        constants = self.constants
        self.advance(now)
        # The cuts that follow the first report the same queue, which is still draining.
        if self._timer_steps or self._byte_steps or not constants.keep_target:
            self.target_bps = self.rate_bps
        self.rate_bps = min(max(self.rate_bps * (1 - self.alpha / 2), constants.min_rate), self.line_bps)
        self.alpha += constants.gain * (1 - self.alpha)
        self._bytes = self._timer_steps = self._byte_steps = 0
        self.timer_at = now + constants.increase_period
        self._alpha_at = now + constants.alpha_period

    def on_sent(self, size: int) -> None:
        self._bytes += size
        if self._bytes >= self.constants.byte_counter:
            self._bytes = 0
            self._byte_steps += 1
            self._increase()

    def advance(self, now: float) -> None:
        """Run the timers for each period that has passed with no CNP."""
        constants = self.constants
        while self._alpha_at <= now:
            self.alpha *= 1 - constants.gain
            self._alpha_at += constants.alpha_period if self.alpha >= NEGLIGIBLE_ALPHA else inf
        while self.timer_at <= now:
            self._timer_steps += 1
            self._increase()
            is_settled = self.rate_bps == self.line_bps and self._timer_steps > constants.fast_recovery_steps
            self.timer_at += inf if is_settled else constants.increase_period

    def _increase(self) -> None:
        constants = self.constants
        fewer, more = sorted((self._timer_steps, self._byte_steps))
        if fewer > constants.fast_recovery_steps:
            self.target_bps += (fewer - constants.fast_recovery_steps) * constants.hyper_step
        elif more > constants.fast_recovery_steps:
            self.target_bps += constants.additive_step
        self.target_bps = min(self.target_bps, self.line_bps)
        self.rate_bps = (self.rate_bps + self.target_bps) / 2
        if self.rate_bps > (1 - MIN_RATE) * self.line_bps:  # halving the gap would never close it
            self.rate_bps = self.line_bps
