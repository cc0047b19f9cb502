"""What a program offers its controller: tables, actions, counters and meters. Its switches share this."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from mrclab.errors import InputError, suggest
from mrclab.switch.document import Node
from mrclab.switch.generator.algebra import MAX_WIDTH, ones
from mrclab.switch.generator.layout import Layout

DROP_PORT = 511
PRIORITY_QUEUES = 8  # as `simple_switch_grpc -- --priority-queues 8`: all that v1model's field can name
ONE_PACKET = 1 << 64
_IS_INDIRECT = {"simple": False, "indirect": True, "indirect_ws": True}

T = TypeVar("T")
# An exact table's key is its value, or a tuple of its values. The others have a pair per field (value and
# mask, or low and high) and then the priority.
Key = Any
# The number of an action within its table, its arguments, and the entry's `Direct` if the table has any.
Row = tuple[Any, ...]
NO_ACTION: Row = (-1,)
# In place of an action's number, in a table with an action profile. A `Group` follows it.
INDIRECT = -2


class Names(dict[str, T], Generic[T]):
    """Finds things by their full name, or by a dotted suffix that only one of them has."""

    def __init__(self, what: str, items: Iterable[tuple[str, T]]) -> None:
        super().__init__(items)
        self._what = what
        self._full = list(self)

    def __missing__(self, name: str) -> T:
        found = [full for full in self._full if full.endswith(f".{name}")]
        if len(found) > 1:
            raise InputError(f"'{name}' could be more than one {self._what}: {', '.join(found)}.")
        if not found:
            parts = str(name).count(".") + 1
            choices = [".".join(full.split(".")[-parts:]) for full in self._full]
            raise InputError(f"There is no {self._what} called '{name}'. {suggest(name, choices)}")
        self[name] = self[found[0]]
        return self[name]


@dataclass(frozen=True)
class ArraySpec:
    name: str
    number: int
    size: int
    width: int = 0  # of a register, or of a value set's members
    counts_bytes: bool = False  # of a meter


@dataclass(frozen=True)
class KeySpec:
    name: str
    kind: str  # exact, lpm, ternary or range
    width: int
    mask: int  # the bits that take part


@dataclass(frozen=True)
class ActionSpec:
    name: str
    number: int
    json_id: int
    widths: dict[str, int]  # of its parameters, in order


@dataclass(frozen=True)
class ProfileSpec:
    name: str
    has_selector: bool


@dataclass(eq=False)
class TableSpec:
    name: str
    number: int
    keys: list[KeySpec]
    action_list: list[ActionSpec]
    size: int
    has_counter: bool
    meter: ArraySpec | None
    profile: ProfileSpec | None = None
    has_timeouts: bool = False
    default: Row | None = None
    default_is_const: bool = False
    const_rows: dict[Key, Row] | None = None
    kind: str = field(init=False)  # exact, lpm or priority
    actions: Names[ActionSpec] = field(init=False)

    def __post_init__(self) -> None:
        kinds = {key.kind for key in self.keys}
        self.kind = "priority" if kinds & {"ternary", "range"} else "lpm" if "lpm" in kinds else "exact"
        self.actions = Names(f"action of {self.name}", ((a.name, a) for a in self.action_list))

    def parameter_bounds(self, action: ActionSpec) -> list[tuple[int, int]]:
        """The JSON's own entries may hold negative arguments, which a controller cannot write."""
        rows = [*(self.const_rows or {}).values(), self.default]
        columns = zip(*(row[1:] for row in rows if row and row[0] == action.number), strict=True)
        given = list(columns) or [()] * len(action.widths)
        return [
            (min([0, *values]), max([ones(width), 1, *values]))
            for width, values in zip(action.widths.values(), given, strict=True)
        ]


class Schema:
    def __init__(self, root: Node, layout: Layout) -> None:
        self._layout = layout
        self._actions = {action["id"].integer(): action for action in root["actions"]}
        self.counters: dict[str, ArraySpec] = {}
        self.registers: dict[str, ArraySpec] = {}
        self.meters: dict[str, ArraySpec] = {}
        self._direct_meters: dict[str, ArraySpec] = {}
        for name, node in root["counter_arrays"].by_name().items():
            if not node["is_direct"].flag():
                self.counters[name] = ArraySpec(name, len(self.counters), node["size"].integer())
        for name, node in root["register_arrays"].by_name().items():
            width = node["bitwidth"].integer(1, MAX_WIDTH)
            self.registers[name] = ArraySpec(name, len(self.registers), node["size"].integer(), width)
        for name, node in root["meter_arrays"].by_name().items():
            if node["rate_count"].value != 2:
                raise node.unsupported("a meter that does not have two rates")
            group = self._direct_meters if node["is_direct"].flag() else self.meters
            counts_bytes = node["type"].one_of({"bytes": True, "packets": False}, "meter type")
            size = 0 if node["is_direct"].flag() else node["size"].integer()
            group[name] = ArraySpec(name, len(group), size, counts_bytes=counts_bytes)
        self.value_sets = {
            name: ArraySpec(name, number, 0, node["compressed_bitwidth"].integer(0, MAX_WIDTH))
            for number, (name, node) in enumerate(root["parse_vsets"].by_name().items())
        }
        self.value_set_names = Names("value set", self.value_sets.items())
        # How many fields each digest has. Every call has a learn list of its own, named after its struct.
        self.digest_sizes: dict[str, set[int]] = {}
        for node in root["learn_lists"]:
            self.digest_sizes.setdefault(node["name"].text(), set()).add(len(list(node["elements"])))
        self.profiles = {
            name: ProfileSpec(name, node["selector"].present)
            for control in root["pipelines"]
            for name, node in control["action_profiles"].by_name().items()
        }
        self.tables: dict[str, TableSpec] = {}
        for control in root["pipelines"]:
            for name, node in control["tables"].by_name().items():
                if name in self.tables:
                    raise node.malformed("this name is used twice")
                self.tables[name] = self._table(node)
        # p4c wraps each bare statement in a table of its own, which no controller can change.
        self.table_names = Names(
            "table", ((name, t) for name, t in self.tables.items() if t.keys or not t.default_is_const)
        )
        self.counter_names = Names("counter", self.counters.items())
        self.register_names = Names("register", self.registers.items())
        self.meter_names = Names("meter", self.meters.items())

    def _table(self, node: Node) -> TableSpec:
        is_indirect = node["type"].one_of(_IS_INDIRECT, "table type")
        actions = []
        for number, reference in enumerate(node["action_ids"]):
            action = reference.one_of(self._actions, "action id")
            parameters = action["runtime_data"].by_name()
            widths = {name: p["bitwidth"].integer(0, MAX_WIDTH) for name, p in parameters.items()}
            actions.append(ActionSpec(action["name"].text(), number, reference.integer(), widths))
        if [action.name for action in actions] != [name.text() for name in node["actions"]]:
            raise node.malformed("its actions and action_ids do not agree")
        if is_indirect:  # tables that share a profile must give its members' actions the same numbers
            by_name = sorted(actions, key=lambda action: action.name)
            actions = [replace(action, number=number) for number, action in enumerate(by_name)]
        meter = node["direct_meters"]
        table = TableSpec(
            name=node["name"].text(),
            number=len(self.tables),
            keys=[self._key(key) for key in node["key"]],
            action_list=actions,
            size=node["max_size"].integer(),
            has_counter=node["with_counters"].flag(),
            meter=meter.one_of(self._direct_meters, "direct meter") if meter.present else None,
            profile=node["action_profile"].one_of(self.profiles, "action profile") if is_indirect else None,
            has_timeouts=node["support_timeout"].flag(),
        )
        if table.kind == "lpm" and sum(key.kind == "lpm" for key in table.keys) > 1:
            raise node.malformed("a table can have only one lpm key")
        if (default := node["default_entry"]).present:
            table.default = _row(table, default)
            table.default_is_const = default["action_entry_const"].flag()
            if default["action_const"].flag() and not table.default_is_const:
                raise default.unsupported("a constant default action whose arguments can change")
        if node["entries"].present:
            table.const_rows = _const_rows(table, node["entries"])
        return table

    def _key(self, node: Node) -> KeySpec:
        kind, target = node["match_type"].text(), node["target"]
        if kind == "valid":
            return KeySpec(str(node["name"].value or target.text()), "exact", 1, 1)
        if kind not in ("exact", "lpm", "ternary", "optional", "range"):
            raise node.unsupported(f"the match kind '{kind}'")
        matched = self._layout.field(target)
        if matched.varying_width:
            raise node.unsupported("a varbit as a key")
        name = node["name"].text() if node["name"].present else f"{target[0].text()}.{target[1].text()}"
        mask = ones(matched.width) & (node["mask"].hexadecimal() if node["mask"].present else -1)
        return KeySpec(name, "ternary" if kind == "optional" else kind, matched.width, mask)


def _row(table: TableSpec, node: Node) -> Row:
    action = node["action_id"].one_of({a.json_id: a for a in table.action_list}, "action id in this table")
    arguments = [argument.hexadecimal() for argument in node["action_data"]]
    if len(arguments) != len(action.widths):
        raise node.malformed(f"{action.name} takes {len(action.widths)} arguments, not {len(arguments)}")
    return (action.number, *arguments)


def _const_rows(table: TableSpec, entries: Node) -> dict[Key, Row]:
    rows: dict[Key, Row] = {}
    # In the JSON the lowest priority wins, and in P4Runtime the highest.
    last = max((entry["priority"].integer() for entry in entries if table.kind == "priority"), default=0)
    for entry in entries:
        fields = list(entry["match_key"])
        if len(fields) != len(table.keys) or not fields:
            raise entry.malformed(f"the table has {len(table.keys)} keys, and this entry {len(fields)}")
        pairs = [_const_match(key, node) for key, node in zip(table.keys, fields, strict=True)]
        key: Key
        if table.kind == "exact":
            key = pairs[0][0] if len(pairs) == 1 else tuple(value for value, _ in pairs)
        else:
            key = (*pairs, last + 1 - entry["priority"].integer() if table.kind == "priority" else 0)
        if key in rows:
            raise entry.malformed("an earlier entry has the same key")
        rows[key] = _row(table, entry["action_entry"])
    return rows


def _const_match(key: KeySpec, node: Node) -> tuple[int, int]:
    kind, everything = node["match_type"].text(), ones(key.width)
    if {"valid": "exact", "optional": "ternary"}.get(kind, kind) != key.kind:
        raise node.malformed(f"the table's key is {key.kind}, not {kind}")
    if kind == "range":
        return node["start"].hexadecimal(), node["end"].hexadecimal()
    value = int(node["key"].flag()) if kind == "valid" else node["key"].hexadecimal()
    mask = everything
    if kind == "lpm":
        mask ^= everything >> node["prefix_length"].integer(0, key.width)
    elif key.kind == "ternary" and node["mask"].present:
        mask &= node["mask"].hexadecimal()
    return value & mask & key.mask, mask
