"""Choosing among overloads, inferring type arguments, and matching arguments to parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mrclab.compiler.check.conversions import coerce, require_static, require_writable
from mrclab.compiler.check.scope import Scope
from mrclab.compiler.check.tree import Arguments, Expr, Signature, Variable
from mrclab.compiler.check.types import (
    ANY,
    INT,
    Stack,
    Template,
    Type,
    TypeVariable,
    is_kind,
    leaves,
)
from mrclab.compiler.places import CompileError, Place
from mrclab.errors import suggest

T = TypeVar("T")


@dataclass
class Argument:
    name: str | None
    value: Expr | None  # None for `_`
    place: Place


@dataclass
class Site:
    """One call, as written."""

    name: str
    place: Place
    type_arguments: list[Type] | None
    arguments: list[Argument]
    scope: Scope

    def match(self, parameters: Sequence[Variable]) -> dict[Variable, Argument]:
        by_name = {parameter.name: parameter for parameter in parameters}
        wanted = ", ".join(f"{parameter.type} {parameter.name}" for parameter in parameters)
        if len({argument.name is None for argument in self.arguments}) > 1:
            raise self.place.error("name either all the arguments or none.")
        if len(self.arguments) > len(parameters):
            raise self.place.error(f"too many arguments. It is {self.name}({wanted}).")
        matched: dict[Variable, Argument] = {}
        for argument, parameter in zip(self.arguments, parameters, strict=False):
            if argument.name is not None:
                if argument.name not in by_name:
                    hint = suggest(argument.name, by_name)
                    raise argument.place.error(f"{self.name} has no parameter '{argument.name}'. {hint}")
                parameter = by_name[argument.name]
            if parameter in matched:
                raise argument.place.error(f"'{parameter.name}' is given twice. Keep one.")
            matched[parameter] = argument
        for parameter in parameters:
            if parameter not in matched and parameter.default is not None:
                matched[parameter] = Argument(parameter.name, parameter.default, self.place)
            elif parameter not in matched and "optional" not in parameter.annotations:
                raise self.place.error(f"'{parameter.name}' is missing. It is {self.name}({wanted}).")
        return matched

    def choose(
        self, templates: Sequence[Template[T]], parameters_of: Callable[[T], list[Variable]]
    ) -> Template[T]:
        fitting, problems = [], []
        for template in templates:
            try:
                self.match(parameters_of(template.generic()))
                fitting.append(template)
            except CompileError as problem:
                problems.append(problem)
        if len(fitting) > 1:
            raise self.place.error(f"more than one {self.name} takes these arguments. Name them.")
        if not fitting:
            raise problems[-1]
        return fitting[0]

    def specialise(self, template: Template[T], parameters_of: Callable[[T], list[Variable]]) -> T:
        """With the type arguments that are written, or else those that the arguments imply."""
        names = template.type_parameters
        given = [ANY] * len(names) if self.type_arguments is None else self.type_arguments
        if len(given) != len(names):
            raise self.place.error(f"{self.name} takes {len(names)} types between < and >, not {len(given)}.")
        known = {name: type_ for name, type_ in zip(names, given, strict=True) if type_ != ANY}
        if len(known) < len(names):
            pairs = [
                (p.type, a.value.type)
                for p, a in self.match(parameters_of(template.generic())).items()
                if a.value
            ]
            # A bare number or list says least about a type, so it is asked last.
            for wanted, found in sorted(
                pairs, key=lambda pair: pair[1] == INT or is_kind(pair[1], "list", "named_list")
            ):
                _infer(wanted, found, known)
        for name in names:
            if name not in known:
                raise self.place.error(
                    f"the type {name} of {self.name} is unclear. Write it: {self.name}<...>(...)."
                )
            if INT in leaves(known[name]):
                raise self.place.error(f"a number given to {self.name} needs a width. Write it like 32w5.")
        return template(*(known[name] for name in names))

    def bind(self, parameters: Sequence[Variable]) -> Arguments:
        bound: Arguments = {}
        for parameter, argument in self.match(parameters).items():
            value = argument.value
            if value is None:
                if parameter.direction != "out":
                    raise argument.place.error("_ can stand only for an out parameter. Give a value.")
            elif parameter.is_written:
                require_writable(value)
                if value.type != parameter.type:
                    raise value.place.error(
                        f"this is {value.type}, but {self.name} writes {parameter.type} to it. Use a variable of that type."
                    )
            else:
                value = coerce(value, parameter.type, self.scope)
                if parameter.direction == "static":
                    require_static(value, f"'{parameter.name}' of {self.name}")
            bound[parameter] = value
        return bound


def _infer(wanted: Type, found: Type, known: dict[str, Type]) -> None:
    if isinstance(wanted, TypeVariable):
        known.setdefault(wanted.name, found)
    elif isinstance(wanted, Signature) and isinstance(found, Signature):
        for ours, theirs in zip(wanted.parameters, found.parameters, strict=False):
            _infer(ours.type, theirs.type, known)
    elif isinstance(wanted, Stack) and isinstance(found, Stack):
        _infer(wanted.element, found.element, known)
    else:
        for inner_wanted, inner_found in zip(wanted.arguments, found.arguments, strict=False):
            _infer(inner_wanted, inner_found, known)
