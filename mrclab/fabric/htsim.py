"""The topology files of the htsim simulator: a fat tree of two or three tiers, in one plane.

Nodes 32
Tiers 2
Podsize 32
Tier 0
Downlink_speed_Gbps 100
...
"""

import re
from pathlib import Path
from typing import Any

from mrclab.errors import InputError, suggest
from mrclab.inputs.document import Document, read_text

HEADER_KEYS = ("nodes", "tiers", "podsize")
TIER_KEYS = (
    "downlink_speed_gbps",
    "radix_down",
    "radix_up",
    "bundle",
    "downlink_latency_ns",
    "switch_latency_ns",
    "queue_down",
    "queue_up",
    "oversubscribed",  # which follows from the radixes
)


class _Section:
    """The header, or one tier."""

    def __init__(self, path: Path, line: int, title: str) -> None:
        self._path, self._line, self._title = path, line, title
        self.values: dict[str, tuple[int, int]] = {}  # each with its line

    def get(self, key: str, default: int | None = None, least: int = 1) -> int:
        if key not in self.values and default is None:
            raise self.error(key, f"{self._title} has no {key.capitalize()}. Add it.")
        value = self.values[key][0] if key in self.values else default or 0
        if value < least:
            raise self.error(key, f"{key.capitalize()} must be at least {least}.")
        return value

    def share(self, key: str, parts: int, of_what: str) -> int:
        if self.get(key) % parts:
            raise self.error(key, f"{key.capitalize()} must be a multiple of {of_what}, which is {parts}.")
        return self.get(key) // parts

    def place(self, key: str) -> str:
        return f"{self._path}:{self.values[key][1] if key in self.values else self._line}"

    def error(self, key: str, text: str) -> InputError:
        return InputError(f"{self.place(key)}: {text}")


def read_topo(path: Path) -> Document:
    header, tiers = _sections(path)
    if header.get("tiers") not in (2, 3) or len(tiers) != header.get("tiers"):
        raise header.error(
            "tiers", f"there must be 2 or 3 tiers, each with its section. The file has {len(tiers)}."
        )
    data = _shape(header, tiers)
    data |= _delays(tiers, data) | _queues(tiers)
    document = Document(data, str(path))
    document.places[()] = header.place("nodes")
    return document


def _sections(path: Path) -> tuple[_Section, list[_Section]]:
    sections = [_Section(path, 1, "the file")]
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if not (words := text.partition("#")[0].lower().split()):
            continue
        key, keys = words[0], ("tier", *(TIER_KEYS if len(sections) > 1 else HEADER_KEYS))
        if key not in keys:
            raise InputError(f"{path}:{line}: unknown word '{key[:40]}'. {suggest(key, keys)}")
        if len(words) != 2 or not re.fullmatch(r"[0-9]{1,12}", words[1]):
            raise InputError(f"{path}:{line}: {key.capitalize()} must be followed by one whole number.")
        if key == "tier":
            if int(words[1]) != len(sections) - 1:
                raise InputError(
                    f"{path}:{line}: expected Tier {len(sections) - 1}. List them from the hosts up."
                )
            sections.append(_Section(path, line, f"tier {words[1]}"))
        elif key in sections[-1].values:
            raise InputError(f"{path}:{line}: {key.capitalize()} is given twice. Keep one.")
        else:
            sections[-1].values[key] = int(words[1]), line
    return sections[0], sections[1:]


def _shape(header: _Section, tiers: list[_Section]) -> dict[str, Any]:
    """A bundle of parallel links becomes one link of their total rate."""
    leaf, spine = tiers[:2]
    if leaf.get("bundle", 1) != 1:
        raise leaf.error("bundle", "a host has one link in a plane. Remove this, and set topology.planes.")
    rates = [f"{tier.get('downlink_speed_gbps') * tier.get('bundle', 1)}Gbps" for tier in tiers]
    pods = header.share("nodes", header.get("podsize"), "Podsize")
    leaves = header.share("podsize", leaf.get("radix_down"), "tier 0's Radix_down")
    spines = leaf.share("radix_up", spine.get("bundle", 1), "tier 1's Bundle")
    _check_radix(spine, leaves, "leaves of a pod")
    shape = {"planes": 1, "leaves": leaves, "spines": spines, "hosts_per_leaf": leaf.get("radix_down")}
    if len(tiers) == 2:
        if pods != 1:
            raise header.error("podsize", "two tiers make one pod. Set Podsize to Nodes.")
        return {**shape, "link_rate": rates[0], "uplink_rate": rates[1]}
    _check_radix(tiers[2], pods, "pods")
    cores = spines * spine.share("radix_up", tiers[2].get("bundle", 1), "tier 2's Bundle")
    rate_keys = dict(zip(("link_rate", "uplink_rate", "core_rate"), rates, strict=True))
    return {"kind": "three-tier", **shape, "pods": pods, "cores": cores, **rate_keys}


def _check_radix(tier: _Section, below: int, what: str) -> None:
    if tier.get("radix_down") != (needed := below * tier.get("bundle", 1)):
        raise tier.error("radix_down", f"Radix_down must be {needed}, to reach the {below} {what}.")


def _delays(tiers: list[_Section], shape: dict[str, Any]) -> dict[str, Any]:
    """A topology has one switch latency. What a tier has beyond it goes on the links around it, half on each."""
    latencies_ns = [tier.get("switch_latency_ns", 0, least=0) for tier in tiers]
    least_ns = min(latencies_ns)
    switches_ns = [0, *(each - least_ns for each in latencies_ns)]
    delays = [
        f"{tier.get('downlink_latency_ns', least=0) + (switches_ns[index] + switches_ns[index + 1]) / 2:.1f}ns"
        for index, tier in enumerate(tiers)
    ]
    leaves = [f"l{number + 1}" for number in range(shape["leaves"] * shape.get("pods", 1))]
    cores = [f"c{number + 1}" for number in range(shape.get("cores", 0))]
    overrides = [
        {"at": switches, "delay": delay}
        for switches, delay in zip((leaves, cores), delays[1:], strict=False)
        if delay != delays[0]
    ]
    latency = {"switch_latency": f"{least_ns}ns"} if least_ns else {}
    return {"link_delay": delays[0], "link_overrides": overrides, **latency}


def _queues(tiers: list[_Section]) -> dict[str, int]:
    given = [(tier, key) for tier in tiers for key in ("queue_down", "queue_up") if key in tier.values]
    for tier, key in given:
        if tier.get(key) != given[0][0].get(given[0][1]):
            raise tier.error(
                key, "all queues have one size here. Make them equal, or remove them and set queue_limit."
            )
    return {"queue_limit": given[0][0].get(given[0][1])} if given else {}
