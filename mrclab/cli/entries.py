"""A table entry, as it is typed at the prompt: TABLE KEY=VALUE... [ACTION PARAMETER=VALUE...]..."""

import re
from contextlib import suppress
from ipaddress import ip_address

from mrclab.errors import InputError
from mrclab.fabric.program import Entry, Match, Prefix, Range, Ternary
from mrclab.inputs.units import parse_time

_MAC = re.compile(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}")
_SID_BITS = 48


def number(text: str) -> int:
    if _MAC.fullmatch(text):
        return int(text.replace(":", ""), 16)
    if text == "never":  # as `tables` prints it
        return 2**64 - 1
    with suppress(ValueError):
        return int(text, 10 if text.isdecimal() else 0)
    with suppress(ValueError):
        return int(ip_address(text))
    raise InputError(f"'{text:.60}' is not a value. Give a number like 7 or 0x1f, or a MAC or IP address.")


def _match(key: str, text: str) -> Match:
    for mark, kind in (("/", Prefix), ("&&&", Ternary), ("&", Ternary), ("..", Range)):
        first, found, second = text.partition(mark)
        if found:
            match = kind(number(first), number(second))
            if (
                key == "sid" and isinstance(match, Prefix) and match.length == _SID_BITS
            ):  # as `tables` prints it
                return match.value >> (128 - _SID_BITS)
            return match
    return number(text)


def assignments(words: list[str]) -> dict[str, str]:
    """Takes the leading NAME=VALUE words off the list."""
    values: dict[str, str] = {}
    while words and "=" in words[0]:
        name, _, value = words.pop(0).partition("=")
        if name in values:
            raise InputError(f"'{name}' is given twice.")
        values[name] = value
    return values


def parse_entries(text: str) -> list[Entry]:
    """One for each action, or one with no action. `priority N` and `idle TIME` may come last."""
    table, *words = re.sub(r"[(),]", " ", text).split() or [""]
    options = {}
    while len(words) >= 2 and words[-2] in ("priority", "idle") and "=" not in words[-1]:
        options[words[-2]] = words[-1]
        del words[-2:]
    priority = number(options.get("priority", "0"))
    idle_s = parse_time(options["idle"]) if "idle" in options else 0.0
    match = {key: _match(key, value) for key, value in assignments(words).items()}
    entries = []
    while words:
        action = words.pop(0)
        if not action[0].isalpha() or ":" in action:
            raise InputError(f"'{action:.60}' needs a name before it, like port={action:.60}.")
        params = {name: number(value) for name, value in assignments(words).items()}
        entries.append(Entry(table, match, action, params, priority, idle_s))
    return entries or [Entry(table, match, priority=priority)]
