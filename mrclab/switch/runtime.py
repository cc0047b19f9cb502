"""What the generated code calls, and the meters that it runs."""

from collections.abc import Callable
from struct import Struct
from typing import Any, NamedTuple, NoReturn

from mrclab.errors import MrclabError
from mrclab.switch.hashes import ALGORITHMS

GREEN, YELLOW, RED = range(3)


class Rates(NamedTuple):
    """Of a two-rate meter, in its own unit: bytes or packets."""

    committed_per_s: int
    committed_burst: int
    peak_per_s: int
    peak_burst: int


class Meter:
    """The three-colour marker of RFC 2698. It passes everything until it has rates."""

    __slots__ = ("_committed", "_filled_at", "_peak", "_ticks_per_s", "rates")

    def __init__(self, rates: Rates | None = None, ticks_per_s: int = 1) -> None:
        self.rates = rates
        self._ticks_per_s = ticks_per_s
        self._filled_at = 0
        # Tokens are scaled by the ticks in a second, which keeps them whole numbers.
        self._committed = rates.committed_burst * ticks_per_s if rates else 0
        self._peak = rates.peak_burst * ticks_per_s if rates else 0

    def colour(self, now: int, amount: int) -> int:
        if not (rates := self.rates):
            return GREEN
        scale = self._ticks_per_s
        elapsed, self._filled_at = max(now - self._filled_at, 0), now
        self._peak = min(self._peak + elapsed * rates.peak_per_s, rates.peak_burst * scale)
        self._committed = min(
            self._committed + elapsed * rates.committed_per_s, rates.committed_burst * scale
        )
        if self._peak < amount * scale:
            return RED
        self._peak -= amount * scale
        if self._committed < amount * scale:
            return YELLOW
        self._committed -= amount * scale
        return GREEN


class FieldTest(NamedTuple):
    """Holds if the key, shifted and masked, is from `low` to `high`."""

    shift: int
    mask: int
    low: int
    high: int


ValueSet = list[tuple[FieldTest, ...]]


def _in_value_set(members: ValueSet, key: int) -> bool:
    return any(
        all(low <= (key >> shift & mask) <= high for shift, mask, low, high in tests) for tests in members
    )


def _peek(frame: bytes, start: int, width: int) -> int:
    end = start + width
    return int.from_bytes(frame[start // 8 : (end + 7) // 8]) >> -end % 8 & (1 << width) - 1


def _pack_varying(*values_and_widths: int) -> bytes:
    number = size = 0
    for value, width in zip(values_and_widths[::2], values_and_widths[1::2], strict=True):
        number = number << width | value & (1 << width) - 1
        size += width
    return (number << -size % 8).to_bytes((size + 7) // 8)


def _fail(message: str) -> NoReturn:
    raise MrclabError(message)


def _formatted(template: str, values: list[int]) -> str:
    for value in values:
        template = template.replace("{}", str(value) if value.bit_length() <= 1024 else hex(value), 1)
    return template


def namespace(messages: list[str]) -> dict[str, object]:
    """The globals of a generated module. It can reach nothing else."""
    return {
        "__builtins__": {"len": len, "min": min, "max": max},
        "MESSAGES": messages,
        "Struct": Struct,
        "from_bytes": int.from_bytes,
        "to_bytes": int.to_bytes,
        "peek": _peek,
        "in_value_set": _in_value_set,
        "pack_varying": _pack_varying,
        # P4 divides only natural numbers by positive ones, and BMv2 aborts on anything else.
        "quotient": lambda a, b: a // b if a >= 0 and b > 0 else 0,
        "remainder": lambda a, b: a % b if a >= 0 and b > 0 else 0,
        "fail": _fail,
        "formatted": _formatted,
        **{f"hash_{name}": algorithm.function for name, algorithm in ALGORITHMS.items()},
    }


def load(source: str, messages: list[str]) -> Callable[[Any], Any]:
    """The function `build` of a generated module."""
    names: dict[str, Any] = namespace(messages)
    exec(compile(source, "<generated pipeline>", "exec"), names)
    build: Callable[[Any], Any] = names["build"]
    return build
