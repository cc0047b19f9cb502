"""Expressions. Whatever has an effect becomes statements, in P4's order of evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import arithmetic, ir
from mrclab.compiler.lower.arithmetic import FALSE, TRUE, op
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.values import Choice, Group, Part, Value, as_group, equality, item, scalar


def _invalid(type_: t.Type) -> Value:
    if not isinstance(type_, t.Record):
        return FALSE
    return Group(
        {name: _invalid(part) for name, part in type_.fields.items()},
        FALSE if type_.kind == "header" else None,
    )


class Expressions(ABC):
    def __init__(self, storage: Storage) -> None:
        self.out = storage
        self.variables: dict[tree.Variable, Value] = {}

    @abstractmethod
    def effect(self, expr: tree.Call | tree.New | tree.Lookup) -> Value: ...

    def number(self, expr: tree.Expr) -> ir.Expr:
        return scalar(self.value(expr))

    def constant(self, expr: tree.Expr) -> int:
        if not isinstance(value := self.number(expr), ir.Num):
            raise expr.place.error("this must be known when compiling. Use a number or a const.")
        return value.value

    def value(self, expr: tree.Expr) -> Value:
        match expr:
            case tree.Const():
                return arithmetic.pattern(ir.Num(expr.value), expr.type)
            case tree.Text():
                return ir.Named("string", expr.value)
            case tree.Read():
                return self.variables[expr.variable]
            case tree.Member(base=tree.Expr(type=t.Stack())):
                return self._stack_member(expr)
            case tree.Member():
                return item(self.value(expr.base), expr.name)
            case tree.Index():
                elements = list(as_group(self.value(expr.base)).items.values())
                index = self.out.snapshot(self.number(expr.index), expr.index.type)
                if isinstance(index, ir.Num) and 0 <= index.value < len(elements):
                    return elements[index.value]
                return Choice(arithmetic.number(scalar(index), expr.index.type), elements)
            case tree.Slice():
                widths = [t.scalar_width(each.type) or 0 for each in (expr.base, expr)]
                return Part(self.value(expr.base), widths[0], expr.low, widths[1])
            case tree.Aggregate(items=None):
                return _invalid(expr.type)
            case tree.Aggregate(items=dict(items)):
                values = dict(zip(items, self.in_order(list(items.values())), strict=True))
                return Group(
                    {name: values[name] for name in t.parts(expr.type)},
                    TRUE if t.is_kind(expr.type, "header") else None,
                )
            case tree.Operation():
                return self._operation(expr)
        assert isinstance(expr, tree.Call | tree.New | tree.Lookup)
        return self.effect(expr)

    def in_order(self, exprs: Sequence[tree.Expr], written: Sequence[bool] = ()) -> list[Value]:
        """Left to right. Before anything with an effect runs, the values so far are put out of its reach.

        Those marked as `written` are places and not values, so they are never copied.
        """
        values: list[Value] = []
        safe = 0
        for expr in exprs:
            with self.out.capture() as effects:
                value = self.value(expr)
            if effects:
                for at in range(safe, len(values)):
                    if not (written and written[at]):
                        values[at] = self.out.snapshot(values[at], exprs[at].type)
                safe = len(values)
                self.out.block += effects
            values.append(value)
        return values

    def stack_name(self, expr: tree.Expr) -> str:
        if (name := as_group(self.value(expr)).name) is None:
            raise expr.place.unsupported("next, last, push_front or pop_front on a stack of header unions")
        return name

    def _stack_member(self, expr: tree.Member) -> Value:
        filled = ir.Op("size_stack", (ir.Named("header_stack", self.stack_name(expr.base)),))
        if expr.name == "next":
            raise expr.place.unsupported("a stack's next anywhere but in extract()")
        if expr.name == "nextIndex":
            return filled
        last = arithmetic.pattern(op("-", filled, TRUE), t.bits(32))
        if expr.name == "lastIndex":
            return last
        self.out.emit("verify", op("!=", filled, FALSE), ir.Num(self.out.program.errors["StackOutOfBounds"]))
        return Choice(
            self.out.as_field(last, t.bits(32)), list(as_group(self.value(expr.base)).items.values())
        )

    def _operation(self, expr: tree.Operation) -> Value:
        operator, operands = expr.operator, expr.operands
        if operator == "?":
            return self._conditional(expr.type, *operands)
        if operator in ("&&", "||"):
            settled = tree.Const(t.BOOL, expr.place, int(operator == "||"))
            branches = (operands[1], settled) if operator == "&&" else (settled, operands[1])
            return self._conditional(t.BOOL, operands[0], *branches)
        if operator == "cast":
            return arithmetic.cast(self.number(operands[0]), operands[0].type, expr.type)
        if len(operands) == 1:
            return arithmetic.unary(operator, self.number(operands[0]), expr.type)
        left, right = self.in_order(operands)
        if isinstance(operands[0].type, t.Record | t.Stack):
            same = equality(left, right, operands[0].type)
            return same if operator == "==" else arithmetic.negation(same)
        types = operands[0].type, operands[1].type
        return arithmetic.binary(operator, scalar(left), scalar(right), types, expr.place)

    def _conditional(self, type_: t.Type, test_expr: tree.Expr, *branches: tree.Expr) -> Value:
        test = self.number(test_expr)
        if isinstance(test, ir.Num):
            return self.value(branches[not test.value])
        values, blocks = [], []
        for branch in branches:
            with self.out.capture() as block:
                values.append(self.value(branch))
            blocks.append(block)
        if not any(blocks) and not isinstance(type_, t.Record | t.Stack | t.Varbit):
            then, otherwise = map(scalar, values)
            if type_ == t.BOOL and (otherwise == FALSE or then == TRUE):
                return op("&&", test, then) if otherwise == FALSE else op("||", test, otherwise)
            return arithmetic.choose(test, then, otherwise)
        result = self.out.allocate(type_)
        for value, block in zip(values, blocks, strict=True):
            with self.out.capture() as copy:
                self.out.assign(result, value, type_)
            block += copy
        self.out.block.append(ir.If(self.out.place, test, *blocks))
        return result

    def masks(self, keyset: tree.Keyset, type_: t.Type) -> list[tuple[int, int]]:
        """Values and masks that between them match just that set."""
        width = t.scalar_width(type_) or 0
        everything = (1 << width) - 1
        if keyset is None:
            return [(0, 0)]
        if isinstance(keyset, tree.Masked):
            mask = self.constant(keyset.mask)
            return [(self.constant(keyset.value) & mask, mask)]
        if not isinstance(keyset, tree.Between):
            return [(self.constant(keyset), everything)]
        low, high = (
            t.bits(width, t.is_signed(type_)).wrap(self.constant(end)) for end in (keyset.low, keyset.high)
        )
        found = []
        while low <= high:
            size = min(low & -low or 1 << width, 1 << (high - low + 1).bit_length() - 1)
            found.append((low & everything, everything & -size))
            low += size
        return found
