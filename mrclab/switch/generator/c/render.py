"""Prints `receive`, and each `leave` within it, as C functions."""

from collections.abc import Iterator
from typing import NamedTuple

from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator.c.kinds import Kind
from mrclab.switch.generator.c.values import Values
from mrclab.switch.generator.ir import (
    LATER,
    Assign,
    Block,
    Do,
    Expr,
    If,
    Return,
    Statement,
    While,
    statements,
)
from mrclab.switch.generator.layout import LEAVING, MAX_FRAME_BYTES
from mrclab.switch.generator.prune import inputs
from mrclab.switch.generator.v1model import Generated, module
from mrclab.switch.schema import Schema

INDENT = " "  # nobody reads it, and it nests deeply


class Rendered(NamedTuple):
    c: str  # defines `receive`. It needs pipeline.h before it
    python: str  # defines build(state), which gives one switch its snippets
    in_python: list[str]  # the program's constructs that those carry out


def render(generated: Generated, schema: Schema) -> Rendered:
    printer = _Printer(Values(generated.body, schema))
    printer.function("void receive(Run *run, u64 port, u128 now)", ["port", "now"], [], generated.body)
    snippets = printer.values.snippets
    python = module([*generated.prelude, *snippets.functions()])
    return Rendered("\n".join(printer.lines) + "\n", python, sorted(snippets.constructs))


class _Printer:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.lines: list[str] = []
        self._leaves: dict[str, str] = {}  # each one's name, by its code. Many paths end alike
        self._is_drafted = False  # whether the bytes assigned last are in the run's draft

    def function(self, signature: str, parameters: list[str], saved: list[str], body: Block) -> None:
        lines = self._body(parameters, saved, body)  # first, since its `leave`s must come before it
        self.lines += [signature, *lines]

    def _body(self, parameters: list[str], saved: list[str], body: Block) -> list[str]:
        lines, kinds = list(self._block(body)), self.values.kinds
        names = {name for each in statements(body) for name in each.value.variables()}
        names |= {each.name for each in statements(body) if isinstance(each, Assign)}
        first = {name: name for name in parameters}
        for index, name in enumerate(saved):
            first[name] = f"({kinds[name]}){'(uintptr_t)' * (kinds[name] is Kind.OBJECT)}saved[{index}]"
        declarations = [f"u8 draft[{self.values.draft_bytes + 1}]; run->draft = draft;"]
        for name in sorted(names):
            if kinds[name] is Kind.ROW:
                declarations.append(f"Row v_{name};")
            elif kinds[name] is not Kind.OBJECT:
                declarations.append(f"{kinds[name]} v_{name} = {first.get(name, 0)};")
            elif name in parameters:
                declarations.append(f"Object v_{name} = object_of_u128(run, {name});")
            else:
                declarations.append(f"Object v_{name} = {first.get(name, 'Py_False')};")
        return ["{", *declarations, *lines, "}"]

    def _block(self, block: Block) -> Iterator[str]:
        for statement in block:
            calls = self.values.snippets.calls
            for line in self._statement(statement):
                yield INDENT + line
            if self.values.snippets.calls > calls and isinstance(statement, Assign | Do):
                yield INDENT + "if (run->failed) return;"

    def _statement(self, statement: Statement) -> Iterator[str]:
        values, value = self.values, statement.value
        if isinstance(statement, Assign):
            yield f"{self._assignment(statement.name, value)};"
        elif isinstance(statement, Do):
            yield f"{self._effect(value)};"
        elif isinstance(statement, Return):
            yield f"{self._outcome(value)}; return;"
        elif isinstance(statement, While):
            yield f"while ({values.test(value)} && !run->failed) {{"
            yield from (*self._block(statement.body), "}")
        elif isinstance(statement, If) and value == LATER:
            yield from self._later(statement.then)
        elif isinstance(statement, If):
            yield f"if ({values.test(value)}) {{"
            yield from (*self._block(statement.then), "} else {", *self._block(statement.otherwise), "}")

    def _assignment(self, name: str, value: Expr) -> str:
        values, kind = self.values, self.values.kinds[name]
        if kind is Kind.ROW:
            return self._row(f"&v_{name}", value)
        if value.op == "join":
            draft = values.draft(value)
            self._is_drafted = draft is not None
            if draft:
                return draft
            values.snippets.constructs.add("varbits")
        return f"v_{name} = {values.stored(value, kind)}"

    def _row(self, row: str, value: Expr) -> str:
        values, table = self.values, self.values.tables[value.number]
        if value.text == "default":
            return f"unpack_row(run, {values.python(value)}, {row})"
        (wanted,) = value.args
        key = wanted
        if wanted.op == "call" and wanted.text == "tuple":
            key = alg.concatenation(zip(wanted.args, (part.width for part in table.keys), strict=True))
        items = 1 + max((len(action.widths) for action in table.action_list), default=0)
        place = f"&run->machine->memos[{table.number}], {values.number(key, Kind.U128)}, {items}, {row}"
        return f"if (!recall({place})) look_up(run, {values.object(wanted)}, {place})"

    def _effect(self, e: Expr) -> str:
        values = self.values
        if e.text == "count" and e.number in values.counters:
            function, array = "add_to_cell", "counters"
        elif e.text == "write" and e.number in values.registers:
            function, array = "set_cell", "registers"
        else:
            return values.python(e, is_statement=True)
        index, amount = values.number(e.args[0], Kind.U64), values.number(e.args[1], Kind.U128)
        return f"{function}(run, run->machine->{array}[{e.number}], {index}, {amount})"

    def _outcome(self, e: Expr) -> str:
        values = self.values
        if e.text == "dropped":
            return "run->outcome = DROPPED"
        if e.text not in ("sent", "held"):
            return f"hand_over(run, {values.python(e)})"
        port, priority = (values.number(each, Kind.U64) for each in e.args[:2])
        if e.text == "held":
            return f"hold(run, {port}, {priority}, {values.number(e.args[2], Kind.U64)})"
        if self._is_drafted:
            return f"send_draft(run, {port}, {priority}, {self._limit(e.args[2])})"
        return f"send_object(run, {port}, {priority}, {values.object(e.args[2])})"

    def _limit(self, output: Expr) -> str:
        """The length at which it is cut."""
        if output.op == "?":
            test, whole, cut = output.args
            return f"({self.values.test(test)} ? {self._limit(whole)} : {self._limit(cut)})"
        return f"{MAX_FRAME_BYTES}ull" if output.op == "var" else self.values.number(output.args[1], Kind.U64)

    def _later(self, body: Block) -> Iterator[str]:
        given = [each.text for each in LEAVING]
        saved = sorted(inputs(body).difference(given))
        lines = self._body(given, saved, body)
        text = "\n".join(lines)
        if text not in self._leaves:
            name = self._leaves[text] = f"leave{len(self._leaves)}"
            parameters = f"Run *run, const u128 *saved, u128 {given[0]}, u64 {given[1]}, u64 {given[2]}"
            self.lines += [f"static void {name}({parameters})", *lines]
        kinds = self.values.kinds
        values = [f"{'(uintptr_t)' * (kinds[name] is Kind.OBJECT)}v_{name}" for name in saved]
        yield f"save(run, {self._leaves[text]}, {len(saved)}, (u128[]){{{', '.join([*values, '0'])}}});"
