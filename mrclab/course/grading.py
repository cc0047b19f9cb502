"""Marking many submissions, and noting what a lecturer should look at."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mrclab.course import copies
from mrclab.course.answers import Sheet, lab_of, read_sheet
from mrclab.course.lesson import Lesson
from mrclab.course.marks import Mark, mark_folder
from mrclab.course.roster import Course
from mrclab.course.submissions import Submission, gathered
from mrclab.course.tickets import SOLUTION, same_id
from mrclab.course.writeup import read_writeup
from mrclab.errors import InputError
from mrclab.report.content import Row

MAX_NAMED = 4


@dataclass
class Grade:
    source: str
    student: str = ""  # empty if it could not be read
    lesson: Lesson | None = None
    marks: list[Mark] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # for the lecturer. They change no mark
    slips: list[str] = field(default_factory=list)  # for the student too
    written: dict[str, str] = field(default_factory=dict)
    work: str = ""  # its code, as copies are compared

    @property
    def earned(self) -> float:
        return sum(mark.earned for mark in self.marks)

    @property
    def folder(self) -> Path:
        return Path(self.source)

    @property
    def notes(self) -> list[str]:
        problems = (f"{mark.title}: {mark.problem}" for mark in self.marks if mark.problem is not None)
        return [" ".join(note.split()) for note in (*self.flags, *self.slips, *problems)]


@dataclass(frozen=True)
class Grader:
    lessons: Sequence[Lesson]
    course: Course | None
    limit_s: float
    extra: Path | None = None  # a lecturer's own checks

    def _lesson_of(self, folder: Path) -> Lesson:
        number = lab_of(folder)
        if not self.course:
            return self.lessons[0]
        if lesson := next((each for each in self.lessons if str(each.number) == number), None):
            return lesson
        raise InputError(f"it is of lab {number or '?'}, which is not in the course.")

    def _ticket(self, sheet: Sheet, grade: Grade) -> str:
        """The one that it is marked with."""
        ticket = (
            self.course.ticket(sheet.student) if self.course else sheet.ticket * (sheet.ticket != SOLUTION)
        )
        if sheet.ticket == SOLUTION:
            grade.flags.append("it was started with --solution.")
        elif sheet.ticket != ticket:
            grade.slips.append(
                "it was not started with this course's ticket, so its figures are of other fabrics."
            )
            grade.flags.append(f"it has {self._whose(sheet.ticket)}, so its figures may be marked wrong.")
        elif not sheet.measures_own_code:
            grade.flags.append(
                "its folder is of format 1, so its figures were measured with mrclab's own code."
            )
        return ticket

    def _whose(self, ticket: str) -> str:
        if self.course and (owner := self.course.owners.get(ticket)):
            return f"the ticket of {owner}"
        return "a ticket that is not of this course" if ticket else "no ticket"

    def _mark(self, submission: Submission) -> Grade:
        source, folder, problem = submission
        if folder is None:
            return Grade(source, flags=[problem])
        try:
            lesson = self._lesson_of(folder)
            sheet = read_sheet(folder, lesson)
            grade = Grade(source, sheet.student, lesson, slips=list(sheet.slips))
            ticket = self._ticket(sheet, grade)
            own_code = sheet.measures_own_code or self.course is not None
            grade.work = self._originals[lesson.number].work_in(folder)
            grade.marks = mark_folder(lesson, folder, self.limit_s, self.extra, ticket, own_code)
        except (InputError, OSError) as error:
            return Grade(source, flags=[str(error).replace(str(folder), source)])
        try:
            grade.written = read_writeup(folder, lesson)
        except (InputError, OSError) as error:
            grade.slips.append(str(error).replace(str(folder), source))
        grade.flags += dict.fromkeys(str(mark.problem) for mark in grade.marks if mark.alarm)
        return grade

    @cached_property
    def _originals(self) -> dict[int, copies.Originals]:
        return {lesson.number: copies.Originals(lesson) for lesson in self.lessons}

    def grade(
        self, submissions: Sequence[Submission], jobs: int, on_graded: Callable[[], None]
    ) -> list[Grade]:
        def one(submission: Submission) -> Grade:
            grade = self._mark(submission)
            on_graded()
            return grade

        pool = ThreadPoolExecutor(jobs)
        try:
            grades = list(pool.map(one, submissions))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        for lesson in self.lessons:
            own = [each for each in grades if each.lesson is lesson]
            _flag_repeats(own)
            _flag_copies(own, self._originals[lesson.number])
        if self.course:
            known = set(map(same_id, self.course.students))
            for each in grades:
                each.flags += ["its id is not on the roster."] * bool(
                    each.student and same_id(each.student) not in known
                )
        return grades


def grade(
    lesson: Lesson,
    folders: Sequence[Path],
    limit_s: float,
    extra: Path | None,
    jobs: int,
    on_graded: Callable[[], None],
) -> list[Grade]:
    """One lab, with no course."""
    with gathered(folders) as submissions:
        return Grader([lesson], None, limit_s, extra).grade(submissions, jobs, on_graded)


def grade_rows(grades: Sequence[Grade]) -> list[Row]:
    """Of one lab."""
    parts = max((each.marks for each in grades), key=len)
    rows: list[Row] = [["folder", "student", "points", "out of", *(part.title for part in parts), "notes"]]
    for each in grades:
        marks = [mark.earned for mark in each.marks] or [0] * len(parts)
        rows.append(
            [
                each.source,
                each.student,
                each.earned,
                sum(part.points for part in parts),
                *marks,
                " | ".join(each.notes),
            ]
        )
    return rows


def _named(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + f" and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED)


def _flag_repeats(grades: Sequence[Grade]) -> None:
    by_student = defaultdict(list)
    for each in grades:
        by_student[same_id(each.student)].append(each)
    for same in by_student.values():
        for each in same if len(same) > 1 else ():
            each.flags.insert(
                0, f"it has the same id as {_named([other.source for other in same if other is not each])}."
            )


def _flag_copies(grades: Sequence[Grade], originals: copies.Originals) -> None:
    codes = {}
    for index, each in enumerate(grades):
        if copy := originals.copy_of_ours(each.work):
            each.flags.append(copy + originals.caveat)
        if copy != copies.WHOLE:
            codes[index] = [each.work]
    answers = dict(enumerate(copies.long_answers(each.written) for each in grades))
    for what, texts, caveat in (("its code", codes, originals.caveat), ("a written answer", answers, "")):
        for index, others in copies.alike(texts).items():
            student = same_id(grades[index].student)
            names = sorted({grades[at].student for at in others if same_id(grades[at].student) != student})
            if names:
                grades[index].flags.append(f"{what} is that of {_named(names)}.{caveat}")
