"""A lecturer's commands: `mrclab lab course` and `mrclab lab grade`."""

import os
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mrclab.cli.output import say, table
from mrclab.errors import InputError
from mrclab.inputs.units import parse_time

if TYPE_CHECKING:
    from mrclab.course.gradebook import Gradebook
    from mrclab.course.grading import Grade, Grader

Timeout = Annotated[str, Option(metavar="TIME", help="The most that one folder's checks may take.")]
Checks = Annotated[Path | None, Option(metavar="FILE.py", help="A lecturer's own checks, to run as well.")]


def limit_of(timeout: str) -> float:
    try:
        if not 0 < (limit_s := parse_time(timeout)) <= 86_400:
            raise InputError("it is more than zero, and at most a day.")
    except InputError as error:
        raise InputError(f"--timeout: {error}") from None
    return limit_s


def course(file: Annotated[Path, Argument(metavar="FILE.yaml")]) -> None:
    """For lecturers: write a new course file, with a secret. If it is there, print its students' tickets as CSV."""
    from mrclab.course.roster import read_course, write_template
    from mrclab.report.spreadsheet import csv_text

    if not os.path.lexists(file):
        write_template(file)
        say(f"Wrote {file}. List your students in it, and run this again for their tickets.")
        return
    read = read_course(file)
    rows = [[student, name, read.ticket(student)] for student, name in read.students.items()]
    sys.stdout.write(csv_text([["student", "name", "ticket"], *rows]))


def _handed_in(paths: list[Path]) -> list[Path]:
    # Windows' shells leave a * as it is.
    named = [
        match
        for path in paths
        for match in (sorted(path.parent.glob(path.name)) if "*" in path.name else []) or [path]
    ]
    kept = []
    for path in dict.fromkeys(named):
        if not path.exists():
            raise InputError(f"{path}: there is no such folder or zip. Check the path.")
        if path.is_dir() or path.suffix.lower() == ".zip":
            kept.append(path)
        else:
            say(
                f"warning: {path} is no folder or zip, and is left out. Unpack it, if it is an archive.",
                "yellow",
            )
    if not kept:
        raise InputError("none of those is a folder or a zip.")
    return kept


def _must_be_new(path: Path, option: str) -> None:
    if os.path.lexists(path) or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} is there already, or cannot be written. Choose another with {option}.")


def _marked(grader: "Grader", paths: list[Path], jobs: int | None) -> "list[Grade]":
    from mrclab.cli.progress import progress_bar
    from mrclab.course.submissions import gathered

    done = count(1)
    with gathered(paths) as submissions, progress_bar("grading") as advance:
        return grader.grade(
            submissions, jobs or os.cpu_count() or 1, lambda: advance(next(done) / len(submissions))
        )


def _show_flags(grades: "Sequence[Grade]") -> None:
    if flagged := [each for each in grades if each.flags]:
        say("\nTo look at:")
    for each in flagged:
        say(
            f"  {each.source}{f' ({each.student})' * bool(each.student)}: {' Also, '.join(each.flags)}",
            "yellow",
        )


def _show_course(book: "Gradebook") -> None:
    heading, *rows = (row[:-2] for row in book.totals())
    cells = [
        [f"{cell:g}" if isinstance(cell, int | float) else str(cell or "-") for cell in row] for row in rows
    ]
    table([">" * (column > 1) + str(name) for column, name in enumerate(heading)], cells)
    _show_flags(book.grades)
    say()
    for lesson in book.course.lessons:
        if missing := book.missing(lesson):
            who = "anyone" if len(missing) == len(book.course.students) else ", ".join(missing)
            say(f"Lab {lesson.number}: nothing from {who}.", "yellow")


def grade(
    number: Annotated[
        str, Argument(metavar="N", help="A course file, a lab's number, or the folder of your own lab.")
    ],
    folders: Annotated[
        list[Path], Argument(metavar="PATH...", help="Zips and folders, which may hold many.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="It must be new. Default: grades.csv, or grades/ for a course."),
    ] = None,
    timeout: Timeout = "60s",
    checks: Checks = None,
    jobs: Annotated[int | None, Option(min=1, help="Folders at once. Default: one per core.")] = None,
    gradescope: Annotated[
        Path | None, Option(metavar="FILE.json", help="Mark one student for a course, and write only this.")
    ] = None,
) -> None:
    """For lecturers: mark what a class has handed in. This runs the students' code, with your rights."""
    from mrclab.course.folder import write_missing
    from mrclab.course.gradebook import Gradebook, spreadsheet, written_page
    from mrclab.course.grading import Grader, grade_rows
    from mrclab.course.lessons import find_lesson
    from mrclab.course.marks import outline
    from mrclab.course.roster import read_course

    class_ = read_course(Path(number)) if Path(number).suffix.lower() in (".yaml", ".yml") else None
    lessons = class_.lessons if class_ else [find_lesson(number)]
    most = sum(points for lesson in lessons for _, points in outline(lesson, checks))
    if gradescope and (out or not class_):
        raise InputError(
            "--gradescope takes a course file, and no --out. `mrclab lab course NEW.yaml` writes one."
        )
    grader, paths = Grader(lessons, class_, limit_of(timeout), checks), _handed_in(folders)
    out = gradescope or out or Path("grades" if class_ else "grades.csv")
    _must_be_new(out, "--gradescope" if gradescope else "--out")
    written = out.with_name(f"{out.stem}-written.html")
    if not class_:
        _must_be_new(written, "--out")
    grades = _marked(grader, paths, jobs)
    if not class_:
        files = {out.name: spreadsheet(grade_rows(grades)), written.name: written_page(lessons[0], grades)}
        write_missing(out.parent, files)
        table(
            ["folder", "student", ">points"],
            [[each.source, each.student, f"{each.earned:g}"] for each in grades],
        )
        _show_flags(grades)
        say(f"\nOut of {most:g}. Saved in {out}, and the written answers in {written}")
    elif gradescope:
        write_missing(out.parent, {out.name: Gradebook(class_, checks, grades).one_result()})
        _show_flags(grades)
        say(f"Saved in {out}")
    else:
        write_missing(out, (book := Gradebook(class_, checks, grades)).files())
        _show_course(book)
        say(f"Out of {most:g}. Saved in {out}: begin with totals.csv.")
