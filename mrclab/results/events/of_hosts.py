"""The events that hosts log."""

from dataclasses import dataclass, field
from typing import Literal

from mrclab.results.events.base import Event

PathState = Literal["good", "bad", "denied", "spare"]  # skips are too many to log


@dataclass
class HostEvent(Event):
    host: str


@dataclass
class PortChanged(HostEvent):
    kind = "port"
    plane: int
    up: bool


@dataclass
class Probed(HostEvent):
    kind = "probed"
    check: int
    answered: list[int]  # for each path of the host's plan
    late: list[int] | None = None  # those that came only after the time allowed


# Of a queue pair


@dataclass
class QueuePairEvent(HostEvent):
    flow: str

    @property
    def subject(self) -> str:
        return self.flow


@dataclass
class FlowStarted(QueuePairEvent):
    kind = "flow_start"


@dataclass
class FlowDone(QueuePairEvent):
    kind = "flow_done"
    bytes: int
    error: str | None


@dataclass
class Placed(QueuePairEvent):
    """The receiver's running totals."""

    kind = "placed"
    bytes: int
    bytes_per_plane: list[int]


@dataclass
class PacketsSent(QueuePairEvent):
    """The sender's running totals. `extra` has its transport's gauges."""

    kind = "sent"
    packets: int = 0
    retransmits: int = 0
    trims: int = 0
    marks: int = 0
    probes: int = 0


@dataclass
class PathChanged(QueuePairEvent):
    kind = "path"
    ev: int
    state: PathState
    reason: str = ""


@dataclass
class TimedOut(QueuePairEvent):
    kind = "timeout"
    flow: str = ""


@dataclass
class QueuePairFailed(QueuePairEvent):
    kind = "qp_error"
    error: str


@dataclass
class Completed(QueuePairEvent):
    kind = "completion"
    qpn: int
    request: str = field(metadata={"key": "kind"})  # "write" or "receive"
    id: int = 0
    size: int = 0
    immediate: int | None = None
    error: str | None = None


@dataclass
class Measured(QueuePairEvent):
    """A figure from a path policy or a congestion controller."""

    kind = "metric"
    name: str
    value: float


@dataclass
class QueuePairOpened(QueuePairEvent):
    """By a real program."""

    kind = "qp_open"
    program: str
    qpn: int
    peer: str
    peer_qpn: int


@dataclass
class QueuePairClosed(QueuePairEvent):
    kind = "qp_close"
    qpn: int
    idle_s: float  # since its last write completed
    error: str | None  # of its first write to fail
    abruptly: bool  # with writes unfinished
    had_failed: bool  # it was in the error state


# Of a job, or a real program


@dataclass
class RankEvent(HostEvent):
    job: str

    @property
    def subject(self) -> str:
        return self.job


@dataclass
class StepStarted(RankEvent):
    kind = "step_start"
    step: int


@dataclass
class StepEnded(RankEvent):
    kind = "step"
    step: int


@dataclass
class RankDone(RankEvent):
    kind = "rank_done"
    verified: bool
    error: str | None


@dataclass
class Recorded(RankEvent):
    kind = "value"
    name: str
    value: float | None  # None if it was not finite


@dataclass
class Meeting(RankEvent):
    kind = "meet"
    value: str  # JSON


@dataclass
class ProgramExited(RankEvent):
    kind = "exit"
    status: int
    cause: str | None = None  # why the engine ended it
    advice: str | None = None  # what it may have lacked
