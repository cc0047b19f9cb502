"""Casts, written and implied."""

from mrclab.compiler.check import tree
from mrclab.compiler.check.scope import Scope
from mrclab.compiler.check.tree import Aggregate, Const, Expr, Operation, Signature
from mrclab.compiler.check.types import (
    BOOL,
    INT,
    INVALID,
    Bits,
    Enum,
    NewType,
    Record,
    Stack,
    Type,
    bits,
    is_kind,
    parts,
)
from mrclab.compiler.places import Place
from mrclab.errors import suggest


def _retyped(value: Expr, to: Type, place: Place) -> Expr:
    if isinstance(value, Const):
        return Const(to, place, to.wrap(value.value) if isinstance(to, Bits) else value.value)
    return Operation(to, place, "cast", (value,))


def without_enum(value: Expr) -> Expr:
    """An enum that has a base type stands for its number wherever one is needed."""
    if isinstance(value.type, Enum) and value.type.base:
        return _retyped(value, value.type.base, value.place)
    return value


def fit(value: Const, to: Bits, scope: Scope) -> Const:
    if (wrapped := to.wrap(value.value)) != value.value:
        scope.warn(value.place, f"{value.value} does not fit in {to}, and becomes {wrapped}.")
    return Const(to, value.place, wrapped)


def coerce(value: Expr, to: Type, scope: Scope) -> Expr:
    """The value as that type, if P4 converts it with no cast."""
    if value.type == to and not is_kind(to, "list", "named_list"):
        return value
    if isinstance(to, Bits):
        if value.type == INT:
            return fit(value, to, scope) if isinstance(value, Const) else _retyped(value, to, value.place)
        if without_enum(value).type == to:
            return without_enum(value)
    if isinstance(value, Aggregate) and isinstance(to, Record | Stack):
        if value.type == INVALID and is_kind(to, "header", "header_union"):
            return Aggregate(to, value.place, None)
        if is_kind(value.type, "list", "named_list") and not is_kind(to, "header_union"):
            return _filled(value, to, scope)
    if isinstance(value, Operation) and value.operator == "?" and is_kind(value.type, "list", "named_list"):
        test, *branches = value.operands
        return Operation(to, value.place, "?", (test, *(coerce(branch, to, scope) for branch in branches)))
    if isinstance(to, Signature) and _same_shape(value.type, to):
        return value
    raise value.place.error(f"this is {value.type}, but {to} is needed.{_hint(value.type, to)}")


def _hint(found: Type, wanted: Type) -> str:
    if wanted == BOOL and (isinstance(found, Bits) or found == INT):
        return " Compare it, as in `x != 0`."
    if wanted == BOOL and is_kind(found, "header", "header_union"):
        return " To ask whether it is there, add .isValid()."
    if found == BOOL and isinstance(wanted, Bits):
        return f" Cast it: {'' if wanted == bits(1) else f'({wanted}) '}(bit<1>) ..."
    scalars = Bits | Enum | NewType
    return f" Cast it: ({wanted}) ..." if isinstance(found, scalars) and isinstance(wanted, scalars) else ""


def _same_shape(found: Type, wanted: Signature) -> bool:
    return (
        isinstance(found, Signature)
        and found.kind == wanted.kind
        and [(p.direction, p.type) for p in found.parameters]
        == [(p.direction, p.type) for p in wanted.parameters]
    )


def _filled(value: Aggregate, to: Record | Stack, scope: Scope) -> Aggregate:
    items, wanted = value.items or {}, parts(to)
    named = is_kind(value.type, "named_list")
    for name in items if named else ():
        if name not in wanted:
            raise items[name].place.error(f"{to} has no field '{name}'. {suggest(name, wanted)}")
    if len(items) != len(wanted):
        raise value.place.error(f"{to} has {len(wanted)} parts, but this gives {len(items)}. Give each one.")
    pairs = zip(items if named else wanted, items.values(), strict=True)
    return Aggregate(to, value.place, {name: coerce(item, wanted[name], scope) for name, item in pairs})


def cast(value: Expr, to: Type, place: Place, scope: Scope) -> Expr:
    found = value.type
    if found == to or isinstance(to, Record | Stack):
        return coerce(value, to, scope)
    if isinstance(to, NewType | Enum) and to.base:
        return _retyped(value if found == to.base else coerce(value, to.base, scope), to, place)
    if isinstance(found, NewType | Enum) and found.base:
        number = _retyped(value, found.base, value.place)
        return cast(number, to, place, scope) if isinstance(found, Enum) else coerce(number, to, scope)
    if isinstance(found, Bits) and isinstance(to, Bits):
        if found.signed != to.signed and found.width != to.width:
            step = bits(to.width, found.signed)
            raise place.error(f"one cast cannot change both width and sign. Use two: ({to}) ({step}) ...")
        return _retyped(value, to, place)
    if found == INT and isinstance(to, Bits):
        return coerce(value, to, scope)
    is_number = isinstance(value, Const) and (found == INT or isinstance(found, Bits))
    is_flag = found == INT and isinstance(value, Const) and value.value in (0, 1)
    if {found, to} == {BOOL, bits(1)} or (is_number and to == INT) or (is_flag and to == BOOL):
        return _retyped(value, to, place)
    hint = " Only bit<1> converts to and from bool." if BOOL in (found, to) else ""
    raise place.error(f"{found} cannot be cast to {to}.{hint}")


def is_static(value: Expr) -> bool:
    """Whether it is known before any packet arrives."""
    match value:
        case tree.Read(variable=variable):
            return variable.direction == "static"
        case tree.Member(base=base) | tree.Slice(base=base):
            return is_static(base)
        case Operation(operands=operands):
            return all(map(is_static, operands))
        case Aggregate(items=items):
            return all(map(is_static, (items or {}).values()))
    return isinstance(value, Const | tree.Text | tree.New)


def require_static(value: Expr, what: str) -> Expr:
    if not is_static(value):
        raise value.place.error(f"{what} must be known when compiling. Use a number or a const.")
    return value


def require_writable(value: Expr) -> None:
    part = value
    while isinstance(part, tree.Member | tree.Index | tree.Slice):
        is_stack_view = (
            isinstance(part, tree.Member) and isinstance(part.base.type, Stack) and part.name != "next"
        )
        if is_stack_view or is_kind(part.base.type, "tuple"):
            raise value.place.error("this part can be read, but not changed.")
        part = part.base
    if not isinstance(part, tree.Read):
        raise value.place.error("this is a value, and cannot be changed. Name a variable or a field.")
    if not part.variable.is_written:
        fix = "Declare it inout" if part.variable.direction == "in" else "Copy it to a variable"
        raise value.place.error(f"'{part.variable.name}' is read-only here. {fix} to change it.")
