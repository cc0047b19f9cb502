"""Compiling the two libraries with the system's compiler: $CC, or cc."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mrclab.errors import MrclabError
from mrclab.hosts.programs.c.header import protocol_header

SOURCES = Path(__file__).parent
INSTALL = "sudo apt install --no-install-recommends gcc libc6-dev libibverbs-dev"
TIMEOUT_S = 120
_OPTIONS = ["-std=gnu11", "-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-shared", "-fPIC", "-pthread"]


class BuildError(MrclabError):
    """The message says what to install, or what the compiler said."""


def verbs_library() -> bytes:
    """The device mrc0. It is preloaded into every program on a host, so it links nothing but libc."""
    return _compile([str(source) for source in sorted(SOURCES.glob("verbs/*.c"))])


def verbs_library_hash() -> str:
    sources = [source.read_text(encoding="utf-8") for source in sorted(SOURCES.glob("verbs/*.[ch]"))]
    parts = [*sources, protocol_header(), *_OPTIONS, platform.machine(), *platform.libc_ver()]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def ocp_library(headers: Path) -> bytes:
    """lib_mrc.so, for the mrc.h in that folder."""
    return _compile([f"-I{headers.absolute()}", str(SOURCES / "lib_mrc.c"), "-libverbs"])


def what_is_missing() -> str | None:
    """Of the compiler and the headers."""
    compiler = _compiler()
    if not shutil.which(compiler[0]):
        return f"there is no C compiler '{compiler[0]}'"
    for header in ("stdio.h", "infiniband/verbs.h"):
        try:
            done = _run([*compiler, "-E", "-include", header, "-x", "c", os.devnull])
        except BuildError as error:
            return str(error).rstrip(".")
        if done.returncode:
            return f"{compiler[0]} finds no <{header}>"
    return None


def _compiler() -> list[str]:
    return os.environ.get("CC", "").split() or ["cc"]


def _compile(arguments: Sequence[str]) -> bytes:
    if missing := what_is_missing():
        raise BuildError(f"{missing}. Run: {INSTALL}")
    with tempfile.TemporaryDirectory(prefix="mrclab-") as folder:
        Path(folder, "protocol.h").write_text(protocol_header(), encoding="utf-8")
        library = Path(folder, "library.so")
        done = _run([*_compiler(), *_OPTIONS, f"-I{folder}", "-o", str(library), *arguments])
        if done.returncode:
            said = "\n  ".join(done.stderr.strip().splitlines()[:12])
            raise BuildError(f"{shlex.join(_compiler())} failed:\n  {said}")
        return library.read_bytes()


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except OSError as error:
        raise BuildError(f"{command[0]} cannot be started: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise BuildError(f"{command[0]} did not finish in {TIMEOUT_S} s.") from None
