"""Which engine and which switch, from what the user said and what the machine has."""

import shutil
import sys

from mrclab.engines.engine import Engine
from mrclab.errors import InputError, MrclabError
from mrclab.inputs.settings import setting
from mrclab.spec.experiment import ENGINES

SWITCHES = ("auto", "bmv2", "embedded")
BMV2 = "simple_switch_grpc"


def choose_engine(name: str | None) -> type[Engine]:
    """Each is imported only when chosen: the simulator must run where Linux's modules are missing."""
    if setting(name, "MRCLAB_ENGINE", ENGINES, "engine") == "sim":
        from mrclab.engines.sim.engine import SimEngine

        return SimEngine
    if sys.platform != "linux":
        raise MrclabError("Mininet needs Linux. Use --engine sim, which runs anywhere.")
    from mrclab.engines.mininet.engine import MininetEngine

    return MininetEngine


def choose_switch(name: str | None, engine: str) -> str:
    switch = setting(name, "MRCLAB_SWITCH", SWITCHES, "switch")
    if engine == "sim":
        if switch == "bmv2" and name:
            raise InputError("BMv2 cannot run in virtual time. Use --engine mininet, or leave out --switch.")
        return "embedded"
    if switch == "auto":
        return "bmv2" if shutil.which(BMV2) else "embedded"
    if switch == "bmv2" and not shutil.which(BMV2):
        raise MrclabError(f"{BMV2} is not on PATH. Install p4lang's BMv2 package, or use --switch embedded.")
    return switch
