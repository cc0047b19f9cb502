"""The labs. Their text is in labs/; what marks them is here."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from mrclab.course.folder import LESSON_FILE
from mrclab.course.lesson import Lesson
from mrclab.errors import InputError
from mrclab.inputs.document import user_path
from mrclab.inputs.plugins import load_object

MODULES = (
    "tour",
    "source_routing",
    "spraying",
    "placement",
    "trimming",
    "failure",
    "design",
    "congestion",
    "training",
    "diagnosis",
)


def _lecturers(folder: Path) -> Lesson:
    file = folder / LESSON_FILE
    if not isinstance(lesson := load_object(f"{file}:LESSON"), Lesson):
        raise InputError(f"{file}: LESSON must be a mrclab.course.Lesson.")
    if not isinstance(lesson.number, int) or lesson.number <= len(MODULES):
        raise InputError(f"{file}: 1 to {len(MODULES)} are mrclab's own labs. Give yours a higher number.")
    if not (folder / "README.md").is_file():
        raise InputError(f"{folder} has no README.md. Write the lab's text there.")
    return replace(lesson, home=folder)


def find_lesson(number: int | str) -> Lesson:
    """By its number, or by the folder of a lecturer's own."""
    numbers = [str(known) for known in range(1, len(MODULES) + 1)]
    if (text := str(number).strip().lstrip("0")) in numbers:
        lesson: Lesson = import_module(f"{__name__}.{MODULES[int(text) - 1]}").LESSON
        return lesson
    if ((folder := user_path(str(number))) / LESSON_FILE).is_file():
        return _lecturers(folder.resolve())
    raise InputError(
        f"there is no lab '{number}'. They run from 1 to {len(MODULES)}: see `mrclab lab list`. "
        f"For a lecturer's own, give the folder that has its {LESSON_FILE}."
    )
