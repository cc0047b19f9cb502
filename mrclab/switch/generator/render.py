"""Prints statements as Python."""

import re
from collections.abc import Iterator

from mrclab.switch.generator.algebra import negation
from mrclab.switch.generator.ir import LATER, ZERO, Assign, Block, Do, Expr, If, Return, While, statements
from mrclab.switch.generator.layout import LEAVING
from mrclab.switch.generator.prune import inputs

INDENT = "    "
_STRUCT_CALL = re.compile(r"(?<![\w.])(pack|unpack)_((?:\d*[xsBHIQ])+)\(")


def function(name: str, parameters: str, body: Block) -> list[str]:
    return [f"def {name}({parameters}):", *_indented(body)]


def struct_definitions(source: str) -> list[str]:
    """Defines the `pack_FORMAT` and `unpack_FORMAT` that `source` calls."""
    methods = {"pack": "pack", "unpack": "unpack_from"}
    calls = sorted(set(_STRUCT_CALL.findall(source)))
    return [f'{kind}_{layout} = Struct(">{layout}").{methods[kind]}' for kind, layout in calls]


def expression(e: Expr) -> str:
    if e.is_const:
        return str(e.low) if abs(e.low) < 4096 else hex(e.low)
    if e.op == "var":
        return e.text
    if e.op == "code":
        return e.text.format(*map(_operand, e.args))
    if e.op == "?":
        return f"{_operand(e.args[1])} if {_operand(e.args[0])} else {_operand(e.args[2])}"
    if e.op == "not":
        return f"not {_operand(e.args[0])}"
    if e.op == "in":
        return f"{_operand(e.args[0])} in {{{', '.join(map(expression, e.args[1:]))}}}"
    return f"{_operand(e.args[0])} {e.op} {_operand(e.args[1])}"


def _operand(e: Expr) -> str:
    # A template that ends in a bracket is a call or an index, and binds tighter than any operator.
    is_atom = e.op in ("const", "var") or (e.op == "code" and (e.text[-1] in ')]"' or not e.args))
    return expression(e) if is_atom else f"({expression(e)})"


def _test(e: Expr) -> str:
    if e.op in ("==", "!=") and e.args[1] == ZERO:
        return expression(e.args[0]) if e.op == "!=" else f"not {_operand(e.args[0])}"
    if e.op == "not" and e.args[0].text == "{} is None":
        return f"{_operand(e.args[0].args[0])} is not None"
    return expression(e)


def _indented(block: Block) -> list[str]:
    return [INDENT + line for line in _lines(block)] or [INDENT + "pass"]


def _lines(block: Block) -> Iterator[str]:
    for statement in block:
        if isinstance(statement, Assign):
            yield f"{statement.name} = {expression(statement.value)}"
        elif isinstance(statement, Do):
            yield expression(statement.value)
        elif isinstance(statement, Return):
            yield f"return {expression(statement.value)}"
        elif isinstance(statement, While):
            yield f"while {_test(statement.value)}:"
            yield from _indented(statement.body)
        elif isinstance(statement, If):
            yield from _later(statement.then) if statement.value == LATER else _branch(statement)


def _later(body: Block) -> list[str]:
    """What it needs of the variables around it, it keeps as its parameters' defaults."""
    given = [each.text for each in LEAVING]
    kept = [f"{name}={name}" for name in sorted({"frame", *inputs(body)}.difference(given))]
    return function("leave", ", ".join(given + kept), body)


def _branch(branch: If) -> Iterator[str]:
    test, then, otherwise = branch.value, branch.then, branch.otherwise
    # Python allows a hundred levels of indentation, so only the shorter arm is indented where that will do.
    if not then or (_returns(otherwise) and (not _returns(then) or _size(otherwise) < _size(then))):
        test, then, otherwise = negation(test), otherwise, then
    yield f"if {_test(test)}:"
    yield from _indented(then)
    if _returns(then):
        yield from _lines(otherwise)
        return
    while len(otherwise) == 1 and isinstance(chained := otherwise[0], If):
        yield f"elif {_test(chained.value)}:"
        yield from _indented(chained.then)
        otherwise = chained.otherwise
    if otherwise:
        yield "else:"
        yield from _indented(otherwise)


def _returns(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, If):
        return _returns(last.then) and _returns(last.otherwise)
    return isinstance(last, Return)


def _size(block: Block) -> int:
    return sum(1 for _ in statements(block))
