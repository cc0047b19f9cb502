"""`mrclab init`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mrclab.cli.output import say
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import user_path
from mrclab.results.folders import new_folders

# Each has a NAME.p4 and a NAME.stf in p4/.
EXAMPLES = {
    "telemetry": "telemetry/slow-uplink.yaml",
    "back-to-sender": "back-to-sender/uplink.yaml",
    "hpcc": "hpcc/incast.yaml",
}
EXPERIMENT = "experiment.yaml"


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go. It is made if need be.")],
    example: Annotated[
        str | None, Option(metavar="|".join(EXAMPLES), help="Start from this worked example.")
    ] = None,
) -> None:
    """Make an editable copy of the P4, with a packet test and an experiment that uses it."""
    if example is not None and example.lower() not in EXAMPLES:
        raise InputError(f"--example: there is no example '{example}'. {suggest(example, EXAMPLES)}")
    program = (example or "mrc").lower()
    files = _files(program)
    _write_new(user_path(folder), files)
    say(f"Wrote in {folder}:")
    for name in files:
        say(f"  {name}")
    say("\nEdit the P4, then:")
    say(f"  cd {shlex.quote(os.path.join('.', user_path(folder)))}")  # noqa: PTH118
    say(f"  mrclab stf p4/{program}.p4 p4/{program}.stf --trace")
    say(f"  mrclab run {EXPERIMENT} --engine sim --pcap")
    if b"engine: sim" not in files[EXPERIMENT]:
        say(f"  mrclab run {EXPERIMENT}")


def _files(program: str) -> dict[str, bytes]:
    """By their place in the new folder."""
    from mrclab.compiler.sources import source_files
    from mrclab.inputs.schema import shipped_folder

    p4 = shipped_folder("p4").resolve()
    sources = [*source_files(p4 / f"{program}.p4"), p4 / f"{program}.stf"]
    files = {f"p4/{path.relative_to(p4).as_posix()}": path.read_bytes() for path in sources}
    experiment = shipped_folder("experiments") / EXAMPLES.get(program, "incast.yaml")
    text = experiment.read_text(encoding="utf-8")
    files |= {name: (experiment.parent / name).read_bytes() for name in re.findall(r"(\w+\.py):", text)}
    description, *rest = [line for line in text.splitlines(keepends=True) if not line.startswith("p4:")]
    return {EXPERIMENT: "".join([description, f"p4: p4/{program}.p4\n", *rest]).encode(), **files}


def _write_new(folder: Path, files: dict[str, bytes]) -> None:
    """All of them or none."""
    for name in files:
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} is there already. Choose another folder, or move it.")
    written = []
    try:
        for name, content in files.items():
            new_folders((folder / name).parent)
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(
            f"cannot write {error.filename or folder}: {error.strerror}. Choose another folder."
        ) from None
