"""An entropy value: one path to the peer, and what a queue pair knows of it."""

from dataclasses import dataclass
from enum import Enum
from math import inf

from mrclab.fabric.graph import Path


class State(Enum):
    GOOD = "good"
    SKIP = "skip"  # congested or slow: passed over for a while
    ASSUMED_BAD = "bad"  # evicted: carries only probes
    DENIED = "denied"  # by an operator


@dataclass(slots=True, eq=False)
class Ev:
    number: int
    plane: int
    path: Path
    state: State = State.GOOD
    spare: bool = False  # outside the active set, until another of its plane is retired

    packets: int = 0
    losses: int = 0
    delivered_sent_at: float = -inf  # when the newest packet known to have arrived was sent

    detour_s: float = 0.0  # how much longer than on the quickest path a packet takes to arrive
    flying: int = 0  # packets
    window: float = inf  # the most that may be, once it has proved slower than other paths
    lag_s: float = 0.0  # how far its latest packet to be measured fell behind those on other paths

    # Evidence against it
    suspect: bool = False  # it lost a packet that congestion could explain, and has not answered since
    excused_at: float = -inf  # the value of `packets` when a stray loss was last put down to congestion
    misses: int = 0  # losses since the last delivery
    recent_losses: tuple[int, ...] = ()  # the value of `packets` at each of the last few
    port_down: bool = False  # evicted because a port at one end is down

    # Its way back
    probes_needed: int = 0
    good_probes: int = 0
    probe_unanswered: bool = False
    restored_at: float = -inf
    packets_when_restored: int = 0

    @property
    def is_throttled(self) -> bool:
        return self.window != inf
