"""writeup.md: a student's predictions and written answers, which people mark."""

import re
import textwrap
from pathlib import Path

from mrclab.course.entries import read_text_leniently
from mrclab.course.lesson import Lesson

WRITEUP = "writeup.md"
OTHER = "Under no heading"
_SECTIONS = {"Predict": "Prediction", "Questions": "Question"}
_HEADING = re.compile(r"^#+ *((?:prediction|question) +\d+)\W*?$", re.I | re.M)


def prompts_of(lesson: Lesson) -> dict[str, str]:
    """The numbered items of its text's two sections, by a heading like `Question 2`."""
    text, prompts = read_text_leniently(lesson.folder / "README.md"), {}
    for section, word in _SECTIONS.items():
        for body in re.findall(rf"^## {section}\s*$(.*?)(?=^## |\Z)", text, re.M | re.S):
            for number, item in re.findall(r"^(\d+)\. (.*(?:\n +\S.*)*)", body, re.M):
                prompts[f"{word} {number}"] = " ".join(item.split())
    return prompts


def blank_writeup(lesson: Lesson) -> str:
    parts = [
        f"# {lesson.heading}",
        "> Write each answer below its question. Make the predictions before you run anything.",
    ]
    for heading, prompt in prompts_of(lesson).items():
        parts += [
            f"## {heading}",
            textwrap.fill(prompt, 110, initial_indent="> ", subsequent_indent="> ") + "\n",
        ]
    return "\n\n".join(parts) + "\n"


def read_writeup(folder: Path, lesson: Lesson) -> dict[str, str]:
    """What the student has added to the blank, by heading. Those with nothing are left out."""
    if not (folder / WRITEUP).is_file():
        return {}
    given, prompts = set(blank_writeup(lesson).splitlines()), prompts_of(lesson)
    first, *rest = _HEADING.split(read_text_leniently(folder / WRITEUP).replace("\r", ""))
    written: dict[str, list[str]] = {}
    for heading, body in zip([OTHER, *rest[::2]], [first, *rest[1::2]], strict=True):
        heading = " ".join(heading.split()).capitalize()
        if own := "\n".join(
            line for line in body.splitlines() if not line or line.rstrip() not in given
        ).strip():
            written.setdefault(heading if heading in prompts else OTHER, []).append(own)
    return {heading: "\n".join(texts) for heading, texts in written.items()}
