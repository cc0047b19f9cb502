"""Statements, and a parser's states."""

from dataclasses import replace

from mrclab.compiler.check import operators, tree
from mrclab.compiler.check import types as t
from mrclab.compiler.check.conversions import coerce, require_static, require_writable
from mrclab.compiler.check.expressions import expression, keysets, type_of
from mrclab.compiler.check.loops import for_in
from mrclab.compiler.check.scope import Scope
from mrclab.compiler.check.tables import find_action
from mrclab.compiler.check.tree import Expr, Statement, Variable
from mrclab.compiler.parse.parser import Node
from mrclab.errors import suggest

FINAL_STATES = ("accept", "reject")


def statement(node: Node, scope: Scope) -> list[Statement]:
    place = node.place
    match node:
        case Node("block", [body]):
            return statement(body, scope.nested())
        case Node("statements", children):
            return [checked for child in children for checked in statement(child, scope)]
        case Node("constant", [type_node, name, value]):
            constant = coerce(expression(value, scope), type_of(type_node, scope), scope)
            if isinstance(constant.type, tree.Extern | tree.Signature):
                raise type_node.place.error(f"a const cannot be {constant.type}. Declare an instance.")
            scope.declare(name, require_static(constant, "a const's value"))
        case Node("variable", [type_node, name, value]):
            variable = Variable(name.text, type_of(type_node, scope), place, "local")
            if not t.is_storable(variable.type):
                raise type_node.place.error(f"a variable cannot be {variable.type}. Use a type like bit<32>.")
            initial = value and coerce(expression(value, scope), variable.type, scope)
            if scope.routine and any(name.text == parameter.name for parameter in scope.routine.parameters):
                raise name.place.error(f"'{name.text}' is already a parameter here. Choose another name.")
            scope.declare(name, variable)
            return [tree.Declare(place, variable, initial)]
        case Node("assignment"):
            return [_assignment(node, scope)]
        case Node("call_statement", [call]):
            value = expression(call, scope)
            if call.kind != "call" or isinstance(value, tree.New):
                raise place.error("this does nothing. A statement is an assignment or a call.")
            return [tree.Evaluate(place, value)]
        case Node("if", [test, then, *rest]):
            condition = coerce(expression(test, scope), t.BOOL, scope)
            first = statement(then, scope.nested())
            return [tree.If(test.place, condition, first, statement(rest[0], scope.nested()) if rest else [])]
        case Node("switch", [subject, *cases]):
            return [_switch(subject, cases, scope)]
        case Node("for", [start, test, step, body]):
            inner = scope.nested()
            first = statement(start, inner)
            always = tree.Const(t.BOOL, place, 1)
            condition = coerce(expression(test, inner), t.BOOL, inner) if test else always
            return [*first, tree.Loop(place, condition, _loop_body(body, inner), statement(step, inner))]
        case Node("for_in"):
            return for_in(node, scope, _loop_body)
        case Node("break" | "continue"):
            if not scope.in_loop:
                raise place.error(f"{node.kind} belongs in a for loop. A switch's cases end without it.")
            return [tree.Break(place) if node.kind == "break" else tree.Continue(place)]
        case Node("return", [value]):
            return [_return(node, value, scope)]
        case Node("exit"):
            if scope.inside not in ("control", "action"):
                raise place.error(f"exit is for controls and actions, not for a {scope.inside}.")
            return [tree.Exit(place)]
        case _:
            assert node.kind == "empty", node.kind
    return []


def _loop_body(node: Node, scope: Scope) -> list[Statement]:
    return statement(node, replace(scope.nested(), in_loop=True))


def _assignment(node: Node, scope: Scope) -> tree.Assign:
    target_node, operator, value_node = node.children
    target, value = expression(target_node, scope), expression(value_node, scope)
    require_writable(target)
    stand_in = None
    if operator.text != "=":
        stand_in = Variable("target", target.type, target.place, "local")
        old = tree.Read(target.type, target.place, stand_in)
        value = operators.binary(operator.text[:-1], old, value, node.place, scope)
    return tree.Assign(node.place, target, coerce(value, target.type, scope), stand_in)


def _return(node: Node, value: Node | None, scope: Scope) -> tree.Return:
    assert scope.routine is not None
    returns = scope.routine.returns
    if scope.inside == "parser":
        raise node.place.error("a parser cannot return. Write: transition accept;")
    if (value is None) != (returns == t.VOID):
        raise node.place.error(f"{scope.routine.name} returns {'no value' if value else returns}.")
    return tree.Return(node.place, coerce(expression(value, scope), returns, scope) if value else None)


def always_returns(body: list[Statement]) -> bool:
    def returns(step: Statement) -> bool:
        if isinstance(step, tree.If):
            return always_returns(step.then) and always_returns(step.otherwise)
        if isinstance(step, tree.Switch):
            return always_returns(step.default) and all(always_returns(block) for _, block in step.cases)
        return isinstance(step, tree.Return)

    return any(map(returns, body))


def _switch(subject_node: Node, cases: list[Node], scope: Scope) -> tree.Switch:
    if scope.inside == "parser":
        raise subject_node.place.error("a parser has no switch. Use: transition select(...)")
    by_action = subject_node.kind == "member" and subject_node.children[1].text == "action_run"
    subject = expression(subject_node.children[0] if by_action else subject_node, scope)
    table = subject.table if isinstance(subject, tree.Lookup) and subject.type != t.BOOL else None
    if by_action != (table is not None) or not (
        table or (t.scalar_width(subject.type) and subject.type != t.BOOL)
    ):
        raise subject_node.place.error("switch on a number, an enum, an error, or table.apply().action_run.")

    switch = tree.Switch(subject_node.place, subject, [], [])
    seen: list[Expr | tree.Routine] = []
    waiting: list[Expr | tree.Routine] = []  # labels that fall through to the next block
    for case in cases:
        label_node, block = case.children
        body = statement(block, scope) if block else []
        if label_node.kind == "anything":
            if case is not cases[-1]:
                raise label_node.place.error("default must be the last case.")
            switch.default, waiting = body, []
            continue
        label: Expr | tree.Routine
        if table:
            label = find_action(label_node, scope, table)
        else:
            label = require_static(coerce(expression(label_node, scope), subject.type, scope), "a label")
        if label in seen:
            raise label_node.place.error("this label is used twice. Keep one.")
        seen.append(label)
        waiting.append(label)
        if block or case is cases[-1]:
            switch.cases.append((waiting, body))
            waiting = []
    return switch


def states(parser: Node, nodes: list[Node], scope: Scope) -> tree.States:
    names = list(FINAL_STATES)
    for name in (node.children[0] for node in nodes):
        if name.text in names:
            raise name.place.error(f"there is already a state called '{name.text}'. Choose another name.")
        names.append(name.text)
    if "start" not in names:
        raise parser.place.error("a parser begins at the state called start. Add one.")

    def target(name: Node) -> str:
        if name.text not in names:
            raise name.place.error(f"there is no state '{name.text}'. {suggest(name.text, names)}")
        return name.text

    checked = []
    for node in nodes:
        name, body, transition = node.children
        inner = scope.nested()
        state = tree.State(name.text, name.place, statement(body, inner), [], [([], "reject")])
        if transition is None:
            scope.warn(name.place, "this state has no transition, so it rejects the packet.")
        elif transition.kind == "go":
            state.cases = [([], target(transition.children[0]))]
        else:
            keys, *cases = transition.children
            state.keys = [_select_key(key, inner) for node in keys.children for key in _flattened(node)]
            state.cases = [
                (keysets(case.children[0], state.keys, inner), target(case.children[1])) for case in cases
            ]
        checked.append(state)
    following = {state.name: [name for _, name in state.cases] or ["reject"] for state in checked}
    reached = ["start"]
    for each in reached:
        reached += set(following.get(each, ())) - set(reached)
    if not set(reached) & set(FINAL_STATES):
        raise parser.place.error("this parser never ends. Add a: transition accept;")
    return tree.States(parser.place, checked)


def _flattened(node: Node) -> list[Node]:
    return [part for child in node.children for part in _flattened(child)] if node.kind == "list" else [node]


def _select_key(node: Node, scope: Scope) -> Expr:
    key = expression(node, scope)
    if t.scalar_width(key.type) is None:
        raise node.place.error(
            f"select works on numbers with a width, bools and enums, but this is {key.type}."
        )
    return key
