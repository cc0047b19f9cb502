"""What an expression stands for while it is lowered: a number, or a place that holds one, or several."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import arithmetic, ir
from mrclab.compiler.lower.arithmetic import FALSE, op
from mrclab.compiler.places import Place


@dataclass(frozen=True)
class Part:
    """Some bits of a number."""

    whole: Value
    whole_width: int
    low: int
    width: int


@dataclass(frozen=True)
class Group:
    """A struct, tuple, header, union or stack."""

    items: dict[str, Value]
    valid: ir.Expr | None = None  # of a header
    name: str | None = None  # if BMv2 knows it as a header or a stack


@dataclass(frozen=True)
class Choice:
    """An element of a stack, chosen when the packet comes."""

    index: ir.Expr
    options: list[Value]


@dataclass(eq=False)
class Instance:
    """Of a parser, a control, an extern or a package."""

    type: t.Type
    name: str
    place: Place
    routine: tree.Routine | None = None
    arguments: dict[tree.Variable, Value] = field(default_factory=dict)
    members: dict[object, Instance] = field(default_factory=dict)
    array: ir.Array | None = None
    profile: ir.Profile | None = None


Value = ir.Expr | Part | Group | Choice | Instance


def across(value: Value, function: Callable[[Value], Value]) -> Value:
    """The function of each thing that the value may turn out to be."""
    if isinstance(value, Choice):
        return Choice(value.index, [across(option, function) for option in value.options])
    return function(value)


def as_group(value: Value) -> Group:
    assert isinstance(value, Group)
    return value


def item(value: Value, name: str) -> Value:
    return across(value, lambda group: as_group(group).items[name])


def scalar(value: Value) -> ir.Expr:
    if isinstance(value, Part):
        return arithmetic.cut(scalar(value.whole), value.low, value.width)
    if isinstance(value, Choice):
        # P4 leaves an index past the end undefined; here it reads the last element.
        result = scalar(value.options[-1])
        for position, option in reversed(list(enumerate(value.options[:-1]))):
            result = arithmetic.choose(op("==", value.index, ir.Num(position)), scalar(option), result)
        return result
    assert not isinstance(value, Group | Instance)
    return value


def validity(value: Value, type_: t.Type) -> ir.Expr:
    if t.is_kind(type_, "header_union"):
        return arithmetic.some([validity(item(value, name), part) for name, part in t.parts(type_).items()])
    return scalar(across(value, lambda header: as_group(header).valid or FALSE))


def equality(left: Value, right: Value, type_: t.Type) -> ir.Expr:
    if not isinstance(type_, t.Record | t.Stack):
        return op("==", scalar(left), scalar(right))
    same = arithmetic.every(
        [equality(item(left, n), item(right, n), part) for n, part in t.parts(type_).items()]
    )
    if not t.is_kind(type_, "header"):
        return same
    valid = validity(left, type_)
    return op("&&", op("==", valid, validity(right, type_)), op("||", arithmetic.negation(valid), same))


def flattened(value: Value, type_: t.Type) -> Iterator[tuple[Value, t.Type]]:
    if isinstance(type_, t.Record | t.Stack):
        for name, part in t.parts(type_).items():
            yield from flattened(item(value, name), part)
    else:
        yield value, type_


def fields_in(value: Value | None) -> set[ir.Field]:
    """All that it reads, or could write."""
    inner: list[Value | None] = []
    match value:
        case ir.Field():
            return {value}
        case ir.Op(operands=operands):
            inner = [*operands]
        case Part(whole=whole):
            inner = [whole]
        case Group(items=items, valid=valid):
            inner = [*items.values(), valid]
        case Choice(index=index, options=options):
            inner = [index, *options]
    return {found for part in inner for found in fields_in(part)}
