"""The events that only the flow engine logs."""

from dataclasses import dataclass
from typing import Any

from mrclab.results.events.base import Event
from mrclab.results.events.of_the_lab import FlowEvent


@dataclass
class ModelChecked(Event):
    """The model beside packets, on cases that no constant came from."""

    kind = "model"
    checks: list[dict[str, Any]]


@dataclass
class ConstantMeasured(Event):
    kind = "constant"
    name: str
    value: float | None  # null for a time with no end


@dataclass
class FluidEnded(FlowEvent):
    kind = "fluid_end"
    start_s: float
    end_s: float
    bytes: int
    error: str | None
    local: bool
    rate_bps: float | None
    size: int | None  # that it was to write
    least_s: float | None  # in which that could be done on an idle fabric


@dataclass
class JobSized(Event):
    kind = "job_size"
    job: str
    connections: int
    step_bytes: int  # over all hosts


@dataclass
class StepModelled(Event):
    kind = "model_step"
    job: str
    step: int  # after a restart, it counts on from the checkpoint
    seconds: float
    undisturbed_s: float  # with no fault and no other traffic
    critical_s: dict[str, float]  # by kind of operation
    repeated: bool  # whether it was known from an earlier step


@dataclass
class TimeLost(Event):
    kind = "time_lost"
    job: str
    cause: str  # a fault's name, `checkpoints`, or `other traffic`
    how: str  # slowed, redone, restarting or saving
    seconds: float


@dataclass
class JobCrashed(Event):
    kind = "crash"
    job: str
    cause: str
    back_to_step: int


@dataclass
class OutageEnded(Event):
    """Or it was still going on when the run ended."""

    kind = "outage"
    fault: str
    part: str
    start_s: float
    ended_by: str | None  # `repair`, or a job's `spare`
    links: int
    by_leaf: list[list[int]]  # a plane, a leaf, and how many of the links are that leaf's
