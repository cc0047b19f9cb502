"""The entries of one table in one switch, arranged for lookup.

The daemon changes tables in one thread while it forwards in another, so whatever a lookup iterates over
is replaced whole, never edited.
"""

from array import array
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from mrclab.errors import InputError
from mrclab.switch.entries import to_match
from mrclab.switch.runtime import Meter
from mrclab.switch.schema import NO_ACTION, Key, Row, TableSpec

T = TypeVar("T")


class DuplicateEntryError(InputError):
    """The table already has an entry with this key."""


class MissingEntryError(InputError):
    """The table has no entry with this key."""


class TableRefusedError(InputError):
    """The entry is sound, but the table is full or constant."""


class TableFullError(TableRefusedError):
    """The table has as many entries as its size."""


@dataclass(slots=True)
class Direct:
    """The counter, meter and idle timer that belong to one entry."""

    count: int = 0
    meter: Meter = field(default_factory=Meter)
    hit_at: int = 0  # or when the timeout was set, if that was later
    timeout_ticks: int = 0  # 0 for never


@lru_cache(maxsize=4096)
def _shared(value: T) -> T:
    """One copy for all switches: they hold much the same entries, and one copy stays in the CPU's cache."""
    return value


class Table:
    """A table with exact keys, where the dictionary of entries is the index too."""

    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        self.rows: dict[Key, Row] = {}
        self.default = spec.default or NO_ACTION
        self.changes = array("Q", [0])  # where C can see it, since C remembers lookups
        self.has_direct = spec.has_counter or spec.meter is not None or spec.has_timeouts
        for key, row in (spec.const_rows or {}).items():
            self._store(key, (*row, Direct()) if self.has_direct else row)

    @property
    def lookup(self) -> Callable[[Key], Row | None]:
        return self.rows.get

    def insert(self, key: Key, row: Row) -> None:
        if key in self.rows:
            raise DuplicateEntryError(f"{self._describe(key)} is already there. Modify it instead.")
        if self.spec.const_rows is not None:
            raise self._constant()
        if len(self.rows) >= self.spec.size:
            raise TableFullError(f"{self.spec.name} is full at {self.spec.size} entries. Raise its size.")
        self._store(key, (*row, Direct()) if self.has_direct else row)
        self.changes[0] += 1

    def modify(self, key: Key, row: Row) -> None:
        old = self.row(key)
        if self.spec.const_rows is not None:
            raise self._constant()
        self._store(key, (*row, old[-1]) if self.has_direct else row)
        self.changes[0] += 1

    def delete(self, key: Key) -> None:
        self.row(key)
        if self.spec.const_rows is not None:
            raise self._constant()
        self._remove(key)
        self.changes[0] += 1

    def set_default(self, row: Row | None) -> None:
        """With no row, goes back to the program's own default."""
        if self.spec.default_is_const:
            raise TableRefusedError(f"{self.spec.name}: its default action is constant.")
        self.default = row or self.spec.default or NO_ACTION

    def row(self, key: Key) -> Row:
        if key not in self.rows:
            raise MissingEntryError(f"{self._describe(key)} is not there.")
        return self.rows[key]

    def idle_keys(self, now: int) -> list[Key]:
        if not self.spec.has_timeouts:
            return []
        rows = list(self.rows.items())
        return [key for key, row in rows if 0 < row[-1].timeout_ticks <= now - row[-1].hit_at]

    def _constant(self) -> TableRefusedError:
        return TableRefusedError(f"{self.spec.name}: its entries are constant.")

    def _describe(self, key: Key) -> str:
        return f"{self.spec.name}: the entry for {to_match(self.spec, key)[0]}"

    def _store(self, key: Key, row: Row) -> None:
        self.rows[_shared(key)] = row if self.has_direct or self.spec.profile else _shared(row)

    def _remove(self, key: Key) -> None:
        del self.rows[key]


def _combined(spec: TableSpec, key: Key) -> tuple[int, int]:
    """The value and mask of all the fields side by side, as the generated code presents a packet's."""
    value = mask = 0
    for part, (first, second) in zip(spec.keys, key, strict=False):
        value = value << part.width | (0 if part.kind == "range" else first)
        mask = mask << part.width | (0 if part.kind == "range" else second)
    return value, mask


class PrefixTable(Table):
    """One dictionary per prefix length, longest first."""

    def __init__(self, spec: TableSpec) -> None:
        self._by_mask: dict[int, dict[int, Row]] = {}
        self._levels: list[tuple[int, dict[int, Row]]] = []
        super().__init__(spec)

    @property
    def lookup(self) -> Callable[[Key], Row | None]:
        return self._longest

    def _longest(self, wanted: int) -> Row | None:
        for mask, level in self._levels:
            if row := level.get(wanted & mask):
                return row
        return None

    def _store(self, key: Key, row: Row) -> None:
        value, mask = _combined(self.spec, key)
        if mask not in self._by_mask:
            self._by_mask[mask] = {}
            self._levels = sorted(self._by_mask.items(), reverse=True)
        self.rows[key] = self._by_mask[mask][value] = row

    def _remove(self, key: Key) -> None:
        value, mask = _combined(self.spec, key)
        del self.rows[key], self._by_mask[mask][value]


class _Rule(NamedTuple):
    value: int
    mask: int
    ranges: list[tuple[int, int, int, int]]  # shift, mask, low, high
    key: Key


class PriorityTable(Table):
    """Ternary and range entries, tried from the highest priority down. The older of two equals wins."""

    def __init__(self, spec: TableSpec) -> None:
        self._rules: list[_Rule] = []
        super().__init__(spec)

    @property
    def lookup(self) -> Callable[[Key], Row | None]:
        return self._first

    def _first(self, wanted: int) -> Row | None:
        for value, mask, ranges, key in self._rules:
            if wanted & mask == value and all(low <= wanted >> s & m <= high for s, m, low, high in ranges):
                return self.rows.get(key)
        return None

    def _store(self, key: Key, row: Row) -> None:
        is_new = key not in self.rows
        self.rows[key] = row
        if is_new:
            ranges, shift = [], sum(part.width for part in self.spec.keys)
            for part, (low, high) in zip(self.spec.keys, key, strict=False):
                shift -= part.width
                if part.kind == "range":
                    ranges.append((shift, (1 << part.width) - 1, low, high))
            rules = list(self._rules)
            insort(rules, _Rule(*_combined(self.spec, key), ranges, key), key=lambda rule: -rule.key[-1])
            self._rules = rules

    def _remove(self, key: Key) -> None:
        self._rules = [rule for rule in self._rules if rule.key != key]
        del self.rows[key]


def new_table(spec: TableSpec) -> Table:
    return {"exact": Table, "lpm": PrefixTable, "priority": PriorityTable}[spec.kind](spec)
