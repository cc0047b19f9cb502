"""Rates, sizes, times and fractions, read as people write them and written back exactly."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from mrclab.errors import InputError

MAX_TIME_S = 1e6

_QUANTITY = re.compile(r"\+?((?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([^\d\s.,][^\d,]*)?", re.I | re.A)
_DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_BINARY = {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}

_RATE_UNITS = {
    prefix + suffix: Decimal(scale)
    for prefix, scale in _DECIMAL.items()
    for suffix in ("", "bps", "b/s", "bit", "bit/s", "bits/s", "b", "bits/sec")
}
_SIZE_UNITS = {
    **{prefix + "b": Decimal(scale) for prefix, scale in (_DECIMAL | _BINARY).items()},
    **{prefix: Decimal(scale) for prefix, scale in _BINARY.items()},
    **dict.fromkeys(("", "byte", "bytes"), Decimal(1)),
}
_TIME_UNITS = {
    **dict.fromkeys(("ns", "nsec"), Decimal("1e-9")),
    **dict.fromkeys(("us", "usec", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), Decimal("1e-6")),
    **dict.fromkeys(("ms", "msec"), Decimal("1e-3")),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Decimal(1)),
    **dict.fromkeys(("min", "minute", "minutes"), Decimal(60)),
    **dict.fromkeys(("h", "hr", "hour", "hours"), Decimal(3600)),
    **dict.fromkeys(("d", "day", "days"), Decimal(86_400)),
    **dict.fromkeys(("y", "yr", "year", "years"), Decimal(365 * 86_400)),
}


def _split(value: object, kind: str, examples: str) -> tuple[Decimal, str]:
    text = " ".join(str(value).split())
    match = _QUANTITY.fullmatch(text) if len(text) < 60 else None
    if match is None:
        if re.search(r"\d,\d", text):
            raise InputError(
                f"the comma in '{text}' could mean thousands or decimals. Write it like {examples}."
            )
        raise InputError(f"'{text[:60]}' is not a {kind}. Write it like {examples}.")
    return Decimal(match[1].replace("_", "")), match[2] or ""


def _scale(number: Decimal, unit: str, units: Mapping[str, Decimal], kind: str, examples: str) -> Decimal:
    if unit.lower() not in units:
        raise InputError(f"'{unit}' is not a unit of {kind}. Write it like {examples}.")
    return number * units[unit.lower()]


def parse_rate(value: object) -> float:
    """Bits per second."""
    examples = "10Mbps or 100Gbps"
    number, unit = _split(value, "rate", examples)
    if not unit and 0 < number < 10**6:
        raise InputError(f"the rate {value} has no unit. Write {value}Mbps, {value}Gbps or {value}bps.")
    if re.fullmatch(r"[kKMGT]?B(ps|/s)?", unit):
        raise InputError(f"'{value}' could mean bytes or bits. Give bits per second, like {examples}.")
    return float(_scale(number, unit, _RATE_UNITS, "rate", examples))


def parse_size(value: object) -> int:
    """Bytes. MB is 10**6 of them, and MiB 2**20."""
    examples = "4096, 64KiB or 16MiB"
    number, unit = _split(value, "size", examples)
    if unit and unit.lower() in _DECIMAL:
        prefix = unit.upper()
        raise InputError(
            f"'{value}' could be decimal or binary. Write {number}{prefix}B or {number}{prefix}iB."
        )
    size = _scale(number, unit, _SIZE_UNITS, "size", examples)
    if size != int(size) and _SIZE_UNITS[unit.lower()] == 1:
        raise InputError(f"'{value}' is not a whole number of bytes. Add a unit, like {examples}.")
    return round(size)


def parse_time(value: object) -> float:
    """Seconds."""
    examples = "2s, 500ms or 10us"
    number, unit = _split(value, "time", examples)
    if not unit:
        if number:
            raise InputError(f"the time {value} has no unit. Write {value}s, {value}ms or {value}us.")
        return 0.0
    return float(_scale(number, unit, _TIME_UNITS, "time", examples))


def parse_fraction(value: object) -> float:
    """A share of the whole, from 0 to 1."""
    examples = "0.25% or 0.0025"
    number, unit = _split(value, "fraction", examples)
    if not unit and 1 <= number <= 100:
        raise InputError(
            f"{value} could be a share or a percentage. Write {value}% if that is what you mean."
        )
    fraction = _scale(number, unit, {"": Decimal(1), "%": Decimal("0.01")}, "fraction", examples)
    if fraction > 1:
        raise InputError(f"'{value}' is more than the whole. Write it like {examples}.")
    return float(fraction)


def parse_quantity(value: object) -> float:
    """A plain number, or any of the above in its base unit."""
    if isinstance(value, int | float):
        return float(value)
    number, unit = _split(value, "number", "3, 85%, 30Mbps, 150ms or 1MiB")
    for units in ({"": Decimal(1), "%": Decimal("0.01")}, _TIME_UNITS, _SIZE_UNITS, _RATE_UNITS):
        if unit.lower() in units:
            return parse_rate(value) if units is _RATE_UNITS else float(number * units[unit.lower()])
    raise InputError(f"'{unit}' is not a unit. Write it like 85%, 30Mbps, 150ms or 1MiB.")


def unit_of(value: object) -> str:
    """As it was written. A plain number has none."""
    return (
        "" if isinstance(value, int | float) else _split(value, "number", "3, 85%, 30Mbps, 150ms or 1MiB")[1]
    )


def base_unit_of(value: object) -> Literal["ratio", "share", "s", "bytes", "bps"]:
    """The one in which `parse_quantity` gives it."""
    unit = unit_of(value).lower()
    if unit in ("", "%"):
        return "share" if unit else "ratio"
    return "s" if unit in _TIME_UNITS else "bytes" if unit in _SIZE_UNITS else "bps"


def is_quantity(value: object) -> bool:
    try:
        parse_quantity(value)
    except InputError:
        return False
    return True


def _largest_unit(value: float, units: Mapping[str, float]) -> str:
    return next((name for name, scale in units.items() if abs(value) >= scale), list(units)[-1])


def _readable(value: float, units: Mapping[str, float]) -> str:
    unit = _largest_unit(value, units)
    return f"{float(f'{value / units[unit]:.3g}'):g} {unit}"


def format_rate(rate_bps: float) -> str:
    return _readable(rate_bps, {"Tb/s": 1e12, "Gb/s": 1e9, "Mb/s": 1e6, "kb/s": 1e3, "b/s": 1})


def format_size(size: float) -> str:
    return _readable(size, {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1})


def format_time(seconds: float) -> str:
    return _readable(seconds, {"s": 1, "ms": 1e-3, "\N{MICRO SIGN}s": 1e-6, "ns": 1e-9}) if seconds else "0 s"


def _exact(units: Mapping[str, float]) -> Callable[[float], str]:
    def write(value: float) -> str:
        unit = _largest_unit(value, units)
        return f"{(Decimal(repr(value)) / Decimal(repr(units[unit]))).normalize():f}{unit}"

    return write


def _exact_size(size: int) -> str:
    units = {"GiB": 2**30, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "B": 1}
    return next(f"{size // scale}{name}" for name, scale in units.items() if size % scale == 0)


def _within_reach(time_s: float) -> float:
    if time_s > MAX_TIME_S:
        raise InputError(f"a time is at most {MAX_TIME_S:,.0f}s. Check its unit.")
    return time_s


exact_rate = _exact({"Gbps": 1e9, "Mbps": 1e6, "kbps": 1e3, "bps": 1})
exact_time = _exact({"s": 1, "ms": 1e-3, "us": 1e-6})

Rate = Annotated[float, BeforeValidator(parse_rate), PlainSerializer(exact_rate)]
Size = Annotated[int, BeforeValidator(parse_size), PlainSerializer(_exact_size)]
Time = Annotated[
    float, BeforeValidator(parse_time), AfterValidator(_within_reach), PlainSerializer(exact_time)
]
LongTime = Annotated[float, BeforeValidator(parse_time), PlainSerializer(exact_time)]
Fraction = Annotated[float, BeforeValidator(parse_fraction), PlainSerializer(_exact({"%": 0.01}))]
Quantity = Annotated[float, BeforeValidator(parse_quantity)]

Duration = str | float  # for Python callers: "2s", or a number of seconds


def with_unit(duration: Duration | None) -> str | None:
    return exact_time(float(duration)) if isinstance(duration, int | float) else duration


def seconds(duration: Duration) -> float:
    return parse_time(with_unit(duration))
