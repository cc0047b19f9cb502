"""Which modules are compiled, and the hash of all that goes into each.

A module is compiled if a `.pxd` file beside it gives its types. If a `.pyx` file is there, that is compiled instead.
"""

import hashlib
import platform
import re
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from mrclab.cache import cache_folder

PACKAGES = ("hosts", "switch", "engines/sim", "engines/mininet")
DIRECTIVES = {
    "language_level": "3",
    "annotation_typing": "False",  # the annotations are for mypy. `int` there is not C's
    "overflowcheck": "True",  # so that a typed sum or shift never wraps in silence
    "nonecheck": "True",  # so that a plug-in's None raises, and does not crash
    "auto_pickle": "False",  # no compiled class is pickled, and it would lengthen the build
}
# Fused multiplication, or x * x for a square, would round differently from Python.
C_OPTIONS = (
    "-O2",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-builtin-pow",
    "-DNDEBUG",
    "-w",
)

_CIMPORT = re.compile(rb"^\s*(?:from\s+([\w.]+)\s+)?cimport\s+(\([^)]*\)|.*)", re.MULTILINE)
_C_NAMES = re.compile(
    rb"^(?:from mrclab\S* cimport |cdef (?:long|double|bytes|tuple) )([\w, ]+)$", re.MULTILINE
)
_HEADER = re.compile(rb'extern from "([\w/]+\.h)"')


class Module(NamedTuple):
    name: str
    source: str  # the path of the file that is compiled, as installed
    files: dict[str, bytes]  # that and all that it reads, by such paths
    library: Path  # where its build is, or would be


def library_folder() -> Path:
    return cache_folder() / "native"


def library_path(name: str, *contents: bytes) -> Path:
    settings = repr((DIRECTIVES, C_OPTIONS, platform.machine(), EXTENSION_SUFFIXES[0]))
    digest = hashlib.sha256(b"\0".join([settings.encode(), *contents])).hexdigest()[:24]
    return library_folder() / f"{name}-{digest}{EXTENSION_SUFFIXES[0]}"


def modules() -> list[Module]:
    found = dict(_files())
    compiled = []
    for stem in sorted({path[:-4] for path in found if path.endswith((".pxd", ".pyx"))}):
        source = next((path for path in (f"{stem}.pyx", f"{stem}.py") if path in found), None)
        if source and not stem.endswith("/__init__"):
            files = {path: found[path] for path in _needed({source, f"{stem}.pxd"}, found)}
            if source.endswith(".py"):
                files[source] += _exports(found[f"{stem}.pxd"])
            name = stem.replace("/", ".")
            compiled.append(Module(name, source, files, library_path(name, *files.values())))
    return compiled


def _exports(types: bytes) -> bytes:
    """A class that is cimported, or a constant that has a C type, would vanish from its module. This puts it back."""
    names = re.findall(rb"\b[A-Z]\w*", b" ".join(_C_NAMES.findall(types)))
    return b"".join(b'\nglobals()["%s"] = %s' % (name, name) for name in names)


def on_disk(path: str) -> Path:
    """In a checkout, `hosts` is beside the package."""
    package, inner = Path(__file__).parent.parent, path.removeprefix("mrclab/")
    return (package if (package / inner.partition("/")[0]).is_dir() else package.parent) / inner


def _files() -> Iterator[tuple[str, bytes]]:
    for package in PACKAGES:
        folder = on_disk(package)
        typed = [file for file in folder.rglob("*") if file.suffix in (".pxd", ".pyx", ".h")]
        for file in {*typed, *filter(Path.exists, (each.with_suffix(".py") for each in typed))}:
            yield f"mrclab/{package}/{file.relative_to(folder).as_posix()}", file.read_bytes()


def _needed(start: set[str], found: dict[str, bytes]) -> list[str]:
    """With every file that they cimport or include, at any remove."""
    needed: set[str] = set()
    while more := (start & found.keys()) - needed:
        needed |= more
        for path in more:
            if path.endswith((".pxd", ".pyx")):
                start.update(header.decode() for header in _HEADER.findall(found[path]))
                for package, names in _CIMPORT.findall(found[path]):
                    named = [package, *(package + b"." + name for name in re.findall(rb"[\w.]+", names))]
                    for stem in (each.decode().strip(".").replace(".", "/") for each in named):
                        start.update((f"{stem}.pxd", f"{stem}/__init__.pxd"))
    return sorted(needed)
