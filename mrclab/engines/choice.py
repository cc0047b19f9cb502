"""Which engine and which switch, from what the user said and what the machine has."""

import os
import shutil
import sys

from mrclab.engines.engine import Engine
from mrclab.model.errors import InputError, MrclabError, suggest
from mrclab.model.experiment import ENGINES

SWITCHES = ("auto", "bmv2", "embedded")
BMV2 = "simple_switch_grpc"


def _setting(given: str | None, variable: str, choices: tuple[str, ...], what: str) -> str:
    value = (given or os.environ.get(variable) or choices[0]).strip().lower()
    if value not in choices:
        raise InputError(
            f"{'' if given else variable + ': '}unknown {what} '{value}'. {suggest(value, choices)}"
        )
    return value


def choose_engine(name: str | None) -> type[Engine]:
    """Each is imported only when chosen: the simulator must run where Linux's modules are missing."""
    if _setting(name, "MRCLAB_ENGINE", ENGINES, "engine") == "sim":
        from mrclab.engines.sim.engine import SimEngine

        return SimEngine
    if sys.platform != "linux":
        raise MrclabError("Mininet needs Linux. Use --engine sim, which runs anywhere.")
    from mrclab.engines.mininet.engine import MininetEngine

    return MininetEngine


def choose_switch(name: str | None, engine: str) -> str:
    switch = _setting(name, "MRCLAB_SWITCH", SWITCHES, "switch")
    if engine == "sim":
        if switch == "bmv2" and name:
            raise InputError("BMv2 cannot run in virtual time. Use --engine mininet, or leave out --switch.")
        return "embedded"
    if switch == "auto":
        return "bmv2" if shutil.which(BMV2) else "embedded"
    if switch == "bmv2" and not shutil.which(BMV2):
        raise MrclabError(f"{BMV2} is not on PATH. Install p4lang's BMv2 package, or use --switch embedded.")
    return switch
