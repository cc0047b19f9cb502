"""Choosing a compiler, and keeping what it makes. A build is found again by the hash of all that went into it."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mrclab.cache import cache_folder, is_another_users
from mrclab.compiler.output import Output
from mrclab.compiler.p4c import P4C, compile_with_p4c
from mrclab.compiler.sources import Preprocessing, shipped_source, source_hash
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.program import COMPILERS, Program
from mrclab.inputs.settings import setting

_FILES = Output("program.json", "program.p4info.txtpb", "warnings.txt")


def choose_compiler(name: str | None = None) -> str:
    compiler = setting(name, "MRCLAB_COMPILER", COMPILERS, "compiler")
    if compiler == "p4c" and not shutil.which(P4C):
        raise MrclabError(f"{P4C} is not on PATH. Install p4lang's p4c package, or use --compiler builtin.")
    return compiler if compiler != "auto" else "p4c" if shutil.which(P4C) else "builtin"


def build_program(
    source: Path | None = None,
    compiler: str | None = None,
    *,
    defines: Sequence[str] = (),
    include_folders: Sequence[Path] = (),
) -> Program:
    """`defines` and `include_folders` are -D and -I. A define is "NAME" or "NAME=VALUE"."""
    if isinstance(defines, str) or isinstance(include_folders, str):
        raise InputError('defines and include_folders are lists, like defines=["CPU_PORT=255"].')
    options = Preprocessing(tuple(defines), tuple(map(Path, include_folders)))
    source, compiler = source or shipped_source(), choose_compiler(compiler)
    digest = source_hash(source, options)
    inputs = f"{digest} {source.name} {options.folders_from(source)} {_identity(compiler)}"
    key = hashlib.sha256(inputs.encode()).hexdigest()[:32]
    folder = next((place / key for place in (cache_folder(), *_spare) if _is_whole(place / key)), None)
    if folder is None:
        output = _compile(source, compiler, options)
        try:
            place = _spare_folder() if is_another_users(cache_folder()) else cache_folder()
            folder = _store(output, place / key)
        except OSError:  # a read-only home must not stop a run
            folder = _store(output, _spare_folder() / key)
    warnings = (folder / _FILES.warnings).read_text(encoding="utf-8")
    return Program(folder / _FILES.json, folder / _FILES.p4info, digest, compiler, warnings)


def _compile(source: Path, compiler: str, options: Preprocessing) -> Output:
    if compiler == "p4c":
        return compile_with_p4c(source, options)
    from mrclab.compiler.builtin import compile_builtin  # its parser is slow to import

    return compile_builtin(source, options)


def _identity(compiler: str) -> str:
    if compiler == "builtin":
        return _own_hash()
    program = Path(shutil.which(P4C) or P4C).resolve()
    return f"{program} {program.stat().st_size} {program.stat().st_mtime_ns}"


@cache
def _own_hash() -> str:
    files = sorted(
        file for file in Path(__file__).parent.rglob("*") if file.suffix in (".py", ".lark", ".p4")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_spare: list[Path] = []


def _spare_folder() -> Path:
    if not _spare:
        _spare.append(Path(tempfile.mkdtemp(prefix="mrclab-")))
        atexit.register(shutil.rmtree, _spare[0], ignore_errors=True)
    return _spare[0]


def _is_whole(folder: Path) -> bool:
    return all(os.access(folder / name, os.R_OK) for name in _FILES)


def _store(output: Output, folder: Path) -> Path:
    """Each file appears whole or not at all, so that several runs can share the cache."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(_FILES, output, strict=True):
        partial = folder / f"{name}.{os.getpid()}"
        partial.write_text(text, encoding="utf-8")
        partial.replace(folder / name)
    return folder
