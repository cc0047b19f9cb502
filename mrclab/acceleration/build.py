"""Building the modules that the cache lacks."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from mrclab.acceleration import cc
from mrclab.acceleration.attributes import check_attributes
from mrclab.acceleration.sources import DIRECTIVES, Module, modules
from mrclab.errors import MrclabError


def what_is_missing() -> str | None:
    if problem := cc.what_is_missing():
        return problem
    return None if find_spec("Cython") else "Cython is not installed. Run: pip install cython"


def unbuilt() -> list[Module]:
    return [module for module in modules() if not os.access(module.library, os.R_OK)]


def build(
    wanted: Sequence[Module], jobs: int, on_progress: Callable[[float], None] = lambda share: None
) -> None:
    """The largest go first, so that the last to end is short."""
    if problem := what_is_missing():
        raise MrclabError(f"mrclab cannot be compiled: {problem}")
    for module in wanted:
        check_attributes(module)
    pool = ThreadPoolExecutor(jobs)
    try:
        ordered = sorted(wanted, key=lambda module: -len(module.files[module.source]))
        for done, future in enumerate(as_completed([pool.submit(_build, each) for each in ordered]), 1):
            future.result()
            on_progress(done / len(wanted))
    finally:
        pool.shutdown(cancel_futures=True)


def _build(module: Module) -> None:
    """From a copy of the very bytes that were hashed, laid out as they are when installed."""
    with TemporaryDirectory(prefix="mrclab-") as root:
        for path, content in module.files.items():
            for package in reversed(Path(path).parents[:-1]):
                Path(root, package).mkdir(exist_ok=True)
                Path(root, package, "__init__.py").touch()
            Path(root, path).write_bytes(content)
        directives = ",".join(f"{name}={value}" for name, value in DIRECTIVES.items())
        cython = [sys.executable, "-Pm", "cython", "--fast-fail", "-X", directives, "-I", root, "-w", root]
        cc.run([*cython, "-o", f"{root}/module.c", module.source], f"Cython, on {module.source},")
        cc.link(Path(root, "module.c"), module.library, [f"-I{root}"])
