"""`mrclab lab`."""

import getpass
import os
import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit, Option, Typer

from mrclab.cli.output import bad, good, say, table
from mrclab.errors import InputError
from mrclab.inputs.units import parse_time

app = Typer(
    help="The course: seven labs, which run in the simulator.", no_args_is_help=True, rich_markup_mode=None
)

Number = Annotated[str, Argument(metavar="N", help="The lab's number.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The student's folder.")]
Timeout = Annotated[str, Option(metavar="TIME", help="The most that one folder's checks may take.")]
Checks = Annotated[Path | None, Option(metavar="FILE.py", help="A lecturer's own checks, to run as well.")]


def _limit_s(timeout: str) -> float:
    try:
        if not 0 < (limit_s := parse_time(timeout)) <= 86_400:
            raise InputError("it is more than zero, and at most a day.")
    except InputError as error:
        raise InputError(f"--timeout: {error}") from None
    return limit_s


@app.command("list")
def list_labs() -> None:
    """List the labs."""
    from mrclab.course.lessons import MODULES, find_lesson

    lessons = [find_lesson(number) for number in range(1, len(MODULES) + 1)]
    table([">lab", "title", ">minutes"], [[each.number, each.title, each.minutes] for each in lessons])
    say("\nBegin with: mrclab lab start 1 lab1 --student YOUR-ID")


@app.command()
def start(
    number: Number,
    folder: Folder,
    student: Annotated[
        str | None, Option(metavar="ID", help="Your own fabric is drawn from it. Default: your login name.")
    ] = None,
    solution: Annotated[
        bool, Option("--solution", help="Leave mrclab's own code in place of the gaps.")
    ] = False,
) -> None:
    """Write a lab's working folder. Run it again to get back a file that you deleted; nothing is overwritten."""
    from mrclab.course import folder as folders
    from mrclab.course.answers import read_sheet
    from mrclab.course.lessons import find_lesson

    lesson = find_lesson(number)
    try:
        login = getpass.getuser()
    except (KeyError, OSError):
        login = "student"
    written = folders.start(lesson, folder, student, login, solution)
    say(f"Lab {lesson.number}: {lesson.title}, for '{read_sheet(folder, lesson).student}'.")
    say(f"Wrote {', '.join(written)}." if written else "Every file is there already, and none was changed.")
    say(f"Next: cd {shlex.quote(str(folder))}, and follow README.md.")


@app.command()
def check(number: Number, folder: Folder = Path(), timeout: Timeout = "25s", checks: Checks = None) -> None:
    """Run your files in the simulator, and say what is wrong. Exits 0 only if everything is right."""
    from mrclab.course.answers import read_sheet
    from mrclab.course.lessons import find_lesson
    from mrclab.course.marks import mark_folder, outline

    lesson, limit_s = find_lesson(number), _limit_s(timeout)
    outline(lesson, checks)
    say(f"Lab {lesson.number}: {lesson.title}, for '{read_sheet(folder, lesson).student}'.")
    marks = mark_folder(lesson, folder, limit_s, checks)
    asked = len(lesson.questions)
    told: dict[tuple[str, str], str] = {}
    for mark in [*marks[asked:], *marks[:asked]]:
        verdict = good("right") if mark.problem is None else bad("WRONG")
        say(Text.assemble(verdict, f"  {mark.title}"))
        if mark.problem is not None:
            # One mistake, such as a syntax error, can fail every check.
            repeats = (
                told.setdefault((mark.problem, mark.hint), mark.title) != mark.title
                and len(mark.problem) > 30
            )
            lines = (
                ["as above."]
                if repeats
                else [*mark.problem.splitlines(), *[f"Hint: {mark.hint}"] * bool(mark.hint)]
            )
            for line in lines:
                say(f"       {line}")
    say(f"\n{sum(mark.earned for mark in marks):g} of {sum(mark.points for mark in marks):g} points.")
    raise Exit(0 if all(mark.problem is None for mark in marks) else 1)


@app.command()
def grade(
    number: Number,
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="One folder for each student.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="It must be new.")] = Path("grades.csv"),
    timeout: Timeout = "60s",
    checks: Checks = None,
    jobs: Annotated[int | None, Option(min=1, help="Folders at once. Default: one per core.")] = None,
) -> None:
    """Mark many folders into one CSV. This runs the students' code, with your rights."""
    from mrclab.cli.progress import progress_bar
    from mrclab.course import grading
    from mrclab.course.lessons import find_lesson
    from mrclab.report.spreadsheet import csv_text

    lesson, limit_s = find_lesson(number), _limit_s(timeout)
    # Windows' shells leave a * as it is.
    named = [
        match
        for path in folders
        for match in (sorted(path.parent.glob(path.name)) if "*" in path.name else []) or [path]
    ]
    for path in named:
        if not path.exists():
            raise InputError(f"{path}: there is no such folder. Check the path.")
        if not path.is_dir():
            say(
                f"warning: {path} is not a folder, and is left out. Unpack it, if it is an archive.", "yellow"
            )
    if not (folders := [path for path in dict.fromkeys(named) if path.is_dir()]):
        raise InputError("none of those is a folder.")
    if os.path.lexists(out) or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out} is there already, or cannot be written. Choose another with --out.")
    done = count(1)
    with progress_bar("grading") as advance:
        grades = grading.grade(
            lesson,
            folders,
            limit_s,
            checks,
            jobs or os.cpu_count() or 1,
            lambda: advance(next(done) / len(folders)),
        )
    # The mark at the start makes Excel read it as UTF-8.
    out.write_text(csv_text(grading.grade_rows(grades)), encoding="utf-8-sig", errors="replace", newline="")
    table(
        ["folder", "student", ">points"],
        [[str(each.folder), each.student, f"{each.earned:g}"] for each in grades],
    )
    say(f"\nOut of {sum(mark.points for mark in grades[0].marks):g}. Saved in {out}")
