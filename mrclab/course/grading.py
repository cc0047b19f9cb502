"""Marking many folders into one table."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mrclab.course.answers import ANSWERS, read_sheet
from mrclab.course.lesson import Lesson
from mrclab.course.marks import Mark, mark_folder, outline
from mrclab.errors import InputError


@dataclass
class Grade:
    folder: Path
    student: str
    marks: list[Mark]
    notes: list[str]

    @property
    def earned(self) -> float:
        return sum(mark.earned for mark in self.marks)


def _inner(folder: Path) -> Path:
    """An unpacked archive often has the work a level or two down."""
    found = [file for pattern in (ANSWERS, f"*/{ANSWERS}", f"*/*/{ANSWERS}") for file in folder.glob(pattern)]
    return found[0].parent if len(found) == 1 else folder


def grade(
    lesson: Lesson,
    folders: Sequence[Path],
    limit_s: float,
    extra: Path | None,
    jobs: int,
    on_graded: Callable[[], None],
) -> list[Grade]:
    titles = outline(lesson, extra)

    def one(folder: Path) -> Grade:
        try:
            student = read_sheet(inner := _inner(folder), lesson).student
            marks = mark_folder(lesson, inner, limit_s, extra)
        except (InputError, OSError) as error:
            return Grade(folder, "", [Mark(*title, "not reached.") for title in titles], [str(error)])
        finally:
            on_graded()
        return Grade(
            folder, student, marks, [f"{m.title}: {m.problem}" for m in marks if m.problem is not None]
        )

    pool = ThreadPoolExecutor(jobs)
    try:
        grades = list(pool.map(one, folders))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    uses = Counter(each.student.casefold() for each in grades if each.student)
    for each in grades:
        if uses[each.student.casefold()] > 1:
            each.notes.insert(0, "Another folder has the same id.")
    return grades


def grade_rows(grades: Sequence[Grade]) -> list[list[object]]:
    marks = grades[0].marks
    total = sum(mark.points for mark in marks)
    rows: list[list[object]] = [
        ["folder", "student", "points", "out of", *(mark.title for mark in marks), "notes"]
    ]
    for each in grades:
        notes = " | ".join(" ".join(note.split()) for note in each.notes)
        rows.append(
            [str(each.folder), each.student, each.earned, total, *(m.earned for m in each.marks), notes]
        )
    return rows
