"""The files that make up a P4 program, whichever compiler reads them."""

import hashlib
import re
from pathlib import Path

from mrclab.errors import InputError
from mrclab.inputs.document import read_text
from mrclab.inputs.schema import shipped_folder

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:/\*.*?\*/[ \t]*)?(?:"([^"\n]+)"|(\w+))', re.M)


def shipped_source() -> Path:
    return shipped_folder("p4") / "mrc.p4"


def source_files(source: Path) -> list[Path]:
    """The file, and all that it includes."""
    files = [source.resolve()]
    for file in files:
        for name, macro in _INCLUDE.findall(read_text(file)):
            if macro:
                raise InputError(
                    f'{file}: #include {macro}: write the file\'s name itself, like "headers.p4".'
                )
            for folder in (file.parent, files[0].parent):
                if "\0" not in name and (included := (folder / name).resolve()).is_file():
                    files += [included] if included not in files else []
                    break
    return files


def source_hash(source: Path) -> str:
    """The same wherever the files lie and however their lines end."""
    texts = (read_text(file).replace("\r\n", "\n") + "\0" for file in source_files(source))
    return hashlib.sha256("".join(texts).encode()).hexdigest()
