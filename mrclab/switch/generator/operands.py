"""Lowers the JSON's typed values and expressions."""

from collections.abc import Sequence
from dataclasses import dataclass

from mrclab.switch import hashes
from mrclab.switch.document import Node
from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator.ir import ONE, ZERO, Expr, call, const
from mrclab.switch.generator.layout import CURSOR, MAX_FRAME_BYTES, TRUNCATE_AT, Field, Header, Layout, Stack

_ARITHMETIC = ("+", "-", "*", "<<", ">>", "&", "|", "^")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_HEADER_OPS = ("dereference_header_stack", "access_union_header")
_TEST_OPS = (*_COMPARISONS, "and", "or", "not", "d2b", "valid", "valid_union")

# An index known only at run time may name any header of a stack, so a reference is a list of candidates,
# each with the test that selects it. Past the end none is selected: reads give 0 and writes do nothing.
Headers = list[tuple[Expr, Header]]
Fields = list[tuple[Expr, Field]]


def _opened(node: Node) -> tuple[str, Node]:
    """The type or operator of a value, and its contents. p4c wraps expressions to varying depths."""
    while not node["op"].present:
        kind = node["type"].text()
        if kind != "expression":
            return kind, node["value"]
        node = node["value"]
    return node["op"].text(), node


def _selected(candidates: Sequence[tuple[Expr, Expr]]) -> Expr:
    result = ZERO
    for test, value in reversed(candidates):
        result = alg.choose(test, value, result)
    return result


def truncated(data: Expr) -> Expr:
    is_whole = alg.compare("==", TRUNCATE_AT, const(MAX_FRAME_BYTES))
    return alg.choose(is_whole, data, call("cut", data, TRUNCATE_AT))


@dataclass(frozen=True)
class Operands:
    layout: Layout
    parameters: Sequence[Expr] = ()  # of the action at hand

    def number(self, node: Node) -> Expr:
        kind, body = _opened(node)
        match kind:
            case "hexstr":
                return const(body.hexadecimal())
            case "runtime_data" | "local":
                return body.one_of(dict(enumerate(self.parameters)), "action parameter")
            case "field" | "stack_field" | "union_stack_field" | "access_field":
                return _selected([(test, field.value) for test, field in self.fields(node)])
            case "b2d":
                return alg.choose(self.test(body["right"]), ONE, ZERO)
            case "?":
                branches = self.number(body["left"]), self.number(body["right"])
                return alg.choose(self.test(body["cond"]), *branches)
            case "~":
                return alg.binary("-", const(-1), self.number(body["right"]))
            case "-" if not body["left"].present:
                return alg.binary("-", ZERO, self.number(body["right"]))
            case "size_stack":
                return self.stacks(body["right"])[0].next
            case "last_stack_index":
                return alg.bits(alg.binary("-", self.stacks(body["right"])[0].next, ONE), 0, 64)
            case "two_comp_mod" | "sat_cast" | "usat_cast":
                return self._cast(kind, body)
            case "/" | "%":
                left, right = self.number(body["left"]), self.number(body["right"])
                function = "quotient" if kind == "/" else "remainder"
                return call(function, left, right, low=0, high=max(left.high, 1))
        if kind in _ARITHMETIC:
            return alg.binary(kind, self.number(body["left"]), self.number(body["right"]))
        if kind in _TEST_OPS or kind == "bool":
            return alg.choose(self.test(node), ONE, ZERO)
        raise node.unsupported(f"the operand or operator '{kind}'")

    def _cast(self, kind: str, body: Node) -> Expr:
        value, size = self.number(body["left"]), self.number(body["right"])
        if not (size.is_const and 0 < size.low <= alg.MAX_WIDTH):
            raise body.malformed(f"{kind} needs a constant, positive width")
        if kind == "two_comp_mod":
            return alg.signed(value, size.low)
        low = -(1 << size.low - 1) if kind == "sat_cast" else 0
        return alg.clamp(value, low, low + alg.ones(size.low))

    def test(self, node: Node) -> Expr:
        kind, body = _opened(node)
        match kind:
            case "bool":
                return const(int(body.flag()))
            case "d2b":
                return alg.truth(self.number(body["right"]))
            case "not":
                return alg.negation(self.test(body["right"]))
            case "and":
                return alg.both(self.test(body["left"]), self.test(body["right"]))
            case "or":
                return alg.either(self.test(body["left"]), self.test(body["right"]))
            case "valid":
                candidates = self.headers(body["right"])
                return alg.some(alg.both(test, alg.truth(header.valid)) for test, header in candidates)
            case "valid_union":
                return alg.some(alg.truth(header.valid) for header in self.union(body["right"]))
            case "==" | "!=" if _opened(body["left"])[0] in ("header", "header_union", *_HEADER_OPS):
                same = self._same_headers(body["left"], body["right"])
                return same if kind == "==" else alg.negation(same)
        if kind in _COMPARISONS:
            return alg.compare(kind, self.number(body["left"]), self.number(body["right"]))
        return alg.truth(self.number(node))

    def _same_headers(self, left: Node, right: Node) -> Expr:
        if _opened(left)[0] == "header_union":
            pairs = [(ONE, a, b) for a, b in zip(self.union(left), self.union(right), strict=False)]
        else:
            pairs = [(alg.both(s, t), a, b) for s, a in self.headers(left) for t, b in self.headers(right)]
        return alg.some(
            alg.every(
                [test, alg.truth(a.valid), alg.truth(b.valid)]
                + [alg.compare("==", x, y) for x, y in zip(a.variables, b.variables, strict=True)]
            )
            for test, a, b in pairs
            if a.type_name == b.type_name
        )

    def fields(self, node: Node) -> Fields:
        kind, body = _opened(node)
        if kind == "field":
            return [(ONE, self.layout.field(body))]
        if kind in ("stack_field", "union_stack_field"):
            if kind == "stack_field":
                stack, name = body[0].one_of(self.layout.stacks, "header stack"), body[1]
            else:
                stack, name = self.layout.member_stack(body), body[2]
            last = self.element(stack, alg.binary("-", stack.next, ONE))
            return [(test, self.layout.member(header, name)) for test, header in last]
        if kind == "access_field":
            candidates = []
            for test, header in self.headers(body["left"]):
                members = [*header.fields.values(), Field(header.valid, 1)]
                candidates.append((test, body["right"].one_of(dict(enumerate(members)), "field number")))
            return candidates
        raise node.unsupported(f"'{kind}' in place of a field")

    def headers(self, node: Node) -> Headers:
        kind, body = _opened(node)
        if kind == "header":
            return [(ONE, self.layout.header(body))]
        if kind == "dereference_header_stack":
            return self.element(self.stack(body["left"]), self.number(body["right"]))
        if kind == "access_union_header":
            return [(ONE, body["right"].one_of(dict(enumerate(self.union(body["left"]))), "union member"))]
        raise node.unsupported(f"'{kind}' in place of a header")

    @staticmethod
    def element(stack: Stack, index: Expr) -> Headers:
        return [(alg.compare("==", index, const(i)), header) for i, header in enumerate(stack.headers)]

    def stack(self, node: Node) -> Stack:
        kind, body = _opened(node)
        if kind != "header_stack":
            raise node.unsupported(f"'{kind}' in place of a header stack")
        return body.one_of(self.layout.stacks, "header stack")

    def stacks(self, node: Node) -> list[Stack]:
        """A stack of headers, or one stack for each member of a stack of unions."""
        kind, body = _opened(node)
        if kind == "header_union_stack":
            return list(body.one_of(self.layout.union_stacks, "stack of unions").values())
        return [self.stack(node)]

    def union(self, node: Node) -> list[Header]:
        kind, body = _opened(node)
        if kind != "header_union":
            raise node.unsupported(f"'{kind}' in place of a header union")
        return body.one_of(self.layout.unions, "header union")

    def calculation(self, node: Node) -> Expr:
        """A hash or checksum. Its input leaves out the fields of invalid headers."""
        algorithm = node["algo"].text()
        if algorithm not in hashes.ALGORITHMS:
            raise node.unsupported(f"the hash algorithm '{algorithm}'")
        pieces = []
        has_payload = False
        for item in node["input"]:
            kind, value = item["type"].text(), item["value"]
            if kind == "payload":
                has_payload = True
            elif kind == "hexstr":
                width = item["bitwidth"].integer(0, alg.MAX_WIDTH)
                pieces.append(alg.piece(const(value.hexadecimal()), const(width)))
            elif kind in ("field", "header"):
                header = self.layout.header(value[0] if kind == "field" else value)
                for field in [self.layout.field(value)] if kind == "field" else header.fields.values():
                    size = alg.choose(alg.truth(header.valid), field.size, ZERO)
                    pieces.append(alg.piece(field.value, size))
            else:
                raise item.unsupported(f"'{kind}' as the input of a hash")
        data = alg.join(*pieces)
        if has_payload:
            data = call("append", data, truncated(Expr("tail", (CURSOR,))))
        return call(f"hash_{algorithm}", data, low=0, high=alg.ones(hashes.ALGORITHMS[algorithm].width))
