"""Marking one folder, in a process of its own: a student's code may crash, hang, or print without end."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mrclab.acceleration.loader import VARIABLE
from mrclab.course.answers import read_sheet
from mrclab.course.lesson import Check, Lesson
from mrclab.errors import InputError
from mrclab.inputs.plugins import load_module

DEFAULT_LIMIT_S = 60.0
GRACE_S = 3.0  # for the process to say where it is stuck
STUCK, BORROWED, FAULTY = "stuck", "borrowed", "faulty"


class Verdict(NamedTuple):
    """As the marker's process reports it."""

    place: int  # in the outline
    problem: str | None
    hint: str
    alarm: str = ""


@dataclass(frozen=True)
class Mark:
    title: str
    points: float
    problem: str | None  # None if it is right
    hint: str = ""
    alarm: str = ""  # STUCK, BORROWED or FAULTY: a lecturer should hear of it

    @property
    def advice(self) -> str:
        return " ".join(filter(None, [self.problem, self.hint and f"Hint: {self.hint}"]))

    @property
    def earned(self) -> float:
        return self.points if self.problem is None else 0


def own_checks(file: Path | None, lesson: Lesson | None = None) -> list[Check]:
    """A lecturer's: those for this lesson, if one is given."""
    if file is None:
        return []
    checks = [value for value in vars(load_module(file)).values() if isinstance(value, Check)]
    if not checks:
        raise InputError(
            f'{file} has no check. Put @check("What it tests") from mrclab.course before each function.'
        )
    return [check for check in checks if lesson is None or check.lab in (None, lesson.number)]


def outline(lesson: Lesson, extra: Path | None) -> list[tuple[str, float]]:
    """Each title and its points, with the questions first."""
    checks = [*lesson.checks, *own_checks(extra, lesson)]
    return [(q.key, q.points) for q in lesson.questions] + [(check.title, check.points) for check in checks]


def mark_folder(
    lesson: Lesson,
    folder: Path,
    limit_s: float = DEFAULT_LIMIT_S,
    extra: Path | None = None,
    ticket: str | None = None,
    own_code: bool | None = None,
) -> list[Mark]:
    """The last two overrule the folder's answers."""
    sheet = read_sheet(folder, lesson)
    rules = (
        sheet.ticket if ticket is None else ticket,
        sheet.measures_own_code if own_code is None else own_code,
    )
    with tempfile.TemporaryDirectory(prefix="mrclab-", ignore_cleanup_errors=True) as scratch:
        report = Path(scratch) / "marks"
        report.touch()
        job = [
            lesson.address,
            str(folder.resolve()),
            *rules,
            limit_s,
            extra and str(extra.resolve()),
            str(report),
        ]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mrclab.course.marker", json.dumps(job)],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            env={
                **os.environ,
                "OPENBLAS_NUM_THREADS": "1",
                VARIABLE: "off",
            },  # a compiled class cannot be watched
        )
        try:
            cause = f"the code ended the check's process, with status {process.wait(limit_s + GRACE_S)}."
        except subprocess.TimeoutExpired:
            cause = f"the code was still running after {limit_s:g} s."
        finally:
            _end(process)
        lines = report.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
    verdicts = {
        each.place: each for each in (Verdict(*json.loads(line)) for line in lines if line.endswith("]\n"))
    }
    is_explained = any(each.alarm == STUCK for each in verdicts.values())
    unreached = Verdict(-1, "not reached.", "") if is_explained else Verdict(-1, cause, "", STUCK)
    marks = []
    for place, (title, points) in enumerate(outline(lesson, extra)):
        verdict = verdicts.get(place, unreached)
        marks.append(Mark(title, points, verdict.problem, verdict.hint, verdict.alarm))
    return marks


def _end(process: subprocess.Popen[bytes]) -> None:
    """With whatever it has started."""
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
