"""Finding verbatim copies: of mrclab's solution, and of another student's work."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mrclab.course.entries import read_text_leniently
from mrclab.course.folder import code_of, solved_holes
from mrclab.course.lesson import Lesson
from mrclab.errors import InputError

LEAST_TOKENS = 60  # in one part of a solution. Anything shorter may be written alike by chance
SHORT_TOKENS = 100  # in all that a student writes
LEAST_LETTERS = 80  # of a written answer
WHOLE = "its code is the solution's, comments and spacing aside."
BY_CHANCE = " This lab's gaps are short, so honest work can match."
_COMMENTS = {".p4": r"//[^\n]*|/\*.*?(?:\*/|\Z)", ".py": r'""".*?(?:"""|\Z)|#[^\n]*'}


def _bare(text: str, name: str) -> str:
    """Its tokens, without comments or spacing."""
    code = re.sub(_COMMENTS.get(Path(name).suffix, r"#[^\n]*"), " ", text, flags=re.S)
    return " ".join(re.findall(r"\w+|\S", code))


class Originals:
    """Of one lab: the files that a student must change, as given and as solved."""

    def __init__(self, lesson: Lesson) -> None:
        given, solved = code_of(lesson, False), code_of(lesson, True)
        self._names = [name for name in solved if solved[name] != given.get(name)]
        self._given, self._solved = (
            [_bare(files.get(name, b"").decode(errors="replace"), name) for name in self._names]
            for files in (given, solved)
        )
        holes = (
            _bare(body, name)
            for name, each in lesson.starters.items()
            for body in solved_holes(each, lesson.number)
        )
        self._parts = [hole for hole in holes if hole.count(" ") >= LEAST_TOKENS]
        tokens = sum(text.count(" ") for text in self._solved) - sum(text.count(" ") for text in self._given)
        self.caveat = BY_CHANCE if tokens < SHORT_TOKENS else ""

    def work_in(self, folder: Path) -> str:
        """Empty if the student has changed nothing."""
        try:
            texts = [_bare(read_text_leniently(folder / name), name) for name in self._names]
        except (OSError, InputError):
            return ""
        return "" if texts == self._given else "\n".join(texts)

    def copy_of_ours(self, work: str) -> str | None:
        if work and work == "\n".join(self._solved):
            return WHOLE
        return "part of its code is the solution's." if any(part in work for part in self._parts) else None


def alike(texts: Mapping[int, Iterable[str]]) -> dict[int, set[int]]:
    """By submission: the others that have one of its texts."""
    holders = defaultdict(set)
    for index, own in texts.items():
        for text in filter(None, own):
            holders[text].add(index)
    found: defaultdict[int, set[int]] = defaultdict(set)
    for indexes in holders.values():
        for index in indexes if len(indexes) > 1 else ():
            found[index] |= indexes - {index}
    return found


def long_answers(written: Mapping[str, str]) -> Sequence[str]:
    return [" ".join(text.casefold().split()) for text in written.values() if len(text) >= LEAST_LETTERS]
