"""A compiled P4 program, and the table entries and counters that go with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

COMPILERS = ("auto", "builtin", "p4c")


@dataclass(frozen=True)
class Program:
    json_path: Path  # BMv2 JSON
    p4info_path: Path  # P4Info, in protobuf's text format
    source_hash: str
    compiler: str = "builtin"
    warnings: str = ""

    def names(self) -> set[str]:
        """Of its tables and actions, without the controls that hold them."""
        code = json.loads(self.json_path.read_bytes())
        tables = [table for pipeline in code["pipelines"] for table in pipeline["tables"]]
        return {part["name"].rpartition(".")[2] for part in (*tables, *code["actions"])}


@dataclass(frozen=True)
class Prefix:
    value: int
    length: int


@dataclass(frozen=True)
class Ternary:
    value: int
    mask: int


@dataclass(frozen=True)
class Range:
    low: int
    high: int


Match = int | Prefix | Ternary | Range
WriteKind = Literal["INSERT", "MODIFY", "DELETE"]


@dataclass(frozen=True)
class Entry:
    """One table entry. Tables and actions go by their full name, or by a unique dotted suffix of it."""

    table: str
    match: Mapping[str, Match]
    action: str
    params: Mapping[str, int] = field(default_factory=dict)
    priority: int = 0  # as in P4Runtime: the highest wins


class Count(NamedTuple):
    packets: int
    bytes: int
