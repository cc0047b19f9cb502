"""Making a student's folder. Starters are cut from the product's source, so they cannot drift from it.

A part to cut lies between two comment lines, `<lab 2: shift>` and `</lab>`.
"""

import os
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

import yaml

from mrclab.compiler.sources import shipped_source, source_files
from mrclab.course.answers import ANSWERS, Sheet, blank_sheet, read_sheet
from mrclab.course.lesson import Lesson, Personal, Starter
from mrclab.course.tickets import EXAMPLE, SOLUTION, checked_ticket, same_id, variant_of
from mrclab.course.writeup import WRITEUP, blank_writeup
from mrclab.errors import InputError, MrclabError
from mrclab.inputs.schema import shipped_folder
from mrclab.results.folders import new_folders

LESSON_FILE, SOLVED = "lesson.py", "solution"  # in a lecturer's own lab. Students' folders get neither
_MARKED = re.compile(r"^( *)(?:#|//) <lab (\d+): ([\w-]+)>\n(.*?)^ *(?:#|//) </lab>\n", re.M | re.S)


def p4_starters(**changed: Starter) -> dict[str, Starter]:
    """The whole P4 program. Each keyword is the stem of a file that has holes."""
    root = shipped_source().parent.resolve()
    names = [f"p4/{file.relative_to(root).as_posix()}" for file in source_files(shipped_source())]
    return {name: changed.get(Path(name).stem, Starter(name)) for name in names}


def _source(starter: Starter) -> Path:
    top, _, rest = starter.source.partition("/")
    return shipped_folder(top) / rest


def solved_holes(starter: Starter, number: int) -> list[str]:
    marked = _MARKED.findall(_source(starter).read_text(encoding="utf-8"))
    return [body for _, lab, name, body in marked if int(lab) == number and name in starter.holes]


def cut(starter: Starter, number: int, solved: bool) -> str:
    source, found = _source(starter), set()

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


def files_in(folder: Path) -> dict[str, bytes]:
    """By their place in it. Hidden files and bytecode are left out."""
    places = {file.relative_to(folder): file for file in sorted(folder.rglob("*")) if file.is_file()}
    return {
        place.as_posix(): file.read_bytes()
        for place, file in places.items()
        if not any(part.startswith(".") or part == "__pycache__" for part in place.parts)
    }


def code_of(lesson: Lesson, solved: bool) -> dict[str, bytes]:
    """The files that are the same for every student."""
    files = files_in(lesson.folder)
    files = {
        name: each
        for name, each in files.items()
        if name != LESSON_FILE and not name.startswith(f"{SOLVED}/")
    }
    files |= {name: cut(starter, lesson.number, solved).encode() for name, starter in lesson.starters.items()}
    return files | (files_in(lesson.folder / SOLVED) if solved else {})


def _experiment_files(personal: Personal) -> dict[str, bytes]:
    heading = "# Drawn for you. The check draws it again, so a change here does not count.\n"
    return {
        name: (heading + yaml.safe_dump(each, sort_keys=False, default_flow_style=None, width=110)).encode()
        for name, each in personal.experiments.items()
    }


def files_of(lesson: Lesson, student: str, solved: bool = False, ticket: str = "") -> dict[str, bytes]:
    variant = variant_of(student, ticket)
    texts = {
        **lesson.drawn_files(variant, solved),
        ANSWERS: blank_sheet(lesson, student, ticket),
        WRITEUP: blank_writeup(lesson),
    }
    drawn = _experiment_files(lesson.personal(variant, Path()))
    return code_of(lesson, solved) | drawn | {name: text.encode() for name, text in texts.items()}


def write_missing(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Gives their names. A file that is there is never touched."""
    missing = [name for name in files if not os.path.lexists(folder / name)]
    try:
        for name in missing:
            new_folders((folder / name).parent)
            with (folder / name).open("xb") as file:
                file.write(files[name])
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    return missing


def _owner(lesson: Lesson, folder: Path, student: str | None, ticket: str | None) -> Sheet | None:
    """If the folder has been started."""
    if not (folder / ANSWERS).is_file():
        if folder.exists() and (not folder.is_dir() or not _is_ours(folder, lesson)):
            raise InputError(
                f"{folder} is not empty, and is no folder of lab {lesson.number}. Choose another."
            )
        return None
    sheet = read_sheet(folder, lesson)
    if student and same_id(student) != same_id(sheet.student):
        raise InputError(f"{folder} is the work of '{sheet.student}'. Choose another folder.")
    if ticket and checked_ticket(sheet.student, ticket) != sheet.ticket:
        raise InputError(
            f"{folder} was not started with that ticket. Start a new folder, and copy your code to it."
        )
    return sheet


def start(
    lesson: Lesson,
    folder: Path,
    student: str | None,
    default_student: str,
    solved: bool = False,
    ticket: str | None = None,
) -> list[str]:
    """Writes what is missing, and gives its names."""
    try:
        sheet = _owner(lesson, folder, student, ticket)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}. Choose another folder.") from None
    student = sheet.student if sheet else (student or default_student).strip()
    if not student.isprintable() or not 0 < len(student) <= 100:
        raise InputError("--student: an id is from 1 to 100 printable characters.")
    ticket = sheet.ticket if sheet else checked_ticket(student, ticket or "")
    if solved and ticket != SOLUTION:
        is_drawn = lesson.drawn_files(EXAMPLE, True) != lesson.drawn_files(EXAMPLE, False)
        if ticket or (sheet and is_drawn):
            raise InputError(
                "--solution is not for a student's own variant. Give it a new folder, and no ticket."
            )
        ticket = SOLUTION * is_drawn
    files = files_of(lesson, student, solved, ticket)
    if sheet and not sheet.measures_own_code:
        files |= _experiment_files(lesson.personal(student))
    return write_missing(folder, files)


def _is_ours(folder: Path, lesson: Lesson) -> bool:
    """Empty but for hidden files, such as .git; or this lab's, with its answers deleted."""
    text = folder / "README.md"
    is_this_lab = text.is_file() and text.read_bytes().startswith(f"# Lab {lesson.number}:".encode())
    return is_this_lab or all(child.name.startswith(".") for child in folder.iterdir())
