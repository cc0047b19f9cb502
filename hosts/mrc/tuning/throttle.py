"""Giving a slow path no more than it can carry.

The congestion window cannot: it is one for all paths, and would slow the quick ones too. So a path whose
packets fall behind those on other paths gets a window of its own, and is skipped while that is full.
"""

from math import inf

from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.scoreboard import Sent
from mrclab.hosts.mrc.tuning.roundtrip import RoundTrip

LEAST_WINDOW = 1 / 64  # packets: enough to notice that the path has recovered
FEW_PACKETS = 4


class Throttle:
    def __init__(self, paths: PathSet, round_trip: RoundTrip, now: float) -> None:
        self._paths = paths
        self._round_trip = round_trip
        for ev in paths.evs:
            if ev.path.rtt_s > paths.timing.longest_rtt_s:
                ev.window = LEAST_WINDOW
                self.settle(ev, now)

    def on_lag(self, sent: Sent, now: float) -> None:
        """By Little's law, the load that this packet met, scaled to the wait that is tolerated."""
        round_trip, ev = self._round_trip, sent.ev
        rtt_s, far_behind_s = round_trip.smoothed_s, round_trip.reorder_s / 2
        window = sent.load * (rtt_s + round_trip.tolerance_s) / (rtt_s + sent.lag_s)
        if window < 1:  # a lone packet is late on any slower link, which may still be worth using
            window = min(sent.load * (rtt_s + far_behind_s) / (rtt_s + sent.lag_s), 1)
        ev.lag_s = max(ev.lag_s, sent.lag_s)
        if window < ev.window:
            ev.window = max(window, LEAST_WINDOW)
            self.settle(ev, now)

    def on_delivery(self, sent: Sent, now: float) -> bool:
        """Returns whether its path has a window, in which there may now be room."""
        if sent.lag_s > self._round_trip.tolerance_s:
            self.on_lag(sent, now)
        if sent.ev.window == inf:
            return False
        self._grow(sent, now)
        return True

    def _grow(self, sent: Sent, now: float) -> None:
        ev, round_trip = sent.ev, self._round_trip
        ev.lag_s = sent.lag_s
        if sent.lag_s < round_trip.tolerance_s / 4:
            ev.window = ev.window + 1 if ev.window >= 1 else min(4 * ev.window, 1)
        elif ev.window < 1:
            if sent.lag_s < round_trip.reorder_s / 2:
                ev.window = min(1.5 * ev.window, 1)
        elif sent.lag_s < round_trip.tolerance_s:
            ev.window += 1 / ev.window
        if ev.window > 4 * (sent.load + 1):
            ev.window = inf
        self.settle(ev, now)

    def would_hold_up_the_end(self, sent: Sent) -> bool:
        """Whether a second copy, sent now by a quick path, is worth the little that it wastes."""
        ev = sent.ev
        return not sent.resends and ev.window < FEW_PACKETS and ev.lag_s > self._round_trip.smoothed_s / 2

    def settle(self, ev: Ev, now: float) -> None:
        """Skip the path, or stop skipping it, as its window now requires."""
        if ev.suspect or (ev.flying and ev.flying + 1 > ev.window):
            self._paths.hold(ev, inf)
        elif ev.window < 1:
            rtt_s = max(self._round_trip.smoothed_s, ev.path.rtt_s)
            self._paths.hold(ev, now + (1 / ev.window - 1) * rtt_s)
        else:
            self._paths.release(ev)
