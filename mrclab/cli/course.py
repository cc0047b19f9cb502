"""`mrclab lab`."""

import getpass
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Exit, Option, Typer

from mrclab.cli import grading
from mrclab.cli.grading import Checks, Timeout, limit_of
from mrclab.cli.output import bad, good, say, table
from mrclab.errors import InputError

if TYPE_CHECKING:
    from mrclab.course.lesson import Lesson, Work

app = Typer(
    help="The course: a primer and ten labs, which run in the simulator.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Number = Annotated[str, Argument(metavar="N", help="The lab's number, or the folder of a lecturer's own.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The student's folder.")]
NewFolder = Annotated[Path, Argument(metavar="DIR", help="No file in it is overwritten.")]
# What hosts and an operator can see and do. The rest would tell, or end, the hidden faults.
BLIND_COMMANDS = (
    *("write", "incast", "permutation", "allreduce", "flows", "wait", "stop", "sleep", "advance"),
    *("paths", "health", "tables", "counters", "entry", "deny", "decode", "help", "exit"),
)


def _say_written(written: list[str]) -> None:
    say(f"Wrote {', '.join(written)}." if written else "Every file is there already, and none was changed.")


def _copy_shipped(name: str, folder: Path) -> None:
    from mrclab.course.folder import files_in, write_missing
    from mrclab.inputs.schema import shipped_folder

    _say_written(write_missing(folder, files_in(shipped_folder("labs") / name)))


def _opened(number: str, folder: Path) -> "tuple[Lesson, Work]":
    """It says whose the folder is, and which lines of the answers count for nothing."""
    from mrclab.course.answers import ANSWERS, read_sheet
    from mrclab.course.lesson import Work
    from mrclab.course.lessons import find_lesson
    from mrclab.course.tickets import checked_ticket

    sheet = read_sheet(folder, lesson := find_lesson(number))
    try:
        checked_ticket(sheet.student, sheet.ticket)
    except InputError as error:
        raise InputError(f"{folder / ANSWERS}:{sheet.lines['ticket']}: {error}") from None
    say(f"{lesson.heading}, for '{sheet.student}'.")
    for slip in sheet.slips:
        say(f"warning: {slip}", "yellow")
    return lesson, Work(folder, sheet.student, sheet.ticket)


@app.command("list")
def list_labs() -> None:
    """List the labs."""
    from mrclab.course.lessons import MODULES, find_lesson

    lessons = [find_lesson(number) for number in range(1, len(MODULES) + 1)]
    table([">lab", "title", ">minutes"], [[each.number, each.title, each.minutes] for each in lessons])
    say("\nRead the primer first: mrclab lab primer primer\nThen: mrclab lab start 1 lab1 --student YOUR-ID")


@app.command()
def primer(folder: NewFolder) -> None:
    """Write the primer, which teaches what the labs assume."""
    _copy_shipped("primer", folder)
    say(f"Read {folder / 'README.md'}, in an editor that shows Markdown with its pictures.")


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
    ticket: Annotated[str | None, Option(metavar="CODE", help="If your lecturer has given you one.")] = None,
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
    written = folders.start(lesson, folder, student, login, solution, ticket)
    say(f"{lesson.heading}, for '{read_sheet(folder, lesson).student}'.")
    _say_written(written)
    say(f"Next: cd {shlex.quote(str(folder))}, and follow README.md.")


@app.command()
def check(number: Number, folder: Folder = Path(), timeout: Timeout = "60s", checks: Checks = None) -> None:
    """Run your files in the simulator, and say what is wrong. Exits 0 only if everything is right."""
    from mrclab.course.marks import mark_folder, outline

    limit_s, (lesson, _) = limit_of(timeout), _opened(number, folder)
    outline(lesson, checks)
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
def boot(number: Number, folder: Folder = Path()) -> None:
    """Boot the fabric of a lab that hides its faults, and open a prompt."""
    from mrclab.cli.prompt import Prompt
    from mrclab.cli.summary import describe_lab

    lesson, work = _opened(number, folder)
    if lesson.boot is None:
        raise InputError(f"lab {lesson.number} hides no faults. Boot a fabric with `mrclab topo`.")
    with lesson.boot(work) as lab:
        say(f"Ready: {describe_lab(lab)}\nTry `permutation 1MiB` and `health`. `help` lists the rest.")
        prompt = Prompt(lab)
        prompt.handlers = {name: prompt.handlers[name] for name in BLIND_COMMANDS}
        prompt.run()


@app.command()
def submit(
    number: Number,
    folder: Folder = Path(),
    out: Annotated[Path | None, Option(metavar="FILE.zip", help="Default: labN-ID.zip, here.")] = None,
) -> None:
    """Pack your code, figures and written answers into a zip to hand in. Runs are left out."""
    from mrclab.course.gradebook import file_name
    from mrclab.course.submissions import pack
    from mrclab.course.writeup import WRITEUP, prompts_of, read_writeup

    lesson, work = _opened(number, folder)
    written = read_writeup(folder, lesson)
    out = out or Path(f"lab{lesson.number}-{file_name(work.student)}.zip")
    packed, too_large = pack(folder, out)
    if blank := [heading for heading in prompts_of(lesson) if heading not in written]:
        say(
            f"warning: {WRITEUP} has nothing under {', '.join(blank)}. Fill it in, and submit again.",
            "yellow",
        )
    if not work.ticket:
        say("This folder has no ticket. If you were sent one, start again with --ticket, and measure again.")
    for name in too_large:
        say(f"warning: {name} is over 1 MiB, and is left out.", "yellow")
    say(f"Packed {len(packed)} files into {out}. Hand that in: nothing has been sent.")


@app.command()
def example(folder: NewFolder) -> None:
    """For lecturers: write an example of a lab of your own, to change."""
    _copy_shipped("example", folder)
    say(f"Try it: mrclab lab start {shlex.quote(str(folder))} trial")


app.command()(grading.course)
app.command()(grading.grade)
