"""The expressions and statements that every stage of the generator works on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Expr(NamedTuple):
    """An expression, with bounds on its value. `op` is one of Python's operators, or:

    const   the number `low`
    var     the local variable `text`
    load    bits of the received frame: (byte offset, further offset in bits, width)
    ?       (test, value if true, value if false)
    in      (value, constants...)
    call    the operation of `calls` that `text` names, on the table, array or message `number`; opaque
    code    the Python template `text`, filled in with `args`. Only the Python back end makes these
    join    bytes, made of pieces and of other bytes
    piece   (value, width in bits), as part of a join
    tail    the received frame from a byte offset on
    """

    op: str
    args: tuple["Expr", ...] = ()
    text: str = ""
    # The default suits values that are not numbers: it lets nothing be inferred.
    low: int = -1
    high: int = 1
    number: int = 0

    @property
    def is_const(self) -> bool:
        return self.op == "const"

    def walk(self) -> Iterator["Expr"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args

    def variables(self) -> set[str]:
        return {node.text for node in self.walk() if node.op == "var"}


def const(value: int) -> Expr:
    return Expr("const", (), "", value, value)


def var(name: str, low: int = -1, high: int = 1) -> Expr:
    return Expr("var", (), name, low, high)


def call(name: str, *args: Expr, number: int = 0, low: int = -1, high: int = 1) -> Expr:
    return Expr("call", args, name, low, high, number)


def code(template: str, *args: Expr, low: int = -1, high: int = 1) -> Expr:
    return Expr("code", args, template, low, high)


def slots(count: int) -> str:
    """The part of a template that lists `count` arguments."""
    return ", ".join(["{}"] * count)


ZERO = const(0)
ONE = const(1)
# An `If` with this test is not run, but made into the function `leave`, for later. Its block always returns.
LATER = code("later", low=0, high=1)


@dataclass(slots=True)
class Assign:
    name: str
    value: Expr
    has_effect: bool = False  # the value must be computed even if nothing reads it


@dataclass(slots=True)
class Do:
    value: Expr


@dataclass(slots=True)
class Return:
    value: Expr


@dataclass(slots=True)
class If:
    value: Expr
    then: "Block"
    otherwise: "Block" = field(default_factory=list)


@dataclass(slots=True)
class While:
    value: Expr
    body: "Block"


@dataclass(slots=True)
class Window:
    """From here on, the frame is known to hold `size` bytes at the offset `value`."""

    value: Expr
    size: int


Statement = Assign | Do | Return | If | While | Window
Block = list[Statement]


def statements(block: Block) -> Iterator[Statement]:
    """Every statement of `block`, at any depth and in no particular order."""
    pending = list(block)
    while pending:
        statement = pending.pop()
        yield statement
        if isinstance(statement, If):
            pending += statement.then + statement.otherwise
        elif isinstance(statement, While):
            pending += statement.body


def rewritten(statement: Statement, value: Expr, inner: Callable[[Block], Block]) -> Statement:
    """`statement` with another value, and with `inner` applied to the blocks that it holds."""
    if isinstance(statement, If):
        return If(value, inner(statement.then), inner(statement.otherwise))
    if isinstance(statement, While):
        return While(value, inner(statement.body))
    return replace(statement, value=value)


def first_of(cases: list[tuple[Expr, Block]], otherwise: Block | None = None) -> Block:
    """Runs the block of the first test that holds."""
    block = otherwise or []
    for test, then in reversed(cases):
        if test != ZERO:
            block = then if test.is_const else [If(test, then, block)]
    return block
