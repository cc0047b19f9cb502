"""Expressions and types. Each can contain the other."""

import re
from dataclasses import replace

from mrclab.compiler.check import methods, operators, tree
from mrclab.compiler.check import types as t
from mrclab.compiler.check.calls import Argument, Site
from mrclab.compiler.check.conversions import cast, coerce, fit, require_static, without_enum
from mrclab.compiler.check.scope import Overloads, Scope, TypeName
from mrclab.compiler.check.tree import Const, Expr, Routine, Variable
from mrclab.compiler.parse.parser import Node
from mrclab.errors import suggest

MAX_STACK = 1024
_LITERAL = re.compile(r"(?:([0-9]{1,9})([ws]))?(?:0([xXbBoOdD]))?([0-9a-fA-F_]{1,2100})")
LOOKUP = t.Type("the result of apply()")

# What may be called from where.
_CALLERS = {"action": ("action", "control"), "control": ("control",), "parser": ("parser",)}


def type_of(node: Node, scope: Scope) -> t.Type:
    match node:
        case Node("any_type"):
            return t.ANY
        case Node("bits", [kind]):
            if kind.text == "varbit":
                raise node.place.error("give its greatest width, like varbit<320>.")
            return t.INT if kind.text == "int" else t.bits(1)
        case Node("bits", [kind, width_node]):
            width = _width(integer(width_node, scope), int(kind.text != "bit"), width_node)
            return (
                t.Varbit(f"varbit<{width}>", width)
                if kind.text == "varbit"
                else t.bits(width, kind.text == "int")
            )
        case Node("stack", [element_node, size_node]):
            element, size = type_of(element_node, scope), integer(size_node, scope)
            if not (isinstance(element, t.Record) and element.kind in ("header", "header_union")):
                raise node.place.unsupported(f"an array of {element}: a stack holds headers or header unions")
            if not 1 <= size <= MAX_STACK:
                raise size_node.place.error(f"a stack holds from 1 to {MAX_STACK:,} headers.")
            return t.Stack(f"{element}[{size}]", element, size)
    name, argument_nodes = node.children
    arguments = [type_of(child, scope) for child in argument_nodes.children] if argument_nodes else []
    if name.text == "tuple":
        if not all(map(t.is_storable, arguments)):
            raise node.place.error("a tuple holds only what a variable can.")
        return t.anonymous("tuple", {str(index): part for index, part in enumerate(arguments)})
    template = find_type(name, scope).type
    if len(arguments) != len(template.type_parameters):
        count = len(template.type_parameters)
        raise node.place.error(f"{name.text} takes {count} types between < and >, not {len(arguments)}.")
    return template(*arguments)


def _width(width: int, least: int, node: Node) -> int:
    if not least <= width <= t.MAX_WIDTH:
        raise node.place.error(f"a width is from {least} to {t.MAX_WIDTH} bits.")
    return width


def find_type(name: Node, scope: Scope) -> TypeName:
    if not isinstance(symbol := scope.find(name, TypeName), TypeName):
        raise name.place.error(f"'{name.text}' is not a type here.")
    return symbol


def integer(node: Node, scope: Scope) -> int:
    value = without_enum(expression(node, scope))
    if not isinstance(value, Const) or not (value.type == t.INT or isinstance(value.type, t.Bits)):
        raise node.place.error("this must be a number that is known when compiling. Use a number or a const.")
    return value.value


def expression(node: Node, scope: Scope) -> Expr:
    place = node.place
    match node:
        case Node("number"):
            return _literal(node, scope)
        case Node("true" | "false"):
            return Const(t.BOOL, place, int(node.kind == "true"))
        case Node("string"):
            return tree.Text(t.STRING, place, node.text[1:-1].replace('\\"', '"'))
        case Node("name" | "global"):
            return _name(node, scope)
        case Node("member", [base, name]):
            return _member(base, name, node, scope)
        case Node("index", [base, index]):
            return _index(expression(base, scope), without_enum(expression(index, scope)), node)
        case Node("slice", [base, high, low]):
            return operators.slice_of(
                expression(base, scope), integer(high, scope), integer(low, scope), place
            )
        case Node("unary", [sign, operand]):
            return operators.unary(sign.text, expression(operand, scope), place, scope)
        case Node("binary", [left, operator, right]):
            sides = expression(left, scope), expression(right, scope)
            return operators.binary(operator.text, *sides, place, scope)
        case Node("conditional", [test, then, otherwise]):
            choices = expression(test, scope), expression(then, scope), expression(otherwise, scope)
            return operators.conditional(*choices, place, scope)
        case Node("cast", [type_, operand]):
            return cast(expression(operand, scope), type_of(type_, scope), place, scope)
        case Node("list" | "named_list"):
            return _aggregate(node, scope)
        case Node("invalid"):
            return tree.Aggregate(t.INVALID, place, None)
        case Node("call", [callee, type_arguments, arguments]):
            return _call(callee, site_of(callee, type_arguments, arguments, node, scope))
    raise place.error("this is a set of values, which only a select or a table's entries can use.")


def _literal(node: Node, scope: Scope) -> Const:
    try:
        width, sign, base, digits = _LITERAL.fullmatch(node.text).groups()  # type: ignore[union-attr]
        number = int(digits.replace("_", ""), {"x": 16, "b": 2, "o": 8, "d": 10}[(base or "d").lower()])
    except (AttributeError, ValueError):
        raise node.place.error("this is not a number. Write one like 42, 0x2A, 0b101 or 8w42.") from None
    value = Const(t.INT, node.place, number)
    return (
        fit(value, t.bits(_width(int(width), int(sign == "s"), node), sign == "s"), scope) if width else value
    )


def _name(node: Node, scope: Scope) -> Expr:
    match scope.find(node, Expr, Variable):
        case Variable() as variable:
            return tree.Read(variable.type, node.place, variable)
        case Expr() as value:
            return replace(value, place=node.place)
        case tree.Table():
            raise node.place.error(f"'{node.text}' is a table. Run it with {node.text}.apply().")
        case Overloads():
            raise node.place.error(f"'{node.text}' has to be called: {node.text}(...)")
    raise node.place.error(f"'{node.text}' is a type, not a value.")


def _symbol(node: Node, scope: Scope) -> object:
    return scope.find(node) if node.kind in ("name", "global") else None


def _member(base: Node, name: Node, node: Node, scope: Scope) -> Expr:
    if isinstance(symbol := _symbol(base, scope), TypeName):
        type_ = symbol.type.generic()
        members = scope.errors if type_ == t.ERROR else type_.members if isinstance(type_, t.Enum) else None
        if members is None:
            raise base.place.error(f"'{base.text}' is a type, not a value. Name a variable of that type.")
        if name.text not in members:
            raise name.place.error(f"{type_} has no member '{name.text}'. {suggest(name.text, members)}")
        return Const(type_, node.place, members[name.text])
    value = expression(base, scope)
    if isinstance(value, tree.Lookup) and value.type == LOOKUP:
        if name.text not in ("hit", "miss"):
            raise name.place.error("ask for .hit or .miss here; .action_run is for a switch.")
        hit = tree.Lookup(t.BOOL, node.place, value.table)
        return hit if name.text == "hit" else tree.Operation(t.BOOL, node.place, "!", (hit,))
    return replace(methods.member(value, name.text, name.place, scope.inside), place=node.place)


def _index(base: Expr, index: Expr, node: Node) -> Expr:
    if index.type != t.INT and not isinstance(index.type, t.Bits):
        raise index.place.error(f"an index is a number, but this is {index.type}.")
    if not (isinstance(base.type, t.Stack) or t.is_kind(base.type, "tuple", "list")):
        hint = " For one bit, write [n:n]." if isinstance(base.type, t.Bits) else ""
        raise node.place.error(f"{base.type} is not a stack, and has no elements.{hint}")
    elements = t.parts(base.type)
    if isinstance(index, Const) and str(index.value) not in elements:
        raise index.place.error(f"{base.type} has elements 0 to {len(elements) - 1}.")
    if isinstance(base.type, t.Stack):
        return tree.Index(base.type.element, node.place, base, index)
    if not isinstance(index, Const):
        raise index.place.error("a tuple's index must be known when compiling.")
    return tree.Member(elements[str(index.value)], node.place, base, str(index.value))


def _aggregate(node: Node, scope: Scope) -> Expr:
    items: dict[str, Expr] = {}
    for index, child in enumerate(node.children):
        name, value = (
            (child.children[0].text, child.children[1]) if child.kind == "named" else (str(index), child)
        )
        if name in items:
            raise child.place.error(f"'{name}' is given twice. Keep one.")
        items[name] = expression(value, scope)
    type_ = t.anonymous(node.kind, {name: item.type for name, item in items.items()})
    return tree.Aggregate(type_, node.place, items)


def site_of(
    callee: Node, type_arguments: Node | None, arguments: Node | None, node: Node, scope: Scope
) -> Site:
    given = []
    for child in arguments.children if arguments else ():
        name, value = (child.children[0].text, child.children[1]) if child.kind == "named" else (None, child)
        given.append(
            Argument(name, None if value.kind == "anything" else expression(value, scope), child.place)
        )
    types = [type_of(child, scope) for child in type_arguments.children] if type_arguments else None
    return Site(
        callee.text or (callee.children[-1].text if callee.children else ""), node.place, types, given, scope
    )


def _call(callee: Node, site: Site) -> Expr:
    scope = site.scope
    if callee.kind != "member":
        symbol = scope.find(callee, Overloads, TypeName) if callee.kind in ("name", "global") else None
        if isinstance(symbol, TypeName):
            return construct(symbol, site)
        if not isinstance(symbol, Overloads):
            runs = isinstance(symbol, tree.Table) or isinstance(getattr(symbol, "type", None), tree.Signature)
            raise callee.place.error(
                f"this cannot be called.{f' Write {site.name}.apply(...).' if runs else ''}"
            )
        return _invoke(symbol.routines, None, site)

    base = callee.children[0]
    symbol = _symbol(base, scope)  # type: ignore[assignment]
    if isinstance(symbol, TypeName) and site.name in methods.SIZES:
        return methods.size_of(symbol.type.generic(), site.name, site)
    if isinstance(symbol, tree.Table):
        _require_apply(site, "control", "a table")
        site.bind([])
        return tree.Lookup(LOOKUP, site.place, symbol)
    if isinstance(symbol, TypeName) and symbol.routine:
        receiver: Expr = construct(symbol, Site(base.text, base.place, None, [], scope))
    else:
        receiver = expression(base, scope)
    if isinstance(type_ := receiver.type, tree.Signature):
        _require_apply(site, type_.kind, f"a {type_.kind}")
        routine = Routine("apply", type_.kind, site.place, type_.parameters)
        return tree.Call(t.VOID, site.place, routine, receiver, site.bind(type_.parameters))
    if isinstance(type_, tree.Extern):
        names = [name for name in type_.methods if name != type_.name]
        if site.name not in names:
            raise callee.children[1].place.error(
                f"{type_} has no method '{site.name}'. {suggest(site.name, names)}"
            )
        return _invoke(type_.methods[site.name], receiver, site)
    return methods.method_call(receiver, site)


def _require_apply(site: Site, caller: str, what: str) -> None:
    if site.name != "apply":
        raise site.place.error(f"{what} has no method '{site.name}'. Did you mean 'apply'?")
    if site.scope.inside != caller:
        raise site.place.error(f"{what} can be applied only by a {caller}, not in this {site.scope.inside}.")


def _invoke(templates: list[t.Template[Routine]], receiver: Expr | None, site: Site) -> Expr:
    routine = site.specialise(site.choose(templates, lambda r: r.parameters), lambda r: r.parameters)
    inside = site.scope.inside
    callers = (
        ("parser",) if routine.name == "verify" and routine.place.is_built_in else _CALLERS.get(routine.kind)
    )
    if callers and inside not in callers:
        raise site.place.error(f"{routine.name} cannot be called in this {inside}, only in a {callers[-1]}.")
    return tree.Call(routine.returns, site.place, routine, receiver, site.bind(routine.parameters))


def construct(symbol: TypeName, site: Site) -> tree.New:
    def parameters(type_: t.Type) -> list[Variable]:
        if isinstance(type_, tree.Extern) and type_.name in type_.methods:
            return site.choose(type_.methods[type_.name], lambda r: r.parameters).generic().parameters
        if isinstance(type_, tree.Signature) and (symbol.routine or type_.kind == "package"):
            return symbol.constructor if symbol.routine else type_.parameters
        raise site.place.error(f"{type_} cannot be instantiated. For a cast, write ({type_}) value.")

    type_ = site.specialise(symbol.type, parameters)
    return tree.New(type_, site.place, symbol.routine, site.bind(parameters(type_)))


def keysets(node: Node, keys: list[Expr], scope: Scope) -> list[tree.Keyset]:
    """What one case of a select, or one entry of a table, matches."""
    if node.kind == "anything":
        return [None] * len(keys)
    nodes = node.children if node.kind in ("product_set", "list") else [node]
    if len(nodes) != len(keys):
        raise node.place.error(
            f"there are {len(keys)} keys, but this gives {len(nodes)}. Write _ to match any value."
        )

    def bound(child: Node, type_: t.Type) -> Expr:
        return require_static(coerce(expression(child, scope), type_, scope), "a value to match")

    found: list[tree.Keyset] = []
    for child, key in zip(nodes, keys, strict=True):
        number = without_enum(key).type
        if child.kind in ("mask", "range"):
            if not isinstance(number, t.Bits):
                raise child.place.error(f"masks and ranges are for numbers, but the key is {key.type}.")
            first, second = (bound(side, number) for side in child.children)
            found.append(tree.Masked(first, second) if child.kind == "mask" else tree.Between(first, second))
        else:
            found.append(None if child.kind == "anything" else bound(child, number))
    return found
