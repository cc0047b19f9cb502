"""Tables."""

from dataclasses import replace

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.check.conversions import coerce, require_static
from mrclab.compiler.check.expressions import expression, keysets, site_of
from mrclab.compiler.check.scope import Overloads, Scope
from mrclab.compiler.check.tree import Expr, Routine, Table
from mrclab.compiler.parse.parser import Node
from mrclab.errors import suggest

MATCH_KINDS = ("exact", "lpm", "ternary", "range", "optional", "selector")
_RESOURCES = {
    "counters": ("direct_counter",),
    "meters": ("direct_meter",),
    "implementation": ("action_profile", "action_selector"),
}
_PROPERTIES = ("key", "actions", "default_action", "entries", "size", "support_timeout", *_RESOURCES)


def table(node: Node, scope: Scope) -> Table:
    name, *properties = node.children
    checked = Table(name.text, name.place, node.annotations)
    by_name: dict[str, Node] = {}
    for child in properties:
        key = {"table_keys": "key", "table_actions": "actions", "table_entries": "entries"}.get(child.kind)
        key = key or child.children[1].text
        if key not in _PROPERTIES:
            raise child.place.error(f"a table has no property '{key}'. {suggest(key, _PROPERTIES)}")
        if key in by_name:
            raise child.place.error(f"'{key}' is given twice. Keep one.")
        by_name[key] = child
    if "actions" not in by_name:
        raise name.place.error("a table lists its actions. Add: actions = { ...; }")

    for child in by_name.pop("key").children if "key" in by_name else ():
        _add_key(child, checked, scope)
    for child in by_name.pop("actions").children:
        _list_action(child, checked, scope)
    if default := by_name.pop("default_action", None):
        checked.default_is_const = default.children[0] is not None
        checked.default = _action_call(default.children[2], checked, scope, "tableonly")
    else:
        no_action = Node("global", [], name.place, {"defaultonly": []}, "NoAction")
        if find_action(no_action, scope) not in checked.actions:
            _list_action(no_action, checked, scope)
        checked.default = _action_call(no_action, checked, scope, "tableonly")
    if entries := by_name.pop("entries", None):
        checked.rows = _rows(entries, checked, scope)
    for key, child in by_name.items():
        checked.properties[key] = tree.Property(_property(key, child.children[2], scope), child.annotations)
    implementation = checked.properties.get("implementation")
    if checked.selector_inputs and not (
        implementation and implementation.value.type.name == "action_selector"
    ):
        fix = "Add: implementation = action_selector(...);"
        scope.warn(checked.selector_inputs[0].place, f"a selector key does nothing without a selector. {fix}")
        checked.selector_inputs = []
    if implementation and entries:
        raise entries.place.error(
            "on BMv2, a table with an implementation has no entries. Add them at run time."
        )
    return checked


def _add_key(node: Node, table: Table, scope: Scope) -> None:
    value_node, kind = node.children
    value = expression(value_node, scope)
    if not t.scalar_width(value.type):
        raise value.place.error(
            f"a key is a number with a width, a bool or an enum, but this is {value.type}."
        )
    if kind.text == "selector":
        table.selector_inputs.append(value)
        return
    if kind.text not in MATCH_KINDS:
        raise kind.place.error(f"there is no match kind '{kind.text}'. {suggest(kind.text, MATCH_KINDS)}")
    if kind.text == "lpm" and any(key.kind == "lpm" for key in table.keys):
        raise kind.place.error("a table can have only one lpm key. Make the others exact or ternary.")
    name = "".join(node.annotations.get("name", [])) or _key_name(value)
    if any(key.name == name for key in table.keys):
        raise node.place.error(f'two keys are called {name}. Rename one with @name("...").')
    table.keys.append(tree.Key(name, value, kind.text, node.annotations))


def _key_name(value: Expr) -> str:
    """What a controller calls the key. p4c uses the same names."""
    match value:
        case tree.Read(variable=variable):
            return variable.name
        case tree.Const(value=number):
            return str(number)
        case tree.Member(base=base, name=name):
            return f"{_key_name(base)}.{name}"
        case tree.Index(base=base, index=index):
            return f"{_key_name(base)}[{_key_name(index)}]"
        case tree.Slice(type=t.Bits(width=width), base=base, low=low):
            return f"{_key_name(base)}[{low + width - 1}:{low}]"
        case tree.Call(routine=Routine(name="isValid"), receiver=Expr() as header):
            return f"{_key_name(header)}.$valid$"
        case tree.Operation(operator="&", operands=(left, tree.Const(value=mask))):
            return f"{_key_name(left)} & {mask:#x}"
    raise value.place.error('a controller needs a name for this key. Add @name("...") after its match kind.')


def find_action(name: Node, scope: Scope, table: Table | None = None) -> Routine:
    symbol = scope.find(name, Overloads) if name.kind in ("name", "global") else None
    action = symbol.routines[0].generic() if isinstance(symbol, Overloads) else None
    if action is None or action.kind != "action":
        raise name.place.error("this is not an action.")
    if table and action not in table.actions:
        raise name.place.error(f"{action.name} is not among the actions of table {table.name}. Add it there.")
    return action


def _split(node: Node) -> tuple[Node, Node | None]:
    return (node.children[0], node.children[2]) if node.kind == "call" else (node, None)


def _list_action(node: Node, table: Table, scope: Scope) -> None:
    name, arguments = _split(node)
    action = find_action(name, scope)
    if action in table.actions:
        raise name.place.error(f"{action.name} is listed twice. Keep one.")
    bound = site_of(name, None, arguments, node, scope).bind([p for p in action.parameters if p.direction])
    table.actions[action] = tree.ActionUse(
        tree.Call(t.VOID, node.place, action, None, bound), node.annotations
    )


def _action_call(node: Node, table: Table, scope: Scope, forbidden: str) -> tree.Call:
    """The default action or an entry's, with the arguments that a controller would give."""
    name, arguments = _split(node)
    use = table.actions[find_action(name, scope, table)]
    if forbidden in use.annotations:
        raise name.place.error(f"{name.text} is @{forbidden}, so it cannot be used here.")
    data: tree.Arguments = {}
    for parameter, value in (
        site_of(name, None, arguments, node, scope).bind(use.call.routine.parameters).items()
    ):
        if not parameter.direction and value:
            data[parameter] = require_static(value, f"'{parameter.name}'")
        elif value != use.call.arguments[parameter]:
            raise node.place.error(f"'{parameter.name}' must be the same here as in the list of actions.")
    return replace(use.call, place=node.place, arguments=data)


def _rows(node: Node, table: Table, scope: Scope) -> list[tree.Row]:
    is_const, *entries = node.children
    if not is_const:
        raise node.place.unsupported("entries that are not const")
    if not table.keys:
        raise node.place.error("a table with no key has no entries, only its default_action.")
    rows = []
    for entry in entries:
        match, action = entry.children
        priority = "".join(entry.annotations.get("priority", []))
        if "priority" in entry.annotations and not (priority.isdecimal() and 0 < int(priority) < 2**31):
            raise entry.place.error("write a priority as a plain number from 1, like @priority(3).")
        sets = keysets(match, [key.value for key in table.keys], scope)
        rows.append(
            tree.Row(sets, _action_call(action, table, scope, "defaultonly"), int(priority or 0) or None)
        )
    return rows


def _property(name: str, node: Node, scope: Scope) -> Expr:
    value = expression(node, scope)
    if name in _RESOURCES and value.type.name not in _RESOURCES[name]:
        raise node.place.error(
            f"'{name}' must be of type {' or '.join(_RESOURCES[name])}, but this is {value.type}."
        )
    if name == "size" and value.type != t.INT and not isinstance(value.type, t.Bits):
        raise node.place.error(f"a size is a number, but this is {value.type}.")
    return require_static(coerce(value, t.BOOL, scope) if name == "support_timeout" else value, f"'{name}'")
