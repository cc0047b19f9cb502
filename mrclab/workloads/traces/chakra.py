"""The job that a Chakra execution trace records."""

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path

from mrclab.errors import InputError
from mrclab.inputs.document import user_path
from mrclab.inputs.schema import below
from mrclab.workloads.traces.replay import REMEMBERED_TRACES, Replay
from mrclab.workloads.traces.trace import Trace


class Chakra(Replay):
    """Its readers are imported as they are needed, since every experiment loads this class."""

    file: str  # the prefix of the ranks' files, or one of them. Loading an experiment makes it absolute
    groups: str | None = None  # a file of communicator groups
    control_deps: bool | None = None

    def files(self) -> list[Path]:
        """All that it reads."""
        return [*self._rank_files, *filter(None, [self._groups_file])]

    @cached_property
    def trace(self) -> Trace:
        from mrclab.workloads.traces.chakra_groups import read_groups

        with below("groups"):
            groups = read_groups(self._groups_file) if self._groups_file else {}
        with below("file"):
            versions = tuple((path, _digest(path)) for path in self._rank_files)
            return _read(versions, tuple(groups.items()), self.control_deps is not False)

    @cached_property
    def _rank_files(self) -> list[Path]:
        from mrclab.workloads.traces.chakra_files import rank_files

        return rank_files(Path(self.file))

    @property
    def _groups_file(self) -> Path | None:
        return None if self.groups is None else user_path(self.groups)


def _digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None


@lru_cache(maxsize=REMEMBERED_TRACES)
def _read(
    versions: tuple[tuple[Path, bytes], ...],
    groups: tuple[tuple[str, tuple[int, ...]], ...],
    control_deps: bool,
) -> Trace:
    from mrclab.workloads.traces.chakra_nodes import read_trace

    return read_trace([path for path, _ in versions], dict(groups), control_deps)
