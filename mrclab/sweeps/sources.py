"""The code that a point's result depends on: knowing when it has changed, and carrying it elsewhere."""

import hashlib
import json
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrclab import controller, hosts
from mrclab.compiler import build_program
from mrclab.model.document import read_text

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.M)


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def installed() -> str:
    """The version, and a hash of the Python that users edit in a checkout while the version stays the same."""
    texts = [
        path.read_text(encoding="utf-8")
        for package in (controller, hosts)
        for path in sorted(Path(package.__path__[0]).rglob("[!.]*.py"), key=Path.as_posix)
    ]
    return f"{version('mrclab')} (hosts/ and controller/ {digest(texts)[:8]})"


@dataclass(frozen=True)
class Parcel:
    """A P4 program and plug-ins, for a machine that cannot read ours."""

    files: dict[str, bytes]  # by their paths here
    p4_hash: str
    compiled: dict[str, bytes]  # so that it needs no compiler

    @classmethod
    def pack(cls, p4: Path, plugins: tuple[Path, ...]) -> "Parcel":
        files = [p4]
        for file in files:
            for name in _INCLUDE.findall(read_text(file)):
                included = (file.parent / name).resolve()
                if included not in files and included.is_file():
                    files.append(included)
        program = build_program(p4)
        return cls(
            {file.as_posix(): file.read_bytes() for file in (*files, *plugins)},
            program.source_hash,
            {file.name: file.read_bytes() for file in program.json_path.parent.iterdir() if file.is_file()},
        )

    def unpack(self, root: Path, cache: Path) -> dict[str, str]:
        """Returns where each file went. They keep their places relative to each other, for `#include`."""
        moved = {name: root / re.sub(r"^(\w:)?/+", "", name) for name in self.files}
        contents = {moved[name]: data for name, data in self.files.items()}
        contents |= {cache / "mrclab" / self.p4_hash / name: data for name, data in self.compiled.items()}
        for path, data in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return {name: str(path) for name, path in moved.items()}
