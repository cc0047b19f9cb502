"""answers.yaml: who the student is, and the figures that they measured."""

import json
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv6Address
from pathlib import Path
from typing import Any

from mrclab.course.entries import read_entries
from mrclab.course.lesson import Lesson, Personal, Question, Wrong
from mrclab.errors import InputError, suggest
from mrclab.inputs.units import parse_rate, parse_time

ANSWERS, FORMAT = "answers.yaml", 2


def _number(text: str) -> float:
    if not re.fullmatch(r"\$?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", text):
        raise InputError(f"'{text}' is not a plain number.")
    return float(text.replace(",", "").lstrip("$"))


def _share(text: str) -> float:
    if not text.endswith("%") and _number(text) > 1:
        raise InputError(f"'{text}' has no unit.")
    return _number(text.rstrip("% ")) / (100 if text.endswith("%") else 1)


def _address(text: str) -> IPv6Address:
    try:
        return IPv6Address(text)
    except ValueError:
        raise InputError(f"'{text}' is not an IPv6 address.") from None


# How each kind of answer is read, and an example of it.
_KINDS: dict[str, tuple[Callable[[str], Any], str]] = {
    "count": (_number, "128"),
    "number": (_number, "1.25"),
    "rate": (parse_rate, "38.5 Gb/s"),
    "time": (parse_time, "120 us"),
    "share": (_share, "87.5%"),
    "names": (lambda text: set(re.findall(r"\w+", text.lower())), "p9l1 p9s2"),
    "address": (_address, "fcbb:bb00:9001:3::"),
}


@dataclass(frozen=True)
class Sheet:
    student: str
    ticket: str
    measures_own_code: bool  # in a folder of format 1, the figures are those of mrclab's own code
    answers: dict[str, str]  # as typed; empty if there is none
    lines: dict[str, int]  # by key
    slips: list[str]  # lines that count for nothing


def _example(question: Question) -> str:
    return question.example or _KINDS[question.kind][1]


def blank_sheet(lesson: Lesson, student: str, ticket: str = "") -> str:
    lines = [
        f"format: {FORMAT}",
        f"lab: {lesson.number}",
        f"student: {json.dumps(student, ensure_ascii=False)}",
    ]
    lines += [f"ticket: {ticket}"] * bool(ticket)
    for question in lesson.questions:
        text = f"{question.text} Write it like {_example(question)}."
        lines += [
            "",
            *textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="# "),
            f"{question.key}:",
        ]
    return "\n".join([*lines, ""])


def _typed(path: Path) -> tuple[dict[str, str], dict[str, int], list[str]]:
    """Each key is read alone, so that a slip costs only its own answer."""
    if not path.is_file():
        raise InputError(f"{path} is missing. `mrclab lab start` writes it, and keeps the rest.")
    entries, slips = read_entries(path), []
    lines: dict[str, int] = {}
    values: dict[str, str] = {}
    for line, key, value in entries:
        if not key:
            slips.append(
                f"{ANSWERS}:{line}: this line has no key, so it is left out. Write it like 'key: answer'."
            )
        elif value and values.get(key, "") not in ("", value):
            slips.append(f"{ANSWERS}:{line}: '{key}' has another answer on line {lines[key]}. Keep one.")
            values[key] += f" or {value}"
        else:
            values[key], lines[key] = value or values.get(key, ""), line
    return values, lines, slips


def lab_of(folder: Path) -> str:
    """The number that its answers give, or else its text."""
    text = folder / "README.md"
    title = re.match(rb"# Lab (\d+):", text.read_bytes()) if text.is_file() else None
    return _typed(folder / ANSWERS)[0].get("lab") or (title[1].decode() if title else "")


def read_sheet(folder: Path, lesson: Lesson) -> Sheet:
    path = folder / ANSWERS
    answers, lines, slips = _typed(path)

    def error(key: str, text: str) -> InputError:
        return InputError(f"{path}:{lines.get(key, 1)}: {text}")

    lab, student, ticket, version = (answers.pop(key, "") for key in ("lab", "student", "ticket", "format"))
    if lab not in ("", str(lesson.number)):
        raise error("lab", f"this folder is of lab {lab}, not lab {lesson.number}. Check the number.")
    if not student:
        raise error("student", "give your id, as 'student: ID': your fabric is drawn from it.")
    if version not in ("", "1", str(FORMAT)):
        slips.append(f"{ANSWERS}:{lines['format']}: format {version} is unknown, and is taken for {FORMAT}.")
    keys = [question.key for question in lesson.questions]
    slips += [
        f"{ANSWERS}:{lines[key]}: this lab asks no '{key}'. {suggest(key, keys)}"
        for key in answers
        if key not in keys
    ]
    return Sheet(student, ticket.lower(), version not in ("", "1"), answers, lines, slips)


def judge(question: Question, sheet: Sheet, personal: Personal) -> None:
    """It never says what the answer is."""
    typed = sheet.answers.get(question.key, "")
    if not typed:
        raise Wrong(f"it has no answer yet in {ANSWERS}.", question.hint)
    read, example = _KINDS[question.kind][0], _example(question)
    try:
        given = read(typed)
    except InputError as error:
        raise Wrong(f"{ANSWERS}:{sheet.lines[question.key]}: {error}", f"Write it like {example}.") from None
    true = question.answer(personal)
    if isinstance(true, str):
        is_right = given == read(true)
    else:
        is_right = abs(given - true) <= (0 if question.kind == "count" else question.tolerance * abs(true))
    how = ", with your code" * bool(question.needs and personal.folder)
    if not is_right:
        raise Wrong(f"{typed} is not what the fabric of '{sheet.student}' gives{how}.", question.hint)
