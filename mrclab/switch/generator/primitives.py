"""Lowers the primitives that actions are made of."""

from collections.abc import Callable, Sequence

from mrclab.switch.document import Node
from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator import layout as packet
from mrclab.switch.generator.ir import (
    ONE,
    ZERO,
    Assign,
    Block,
    Do,
    Expr,
    If,
    While,
    call,
    const,
    first_of,
    var,
)
from mrclab.switch.generator.layout import Header, Layout
from mrclab.switch.generator.operands import Operands
from mrclab.switch.schema import DROP_PORT, ONE_PACKET, ArraySpec, Schema

_JUMPS = ("_jump", "_jump_if_zero")
_SCRATCH = "scratch"
_RESUME_AT = var("resume_at", 0, alg.ones(32))
_NEXT_ROUND = var("next_round_at", 0, alg.ones(32))
# BMv2 would hang on a loop that never ends.
MAX_ROUNDS = 1_000_000
_ROUNDS = var("action_rounds", 0, MAX_ROUNDS)
_DIGEST = var("digest_list", 0, alg.ones(16))


def counted(operation: str, cell: Expr, number: int = 0) -> Do:
    """Adds the packet to a counter, which is one number: packets above, bytes below."""
    return Do(call(operation, cell, alg.binary("+", packet.LENGTH, const(ONE_PACKET)), number=number))


class Primitives:
    def __init__(self, root: Node, layout: Layout, schema: Schema) -> None:
        self.layout = layout
        self.schema = schema
        self.calculations = root["calculations"].by_name()
        self.field_lists = {0} | {node["id"].integer() for node in root["field_lists"]}
        self.digests = {node["id"].integer(1, _DIGEST.high): node for node in root["learn_lists"]}
        self._may_digest = False
        self.messages: list[str] = []  # the generated code refers to them by number
        self.operands = Operands(layout)
        self._by_name: dict[str, tuple[int, Callable[..., Block]]] = {
            "assign": (2, self._assign),
            "modify_field": (2, self._assign),
            "assign_VL": (2, self._assign),
            "assign_header": (2, self._assign_header),
            "copy_header": (2, self._assign_header),
            "assign_union": (2, self._assign_union),
            "assign_header_stack": (2, self._assign_stack),
            "assign_union_stack": (2, self._assign_stack),
            "add_header": (1, self._add_header),
            "remove_header": (1, self._remove_header),
            "push": (2, lambda stack, count: self._shift_stack(stack, count, 1)),
            "pop": (2, lambda stack, count: self._shift_stack(stack, count, -1)),
            "mark_to_drop": (1, self._mark_to_drop),
            "drop": (0, self._drop),
            "exit": (0, lambda: [Assign(packet.EXITED.text, ONE)]),
            "no_op": (0, list),
            "truncate": (1, self._truncate),
            "count": (2, self._count),
            "register_read": (3, self._register_read),
            "register_write": (3, self._register_write),
            "execute_meter": (3, self._execute_meter),
            "modify_field_rng_uniform": (3, self._random),
            "modify_field_with_hash_based_offset": (4, self._hash),
            "clone_ingress_pkt_to_egress": (2, self._clone),
            "clone_egress_pkt_to_egress": (2, self._clone),
            "resubmit": (1, lambda fields: [self._request(packet.RESUBMIT_LIST, fields)]),
            "recirculate": (1, lambda fields: [self._request(packet.RECIRCULATE_LIST, fields)]),
            "assert": (1, self._assert),
            "assume": (1, self._assert),
            "log_msg": (2, self._log),
            "generate_digest": (2, self._digest),
        }

    def action(self, calls: list[Node], parameters: Sequence[Expr] = ()) -> Block:
        self.operands = Operands(self.layout, parameters)
        if not any(primitive["op"].value in _JUMPS for primitive in calls):
            return [statement for primitive in calls for statement in self._call(primitive)]
        # A jump forward skips to `resume_at`. A jump back skips the rest, and asks for another round.
        end = const(len(calls))
        body: Block = []
        loops = False
        for position, primitive in enumerate(calls):
            if primitive["op"].value in _JUMPS:
                taken, target = self._jump(primitive)
                jump: Block = [Assign(_RESUME_AT.text, target)]
                if target.low <= position:
                    loops, jump = True, [Assign(_RESUME_AT.text, end), Assign(_NEXT_ROUND.text, target)]
                step: Block = [If(taken, jump)]
            else:
                step = self._call(primitive)
            body.append(If(alg.compare("<=", _RESUME_AT, const(position)), step))
        if not loops:
            return [Assign(_RESUME_AT.text, ZERO), *body]
        stuck = self._failure(calls[0], f"this action's loop has not ended after {MAX_ROUNDS:,} rounds")
        body = [
            If(alg.compare("==", _ROUNDS, const(MAX_ROUNDS)), [stuck]),
            Assign(_ROUNDS.text, alg.binary("+", _ROUNDS, ONE)),
            Assign(_RESUME_AT.text, _NEXT_ROUND),
            Assign(_NEXT_ROUND.text, end),
            *body,
        ]
        loop = While(alg.compare("<", _NEXT_ROUND, end), body)
        return [Assign(_ROUNDS.text, ZERO), Assign(_NEXT_ROUND.text, ZERO), loop]

    def _jump(self, primitive: Node) -> tuple[Expr, Expr]:
        """When it is taken, and to which primitive."""
        is_conditional = primitive["op"].value == "_jump_if_zero"
        target = self.operands.number(primitive["parameters"][int(is_conditional)])
        if not target.is_const or not 0 <= target.low <= _RESUME_AT.high:
            raise primitive.unsupported("a jump to a computed place")
        return alg.negation(self.operands.test(primitive["parameters"][0])) if is_conditional else ONE, target

    def _call(self, primitive: Node) -> Block:
        name, arguments = primitive["op"].text(), list(primitive["parameters"])
        if name not in self._by_name:
            raise primitive.unsupported(f"the primitive '{name}'")
        count, lower = self._by_name[name]
        if len(arguments) != count:
            raise primitive.malformed(f"'{name}' takes {count} parameters, not {len(arguments)}")
        return lower(*arguments)

    def store(self, target: Node, value: Expr) -> Block:
        candidates = self.operands.fields(target)
        if any(field.value.is_const or field.varying_width for _, field in candidates):
            raise target.unsupported("storing a number in a varbit, or in the validity of metadata")
        return first_of([(test, [field.store(value)]) for test, field in candidates])

    def _assign(self, target: Node, source: Node) -> Block:
        candidates = self.operands.fields(target)
        if not candidates[0][1].varying_width:
            return self.store(target, self.operands.number(source))
        cases: list[tuple[Expr, Block]] = []
        for test, to in candidates:
            for source_test, field in self.operands.fields(source):
                if not (to.varying_width and field.varying_width):
                    raise source.malformed("a varbit can only be assigned another varbit")
                copy: Block = [Assign(to.value.text, field.value), Assign(to.size.text, field.size)]
                cases.append((alg.both(test, source_test), copy))
        return first_of(cases)

    @staticmethod
    def _copy(to: Header, source: Header, place: Node) -> Block:
        if [(e.low, e.high) for e in to.variables] != [(e.low, e.high) for e in source.variables]:
            raise place.malformed(f"a {source.type_name} cannot be assigned to a {to.type_name}")
        copies = [Assign(a.text, b) for a, b in zip(to.variables, source.variables, strict=True)]
        return [If(alg.truth(source.valid), [*to.set_valid(True), *copies], to.set_valid(False))]

    def _assign_header(self, target: Node, source: Node) -> Block:
        return first_of(
            [
                (alg.both(test, source_test), self._copy(to, header, target))
                for test, to in self.operands.headers(target)
                for source_test, header in self.operands.headers(source)
            ]
        )

    def _copy_each(self, targets: list[Header], sources: list[Header], place: Node) -> Block:
        if len(targets) != len(sources):
            raise place.malformed("the two sides of the assignment differ in size")
        return [s for to, source in zip(targets, sources, strict=True) for s in self._copy(to, source, place)]

    def _assign_union(self, target: Node, source: Node) -> Block:
        return self._copy_each(self.operands.union(target), self.operands.union(source), target)

    def _assign_stack(self, target: Node, source: Node) -> Block:
        to, stacks = self.operands.stacks(target), self.operands.stacks(source)
        targets, sources = ([header for stack in side for header in stack.headers] for side in (to, stacks))
        return [Assign(to[0].next.text, stacks[0].next), *self._copy_each(targets, sources, target)]

    @staticmethod
    def _resize(op: str, header: Header) -> Assign:
        return Assign(packet.EDITED_LENGTH.text, alg.binary(op, packet.EDITED_LENGTH, header.size_bytes))

    def _add_header(self, target: Node) -> Block:
        cases: list[tuple[Expr, Block]] = []
        for test, header in self.operands.headers(target):
            zeroed = [Assign(field.value.text, ZERO) for field in header.fields.values()]
            is_new = alg.both(test, alg.compare("==", header.valid, ZERO))
            cases.append((is_new, [*zeroed, *header.set_valid(True), self._resize("+", header)]))
        return first_of(cases)

    def _remove_header(self, target: Node) -> Block:
        return first_of(
            [
                (
                    alg.both(test, alg.truth(header.valid)),
                    [self._resize("-", header), *header.set_valid(False)],
                )
                for test, header in self.operands.headers(target)
            ]
        )

    def _shift_stack(self, target: Node, count: Node, direction: int) -> Block:
        stacks, distance = self.operands.stacks(target), self.operands.number(count)
        if not distance.is_const or distance.low < 0:
            raise count.unsupported("pushing or popping a number of headers that is not a constant")
        moved = alg.binary("+", stacks[0].next, const(direction * distance.low))
        block: Block = [Assign(stacks[0].next.text, alg.clamp(moved, 0, len(stacks[0].headers)))]
        return block + [s for stack in stacks for s in self._shift(stack.headers[::-direction], distance.low)]

    @staticmethod
    def _shift(order: list[Header], distance: int) -> Block:
        """BMv2 swaps rather than copies, so the headers that become invalid keep the values pushed out.

        It leaves a union that was pushed out valid. Here that becomes invalid too, as P4 requires.
        """
        block: Block = []
        for to, source in zip(order, order[distance:], strict=False):
            for a, b in zip([to.valid, *to.variables], [source.valid, *source.variables], strict=True):
                if not a.is_const and not b.is_const:
                    held = a._replace(text=_SCRATCH)
                    block += [Assign(_SCRATCH, a), Assign(a.text, b), Assign(b.text, held)]
        for header in order[max(len(order) - distance, 0) :]:
            block += header.set_valid(False)
        return block

    def _mark_to_drop(self, metadata: Node) -> Block:
        fields = self.operands.headers(metadata)[0][1].fields
        if "egress_spec" not in fields:
            raise metadata.malformed("mark_to_drop needs the standard metadata")
        values = {"egress_spec": DROP_PORT, "mcast_grp": 0}
        return [fields[name].store(const(value)) for name, value in values.items() if name in fields]

    def _drop(self) -> Block:
        values = {"standard_metadata.egress_spec": DROP_PORT, "intrinsic_metadata.mcast_grp": 0}
        return [f.store(const(n)) for name, n in values.items() if (f := self.layout.target_field(name))]

    def _truncate(self, length: Node) -> Block:
        limit = alg.clamp(self.operands.number(length), 0, packet.MAX_FRAME_BYTES)
        return [If(alg.compare("<", limit, packet.TRUNCATE_AT), [Assign(packet.TRUNCATE_AT.text, limit)])]

    def _cell(self, arrays: dict[str, ArraySpec], array: Node, index: Node) -> tuple[ArraySpec, Expr, Expr]:
        """An array, an index, and whether that is in range. BMv2 does nothing with one that is not."""
        spec = array["value"].one_of(arrays, "array of this kind")
        position = alg.bits(self.operands.number(index), 0, 32)
        return spec, position, alg.compare("<", position, const(spec.size))

    def _count(self, array: Node, index: Node) -> Block:
        spec, position, in_range = self._cell(self.schema.counters, array, index)
        return [If(in_range, [counted("count", position, spec.number)])]

    def _register_read(self, target: Node, array: Node, index: Node) -> Block:
        spec, position, in_range = self._cell(self.schema.registers, array, index)
        value = call("read", position, number=spec.number, low=0, high=alg.ones(spec.width))
        return [If(in_range, self.store(target, value))]

    def _register_write(self, array: Node, index: Node, source: Node) -> Block:
        spec, position, in_range = self._cell(self.schema.registers, array, index)
        value = alg.bits(self.operands.number(source), 0, spec.width)
        return [If(in_range, [Do(call("write", position, value, number=spec.number))])]

    def _execute_meter(self, array: Node, index: Node, target: Node) -> Block:
        spec, position, in_range = self._cell(self.schema.meters, array, index)
        run, colour = metered(spec, "meter", position)
        return [If(in_range, [run, *self.store(target, colour)])]

    def _random(self, target: Node, first: Node, last: Node) -> Block:
        low, high = (alg.bits(self.operands.number(bound), 0, 64) for bound in (first, last))
        drawn = var(_SCRATCH, 0, max(high.high, 1))
        draw = Assign(_SCRATCH, call("random", low, high, low=0, high=drawn.high), has_effect=True)
        return [If(alg.compare("<=", low, high), [draw, *self.store(target, drawn)])]

    def _hash(self, target: Node, base: Node, calculation: Node, size: Node) -> Block:
        value = self.operands.calculation(calculation["value"].one_of(self.calculations, "calculation"))
        modulus = alg.bits(self.operands.number(size), 0, 64)
        if modulus.is_const and modulus.low.bit_count() <= 1:
            value = alg.bits(value, 0, modulus.low.bit_length() - 1)
        else:
            value = call("remainder", value, modulus, low=0, high=value.high)
        return self.store(target, alg.bits(alg.binary("+", value, self.operands.number(base)), 0, 64))

    def _request(self, request: Expr, field_list: Node) -> Assign:
        number = self.operands.number(field_list)
        if not number.is_const or number.low not in self.field_lists:
            raise field_list.malformed("this is not the id of a field list")
        return Assign(request.text, alg.bits(number, 0, 16))

    def _clone(self, session: Node, field_list: Node) -> Block:
        number = alg.bits(self.operands.number(session), 0, 15)
        return [Assign(packet.CLONE_SESSION.text, number), self._request(packet.CLONE_LIST, field_list)]

    def _message(self, text: str) -> int:
        self.messages.append(text)
        return len(self.messages) - 1

    def _failure(self, place: Node, problem: str) -> Do:
        message = self._message(f"{place.place}: {problem}.")
        return Do(call("fail", number=message))

    def _assert(self, condition: Node) -> Block:
        failure = self._failure(condition, "an assertion of the P4 program failed")
        return [If(alg.negation(self.operands.test(condition)), [failure])]

    def _log(self, template: Node, vector: Node) -> Block:
        values = [self.operands.number(value) for value in vector["value"]]
        message = self._message(template["value"].text())
        return [Do(call("log", *values, number=message))]

    def _digest(self, receiver: Node, learn_list: Node) -> Block:
        if not self._may_digest:
            raise learn_list.malformed("v1model sends a digest only from ingress; move the call there")
        number = self.operands.number(learn_list)
        if not number.is_const or number.low not in self.digests:
            raise learn_list.malformed("this is not the id of a learn list")
        return [Assign(_DIGEST.text, number)]

    def with_digests(self, lower_ingress: Callable[[], Block]) -> Block:
        """As in BMv2, only the last call counts, and its fields are read when ingress ends."""
        self._may_digest = True
        ingress = lower_ingress()
        self._may_digest = False
        if not self.digests:
            return ingress
        cases: list[tuple[Expr, Block]] = []
        for number, node in self.digests.items():
            values = [Operands(self.layout).number(element) for element in node["elements"]]
            send = call("digest", *values, number=self._message(node["name"].text()))
            cases.append((alg.compare("==", _DIGEST, const(number)), [Do(send)]))
        return [Assign(_DIGEST.text, ZERO), *ingress, *first_of(cases)]


def metered(spec: ArraySpec, operation: str, meter: Expr) -> tuple[Assign, Expr]:
    """The statement that passes the packet through a meter, and the colour that it then has."""
    amount = packet.LENGTH if spec.counts_bytes else ONE
    colour = call(operation, meter, packet.NOW, amount, number=spec.number, low=0, high=2)
    return Assign(_SCRATCH, colour, has_effect=True), var(_SCRATCH, 0, 2)
