"""Names, and what they stand for."""

from __future__ import annotations

import re
from collections import ChainMap
from dataclasses import dataclass, field, replace

from mrclab.compiler.check.tree import Expr, Routine, Table, Variable
from mrclab.compiler.check.types import BOOL, ERROR, MATCH_KIND, STRING, VOID, Template, Type
from mrclab.compiler.parse.parser import Node
from mrclab.compiler.places import Place
from mrclab.errors import suggest


@dataclass
class TypeName:
    type: Template[Type]
    # Of a parser or a control that has a body: that body, and its constructor's parameters.
    routine: Routine | None = None
    constructor: list[Variable] = field(default_factory=list)


@dataclass
class Overloads:
    routines: list[Template[Routine]]


Symbol = Expr | Variable | Table | TypeName | Overloads  # an Expr is a constant's value


def type_name(type_: Type, place: Place) -> TypeName:
    return TypeName(Template(type_.name, place, [], lambda _: type_))


@dataclass(frozen=True)
class Scope:
    names: ChainMap[str, Symbol]
    errors: dict[str, int]
    warnings: list[str]
    routine: Routine | None = None  # the one whose body this is in
    in_loop: bool = False

    @classmethod
    def outermost(cls, place: Place) -> Scope:
        types = (BOOL, ERROR, MATCH_KIND, STRING, VOID)
        return cls(ChainMap({type_.name: type_name(type_, place) for type_ in types}), {}, [])

    @property
    def inside(self) -> str:
        return self.routine.kind if self.routine else "program"

    def nested(self, routine: Routine | None = None) -> Scope:
        return replace(self, names=self.names.new_child(), routine=routine or self.routine)

    def declare(self, name: Node, symbol: Symbol) -> None:
        earlier = self.names.maps[0].get(name.text)
        if isinstance(earlier, Overloads) and isinstance(symbol, Overloads):
            routines = [template.generic() for template in (*earlier.routines, *symbol.routines)]
            shapes = {frozenset(parameter.name for parameter in routine.parameters) for routine in routines}
            if len(shapes) == len(routines) and all(routine.kind != "action" for routine in routines):
                earlier.routines += symbol.routines
                return
        if earlier is not None:
            raise name.place.error(f"'{name.text}' is already declared here. Choose another name.")
        self.names[name.text] = symbol

    def find(self, name: Node, *likely: type) -> Symbol:
        """`likely` narrows the suggestion for a name that is not there."""
        names = self.names.maps[-1] if name.kind == "global" else self.names
        if name.text in names:
            return names[name.text]
        hint = suggest(
            name.text, [key for key, symbol in names.items() if not likely or isinstance(symbol, likely)]
        )
        if not hint.startswith("Did"):
            hint = suggest(name.text, ["transition", "default", "return", "true", "false"])
        if sized := re.fullmatch(r"(?:u|uint|bit)([0-9]+)(?:_t)?", name.text):
            hint = f"Did you mean 'bit<{sized[1]}>'?"
        if not hint.startswith("Did"):
            hint = "Declare it before this line" + (
                "." if "V1Switch" in names else ", or #include <v1model.p4>."
            )
        raise name.place.error(f"'{name.text}' is not declared. {hint}")

    def warn(self, place: Place, text: str) -> None:
        if (message := place.message("warning: ", text)) not in self.warnings:
            self.warnings.append(message)
