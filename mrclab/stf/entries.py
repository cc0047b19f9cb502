"""From an `add` or `setdefault` line to a table entry."""

import re

from mrclab.fabric.program import Entry, Match, Prefix, Range, Ternary
from mrclab.stf.script import Command, number
from mrclab.switch.schema import KeySpec, Names, TableSpec


def _match(key: KeySpec, text: str) -> Match:
    """`*` in place of a digit matches any."""
    everything = (1 << key.width) - 1
    if "->" in text:
        return Range(*map(number, text.split("->", 1)))
    if "/" in text:
        value, length = map(number, text.replace("*", "0").split("/", 1))
        return Prefix(value & ~(everything >> length), length)
    if "&&&" in text:
        value, mask = map(number, text.split("&&&", 1))
    elif "*" in text and text[:2] in ("0x", "0b"):
        wild = re.sub(r"[^*]", "0", text[2:]).replace("*", "f" if text[1] == "x" else "1")
        value, mask = number(text.replace("*", "0")), everything & ~number(text[:2] + wild)
    else:
        return number(text)
    if key.kind == "lpm" and mask == everything & ~(everything >> mask.bit_count()):
        return Prefix(value & mask, mask.bit_count())
    return Ternary(value & mask, mask)


def entry(table: TableSpec, command: Command) -> Entry:
    keys = Names(f"key of {table.name}", ((key.name, key) for key in table.keys))
    match = {}
    for name, text in command.pairs("keys").items() if "keys" in command.parts else ():
        # STF writes stack[0] as stack$0, and $valid$ as valid.
        name = re.sub(r"\$([0-9]+)", r"[\1]", name)
        is_validity = name.rpartition(".")[2] == "valid" and not any(
            f".{key}".endswith(f".{name}") for key in keys
        )
        key = keys[f"{name.removesuffix('valid')}$valid$" if is_validity else name]
        match[key.name] = _match(key, text)
    # The highest priority wins. STF's start from 0, and P4Runtime's from 1.
    is_ordered = table.kind == "priority" and command.name == "add"
    priority = int(command.parts["priority"] or 0) + 1 if is_ordered else 0
    arguments = {name: number(text) for name, text in command.pairs("arguments").items()}
    return Entry(table.name, match, command.parts["action"], arguments, priority)
