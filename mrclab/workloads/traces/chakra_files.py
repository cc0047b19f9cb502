"""Finding the files of a Chakra trace, and reading the nodes in one."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from mrclab.errors import InputError, suggest
from mrclab.workloads.traces.chakra_schema import MESSAGES, NodeType

FILE_NAME = re.compile(r"(?P<prefix>.+)\.(?P<rank>[0-9]+)\.et(\.gz)?")
GZIP_MAGIC = b"\x1f\x8b"
MAX_MESSAGE_BYTES = 2**28
GROUPS_NODE = "process_group:init"  # in the name of the node in which PyTorch lists its process groups
SHOWN_OF_A_NAME = 40

Value = int | float | str | tuple[bool, ...] | None


class Node(NamedTuple):
    place: str
    id: int
    type: int
    data_deps: list[int]
    ctrl_deps: list[int]
    seconds: float
    attributes: dict[str, Value]
    listing: str  # its inputs, if it may list process groups

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def number(self, name: str, default: int | None = None) -> int:
        value = self.attributes.get(name, default)
        if value is None:
            raise self.error(f"it has no {name}, without which it cannot be replayed. Add that attribute.")
        if not isinstance(value, int | float) or value < 0 or not float(value).is_integer():
            raise self.error(f"its {name} is {value!r:.40}. Give a whole number, zero or more.")
        return int(value)


def rank_files(named: Path) -> list[Path]:
    """By rank. `named` is their prefix, or one of them."""
    by_prefix: dict[str, list[tuple[int, Path]]] = {}
    try:
        for path in sorted(named.parent.iterdir()):
            if found := FILE_NAME.fullmatch(path.name):
                by_prefix.setdefault(found["prefix"], []).append((int(found["rank"]), path))
    except OSError as error:
        raise InputError(f"{named.parent}: cannot read it: {error.strerror}. Check the path.") from None
    found = FILE_NAME.fullmatch(named.name)
    prefix = found["prefix"] if found else named.name
    if prefix not in by_prefix:
        fix = (
            suggest(prefix, by_prefix)
            if by_prefix
            else "Give what comes before '.0.et' in the first file's path."
        )
        raise InputError(f"there is no {named.parent / prefix}.0.et. {fix}")
    files: list[Path] = []
    for rank, path in sorted(by_prefix[prefix]):
        if rank < len(files):
            raise InputError(f"{files[rank]} and {path.name} are both rank {rank}'s. Keep one.")
        if rank > len(files):
            raise InputError(f"there is {path}, but no {prefix}.{len(files)}.et. Add that rank's file.")
        files.append(path)
    if len(files) == 1:
        raise InputError(f"there is {files[0]}, but no {prefix}.1.et. Add a file for each rank.")
    return files


def read_nodes(path: Path) -> Iterator[Node]:
    count = 0
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            file = (
                stack.enter_context(gzip.GzipFile(fileobj=raw)) if raw.peek().startswith(GZIP_MAGIC) else raw
            )
            for encoded in _messages(file):
                message = MESSAGES["Node"].FromString(encoded)
                # The first describes the whole file, and has no type. Early traces go without it.
                if count or message.HasField("type"):
                    yield _node(path.name, message)
                count += 1
    except (DecodeError, EOFError, zlib.error, gzip.BadGzipFile):
        if count:
            raise InputError(
                f"{path}: message {count + 1:,} is cut short or damaged. Copy the file again, as binary."
            ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    if not count:
        raise InputError(f"{path}: this is not a trace in Chakra's protobuf. Make one with chakra_converter.")


def _messages(file: BufferedIOBase) -> Iterator[bytes]:
    """Each follows its length, which comes seven bits to a byte, lowest first."""
    size = shift = 0
    while byte := file.read(1):
        size, shift = size | ((byte[0] & 0x7F) << shift), shift + 7
        if size > MAX_MESSAGE_BYTES or shift > 64:
            raise DecodeError
        if not byte[0] & 0x80:
            if len(encoded := file.read(size)) < size:
                raise EOFError
            yield encoded
            size = shift = 0
    if shift:
        raise EOFError


def _node(file: str, message: Any) -> Node:
    name = _text(message.name)
    lists_groups = message.type == NodeType.METADATA_NODE or GROUPS_NODE in name
    return Node(
        place=f"{file}, node {message.id} {name[:SHOWN_OF_A_NAME]!r}",
        id=message.id,
        type=message.type,
        data_deps=list(message.data_deps),
        ctrl_deps=list(message.ctrl_deps),
        seconds=message.duration_micros * 1e-6,
        attributes=dict(map(_attribute, message.attr)),
        listing=_text(MESSAGES["Inputs"].FromString(message.inputs).values) if lists_groups else "",
    )


@lru_cache(maxsize=2**16)
def _attribute(encoded: bytes) -> tuple[str, Value]:
    attribute = MESSAGES["Attribute"].FromString(encoded)
    value = next((value for field, value in attribute.ListFields() if field.name != "name"), None)
    if attribute.HasField("bool_list"):
        value = tuple(attribute.bool_list.values)
    return _text(attribute.name), _text(value) if isinstance(value, bytes) else value


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
