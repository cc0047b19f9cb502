"""The event log: one JSON object per line, from which every figure of a run is computed."""

import contextlib
import json
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mrclab.errors import InputError, MrclabError
from mrclab.results.events import Event
from mrclab.results.folders import new_folders, remedy
from mrclab.results.reader import LOG
from mrclab.results.reader import parse_events as parse_events

FLUSH_S = 0.5  # of real time: a run that is killed loses no more of its log than this

_encode = json.JSONEncoder(separators=(",", ":")).encode


class EventLog:
    def __init__(self, folder: Path | None) -> None:
        self.place = folder or Path(tempfile.gettempdir())
        self._file: IO[str] = (
            (folder / LOG).open("x+", encoding="utf-8", newline="\n")
            if folder
            else tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        )
        self._lock = threading.RLock()
        self._unflushed = False
        self._closed = threading.Event()
        if folder:
            threading.Thread(target=self._keep_flushing, name="mrclab-log", daemon=True).start()

    def _keep_flushing(self) -> None:
        while not self._closed.wait(FLUSH_S):
            # The run itself reports a full disk, when it next writes or reads.
            with self._lock, contextlib.suppress(MrclabError, MemoryError):
                if self._unflushed and not self._closed.is_set():
                    self.flush()

    def write(self, event: Event) -> None:
        line = _encode({"t": round(event.t, 12), "event": event.kind, **event.data}) + "\n"
        try:
            with self._lock:
                self._unflushed = True
                self._file.write(line)
        except OSError as error:
            raise cannot_write(self.place, error) from None

    def flush(self) -> None:
        try:
            with self._lock:
                self._file.flush()
                self._unflushed = False
        except OSError as error:
            raise cannot_write(self.place, error) from None

    def read(self) -> Iterator[Event]:
        self.flush()
        self._file.seek(0)
        try:
            yield from parse_events(iter(self._file.readline, ""))
        finally:
            self._file.seek(0, 2)

    def close(self) -> None:
        self._closed.set()
        with self._lock, contextlib.suppress(OSError):  # a full disk has been reported already
            self._file.close()


def cannot_write(folder: Path, error: OSError) -> MrclabError:
    return MrclabError(f"cannot write to {folder}: {error.strerror}. {remedy(error)}")


def make_folder(folder: Path) -> Path:
    """A run never writes over anything."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{folder} already exists and is not an empty folder. Choose another, or remove it."
            )
        new_folders(folder)
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}. Choose another with --out.") from None
    return folder
