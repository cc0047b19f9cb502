"""The responder's part in congestion control: asking the senders that get the most to slow down together."""

from collections import defaultdict

from mrclab.hosts.nic import Nic

STEP_UP = 1 / 7  # per round trip with trims
DECAY = 0.9  # per round trip without
MOST = 0.45
BUSY = 0.75  # of the packets that the ports can take
BEHIND = 0.75  # of the packets that the average sender delivered
FEW_PACKETS = 2  # in a round trip
MOST_NEIGHBOUR_RTTS = 4  # as long as a round trip through four tiers


class IncastWatch:
    """One per host.

    The last hop makes no ECN marks, so senders learn of an incast only from their own trims. A full
    queue does not trim fairly: the sender whose packets arrive just as one leaves is spared, and keeps
    its window. The responder sees everyone's trims, so it can ask the same share of each.
    """

    def __init__(self, nic: Nic) -> None:
        # The fabric's longest round trip may be that of one slow link, far away.
        self._rtt_s = min(nic.base_rtt_s, MOST_NEIGHBOUR_RTTS * nic.fabric.neighbour_rtt_s + nic.scheduler_s)
        self._least_planes = len(nic.fabric.planes) // 2 + 1
        self._busy_packets_per_s = BUSY * nic.fabric.host_rate_bps(nic.name) / 8 / nic.fabric.frame_bytes
        self._trimmed_planes: set[int] = set()
        self._arrivals: defaultdict[int, int] = defaultdict(int)  # by QPN, since the last step
        self._leaders: set[int] = set()
        self._stepped_at = 0.0
        self._share = 0.0

    def on_packet(self, qpn: int) -> None:
        self._arrivals[qpn] += 1

    def on_last_hop_trim(self, plane: int) -> None:
        self._trimmed_planes.add(plane)

    def share(self, now: float, qpn: int | None = None) -> float:
        """Of SACKs that should carry a penalty. Each that does takes what it acknowledges off the window."""
        if now >= self._stepped_at + self._rtt_s:
            self._step(now - self._stepped_at)
            self._stepped_at = now
        return self._share if qpn is None or qpn in self._leaders else 0.0

    def _step(self, elapsed_s: float) -> None:
        arrivals = self._arrivals
        total = sum(arrivals.values())
        if total < self._busy_packets_per_s * elapsed_s:
            self._share = 0.0  # the senders that are left may have all that they can get
        elif len(self._trimmed_planes) >= self._least_planes:  # trims at one port mean only a slow link
            self._share = min(self._share + STEP_UP, MOST)
        else:
            self._share *= DECAY
        least = max(BEHIND * total / max(len(arrivals), 1), FEW_PACKETS)
        self._leaders = {qpn for qpn, packets in arrivals.items() if packets > least}
        self._trimmed_planes.clear()
        arrivals.clear()
