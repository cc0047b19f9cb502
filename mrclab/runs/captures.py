"""A capture of one link, from its start to its end."""

from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Self

from mrclab.fabric.graph import Wire
from mrclab.inputs.document import user_path
from mrclab.runs.session import Session


class Capture:
    """Both directions. It runs until `stop`, the end of its `with` block, or the end of the lab."""

    def __init__(
        self, session: Session, link: Wire, path: str | Path | None, run_folder: Path | None
    ) -> None:
        self.link = link
        self.path = user_path(path) if path else _unused_path(link, run_folder)
        self.running = True
        self._engine = session.engine
        self._frames = 0
        with self._engine.lock:
            self._handle = self._engine.taps.start_capture(link, self.path.absolute())

    @property
    def frames(self) -> int:
        """So far. All of them are then in the file."""
        with self._engine.lock:
            return self._engine.taps.captured(self._handle) if self.running else self._frames

    def stop(self) -> None:
        with self._engine.lock:
            if self.running:
                self.running = False
                self._frames = self._engine.taps.stop_capture(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def _unused_path(link: Wire, run_folder: Path | None) -> Path:
    folder = run_folder / "capture" if run_folder else Path()
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{link.node}-{link.peer}{f'-{n}' * (n > 1)}.pcap" for n in count(1))
    return next(path for path in paths if not lexists(path))
