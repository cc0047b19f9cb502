"""What a path policy is: it says which EV carries the next packet.

The transport picks the plane, taking the ports in turn, and offers that plane's good EVs. So a policy
only balances load: it cannot unbalance the planes or use an evicted path.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev


class Outcome(Enum):
    DELIVERED = "delivered"
    MARKED = "marked"  # delivered, with an ECN mark
    TRIMMED = "trimmed"
    TRIMMED_LAST_HOP = "trimmed on the last hop"
    LOST = "lost"


class Feedback(NamedTuple):
    """What became of one packet. One SACK covers several, and measures only the one that triggered it."""

    outcome: Outcome
    rtt_s: float | None = None
    echo: int | None = None  # the SACK's 16-bit timestamp field


class PathPolicy:
    """One instance per queue pair."""

    defaults: ClassVar[Mapping[str, Any]] = {}  # its parameters

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        """One of `evs`, which is never empty and all in one plane."""

    def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
        """Called once for each packet sent."""

    def skip_once(self, ev: Ev) -> bool:
        """The path is congested. Return True to pass over it yourself, or else it is not offered for a while."""
        return False
