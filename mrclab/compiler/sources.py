"""The files that make up a P4 program, whichever compiler reads them."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from mrclab.errors import InputError
from mrclab.inputs.document import read_text
from mrclab.inputs.schema import shipped_folder

_INCLUDE = re.compile(
    r'^[ \t]*#[ \t]*include[ \t]*(?:/\*.*?\*/[ \t]*)?(?:"([^"\n]+)"|<([^>\n]+)>|(\w+))', re.M
)
_DEFINE = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?(=.*)?", re.ASCII)


@dataclass(frozen=True)
class Preprocessing:
    """What -D and -I tell the preprocessor."""

    defines: tuple[str, ...] = ()  # each NAME or NAME=VALUE
    include_folders: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for define in self.defines:
            if not (_DEFINE.fullmatch(define) and define.isprintable()):
                raise InputError(f"-D {define!r}: write NAME or NAME=VALUE, like -D CPU_PORT=255.")
        for folder in self.include_folders:
            if not folder.is_dir():
                raise InputError(f"-I {folder}: there is no such folder. Check the path.")

    def folders_from(self, source: Path) -> list[str]:
        """The folders, as seen from the program's own."""
        return [os.path.relpath(folder.resolve(), source.parent.resolve()) for folder in self.include_folders]


NO_OPTIONS = Preprocessing()


def shipped_source() -> Path:
    return shipped_folder("p4") / "mrc.p4"


def source_files(source: Path, options: Preprocessing = NO_OPTIONS) -> list[Path]:
    """The file, and all that it includes."""
    files = [source.resolve()]
    for file in files:
        for quoted, bracketed, macro in _INCLUDE.findall(read_text(file)):
            if macro:
                raise InputError(
                    f'{file}: #include {macro}: write the file\'s name itself, like "headers.p4".'
                )
            name, nearby = (quoted, (file.parent, files[0].parent)) if quoted else (bracketed, ())
            for folder in (*nearby, *options.include_folders):
                if "\0" not in name and (included := (folder / name).resolve()).is_file():
                    files += [included] if included not in files else []
                    if folder == file.parent or not options.include_folders:
                        break  # otherwise the two compilers may choose differently
    return files


def source_hash(source: Path, options: Preprocessing = NO_OPTIONS) -> str:
    """The same wherever the files lie and however their lines end."""
    texts = (read_text(file).replace("\r\n", "\n") + "\0" for file in source_files(source, options))
    return hashlib.sha256("\n".join(["".join(texts), *options.defines]).encode()).hexdigest()
