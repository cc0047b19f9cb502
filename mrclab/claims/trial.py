"""Running the sweeps that some claims need, and saving their page."""

import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from mrclab.claims.judging import Claim, Outcome, judge
from mrclab.claims.page import markdown
from mrclab.claims.report import FULL, KIND, QUICK, Report, Scale, path_of
from mrclab.claims.tuning import TUNED, TUNING, chosen_for
from mrclab.errors import InputError
from mrclab.inputs.document import user_path
from mrclab.inputs.schema import shipped_folder
from mrclab.report import page
from mrclab.results.folders import new_folders
from mrclab.sweeps.axes import Over
from mrclab.sweeps.driver import Sweep
from mrclab.sweeps.grid import Grid, plan_grid
from mrclab.sweeps.results import PointResult, SweepResult

PAGE, DATA = "claims.md", "claims.json"


def plan(experiment: str, over: Over = ()) -> Grid:
    """By its full path, so that a file of that name in the current folder is not taken for it."""
    return plan_grid(shipped_folder("experiments") / "claims" / f"{experiment}.yaml", over)


class Trial:
    """Making one checks every experiment, and the folder. Only `run` writes."""

    def __init__(
        self, claims: Sequence[Claim], out: Path, jobs: int | None = None, full: bool = False
    ) -> None:
        self.claims, self.folder, self.jobs = claims, user_path(out), jobs
        self.scales = (QUICK, FULL) if full else (QUICK,)
        self._check_folder()
        self._names = list(dict.fromkeys(name for claim in claims for name in claim.experiments))
        self.sweeps: dict[str, Sweep] = {}  # by path
        for scale in self.scales:
            for name in self._names:
                self._prepare(scale, name)

    def _prepare(self, scale: str, name: str) -> None:
        """Until its settings have been chosen, an experiment is planned with those of its file."""
        tuning = self.sweeps[path_of(scale, TUNING)] if name in TUNED else None
        over = [chosen_for(name, tuning.result())] if tuning and not tuning.missing else []
        path = path_of(scale, name)
        self.sweeps[path] = Sweep(plan(path, over), self.folder / path, self.jobs)

    @property
    def points_left(self) -> int:
        return sum(len(sweep.missing) for sweep in self.sweeps.values())

    @property
    def packets_left(self) -> int:
        return sum(point.variant.packets for sweep in self.sweeps.values() for point in sweep.missing)

    def _run_scale(self, scale: str, on_point: Callable[[PointResult], None] | None) -> Scale:
        evidence: dict[str, SweepResult] = {}
        descriptions = {}
        for name in self._names:
            if name in TUNED and evidence[TUNING].ran:
                self._prepare(scale, name)
            sweep = self.sweeps[path_of(scale, name)]
            evidence[name] = sweep.run(on_point, report=False)
            descriptions[name] = (sweep.grid.description or "").strip()
        return Scale(scale, evidence, descriptions)

    def run(self, on_point: Callable[[PointResult], None] | None = None) -> Report:
        began_s, began_cpu_s = time.monotonic(), _cpu_s()
        scales = [self._run_scale(scale, on_point) for scale in self.scales]
        outcomes = [
            Outcome(claim, {scale.name: judge(claim, scale.evidence) for scale in scales})
            for claim in self.claims
        ]
        report = Report(self.folder, outcomes, scales, time.monotonic() - began_s, _cpu_s() - began_cpu_s)
        # The JSON goes first, since it is what shows the page to be ours.
        self._write(DATA, json.dumps(report.plain(), indent=1) + "\n")
        self._write(PAGE, markdown(report))
        for path in (*self.sweeps, "."):  # a sweep's page gives the verdicts that rest on it
            page.write_report(self.folder / path)
        return report

    def _check_folder(self) -> None:
        try:
            if self.folder.exists() and not self.folder.is_dir():
                raise InputError(f"{self.folder} is a file. Give a folder with --out.")
            found = [path for name in (DATA, PAGE) if (path := self.folder / name).exists()]
        except OSError as error:
            raise self._cannot_write(error) from None
        if found and not _is_ours(self.folder / DATA):
            raise InputError(
                f"{found[0]} exists, and there is no {DATA} from `mrclab claims` to show that it may be replaced. "
                "Choose another folder with --out."
            )

    def _write(self, name: str, text: str) -> None:
        draft = self.folder / f".{name}.draft"
        try:
            new_folders(self.folder)
            draft.write_text(text, encoding="utf-8", newline="")
            draft.replace(self.folder / name)
        except OSError as error:
            raise self._cannot_write(error) from None

    def _cannot_write(self, error: OSError) -> InputError:
        return InputError(f"cannot write to {self.folder}: {error.strerror}. Choose another --out.")


def _is_ours(path: Path) -> bool:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(data, dict) and data.get("kind") == KIND


def _cpu_s() -> float:
    """With that of the workers that have ended."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
