"""The process that runs one folder's checks. It writes a line for each: the problem, a hint, and whether it gave up."""

import contextlib
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mrclab.course.answers import judge, read_sheet
from mrclab.course.lesson import Work, Wrong
from mrclab.course.lessons import find_lesson
from mrclab.course.marks import own_checks
from mrclab.errors import MrclabError

MAX_MEMORY_BYTES = 2 << 30
MAX_MESSAGE = 1500


def _place(frames: traceback.StackSummary, folder: Path) -> str | None:
    """The innermost line of the student's own."""
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
    return f"{own[-1].filename}:{own[-1].lineno}" if own else None


def _attempt(step: Callable[[], None], folder: Path) -> tuple[str | None, str]:
    try:
        step()
    except Wrong as wrong:
        return str(wrong), wrong.hint
    except MrclabError as error:
        return str(error), ""
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        if place := _place(frames, folder):
            return f"{place}: {type(error).__name__}: {error}", ""
        if isinstance(error, AssertionError):
            return str(error) or f"this is not so: {frames[-1].line}", ""
        return (
            f"{type(error).__name__}: {error}",
            "mrclab's own code raised this, on something that your code gave it or left.",
        )
    return None, ""


def main(number: int, name: str, limit_s: float, extra: str | None, report: str) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    lesson, folder, main_thread = find_lesson(number), Path(name), threading.get_ident()

    def write(problem: str | None, hint: str, gave_up: bool = False) -> None:
        problem = problem and problem.replace(f"{folder}{os.sep}", "")[:MAX_MESSAGE]
        with Path(report).open("a", encoding="utf-8") as file:
            file.write(json.dumps([problem, hint, gave_up]) + "\n")

    def give_up() -> None:
        place = _place(traceback.extract_stack(sys._current_frames()[main_thread]), folder)
        write(
            f"the code was still running after {limit_s:g} s{f', at {place}' if place else ''}.",
            "Look for a loop that never ends. On a slow machine, raise --timeout.",
            gave_up=True,
        )
        os._exit(0)

    watchdog = threading.Timer(limit_s, give_up)
    watchdog.daemon = True
    watchdog.start()
    sheet = read_sheet(folder, lesson)
    work, personal = Work(folder, sheet.student), lesson.personal(sheet.student)
    steps = [partial(judge, question, sheet, personal) for question in lesson.questions]
    steps += [
        partial(check.function, work)
        for check in (*lesson.checks, *own_checks(Path(extra) if extra else None))
    ]
    for step in steps:
        write(*_attempt(step, folder))
    os._exit(0)  # a thread that the student's code left running must not hold up the marks


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
