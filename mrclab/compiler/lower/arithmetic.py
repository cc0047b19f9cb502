"""P4's operators in BMv2's. Every value is held as its unsigned bit pattern, and given its sign only when needed."""

from functools import reduce

from mrclab.compiler.check import types as t
from mrclab.compiler.folding import BINARY, COMPARISONS, ones
from mrclab.compiler.lower.ir import Expr, Num, Op
from mrclab.compiler.places import Place

TRUE: Expr = Num(1)
FALSE: Expr = Num(0)
MAX_SHIFT_BITS = 8  # as in p4c: BMv2 would build the whole shifted number before cutting it


def op(operator: str, left: Expr, right: Expr) -> Expr:
    if isinstance(left, Num) and isinstance(right, Num):
        return Num(int(BINARY[operator](left.value, right.value)))
    if right == FALSE and operator in ("<<", ">>", "|", "||"):
        return left
    if (left, operator) in ((TRUE, "&&"), (FALSE, "||")):
        return right
    return Op(operator, (left, right))


def negation(test: Expr) -> Expr:
    return Num(1 - test.value) if isinstance(test, Num) else Op("!", (test,))


def every(tests: list[Expr]) -> Expr:
    return reduce(lambda left, right: op("&&", left, right), tests, TRUE)


def some(tests: list[Expr]) -> Expr:
    return reduce(lambda left, right: op("||", left, right), tests, FALSE)


def choose(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    return (then if test.value else otherwise) if isinstance(test, Num) else Op("?", (test, then, otherwise))


def cut(value: Expr, low: int, width: int) -> Expr:
    return op("&", op(">>", value, Num(low)), Num(ones(width)))


def pattern(number: Expr, type_: t.Type) -> Expr:
    width = t.scalar_width(type_)
    return number if width is None else cut(number, 0, width)


def number(value: Expr, type_: t.Type) -> Expr:
    """What a bit pattern of that type means."""
    base = t.underlying(type_)
    if not (isinstance(base, t.Bits) and base.signed):
        return value
    return (
        Num(base.wrap(value.value))
        if isinstance(value, Num)
        else Op("two_comp_mod", (value, Num(base.width)))
    )


def cast(value: Expr, found: t.Type, to: t.Type) -> Expr:
    before, after = t.scalar_width(found), t.scalar_width(to)
    if (
        before is not None
        and after is not None
        and (before == after or (before < after and not t.is_signed(found)))
    ):
        return value
    return pattern(number(value, found), to)


def unary(operator: str, value: Expr, type_: t.Type) -> Expr:
    if operator == "!":
        return negation(value)
    if operator == "~":
        return op("^", value, pattern(Num(-1), type_))
    return pattern(op("-", Num(0), value), type_) if operator == "-" else value


def binary(operator: str, left: Expr, right: Expr, types: tuple[t.Type, t.Type], place: Place) -> Expr:
    type_, right_type = types
    if operator in ("&", "|", "^", "==", "!=", "&&", "||"):
        return op(operator, left, right)
    if operator in COMPARISONS:
        return op(operator, number(left, type_), number(right, type_))
    if operator == "++":
        return op("|", op("<<", left, Num(t.scalar_width(right_type) or 0)), right)
    if operator in ("|+|", "|-|"):
        exact = op(operator[1], number(left, type_), number(right, type_))
        clamp = "sat_cast" if t.is_signed(type_) else "usat_cast"
        return pattern(Op(clamp, (exact, Num(t.scalar_width(type_) or 1))), type_)
    if operator in ("/", "%", "<<", ">>") and left == FALSE and not isinstance(right, Num):
        return FALSE  # so BMv2's limits on the right side do not matter
    if operator in ("/", "%"):
        return _division(operator, left, right, place)
    if operator in ("<<", ">>"):
        if isinstance(right, Num):
            right = Num(min(max(right.value, 0), t.MAX_WIDTH))
        elif (t.scalar_width(right_type) or t.MAX_WIDTH) > MAX_SHIFT_BITS:
            raise place.error(
                f"BMv2 shifts by at most a bit<8>, but this is {right_type}. Cast it: (bit<8>) ..."
            )
        if operator == ">>" and not t.is_signed(type_):
            return op(operator, left, right)
        left = number(left, type_) if operator == ">>" else left
    return pattern(op(operator, left, right), type_)


def _division(operator: str, left: Expr, right: Expr, place: Place) -> Expr:
    if isinstance(right, Num) and right.value > 0:
        if isinstance(left, Num):
            return op(operator, left, right)
        if right.value.bit_count() == 1:
            places = right.value.bit_length() - 1
            return op(">>", left, Num(places)) if operator == "/" else cut(left, 0, places)
    raise place.error("a switch divides only by a constant power of two. Multiply and shift, or use a table.")
