"""What a lab is made of: starter files, checks of the student's code, and questions about their own fabric."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, chdir
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, Literal

from mrclab.course.tickets import same_id, variant_of
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.inputs.schema import shipped_folder
from mrclab.results.result import Result
from mrclab.runs.lab import Lab
from mrclab.runs.runner import run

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
    ticket: str = ""

    @property
    def variant(self) -> str:
        """What this student's fabrics are drawn from."""
        return variant_of(self.student, self.ticket)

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
    lab: int | None = None  # of a lecturer's own: the one lab that it is for


def check(title: str, points: float = 1, lab: int | None = None) -> Callable[[Callable[[Work], None]], Check]:
    """Makes a check of a function that takes a Work, and raises Wrong or fails an `assert` if it is wrong."""
    return lambda function: Check(title, points, function, lab)


@dataclass
class Personal:
    """The experiments drawn for one student."""

    variant: str
    experiments: Experiments
    folder: Path | None = None  # with the student's code. Without one, they run on mrclab's own
    _results: dict[str, Result] = field(default_factory=dict)

    def run(self, name: str, *overrides: str, out: Path | None = None) -> Result:
        """The overrides are as for `--set`."""
        key = repr((name, overrides, out))
        if key not in self._results:
            with chdir(self.folder or Path()):
                experiment = self.experiments[name]
                self._results[key] = run(experiment, engine="sim", compiler="builtin", set=overrides, out=out)
        return self._results[key]

    @cached_property
    def fabric(self) -> Fabric:
        """Of the first of them."""
        return load_fabric(next(iter(self.experiments.values()))["topology"])


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    kind: Literal["count", "rate", "time", "share", "number", "names", "address"]
    answer: Callable[[Personal], float | str]  # several names go in one string, in any order
    hint: str
    tolerance: float = 0.02  # of a rate, time, share or number, as a share of it. A count is exact
    points: float = 1
    # If it is measured with the student's code: the checks that this must pass first.
    needs: Sequence[Check] = ()
    example: str = ""  # of how to write the answer, if its kind's would mislead


@dataclass(frozen=True)
class Starter:
    """A copy of one of mrclab's own files, with this lab's marked parts taken out."""

    source: str  # like p4/include/usid.p4 or hosts/mrc/responder.py
    holes: Mapping[str, str] = field(
        default_factory=dict
    )  # by the mark's name: the lines that take its place
    tail: str = ""  # goes at the end
    # What the student's code may not call in place of the holes: `module:Class.method`, or `module:function`.
    ours: Sequence[str] = ()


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
    # More files, by name, from the student's variant and whether to give them solved.
    drawn_files: Callable[[str, bool], Mapping[str, str]] = lambda variant, solved: {}
    # By drawn experiment: the keys that make it run the student's code.
    own_code: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    boot: Callable[[Work], AbstractContextManager[Lab]] | None = None  # a fabric whose faults are hidden
    home: Path | None = None  # of a lecturer's own

    @property
    def folder(self) -> Path:
        """Its text, picture and experiments, which the student gets a copy of."""
        return self.home or shipped_folder("labs") / f"{self.number}-{self.slug}"

    @property
    def address(self) -> str:
        """What `find_lesson` takes."""
        return str(self.home or self.number)

    @property
    def heading(self) -> str:
        return f"Lab {self.number}: {self.title}"

    def personal(self, variant: str, folder: Path | None = None) -> Personal:
        experiments = self.draw(seeded(f"lab {self.number}", variant))
        for name, keys in self.own_code.items() if folder else ():
            for key, value in keys.items():
                drawn = experiments[name].get(key)
                experiments[name][key] = drawn | value if isinstance(drawn, dict) else value
        return Personal(variant, experiments, folder)


def seeded(purpose: str, variant: str) -> Random:
    return Random(f"{purpose} {same_id(variant)}")
