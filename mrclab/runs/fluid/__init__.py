"""Running an experiment on the flow engine. Only this module can be imported without SciPy."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mrclab.engines.choice import choose_switch
from mrclab.errors import InputError, MrclabError
from mrclab.inputs.document import Document

if TYPE_CHECKING:
    from mrclab.runs.fluid.planning import FluidPlan

ENGINE = "flow"
NOT_INSTALLED = "the flow engine needs SciPy. Run `make flow`, or: pip install 'mrclab[flow]'"


def is_installed() -> bool:
    return find_spec("scipy") is not None


def is_wanted(document: Document, engine: str | None) -> bool:
    chosen = engine or document.data.get("engine") or os.environ.get("MRCLAB_ENGINE")
    return str(chosen).strip().lower() == ENGINE


def plan(
    document: Document, switch: str | None = None, p4: str | Path | None = None, pcap: bool = False
) -> "FluidPlan":
    if pcap:
        raise InputError(
            "--pcap: the flow engine has no packets to capture. Leave it out, or use --engine sim."
        )
    choose_switch(switch, "sim")
    if not is_installed():
        raise MrclabError(NOT_INSTALLED)
    from mrclab.runs.fluid.planning import FluidPlan

    return FluidPlan.from_document(document, p4)
