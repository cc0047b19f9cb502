"""Which engine and which switch, from what the user said and what the machine has."""

import shutil
import sys
from pkgutil import resolve_name
from typing import cast

from mrclab.engines.engine import Engine
from mrclab.engines.traits import TRAITS
from mrclab.errors import InputError, MrclabError
from mrclab.inputs.settings import setting
from mrclab.spec.experiment import ENGINES

SWITCHES = ("auto", "bmv2", "embedded")
BMV2 = "simple_switch_grpc"


def choose_engine(name: str | None) -> type[Engine]:
    chosen = setting(name, "MRCLAB_ENGINE", ENGINES, "engine")
    if chosen not in TRAITS:
        raise InputError(
            f"the {chosen} engine runs only whole experiments, and has no live lab. Use --engine sim."
        )
    traits = TRAITS[chosen]
    if traits.needs_linux and sys.platform != "linux":
        raise MrclabError("Mininet needs Linux. Use --engine sim, which runs anywhere.")
    return cast(type[Engine], resolve_name(traits.home))


def choose_switch(name: str | None, engine: str) -> str:
    switch = setting(name, "MRCLAB_SWITCH", SWITCHES, "switch")
    if TRAITS[engine].one_process:
        if switch == "bmv2" and name:
            raise InputError("BMv2 cannot run in virtual time. Use --engine mininet, or leave out --switch.")
        return "embedded"
    if switch == "auto":
        return "bmv2" if shutil.which(BMV2) else "embedded"
    if switch == "bmv2" and not shutil.which(BMV2):
        raise MrclabError(f"{BMV2} is not on PATH. Install p4lang's BMv2 package, or use --switch embedded.")
    return switch
