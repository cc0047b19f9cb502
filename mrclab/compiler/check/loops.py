"""`for (T x in ...)`, rewritten as a loop that counts."""

from collections.abc import Callable

from mrclab.compiler.check import operators, tree
from mrclab.compiler.check import types as t
from mrclab.compiler.check.conversions import coerce
from mrclab.compiler.check.expressions import expression, type_of
from mrclab.compiler.check.scope import Scope
from mrclab.compiler.check.tree import Const, Expr, Statement, Variable
from mrclab.compiler.parse.parser import Node

_POSITION = t.bits(32)


def for_in(node: Node, scope: Scope, check_body: Callable[[Node, Scope], list[Statement]]) -> list[Statement]:
    """What it goes through is evaluated once, before the first round."""
    type_node, name, collection, body = node.children
    place, type_ = node.place, type_of(type_node, scope)
    if not t.is_storable(type_):
        raise type_node.place.error(f"a variable cannot be {type_}. Use a type like bit<32>.")
    before: list[Statement] = []

    def kept(value: Expr) -> Expr:
        variable = Variable(tree.TEMPORARY, value.type, place, "local")
        before.append(tree.Declare(place, variable, value))
        return tree.Read(value.type, place, variable)

    def operation(operator: str, left: Expr, right: Expr | int) -> Expr:
        right = Const(left.type, place, right) if isinstance(right, int) else right
        return operators.binary(operator, left, right, place, scope)

    if collection.kind == "range":
        if not isinstance(type_, t.Bits):
            raise type_node.place.error("a range gives numbers. Use a type like bit<8>.")
        at, last = (kept(coerce(expression(end, scope), type_, scope)) for end in collection.children)
        current = at
    else:
        whole, at = expression(collection, scope), kept(Const(_POSITION, place, 0))
        if isinstance(whole.type, t.Stack):
            current = coerce(tree.Index(whole.type.element, collection.place, kept(whole), at), type_, scope)
        elif isinstance(whole, tree.Aggregate) and t.is_kind(whole.type, "list") and whole.items:
            *others, current = (kept(coerce(each, type_, scope)) for each in whole.items.values())
            for position, other in enumerate(others):
                current = tree.Operation(type_, place, "?", (operation("==", at, position), other, current))
        else:
            raise collection.place.error("loop over a range like 0 .. 3, a stack, or a list like { 1, 2 }.")
        last = Const(_POSITION, place, len(t.parts(whole.type)) - 1)

    variable, inner = Variable(name.text, type_, name.place, "loop"), scope.nested()
    inner.declare(name, variable)
    # It stops before it counts past the last, which may be the greatest number of its type.
    step: list[Statement] = [
        tree.If(place, operation("==", at, last), [tree.Break(place)], []),
        tree.Assign(place, at, operation("+", at, 1)),
    ]
    steps = [tree.Declare(place, variable, current), *check_body(body, inner)]
    return [*before, tree.Loop(place, operation("<=", at, last), steps, step)]
