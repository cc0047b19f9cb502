"""An experiment's `expect`: limits on the values in result.json."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel, model_validator

from mrclab.model.document import PlacedError
from mrclab.model.errors import suggest
from mrclab.model.schema import Spec
from mrclab.model.units import Quantity, format_rate, format_time


class Limit(Spec):
    min: Quantity | None = None
    max: Quantity | None = None
    equals: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        """A bare value means exactly that."""
        if isinstance(data, bool) or str(data).lower() in ("true", "false", "yes", "no"):
            return {"equals": data}
        return data if isinstance(data, dict) else {"min": data, "max": data}

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.min is None and self.max is None and self.equals is None:
            raise PlacedError((), "give a limit, like {min: 30Mbps}, {max: 150ms} or true.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise PlacedError(("min",), "it is above max, so nothing could pass. Swap them.")
        return self

    def allows(self, value: Any) -> bool:
        if not isinstance(value, int | float) or (self.equals is not None and value is not self.equals):
            return False
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    def describe(self, key: str) -> str:
        if self.equals is not None or self.min == self.max:
            return show(key, self.min if self.equals is None else self.equals)
        limits = (("at least", self.min), ("at most", self.max))
        return " and ".join(f"{words} {show(key, limit)}" for words, limit in limits if limit is not None)


class Check(BaseModel):
    key: str
    met: bool
    expected: str
    found: str


def show(key: str, value: Any) -> str:
    """A value from a result, in the unit that its key implies."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not isinstance(value, int | float):
        return "not a number"
    if key.endswith("_bps"):
        return format_rate(value)
    if key.endswith(("_s", "seconds", "seconds.*")):
        return format_time(value)
    return f"{value:,.0f}" if value == int(value) else f"{value:.4g}"


def _children(data: Any) -> dict[str, Any]:
    if isinstance(data, list):
        return {str(index): item for index, item in enumerate(data)}
    return data if isinstance(data, dict) else {}


def select(data: Any, key: str) -> Iterator[Any]:
    """The values at a dotted key. In a list, a step is `*`, an index, or a `name` or `group`."""
    step, _, rest = key.partition(".")
    for label, child in _children(data).items():
        names = (
            (child.get("name"), child.get("group"))
            if isinstance(child, dict) and isinstance(data, list)
            else ()
        )
        if step in ("*", label, *names):
            yield from select(child, rest) if rest else [child]


def _why_unmatched(data: Any, key: str) -> str:
    steps = key.split(".")
    for length in range(len(steps) - 1, 0, -1):
        if parents := list(select(data, ".".join(steps[:length]))):
            data = parents[0]
            break
    else:
        length = 0
    names = (
        [item["name"] for item in data if isinstance(item, dict) and "name" in item]
        if isinstance(data, list)
        else []
    )
    return f"nothing matches '{steps[length]}'. {suggest(steps[length], names or _children(data))}"


def check_all(limits: Mapping[str, Limit], result: Mapping[str, Any]) -> list[Check]:
    checks = []
    for key, limit in limits.items():
        values = list(select(result, key))
        misses = [value for value in values if not limit.allows(value)]
        shown = misses or values
        if not values:
            found = _why_unmatched(result, key)
        elif all(type(value) in (int, float) for value in shown):
            found = " to ".join(dict.fromkeys(show(key, value) for value in (min(shown), max(shown))))
        else:
            found = ", ".join(dict.fromkeys(show(key, value) for value in shown))
        checks.append(
            Check(key=key, met=bool(values) and not misses, expected=limit.describe(key), found=found)
        )
    return checks
