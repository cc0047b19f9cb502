"""The seven labs. Their text is in labs/; what marks them is here."""

from importlib import import_module

from mrclab.course.lesson import Lesson
from mrclab.errors import InputError

MODULES = ("tour", "source_routing", "spraying", "placement", "trimming", "failure", "design")


def find_lesson(number: int | str) -> Lesson:
    numbers = [str(known) for known in range(1, len(MODULES) + 1)]
    if (text := str(number).strip().lstrip("0")) not in numbers:
        raise InputError(
            f"there is no lab '{number}'. They run from 1 to {len(MODULES)}: see `mrclab lab list`."
        )
    lesson: Lesson = import_module(f"{__name__}.{MODULES[int(text) - 1]}").LESSON
    return lesson
