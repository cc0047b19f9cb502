"""The process that runs one folder's checks. It writes a line of JSON for each."""

import contextlib
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from mrclab.course.answers import Sheet, judge, read_sheet
from mrclab.course.borrowed import Watch
from mrclab.course.folder import LESSON_FILE
from mrclab.course.lesson import Lesson, Work, Wrong
from mrclab.course.lessons import find_lesson
from mrclab.course.marks import BORROWED, FAULTY, STUCK, Verdict, own_checks
from mrclab.errors import MrclabError

MAX_MEMORY_BYTES = 2 << 30
MAX_MESSAGE = 1500
TELL = "The fault may be in the marking, and not in your work. Tell your lecturer."


def _place(frames: traceback.StackSummary, folder: Path) -> str | None:
    """The innermost line of the student's own."""
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
    return f"{own[-1].filename}:{own[-1].lineno}" if own else None


def _attempt(
    step: Callable[[], None], folder: Path, lecturers: Collection[str] = ()
) -> tuple[str | None, str]:
    """The problem and a hint. `lecturers` are the files of a lecturer's own checks."""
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
        if theirs := [frame for frame in frames if frame.filename in lecturers]:
            return (
                f"{Path(theirs[-1].filename).name}:{theirs[-1].lineno}: {type(error).__name__}: {error}",
                TELL,
            )
        return (
            f"{type(error).__name__}: {error}",
            "mrclab's own code raised this, on something that your code gave it or left.",
        )
    return None, ""


def _verdicts(
    lesson: Lesson, work: Work, sheet: Sheet, file: Path | None, begin: Callable[[int], None]
) -> Iterator[Verdict]:
    """Questions that run none of the student's code come first, so that a hang cannot cost them."""
    personal = lesson.personal(work.variant, work.folder if sheet.measures_own_code else None)
    watch, passed, extra = Watch(lesson, work.folder), set(), own_checks(file, lesson)
    lecturers = [str(each) for each in (file, lesson.home and lesson.home / LESSON_FILE) if each]

    def attempt(index: int, step: Callable[[], None]) -> Verdict:
        begin(index)
        problem, hint = _attempt(step, work.folder, lecturers)
        return Verdict(index, problem, hint, FAULTY if hint == TELL else "")

    questions = dict(enumerate(lesson.questions))
    later = {index: each for index, each in questions.items() if each.needs and sheet.measures_own_code}
    for index in sorted(questions.keys() - later):
        yield attempt(index, partial(judge, questions[index], sheet, personal))
    for index, check in enumerate((*lesson.checks, *extra), len(questions)):
        watch.take()
        verdict = attempt(index, partial(check.function, work))
        if check in lesson.checks and (ours := watch.take()):
            problem = f"mrclab's own {ours} ran in place of yours, so this earns nothing."
            verdict = Verdict(
                index, problem, "Write it yourself: do not import, include or inherit it.", BORROWED
            )
        passed |= {check} if verdict.problem is None else set()
        yield verdict
    for index, question in later.items():
        if wrong := next((check for check in question.needs if check not in passed), None):
            yield Verdict(
                index, "this figure is measured with your own code.", f"First get this right: {wrong.title}."
            )
        else:
            yield attempt(index, partial(judge, question, sheet, personal))


def main(
    address: str, name: str, ticket: str, own_code: bool, limit_s: float, extra: str | None, report: str
) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    lesson, folder, main_thread, begun = find_lesson(address), Path(name), threading.get_ident(), [0]

    def write(verdict: Verdict) -> None:
        problem = verdict.problem and verdict.problem.replace(f"{folder}{os.sep}", "")[:MAX_MESSAGE]
        with Path(report).open("a", encoding="utf-8") as file:
            file.write(json.dumps(verdict._replace(problem=problem)) + "\n")

    def give_up() -> None:
        place = _place(traceback.extract_stack(sys._current_frames()[main_thread]), folder)
        problem = f"the code was still running after {limit_s:g} s{f', at {place}' if place else ''}."
        write(
            Verdict(
                begun[-1],
                problem,
                "Look for a loop that never ends. On a slow machine, raise --timeout.",
                STUCK,
            )
        )
        os._exit(0)

    watchdog = threading.Timer(limit_s, give_up)
    watchdog.daemon = True
    watchdog.start()
    sheet = replace(read_sheet(folder, lesson), measures_own_code=own_code)
    work = Work(folder, sheet.student, ticket)
    for verdict in _verdicts(lesson, work, sheet, Path(extra) if extra else None, begun.append):
        write(verdict)
    os._exit(0)  # a thread that the student's code left running must not hold up the marks


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
