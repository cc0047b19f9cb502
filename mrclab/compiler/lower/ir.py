"""The flat program. Its words are BMv2's, and its numbers have no width: the lowering masks them."""

from __future__ import annotations

from dataclasses import dataclass, field

from mrclab.compiler.parse.tokens import Annotations
from mrclab.compiler.places import Place

SCALARS = "scalars"  # the header that holds every variable


@dataclass(frozen=True)
class Num:
    value: int


@dataclass(frozen=True)
class Field:
    header: str
    name: str
    width: int


@dataclass(frozen=True)
class Parameter:
    number: int


@dataclass(frozen=True)
class Named:
    """A header, a stack, an array or a string, under BMv2's word for its kind."""

    kind: str
    name: str


@dataclass(frozen=True)
class Op:
    operator: str
    operands: tuple[Expr, ...]


Expr = Num | Field | Parameter | Named | Op


@dataclass(frozen=True)
class Lookahead:
    width: int


@dataclass(frozen=True)
class Calculation:
    algorithm: str
    inputs: tuple[tuple[Field | Num, int], ...]  # with their widths
    with_payload: bool = False


@dataclass(frozen=True)
class FieldList:
    fields: tuple[Field, ...]


Operand = Expr | Lookahead | Calculation | FieldList | list[Expr]


@dataclass
class Statement:
    place: Place


Block = list[Statement]


@dataclass
class Primitive(Statement):
    name: str
    operands: tuple[Operand, ...]


@dataclass
class If(Statement):
    test: Expr
    then: Block
    otherwise: Block


@dataclass
class Loop(Statement):
    """Runs its body while the test holds. unwind.py writes the test: until then, only a Leave ends it."""

    body: Block
    ended: Field  # the flag of a Leave that ends just this loop
    test: Expr = Num(1)


@dataclass
class Apply(Statement):
    table: Table
    branches: dict[tuple[str, ...], Block]  # by HIT and MISS, or by actions, with () for the others


HIT, MISS = "__HIT__", "__MISS__"


@dataclass
class State:
    place: Place
    body: Block
    keys: list[Field]
    cases: list[tuple[list[tuple[int, int]], str]]  # a value and a mask for each key, and the next state


@dataclass
class Machine(Statement):
    """A parser's states. From `accept`, it goes on with whatever follows."""

    states: dict[str, State]


@dataclass
class Frame(Statement):
    """An inlined call, or one round of a loop. Only until unwind.py has run."""

    body: Block
    returned: Field | None  # the flag of a Leave that ends just this
    copy_out: Block


@dataclass
class Leave(Statement):
    """`return`, `exit`, `break` or `continue`. Only until unwind.py has run."""

    flag: Field


@dataclass
class Object:
    """What a controller knows by name."""

    name: str
    place: Place
    annotations: Annotations


@dataclass
class Datum(Object):
    """An action's parameter, or a field of a controller's header."""

    width: int


@dataclass
class Action(Object):
    parameters: list[Datum]
    body: Block
    scope: str | None  # DEFAULT_ONLY or TABLE_ONLY


@dataclass
class Array(Object):
    kind: str  # counter, meter or register, or direct_counter or direct_meter
    size: int = 0
    unit: str = ""
    width: int = 0
    result: Field | None = None  # where a direct meter leaves its colour
    table: str | None = None


@dataclass
class GroupLimits:
    """What a selector's annotations tell a controller."""

    max_group_size: int | None = None
    semantics: str = ""  # sum_of_weights or sum_of_members
    max_member_weight: int | None = None


@dataclass
class Profile(Object):
    """An action profile, or with an algorithm, an action selector."""

    size: int
    algorithm: str | None
    limits: GroupLimits
    inputs: list[Field] = field(default_factory=list)  # what a selector hashes
    tables: list[str] = field(default_factory=list)
    pipeline: str = ""


@dataclass
class Digest(Object):
    number: int  # from 1
    shape: str  # P4Info's word: struct, tuple or bitstring
    fields: dict[str, Field]


@dataclass
class ControllerHeader(Object):
    fields: list[Datum]


@dataclass
class Key(Object):
    kind: str
    field: Field


@dataclass
class ActionCall:
    action: Action
    arguments: list[int]


@dataclass
class Entry:
    matches: list[tuple[int, int]]  # a value and a mask, or a range's ends
    call: ActionCall
    priority: int


@dataclass
class Table(Object):
    keys: list[Key]
    actions: list[Action]
    default: ActionCall
    default_is_const: bool
    entries: list[Entry] | None = None
    size: int = 1024
    support_timeout: bool = False
    counter: Array | None = None
    meter: Array | None = None
    profile: Profile | None = None
    exit_flag: Field | None = None  # if one of its actions can exit

    @property
    def capacity(self) -> int:
        return max(self.size, len(self.entries or ()))


@dataclass
class Header:
    type_name: str
    fields: dict[str, int]
    is_metadata: bool = False
    varbit: str | None = None


@dataclass
class Program:
    headers: dict[str, Header] = field(default_factory=dict)
    stacks: dict[str, list[str]] = field(default_factory=dict)
    unions: dict[str, dict[str, str]] = field(default_factory=dict)  # members by name
    arrays: dict[str, Array] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, Field] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    digests: dict[str, Digest] = field(default_factory=dict)
    controller_headers: dict[str, ControllerHeader] = field(default_factory=dict)
    parser: Block = field(default_factory=list)
    ingress: Block = field(default_factory=list)
    egress: Block = field(default_factory=list)
    checksums: list[Primitive] = field(default_factory=list)
    emitted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
