"""The typed tree: what the checker hands to the lowering."""

from __future__ import annotations

from dataclasses import dataclass, field

from mrclab.compiler.check.types import VOID, Template, Type
from mrclab.compiler.parse.tokens import Annotations
from mrclab.compiler.places import Place

TEMPORARY = "tmp$"  # what the compiler calls its own variables; no name in P4 has a $


@dataclass(eq=False)
class Variable:
    """A variable, a parameter or an instance."""

    name: str
    type: Type
    place: Place
    # in, out, inout or none; `local` for a variable; `loop` for that of a for-in; `static` if fixed when compiling
    direction: str
    default: Expr | None = None
    annotations: Annotations = field(default_factory=dict)

    @property
    def is_written(self) -> bool:
        return self.direction in ("out", "inout", "local")


@dataclass(eq=False)
class Routine:
    """Whatever can be called."""

    name: str
    kind: str  # action, function, extern, parser or control; `method` for those of headers and stacks
    place: Place
    parameters: list[Variable]
    returns: Type = VOID
    body: list[Statement] = field(default_factory=list)
    annotations: Annotations = field(default_factory=dict)
    is_global: bool = False


# The types that are made of routines and variables


@dataclass(frozen=True)
class Extern(Type):
    methods: dict[str, list[Template[Routine]]] = field(compare=False)  # its constructors under its own name


@dataclass(frozen=True)
class Signature(Type):
    """The type of a parser, a control or a package."""

    kind: str
    parameters: list[Variable] = field(compare=False)


# Expressions


@dataclass(frozen=True)
class Expr:
    type: Type
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Const(Expr):
    value: int  # negative, if its type allows


@dataclass(frozen=True)
class Text(Expr):
    value: str  # of a string or a match kind


@dataclass(frozen=True)
class Read(Expr):
    variable: Variable


@dataclass(frozen=True)
class Member(Expr):
    base: Expr
    name: str  # a field, a tuple's index, or a stack's next, last, nextIndex or lastIndex


@dataclass(frozen=True)
class Index(Expr):
    base: Expr
    index: Expr


@dataclass(frozen=True)
class Slice(Expr):
    base: Expr
    low: int


@dataclass(frozen=True)
class Operation(Expr):
    operator: str  # as written, or `cast`, or `?`
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Aggregate(Expr):
    items: dict[str, Expr] | None  # in the order written; None for the invalid header


# A call's arguments, in the order written. None stands for `_`.
Arguments = dict[Variable, Expr | None]


@dataclass(frozen=True)
class Call(Expr):
    routine: Routine
    receiver: Expr | None
    arguments: Arguments


@dataclass(frozen=True)
class New(Expr):
    routine: Routine | None  # of a parser or control; None for an extern or a package
    arguments: Arguments


@dataclass(frozen=True)
class Lookup(Expr):
    """`table.apply()`, and whether it hit."""

    table: Table


# Tables and parser states


@dataclass(frozen=True)
class Masked:
    value: Expr
    mask: Expr


@dataclass(frozen=True)
class Between:
    low: Expr
    high: Expr


Keyset = Expr | Masked | Between | None  # None matches anything


@dataclass
class Key:
    name: str
    value: Expr
    kind: str
    annotations: Annotations


@dataclass
class ActionUse:
    call: Call  # with the arguments that have a direction
    annotations: Annotations


@dataclass
class Row:
    keysets: list[Keyset]
    call: Call
    priority: int | None


@dataclass
class Property:
    value: Expr
    annotations: Annotations


@dataclass(eq=False)
class Table:
    name: str
    place: Place
    annotations: Annotations
    keys: list[Key] = field(default_factory=list)
    actions: dict[Routine, ActionUse] = field(default_factory=dict)
    default: Call | None = None
    default_is_const: bool = False
    rows: list[Row] | None = None
    properties: dict[str, Property] = field(default_factory=dict)
    selector_inputs: list[Expr] = field(default_factory=list)  # its keys of kind `selector`


@dataclass
class State:
    name: str
    place: Place
    body: list[Statement]
    keys: list[Expr]
    cases: list[tuple[list[Keyset], str]]


# Statements


@dataclass
class Statement:
    place: Place


@dataclass
class Declare(Statement):
    variable: Variable
    value: Expr | None


@dataclass
class Instantiate(Statement):
    variable: Variable
    value: New


@dataclass
class Assign(Statement):
    target: Expr
    value: Expr
    target_as: Variable | None = None  # what stands for the target in the value of `+=` and the like


@dataclass
class Evaluate(Statement):
    value: Expr


@dataclass
class If(Statement):
    test: Expr
    then: list[Statement]
    otherwise: list[Statement]


@dataclass
class Switch(Statement):
    subject: Expr  # a Lookup, to switch on its action_run
    cases: list[tuple[list[Expr | Routine], list[Statement]]]
    default: list[Statement]


@dataclass
class Return(Statement):
    value: Expr | None


@dataclass
class Exit(Statement):
    pass


@dataclass
class Loop(Statement):
    test: Expr
    body: list[Statement]
    step: list[Statement]  # after each round, even one that `continue` cut short


@dataclass
class Break(Statement):
    pass


@dataclass
class Continue(Statement):
    pass


@dataclass
class States(Statement):
    states: list[State]


@dataclass
class CheckedProgram:
    instances: list[Instantiate]  # the last is `main`
    errors: dict[str, int]
    declared_types: list[Type]
    warnings: list[str]
