"""Prints expressions as C.

The low bits of a sum, a product or a left shift depend only on the low bits of the operands. So those are worked out
in the width that their reader wants, however wide they might be. Other operators get their operands whole.
"""

from itertools import groupby

from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator import packing
from mrclab.switch.generator.c.kinds import Kind, has_attachments, is_dense, is_plain, kind_of, variable_kinds
from mrclab.switch.generator.c.snippets import Snippets
from mrclab.switch.generator.calls import CALLS, as_python
from mrclab.switch.generator.ir import ZERO, Block, Expr, call, code, const
from mrclab.switch.schema import Schema

_MODULAR = {"+": "Add", "-": "Subtract", "*": "Multiply", "&": "And", "|": "Or", "^": "Xor", "<<": "Lshift"}
_COMPARISONS = {"==": "EQ", "!=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_TESTS = (*_COMPARISONS, "and", "or", "not", "in")
_WIDE = "numbers of over 128 bits"


class Values:
    def __init__(self, body: Block, schema: Schema) -> None:
        self.tables = {table.number: table for table in schema.tables.values()}
        self.plain_tables = {number for number, table in self.tables.items() if is_plain(table)}
        self.counters = {array.number for array in schema.counters.values() if is_dense(array)}
        self.registers = {array.number for array in schema.registers.values() if is_dense(array)}
        self.kinds = variable_kinds(body, self.plain_tables)
        self.snippets = Snippets()
        self.draft_bytes = 0  # the most that a `draft` so far may write

    def stored(self, e: Expr, kind: Kind) -> str:
        return self.object(e) if kind is Kind.OBJECT else self.number(e, kind)

    # As one of C's numbers

    def number(self, e: Expr, kind: Kind) -> str:
        """Its low bits, if it does not fit."""
        if e.is_const:
            high, low = divmod(e.low % 2**128, 2**64)
            return (
                f"({kind}){low:#x}ull"
                if kind is Kind.U64 or not high
                else f"({kind})WIDE({high:#x}, {low:#x})"
            )
        return f"({kind}){self._number(e, kind) or f'low_bits(run, {self.object(e)})'}"

    def _number(self, e: Expr, wanted: Kind) -> str | None:
        """None if only Python can work it out."""
        if e.op == "var":
            return None if self.kinds[e.text] is Kind.OBJECT else f"v_{e.text}"
        if e.op in _TESTS:
            return self.test(e)
        if e.op == "?":
            return f"({self.test(e.args[0])} ? {self.number(e.args[1], wanted)} : {self.number(e.args[2], wanted)})"
        if e.op == "load":
            return self.number(_read(e), wanted)
        if e.op in _MODULAR:
            kind = Kind.U64 if Kind.U64 in (wanted, kind_of(e)) else Kind.U128
            if e.op == "<<":
                return f"left_{kind}({self.number(e.args[0], kind)}, {self.number(e.args[1], Kind.U64)})"
            return f"({self.number(e.args[0], kind)} {e.op} {self.number(e.args[1], kind)})"
        if e.op == ">>" and (kind := kind_of(e.args[0])) is not Kind.OBJECT:
            return f"right_{kind}({self.number(e.args[0], kind)}, {self.number(e.args[1], Kind.U64)})"
        return self._call(e) if e.op == "call" else None

    def _call(self, e: Expr) -> str | None:
        match e.text:
            case "length":
                return "run->length"
            case "bytes" if (size := e.args[1].low) <= 16:
                return f"read_{kind_of(e)}(run, {self.number(e.args[0], Kind.U64)}, {size})"
            case "clamp" | "quotient" | "remainder" if (kind := kind_of(*e.args)) is not Kind.OBJECT:
                return f"{e.text}_{kind}({', '.join(self.number(arg, kind) for arg in e.args)})"
            case "hash_crc32" | "hash_crc32_custom" if draft := self.draft(e.args[0]):
                return f"({draft}, crc32_of_draft(run))"
            case "read" if e.number in self.registers:
                return f"cell(run->machine->registers[{e.number}], {self.number(e.args[0], Kind.U64)})"
            case "missed" if e.number in self.plain_tables:
                return f"((i128)v_{e.args[0].text}.items[0] == MISSED)"
            case "item" if e.number in self.plain_tables:
                return f"v_{e.args[0].text}.items[{e.args[1].low}]"
        return None

    def test(self, e: Expr) -> str:
        if e.op in ("and", "or"):
            return f"({self.test(e.args[0])} {'&&' if e.op == 'and' else '||'} {self.test(e.args[1])})"
        if e.op == "not":
            return f"(!{self.test(e.args[0])})"
        if e.op == "in":
            return f"({' || '.join(self._compared('==', e.args[0], choice) for choice in e.args[1:])})"
        return self._compared(e.op, *e.args) if e.op in _COMPARISONS else self._compared("!=", e, ZERO)

    def _compared(self, op: str, a: Expr, b: Expr) -> str:
        if (kind := kind_of(a, b)) is Kind.OBJECT:
            self.snippets.constructs.add(_WIDE)
            return f"compare(run, {self.object(a)}, {self.object(b)}, Py_{_COMPARISONS[op]})"
        return f"({self.number(a, kind)} {op} {self.number(b, kind)})"

    # As one of Python's objects

    def object(self, e: Expr) -> str:
        if e.op == "var" and self.kinds[e.text] is Kind.OBJECT:
            return f"v_{e.text}"
        if e.op == "?":
            return f"({self.test(e.args[0])} ? {self.object(e.args[1])} : {self.object(e.args[2])})"
        if e.op in ("join", "tail"):
            return self.object(packing.as_code(e))
        kind = kind_of(e)
        if kind is not Kind.OBJECT and (
            number := self.number(e, kind) if e.is_const else self._number(e, kind)
        ):
            return f"object_of_{kind}(run, ({kind}){number})"
        if e.op == "code" or (e.op == "call" and e.text != "bytes"):
            return self.python(e)
        self.snippets.constructs.add(_WIDE)
        if e.is_const:
            return f'object_of_text(run, "{e.low:#x}")'
        if e.op == "load":
            return self.object(_read(e))
        if e.op == "call":
            return self.python(code("from_bytes(frame[{}:{}])", e.args[0], alg.binary("+", *e.args)))
        operator = _MODULAR.get(e.op, "Rshift")
        return f"operate(run, PyNumber_{operator}, {self.object(e.args[0])}, {self.object(e.args[1])})"

    def python(self, e: Expr, is_statement: bool = False) -> str:
        if e.op == "call":
            if construct := CALLS[e.text].construct:
                self.snippets.constructs.add(construct)
            elif e.text == "lookup" and not has_attachments(self.tables[e.number]):
                self.snippets.constructs.add(f"the wide keys or actions of {self.tables[e.number].name}")
            e = as_python(e)
        arguments = ", ".join(["run->frame", *map(self.object, e.args)])
        number = self.snippets.number(e, is_statement)
        return f"snippet(run, {number}, {len(e.args) + 1}, (Object[]){{{arguments}}})"

    # As bytes

    def draft(self, e: Expr) -> str | None:
        """Code that writes these bytes into the run's draft. None if they have a piece whose size varies."""
        if e.op != "join" or not _is_fixed(e):
            return None
        pieces = (node for node in e.walk() if node.op == "piece")
        self.draft_bytes = max(self.draft_bytes, sum(piece.args[1].low // 8 + 1 for piece in pieces))
        return f"start_draft(run), {self._parts(e)}"

    def _parts(self, e: Expr) -> str:
        if e.op == "?":
            return f"({self.test(e.args[0])} ? {self._parts(e.args[1])} : {self._parts(e.args[2])})"
        if e.op == "tail":
            return f"put_tail(run, {self.number(e.args[0], Kind.U64)})"
        steps = ["(void)0"]
        for are_pieces, parts in groupby(e.args, lambda part: part.op == "piece"):
            if are_pieces:
                steps += [self._put(*field) for field in packing.whole_bytes(packing.merged(tuple(parts)))]
            else:
                steps += map(self._parts, parts)
        return f"({', '.join(steps)})"

    def _put(self, value: Expr, width: int) -> str:
        span = packing.span_of(value, width)
        if span and span[0] % 8 == 0:
            return f"put_frame(run, {span[0] // 8}, {width // 8})"
        if width <= 64:
            return f"put_u64(run, {self.number(value, Kind.U64)}, {width // 8})"
        return f"{self._put(alg.bits(value, 64, width - 64), width - 64)}, {self._put(alg.bits(value, 0, 64), 64)}"


def _is_fixed(e: Expr) -> bool:
    if e.op == "piece":
        return e.args[1].is_const
    return e.op == "tail" or all(map(_is_fixed, e.args[1:] if e.op == "?" else e.args))


def _read(load: Expr) -> Expr:
    """A load, as bits of whole bytes."""
    base, start, end = load.args[0], load.args[1].low, load.args[1].low + load.args[2].low
    size = (end + 7) // 8 - start // 8
    whole = call(
        "bytes", alg.binary("+", base, const(start // 8)), const(size), low=0, high=alg.ones(8 * size)
    )
    return alg.bits(whole, -end % 8, end - start)
