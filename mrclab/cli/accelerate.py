"""`mrclab accelerate`."""

import time

from mrclab.acceleration import build, loader
from mrclab.acceleration.sources import Module, library_folder
from mrclab.cli.output import say
from mrclab.cli.progress import progress_bar
from mrclab.machine import cores
from mrclab.report.words import count


def accelerate() -> None:
    if wanted := build.unbuilt():
        build_with_progress(wanted)
    say(f"The build in {library_folder()} matches the sources.")
    say(
        f"{loader.VARIABLE} is off, so runs will not use it."
        if loader.mode() == "off"
        else "Runs will use it."
    )


def build_with_progress(wanted: list[Module]) -> None:
    began_s = time.monotonic()
    with progress_bar("compiling") as advance:
        build.build(wanted, cores(), advance)
    say(f"Compiled {count(len(wanted), 'module')} in {time.monotonic() - began_s:.0f} s.")
