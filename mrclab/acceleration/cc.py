"""The system's C compiler: $CC, or cc."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from mrclab.acceleration.sources import C_OPTIONS
from mrclab.cache import is_another_users
from mrclab.errors import MrclabError

INSTALL = "sudo apt install --no-install-recommends gcc libc6-dev python3-dev"
TIMEOUT_S = 900
MOST_LINES_SHOWN = 20


def compiler() -> list[str]:
    return os.environ.get("CC", "").split() or ["cc"]


def what_is_missing() -> str | None:
    if sys.platform == "win32":
        return "it needs GCC or Clang, on Linux or macOS"
    if sys.maxsize < 2**32:
        return "it needs a 64-bit Python"
    if not shutil.which(compiler()[0]):
        return f"there is no C compiler '{compiler()[0]}'. Run: {INSTALL}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return f"Python's header files are missing. Run: {INSTALL}"
    return None


def link(source: Path, library: Path, options: Sequence[str] = ()) -> None:
    """The library appears whole or not at all, so that several runs can share the cache."""
    if is_another_users(library.parent):
        raise MrclabError(f"{library.parent} is another user's. Build without sudo, or set XDG_CACHE_HOME.")
    draft = library.with_name(f".{library.name}.{os.getpid()}")
    shared = ["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]
    includes = [f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude")]
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        run([*compiler(), *shared, "-fPIC", *C_OPTIONS, *includes, *options, "-o", str(draft), str(source)])
        draft.replace(library)
    except OSError as error:
        raise MrclabError(
            f"cannot write to {library.parent}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def run(command: Sequence[str], name: str = "") -> None:
    name = name or command[0]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except OSError as error:
        raise MrclabError(f"{name} cannot be started: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise MrclabError(f"{name} did not finish in {TIMEOUT_S} s.") from None
    if done.returncode:
        said = "\n  ".join(done.stdout.strip().splitlines()[:MOST_LINES_SHOWN])
        raise MrclabError(f"{name} failed:\n  {said}")
