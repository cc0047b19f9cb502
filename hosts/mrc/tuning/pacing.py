"""Sending less than a packet per round trip, which no window can do."""

from math import inf, sqrt
from random import Random

from mrclab.hosts.congestion import CongestionController
from mrclab.hosts.mrc.tuning.roundtrip import RoundTrip

LEAST_WINDOW_PACKETS = 1 / 1024

# The backoff's level
GAP_PER_LEVEL = 0.4  # packet times, for each unit of the level squared
FIRST_TRIM, LATER_TRIM = 0.25, 1.4  # of one packet. A burst may be trimmed once however few share the port
KEPT_IF_QUEUED, KEPT_IF_PROMPT = 0.85, 0.7  # for each packet delivered
FLOOD_GAPS = 10  # a port sends 34 headers in a packet's time, and about 3 tries for each packet keep it full
MOST_FLOOD_LEVEL = 20  # a very slow link holds up a header too
TIMEOUT_GROWTH, TIMEOUT_LEVELS, TIMEOUT_MOST = 1.3, 6, 60
JITTER = 0.25  # of the gap, either way
FEW_PACKETS = 8
COURTESY = 0.35  # with fewer left, the gap grows as this power of how many times fewer


class Pacer:
    """The gap after each packet: the longest that the controller's window, its rate, or trims ask for.

    When more senders share a port than it carries packets in a round trip, one packet each is too much.
    All are trimmed, and the headers, which go first, leave no room for data. So each trim raises a level,
    each delivery lowers it, and the gap grows with its square. Doubling would be quicker, but would leave
    the unlucky senders waiting long after the rest had finished.
    """

    def __init__(self, cc: CongestionController, round_trip: RoundTrip, rng: Random, backs_off: bool) -> None:
        self._cc = cc
        self._round_trip = round_trip
        self._rng = rng
        self._backs_off = backs_off
        self._packet_bytes = cc.context.packet_bytes
        self._unit_s = GAP_PER_LEVEL * 8 * self._packet_bytes / cc.context.rate_bps
        self.level = 0.0
        self._clear = True  # the last answer met no queue, so the gap is waived until the next trim
        self._sent_at = -inf
        self._luck = 1.0  # so that senders which were trimmed together do not return together
        self._packets_left = FEW_PACKETS

    def on_send(self, now: float, packets_left: int) -> None:
        self._sent_at = now
        self._packets_left = packets_left

    def on_trim(self, again: bool, header_wait_s: float, packets_flying: int) -> None:
        """`header_wait_s` is how long the header queued, for each packet that we had in flight.

        It goes before all data, so that tells how many senders there are.
        """
        flood_level = min(sqrt(max(FLOOD_GAPS * header_wait_s, 0) / self._unit_s), MOST_FLOOD_LEVEL)
        # Packets that are trimmed together are less news than as many trims of one.
        step = (LATER_TRIM if again else FIRST_TRIM) / sqrt(packets_flying + 1)
        self._rise_to(max(self.level + step, flood_level))

    def on_timeout(self) -> None:
        """A flood of headers overflows even their queue, so silence can mean the same as trims."""
        self._rise_to(max(self.level, min(self.level * TIMEOUT_GROWTH + TIMEOUT_LEVELS, TIMEOUT_MOST)))

    def _rise_to(self, level: float) -> None:
        if self._backs_off:
            self.level, self._clear = level, False
            self._luck = self._rng.uniform(1 - JITTER, 1 + JITTER)

    def on_delivery(self, packets: int, prompt: bool) -> None:
        self.level *= (KEPT_IF_PROMPT if prompt else KEPT_IF_QUEUED) ** packets
        if self.level < 1:
            self.level = 0.0
        self._clear = self._clear or prompt or not self.level

    @property
    def backoff_s(self) -> float:
        if self._clear:
            return 0.0
        # A sender that is nearly done leaves more to those that are not, so that all end together.
        courtesy: float = (FEW_PACKETS / min(self._packets_left, FEW_PACKETS)) ** COURTESY
        return self.level**2 * self._unit_s * self._luck * courtesy

    def next_at(self) -> float:
        """The earliest that the next packet may go."""
        cc, gap_s = self._cc, self.backoff_s
        cwnd = cc.cwnd
        if 0 < cwnd < self._packet_bytes:
            window_packets = max(cwnd / self._packet_bytes, LEAST_WINDOW_PACKETS)
            gap_s = max(gap_s, self._round_trip.smoothed_s / window_packets)
        if cc.pace_bps:
            gap_s = max(gap_s, 8 * self._packet_bytes / cc.pace_bps)
        return self._sent_at + gap_s
