"""A pipeline as C, compiled into the cache when it is first needed."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from mrclab.acceleration import cc
from mrclab.acceleration.loader import is_accelerated
from mrclab.acceleration.sources import library_path
from mrclab.errors import MrclabError
from mrclab.switch import runtime
from mrclab.switch.generator.c.kinds import is_dense
from mrclab.switch.pipeline import CACHED_PIPELINES, Pipeline, Receive
from mrclab.switch.schema import Schema

if TYPE_CHECKING:
    from mrclab.switch.switch import State

HEADER = Path(__file__).parent / "generator" / "c" / "pipeline.h"
OPTIONS = ("-O1",)  # -O2 takes twice as long, after every edit of a program, and gains little


@dataclass(frozen=True)
class Library:
    schema: Schema
    address: int  # of its `receive`
    snippets: Callable[["State"], tuple[Any, ...]]

    def build(self, state: "State") -> Receive:
        """It moves the state's counters and registers into C's memory."""
        native = import_module("mrclab.switch.native")
        for arrays, specs in (
            (state.counters, self.schema.counters),
            (state.registers, self.schema.registers),
        ):
            for spec in filter(is_dense, specs.values()):
                arrays[spec.number] = native.Cells(spec.size)
        receive: Receive = native.Receiver(self.address, state, self.snippets(state))
        return receive


class Compiled(NamedTuple):
    library: Library | None
    note: str = ""  # for the user, if any of it runs as Python in a process that is accelerated


@lru_cache(maxsize=CACHED_PIPELINES)
def compiled(pipeline: Pipeline) -> Compiled:
    if not is_accelerated():
        return Compiled(None)
    if (rendered := pipeline.translation.in_c) is None:
        return Compiled(None, "The P4 program runs as Python: it is nested too deeply for C.")
    try:
        address = _load(HEADER.read_text(encoding="utf-8") + rendered.c)
    except (MrclabError, OSError) as error:
        return Compiled(None, f"The P4 program runs as Python: {error}")
    snippets = runtime.load(rendered.python, pipeline.translation.messages)
    note = f"The P4 program leaves these to Python: {'; '.join(rendered.in_python)}." * bool(
        rendered.in_python
    )
    return Compiled(Library(pipeline.schema, address, snippets), note)


def _load(source: str) -> int:
    library = library_path("pipeline", source.encode(), repr(OPTIONS).encode())
    if not os.access(library, os.R_OK):
        if problem := cc.what_is_missing():
            raise MrclabError(problem)
        with TemporaryDirectory(prefix="mrclab-") as folder:
            Path(folder, "pipeline.c").write_text(source, encoding="utf-8")
            cc.link(Path(folder, "pipeline.c"), library, OPTIONS)
    return ctypes.cast(ctypes.PyDLL(str(library)).receive, ctypes.c_void_p).value or 0
