"""The types of operators' results, and their values when the operands are constants."""

from mrclab.compiler.check.conversions import coerce, without_enum
from mrclab.compiler.check.scope import Scope
from mrclab.compiler.check.tree import Const, Expr, Operation, Slice
from mrclab.compiler.check.types import BOOL, INT, INVALID, MAX_WIDTH, Bits, Type, bits, is_kind, is_storable
from mrclab.compiler.folding import BINARY, COMPARISONS, ones
from mrclab.compiler.places import Place


def _number(value: Expr, operator: str) -> Expr:
    value = without_enum(value)
    if value.type != INT and not isinstance(value.type, Bits):
        hint = " For bools, use &&, || and !." if value.type == BOOL else ""
        raise value.place.error(f"{operator} works on numbers, but this is {value.type}.{hint}")
    return value


def _width(value: Expr, operator: str) -> Bits:
    if not isinstance(value.type, Bits):
        raise value.place.error(f"{operator} needs to know this number's width. Write it like 8w5.")
    return value.type


def _const(type_: Type, place: Place, value: int) -> Const:
    if value.bit_length() > 4 * MAX_WIDTH:
        raise place.error(f"this number is far wider than the limit of {MAX_WIDTH} bits.")
    return Const(type_, place, type_.wrap(value) if isinstance(type_, Bits) else int(value))


def unary(operator: str, value: Expr, place: Place, scope: Scope) -> Expr:
    value = coerce(value, BOOL, scope) if operator == "!" else _number(value, operator)
    if operator == "~":
        _width(value, operator)
    if isinstance(value, Const):
        results = {"!": 1 - value.value, "~": ~value.value, "-": -value.value, "+": value.value}
        return _const(value.type, place, results[operator])
    return Operation(value.type, place, operator, (value,))


def alike(left: Expr, right: Expr, operator: str, place: Place, scope: Scope) -> tuple[Expr, Expr]:
    """Both as one type."""
    if left.type != right.type:
        left, right = without_enum(left), without_enum(right)
    if left.type == right.type:
        return left, right
    for loose in (is_kind(left.type, "list", "named_list"), left.type in (INT, INVALID)):
        if loose and right.type != INVALID:
            return coerce(left, right.type, scope), right
    if isinstance(left.type, Bits) and isinstance(right.type, Bits):
        wider = max(left.type, right.type, key=lambda type_: type_.width)
        raise place.error(
            f"{operator} needs one type on both sides, but has {left.type} and {right.type}. Cast one: ({wider}) ..."
        )
    return left, coerce(right, left.type, scope)


def binary(operator: str, left: Expr, right: Expr, place: Place, scope: Scope) -> Expr:
    if operator in ("&&", "||"):
        left, right = coerce(left, BOOL, scope), coerce(right, BOOL, scope)
    elif operator in ("==", "!="):
        left, right = alike(left, right, operator, place, scope)
        if not (is_storable(left.type) or left.type == INT):
            raise place.error(f"values of type {left.type} cannot be compared.")
    elif operator == "++":
        return _concatenation(_number(left, operator), _number(right, operator), place)
    elif operator in ("<<", ">>"):
        return _shift(operator, _number(left, operator), _number(right, operator), place)
    else:
        if operator in ("/", "%"):
            _check_division(left, right, place)  # while a negative number is still negative
        left, right = alike(_number(left, operator), _number(right, operator), operator, place, scope)

    if operator in ("/", "%"):
        _check_division(left, right, place)
    if operator in ("|+|", "|-|"):
        type_ = _width(left, operator)
        if isinstance(left, Const) and isinstance(right, Const):
            least = -(1 << type_.width >> 1) if type_.signed else 0
            exact = BINARY[operator[1]](left.value, right.value)
            return Const(type_, place, min(max(exact, least), least + ones(type_.width)))
    result = BOOL if operator in COMPARISONS else left.type
    if isinstance(left, Const) and isinstance(right, Const):
        return _const(result, place, BINARY[operator](left.value, right.value))
    return Operation(result, place, operator, (left, right))


def _check_division(left: Expr, right: Expr, place: Place) -> None:
    negative = any(isinstance(side, Const) and side.value < 0 for side in (left, right))
    if negative or (isinstance(left.type, Bits) and left.type.signed):
        raise place.error("P4 divides only unsigned numbers.")
    if isinstance(right, Const) and right.value == 0:
        raise right.place.error("this divides by zero.")


def _concatenation(left: Expr, right: Expr, place: Place) -> Expr:
    high, low = _width(left, "++"), _width(right, "++")
    result = bits(high.width + low.width, high.signed)
    if result.width > MAX_WIDTH:
        raise place.error(f"the result is wider than the limit of {MAX_WIDTH} bits.")
    if isinstance(left, Const) and isinstance(right, Const):
        return _const(result, place, left.value << low.width | right.value & ones(low.width))
    return Operation(result, place, "++", (left, right))


def _shift(operator: str, left: Expr, right: Expr, place: Place) -> Expr:
    if not isinstance(right, Const):
        if isinstance(right.type, Bits):
            _width(left, operator)
            if right.type.signed:
                raise right.place.error(f"a shift's distance is unsigned, but this is {right.type}. Cast it.")
        return Operation(left.type, place, operator, (left, right))
    if right.value < 0 or (left.type == INT and right.value > MAX_WIDTH):
        raise right.place.error(f"a shift's distance is from 0 to {MAX_WIDTH}.")
    distance = Const(INT, right.place, min(right.value, MAX_WIDTH))
    if isinstance(left, Const):
        return _const(left.type, place, BINARY[operator](left.value, distance.value))
    return Operation(left.type, place, operator, (left, distance))


def conditional(test: Expr, then: Expr, otherwise: Expr, place: Place, scope: Scope) -> Expr:
    test = coerce(test, BOOL, scope)
    if not (is_kind(then.type, "list", "named_list") and is_kind(otherwise.type, "list", "named_list")):
        then, otherwise = alike(then, otherwise, "?:", place, scope)
    if isinstance(test, Const) and isinstance(then, Const) and isinstance(otherwise, Const):
        return then if test.value else otherwise
    return Operation(then.type, place, "?", (test, then, otherwise))


def slice_of(value: Expr, high: int, low: int, place: Place) -> Expr:
    value = _number(value, "a slice")
    width = MAX_WIDTH if value.type == INT and isinstance(value, Const) else _width(value, "a slice").width
    if high < low:
        raise place.error(f"a slice names its high bit first. Write [{low}:{high}].")
    if low < 0 or high >= width:
        raise place.error(f"{value.type} has bits {width - 1} to 0, so [{high}:{low}] lies outside it.")
    result = bits(high - low + 1)
    return (
        _const(result, place, value.value >> low)
        if isinstance(value, Const)
        else Slice(result, place, value, low)
    )
