"""Lowers the parser to a state machine: one guarded block per state, each after those that lead to it.

That form is linear in size. Propagation then resolves `state` and `cursor` along each path it can afford.
"""

from graphlib import CycleError, TopologicalSorter

from mrclab.switch.document import Node
from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator.ir import (
    ONE,
    ZERO,
    Assign,
    Block,
    Expr,
    If,
    While,
    Window,
    call,
    const,
    first_of,
    var,
)
from mrclab.switch.generator.layout import CURSOR, LENGTH, Header
from mrclab.switch.generator.operands import Operands
from mrclab.switch.generator.primitives import Primitives

STATE = var("parser_state", 0, alg.ones(32))  # 0 once the parser has finished
ERROR = var("parser_error", 0, alg.ones(32))

# BMv2 would hang on a parser that loops for ever; here it ends with ParserTimeout.
MAX_ROUNDS = 10_000
_ROUNDS = var("parser_rounds", 0, MAX_ROUNDS)
_CORE_ERRORS = (
    "NoError",
    "PacketTooShort",
    "NoMatch",
    "StackOutOfBounds",
    "HeaderTooShort",
    "ParserTimeout",
    "ParserInvalidArgument",
)


class Parser:
    def __init__(self, root: Node, primitives: Primitives) -> None:
        self.node = root["parsers"].named("parser")
        self.primitives = primitives
        self.layout = primitives.layout
        self.operands = Operands(self.layout)
        self.states = self.node["parse_states"].by_name()
        self.numbers = {name: number for number, name in enumerate(self.states, start=1)}
        self.errors = {error[0].text(): error[1].integer(0, alg.ones(31)) for error in root["errors"]}
        for name in _CORE_ERRORS:
            self.errors.setdefault(name, max(self.errors.values(), default=-1) + 1)

    def lower(self) -> Block:
        order, loops = self._order()
        machine: Block = [
            If(alg.compare("==", STATE, const(self.numbers[name])), self._state(self.states[name]))
            for name in order
        ]
        if loops:
            count = Assign(_ROUNDS.text, alg.binary("+", _ROUNDS, ONE))
            step = If(alg.compare("==", _ROUNDS, const(MAX_ROUNDS)), self._fail("ParserTimeout"), [count])
            machine = [Assign(_ROUNDS.text, ZERO), While(alg.truth(STATE), [step, *machine])]
        return [
            Assign(CURSOR.text, ZERO),
            Assign(ERROR.text, const(self.errors["NoError"])),
            self._go_to(self.node["init_state"]),
            *machine,
            Assign(STATE.text, ZERO),
        ]

    def _order(self) -> tuple[list[str], bool]:
        sorter = TopologicalSorter[str](dict.fromkeys(self.states, ()))
        for name, state in self.states.items():
            for transition in state["transitions"]:
                if transition["next_state"].present:
                    transition["next_state"].one_of(self.states, "parser state")
                    sorter.add(transition["next_state"].text(), name)
        try:
            return list(sorter.static_order()), False
        except CycleError:
            return list(self.states), True

    def _go_to(self, name: Node) -> Assign:
        return Assign(STATE.text, const(name.one_of(self.numbers, "parser state")) if name.present else ZERO)

    def _fail(self, error: str | Expr) -> Block:
        number = const(self.errors[error]) if isinstance(error, str) else alg.bits(error, 0, 32)
        return [Assign(ERROR.text, number), Assign(STATE.text, ZERO)]

    def _state(self, state: Node) -> Block:
        block: Block = []
        for operation in state["parser_ops"]:
            block.append(If(alg.truth(STATE), self._operation(operation)))
        return [*block, If(alg.truth(STATE), self._transition(state))]

    def _operation(self, operation: Node) -> Block:
        arguments = operation["parameters"]
        match operation["op"].text():
            case "extract":
                return self._extract(arguments[0], None)
            case "extract_VL":
                return self._extract(arguments[0], self.operands.number(arguments[1]))
            case "set":
                return self._set(operation)
            case "verify":
                failed = alg.negation(self.operands.test(arguments[0]))
                return [If(failed, self._fail(self.operands.number(arguments[1])))]
            case "advance":
                distance = alg.bits(self.operands.number(arguments[0]), 0, 32)
                size = alg.binary(">>", distance, const(3))
                return first_of([self._if_ragged(distance), self._if_short(size)], [_advance(size)])
            case "primitive":
                return self.primitives.action([arguments[0]])
            case other:
                raise operation.unsupported(f"the parser operation '{other}'")

    def _if_short(self, size: Expr) -> tuple[Expr, Block]:
        return alg.compare("<", LENGTH, alg.binary("+", CURSOR, size)), self._fail("PacketTooShort")

    def _if_ragged(self, width: Expr) -> tuple[Expr, Block]:
        return alg.truth(alg.bits(width, 0, 3)), self._fail("ParserInvalidArgument")

    def _set(self, operation: Node) -> Block:
        target, source = operation["parameters"][0], operation["parameters"][1]
        if source["type"].value == "expression" and source["value"]["type"].value == "lookahead":
            source = source["value"]
        if source["type"].value != "lookahead":
            return self.primitives.action([operation.with_member("op", "assign")])
        value, _, reach = _lookahead(source)
        return first_of([self._if_short(const(reach))], self.primitives.store(target, value))

    def _extract(self, target: Node, varying_width: Expr | None) -> Block:
        kind = target["type"].text()
        if kind == "regular":
            return self._extract_header(self.layout.header(target["value"]), varying_width, target, [])
        if kind == "stack":
            stack = target["value"].one_of(self.layout.stacks, "header stack")
        elif kind == "union_stack":
            stack = self.layout.member_stack(target["value"])
        else:
            raise target.unsupported(f"extracting to a '{kind}'")
        cases = [
            (
                test,
                self._extract_header(header, varying_width, target, [Assign(stack.next.text, const(i + 1))]),
            )
            for i, (test, header) in enumerate(self.operands.element(stack, stack.next))
        ]
        return first_of(cases, self._fail("StackOutOfBounds"))

    def _extract_header(self, header: Header, varying_width: Expr | None, place: Node, then: Block) -> Block:
        varbit = header.varbit
        if (varbit is None) != (varying_width is None):
            raise place.malformed("extract_VL is for headers with a varbit, and extract for the others")
        if sum(field.width for field in header.fields.values()) % 8:
            raise place.malformed("only a whole number of bytes can be extracted")
        size = const(header.fixed_bytes)
        before: Block = []
        failures = [self._if_short(size)]
        reads: Block = [Window(CURSOR, header.fixed_bytes)]
        width = var("varbit_width", 0, alg.ones(32))
        extra = alg.binary(">>", width, const(3))
        if varbit and varying_width:
            # The width may be computed from the very fields that are about to be overwritten.
            before = [Assign(width.text, alg.bits(varying_width, 0, 32))]
            size = alg.binary("+", extra, size)
            too_long = alg.compare(">", width, const(varbit.width)), self._fail("HeaderTooShort")
            failures = [self._if_ragged(width), self._if_short(size), too_long]
        base, offset = CURSOR, 0
        for field in header.fields.values():
            if field.varying_width:
                start = alg.binary("+", alg.binary("*", CURSOR, const(8)), const(offset))
                value = call("peek", start, width, low=0, high=field.value.high)
                reads += [Assign(field.value.text, value), Assign(field.size.text, alg.bits(width, 0, 16))]
                base = alg.binary("+", CURSOR, extra)
            else:
                reads.append(Assign(field.value.text, field.wrapped(alg.load(base, offset, field.width))))
                offset += field.width
        return before + first_of(failures, [*reads, *header.set_valid(True), _advance(size), *then])

    def _transition(self, state: Node) -> Block:
        parts, reach = [], 0
        for part in state["transition_key"]:
            if part["type"].value == "lookahead":
                value, width, needed = _lookahead(part)
                reach = max(reach, needed)
            else:
                value, width = self.operands.number(part), self.operands.fields(part)[0][1].width
            parts.append((alg.bits(value, 0, width), width))
        # The JSON's own values have each part of the key padded to whole bytes.
        key = alg.concatenation([(value, width + -width % 8) for value, width in parts])
        cases: list[tuple[Expr, Block]] = []
        otherwise: Block = [Assign(STATE.text, ZERO)]
        for transition in state["transitions"]:
            go: Block = [self._go_to(transition["next_state"])]
            kind = transition["type"].value or "hexstr"
            if "default" in (kind, transition["value"].value):
                otherwise = go
            elif kind == "hexstr":
                mask = transition["mask"].hexadecimal() if transition["mask"].present else -1
                wanted = const(transition["value"].hexadecimal() & mask)
                test = alg.compare("==", alg.binary("&", key, const(mask)), wanted)
                if cases and cases[-1][1] == go:
                    test = alg.either(cases.pop()[0], test)
                cases.append((test, go))
            elif kind == "parse_vset":
                cases.append((self._in_value_set(transition, parts), go))
            else:
                raise transition.unsupported(f"a transition of type '{kind}'")
        block = first_of(cases if parts else [], otherwise)
        return first_of([self._if_short(const(reach))], block) if reach else block

    def _in_value_set(self, transition: Node, parts: list[tuple[Expr, int]]) -> Expr:
        spec = transition["value"].one_of(self.primitives.schema.value_sets, "value set")
        if transition["mask"].present:
            raise transition.unsupported("a mask on a value set")
        return call("in_value_set", alg.concatenation(parts), number=spec.number, low=0, high=1)


def _advance(size: Expr) -> Assign:
    return Assign(CURSOR.text, alg.binary("+", CURSOR, size))


def _lookahead(node: Node) -> tuple[Expr, int, int]:
    """The value, its width, and the bytes that the frame must still hold."""
    offset, width = (node["value"][i].integer(0, alg.MAX_WIDTH) for i in (0, 1))
    return alg.load(CURSOR, offset, width), width, (offset + width + 7) // 8
