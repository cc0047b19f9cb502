"""What a page may do to a lab. Call `perform` holding the engine's lock."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from mrclab.errors import InputError, suggest
from mrclab.faults.down import Down
from mrclab.live.driver import Driver
from mrclab.runs.lab import Lab

# Traffic that nobody stops ends by itself.
REAL_TIME_TRAFFIC_S = 600
VIRTUAL_TRAFFIC_RTTS = 10_000


class Start(BaseModel, extra="forbid"):
    do: Literal["start"]
    pattern: Literal["write", "incast", "permutation"]
    source: str | None = None
    target: str | None = None


class Fail(BaseModel, extra="forbid"):
    do: Literal["fail"]
    nodes: list[str] = Field(min_length=1, max_length=2)


class Repair(BaseModel, extra="forbid"):
    do: Literal["repair"]
    faults: list[str] | None = None  # by default, all


class Pace(BaseModel, extra="forbid"):
    do: Literal["pace"]
    slowdown: int | None = None
    paused: bool | None = None


class Plain(BaseModel, extra="forbid"):
    do: Literal["stop", "health"]


Action = Start | Fail | Repair | Pace | Plain
_ACTIONS: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="do")])


def parse_action(body: bytes) -> Action:
    try:
        return _ACTIONS.validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"that is no action: {'.'.join(map(str, first['loc']))} {first['msg']}.") from None


def perform(action: Action, lab: Lab, driver: Driver) -> None:
    # The prompt may be part of the way through listing these, without the lock. It keeps the old ones.
    lab.flows, lab.faults = dict(lab.flows), dict(lab.faults)
    match action:
        case Start():
            rtts_s = VIRTUAL_TRAFFIC_RTTS * lab.fabric.base_rtt_s
            ends = {key: host for key, host in (("from_", action.source), ("to", action.target)) if host}
            lab.traffic(
                pattern=action.pattern, duration=rtts_s if driver.is_virtual else REAL_TIME_TRAFFIC_S, **ends
            )
        case Fail():
            # A second click may come before the page has drawn the first.
            down = [
                f.spec.nodes for f in lab.faults.values() if f.state == "active" and isinstance(f.spec, Down)
            ]
            if set(action.nodes) not in map(set, down):
                lab.fail(*action.nodes)
        case Repair():
            names = list(lab.faults) if action.faults is None else action.faults
            if unknown := [name for name in names if name not in lab.faults]:
                raise InputError(f"there is no fault '{unknown[0]}'. {suggest(unknown[0], lab.faults)}")
            for name in names:
                lab.faults[name].repair()
        case Pace():
            if action.slowdown not in (None, *driver.slowdowns):
                raise InputError(f"choose a slowdown from: {', '.join(map(str, driver.slowdowns))}.")
            driver.slowdown = action.slowdown or driver.slowdown
            if action.paused is not None:
                driver.paused, driver.error = action.paused, None
        case Plain(do="stop"):
            for task in lab.tasks:
                task.stop()
        case Plain(do="health") if all(check.done for check in lab.checks):
            lab.health(frames=0)  # in slow motion, full frames would take minutes
