"""Noticing that mrclab's own solution runs in the student's place."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mrclab.compiler.sources import shipped_source, source_files
from mrclab.course.lesson import Lesson
from mrclab.errors import InputError


class Watch:
    """Making one rewires mrclab's classes for good, so only the marker's process may. They must not be compiled."""

    def __init__(self, lesson: Lesson, folder: Path) -> None:
        self._called: str | None = None
        self._included = _included(lesson, folder)
        for name in (name for starter in lesson.starters.values() for name in starter.ours):
            module, _, dotted = name.partition(":")
            owner, _, function = dotted.rpartition(".")
            try:
                holder = resolve_name(f"{module}:{owner}")
            except (
                ModuleNotFoundError
            ):  # in a checkout, experiments/ is no package, so nobody can import from it
                continue
            setattr(holder, function, self._noting(dotted, getattr(holder, function)))

    def _noting(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def noted(*arguments: Any, **keywords: Any) -> Any:
            self._called = name
            return function(*arguments, **keywords)

        return noted

    def take(self) -> str | None:
        """What of mrclab's has run since the last call."""
        called, self._called = self._called, None
        return called or self._included


def _included(lesson: Lesson, folder: Path) -> str | None:
    """A file with holes, if the student's P4 program takes it from mrclab by an include or a link."""
    root = shipped_source().parent.resolve()
    with_holes = {
        root / name.removeprefix("p4/"): name
        for name, starter in lesson.starters.items()
        if name.startswith("p4/") and starter.holes
    }
    try:
        used = source_files(folder / "p4" / shipped_source().name) if with_holes else []
    except InputError:  # the checks will say so
        return None
    return next((with_holes[file] for file in used if file in with_holes), None)
