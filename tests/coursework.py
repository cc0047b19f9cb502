"""Students' folders, for tests."""

import yaml

from mrclab.course.answers import ANSWERS, FORMAT, read_sheet
from mrclab.course.folder import files_of, start
from mrclab.course.lesson import Work
from mrclab.course.lessons import find_lesson
from mrclab.course.marker import _attempt
from mrclab.course.tickets import variant_of
from mrclab.inputs.units import format_rate, format_time

_TYPED = {"rate": format_rate, "time": format_time, "share": "{:.1%}".format, "number": "{:.4g}".format}


def answers_of(lesson, variant, folder=None):
    """Rounded as mrclab prints them."""
    personal = lesson.personal(variant, folder)
    return {q.key: _TYPED.get(q.kind, str)(q.answer(personal)) for q in lesson.questions}


def solve(number, folder):
    """Put in the solution's files, and the right answers."""
    lesson = find_lesson(number)
    sheet = read_sheet(folder, lesson)
    variant = variant_of(sheet.student, sheet.ticket)
    solution = files_of(lesson, sheet.student, True, sheet.ticket)
    for name in (*lesson.starters, *lesson.drawn_files(variant, True)):
        (folder / name).write_bytes(solution[name])
    head = {"format": FORMAT, "lab": lesson.number, "student": sheet.student, "ticket": sheet.ticket}
    (folder / ANSWERS).write_text(yaml.safe_dump(head | answers_of(lesson, variant, folder)))


def problems(number, folder, *edits, solved=True):
    """What the checks of the code say, by title, once each (file, old, new) is applied. Questions are left out."""
    lesson = find_lesson(number)
    start(lesson, folder, "tester", "", solved)
    for name, old, new in edits:
        text = (folder / name).read_text()
        assert old in text, f"{name} no longer has: {old}"
        (folder / name).write_text(text.replace(old, new, 1))
    work = Work(folder, "tester", read_sheet(folder, lesson).ticket)
    verdicts = {check.title: _attempt(lambda c=check: c.function(work), folder) for check in lesson.checks}
    return {title: f"{problem} {hint}" for title, (problem, hint) in verdicts.items() if problem is not None}
