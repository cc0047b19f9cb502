"""How long a host's QPs wait for an ACK from one peer.

A NIC has one fixed timeout, which operators set above the deepest queue. That would make every lost
last packet cost as much, so this one allows for a queue only while there may be one.
"""

from itertools import pairwise
from math import inf
from statistics import median_low

from mrclab.fabric.graph import Fabric, Path
from mrclab.hosts.nic import Nic

TIMEOUT_RTTS = 16
QUEUE_GROWTH = 16  # the next ACK may be this many times as late as the last


class AckTimer:
    def __init__(self, nic: Nic, peer: str, fixed_s: float | None) -> None:
        fabric = nic.fabric
        paths = fabric.paths(nic.name, peer)
        self._fixed_s = fixed_s
        self.rtt_s = nic.usual_rtt_s(peer)
        longest_s = max(path.rtt_s for path in paths)
        self.least_s = fixed_s or max(TIMEOUT_RTTS * self.rtt_s, 2 * longest_s) + nic.jitter_s
        rate_bps = median_low(_narrowest_bps(fabric, path, peer) for path in paths)
        self._full_queue_s = 8 * fabric.queue_limit / rate_bps
        self._peak_s = 0.0  # the longest recent round trip
        self._peak_at = self._measured_at = -inf

    def measure(self, rtt_s: float, now: float) -> None:
        self._measured_at = now
        if rtt_s >= self._peak_s or now > self._peak_at + self.least_s:
            self._peak_s, self._peak_at = rtt_s, now

    def timeout_s(self, waiting_since: float) -> float:
        """For a QP's first try."""
        if self._fixed_s:
            return self._fixed_s
        queue_s = self._full_queue_s  # with no recent news, the queue may be full
        if self._measured_at > waiting_since - self.least_s - self._full_queue_s:
            queue_s = min(QUEUE_GROWTH * max(self._peak_s - self.rtt_s, 0), queue_s)
        return max(self.least_s + queue_s, self.retry_s())

    def retry_s(self) -> float:
        """For later tries. Sooner than a round trip, they would only fill a slow path with copies."""
        return self._fixed_s or max(self.least_s, 2 * self._peak_s)


def _narrowest_bps(fabric: Fabric, path: Path, peer: str) -> float:
    return min(fabric.wires[a][b].rate_bps for a, b in pairwise((*path.switches, peer)))
