"""Builds expressions in their simplest form, and works out their bounds.

BMv2 computes with unbounded integers, as Python does, and p4c masks nearly every result. The bounds show
which masks do nothing. Slices of the frame stay `load`s however they are cut and joined, so a field that
is only moved is never turned into a number.
"""

import operator
from collections.abc import Callable, Iterable

from mrclab.switch.generator.ir import ONE, ZERO, Expr, call, const

MAX_WIDTH = 1 << 15
MAX_WIRING_NODES = 48
MAX_MASK_RUNS = 3

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
_BITWISE: dict[str, Callable[[int, int], int]] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def ones(width: int) -> int:
    return (1 << width) - 1


def _node(op: str, args: tuple[Expr, ...], low: int, high: int) -> Expr:
    return const(low) if low == high else Expr(op, args, "", low, high)


def load(base: Expr, offset: int, width: int) -> Expr:
    if base.is_const:
        base, offset = ZERO, offset + 8 * base.low
    return _node("load", (base, const(offset), const(width)), 0, ones(width))


def is_wiring(e: Expr) -> bool:
    """Whether `e` only rearranges bits of the frame."""
    if e.op not in ("load", "<<", "|"):
        return e.is_const
    if e.op == "load":
        return True
    if e.op == "<<":
        return e.args[1].is_const and is_wiring(e.args[0])
    return all(map(is_wiring, e.args)) and sum(1 for _ in e.walk()) <= MAX_WIRING_NODES


def bits(e: Expr, low: int, width: int) -> Expr:
    """`width` bits of `e`, from bit `low` up."""
    if width <= 0:
        return ZERO
    if e.low >> low == e.high >> low:
        return const(e.low >> low & ones(width))
    if e.low >= 0:
        if low == 0 and e.high >> width == 0:
            return e
        width = min(width, e.high.bit_length() - low)
    if e.op == "load":
        base, offset, whole = e.args
        return load(base, offset.low + whole.low - low - width, width)
    if e.op in ("<<", ">>", "&") and e.args[1].is_const:
        inner, amount = e.args[0], e.args[1].low
        if e.op == ">>":
            return bits(inner, low + amount, width)
        if e.op == "&":
            mask = amount >> low & ones(width)
            return _masked(bits(inner, low, mask.bit_length()), mask)
        if low >= amount:
            return bits(inner, low - amount, width)
        return binary("<<", bits(inner, 0, width + low - amount), const(amount - low))
    if e.op == "|" and is_wiring(e):
        return binary("|", bits(e.args[0], low, width), bits(e.args[1], low, width))
    if low:
        e = _node(">>", (e, const(low)), e.low >> low, e.high >> low)
    elif e.op in ("+", "-", "*"):
        # The low bits of these results depend only on the low bits of their operands.
        e = binary(e.op, _unmasked(e.args[0], width), _unmasked(e.args[1], width))
    return _masked(e, ones(width))


def _unmasked(e: Expr, width: int) -> Expr:
    keeps_all = e.op == "&" and e.args[1].is_const and e.args[1].low & ones(width) == ones(width)
    return e.args[0] if keeps_all else e


def _masked(e: Expr, mask: int) -> Expr:
    if e.is_const:
        return const(e.low & mask)
    if e.low >= 0 and ones(e.high.bit_length()) & ~mask == 0:
        return e
    if e.op == "&" and e.args[1].is_const:
        e, mask = e.args[0], mask & e.args[1].low
    return _node("&", (e, const(mask)), 0, min(mask, e.high) if e.low >= 0 else mask)


def binary(op: str, a: Expr, b: Expr) -> Expr:
    if op in _BITWISE:
        return _bitwise(op, a, b)
    if op in ("<<", ">>"):
        # No field is wider than this, so a longer shift gives the same bits and only wastes memory.
        b = clamp(b, 0, MAX_WIDTH)
    if a.is_const and op in ("+", "*"):
        a, b = b, a
    if b == (ONE if op == "*" else ZERO):
        return a
    if b.is_const and op == ">>" and a.low >= 0 and not a.is_const:
        return bits(a, b.low, a.high.bit_length() - b.low)
    if b.is_const and op == a.op and op in ("+", "<<") and a.args[1].is_const:
        return binary(op, a.args[0], const(a.args[1].low + b.low))
    corners = [_MONOTONIC[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return _node(op, (a, b), min(corners), max(corners))


def _bitwise(op: str, a: Expr, b: Expr) -> Expr:
    if a.is_const:
        a, b = b, a
    if a.is_const:
        return const(_BITWISE[op](a.low, b.low))
    if b.is_const and op == "&" and (b.low >= 0 or a.low >= 0):
        mask = b.low & ones(a.high.bit_length()) if a.low >= 0 else b.low
        if mask and a.high >> 64 and is_wiring(a) and (mask ^ mask << 1).bit_count() <= 2 * MAX_MASK_RUNS:
            return _sliced(a, mask)
        return _masked(bits(a, 0, mask.bit_length()), mask)
    if b == ZERO:
        return a
    span = ones(max(bound.bit_length() for bound in (a.low, a.high, b.low, b.high)))
    if op == "&" and (natural := [e.high for e in (a, b) if e.low >= 0]):
        return _node(op, (a, b), 0, min(natural))
    return _node(op, (a, b), 0 if a.low >= 0 and b.low >= 0 else ~span, span)


def _sliced(wiring: Expr, mask: int) -> Expr:
    """`wiring & mask` as one slice per run of ones, so that editing part of an address is wiring too."""
    result = ZERO
    while mask:
        low = (mask & -mask).bit_length() - 1
        rest = mask & mask + (1 << low)
        run = bits(wiring, low, (mask ^ rest).bit_count())
        result, mask = binary("|", binary("<<", run, const(low)), result), rest
    return result


def compare(op: str, a: Expr, b: Expr) -> Expr:
    if op in _COMPARISONS:
        outcomes = {_COMPARISONS[op](a.low, b.high), _COMPARISONS[op](a.high, b.low)}
        return _node(op, (a, b), int(min(outcomes)), int(max(outcomes)))
    if a.is_const:
        a, b = b, a
    if a.high < b.low or b.high < a.low:
        return const(int(op == "!="))
    if a == b:
        return const(int(op == "=="))
    if b.is_const and a.op == "?" and a.args[1:] == (ONE, ZERO):
        return a.args[0] if (op == "==") == (b == ONE) else negation(a.args[0])
    return _node(op, (a, b), 0, 1)


def truth(e: Expr) -> Expr:
    return compare("!=", e, ZERO)


def negation(test: Expr) -> Expr:
    if test.op in _OPPOSITES:
        return test._replace(op=_OPPOSITES[test.op])
    if test.op == "not":
        return test.args[0]
    return _node("not", (test,), 1 - test.high, 1 - test.low)


def both(a: Expr, b: Expr) -> Expr:
    if a.is_const or b.is_const:
        return ZERO if ZERO in (a, b) else b if a.is_const else a
    return _node("and", (a, b), 0, 1)


def either(a: Expr, b: Expr) -> Expr:
    if a.is_const or b.is_const:
        return ONE if ONE in (a, b) else b if a.is_const else a
    if all(e.op in ("==", "in") and e.args[1].is_const for e in (a, b)) and a.args[0] == b.args[0]:
        return _member(a.args[0], *a.args[1:], *b.args[1:])
    return _node("or", (a, b), 0, 1)


def _member(value: Expr, *choices: Expr) -> Expr:
    possible = [choice for choice in choices if value.low <= choice.low <= value.high]
    if not possible or value.is_const:
        return ONE if possible else ZERO
    return _node("in", (value, *possible), 0, 1)


def every(tests: Iterable[Expr]) -> Expr:
    result = ONE
    for test in tests:
        result = both(result, test)
    return result


def some(tests: Iterable[Expr]) -> Expr:
    result = ZERO
    for test in tests:
        result = either(result, test)
    return result


def choose(test: Expr, a: Expr, b: Expr) -> Expr:
    if test.is_const or a == b:
        return a if test.low else b
    return _node("?", (test, a, b), min(a.low, b.low), max(a.high, b.high))


def clamp(e: Expr, low: int, high: int) -> Expr:
    if e.high <= low or e.low >= high:
        return const(low if e.high <= low else high)
    if low <= e.low and e.high <= high:
        return e
    return call("clamp", e, const(low), const(high), low=low, high=high)


def signed(e: Expr, width: int) -> Expr:
    """`e` wrapped into a two's complement number of `width` bits."""
    half = 1 << width - 1
    if -half <= e.low and e.high < half:
        return e
    return binary("-", bits(binary("+", e, const(half)), 0, width), const(half))


def concatenation(fields: Iterable[tuple[Expr, int]]) -> Expr:
    result = ZERO
    for value, width in fields:
        result = binary("|", binary("<<", result, const(width)), bits(value, 0, width))
    return result


def piece(value: Expr, width: Expr) -> Expr:
    return Expr("piece", (value, width))


def join(*parts: Expr) -> Expr:
    flat = (inner for part in parts for inner in (part.args if part.op == "join" else (part,)))
    return Expr("join", tuple(part for part in flat if part.op != "piece" or part.args[1] != ZERO))


_BUILDERS: dict[str, Callable[..., Expr]] = {
    "not": negation,
    "and": both,
    "or": either,
    "in": _member,
    "?": choose,
    "join": join,
    "load": lambda base, offset, width: load(base, offset.low, width.low),
}


def rebuilt(e: Expr, args: tuple[Expr, ...]) -> Expr:
    """`e` with other operands, simplified again."""
    if args == e.args:
        return e
    if e.op in _MONOTONIC or e.op in _BITWISE:
        return binary(e.op, *args)
    if e.op in _OPPOSITES:
        return compare(e.op, *args)
    if e.op in _BUILDERS:
        return _BUILDERS[e.op](*args)
    return e._replace(args=args)
