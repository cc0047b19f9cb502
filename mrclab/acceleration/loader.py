"""Importing the compiled modules in place of their sources: all of them, or none."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

from mrclab.errors import InputError, MrclabError, suggest

VARIABLE = "MRCLAB_ACCELERATE"
MODES = ("auto", "off", "on")
_PACKAGES = ("mrclab.hosts.", "mrclab.switch.", "mrclab.engines.sim.", "mrclab.engines.mininet.")


def mode() -> str:
    value = (os.environ.get(VARIABLE) or MODES[0]).strip().lower()
    if value not in MODES:
        raise InputError(f"{VARIABLE}: unknown setting '{value}'. {suggest(value, MODES)}")
    return value


def is_accelerated() -> bool:
    """Whether this process runs the compiled modules."""
    return bool(_libraries())


@cache  # a process cannot change its mind, since compiled modules use one another's C types
def _libraries() -> dict[str, Path]:
    from mrclab.acceleration.sources import library_folder, modules

    wanted = mode()
    if wanted != "off" and os.access(library_folder(), os.R_OK):
        libraries = {module.name: module.library for module in modules()}
        if all(os.access(library, os.R_OK) for library in libraries.values()):
            return libraries
    if wanted == "on":
        raise MrclabError(f"{VARIABLE} is on, but these sources have no build. Run `mrclab accelerate`.")
    return {}


class CompiledModules:
    """A finder for `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES) or name not in (libraries := _libraries()):
            return None
        library = str(libraries[name])
        spec = ModuleSpec(name, ExtensionFileLoader(name, library), origin=library)
        spec.has_location = True
        return spec
