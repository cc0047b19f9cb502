"""The responder's part in congestion control: asking all senders to slow down together."""

from mrclab.hosts.nic import Nic

STEP_UP = 1 / 7  # per round trip with trims
DECAY = 0.9  # per round trip without
MOST = 0.45


class IncastWatch:
    """One per host.

    The last hop makes no ECN marks, so senders learn of an incast only from their own trims. A full
    queue does not trim fairly: the sender whose packets arrive just as one leaves is spared, and keeps
    its window. The responder sees everyone's trims, so it can ask the same share of each.
    """

    def __init__(self, nic: Nic) -> None:
        self._rtt_s = nic.base_rtt_s
        self._least_planes = len(nic.fabric.planes) // 2 + 1
        self._trimmed_planes: set[int] = set()
        self._next_step_at = 0.0
        self._share = 0.0

    def on_last_hop_trim(self, plane: int) -> None:
        self._trimmed_planes.add(plane)

    def share(self, now: float) -> float:
        """Of SACKs that should carry a penalty. Each that does takes what it acknowledges off the window."""
        if now >= self._next_step_at:
            self._share *= DECAY ** ((now - self._next_step_at) // self._rtt_s)
            # Trims at one port mean a slow link, which is no reason to hold back the others.
            if len(self._trimmed_planes) >= self._least_planes:
                self._share = min(self._share + STEP_UP, MOST)
            else:
                self._share *= DECAY
            self._trimmed_planes.clear()
            self._next_step_at = now + self._rtt_s
        return self._share
