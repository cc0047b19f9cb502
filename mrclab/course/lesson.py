"""What a lab is made of: starter files, checks of the student's code, and questions about their own fabric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, Literal

from mrclab.fabric.graph import Fabric
from mrclab.inputs.schema import shipped_folder
from mrclab.results.result import Result
from mrclab.runs.runner import Plan, run
from mrclab.spec.experiment import experiment_document

Experiments = dict[str, dict[str, Any]]  # by file name


class Wrong(Exception):
    """What a check raises: what it saw, in the protocol's terms, and where to look."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


@dataclass(frozen=True)
class Work:
    """One student's folder, as a check sees it."""

    folder: Path
    student: str

    def run(self, experiment: str | Mapping[str, Any], **options: Any) -> Result:
        """`mrclab.run` in the simulator. Name the student's files by `work.folder / ...`, or `work.plugin(...)`."""
        return run(experiment, engine="sim", compiler="builtin", **options)

    def plugin(self, name: str) -> str:
        """`file.py:Class`, in this folder."""
        return str(self.folder / name)


@dataclass(frozen=True)
class Check:
    title: str
    points: float
    function: Callable[[Work], None]


def check(title: str, points: float = 1) -> Callable[[Callable[[Work], None]], Check]:
    """Makes a check of a function that takes a Work, and raises Wrong or fails an `assert` if it is wrong."""
    return lambda function: Check(title, points, function)


@dataclass
class Personal:
    """The experiments drawn from one student's id. They run on mrclab's own code, never on the student's."""

    student: str
    experiments: Experiments
    _results: dict[str, Result] = field(default_factory=dict)

    def run(self, name: str, *overrides: str) -> Result:
        """The overrides are as for `--set`."""
        key = repr((name, overrides))
        if key not in self._results:
            self._results[key] = run(self.experiments[name], engine="sim", compiler="builtin", set=overrides)
        return self._results[key]

    @cached_property
    def fabric(self) -> Fabric:
        """Of the first of them."""
        return Plan.from_document(experiment_document(next(iter(self.experiments.values())))).fabric


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    kind: Literal["count", "rate", "time", "share", "number", "names", "address"]
    answer: Callable[[Personal], float | str]  # several names go in one string, in any order
    hint: str
    tolerance: float = 0.02  # of a rate, time, share or number, as a share of it. A count is exact
    points: float = 1


@dataclass(frozen=True)
class Starter:
    """A copy of one of mrclab's own files, with this lab's marked parts taken out."""

    source: str  # like p4/include/usid.p4 or hosts/mrc/responder.py
    holes: Mapping[str, str] = field(
        default_factory=dict
    )  # by the mark's name: the lines that take its place
    tail: str = ""  # goes at the end


@dataclass(frozen=True)
class Lesson:
    number: int
    slug: str
    title: str
    minutes: int
    draw: Callable[[Random], Experiments]
    questions: Sequence[Question]
    starters: Mapping[str, Starter] = field(default_factory=dict)  # by their place in the student's folder
    checks: Sequence[Check] = ()
    # More files, by name, from the student's id and whether to give them solved.
    drawn_files: Callable[[str, bool], Mapping[str, str]] = lambda student, solved: {}

    @property
    def folder(self) -> Path:
        """Its text, picture and experiments, which the student gets a copy of."""
        return shipped_folder("labs") / f"{self.number}-{self.slug}"

    def personal(self, student: str) -> Personal:
        return Personal(student, self.draw(seeded(f"lab {self.number}", student)))


def seeded(purpose: str, student: str) -> Random:
    return Random(f"{purpose} {student.strip().casefold()}")
