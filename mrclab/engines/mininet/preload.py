"""Giving the programs on a host the verbs device mrc0. Its library is built when one is first started."""

import mmap
import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mrclab.cache import cache_folder, is_another_users
from mrclab.hosts.programs.c.build import BuildError, verbs_library, verbs_library_hash

_SEPARATORS = re.compile(r"[\s:$]")  # which LD_PRELOAD has no way to quote
_SEARCHED_BYTES = 1 << 24  # an executable names its libraries near its start


class Preload(NamedTuple):
    environment: dict[str, str]
    trouble: str | None = None  # why there is no library, and the fix


@cache
def preload() -> Preload:
    try:
        library = _library()
    except (BuildError, OSError) as error:
        return Preload({}, f"the device mrc0 could not be built: {error}")
    return Preload(
        {
            "LD_PRELOAD": _before(str(library), "LD_PRELOAD"),
            # Or a program built with AddressSanitizer would refuse to start after another library.
            "ASAN_OPTIONS": _before("verify_asan_link_order=0", "ASAN_OPTIONS"),
        }
    )


def _before(item: str, variable: str) -> str:
    return ":".join(filter(None, [item, os.environ.get(variable)]))


def _library() -> Path:
    path = cache_folder() / f"verbs-{verbs_library_hash()}.so"
    if _can_preload(path):
        return path
    content = verbs_library()
    with suppress(OSError):  # a read-only home must not stop a run
        if not is_another_users(path.parent):
            _store(content, path)
    return path if _can_preload(path) else _without_a_name(content)


def _can_preload(path: Path) -> bool:
    return (
        os.access(path, os.R_OK)
        and not _SEPARATORS.search(str(path))
        and not os.statvfs(path).f_flag & os.ST_NOEXEC
    )


def _store(content: bytes, path: Path) -> None:
    """Whole or not at all. Processes of different labs can have the same number, so the spare name is random."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    partial.write_bytes(content)
    partial.replace(path)


def _without_a_name(content: bytes) -> Path:
    """A file that goes when this process does."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        path = Path(f"/proc/{os.getpid()}/fd/{os.dup(file.fileno())}")
    if not _can_preload(path):
        raise BuildError(
            f"no library can be loaded from {cache_folder()}. Set XDG_CACHE_HOME to another folder."
        )
    return path


def uses_verbs(command: str, folder: Path) -> bool:
    """Whether any word of a command, run in that folder, is an executable that itself links libibverbs."""
    words = re.findall(r"[^\s;&|()<>'\"]+", command)
    found = (shutil.which(folder / os.path.expanduser(word) if "/" in word else word) for word in words)  # noqa: PTH111
    return any(_links_verbs(Path(program)) for program in found if program)


def _links_verbs(program: Path) -> bool:
    if not program.is_file():
        return False
    try:
        with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content[:4] == b"\x7fELF" and content.find(b"\0libibverbs.so.1\0", 0, _SEARCHED_BYTES) >= 0
    except (OSError, ValueError):  # it cannot be read, or is empty
        return False
