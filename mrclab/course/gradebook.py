"""What grading writes: tables, pages of feedback, the written answers, and Gradescope's results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from mrclab.course.grading import Grade, grade_rows
from mrclab.course.lesson import Lesson
from mrclab.course.marks import outline
from mrclab.course.roster import Course
from mrclab.course.tickets import same_id
from mrclab.course.writeup import OTHER, prompts_of
from mrclab.report.content import Block, Page, Row, Section, Table
from mrclab.report.page import page_bytes
from mrclab.report.spreadsheet import csv_text
from mrclab.report.words import sentence

Counted = Mapping[int, Grade]  # of one student, by lab


def spreadsheet(rows: Sequence[Row]) -> bytes:
    """The mark at the start makes Excel read it as UTF-8."""
    return csv_text(rows).encode("utf-8-sig", errors="replace")


def file_name(student: str) -> str:
    return quote(student, safe="@").replace(".", "%2E", student.startswith("."))


def written_page(lesson: Lesson, grades: Sequence[Grade]) -> bytes:
    """Question by question, which is the fair way to mark them."""
    sections = []
    for heading, prompt in (prompts_of(lesson) | {OTHER: ""}).items():
        rows = [[each.student, each.written[heading]] for each in grades if heading in each.written]
        if rows or prompt:
            count = f"{len(rows):,} of {len(grades):,} submissions have an answer."
            sections.append(Section(heading, [prompt, Table(["Student", "Answer"], rows, count)]))
    return page_bytes(
        Page(
            lesson.heading, "Predictions and written answers. No points are given for them.", [], [], sections
        )
    )


class Gradebook:
    """Of a student's several submissions of one lab, the best counts."""

    def __init__(self, course: Course, extra: Path | None, grades: Sequence[Grade]) -> None:
        self.course, self.grades = course, grades
        self.most = {
            each.number: sum(points for _, points in outline(each, extra)) for each in course.lessons
        }
        ids = {same_id(student): student for student in course.students}
        self.counted: dict[str, dict[int, Grade]] = {student: {} for student in course.students}
        for grade in sorted(grades, key=lambda grade: grade.earned):
            if grade.lesson:
                student = ids.setdefault(same_id(grade.student), grade.student)
                self.counted.setdefault(student, {})[grade.lesson.number] = grade

    def missing(self, lesson: Lesson) -> list[str]:
        return [student for student in self.course.students if lesson.number not in self.counted[student]]

    def totals(self) -> list[Row]:
        """A lab that was not handed in has an empty cell."""
        rows: list[Row] = [
            ["student", "name", *(f"lab {number}" for number in self.most), "total", "out of", "to look at"]
        ]
        for student, own in self.counted.items():
            points = [own[number].earned if number in own else None for number in self.most]
            flags = " | ".join(
                f"lab {number}: {flag}" for number in sorted(own) for flag in own[number].flags
            )
            name = self.course.students.get(student, "")
            rows.append([student, name, *points, sum(filter(None, points)), sum(self.most.values()), flags])
        return rows

    def _lab_feedback(self, lesson: Lesson, grade: Grade | None) -> Iterator[Block]:
        if grade is None:
            yield "Nothing was handed in for this lab, or nothing that could be read."
            return
        yield f"{grade.earned:g} of {self.most[lesson.number]:g} points."
        yield from grade.slips
        rows = [
            [mark.title, f"{mark.earned:g} of {mark.points:g}", mark.advice or "Right."]
            for mark in grade.marks
        ]
        yield Table(["Part", ">Points", "Why"], rows)
        if prompts := prompts_of(lesson):
            rows = [
                [f"{heading}: {text}", grade.written.get(heading, "No answer.")]
                for heading, text in prompts.items()
            ]
            yield Table(["Asked", "You wrote"], rows, "These are not marked by machine.")

    def feedback(self, student: str) -> bytes:
        """It names no other student, and tells of no suspicion."""
        own, name = self.counted[student], self.course.students.get(student, "")
        total = f"{sum(grade.earned for grade in own.values()):g} of {sum(self.most.values()):g} points."
        sections = [
            Section(each.heading, list(self._lab_feedback(each, own.get(each.number))))
            for each in self.course.lessons
        ]
        return page_bytes(
            Page(f"{name} ({student})" if name else student, self.course.name, [], [total], sections)
        )

    def gradescope(self, own: Counted, problems: Sequence[str] = ()) -> bytes:
        tests = [
            {
                "name": f"Lab {number}: {mark.title}",
                "score": mark.earned,
                "max_score": mark.points,
                "status": "passed" if mark.problem is None else "failed",
                "output": mark.advice,
            }
            for number in sorted(own)
            for mark in own[number].marks
        ]
        lines = [*problems, *(slip for grade in own.values() for slip in grade.slips)]
        if absent := [str(number) for number in self.most if number not in own]:
            lines.append(f"Labs with no readable submission here: {', '.join(absent)}")
        data = {
            "score": sum(grade.earned for grade in own.values()),
            "output": "\n".join(map(sentence, lines)),
            "tests": tests,
        }
        return json.dumps(data, indent=1).encode() + b"\n"

    def one_result(self) -> bytes:
        """For Gradescope's autograder, which is given one student's files."""
        problems = [f"{each.source}: {each.flags[0]}" for each in self.grades if not each.lesson]
        students = [own for own in self.counted.values() if own]
        if len(students) > 1:
            return self.gradescope(
                {}, ["these files have the ids of several students. Hand in only your own"]
            )
        return self.gradescope(students[0] if students else {}, problems)

    def files(self) -> dict[str, bytes]:
        flagged = [[each.source, each.student, flag] for each in self.grades for flag in each.flags]
        files = {
            "totals.csv": spreadsheet(self.totals()),
            "to-look-at.csv": spreadsheet([["submission", "student", "what"], *flagged]),
        }
        for lesson in self.course.lessons:
            if own := [each for each in self.grades if each.lesson is lesson]:
                files[f"lab-{lesson.number}.csv"] = spreadsheet(grade_rows(own))
                files[f"lab-{lesson.number}-written.html"] = written_page(lesson, own)
        for student, counted in self.counted.items():
            files[f"students/{file_name(student)}/feedback.html"] = self.feedback(student)
            files[f"students/{file_name(student)}/results.json"] = self.gradescope(counted)
        return files
