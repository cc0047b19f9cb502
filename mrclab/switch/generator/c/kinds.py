"""The C type that holds each value, which follows from its bounds."""

from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum

from mrclab.switch.generator.ir import Assign, Block, Expr, statements
from mrclab.switch.schema import ArraySpec, TableSpec

MOST_CELLS = 2**16  # C keeps an array whole, as far as its last cell in use. Python keeps only those in use
MOST_ARGUMENTS = 15  # of an action, as in pipeline.h


class Kind(StrEnum):
    U64 = "u64"
    I128 = "i128"
    U128 = "u128"
    OBJECT = "Object"  # Python's
    ROW = "Row"


def kind_of_range(low: int, high: int) -> Kind:
    if low >= 0 and high < 2**128:
        return Kind.U64 if high < 2**64 else Kind.U128
    return Kind.I128 if low >= -(2**127) and high < 2**127 else Kind.OBJECT


def kind_of(*values: Expr) -> Kind:
    """One that holds them all."""
    return kind_of_range(min(e.low for e in values), max(e.high for e in values))


def is_dense(array: ArraySpec) -> bool:
    """Whether C holds this counter or register."""
    return array.size <= MOST_CELLS and array.width <= 128


def has_attachments(table: TableSpec) -> bool:
    return bool(table.has_counter or table.meter or table.has_timeouts or table.profile)


def is_plain(table: TableSpec) -> bool:
    """Whether C can remember its lookups: its keys and rows are only numbers, of up to 128 bits."""
    arguments = [table.parameter_bounds(action) for action in table.action_list]
    return (
        not has_attachments(table)
        and sum(key.width for key in table.keys) <= 128
        and all(len(bounds) <= MOST_ARGUMENTS for bounds in arguments)
        and all(kind_of_range(*each) is not Kind.OBJECT for bounds in arguments for each in bounds)
    )


def variable_kinds(body: Block, plain_tables: Collection[int]) -> dict[str, Kind]:
    seen: defaultdict[str, list[Expr]] = defaultdict(list)
    kinds: dict[str, Kind] = {}
    for statement in statements(body):
        value = statement.value
        for node in value.walk():
            if node.op == "var":
                seen[node.text].append(node)
        if not isinstance(statement, Assign):
            continue
        seen[statement.name].append(value)
        if value.op == "call" and value.text in ("lookup", "default", "member"):
            kinds[statement.name] = Kind.ROW if value.number in plain_tables else Kind.OBJECT
        elif value.op == "join":
            kinds[statement.name] = Kind.OBJECT
    return {name: kinds.get(name) or kind_of(*values) for name, values in seen.items()}
