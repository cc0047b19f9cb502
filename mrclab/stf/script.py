"""Reading a test. Each line is one command; `#` starts a comment."""

import re
from dataclasses import dataclass
from pathlib import Path

from mrclab.errors import InputError, suggest
from mrclab.inputs.document import read_text

_NUMBER = r"(?:0x[0-9a-f]{1,600}|0b[01]{1,2400}|[0-9]{1,600})"
_NAME = r'(?:"[^"]+"|[\w.$\[\]]+)'
_CALL = rf"(?P<action>{_NAME})\s*\((?P<arguments>[^()]*)\)"
_NUMBERS = rf"(?P<numbers>{_NUMBER}(?:\s+{_NUMBER})%s)"

# Each command's form, and an example of it.
FORMS = {
    "packet": (r"(?P<port>[0-9]{1,9})\s(?P<data>[0-9a-f\s]+)", "packet 1 ffffffffffff 000000000001 0800"),
    "expect": (
        r"(?P<port>[0-9]{1,9})(?P<data>(?:\s[0-9a-f*?\s]*)?\$?)",
        "expect 2 ffffffffffff ************ 0800 $",
    ),
    "add": (
        rf"(?P<table>{_NAME})\s+(?:(?P<priority>[0-9]{{1,9}})\s+)?(?P<keys>[^()]*\s)?{_CALL}(?:\s*=\s*(?P<label>\w+))?",
        "add routes hdr.ipv4.dst:0x0a000000/8 forward(port:2)",
    ),
    "setdefault": (rf"(?P<table>{_NAME})\s+{_CALL}", "setdefault routes drop()"),
    "check_counter": (
        rf"(?P<counter>{_NAME})\s*\(\s*\$?(?P<index>\w{{1,600}})\s*\)\s*(?P<unit>packets|bytes)\s*(?P<test>[=!<>]=|<|>)\s*(?P<count>{_NUMBER})",
        "check_counter forwarded(2) packets == 1",
    ),
    "mirroring_add": (_NUMBERS % "", "mirroring_add SESSION PORT"),
    "mirroring_add_mc": (_NUMBERS % "", "mirroring_add_mc SESSION GROUP"),
    "mc_mgrp_create": (_NUMBERS % "{0}", "mc_mgrp_create GROUP"),
    "mc_node_create": (_NUMBERS % "+", "mc_node_create REPLICA PORT..."),
    "mc_node_associate": (_NUMBERS % "", "mc_node_associate GROUP NODE"),
    "no_packet": ("", "no_packet"),
    "wait": ("", "wait"),
}
_PAIR = re.compile(rf"\s*({_NAME})\s*:\s*([^\s,]+)\s*,?")


@dataclass(frozen=True)
class Command:
    place: str  # file and line
    name: str
    parts: dict[str, str]

    def pairs(self, part: str) -> dict[str, str]:
        """A list of `name:value`."""
        text, pairs, at = self.parts[part].strip(), {}, 0
        while at < len(text):
            if not (found := _PAIR.match(text, at)):
                raise InputError(f"'{text[at:][:40]}' is not of the form name:value.")
            if (name := found[1].strip('"')) in pairs:
                raise InputError(f"'{name}' is given twice. Keep one.")
            pairs[name], at = found[2].lower(), found.end()
        return pairs


def number(text: str) -> int:
    if not re.fullmatch(_NUMBER, text, re.I):
        raise InputError(f"'{text[:40]}' is not a number. Write one like 42, 0x2a or 0b101.")
    return int(text, 10 if text.isdecimal() else 0)


def read_script(path: Path) -> list[Command]:
    commands = []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if not (words := text.partition("#")[0].split()):
            continue
        name, place = words[0].lower(), f"{path}:{line}"
        if name not in FORMS:
            raise InputError(f"{place}: the command '{name[:40]}' is not supported. {suggest(name, FORMS)}")
        form, example = FORMS[name]
        if not (found := re.fullmatch(form, " ".join(words[1:]), re.I | re.A)):
            raise InputError(f"{place}: cannot read this {name}. Write it like: {example}")
        parts = {
            key: value.strip('"') if key in ("table", "action", "counter") else value
            for key, value in found.groupdict("").items()
        }
        if "data" in parts:
            parts["data"] = parts["data"].replace(" ", "").replace("?", "*").lower()
        if name == "packet" and len(parts["data"]) % 2:
            raise InputError(f"{place}: the packet has an odd number of hex digits. Each byte takes two.")
        commands.append(Command(place, name, parts))
    return commands
