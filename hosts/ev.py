"""An entropy value: one path to the peer, and what a queue pair knows of it."""

from enum import Enum
from math import inf

from mrclab.fabric.graph import Path


class State(Enum):
    GOOD = "good"
    SKIP = "skip"  # congested or slow: passed over for a while
    ASSUMED_BAD = "bad"  # evicted: carries only probes
    DENIED = "denied"  # by an operator


class Ev:
    def __init__(
        self, number: int, plane: int, path: Path, state: State = State.GOOD, spare: bool = False
    ) -> None:
        self.number = number
        self.plane = plane
        self.path = path
        self.state = state
        self.spare = spare  # outside the active set, until another of its plane is retired

        self.packets = 0
        self.losses = 0
        self.delivered_sent_at = -inf  # when the newest packet known to have arrived was sent

        self.detour_s = 0.0  # how much longer than on the quickest path a packet takes to arrive
        self.flying = 0  # packets
        self.window = inf  # the most that may be, once it has proved slower than other paths
        self.lag_s = 0.0  # how far its latest packet to be measured fell behind those on other paths

        # Evidence against it
        self.suspect = False  # it lost a packet that congestion could explain, and has not answered since
        self.excused_at = -inf  # the value of `packets` when a stray loss was last put down to congestion
        self.misses = 0  # losses since the last delivery
        self.recent_losses: tuple[int, ...] = ()  # the value of `packets` at each of the last few
        self.port_down = False  # evicted because a port at one end is down

        # Its way back
        self.probes_needed = 0
        self.good_probes = 0
        self.probe_unanswered = False
        self.restored_at = -inf
        self.packets_when_restored = 0

    def __repr__(self) -> str:
        return f"Ev(number={self.number}, plane={self.plane}, path={self.path}, state={self.state})"

    @property
    def is_throttled(self) -> bool:
        return self.window != inf
