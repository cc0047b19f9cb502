"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

EngineOption = Annotated[
    str | None,
    Option(
        "--engine",
        metavar="mininet|sim|flow",
        help="Real time, virtual time, or a model. Default: $MRCLAB_ENGINE, or mininet.",
    ),
]
SwitchOption = Annotated[
    str | None,
    Option(
        "--switch", metavar="auto|bmv2|embedded", help="Default: $MRCLAB_SWITCH, or BMv2 if it is on PATH."
    ),
]
P4Option = Annotated[
    Path | None, Option("--p4", metavar="FILE", help="A P4 program to run in place of mrc.p4.")
]
OutOption = Annotated[Path | None, Option("--out", metavar="DIR", help="A new folder for what is recorded.")]
PcapOption = Annotated[bool, Option("--pcap", help="Capture every host port.")]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one value, like topology.planes=8. May repeat."),
]
CompilerOption = Annotated[
    str | None,
    Option(
        "--compiler", metavar="auto|builtin|p4c", help="Default: $MRCLAB_COMPILER, or p4c if it is on PATH."
    ),
]
ForceOption = Annotated[
    bool, Option("--force", help="Run it even if it seems too big for this machine's memory.")
]
