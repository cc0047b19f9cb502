"""A sweep's metrics and keys, in words."""

import re

from mrclab.inputs.units import is_quantity
from mrclab.report.content import Unit
from mrclab.spec.expect import show

FIGURES = {
    "seconds": "time",
    "bytes": "data moved",
    "slowest_bps": "slowest flow's goodput",
    "step_p50_s": "median step time",
    "step_p99_s": "99th percentile step time",
    "step_max_s": "slowest step's time",
    "busbw_bps": "bus bandwidth",
    "slowdown_p50": "median slowdown",
    "slowdown_p99": "99th percentile slowdown",
    "gpu_hours": "GPU-hours",
    "gpu_hours_lost": "GPU-hours lost",
    "retransmits": "packets resent",
    "evictions": "paths evicted",
    "avoided_after_s": "time until avoided",
    "reused_after_s": "time until reused",
    "p50_s": "median",
    "p99_s": "99th percentile",
}
OVER_FLOWS = {
    "min": "least of any flow",
    "median": "median flow",
    "max": "most of any flow",
    "sum": "all flows",
}
WHOLE = {"flows.goodput_bps.min": "goodput of the slowest flow", "pfc.pauses": "PFC pauses"}
SECTIONS = {"switch_counters": "packets at switches", "host_counters": "frames discarded by hosts"}
SETTINGS = {
    "for": "length",
    "at": "start",
    "fraction": "loss",
    "ber": "bit error rate",
    "mtbf": "time between failures",
    "qps": "QPs",
    "evs": "EVs",
    "mtu": "MTU",
    "down_for": "time to repair",
}
ENDINGS: dict[Unit, tuple[str, ...]] = {
    "bps": ("_bps",),
    "s": ("_s", "seconds"),
    "bytes": ("bytes",),
    "share": ("_kept", "_regained", "_share", "_imbalance", "efficiency"),
}


def _stem(metric: str) -> str:
    return re.sub(r"^(flows\..*)\.(min|median|max|sum)$", r"\1", metric)


def unit_of(metric: str) -> Unit:
    if metric.endswith("steps_kept"):
        return "ratio"
    return next((unit for unit, ends in ENDINGS.items() if _stem(metric).endswith(ends)), "ratio")


def shown(metric: str, value: float) -> str:
    return f"{value:.1%}" if unit_of(metric) == "share" else show(_stem(metric), value)


def metric_words(metric: str) -> str:
    if metric in WHOLE:
        return WHOLE[metric]
    *owner, key = _stem(metric).split(".")
    words = FIGURES.get(key) or re.sub(r"_(bps|s|bytes)$", "", key).replace("_", " ")
    if owner == ["flows"]:
        return f"{words}, {OVER_FLOWS[metric.rpartition('.')[2]]}"
    if len(owner) == 1:
        return f"{SECTIONS.get(owner[0], owner[0])}, {words}"
    return f"{'.'.join(owner[1:])}: {words}" if owner else words


def key_words(key: str) -> str:
    *owner, last = key.split(".")
    words = SETTINGS.get(last, last.replace("_", " "))
    if len(owner) == 2 and owner[0] == "faults" and last in ("for", "at"):
        return f"{'fault' if is_quantity(owner[1]) else owner[1]}'s {words}"
    return words
