"""P4's types. Declared ones are equal when their names and type arguments are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from mrclab.compiler.parse.tokens import Annotations
from mrclab.compiler.places import Place

T = TypeVar("T")
MAX_WIDTH = 2048  # p4c's limit


@dataclass(frozen=True)
class Type:
    name: str
    arguments: tuple[Type, ...] = field(default=(), kw_only=True)

    def __str__(self) -> str:
        return f"{self.name}<{', '.join(map(str, self.arguments))}>" if self.arguments else self.name


INT, BOOL, STRING, VOID, ERROR = map(Type, ("int", "bool", "string", "void", "error"))
MATCH_KIND, ANY, INVALID = map(Type, ("match_kind", "_", "{#}"))


@dataclass(frozen=True)
class TypeVariable(Type):
    """A type parameter whose value is still to be inferred."""


@dataclass(frozen=True)
class Bits(Type):
    width: int
    signed: bool

    def wrap(self, value: int) -> int:
        half = 1 << self.width >> 1 if self.signed else 0
        return (value + half) % (1 << self.width) - half


def bits(width: int, signed: bool = False) -> Bits:
    return Bits(f"{'int' if signed else 'bit'}<{width}>", width, signed)


@dataclass(frozen=True)
class Varbit(Type):
    most: int


@dataclass(frozen=True)
class Enum(Type):
    members: dict[str, int] = field(compare=False)
    base: Bits | None = None


@dataclass(frozen=True)
class NewType(Type):
    base: Type


@dataclass(frozen=True)
class Record(Type):
    kind: (
        str  # struct, header, header_union, or tuple; `list` and `named_list` for {...} that has no type yet
    )
    fields: dict[str, Type] = field(compare=False)
    annotations: dict[str, Annotations] = field(
        default_factory=dict, compare=False
    )  # by field; its own under ""
    field_lists: dict[str, list[int]] = field(default_factory=dict, compare=False)  # from @field_list
    place: Place | None = field(default=None, compare=False)  # of its declaration


def anonymous(kind: str, fields: dict[str, Type]) -> Record:
    return Record(kind if kind == "tuple" else "list", kind, fields, arguments=tuple(fields.values()))


@dataclass(frozen=True)
class Stack(Type):
    element: Record
    size: int


@dataclass(eq=False)
class Template(Generic[T]):
    """A declaration that is checked anew for each list of type arguments. Most have only the empty list."""

    name: str
    place: Place
    type_parameters: list[str]
    make: Callable[[tuple[Type, ...]], T]
    made: dict[tuple[Type, ...], T] = field(default_factory=dict)

    def __call__(self, *arguments: Type) -> T:
        if arguments not in self.made:
            self.made[arguments] = self.make(arguments)
        return self.made[arguments]

    def generic(self) -> T:
        return self(*map(TypeVariable, self.type_parameters))


def is_kind(type_: Type, *kinds: str) -> bool:
    return isinstance(type_, Record) and type_.kind in kinds


def underlying(type_: Type) -> Type:
    while isinstance(type_, NewType | Enum) and type_.base:
        type_ = type_.base
    return type_


def scalar_width(type_: Type) -> int | None:
    """How many bits hold it, unless it has parts or no size."""
    type_ = underlying(type_)
    if isinstance(type_, Bits):
        return type_.width
    return 1 if type_ == BOOL else 32 if type_ == ERROR or isinstance(type_, Enum) else None


def is_signed(type_: Type) -> bool:
    return isinstance(base := underlying(type_), Bits) and base.signed


def parts(type_: Type) -> dict[str, Type]:
    if isinstance(type_, Stack):
        return {str(index): type_.element for index in range(type_.size)}
    return type_.fields if isinstance(type_, Record) else {}


def leaves(type_: Type) -> list[Type]:
    if isinstance(type_, Record | Stack):
        return [leaf for part in parts(type_).values() for leaf in leaves(part)]
    return [type_]


def is_storable(type_: Type) -> bool:
    """Whether a variable can hold it."""
    return all(
        scalar_width(leaf) is not None or isinstance(leaf, Varbit | TypeVariable) for leaf in leaves(type_)
    )
