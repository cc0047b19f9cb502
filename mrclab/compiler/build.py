"""Finding or making the compiled form of a P4 program. Output is matched to its sources by their hash."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from mrclab.model.document import read_text
from mrclab.model.errors import InputError, MrclabError
from mrclab.model.program import Program
from mrclab.model.schema import shipped_folder

P4C = "p4c-bm2-ss"
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.M)


def shipped_source() -> Path:
    return shipped_folder("p4") / "mrc.p4"


def source_hash(source: Path) -> str:
    """Of the file and all that it includes, wherever they lie and however their lines end."""
    digest = hashlib.sha256()
    files = [source.resolve()]
    for file in files:
        text = read_text(file).replace("\r\n", "\n")
        digest.update(text.encode() + b"\0")
        for name in _INCLUDE.findall(text):
            included = (file.parent / name).resolve()
            if included not in files and included.is_file():
                files.append(included)
    return digest.hexdigest()


def build_program(source: Path | None = None) -> Program:
    """The compiled program, from the shipped output, the cache or p4c. Never one that is out of date."""
    source = source or shipped_source()
    digest = source_hash(source)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mrclab" / digest
    for folder in (shipped_folder("p4") / "compiled", cache):
        stamp = folder / "sources.sha256"
        if stamp.is_file() and stamp.read_text().strip() == digest:
            return _program(folder, digest)
    if not shutil.which(P4C):
        raise MrclabError(
            f"{source} is not the program that the shipped p4c output was made from, and {P4C} is not on PATH "
            "to compile it. Install p4c (https://github.com/p4lang/p4c), or undo the change."
        )
    try:
        cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
            compile_with_p4c(source, Path(scratch) / "out")
            if not cache.exists():
                (Path(scratch) / "out").rename(cache)
    except OSError as error:
        if not cache.exists():
            raise MrclabError(
                f"cannot write to {cache.parent}: {error.strerror}. Set XDG_CACHE_HOME."
            ) from None
    return _program(cache, digest)


def _program(folder: Path, digest: str) -> Program:
    return Program(folder / "mrc.json", folder / "mrc.p4info.txtpb", digest)


def compile_with_p4c(source: Path, folder: Path) -> str:
    """Returns p4c's warnings."""
    folder.mkdir(exist_ok=True)
    digest = source_hash(source)
    program = _program(folder.resolve(), digest)
    command = [
        P4C,
        "-o",
        str(program.json_path),
        "--p4runtime-files",
        str(program.p4info_path),
        f"./{source.name}",
    ]
    done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{source} does not compile:\n{done.stderr.strip()}")
    # The output names v1model.p4 by its place on this machine.
    text = re.sub(r'"/[^"]*/p4include/', '"', program.json_path.read_text())
    program.json_path.write_text(text)
    (folder / "sources.sha256").write_text(digest + "\n")
    return done.stderr
