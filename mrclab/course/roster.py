"""A course file: its labs, its students and its secret."""

import os
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from mrclab.course.lesson import Lesson
from mrclab.course.lessons import MODULES, find_lesson
from mrclab.course.tickets import same_id, ticket_of
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import Document, read_document, read_text

KEYS = ("format", "name", "secret", "labs", "students")
LEAST_SECRET, MAX_STUDENTS = 16, 10_000
TEMPLATE = """\
format: 1
name: My course
# Keep this from the students, and make a new one each year. A change draws every student's fabrics anew.
secret: {secret}
# Numbers, or the folders of your own labs.
labs: {labs}
# A line for each, like `s1001: Their Name`. The name may be left out.
students:
"""


@dataclass(frozen=True)
class Course:
    name: str
    secret: str
    lessons: list[Lesson]
    students: dict[str, str]  # their names, by id

    def ticket(self, student: str) -> str:
        return ticket_of(self.secret, student)

    @cached_property
    def owners(self) -> dict[str, str]:
        """The students' ids, by their tickets."""
        return {self.ticket(student): student for student in self.students}


def write_template(path: Path) -> None:
    """Only its owner may read it."""
    text = TEMPLATE.format(secret=secrets.token_hex(16), labs=list(range(1, len(MODULES) + 1)))
    try:
        with open(
            path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another name.") from None


def _students(document: Document, typed: object) -> dict[str, str]:
    pairs = (
        typed.items()
        if isinstance(typed, dict)
        else [(each, "") for each in typed]
        if isinstance(typed, list)
        else []
    )
    students: dict[str, str] = {}
    seen: set[str] = set()
    for student, name in pairs:
        if not (
            isinstance(student, str)
            and isinstance(name, str)
            and student.strip().isprintable()
            and 0 < len(student) <= 100
        ):
            raise document.error(
                ("students",), f"{student!r} is no student. Write each like `s1001: Their Name`."
            )
        if same_id(student) in seen:
            raise document.error(
                ("students",), f"'{student}' is there twice. Ids that differ only in case are the same."
            )
        seen.add(same_id(student))
        students[student.strip()] = name.strip()
    if not 0 < len(students) <= MAX_STUDENTS:
        raise document.error(
            ("students",), f"list from 1 to {MAX_STUDENTS:,}, each on a line like `  s1001: Their Name`."
        )
    return students


def _lessons(document: Document, typed: object) -> list[Lesson]:
    if not (isinstance(typed, list) and typed and all(isinstance(each, str) for each in typed)):
        raise document.error(("labs",), "list the labs, like [1, 2, 5, 6].")
    try:
        lessons = [find_lesson(each if each.isdigit() else str(document.folder / each)) for each in typed]
    except InputError as error:
        raise document.error(("labs",), str(error)) from None
    if len({lesson.number for lesson in lessons}) < len(lessons):
        raise document.error(("labs",), "two of these have the same number. List each once.")
    return lessons


def read_course(path: Path) -> Course:
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise document.error((), "this is no course file. `mrclab lab course NEW.yaml` writes one.")
    # As typed: YAML would take the id 007 for the number 7.
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)
    typed = {key.lower(): value for key, value in yaml.load(text, yaml.BaseLoader).items()}
    for key in typed.keys() - KEYS:
        raise document.error((key,), f"unknown key '{key}'. {suggest(key, KEYS)}")
    if typed.get("format", "1") != "1":
        raise document.error(("format",), "this version of mrclab reads format 1. Upgrade it.")
    if not isinstance(secret := typed.get("secret"), str) or len(secret) < LEAST_SECRET:
        raise document.error(
            ("secret",), f"give a secret of at least {LEAST_SECRET} characters, or students can guess it."
        )
    lessons, students = _lessons(document, typed.get("labs")), _students(document, typed.get("students"))
    return Course(str(typed.get("name") or path.stem), secret, lessons, students)
