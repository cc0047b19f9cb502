"""A sweep's folder. A point appears in it by one rename, so that whenever the sweep dies, what is there is whole."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, ValidationError

from mrclab.errors import InputError, MrclabError
from mrclab.results.folders import new_folders
from mrclab.results.result import Result
from mrclab.sweeps.axes import Label
from mrclab.sweeps.grid import Grid, Point
from mrclab.sweeps.results import PointResult, Status, SweepResult
from mrclab.sweeps.tables import points_csv, sweep_csv

MANIFEST = "sweep.json"
LOCK = ".sweep.lock"
DRAFT = ".sweep.draft"
ERROR = "error.txt"


class PointEntry(BaseModel):
    values: dict[str, Label]
    seed: int
    status: Status
    cause: str | None
    folder: str | None


class Manifest(BaseModel):
    format: Literal[1]
    kind: Literal["mrclab sweep"]
    name: str
    description: str | None
    base: dict[str, Any]
    sources: dict[str, str]
    axes: dict[str, list[Label]]
    metrics: list[str]
    points: list[PointEntry]


class SweepFolder:
    def __init__(self, path: Path, grid: Grid) -> None:
        """Writes nothing. Refuses a folder that is not this sweep's."""
        self.path, self.grid = path, grid
        self.scratch = path.resolve() / ".running"
        self._look()

    def _look(self) -> None:
        self._sources = dict(self.grid.sources)
        self._folders = {path.name.rpartition("-")[2]: path for path in self.path.glob("points/*")}
        if (manifest := self._manifest()) is None:
            return
        if not any((folder / "result.json").exists() for folder in self._folders.values()):
            return  # there is nothing to mix with, as when a plug-in's first draft raised
        changes = [name for name, now in self._sources.items() if manifest.sources.get(name, now) != now]
        changes += [f"the experiment's {key}" for key in _differences(manifest.base, self.grid.base)]
        if changes:
            raise InputError(
                f"{self.path} holds results from before a change to {', '.join(changes[:5])}, and new ones "
                "would not be comparable. Give a new folder with --out, remove this one, or undo the change."
            )
        self._sources = manifest.sources | self._sources

    def _manifest(self) -> Manifest | None:
        path = self.path
        if not path.exists() or (path.is_dir() and {p.name for p in path.iterdir()} <= {LOCK, DRAFT}):
            return None
        try:
            return Manifest.model_validate_json((path / MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"{path} exists, and has no {MANIFEST} of format 1 to show that it is a sweep's folder. "
                "Choose another with --out."
            ) from None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            new_folders(self.path)
            lock = (self.path / LOCK).open("ab")
        except OSError as error:
            raise InputError(
                f"cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from None
        with lock:
            if not _lock(lock):
                raise MrclabError(f"another sweep is running in {self.path}. Wait, or choose another --out.")
            self._look()
            shutil.rmtree(self.scratch, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def read(self, point: Point) -> PointResult:
        """A point that left no result is pending, so that it is tried again."""
        if folder := self._folders.get(point.key):
            try:
                return PointResult.of(point, Result.load(folder), folder)
            except InputError:
                pass
        return PointResult(point.variant.values, point.seed, "pending")

    def keep(self, point: Point, cause: str | None) -> PointResult:
        """Move a point that has ended out of `scratch`."""
        draft, folder = self.scratch / point.name, self.path / "points" / point.name
        if cause is not None:
            (draft / "result.json").unlink(missing_ok=True)
            (draft / ERROR).write_text(cause + "\n", encoding="utf-8")
        if earlier := self._folders.get(point.key):
            shutil.rmtree(earlier)
        folder.parent.mkdir(exist_ok=True)
        self._folders[point.key] = draft.rename(folder)
        if cause is not None:
            return PointResult(point.variant.values, point.seed, "error", cause, folder)
        return PointResult.of(point, Result.load(folder), folder)

    def save(self, sweep: SweepResult) -> None:
        grid = self.grid
        manifest = Manifest(
            format=1,
            kind="mrclab sweep",
            name=grid.name,
            description=grid.description,
            base=grid.base,
            sources=self._sources,
            axes=grid.axes,
            metrics=sweep.metrics,
            points=[
                PointEntry(
                    values=point.values,
                    seed=point.seed,
                    status=point.status,
                    cause=point.cause,
                    folder=point.folder and f"points/{point.folder.name}",
                )
                for point in sweep.points
            ],
        )
        self._write(MANIFEST, json.dumps(manifest.model_dump(mode="json"), indent=1) + "\n")
        self._write("sweep.csv", sweep_csv(sweep))
        self._write("points.csv", points_csv(sweep))

    def _write(self, name: str, text: str) -> None:
        (self.path / DRAFT).write_text(text, encoding="utf-8", newline="")
        (self.path / DRAFT).replace(self.path / name)


def _differences(old: Any, new: Any, *key: str) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for step in old | new:
            yield from _differences(old.get(step), new.get(step), *key, str(step))
    elif old != new:
        yield ".".join(key)


def _lock(file: IO[bytes]) -> bool:
    """The system releases it however the process ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
