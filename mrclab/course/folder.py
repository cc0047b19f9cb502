"""Making a student's folder. Starters are cut from the product's source, so they cannot drift from it.

A part to cut lies between two comment lines, `<lab 2: shift>` and `</lab>`.
"""

import os
import re
import textwrap
from pathlib import Path

import yaml

from mrclab.compiler.sources import shipped_source, source_files
from mrclab.course.answers import ANSWERS, blank_sheet, read_sheet
from mrclab.course.lesson import Lesson, Starter
from mrclab.errors import InputError, MrclabError
from mrclab.inputs.schema import shipped_folder
from mrclab.results.folders import new_folders

_MARKED = re.compile(r"^( *)(?:#|//) <lab (\d+): ([\w-]+)>\n(.*?)^ *(?:#|//) </lab>\n", re.M | re.S)


def p4_starters(**changed: Starter) -> dict[str, Starter]:
    """The whole P4 program. Each keyword is the stem of a file that has holes."""
    root = shipped_source().parent.resolve()
    names = [f"p4/{file.relative_to(root).as_posix()}" for file in source_files(shipped_source())]
    return {name: changed.get(Path(name).stem, Starter(name)) for name in names}


def cut(starter: Starter, number: int, solved: bool) -> str:
    top, _, rest = starter.source.partition("/")
    source, found = shipped_folder(top) / rest, set()

    def replace(marked: re.Match[str]) -> str:
        indent, lab, name, body = marked.groups()
        if int(lab) != number or name not in starter.holes:
            return body
        found.add(name)
        return (
            body
            if solved
            else textwrap.indent(textwrap.dedent(starter.holes[name]).strip("\n") + "\n", indent)
        )

    text = _MARKED.sub(replace, source.read_text(encoding="utf-8"))
    if missing := sorted(starter.holes.keys() - found):
        raise MrclabError(f"{source} has lost its comment <lab {number}: {missing[0]}>. Put it back.")
    return text + starter.tail


def files_of(lesson: Lesson, student: str, solved: bool = False) -> dict[str, bytes]:
    shipped = [file for file in sorted(lesson.folder.rglob("*")) if file.is_file() and file.suffix != ".pyc"]
    texts = {name: cut(starter, lesson.number, solved) for name, starter in lesson.starters.items()}
    for name, experiment in lesson.personal(student).experiments.items():
        body = yaml.safe_dump(experiment, sort_keys=False, default_flow_style=None, width=110)
        texts[name] = (
            f"# Drawn from your id. The check draws it again, so a change here does not count.\n{body}"
        )
    texts |= lesson.drawn_files(student, solved)
    texts[ANSWERS] = blank_sheet(lesson, student)
    return {file.relative_to(lesson.folder).as_posix(): file.read_bytes() for file in shipped} | {
        name: text.encode() for name, text in texts.items()
    }


def start(
    lesson: Lesson, folder: Path, student: str | None, default_student: str, solved: bool = False
) -> list[str]:
    """Writes what is missing, and gives its names. A file that is there is never touched."""
    try:
        if (folder / ANSWERS).is_file():
            sheet = read_sheet(folder, lesson)
            if student and student.strip().casefold() != sheet.student.casefold():
                raise InputError(f"{folder} is the work of '{sheet.student}'. Choose another folder.")
            student = sheet.student
        elif folder.exists() and (not folder.is_dir() or not _is_ours(folder, lesson)):
            raise InputError(
                f"{folder} is not empty, and is no folder of lab {lesson.number}. Choose another."
            )
        student = (student or default_student).strip()
        if not student.isprintable() or not 0 < len(student) <= 100:
            raise InputError("--student: an id is from 1 to 100 printable characters.")
        written = []
        for name, content in files_of(lesson, student, solved).items():
            if not os.path.lexists(folder / name):
                new_folders((folder / name).parent)
                with (folder / name).open("xb") as file:
                    file.write(content)
                written.append(name)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    return written


def _is_ours(folder: Path, lesson: Lesson) -> bool:
    """Empty but for hidden files, such as .git; or this lab's, with its answers deleted."""
    text = folder / "README.md"
    is_this_lab = text.is_file() and text.read_bytes().startswith(f"# Lab {lesson.number}:".encode())
    return is_this_lab or all(child.name.startswith(".") for child in folder.iterdir())
