"""Running a sweep, from its points to its folder."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from mrclab.engines.traits import TRAITS
from mrclab.errors import InputError
from mrclab.inputs.document import user_path
from mrclab.machine import cores
from mrclab.report import page
from mrclab.runs.room import require_room, shortage
from mrclab.spec.experiment import ExperimentSource, Overrides
from mrclab.sweeps.axes import Over
from mrclab.sweeps.cluster import connect, run_on_cluster
from mrclab.sweeps.folder import SweepFolder
from mrclab.sweeps.grid import Grid, Point, plan_grid
from mrclab.sweeps.local import run_locally
from mrclab.sweeps.results import PointResult, SweepResult, VariantResult


class Sweep:
    """Making one checks the options and reads what the folder holds. Only `run` writes."""

    def __init__(
        self, grid: Grid, out: Path, jobs: int | None = None, dask: str | None = None, force: bool = False
    ) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"--jobs {jobs}: it must be 1 or more.")
        if dask is not None and not dask.strip():
            raise InputError("--dask: give the scheduler's address, like tcp://HOST:8786.")
        if any(TRAITS[engine].real_time for engine in grid.engines if engine in TRAITS):
            if dask:
                raise InputError(
                    "a Dask cluster runs only the simulator. Use --engine sim, or leave out --dask."
                )
            jobs = 1  # in real time, two fabrics would take each other's cores
        patterns = {entry["pattern"] for variant in grid.variants for entry in variant.experiment["traffic"]}
        for pattern, what in (("program", "programs"), ("chakra", "Chakra traces")):
            if dask and pattern in patterns:
                raise InputError(
                    f"a Dask cluster cannot run {what}: its workers lack your folder. Leave out --dask."
                )
        self.grid, self.dask, self.force = grid, dask, force
        self.jobs = jobs if dask else jobs or cores()
        self.folder = SweepFolder(user_path(out), grid)
        self._results = {point.key: self.folder.read(point) for point in grid.points}
        self._ran = 0
        while not (jobs or dask or force) and (self.jobs or 1) > 1 and shortage(*self.need):
            self.jobs = (self.jobs or 1) - 1

    @property
    def need(self) -> tuple[float, str, int]:
        """The memory and engine of the largest point that is left, and how many may run at once."""
        missing = self.missing
        memory_bytes, engine = max(
            ((point.variant.cost.memory_bytes, point.variant.experiment["engine"]) for point in missing),
            default=(0.0, "sim"),
        )
        return memory_bytes, engine, min(self.jobs or 1, len(missing))

    @property
    def missing(self) -> list[Point]:
        return [point for point in self.grid.points if self._results[point.key].status == "pending"]

    def result(self) -> SweepResult:
        variants = []
        for _, group in groupby(self.grid.points, lambda point: id(point.variant)):
            points = [self._results[point.key] for point in group]
            variants.append(VariantResult(points[0].values, points))
        return SweepResult(self.grid.name, self.folder.path, variants, self._ran)

    def run(self, on_point: Callable[[PointResult], None] | None = None, report: bool = True) -> SweepResult:
        """However this ends, the tables hold every point that finished."""
        folder, name = self.folder, self.grid.name
        if not (self.force or self.dask):
            require_room(*self.need)
        with ExitStack() as stack:
            client = stack.enter_context(connect(self.dask)) if self.dask and self.missing else None
            stack.enter_context(folder.claimed())
            self._results |= {point.key: folder.read(point) for point in self.missing}
            folder.save(self.result())
            folder.scratch.mkdir(exist_ok=True)
            stack.callback(lambda: folder.save(self.result()))
            # Seed by seed, so that an interrupted sweep already compares every variant.
            points = sorted(self.missing, key=lambda point: point.seed)
            if client is not None:
                outcomes = run_on_cluster(client, name, points, folder.scratch, self.jobs)
            else:
                outcomes = run_locally(name, points, folder.scratch, self.jobs or 1)
            for point, cause in stack.enter_context(closing(outcomes)):
                self._results[point.key] = folder.keep(point, cause)
                self._ran += 1
                if on_point:
                    on_point(self._results[point.key])
        if report:
            page.write_report(folder.path)
        return self.result()


def _without_folders(variants: Iterable[VariantResult]) -> list[VariantResult]:
    return [replace(v, points=[replace(point, folder=None) for point in v.points]) for v in variants]


def sweep(
    experiment: ExperimentSource,
    *,
    over: Over = (),
    set: Overrides = (),
    engine: str | None = None,
    switch: str | None = None,
    p4: str | Path | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    on_point: Callable[[PointResult], None] | None = None,
    force: bool = False,
) -> SweepResult:
    """Run an experiment over its `sweep:` and `over`. The arguments are `mrclab sweep`'s.

    Nothing is kept on disk, or resumed, unless `out` names a folder. A point that fails raises nothing:
    see `.passed` and `.points`.
    """
    grid = plan_grid(experiment, over, set, engine, switch, p4)
    if out is not None:
        return Sweep(grid, Path(out), jobs, dask, force).run(on_point)
    with tempfile.TemporaryDirectory(prefix="mrclab-") as scratch:
        result = Sweep(grid, Path(scratch), jobs, dask, force).run(on_point, report=False)
    return replace(result, folder=None, variants=_without_folders(result.variants))
