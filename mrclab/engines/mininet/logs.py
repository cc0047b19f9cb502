"""Picking the lines of `log_msg` out of what a switch's process prints."""

import json
import re
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

_BMV2_INFO = re.compile(r"\[(\d\d):(\d\d):([\d.]+)\] \[bmv2\] \[I\] \[thread \d+\] (.*)", re.DOTALL)
_DAY_S = 86_400
_MOST_AGE_S = 60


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

    offset_s = time.monotonic() - time.time()

    def read(line: bytes) -> Logged | None:
        found = _BMV2_INFO.fullmatch(line.decode(errors="replace"))
        if not (found and ours.fullmatch(found[4])):
            return None
        now_s, of_day_s = time.time(), 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3])
        age_s = (now_s + time.localtime(now_s).tm_gmtoff - of_day_s) % _DAY_S
        stamped_s = round(now_s - age_s, 3) + offset_s
        was_clock_set = abs(stamped_s - time.monotonic()) > _MOST_AGE_S
        return Logged(time.monotonic() if was_clock_set else stamped_s, switch, found[4])

    return read
