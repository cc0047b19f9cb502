"""mrclab: a testbed and teaching lab for MRC."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mrclab.acceleration.loader import CompiledModules
from mrclab.moved import MovedModules

if TYPE_CHECKING:
    from mrclab.errors import InputError, MrclabError
    from mrclab.results.result import Result
    from mrclab.runs.lab import Lab
    from mrclab.runs.runner import run
    from mrclab.sweeps.driver import sweep

__all__ = ["InputError", "Lab", "MrclabError", "Result", "run", "sweep"]

_HOMES = {
    "InputError": "errors",
    "Lab": "runs.lab",
    "MrclabError": "errors",
    "Result": "results.result",
    "run": "runs.runner",
    "sweep": "sweeps.driver",
}

sys.meta_path.insert(0, CompiledModules())
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    """Import on first use: every switch and agent process passes through this file, and needs none of them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mrclab' has no attribute '{name}'")
    return getattr(import_module(f"mrclab.{_HOMES[name]}"), name)
