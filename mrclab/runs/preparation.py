"""What a lab settles before it boots: its engine, its program and its entries, and what they will not honour."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mrclab.acceleration.loader import is_accelerated
from mrclab.compiler import build_program
from mrclab.compiler.sources import shipped_source
from mrclab.engines.engine import Engine, Setup
from mrclab.errors import InputError
from mrclab.fabric.program import Program
from mrclab.runs.entries import EntriesFunction, UserEntries, checked_entries
from mrclab.runs.ignored import ignored_in_p4, ignored_in_real_time
from mrclab.runs.transports import Transports
from mrclab.runs.unserved import unserved
from mrclab.switch import load_pipeline
from mrclab.switch.compiled import compiled


class DataPlane(NamedTuple):
    """As the user chose it."""

    switch: str
    p4: Path | None
    compiler: str | None
    entries: str | EntriesFunction | None


def check_engine(engine: type[Engine], transports: Transports) -> list[str]:
    """Returns its warnings."""
    if transports.has_pfc and not engine.traits.has_pfc:
        raise InputError(
            f"pfc: the {engine.name} engine cannot pause a link. Use --engine sim, or set pfc to false."
        )
    engine.check(transports.fabric)
    return ignored_in_real_time(transports.fabric.topology) if engine.traits.real_time else []


def make_setup(
    engine: type[Engine], transports: Transports, plane: DataPlane, seed: int, captures: Path | None
) -> tuple[Setup, list[str]]:
    """With its warnings."""
    program = build_program(plane.p4, plane.compiler)
    warnings = ignored_in_p4(plane.p4, program, plane.switch, transports.has_pfc) if plane.p4 else []
    first, *others = transports.specs
    setup = Setup(transports.fabric, program, first, seed, plane.switch, captures, other_transports=others)
    if plane.p4 or plane.entries is not None:
        extra = checked_entries(
            setup.controller(engine.traits.tick_s),
            program,
            plane.p4 or shipped_source(),
            plane.switch,
            None if plane.entries is None else UserEntries(plane.entries),
        )
        setup = replace(setup, extra_entries=extra)
    return setup, [*warnings, *unserved(program, setup.fabric, plane.switch, setup.extra_entries)]


def left_to_python(program: Program, switch: str) -> str | None:
    """Compiles the program's C, so that no switch waits for it. Returns a sentence if any of it stays Python."""
    if switch == "bmv2" or not is_accelerated():
        return None
    return compiled(load_pipeline(program.json_path.read_bytes(), str(program.json_path))).note or None
