"""The numbers of a result, found by their type so that new fields need no code here."""

from collections.abc import Mapping
from math import isfinite
from statistics import median
from typing import Any

NOT_MEASURED = ("format", "seed")
BY_NAME = ("traffic", "jobs", "programs", "faults")


def _numbers(record: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """True and false count as 1 and 0."""
    return {
        prefix + key: int(value) if isinstance(value, bool) else value
        for key, value in record.items()
        if isinstance(value, int | float) and isfinite(value)
    }


def gather(result: Mapping[str, Any]) -> dict[str, float]:
    metrics = {key: value for key, value in _numbers(result).items() if key not in NOT_MEASURED}
    for key, value in result.items():
        if isinstance(value, Mapping):
            metrics |= _numbers(value, f"{key}.")
    flows: dict[str, list[float]] = {}
    for flow in result["flows"]:
        for key, number in _numbers(flow, "flows.").items():
            flows.setdefault(key, []).append(number)
    for key, numbers in flows.items():
        metrics |= {f"{key}.{how.__name__}": how(numbers) for how in (min, median, max, sum)}
    for section in BY_NAME:
        for index, entry in enumerate(result.get(section, ())):
            by_kind = {f"exposed_{kind}_s": each for kind, each in entry.get("exposed_by_kind_s", {}).items()}
            metrics |= _numbers(entry | by_kind, f"{section}.{entry.get('name', index)}.")
    return metrics
