"""Checks an `Entry` against its table, and converts it to the key and row that are stored, and back."""

from collections.abc import Collection, Mapping, Sequence

from mrclab.errors import InputError, suggest
from mrclab.fabric.program import Entry, Match, Prefix, Range, Ternary
from mrclab.switch.runtime import FieldTest
from mrclab.switch.schema import INDIRECT, Key, KeySpec, Row, TableSpec


def to_key(table: TableSpec, match: Mapping[str, Match], priority: int) -> Key:
    if (table.kind == "priority") != (priority != 0) or priority < 0:
        need = "need a positive" if table.kind == "priority" else "take no"
        raise InputError(f"{table.name}: its entries {need} priority.")
    if table.kind != "exact":
        _check_names(table.name, "key", match, [key.name for key in table.keys], required=False)
        return (*(_pair(table.name, key, match.get(key.name)) for key in table.keys), priority)
    values = []
    for key in table.keys:
        value = match.get(key.name)
        if type(value) is not int or value >> key.width:
            _check_names(table.name, "key", match, [key.name for key in table.keys])
            value = _number(table.name, key.name, value, key.width)
        values.append(value & key.mask)
    if len(match) > len(values) or not values:
        _check_names(table.name, "key", match, [key.name for key in table.keys])
        if not values:
            raise InputError(f"{table.name}: a table with no key has only its default action.")
    return values[0] if len(values) == 1 else tuple(values)


def to_tests(owner: str, keys: Sequence[KeySpec], match: Mapping[str, Match]) -> tuple[FieldTest, ...]:
    """One member of a value set, whose fields lie side by side in the parser's key."""
    tests, shift = [], sum(key.width for key in keys)
    for key in keys:
        shift -= key.width
        first, second = _pair(owner, key, match.get(key.name))
        is_range = key.kind == "range"
        tests.append(
            FieldTest(shift, (1 << key.width) - 1, first, second)
            if is_range
            else FieldTest(shift, second, first, first)
        )
    return tuple(tests)


def to_row(table: TableSpec, action_name: str, params: Mapping[str, int]) -> Row:
    action = table.actions[action_name]
    row = [action.number]
    for name, width in action.widths.items():
        value = params.get(name)
        if type(value) is not int or value >> width:
            _check_names(action.name, "parameter", params, action.widths)
            value = _number(action.name, name, value, width)
        row.append(value)
    if len(params) >= len(row):
        _check_names(action.name, "parameter", params, action.widths)
    return tuple(row)


def to_match(table: TableSpec, key: Key) -> tuple[dict[str, Match], int]:
    """The fields and the priority. Fields that match anything are left out, as in P4Runtime."""
    match: dict[str, Match] = {}
    priority = 0
    if key is not None and table.kind == "exact":
        values = key if len(table.keys) > 1 else (key,)
        match = {spec.name: value for spec, value in zip(table.keys, values, strict=True)}
    elif key is not None:
        *pairs, priority = key
        for spec, pair in zip(table.keys, pairs, strict=True):
            if spec.kind == "exact" or pair != _pair(table.name, spec, None):
                match[spec.name] = _match(spec, *pair)
    return match, priority


def to_entry(table: TableSpec, key: Key, row: Row) -> Entry:
    """With no key, the default entry."""
    match, priority = to_match(table, key)
    action = table.action_list[row[0]]
    params = {
        name: value & (1 << w) - 1 for (name, w), value in zip(action.widths.items(), row[1:], strict=False)
    }
    return Entry(table.name, match, action.name, params, priority)


def to_entries(table: TableSpec, key: Key, row: Row) -> list[Entry]:
    """One for each member, if the row points to a group."""
    rows = [member.row for member in row[1].members] if row[0] == INDIRECT else [row]
    return [to_entry(table, key, each) for each in rows]


def _check_names(
    owner: str, what: str, given: Collection[str], known: Collection[str], required: bool = True
) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{owner}: there is no {what} '{name}'. {suggest(name, known)}")
    for name in known if required else ():
        if name not in given:
            raise InputError(f"{owner}: the {what} '{name}' is missing.")


def _number(owner: str, name: str, value: object, width: int) -> int:
    if not isinstance(value, int):
        raise InputError(f"{owner}: '{name}' needs a whole number, not {value!r}.")
    if value >> width:
        raise InputError(f"{owner}: {value:#x} does not fit in the {width} bits of '{name}'.")
    return int(value)


def _pair(owner: str, key: KeySpec, match: Match | None) -> tuple[int, int]:
    everything = (1 << key.width) - 1

    def number(value: object) -> int:
        return _number(owner, key.name, value, key.width)

    if match is None:
        if key.kind == "exact":
            raise InputError(f"{owner}: the key '{key.name}' is missing.")
        return (0, everything) if key.kind == "range" else (0, 0)
    if isinstance(match, Range) and key.kind == "range":
        if number(match.low) > number(match.high):
            raise InputError(f"{owner}: the range of '{key.name}' ends before it starts.")
        return match.low, match.high
    if isinstance(match, Prefix) and key.kind == "lpm":
        if not 0 <= match.length <= key.width:
            raise InputError(f"{owner}: a prefix of '{key.name}' has 0 to {key.width} bits.")
        value, mask = number(match.value), everything ^ everything >> match.length
    elif isinstance(match, Ternary) and key.kind == "ternary":
        value, mask = number(match.value), number(match.mask)
    elif isinstance(match, Prefix | Ternary | Range):
        raise InputError(f"{owner}: '{key.name}' is matched as {key.kind}, not by a {type(match).__name__}.")
    elif key.kind == "range":
        return number(match), number(match)
    else:
        value, mask = number(match), everything
    if value & ~mask:
        raise InputError(f"{owner}: the value of '{key.name}' has bits set outside its prefix or mask.")
    return value & key.mask, mask


def _match(key: KeySpec, first: int, second: int) -> Match:
    if key.kind == "exact":
        return first
    if key.kind == "lpm":
        return Prefix(first, second.bit_count())
    return Ternary(first, second) if key.kind == "ternary" else Range(first, second)
