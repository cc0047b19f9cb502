"""Compiling mrclab unasked, before work that would take longer than the build."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from mrclab.acceleration import build, loader
from mrclab.cli.accelerate import build_with_progress
from mrclab.cli.output import say
from mrclab.errors import MrclabError
from mrclab.machine import cores
from mrclab.runs.cost import Cost


def build_if_it_pays(costs: Iterable[Cost], at_once: int = 1) -> bool:
    """Whether it built. Only processes that start afterwards use the build."""
    if loader.mode() != "auto" or loader.is_accelerated() or build.what_is_missing():
        return False
    wanted = build.unbuilt()
    build_s = Cost({"compiled module": len(wanted)}).seconds / min(cores(), len(wanted) or 1)
    work_s = sum(cost.seconds for cost in costs if not cost.real_time_s) / min(at_once, cores())
    if not wanted or work_s <= build_s:
        return False
    say(
        f"This would take about {work_s:.0f} s. Compiling mrclab first takes about {build_s:.0f} s, and is kept."
    )
    try:
        build_with_progress(wanted)
    except MrclabError as error:
        say(f"warning: going on without the build. {error}", "yellow")
        return False
    return True


def restart_if_it_pays(costs: Iterable[Cost], experiment: str) -> None:
    """For a command that runs its labs itself. A pipe cannot be read twice, so its command goes on as it is."""
    is_command = sys.argv[1:2] in (["run"], ["versus"])
    is_pipe = os.path.exists(experiment) and not Path(experiment).is_file()  # noqa: PTH110
    if is_command and not is_pipe and build_if_it_pays(costs) and not build.unbuilt():
        sys.stdout.flush()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
