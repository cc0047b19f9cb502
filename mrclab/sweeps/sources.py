"""The code that a point's result depends on: knowing when it has changed, and carrying it elsewhere."""

import hashlib
import json
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrclab import controller, hosts
from mrclab.compiler.sources import source_files


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

    @classmethod
    def pack(cls, p4: Path, plugins: tuple[Path, ...]) -> "Parcel":
        return cls({file.as_posix(): file.read_bytes() for file in (*source_files(p4), *plugins)})

    def unpack(self, root: Path) -> dict[str, str]:
        """Returns where each file went. They keep their places relative to each other, for `#include`."""
        moved = {name: root / re.sub(r"^(\w:)?/+", "", name) for name in self.files}
        for name, path in moved.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.files[name])
        return {name: str(path) for name, path in moved.items()}
