"""What a queue pair has measured of its round trip, and the waits that follow from that."""

from math import inf

from mrclab.hosts.mrc.settings import Timing


class RoundTrip:
    """Each wait is the topology's, or longer if the fabric has proved slower than that."""

    def __init__(self, timing: Timing, jitter_s: float) -> None:
        self._base_rtt_s, self._queue_s = timing.base_rtt_s, timing.queue_s
        self._reorder_s, self._timeout_s = timing.reorder_s, timing.timeout_s
        self._jitter_s = jitter_s
        self.smoothed_s = timing.base_rtt_s
        self._sampled_at = -inf

    def sample(self, rtt_s: float, now: float) -> None:
        """Rare samples count for more, so that the average is never much older than a round trip or two."""
        weight = 1 / 8 if now - self._sampled_at < rtt_s / 2 else 1 / 2
        self.smoothed_s += weight * (rtt_s - self.smoothed_s)
        self._sampled_at = now

    @property
    def tolerance_s(self) -> float:
        """How far a packet may fall behind later ones before its path counts as slower than theirs."""
        return max(self._queue_s, self.smoothed_s - self._base_rtt_s, self._jitter_s) / 2

    @property
    def reorder_s(self) -> float:
        """How far it may fall behind before it counts as lost."""
        return max(self._reorder_s, 1.5 * self.smoothed_s)

    @property
    def quiet_s(self) -> float:
        """How long to wait for an answer before asking for one."""
        if self._sampled_at == -inf:
            return self.answer_s
        return max(1.5 * self.smoothed_s, self._base_rtt_s, self._jitter_s / 2)

    @property
    def answer_s(self) -> float:
        return self._base_rtt_s + self.reorder_s

    @property
    def timeout_s(self) -> float:
        return max(self._timeout_s, 2 * self.answer_s)
