"""Statements, and a parser's states."""

from functools import partial
from itertools import product
from math import prod

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import arithmetic, ir, tables
from mrclab.compiler.lower.arithmetic import FALSE, TRUE
from mrclab.compiler.lower.calls import Calls
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.values import Group, Value, fields_in, scalar

MAX_TRANSITIONS = 10_000

Branches = dict[tuple[str, ...], ir.Block]


class Lowering(Calls):
    exited: ir.Field  # each pipeline has its own

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        self.loops: list[
            tuple[ir.Field, ir.Field]
        ] = []  # the flags of `break` and `continue`, innermost last

    def effect(self, expr: tree.Call | tree.New | tree.Lookup) -> Value:
        if isinstance(expr, tree.New):
            return self.instantiate(expr)
        if isinstance(expr, tree.Call):
            return self.call(expr)
        table, hit = tables.look_up(self, expr.table), None
        branches: Branches = {}
        if expr.type == t.BOOL:
            hit = self.out.temporary(1)
            for outcome, value in ((ir.HIT, TRUE), (ir.MISS, FALSE)):
                with self.out.capture() as branches[outcome,]:
                    self.out.emit("assign", hit, value)
        self.out.block.append(ir.Apply(expr.place, table, branches))
        return hit or FALSE

    def statements(self, body: list[tree.Statement]) -> None:
        for statement in body:
            self.out.place = statement.place
            self._statement(statement)

    def _lowered(self, body: list[tree.Statement]) -> ir.Block:
        with self.out.capture() as block:
            self.statements(body)
        return block

    def _statement(self, statement: tree.Statement) -> None:
        out = self.out
        match statement:
            case tree.Declare(variable=variable, value=initial):
                source = initial and self.value(initial)
                target = self.variables[variable] = out.allocate(variable.type, variable.name)
                if source:
                    out.assign(target, source, variable.type)
                else:
                    out.invalidate(target, variable.type)
            case tree.Instantiate(variable=variable):
                self.variables[variable] = self.instantiate(statement.value, variable)
            case tree.Assign():
                self._assign(statement)
            case tree.Evaluate():
                self.value(statement.value)
            case tree.If():
                self._if(statement)
            case tree.Switch(subject=tree.Lookup() as lookup):
                self._switch_on_action(statement, lookup)
            case tree.Switch():
                self._switch(statement, self.number(statement.subject), 0)
            case tree.Return(value=result):
                activation = self.activation
                if result:
                    out.assign(activation.result, self.value(result), result.type)
                activation.returned = activation.returned or out.temporary(1)
                out.block.append(ir.Leave(statement.place, activation.returned))
            case tree.Exit():
                out.block.append(ir.Leave(statement.place, self.exited))
            case tree.Loop():
                self._loop(statement)
            case tree.Break() | tree.Continue():
                ended, continued = self.loops[-1]
                out.block.append(
                    ir.Leave(statement.place, ended if isinstance(statement, tree.Break) else continued)
                )
            case tree.States():
                out.block.append(
                    ir.Machine(statement.place, {s.name: self._state(s) for s in statement.states})
                )

    def _assign(self, statement: tree.Assign) -> None:
        target, type_ = self.value(statement.target), statement.target.type
        if statement.target_as:
            self.variables[statement.target_as] = target
        source = self.value(statement.value)
        is_built = isinstance(source, Group) and not isinstance(
            statement.value, tree.Read | tree.Member | tree.Index
        )
        if is_built and fields_in(source) & fields_in(target):  # as in: h = { h.b, h.a }
            source = self.out.snapshot(source, type_)
        self.out.assign(target, source, type_)

    def _if(self, statement: tree.If) -> None:
        test, then, otherwise = statement.test, statement.then, statement.otherwise
        if (
            isinstance(test, tree.Operation)
            and test.operator == "!"
            and isinstance(test.operands[0], tree.Lookup)
        ):
            test, then, otherwise = test.operands[0], otherwise, then
        if isinstance(test, tree.Lookup):
            table = tables.look_up(self, test.table)
            branches: Branches = {(ir.HIT,): self._lowered(then), (ir.MISS,): self._lowered(otherwise)}
            self.out.block.append(ir.Apply(test.place, table, branches))
        else:
            self.out.branch(
                self.number(test), partial(self.statements, then), partial(self.statements, otherwise)
            )

    def _loop(self, loop: tree.Loop) -> None:
        out = self.out
        if self.externs.stage == "parser":
            raise loop.place.error("a parser has no for loop. Use a state that goes back to itself.")
        ended, continued = out.temporary(1), out.temporary(1)
        self.loops.append((ended, continued))
        with out.capture() as body:
            self._if(tree.If(loop.place, loop.test, [], [tree.Break(loop.place)]))
            out.block.append(ir.Frame(loop.place, self._lowered(loop.body), continued, []))
            self.statements(loop.step)
        self.loops.pop()
        out.block.append(ir.Loop(loop.place, body, ended))

    def _switch(self, switch: tree.Switch, subject: ir.Expr, position: int) -> None:
        if position == len(switch.cases):
            self.statements(switch.default)
            return
        labels, body = switch.cases[position]
        tests = [
            arithmetic.op("==", subject, self.number(label))
            for label in labels
            if isinstance(label, tree.Expr)
        ]
        self.out.place = switch.place
        others = partial(self._switch, switch, subject, position + 1)
        self.out.branch(arithmetic.some(tests), partial(self.statements, body), others)

    def _switch_on_action(self, switch: tree.Switch, lookup: tree.Lookup) -> None:
        table = tables.look_up(self, lookup.table)
        branches: Branches = {}
        for labels, body in [*switch.cases, ([], switch.default)]:
            names = [tables.action_name(self, label) for label in labels if isinstance(label, tree.Routine)]
            branches[tuple(names)] = self._lowered(body)
        self.out.block.append(ir.Apply(lookup.place, table, branches))

    def _state(self, state: tree.State) -> ir.State:
        with self.out.capture() as body:
            self.statements(state.body)
            self.out.place = state.keys[0].place if state.keys else state.place
            values = zip(self.in_order(state.keys), state.keys, strict=True)
            keys = [self.out.as_field(scalar(value), key.type) for value, key in values]
        cases: list[tuple[list[tuple[int, int]], str]] = []
        for keysets, target in state.cases:
            masks = [self.masks(keyset, key.type) for keyset, key in zip(keysets, state.keys, strict=True)]
            if len(cases) + prod(map(len, masks)) > MAX_TRANSITIONS:
                raise state.place.unsupported(f"a select whose ranges make over {MAX_TRANSITIONS:,} cases")
            cases += [(list(combination), target) for combination in product(*masks)]
        return ir.State(state.place, body, keys, cases)
