"""What the externs of core.p4 and v1model.p4 do."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import arithmetic, ir
from mrclab.compiler.lower.arithmetic import FALSE
from mrclab.compiler.lower.digests import send_digest
from mrclab.compiler.lower.profiles import new_profile
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.values import Choice, Group, Instance, Value, as_group, flattened, item, scalar
from mrclab.compiler.parse.tokens import Annotations

STANDARD_METADATA = "standard_metadata"
DROP_PORT = 511
MAX_ARRAY = 2**24

_PIPELINE = ("ingress", "egress")
# Where each may be called, if not in the parser and both pipelines.
_STAGES = {
    **dict.fromkeys(("verify_checksum", "verify_checksum_with_payload"), ("checksum verification",)),
    **dict.fromkeys(("update_checksum", "update_checksum_with_payload"), ("checksum update",)),
    "packet_out.emit": ("deparser",),
    **dict.fromkeys(("resubmit", "resubmit_preserving_field_list", "digest"), ("ingress",)),
    **dict.fromkeys(("recirculate", "recirculate_preserving_field_list"), ("egress",)),
}


@dataclass
class Argument:
    value: Value
    type: t.Type

    @property
    def number(self) -> ir.Expr:
        return scalar(self.value)


@dataclass
class Externs:
    out: Storage
    stage: str = "parser"
    standard: Value = FALSE
    field_lists: dict[int, list[ir.Field]] = field(default_factory=dict)  # by @field_list's number
    metadata: set[ir.Field] = field(default_factory=set)  # the standard and the program's own

    def call(self, call: tree.Call, receiver: Instance | None, arguments: list[Argument]) -> Value:
        name = f"{receiver.type.name}.{call.routine.name}" if receiver else call.routine.name
        method: Callable[..., Value | None] | None = getattr(self, f"_{name.replace('.', '_')}", None)
        if method is None or not call.routine.place.is_built_in:
            raise call.place.unsupported(f"the extern {name}")
        if self.stage not in (stages := _STAGES.get(name, ("parser", *_PIPELINE))):
            raise call.place.error(
                f"{name} cannot be called in the {self.stage}. Move it to the {' or '.join(stages)}."
            )
        extra = (
            [call.type] if call.type != t.VOID else [receiver.array] if receiver and receiver.array else []
        )
        return method(*extra, *arguments) or FALSE

    def construct(self, instance: Instance, annotations: Annotations) -> None:
        kind, program = instance.type.name, self.out.program
        given = {
            parameter.name: Argument(value, parameter.type) for parameter, value in instance.arguments.items()
        }
        is_ours = all(parameter.place.is_built_in for parameter in instance.arguments)
        if not is_ours or not given:
            raise instance.place.unsupported(f"the extern {kind}")
        if instance.name in program.arrays or instance.name in program.profiles:
            raise instance.place.error(
                f'two instances are called {instance.name}. Rename one with @name("...").'
            )
        if kind in ("action_profile", "action_selector"):
            # BMv2 has no use for a selector's outputWidth.
            algorithm = self.algorithm(given["algorithm"]) if "algorithm" in given else None
            instance.profile = new_profile(
                program, instance, annotations, self.constant(given["size"]), algorithm
            )
        else:
            instance.array = self.new_array(instance, annotations, given)

    def new_array(self, instance: Instance, annotations: Annotations, given: dict[str, Argument]) -> ir.Array:
        kind, out = instance.type.name, self.out
        array = out.program.arrays[instance.name] = ir.Array(instance.name, instance.place, annotations, kind)
        if "size" in given:
            array.size = self.constant(given["size"])
            if not 1 <= array.size <= MAX_ARRAY:
                raise instance.place.error(f"a {kind}'s size is from 1 to {MAX_ARRAY:,}.")
        if "type" in given:
            array.unit = self.member(given["type"])
        if kind == "register":
            array.width = t.scalar_width(instance.type.arguments[0]) or 0
            if not array.width:
                raise instance.place.error(
                    "BMv2's registers hold numbers with a width. Use one register for each field."
                )
        if kind == "direct_meter":
            array.result = out.temporary(2)
        return array

    def constant(self, argument: Argument) -> int:
        if not isinstance(value := argument.number, ir.Num):
            raise self.out.place.error(
                f"the {argument.type} here must be known when compiling. Use a constant."
            )
        return value.value

    def member(self, argument: Argument) -> str:
        assert isinstance(argument.type, t.Enum)
        return list(argument.type.members)[self.constant(argument)]

    def numbers(self, *arguments: Argument) -> list[ir.Expr]:
        for argument in arguments:
            if t.scalar_width(argument.type) is None:
                raise self.out.place.error(
                    f"this extern works on numbers with a width, not on {argument.type}."
                )
        return [argument.number for argument in arguments]

    def into(self, result: Argument, write: Callable[[ir.Field], None]) -> None:
        """BMv2 writes a result only to a whole field."""
        self.numbers(result)
        field = self.out.as_field(result.value, result.type)
        write(field)
        self.out.assign(result.value, field, result.type)

    def algorithm(self, argument: Argument) -> str:
        if (name := self.member(argument)) == "random":
            raise self.out.place.unsupported("HashAlgorithm.random; random() gives random numbers")
        return name

    def calculation(self, algorithm: Argument, data: Argument, with_payload: bool = False) -> ir.Calculation:
        inputs = []
        for value, type_ in flattened(data.value, data.type):
            width = type_.most if isinstance(type_, t.Varbit) else t.scalar_width(type_)
            if width is None:
                raise self.out.place.error(f"{type_} has no bits to hash.")
            if width:
                inputs.append(
                    (value if isinstance(value, ir.Num) else self.out.as_field(value, type_), width)
                )
        return ir.Calculation(self.algorithm(algorithm), tuple(inputs), with_payload)

    def preserved(self, index: Argument) -> ir.FieldList:
        return ir.FieldList(tuple(self.field_lists.get(self.constant(index), ())))

    def listed(self, data: Argument) -> ir.FieldList:
        """The older externs name the fields themselves. Each keeps the value that it has as the pipeline ends."""
        values = [value for value, _ in flattened(data.value, data.type) if not isinstance(value, ir.Num)]
        fields = [value for value in values if isinstance(value, ir.Field) and value in self.metadata]
        if len(fields) < len(values):
            raise self.out.place.error(
                "only whole fields of the metadata can be kept: not headers, variables or an action's parameters. "
                "Copy the value to the metadata, and name it there."
            )
        return ir.FieldList(tuple(fields))

    # The parser and the deparser

    def _packet_in_extract(self, target: Argument, size: Argument | None = None) -> None:
        if not t.is_kind(target.type, "header"):
            raise self.out.place.error(f"extract() fills a header, but this is {target.type}.")
        if any(isinstance(leaf, t.Varbit) for leaf in t.leaves(target.type)) != (size is not None):
            raise self.out.place.error(
                "give extract() a size in bits if the header has a varbit, and only then."
            )
        sizes = [size.number] if size else []

        def extract(header: Value) -> None:
            where = (
                header if isinstance(header, ir.Named) else ir.Named("regular", as_group(header).name or "")
            )
            self.out.emit("extract_VL" if size else "extract", where, *sizes)

        if isinstance(target.value, Choice):
            index, count = target.value.index, ir.Num(len(target.value.options))
            inside = arithmetic.op("&&", arithmetic.op(">=", index, FALSE), arithmetic.op("<", index, count))
            self._verify(
                Argument(inside, t.BOOL),
                Argument(ir.Num(self.out.program.errors["StackOutOfBounds"]), t.ERROR),
            )
        self.out.each(target.value, extract)

    def _packet_in_lookahead(self, type_: t.Type) -> Value:
        widths = [t.scalar_width(leaf) for leaf in t.leaves(type_)]
        left = sum(width or 0 for width in widths)
        if None in widths or not left:
            raise self.out.place.error(f"lookahead needs a type of a fixed width, and {type_} has none.")
        ahead = self.out.temporary(left)
        self.out.emit("assign", ahead, ir.Lookahead(left))

        def take(part: t.Type) -> Value:
            nonlocal left
            if t.is_kind(part, "header_union"):
                raise self.out.place.error("lookahead cannot tell which member of a union comes. Name one.")
            if isinstance(part, t.Record | t.Stack):
                items = {name: take(inner) for name, inner in t.parts(part).items()}
                return Group(items, arithmetic.TRUE if t.is_kind(part, "header") else None)
            width = t.scalar_width(part) or 0
            left -= width
            return ahead if width == ahead.width else arithmetic.cut(ahead, left, width)

        return take(type_)

    def _packet_in_advance(self, size: Argument) -> None:
        self.out.emit("advance", size.number)

    def _verify(self, test: Argument, error: Argument) -> None:
        self.out.emit("verify", test.number, error.number)

    def _packet_out_emit(self, data: Argument) -> None:
        if not isinstance(data.type, t.Record | t.Stack):
            raise self.out.place.error(
                f"emit() takes headers, or a stack or struct of them, but here is {data.type}."
            )
        if not t.is_kind(data.type, "header"):
            for name, part in t.parts(data.type).items():
                self._packet_out_emit(Argument(item(data.value, name), part))
        elif isinstance(data.value, Group) and data.value.name:
            self.out.emit("emit", ir.Named("header", data.value.name))
        else:
            raise self.out.place.unsupported("emitting a header that is built or chosen in the deparser")

    # State

    def _counter_count(self, array: ir.Array, index: Argument) -> None:
        self.out.emit("count", ir.Named("counter_array", array.name), *self.numbers(index))

    def _direct_counter_count(self, array: ir.Array) -> None:
        """BMv2 counts every hit, asked or not."""

    def _meter_execute_meter(self, array: ir.Array, index: Argument, result: Argument) -> None:
        meter = ir.Named("meter_array", array.name)
        self.into(result, lambda field: self.out.emit("execute_meter", meter, *self.numbers(index), field))

    def _direct_meter_read(self, array: ir.Array, result: Argument) -> None:
        self.into(result, lambda field: self.out.emit("assign", field, array.result or FALSE))

    def _register_read(self, array: ir.Array, result: Argument, index: Argument) -> None:
        register = ir.Named("register_array", array.name)
        self.into(result, lambda field: self.out.emit("register_read", field, register, *self.numbers(index)))

    def _register_write(self, array: ir.Array, index: Argument, value: Argument) -> None:
        self.out.emit("register_write", ir.Named("register_array", array.name), *self.numbers(index, value))

    # What becomes of the packet

    def _mark_to_drop(self, metadata: Argument | None = None) -> None:
        standard = metadata.value if metadata else self.standard
        if standard == self.standard:
            self.out.emit("mark_to_drop", ir.Named("header", STANDARD_METADATA))
        else:
            self.out.assign(item(standard, "egress_spec"), ir.Num(DROP_PORT), t.bits(9))
            self.out.assign(item(standard, "mcast_grp"), FALSE, t.bits(16))

    def _truncate(self, length: Argument) -> None:
        self.out.emit("truncate", length.number)

    def _clone(self, kind: Argument, session: Argument) -> None:
        self.clone(kind, session, ir.FieldList(()))

    def _clone3(self, kind: Argument, session: Argument, data: Argument) -> None:
        self.clone(kind, session, self.listed(data))

    def _clone_preserving_field_list(self, kind: Argument, session: Argument, index: Argument) -> None:
        self.clone(kind, session, self.preserved(index))

    def clone(self, kind: Argument, session: Argument, kept: ir.FieldList) -> None:
        stage = {"I2E": "ingress", "E2E": "egress"}[self.member(kind)]
        if stage != self.stage:
            raise self.out.place.error(
                f"CloneType.{self.member(kind)} is for the {stage}, but this is the {self.stage}."
            )
        self.out.emit(f"clone_{stage}_pkt_to_egress", session.number, kept)

    def _resubmit_preserving_field_list(self, index: Argument) -> None:
        self.out.emit("resubmit", self.preserved(index))

    def _recirculate_preserving_field_list(self, index: Argument) -> None:
        self.out.emit("recirculate", self.preserved(index))

    def _resubmit(self, data: Argument) -> None:
        self.out.emit("resubmit", self.listed(data))

    def _recirculate(self, data: Argument) -> None:
        self.out.emit("recirculate", self.listed(data))

    def _digest(self, receiver: Argument, data: Argument) -> None:
        send_digest(self.out, receiver.number, data.value, data.type)

    # Arithmetic

    def _random(self, result: Argument, low: Argument, high: Argument) -> None:
        if t.is_signed(result.type):
            raise self.out.place.error("random() draws unsigned numbers. Draw a bit<W>, and cast it.")
        self.into(
            result, lambda field: self.out.emit("modify_field_rng_uniform", field, *self.numbers(low, high))
        )

    def _hash(
        self, result: Argument, algorithm: Argument, base: Argument, data: Argument, size: Argument
    ) -> None:
        first, count = self.numbers(base, size)
        calculation = self.calculation(algorithm, data)
        self.into(
            result,
            lambda to: self.out.emit("modify_field_with_hash_based_offset", to, first, calculation, count),
        )

    def checksum(self, use: str, with_payload: bool, *arguments: Argument) -> None:
        test, data, target, algorithm = arguments
        if not isinstance(target.value, ir.Field):
            raise self.out.place.error("the checksum must be a whole field of a header.")
        self.out.emit(use, test.number, target.value, self.calculation(algorithm, data, with_payload))

    def _verify_checksum(self, *arguments: Argument) -> None:
        self.checksum("verify_checksum", False, *arguments)

    def _update_checksum(self, *arguments: Argument) -> None:
        self.checksum("update_checksum", False, *arguments)

    def _verify_checksum_with_payload(self, *arguments: Argument) -> None:
        self.checksum("verify_checksum", True, *arguments)

    def _update_checksum_with_payload(self, *arguments: Argument) -> None:
        self.checksum("update_checksum", True, *arguments)

    # Debugging

    def _assert(self, test: Argument) -> None:
        self.out.emit("assert", test.number)

    def _assume(self, test: Argument) -> None:
        self.out.emit("assume", test.number)

    def _log_msg(self, message: Argument, data: Argument | None = None) -> None:
        assert isinstance(message.value, ir.Named)
        values = self.numbers(*(Argument(*leaf) for leaf in flattened(data.value, data.type))) if data else []
        if message.value.name.count("{}") != len(values):
            raise self.out.place.error(f"the message needs a {{}} for each of its {len(values)} values.")
        self.out.emit("log_msg", message.value, values)
