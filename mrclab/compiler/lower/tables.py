"""Tables. Each gets its own copy of its actions, since it binds their directed parameters its own way."""

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.folding import ones
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.calls import Calls, qualified
from mrclab.compiler.lower.profiles import join_profile
from mrclab.compiler.lower.unwind import Flags, unwind
from mrclab.compiler.lower.values import Instance

_SCOPES = {"defaultonly": "DEFAULT_ONLY", "tableonly": "TABLE_ONLY"}


def look_up(calls: Calls, source: tree.Table) -> ir.Table:
    """Writes the statements that compute the keys."""
    out = calls.out
    exprs = [*(key.value for key in source.keys), *source.selector_inputs]
    values = [(value, expr.type) for value, expr in zip(calls.in_order(exprs), exprs, strict=True)]
    if table := calls.tables.get(source):
        fields = [*(key.field for key in table.keys), *(table.profile.inputs if table.profile else ())]
        for field, (value, type_) in zip(fields, values, strict=True):
            out.assign(field, value, type_)
    else:
        fields = [out.as_field(value, type_) for value, type_ in values]
        keys = [
            ir.Key(key.name, key.value.place, key.annotations, key.kind, field)
            for key, field in zip(source.keys, fields, strict=False)
        ]
        table = calls.tables[source] = _table(calls, source, keys)
        if table.profile:
            join_profile(table.profile, source, fields[len(keys) :], calls.externs.stage)
            table.profile.tables.append(table.name)
    if table.meter and table.meter.result:
        out.emit("assign", table.meter.result, ir.Num(0))  # a miss runs no meter
    return table


def action_name(calls: Calls, action: tree.Routine) -> str:
    return qualified("" if action.is_global else calls.owner.name, action.name, action.annotations)


def _table(calls: Calls, source: tree.Table, keys: list[ir.Key]) -> ir.Table:
    name, program = qualified(calls.owner.name, source.name, source.annotations), calls.out.program
    if name in program.tables:
        raise source.place.unsupported(
            f"a second use of table {name}, from another apply() of its control or name"
        )
    exits = Flags()
    actions = {routine: _action(calls, use, exits) for routine, use in source.actions.items()}
    if len({action.name for action in actions.values()}) < len(actions):
        raise source.place.error("two of this table's actions have the same name. Rename one.")

    def bound(call: tree.Call) -> ir.ActionCall:
        data = [call.arguments[parameter] for parameter in call.routine.parameters if not parameter.direction]
        return ir.ActionCall(actions[call.routine], [calls.constant(value) for value in data if value])

    assert source.default is not None
    table = program.tables[name] = ir.Table(
        name,
        source.place,
        source.annotations,
        keys,
        list(actions.values()),
        bound(source.default),
        source.default_is_const,
    )
    table.exit_flag = next(iter(exits), None)
    if source.rows is not None:
        table.entries, seen = [], set()
        is_ordered = any(key.kind not in ("exact", "lpm") for key in keys)
        for position, row in enumerate(source.rows, 1):
            matches = [_match(calls, *pair, row) for pair in zip(row.keysets, source.keys, strict=True)]
            entry = ir.Entry(matches, bound(row.call), row.priority or position)
            if (identity := (*matches, is_ordered and entry.priority)) in seen:
                raise row.call.place.error("an earlier entry has the same key. Keep one.")
            seen.add(identity)
            table.entries.append(entry)
    _set_properties(calls, table, source)
    return table


def _action(calls: Calls, use: tree.ActionUse, exits: Flags) -> ir.Action:
    routine = use.call.routine
    parameters: list[ir.Datum] = []
    data = {}
    for parameter in routine.parameters:
        if not parameter.direction:
            if not (width := t.scalar_width(parameter.type)):
                raise parameter.place.unsupported(f"action data of type {parameter.type}")
            data[parameter] = ir.Parameter(len(parameters))
            name = qualified("", parameter.name, parameter.annotations)
            parameters.append(ir.Datum(name, parameter.place, parameter.annotations, width))
    with calls.out.capture() as block:
        calls.inline(routine, {**calls.arguments(use.call.arguments), **data})
    body, flags = unwind(block)
    exits |= flags
    scope = next((scope for word, scope in _SCOPES.items() if word in use.annotations), None)
    return ir.Action(action_name(calls, routine), routine.place, routine.annotations, parameters, body, scope)


def _match(calls: Calls, keyset: tree.Keyset, key: tree.Key, row: tree.Row) -> tuple[int, int]:
    type_ = key.value.type
    everything = ones(t.scalar_width(type_) or 0)
    problem = row.call.place.error(
        f"the key {key.name} is {key.kind}, and cannot match such a set of values."
    )
    if key.kind == "range":
        if keyset is None:
            return 0, everything
        if isinstance(keyset, tree.Masked):
            raise problem
        ends = (keyset.low, keyset.high) if isinstance(keyset, tree.Between) else (keyset, keyset)
        low, high = map(calls.constant, ends)
        if low > high:
            raise row.call.place.error(
                "as unsigned numbers, this range ends before it starts. Swap or split it."
            )
        return low, high
    if isinstance(keyset, tree.Between):
        raise problem
    ((value, mask),) = calls.masks(keyset, type_)
    is_prefix = (everything & ~mask) & ((everything & ~mask) + 1) == 0
    if not {"exact": mask == everything, "optional": mask in (0, everything), "lpm": is_prefix}.get(
        key.kind, True
    ):
        raise problem
    return value, mask


def _set_properties(calls: Calls, table: ir.Table, source: tree.Table) -> None:
    for name, given in source.properties.items():
        expr = given.value
        if name == "size":
            table.size = calls.constant(expr) or table.size  # as in p4c, 0 asks for the usual size
            if not 0 < table.size < 2**31:
                raise expr.place.error("a table's size is from 0 to 2^31 - 1.")
        elif name == "support_timeout":
            table.support_timeout = bool(calls.constant(expr))
        elif name == "implementation":
            table.profile = _instance(calls, given).profile
        else:
            instance = _instance(calls, given)
            assert instance.array is not None
            if instance.array.table is not None or not table.keys:
                raise expr.place.error(f"a {instance.array.kind} belongs to one table, which needs a key.")
            instance.array.table = table.name
            setattr(table, name.removesuffix("s"), instance.array)


def _instance(calls: Calls, given: tree.Property) -> Instance:
    """One that is made in the table has its @name as its whole name, as in p4c."""
    expr, annotations = given.value, dict(given.annotations)
    if isinstance(expr, tree.New):
        if "name" in annotations:
            annotations["name"] = [".", qualified("", expr.type.name, annotations)]
        variable = tree.Variable(expr.type.name, expr.type, expr.place, "static", annotations=annotations)
        return calls.instantiate(expr, variable)
    instance = calls.value(expr)
    assert isinstance(instance, Instance)
    return instance
