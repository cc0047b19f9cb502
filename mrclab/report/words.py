"""Figures in words."""

from collections.abc import Callable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('ch', 'ss')) else 's'}"


def maybe(value: float | None, show: Callable[[float], str]) -> str:
    return "-" if value is None else show(value)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."
