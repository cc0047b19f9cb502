"""answers.yaml: who the student is, and the figures that they measured."""

import json
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv6Address
from pathlib import Path
from typing import Any

import yaml

from mrclab.course.lesson import Lesson, Personal, Question, Wrong
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import Document, read_document, read_text
from mrclab.inputs.units import parse_rate, parse_time

ANSWERS = "answers.yaml"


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
    "address": (_address, '"fcbb:bb00:9001:3::", in quotes'),
}


@dataclass(frozen=True)
class Sheet:
    student: str
    document: Document
    answers: dict[str, str]  # as typed; empty if there is none


def blank_sheet(lesson: Lesson, student: str) -> str:
    lines = [f"lab: {lesson.number}", f"student: {json.dumps(student, ensure_ascii=False)}"]
    for question in lesson.questions:
        text = f"{question.text} Write it like {_KINDS[question.kind][1]}."
        lines += [
            "",
            *textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="# "),
            f"{question.key}:",
        ]
    return "\n".join([*lines, ""])


def read_sheet(folder: Path, lesson: Lesson) -> Sheet:
    path = folder / ANSWERS
    if not path.is_file():
        raise InputError(
            f"{path} is missing. `mrclab lab start {lesson.number} DIR` writes it, and keeps the rest."
        )
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise document.error((), "expected 'key: value' lines. Check for a space after each colon.")
    # As typed: YAML would take the id 007 for the number 7.
    text = re.sub(r"[\t\N{NO-BREAK SPACE}]", " ", read_text(path))
    typed = {key.lower(): value for key, value in yaml.load(text, yaml.BaseLoader).items()}
    answers = {
        key: " ".join(map(str, value)) if isinstance(value, list) else str(value).strip()
        for key, value in typed.items()
    }
    if (lab := answers.pop("lab", "")) != str(lesson.number):
        raise document.error(
            ("lab",), f"this folder is of lab {lab or '?'}, not lab {lesson.number}. Check the number."
        )
    if not (student := answers.pop("student", "")):
        raise document.error(("student",), "give your id here: your fabric is drawn from it.")
    keys = [question.key for question in lesson.questions]
    for key in answers:
        if key not in keys:
            raise document.error((key,), f"this lab asks no such question. {suggest(key, keys)}")
    return Sheet(student, document, answers)


def judge(question: Question, sheet: Sheet, personal: Personal) -> None:
    """It never says what the answer is."""
    typed = sheet.answers.get(question.key, "")
    if not typed:
        raise Wrong(f"it has no answer yet in {ANSWERS}.", question.hint)
    read, example = _KINDS[question.kind]
    try:
        given = read(typed)
    except InputError as error:
        raise Wrong(
            str(sheet.document.error((question.key,), str(error))), f"Write it like {example}."
        ) from None
    true = question.answer(personal)
    if isinstance(true, str):
        is_right = given == read(true)
    else:
        is_right = abs(given - true) <= (0 if question.kind == "count" else question.tolerance * abs(true))
    if not is_right:
        raise Wrong(f"{typed} is not what the fabric of '{sheet.student}' gives.", question.hint)
