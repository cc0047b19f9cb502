"""Removes `return`, `exit`, `break` and `continue`. Each sets a flag, and what it would skip runs only if that is clear.

BMv2's own exit would skip the copying out of parameters, which P4 requires.
"""

from dataclasses import replace

from mrclab.compiler.lower import arithmetic, ir
from mrclab.compiler.lower.arithmetic import FALSE, TRUE

Flags = dict[ir.Field, None]  # a set that keeps its order, so that the output is always the same


def unwind(block: ir.Block) -> tuple[ir.Block, Flags]:
    """Also gives the flags that the block may leave set."""
    result: ir.Block = []
    tail, flags = result, Flags()
    for position, statement in enumerate(block, 1):
        steps, raised = _statement(statement)
        tail += steps
        flags |= raised
        if isinstance(statement, ir.Leave):
            break
        if raised and position < len(block):
            guard = _unless(raised, statement, [])
            tail.append(guard)
            tail = guard.then
    return result, flags


def _unless(flags: Flags, at: ir.Statement, block: ir.Block) -> ir.If:
    return ir.If(at.place, arithmetic.negation(arithmetic.some(list(flags))), block, [])


def _statement(statement: ir.Statement) -> tuple[ir.Block, Flags]:
    place = statement.place
    match statement:
        case ir.Leave(flag=flag):
            return [ir.Primitive(place, "assign", (flag, TRUE))], {flag: None}
        case ir.If():
            (then, first), (otherwise, second) = unwind(statement.then), unwind(statement.otherwise)
            return [ir.If(place, statement.test, then, otherwise)], first | second
        case ir.Frame(returned=returned):
            body, flags = unwind(statement.body)
            if returned in flags:
                del flags[returned]
                body.insert(0, ir.Primitive(place, "assign", (returned, FALSE)))
            return body + statement.copy_out, flags
        case ir.Loop(ended=ended):
            body, flags = unwind(statement.body)
            if not flags:
                raise place.error("this loop never ends. Give it a condition that can fail, or a break.")
            loop = ir.Loop(place, body, ended, _unless(flags, statement, []).test)
            flags.pop(ended, None)
            return [ir.Primitive(place, "assign", (ended, FALSE)), loop], flags
        case ir.Apply(table=table):
            exits = Flags({table.exit_flag: None} if table.exit_flag else {})
            branches: dict[tuple[str, ...], ir.Block] = {}
            flags = dict(exits)
            for outcome, block in statement.branches.items():
                body, raised = unwind(block)
                branches[outcome] = [_unless(exits, statement, body)] if exits and body else body
                flags |= raised
            return [ir.Apply(place, table, branches)], flags
        case ir.Machine(states=states):
            return [
                ir.Machine(place, {name: replace(s, body=unwind(s.body)[0]) for name, s in states.items()})
            ], {}
    return [statement], {}
