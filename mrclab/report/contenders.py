"""versus.json: the transports that `mrclab versus` ran, and where their runs are."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

MANIFEST = "versus.json"
HEALTHY, FAULTY = "fault-free", "with-faults"  # how its runs' folders end


class Contender(NamedTuple):
    label: str
    settings: str
    runs: Sequence[str]  # their folders: the fault-free one first. The flow engine needs no twin


def manifest(contenders: Sequence[Contender]) -> bytes:
    data = {"format": 1, "kind": "mrclab versus", "sides": [each._asdict() for each in contenders]}
    return json.dumps(data, indent=1).encode() + b"\n"


def contenders_in(folder: Path) -> list[Contender]:
    """A folder with no manifest is known by the names of its runs."""
    if (folder / MANIFEST).exists():
        return [Contender(**side) for side in json.loads((folder / MANIFEST).read_bytes())["sides"]]
    names = sorted(
        path.parent.name.removesuffix(f"-{HEALTHY}") for path in folder.glob(f"*-{HEALTHY}/events.jsonl")
    )
    return [
        Contender(
            name, "", [run for kind in (HEALTHY, FAULTY) if (folder / (run := f"{name}-{kind}")).is_dir()]
        )
        for name in names
    ]
