"""A compiled P4 program, and the table entries and counters that go with it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

COMPILERS = ("auto", "builtin", "p4c")
CPU_PORT = 510  # the last that v1model can name, since 511 means drop
# The counters of mrc.p4 and of the buffer, each indexed by port. Nothing is assumed of any other's index.
PORT_COUNTERS = (
    *("forwarded", "marked", "trimmed", "dropped_queue_full", "dropped_buffer_full", "dropped_not_ipv6"),
    *("dropped_hop_limit", "dropped_not_my_sid", "dropped_no_usid_route", "dropped_no_ipv6_route"),
    *("pause_frames", "dropped_headroom_full", "dropped_lossy_priority"),
)

_CLONING = ("clone_ingress_pkt_to_egress", "clone_egress_pkt_to_egress")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each dotted name, its shortest ending that no other has."""
    dotted = {name: f".{name}" for name in names}

    def shortest(name: str) -> str:
        parts = name.split(".")
        endings = (".".join(parts[start:]) for start in reversed(range(len(parts))))
        return next((e for e in endings if sum(d.endswith(f".{e}") for d in dotted.values()) == 1), name)

    return {name: shortest(name) for name in dotted}


def _completed(name: str, full_names: Iterable[str]) -> str:
    found = [full for full in full_names if f".{full}".endswith(f".{name}")]
    return found[0] if len(found) == 1 else name


def _constant(operand: Mapping[str, Any]) -> int | None:
    return int(operand["value"], 16) if operand["type"] == "hexstr" else None


@dataclass(frozen=True)
class Program:
    json_path: Path  # BMv2 JSON
    p4info_path: Path  # P4Info, in protobuf's text format
    source_hash: str
    compiler: str = "builtin"
    warnings: str = ""

    @cached_property
    def code(self) -> Any:
        """The BMv2 JSON, parsed."""
        return json.loads(self.json_path.read_bytes())

    def _operands(self, *operations: str) -> Iterator[list[Any]]:
        calls = (call for action in self.code["actions"] for call in action["primitives"])
        return (call["parameters"] for call in calls if call["op"] in operations)

    def names(self) -> set[str]:
        """Of its tables and actions, without the controls that hold them."""
        tables = [table for pipeline in self.code["pipelines"] for table in pipeline["tables"]]
        return {part["name"].rpartition(".")[2] for part in (*tables, *self.code["actions"])}

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        """The names of each table's."""
        tables = (table for pipeline in self.code["pipelines"] for table in pipeline["tables"])
        return {table["name"]: [key["name"] for key in table["key"] if "name" in key] for table in tables}

    def with_full_keys(self, entry: "Entry") -> "Entry":
        """A key may go by a unique dotted suffix too. Any other name is left for the switch to refuse."""
        keys = self._keys.get(_completed(entry.table, self._keys), [])
        match = {_completed(name, keys): value for name, value in entry.match.items()}
        return replace(entry, match=match) if len(match) == len(entry.match) else entry

    def with_short_keys(self, entry: "Entry") -> "Entry":
        """For one as the embedded switch lists it, with full names."""
        short = short_names(self._keys[entry.table])
        return replace(entry, match={short.get(name, name): value for name, value in entry.match.items()})

    def log_formats(self) -> set[str]:
        return {operands[0]["value"] for operands in self._operands("log_msg")}

    def clone_sessions(self) -> set[int | None]:
        """Those that it clones to. None stands for any that is not a constant."""
        return {_constant(operands[0]) for operands in self._operands(*_CLONING)}

    def multicast_groups(self) -> set[int | None]:
        """In the same way."""
        assigned = self._operands("assign", "modify_field")
        return {
            _constant(new) for old, new, *_ in assigned if old["value"] == ["standard_metadata", "mcast_grp"]
        } - {0}

    def has_controller_headers(self) -> bool:
        return "controller_packet_metadata" in self.p4info_path.read_text()

    @cached_property
    def counter_labels(self) -> dict[str, str]:
        """What each counter is reported as, by its full name. Only copies of one of mrc.p4's share a label."""
        arrays = self.code.get("counter_arrays", [])
        labels = short_names(array["name"] for array in arrays)
        for array in arrays:
            if (last := array["name"].rpartition(".")[2]) in PORT_COUNTERS:
                labels[array["name"]] = f"{array['binding']}.{last}" if array["is_direct"] else last
        return labels

    @cached_property
    def direct_counters(self) -> dict[str, str]:
        """The label of each, by its table's full name."""
        arrays = self.code.get("counter_arrays", [])
        return {
            array["binding"]: self.counter_labels[array["name"]] for array in arrays if array["is_direct"]
        }

    def own_counter_cells(self) -> int:
        """In the counter arrays that mrc.p4 does not have."""
        arrays = (array for array in self.code.get("counter_arrays", []) if not array["is_direct"])
        return sum(
            array["size"] for array in arrays if self.counter_labels[array["name"]] not in PORT_COUNTERS
        )

    @cached_property
    def register_sizes(self) -> dict[str, int]:
        """By full name."""
        return {array["name"]: array["size"] for array in self.code.get("register_arrays", [])}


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
    """One table entry. Tables, keys and actions go by their full name, or by a unique dotted suffix of it.

    In a table with an action selector, entries that are written together with one key make a group.
    """

    table: str
    match: Mapping[str, Match]
    action: str = ""  # needless only in one that is to be deleted
    params: Mapping[str, int] = field(default_factory=dict)
    priority: int = 0  # as in P4Runtime: the highest wins
    idle_timeout_s: float = field(default=0.0, compare=False, repr=False)  # 0 for never

    @property
    def key_text(self) -> str:
        """As it is typed at the prompt."""
        keys = [f"{name}={_match_text(match)}" for name, match in self.match.items()]
        return " ".join([*keys, f"priority {self.priority}"] if self.priority else keys)


def _match_text(match: Match) -> str:
    if isinstance(match, Prefix):
        return f"{match.value:#x}/{match.length}"
    if isinstance(match, Ternary):
        return f"{match.value:#x}&{match.mask:#x}"
    return f"{match.low}..{match.high}" if isinstance(match, Range) else str(match)


@dataclass(frozen=True)
class Replication:
    """A copy goes to each port. Write (port, instance) to set a copy's `egress_rid`, which is otherwise 0."""

    noun: ClassVar[str]
    IDS: ClassVar[range] = range(1, 2**15)  # those that BMv2 takes

    id: int
    ports: Sequence[int | tuple[int, int]] = ()

    @property
    def replicas(self) -> list[tuple[int, int]]:
        return [port if isinstance(port, tuple) else (port, 0) for port in self.ports]


class CloneSession(Replication):
    noun = "clone session"


class MulticastGroup(Replication):
    noun = "multicast group"


Writable = Entry | Replication


class Count(NamedTuple):
    packets: int
    bytes: int


def add_counts(counts: dict[str, dict[int, Count]], label: str, cells: Mapping[int, Count]) -> None:
    """Those that are not zero, to any that are there."""
    for index, count in cells.items():
        if any(count):
            old = counts.setdefault(label, {}).get(index, Count(0, 0))
            counts[label][index] = Count(old.packets + count.packets, old.bytes + count.bytes)
