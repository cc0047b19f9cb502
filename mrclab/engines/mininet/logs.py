"""Picking the lines of `log_msg` out of what a switch's process prints."""

import json
import re
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

_BMV2_INFO = re.compile(r"\[(\d\d):(\d\d):([\d.]+)\] \[bmv2\] \[I\] \[thread \d+\] (.*)", re.DOTALL)
_DAY_S = 86_400


class Logged(NamedTuple):
    monotonic_s: float
    switch: str
    text: str


LogReader = Callable[[bytes], Logged | None]


def of_embedded(line: bytes) -> Logged | None:
    return Logged(*json.loads(line[4:])) if line.startswith(b"log [") else None


def of_bmv2(switch: str, formats: Iterable[str]) -> LogReader:
    """BMv2 says things of its own at the same level, so a line must fit one of the program's formats."""
    first_lines = (text.partition("\n")[0] for text in formats)
    parts = (re.split(r"(?<!\\)\{[^}]*\}", text) for text in first_lines)
    literal = (".*".join(re.escape(re.sub(r"\\([{}])", r"\1", part)) for part in each) for each in parts)
    ours = re.compile("|".join(literal))

    def read(line: bytes) -> Logged | None:
        found = _BMV2_INFO.fullmatch(line.decode(errors="replace"))
        if not (found and ours.fullmatch(found[4])):
            return None
        now_s = time.time()
        local_s = now_s + time.localtime(now_s).tm_gmtoff
        age_s = (local_s - (3600 * int(found[1]) + 60 * int(found[2]) + float(found[3]))) % _DAY_S
        return Logged(
            time.monotonic() - (age_s if age_s < 60 else 0), switch, found[4]
        )  # unless the clock was set

    return read
