"""The members that headers, unions and stacks have without declaring them."""

from mrclab.compiler.check.calls import Site
from mrclab.compiler.check.conversions import require_writable
from mrclab.compiler.check.tree import Aggregate, Call, Const, Expr, Member, Routine, Variable
from mrclab.compiler.check.types import (
    BOOL,
    INT,
    VOID,
    Record,
    Stack,
    Type,
    Varbit,
    bits,
    is_kind,
    parts,
    scalar_width,
)
from mrclab.compiler.places import Place
from mrclab.errors import suggest

SIZES = ("minSizeInBits", "minSizeInBytes", "maxSizeInBits", "maxSizeInBytes")
_METHODS = {
    "header": ("isValid", "setValid", "setInvalid"),
    "header_union": ("isValid",),
    "stack": ("push_front", "pop_front"),
}


def methods_of(type_: Type) -> tuple[str, ...]:
    return _METHODS.get("stack" if isinstance(type_, Stack) else getattr(type_, "kind", ""), ())


def member(base: Expr, name: str, place: Place, inside: str) -> Expr:
    type_ = base.type
    members = parts(type_) if is_kind(type_, "struct", "header", "header_union", "named_list") else {}
    if isinstance(type_, Stack):
        if name == "size":
            return Const(bits(32), place, type_.size)
        members = {"next": type_.element, "last": type_.element, "lastIndex": bits(32), "nextIndex": bits(32)}
        if name in members and inside != "parser":
            raise place.error(f"a stack's {name} has a meaning only in a parser. Use an index.")
    if name in methods_of(type_):
        raise place.error(f"{name} is a method. Call it: {name}()")
    if name not in members:
        hint = suggest(name, [*members, *methods_of(type_)])
        raise place.error(f"{type_} has no field '{name}'. {hint}")
    if (
        isinstance(base, Aggregate)
        and base.items
        and all(isinstance(item, Const) for item in base.items.values())
    ):
        return base.items[name]
    return Member(members[name], place, base, name)


def size_of(type_: Type, method: str, site: Site) -> Const:
    def size(type_: Type) -> int:
        if isinstance(type_, Record | Stack):
            sizes = [size(part) for part in parts(type_).values()]
            return max(sizes, default=0) if is_kind(type_, "header_union") else sum(sizes)
        if isinstance(type_, Varbit):
            return type_.most if method.startswith("max") else 0
        if (width := scalar_width(type_)) is None:
            raise site.place.error(f"{type_} has no size in bits.")
        return width

    site.bind([])
    return Const(INT, site.place, size(type_) if method.endswith("Bits") else (size(type_) + 7) // 8)


def method_call(receiver: Expr, site: Site) -> Expr:
    name = site.name
    if name in SIZES:
        return size_of(receiver.type, name, site)
    if name not in methods_of(receiver.type):
        raise site.place.error(
            f"{receiver.type} has no method '{name}'. {suggest(name, methods_of(receiver.type))}"
        )
    if name != "isValid":
        require_writable(receiver)
    parameters = []
    if isinstance(receiver.type, Stack):
        count = site.arguments[0].value if site.arguments else None
        if count and not (isinstance(count, Const) and count.value > 0):
            raise count.place.error(f"{name} needs a constant of 1 or more.")
        parameters = [Variable("count", count.type if count else INT, site.place, "static")]
    routine = Routine(name, "method", site.place, parameters, BOOL if name == "isValid" else VOID)
    return Call(routine.returns, site.place, routine, receiver, site.bind(parameters))
