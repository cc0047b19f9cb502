"""How much memory this machine has left for a run, and what happens when that is too little."""

import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mrclab.engines.traits import TRAITS
from mrclab.errors import MrclabError
from mrclab.inputs.units import format_size
from mrclab.runs.notices import SMALLER

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
UNTOUCHED_BYTES = 150e6  # address space that threads and libraries will map, but never fill
RESERVE_BYTES = 2**24


class Room(NamedTuple):
    bytes: float  # that a run may use, counting what this process already has
    reason: str
    is_shared: bool  # or else each process has that much


def rooms() -> Iterator[Room]:
    import psutil  # only here, so that a prompt starts without it

    process = psutil.Process()
    own = process.memory_info()
    yield Room(psutil.virtual_memory().available + own.rss, "this machine has {} free", True)
    if sys.platform == "linux":
        for free_bytes in _free_in_cgroups():
            yield Room(free_bytes + own.rss, "its container or cgroup has {} free", True)
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield Room(max(limit - own.vms - UNTOUCHED_BYTES, 0) + own.rss, "`ulimit -v` leaves {}", False)


def _free_in_cgroups() -> Iterator[int]:
    """For this process's group and each above it that has a limit. Cached files count as free."""
    lines = []
    with suppress(OSError):
        lines = OWN_CGROUPS.read_text().splitlines()
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, limit, used, cached = CGROUPS, "max", "current", "inactive_file"
        elif "memory" in controllers.split(","):  # version 1
            root, limit, used = CGROUPS / "memory", "limit_in_bytes", "usage_in_bytes"
            cached = "total_inactive_file"
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (root / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # it is hidden from us, or its limit is `max`
                most, now = (int((folder / f"memory.{key}").read_text()) for key in (limit, used))
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(most - now + int(stat.get(cached, 0)), 0)


def shortage(memory_bytes: float, engine: str, runs: int = 1) -> str | None:
    """Why that many runs at once, each of that size, will not fit; or None if they will."""
    for room in sorted(rooms()):
        if not room.is_shared and engine in TRAITS and not TRAITS[engine].one_process:
            continue  # the limit is on each process alone
        together = runs if room.is_shared else 1
        if together * memory_bytes > room.bytes:
            who = f"{runs} runs at once need" if together > 1 else "this run needs"
            left = room.reason.format(format_size(room.bytes))
            return f"{who} about {format_size(together * memory_bytes)} of memory, and {left}."
    return None


def require_room(memory_bytes: float, engine: str, runs: int = 1) -> None:
    if problem := shortage(memory_bytes, engine, runs):
        fix = SMALLER if shortage(memory_bytes, engine) else "Lower --jobs"
        raise MrclabError(f"{problem} {fix}, or insist with --force (in Python, force=True).")


@contextmanager
def with_reserve() -> Iterator[None]:
    """Hold a little memory back, so that if the rest runs out there is enough to tidy up and say so."""
    with mmap.mmap(-1, RESERVE_BYTES):
        yield
