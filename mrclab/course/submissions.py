"""Packing a lab's folder into a zip, and finding the labs in what a class has handed in."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from mrclab.course.answers import ANSWERS
from mrclab.errors import InputError

COMMENT = b"mrclab lab submit"
RESULTS = (
    "events.jsonl",
    "sweep.json",
    "versus.json",
    "compare.html",
    "pyvenv.cfg",
)  # their folders are not packed
MAX_FILE_BYTES, MAX_PACKED_BYTES = 2**20, 20 * 2**20
MAX_UNPACKED_BYTES, MAX_MEMBERS = 500 * 2**20, 50_000  # of one zip
MAX_DEPTH, MAX_ZIPS_DEEP = 6, 2


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__pycache__", "__MACOSX")


def _work_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _is_hidden(path) or path.suffix in (".zip", ".pcap"):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not any((path / name).exists() for name in RESULTS):
            yield from _work_in(path)


def _is_ours(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == COMMENT


def pack(folder: Path, out: Path) -> tuple[list[str], list[str]]:
    """Gives what was packed, and what was too large. Only an earlier submission is replaced."""
    if os.path.lexists(out) and not _is_ours(out):
        raise InputError(f"{out} is there already, and is no submission. Choose another with --out.")
    draft = out.with_name(f".{out.name}.draft")
    try:
        sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in _work_in(folder)}
        names = [name for name, size in sizes.items() if size <= MAX_FILE_BYTES]
        if sum(sizes[name] for name in names) > MAX_PACKED_BYTES:
            raise InputError(f"{folder} has over 20 MiB to pack. Move out what is not your work.")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.comment = COMMENT
            for name in names:
                archive.write(folder / name, name)
        draft.replace(out)
    except OSError as error:
        raise InputError(
            f"cannot pack {error.filename}: {error.strerror}. Check it, or choose another --out."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
    return names, [name for name in sizes if name not in names]


class Submission(NamedTuple):
    source: str  # as the lecturer would find it
    folder: Path | None
    problem: str = ""  # if there is no folder


def _unpacked(path: Path, scratch: Path) -> Path:
    folder = Path(mkdtemp(dir=scratch))
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_MEMBERS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"it unpacks to over {MAX_MEMBERS:,} files or 500 MiB. Unpack the work by hand."
                )
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as some Windows programs write it
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"this zip cannot be read ({error}). Ask for it again.") from None
    return folder


def _find(path: Path, source: str, scratch: Path, depth: int = 0, zips: int = 0) -> list[Submission]:
    """The labs in a folder or a zip, however they are nested. Zips are unpacked into `scratch`."""
    try:
        if path.is_file():
            is_zip = path.suffix.lower() == ".zip" and zips < MAX_ZIPS_DEEP
            found = _find(_unpacked(path, scratch), source, scratch, 0, zips + 1) if is_zip else []
            return found or [Submission(source, None, f"{ANSWERS} is missing from it.")] * is_zip
        if (path / ANSWERS).is_file():
            return [Submission(source, path)]
        children = (
            [each for each in sorted(path.iterdir()) if not _is_hidden(each)] if depth < MAX_DEPTH else []
        )
    except (InputError, OSError) as error:
        return [Submission(source, None, str(error))]
    inside = {each: _find(each, f"{source}/{each.name}", scratch, depth + 1, zips) for each in children}
    found = [submission for each in inside.values() for submission in each]
    if len(found) == 1 and found[0].folder:
        return [found[0]._replace(source=source)]
    # Beside others' work, a folder with none is someone's.
    empty = [each for each in children if each.is_dir() and not inside[each] and len(found) > 1]
    return found + [
        Submission(f"{source}/{each.name}", None, f"{ANSWERS} is missing from it.") for each in empty
    ]


@contextmanager
def gathered(paths: Sequence[Path]) -> Iterator[list[Submission]]:
    """Every lab in these folders and zips. What was unpacked is removed afterwards."""
    with TemporaryDirectory(prefix="mrclab-", ignore_cleanup_errors=True) as scratch:
        yield [
            submission
            for path in paths
            for submission in _find(path, str(path), Path(scratch))
            or [Submission(str(path), None, f"{ANSWERS} is missing from it.")]
        ]
