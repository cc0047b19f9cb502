"""Reading `key: value` lines one at a time, for files in which one slip must not spoil the rest."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from mrclab.errors import InputError
from mrclab.inputs.document import read_text

MAX_BYTES = 2**20
_KEY = re.compile(r"""\s*["']?([A-Za-z_][\w-]*)["']?\s*[:=](?![\da-fA-F]{0,4}:)(.*)""")
_COMMENT = re.compile(r"(^|\s)#.*")


class Entry(NamedTuple):
    line: int
    key: str  # in lower case; empty if the line has none
    value: str  # a list's items are joined by spaces


def _value(text: str) -> str:
    """As YAML has it, but always as text: it would take the id 007 for the number 7. What is no YAML stays as typed."""
    try:
        value = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        value = {}
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    if isinstance(value, dict | list):
        value = _COMMENT.sub("", text)
    return str(value or "").strip(" \n\"'“”")


def read_text_leniently(path: Path) -> str:
    """A byte that is no text spoils only its own line."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 MiB. Is it the right file?")
    try:
        return read_text(path)
    except InputError:
        return path.read_text(encoding="utf-8-sig", errors="replace")


def read_entries(path: Path) -> list[Entry]:
    found: list[Entry] = []
    for number, line in enumerate(
        re.sub(r"[\t\N{NO-BREAK SPACE}]", " ", read_text_leniently(path)).splitlines(), 1
    ):
        if not _COMMENT.sub("", line).strip() or line.strip() in ("---", "..."):
            continue
        if keyed := _KEY.fullmatch(line):
            found.append(Entry(number, keyed[1].lower(), keyed[2].strip()))
        elif found and found[-1].key and (line[0] in " -" or not found[-1].value):
            found[-1] = found[-1]._replace(value=f"{found[-1].value}\n{line}")
        else:
            found.append(Entry(number, "", line))
    return [entry._replace(value=_value(entry.value)) for entry in found]
