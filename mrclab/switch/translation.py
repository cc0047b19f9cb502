"""All that the generator makes of a program. An accelerated process keeps it in the cache, to start sooner."""

import hashlib
import os
import pickle
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import cast

from mrclab.acceleration.loader import is_accelerated
from mrclab.acceleration.sources import library_path
from mrclab.cache import is_another_users
from mrclab.switch.document import Node
from mrclab.switch.generator.c.render import Rendered, render
from mrclab.switch.generator.layout import Layout
from mrclab.switch.generator.v1model import generate
from mrclab.switch.replication import Slots
from mrclab.switch.schema import Schema


@dataclass(frozen=True)
class Translation:
    python: str = field(repr=False)  # defines build(state), which gives one switch its `receive`
    in_c: Rendered | None = field(repr=False)  # None if it is not wanted, or is nested too deeply
    messages: list[str]
    slots: Slots
    needs_all_queued: bool


def translate(root: Node, layout: Layout, schema: Schema, key: bytes) -> Translation:
    """`key` is all that the root was read from. Raises SyntaxError if Python cannot nest so deeply."""
    if not is_accelerated():
        return _generate(root, layout, schema)
    path = library_path("program", _own_hash(), key).with_suffix(".pickle")
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return cast(Translation, pickle.loads(path.read_bytes()))
    translation = _generate(root, layout, schema)
    compile(translation.python, "<generated pipeline>", "exec")  # so that a program is refused either way
    if not is_another_users(path.parent):
        with suppress(OSError):  # it is only a cache
            draft = path.with_name(f".{path.name}.{os.getpid()}")
            draft.write_bytes(pickle.dumps(translation))
            draft.replace(path)
    return translation


def _generate(root: Node, layout: Layout, schema: Schema) -> Translation:
    generated, in_c = generate(root, layout, schema), None
    if is_accelerated():
        with suppress(RecursionError):
            in_c = render(generated, schema)
    return Translation(
        generated.source, in_c, generated.messages, generated.slots, generated.needs_all_queued
    )


@cache
def _own_hash() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
