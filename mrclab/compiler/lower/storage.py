"""Gives variables their fields, and writes the statements that copy between them."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from mrclab.compiler.check import types as t
from mrclab.compiler.check.tree import TEMPORARY
from mrclab.compiler.folding import ones
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.arithmetic import FALSE, op
from mrclab.compiler.lower.values import Choice, Group, Instance, Part, Value, as_group, item, scalar
from mrclab.compiler.places import Place

MAX_STEPS = 100_000


def unused_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in count(len(taken)))
    return next(new for new in numbered if new not in taken) if name in taken else name


class Storage:
    def __init__(self, place: Place) -> None:
        self.program = ir.Program(headers={ir.SCALARS: ir.Header(ir.SCALARS, {}, is_metadata=True)})
        self.place = place  # of the statement at hand
        self.block: ir.Block = []
        self._steps = 0

    # Statements

    def spend(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise self.place.unsupported(
                f"a program of over {MAX_STEPS:,} steps and fields, with its calls inlined"
            )

    def emit(self, name: str, *operands: ir.Operand) -> None:
        self.spend()
        self.block.append(ir.Primitive(self.place, name, operands))

    @contextmanager
    def capture(self) -> Iterator[ir.Block]:
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    def branch(
        self, test: ir.Expr, then: Callable[[], object], otherwise: Callable[[], object] = list
    ) -> None:
        if isinstance(test, ir.Num):
            (then if test.value else otherwise)()
            return
        place = self.place
        with self.capture() as first:
            then()
        with self.capture() as second:
            otherwise()
        self.block.append(ir.If(place, test, first, second))

    def each(self, value: Value, act: Callable[[Value], object]) -> None:
        """Act on whichever thing the value turns out to be."""
        if not isinstance(value, Choice):
            act(value)
            return
        for position, option in enumerate(value.options):
            self.branch(op("==", value.index, ir.Num(position)), partial(self.each, option, act))

    # Fields

    def temporary(self, width: int, name: str = TEMPORARY) -> ir.Field:
        self.spend()
        fields = self.program.headers[ir.SCALARS].fields
        name = unused_name(name, fields)
        fields[name] = max(width, 1)
        return ir.Field(ir.SCALARS, name, fields[name])

    def allocate(self, type_: t.Type, name: str = TEMPORARY) -> Value:
        if t.is_kind(type_, "header"):
            return self.header(type_, name)
        if isinstance(type_, t.Varbit):
            holder = self.header(t.Record("varbit", "header", {"value": type_}), name)
            return holder.items["value"]
        if not isinstance(type_, t.Record | t.Stack):
            if (width := t.scalar_width(type_)) is None:
                raise self.place.error(
                    f"a value of type {type_} has no width here. Cast it, or write numbers like 8w1."
                )
            return self.temporary(width, name) if width else FALSE
        shape = "{}[{}]" if isinstance(type_, t.Stack) else "{}.{}" if name else "{}{}"
        items = {key: self.allocate(part, shape.format(name, key)) for key, part in t.parts(type_).items()}
        headers = {
            key: header.name for key, header in items.items() if isinstance(header, Group) and header.name
        }
        if t.is_kind(type_, "header_union") and headers:
            self.program.unions[unused_name(name, self.program.unions)] = headers
        elif isinstance(type_, t.Stack) and headers:
            name = unused_name(name, self.program.stacks)
            self.program.stacks[name] = list(headers.values())
            return Group(items, name=name)
        return Group(items)

    def header(self, type_: t.Type, name: str, is_metadata: bool = False) -> Group:
        name = unused_name(name, self.program.headers)
        header = self.program.headers[name] = ir.Header(str(type_), {}, is_metadata)

        def place(part: t.Type, path: str) -> Value:
            self.spend()
            if isinstance(part, t.Record):
                return Group({key: place(inner, f"{path}.{key}") for key, inner in part.fields.items()})
            width = part.most if isinstance(part, t.Varbit) else t.scalar_width(part)
            if not width:
                return FALSE
            header.fields[path] = width
            header.varbit = path if isinstance(part, t.Varbit) else header.varbit
            return ir.Field(name, path, width)

        items = {key: place(part, key) for key, part in t.parts(type_).items()}
        fixed = sum(width for key, width in header.fields.items() if key != header.varbit)
        if fixed % 8 and not is_metadata:
            declared = type_.place if isinstance(type_, t.Record) else None
            raise (declared or self.place).error(
                f"header {type_} has {fixed} bits, but BMv2 needs whole bytes. "
                f"Check its widths, or pad it to {fixed + -fixed % 8}."
            )
        return Group(items, ir.Field(name, "$valid$", 1), name)

    def as_field(self, value: Value, type_: t.Type) -> ir.Field:
        """Where BMv2 takes no expression."""
        if isinstance(value, ir.Field):
            return value
        field = self.allocate(type_) if t.scalar_width(type_) != 0 else self.temporary(1)
        self.assign(field, value, type_)
        assert isinstance(field, ir.Field)
        return field

    # Copying

    def snapshot(self, value: Value, type_: t.Type) -> Value:
        """The value as it is now, whatever is written later."""
        if isinstance(value, ir.Num | ir.Parameter | ir.Named | Instance):
            return value
        if (
            isinstance(value, Group)
            and not isinstance(value.valid, ir.Field)
            and t.is_kind(type_, "header", "struct", "tuple", "list", "named_list")
        ):
            return Group(
                {key: self.snapshot(value.items[key], part) for key, part in t.parts(type_).items()},
                value.valid,
            )
        copy = self.allocate(type_)
        self.assign(copy, value, type_)
        return copy

    def assign(self, target: Value, source: Value, type_: t.Type) -> None:
        if isinstance(target, Choice):
            self.each(target, lambda option: self.assign(option, source, type_))
        elif isinstance(target, Part):
            kept = op(
                "&", scalar(target.whole), ir.Num(ones(target.whole_width) ^ ones(target.width) << target.low)
            )
            merged = op("|", kept, op("<<", scalar(source), ir.Num(target.low)))
            self.assign(target.whole, merged, t.bits(target.whole_width))
        elif isinstance(target, Group):
            self.each(source, lambda option: self._assign_group(target, as_group(option), type_))
        elif isinstance(target, ir.Field) and target != source:
            if isinstance(type_, t.Varbit):
                self.each(source, lambda option: self.emit("assign_VL", target, scalar(option)))
            else:
                self.emit("assign", target, scalar(source))

    def _assign_group(self, target: Group, source: Group, type_: t.Type) -> None:
        if target.name and source.name:
            kind = "header" if target.valid else "header_stack"
            if target.name != source.name:
                self.emit(f"assign_{kind}", ir.Named(kind, target.name), ir.Named(kind, source.name))
            return
        if target.valid:
            self.set_valid(target, source.valid != FALSE)
        if source.valid != FALSE:
            for name, part in t.parts(type_).items():
                self.assign(target.items[name], source.items[name], part)

    def set_valid(self, header: Value, valid: bool) -> None:
        name = "add_header" if valid else "remove_header"
        self.each(header, lambda one: self.emit(name, ir.Named("header", as_group(one).name or "")))

    def invalidate(self, value: Value, type_: t.Type) -> None:
        """Every header in it, as at the start of a variable's life."""
        if t.is_kind(type_, "header"):
            self.set_valid(value, False)
        else:
            for name, part in t.parts(type_).items():
                self.invalidate(item(value, name), part)
