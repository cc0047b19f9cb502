"""Declarations, and with them the whole program."""

from collections.abc import Callable
from typing import TypeVar

from mrclab.compiler.check import tables, tree
from mrclab.compiler.check import types as t
from mrclab.compiler.check.conversions import coerce, require_static
from mrclab.compiler.check.expressions import construct, expression, find_type, integer, site_of, type_of
from mrclab.compiler.check.scope import Overloads, Scope, TypeName, type_name
from mrclab.compiler.check.statements import always_returns, statement, states
from mrclab.compiler.check.tree import Routine, Statement, Variable
from mrclab.compiler.parse.parser import Node, parse
from mrclab.compiler.parse.tokens import tokenize
from mrclab.compiler.places import Place
from mrclab.compiler.preprocess import Line

T = TypeVar("T")
MAX_LEAVES = 20_000


def check(nodes: list[Node], start: Place) -> tree.CheckedProgram:
    scope = Scope.outermost(start)
    steps = [step for node in nodes for step in _declaration(node, scope)]
    instances = [step for step in steps if isinstance(step, tree.Instantiate)]
    main = next((step for step in instances if step.variable.name == "main"), None)
    if main is None:
        place = nodes[-1].place if nodes and not nodes[-1].place.is_built_in else start
        raise place.error("the program has no main. End it with: V1Switch(...) main;")
    declared = [
        s.type() for s in scope.names.values() if isinstance(s, TypeName) and not s.type.type_parameters
    ]
    return tree.CheckedProgram(instances[: instances.index(main) + 1], scope.errors, declared, scope.warnings)


def _declaration(node: Node, scope: Scope) -> list[Statement]:
    match node:
        case Node("constant" | "variable"):
            return statement(node, scope)
        case Node("instance", [type_node, type_arguments, arguments, name]):
            new = construct(
                find_type(type_node, scope), site_of(type_node, type_arguments, arguments, node, scope)
            )
            if isinstance(new.type, tree.Signature) and scope.inside not in ("program", new.type.kind):
                raise node.place.error(f"a {scope.inside} cannot contain a {new.type.kind}.")
            variable = Variable(name.text, new.type, node.place, "static", annotations=node.annotations)
            scope.declare(name, variable)
            return [tree.Instantiate(node.place, variable, new)]
        case Node("typedef", [Node("record" | "enum") as inner, name]):
            _declaration(inner, scope)
            scope.declare(name, find_type(inner.children[1], scope))
        case Node("typedef", [type_node, name]):
            scope.declare(name, type_name(type_of(type_node, scope), name.place))
        case Node("new_type", [type_node, name]):
            if "p4runtime_translation" in node.annotations:
                raise node.place.unsupported("@p4runtime_translation")
            if not isinstance(base := type_of(type_node, scope), t.Bits | t.NewType) and base != t.BOOL:
                raise type_node.place.error("`type` is for numbers with a width, and bools. Use typedef.")
            scope.declare(name, type_name(t.NewType(name.text, base), name.place))
        case Node("record", [_, name, parameters, *_]):
            scope.declare(
                name, TypeName(_template(name, parameters, scope, lambda s, a: _record(node, s, a)))
            )
        case Node("enum", [base_node, name, *members]):
            scope.declare(name, type_name(_enum(base_node, name, members, scope), name.place))
        case Node("errors", names):
            for name in names:
                _add(scope.errors, name, len(scope.errors))
        case Node("match_kinds", names):
            for name in names:
                scope.declare(name, tree.Text(t.MATCH_KIND, name.place, name.text))
        case Node("extern_object", [Node("type", [name, parameters]), *members]):
            _extern(name, parameters, members, scope)
        case Node("extern_object"):
            raise node.place.error("an extern needs a name of its own.")
        case Node("extern_function" | "function", [prototype, *body]):
            template = _function(prototype, body[0] if body else None, scope)
            scope.declare(prototype.children[1], Overloads([template]))
        case Node("action", [name, _, _]):
            scope.declare(name, Overloads([_template(name, None, scope, lambda *_: _action(node, scope))]))
        case Node("table", [name, *_]):
            if scope.inside != "control":
                raise name.place.error("a table belongs in a control.")
            scope.declare(name, tables.table(node, scope))
        case Node("block_type", [Node("signature", [kind, name, parameters, list_node])]):
            signature = _template(
                name, parameters, scope, lambda s, a: _signature(kind, name, list_node, s, a)
            )
            scope.declare(name, TypeName(signature))
        case Node("parser" | "control"):
            _block(node, scope)
        case _:
            raise AssertionError(node.kind)
    return []


def _add(members: dict[str, T], name: Node, value: T) -> None:
    if name.text in members:
        raise name.place.error(f"'{name.text}' is already declared here. Choose another name.")
    members[name.text] = value


def _template(
    name: Node, parameters: Node | None, scope: Scope, make: Callable[[Scope, tuple[t.Type, ...]], T]
) -> t.Template[T]:
    nodes = parameters.children if parameters else []
    for node in nodes:
        if node.kind != "type" or node.children[1] is not None:
            raise node.place.error("a type parameter is a plain name, like T.")

    def specialised(arguments: tuple[t.Type, ...]) -> T:
        inner = scope.nested()
        for node, argument in zip(nodes, arguments, strict=True):
            inner.declare(node.children[0], type_name(argument, node.place))
        return make(inner, arguments)

    template = t.Template(name.text, name.place, [node.children[0].text for node in nodes], specialised)
    template.generic()  # so that it is checked even if nothing uses it
    return template


def _record(node: Node, scope: Scope, arguments: tuple[t.Type, ...]) -> t.Type:
    kind, name, _, *fields = node.children
    record = t.Record(name.text, kind.text, {}, {"": node.annotations}, place=name.place, arguments=arguments)
    for field in fields:
        type_node, field_name = field.children
        type_ = type_of(type_node, scope)
        allowed, rule = t.is_storable(type_), "numbers with a width, bools, enums, headers and structs"
        if kind.text == "header":
            allowed, rule = _fits_header(type_), "numbers with a width, bools, and structs of those"
        elif kind.text == "header_union":
            allowed, rule = t.is_kind(type_, "header") or isinstance(type_, t.TypeVariable), "headers"
        if not allowed:
            raise type_node.place.error(f"a {kind.text} holds {rule}; not {type_}.")
        _add(record.fields, field_name, type_)
        record.annotations[field_name.text] = field.annotations
        record.field_lists[field_name.text] = _field_lists(field, scope)
    leaves = t.leaves(record)
    if len(leaves) > MAX_LEAVES:
        raise name.place.error(f"this has over {MAX_LEAVES:,} fields in all. Make it smaller.")
    if kind.text == "header" and sum(isinstance(leaf, t.Varbit) for leaf in leaves) > 1:
        raise name.place.error("a header can have only one varbit. Split it in two.")
    return record


def _field_lists(field: Node, scope: Scope) -> list[int]:
    """The numbers in its @field_list, which may be written as constants."""
    words = " ".join(field.annotations.get("field_list", []))
    if not words:
        return []
    (constant,) = parse(tokenize([Line(f"const int lists = {{ {words} }};", field.place)]))
    return [integer(node, scope) for node in constant.children[2].children]


def _fits_header(type_: t.Type) -> bool:
    if isinstance(type_, t.Record):
        return type_.kind == "struct" and all(map(_fits_header, type_.fields.values()))
    return (
        isinstance(t.underlying(type_), t.Bits | t.Varbit | t.TypeVariable) or t.underlying(type_) == t.BOOL
    )


def _enum(base_node: Node | None, name: Node, members: list[Node], scope: Scope) -> t.Enum:
    base = type_of(base_node, scope) if base_node else None
    if not isinstance(base, t.Bits | None):
        raise name.place.error("an enum's base type is a number with a width, like bit<8>.")
    enum, inner = t.Enum(name.text, {}, base), scope.nested()
    for member in members:
        member_name, value_node = member.children
        if (base is None) != (value_node is None):
            raise member.place.error(
                "give values to all members of an enum like `enum bit<8>`, and to no others."
            )
        number = len(enum.members)
        if base:
            written = expression(value_node, inner)
            value = coerce(written, base, inner)
            if not isinstance(value, tree.Const) or (
                isinstance(written, tree.Const) and written.value != value.value
            ):
                raise value_node.place.error(f"this must be a constant that fits in {base}.")
            number = value.value
            inner.names[member_name.text] = value
        _add(enum.members, member_name, number)
    return enum


def _parameters(node: Node | None, scope: Scope, plain: str) -> list[Variable]:
    """Declares them. `plain` is what having no direction means here."""
    parameters = []
    for child in node.children if node else ():
        direction, type_node, name, default = child.children
        type_ = type_of(type_node, scope)
        if (direction or not plain) and not t.is_storable(type_):
            raise child.place.error(
                f"{type_} cannot be passed this way. Use a type like bit<32>, or no direction."
            )
        variable = Variable(name.text, type_, child.place, direction.text if direction else plain)
        variable.annotations = child.annotations
        if default:
            if variable.is_written:
                raise default.place.error(f"an {variable.direction} parameter cannot have a default.")
            variable.default = require_static(expression(default, scope), "a default")
        scope.declare(name, variable)
        parameters.append(variable)
    return parameters


def _extern(name: Node, parameters: Node | None, members: list[Node], scope: Scope) -> None:
    def make(inner: Scope, arguments: tuple[t.Type, ...]) -> t.Type:
        extern = tree.Extern(name.text, {}, arguments=arguments)
        inner.names[name.text] = type_name(extern, name.place)
        for member in members:
            if member.kind == "constructor":
                if member.children[0].text != name.text:
                    raise member.place.error("a method needs a return type, such as void.")
                void = Node("type", [Node("token", [], member.place, text="void"), None], member.place)
                member = Node("prototype", [void, name, None, member.children[1]], member.place)
            extern.methods.setdefault(member.children[1].text, []).append(_function(member, None, inner))
        return extern

    scope.declare(name, TypeName(_template(name, parameters, scope, make)))


def _function(prototype: Node, body: Node | None, scope: Scope) -> t.Template[Routine]:
    returns, name, type_parameters, parameters = prototype.children

    def make(inner: Scope, arguments: tuple[t.Type, ...]) -> Routine:
        variables = _parameters(parameters, inner, "static")
        routine = Routine(
            name.text, "function" if body else "extern", name.place, variables, type_of(returns, inner)
        )
        if body and not any(isinstance(argument, t.TypeVariable) for argument in arguments):
            routine.body = statement(body, inner.nested(routine))
            if routine.returns != t.VOID and not always_returns(routine.body):
                raise name.place.error(f"{name.text} can end without returning a value. Add a return.")
        return routine

    return _template(name, type_parameters, scope, make)


def _action(node: Node, scope: Scope) -> Routine:
    name, parameters, body = node.children
    if scope.inside == "parser":
        raise name.place.error("an action belongs in a control.")
    inner = scope.nested()
    action = Routine(name.text, "action", name.place, _parameters(parameters, inner, ""))
    action.annotations, action.is_global = node.annotations, scope.routine is None
    if (directed := [bool(parameter.direction) for parameter in action.parameters]) != sorted(
        directed, reverse=True
    ):
        raise parameters.place.error("parameters with a direction come first. Move the others to the end.")
    action.body = statement(body, inner.nested(action))
    return action


def _signature(
    kind: Node, name: Node, parameters: Node, scope: Scope, arguments: tuple[t.Type, ...]
) -> t.Type:
    return tree.Signature(name.text, kind.text, _parameters(parameters, scope, "static"), arguments=arguments)


def _block(node: Node, scope: Scope) -> None:
    signature, constructor, locals_, *body = node.children
    kind, name, type_parameters, parameters = signature.children
    if kind.text != node.kind:
        raise name.place.error("a parser is made of states, and a control has an apply block.")
    if type_parameters:
        raise type_parameters.place.error(f"a {kind.text} with a body has no type parameters.")
    routine = Routine(name.text, node.kind, name.place, [], annotations=node.annotations)
    inner = scope.nested(routine)
    routine.parameters = _parameters(parameters, inner, "static")
    fixed = _parameters(constructor, inner, "static")
    for parameter in fixed:
        if parameter.direction != "static":
            raise parameter.place.error("a constructor's parameter has no direction.")
    inner = inner.nested()
    routine.body = [step for local in locals_.children for step in _declaration(local, inner)]
    routine.body += statement(body[0], inner) if node.kind == "control" else [states(name, body, inner)]
    type_ = tree.Signature(name.text, node.kind, routine.parameters)
    scope.declare(name, TypeName(type_name(type_, name.place).type, routine, fixed))
