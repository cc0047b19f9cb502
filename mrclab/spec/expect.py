"""An experiment's `expect`: limits on the values in result.json."""

from collections.abc import Collection, Iterator, Mapping
from math import inf
from typing import Any, Self

from pydantic import model_validator

from mrclab.errors import InputError, suggest
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec
from mrclab.inputs.units import (
    Quantity,
    format_rate,
    format_time,
    parse_quantity,
    parse_rate,
    parse_size,
    parse_time,
    unit_of,
)
from mrclab.results.result import Check

# Each with the largest limit that makes sense as a bare number.
TIMES_BY_KIND = {"exposed_by_kind_s", "step_exposed_s"}
SHARES = {
    "exposed_share": 1,
    "efficiency": 1,
    "fairness": 1,
    "goodput_kept": 2,
    "goodput_regained": 2,
    "loss": 1,
    "loss_low": 1,
    "loss_high": 1,
    "plane_imbalance": inf,
    "resent_share": inf,
}
FLAGS = ("completed", "valid", "verified")
EXAMPLES = {
    "rate": "30Mbps",
    "time": "150ms or 1min",
    "size": "1MiB",
    "share": "85% or 0.85",
    "count": "3",
    "flag": "true",
}


class Limit(Spec):
    min: Quantity | None = None
    max: Quantity | None = None
    equals: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        """A bare value means exactly that."""
        if _is_flag(data):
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


def kind_of(key: str) -> str | None:
    """What a key of result.json measures, if its name tells."""
    steps = key.split(".")
    is_metric = steps[0] == "metrics" and steps[-1] != "count"
    if len(steps) > 1 and (is_metric or steps[-2] in ("bytes_per_plane", "step_seconds")):
        steps.pop()
    name = steps[-1]
    if not is_metric and TIMES_BY_KIND.intersection(steps):
        return "time"
    if name.endswith("_bps"):
        return "rate"
    if name.endswith(("_s", "seconds")):
        return "time"
    if name.endswith(("bytes", "bytes_per_plane")):
        return "size"
    if is_metric or (name == "*" and not steps[0].endswith("_counters")):
        return None
    return "share" if name in SHARES else "flag" if name in FLAGS else "count"


def _fits(kind: str, value: Any) -> bool:
    if _is_flag(value):
        return kind == "flag"
    if not (unit := unit_of(value)):
        return True  # in the key's own unit, as result.json has it
    if parse := {"rate": parse_rate, "time": parse_time, "size": parse_size}.get(kind):
        try:
            parse(value)
        except InputError:
            return False
        return True
    return unit in {"share": ("%",), "count": ("k", "K", "M", "G")}.get(kind, ())


def _is_flag(value: Any) -> bool:
    return str(value).lower() in ("true", "false", "yes", "no")


def _lacks_percent_sign(name: str, value: Any) -> bool:
    return name in SHARES and not unit_of(value) and parse_quantity(value) > SHARES[name]


def check_units(key: str, limit: Any, result_keys: Collection[str]) -> None:
    """Of a limit as it was written, once it is known to be one."""
    if (kind := kind_of(key)) is None or isinstance(limit, Limit):
        return
    first, name = key.partition(".")[0], key.rpartition(".")[2]
    for word, value in limit.items() if isinstance(limit, dict) else [(None, limit)]:
        place = (key, word) if word else (key,)
        if value is None:
            continue
        if not _fits(kind, value):
            # Whatever name tells of no unit is taken for a count, and so is a misspelt one.
            if kind == "count" and name not in result_keys and not first.endswith("_counters"):
                raise PlacedError((key,), f"a result has no '{name}'. {suggest(name, result_keys)}")
            what = "true or false" if kind == "flag" else f"a {kind}"
            raise PlacedError(
                place, f"this key is {what}, and '{value}' is not. Write it like {EXAMPLES[kind]}."
            )
        if kind == "share" and _lacks_percent_sign(name, value):
            raise PlacedError(place, f"this key is a share, in which 1 is the whole. Did you mean {value}%?")


def show(key: str, value: Any) -> str:
    """A value from a result, in the unit that its key implies."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not isinstance(value, int | float):
        return "not a number"
    if value == inf:
        return "never"
    if kind_of(key) == "rate":
        return format_rate(value)
    if kind_of(key) == "time":
        return format_time(value)
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.4g}"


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
    # A fault that was never avoided took longer than any limit: that meets a `min`, and misses a `max`.
    faults = [
        {**fault, "avoided_after_s": inf} if fault.get("not_avoided_reason") else fault
        for fault in result.get("faults", ())
    ]
    result, checks = {**result, "faults": faults}, []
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
