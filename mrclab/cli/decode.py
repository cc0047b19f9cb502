"""`mrclab decode` and `mrclab dissector`."""

import os
import shlex
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mrclab.cli.output import console, say
from mrclab.errors import InputError
from mrclab.inputs.document import user_path

if TYPE_CHECKING:
    from mrclab.capture.names import Names
    from mrclab.capture.reader import Record
    from mrclab.fabric.graph import Fabric


def decode(
    what: Annotated[str, Argument(metavar="ADDRESS|FILE", help="An IPv6 address, or a pcap or pcapng file.")],
    topology: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="Whose names to use. Default: that of the run that holds the file."),
    ] = None,
    frame: Annotated[int | None, Option(metavar="N", min=1, help="Show every field of this frame.")] = None,
    count: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many frames.")] = None,
    transport: Annotated[
        str | None, Option(metavar="FILE.py:CLASS", help="A transport of yours that can read its own frames.")
    ] = None,
) -> None:
    """Explain an address, or each frame of a capture, in the names of hosts and switches."""
    from mrclab.capture.names import Names
    from mrclab.fabric.graph import load_fabric

    path = user_path(what)
    is_file = os.path.exists(path)  # noqa: PTH110  (and on a long name)
    if not is_file and (":" not in what or ".pcap" in what):
        raise InputError(
            f"'{what}' is neither a file nor an IPv6 address, like fcbb:bb00:1001:1801:1002:3::."
        )
    names = Names(load_fabric(topology) if topology else _fabric_of_run(path) if is_file else None, transport)
    if not is_file:
        if frame or count:
            raise InputError("--frame and --count are for a capture, not an address. Leave them out.")
        say("\n".join(names.explain(what)))
    elif frame:
        _show_frame(path, frame, names)
    else:
        _list_frames(path, count, names)


def _fabric_of_run(capture: Path) -> "Fabric | None":
    """A run's log starts with its topology."""
    from mrclab.fabric.graph import load_fabric
    from mrclab.results.events import RunStarted
    from mrclab.results.reader import read_log

    for folder in capture.resolve().parents[:2]:
        with suppress(OSError, InputError):
            if isinstance(first := next(read_log(folder), None), RunStarted):
                return load_fabric(first.topology)
    return None


def _seconds(record: "Record") -> str:
    seconds, nanoseconds = divmod(abs(record.time_ns), 10**9)
    return f"{'-' if record.time_ns < 0 else ''}{seconds}.{nanoseconds:09}"


def _line(number: int, record: "Record", names: "Names") -> str:
    from mrclab.capture.summary import summarize

    ends, protocol, text, path, _ = summarize(record.frame, record.length, names)
    via = f"  via {path}" if path else ""
    return f"{number:>6} {_seconds(record):>12} {record.length:>5}  {ends:<11} {protocol:<4} {text}{via}\n"


def _list_frames(path: Path, count: int | None, names: "Names") -> None:
    from mrclab.capture.reader import CutShort, read_capture

    number = 0
    try:
        for number, record in enumerate(islice(read_capture(path), count and min(count, sys.maxsize)), 1):
            if number == 1:
                width = max(12, len(_seconds(record)))
                sys.stdout.write(f"{'frame':>6} {'seconds':>{width}} {'bytes':>5}  packet\n")
            sys.stdout.write(_line(number, record, names))
    except CutShort as problem:
        if not number:
            raise
        sys.stdout.flush()
        console(stderr=True).print(f"warning: {problem}", soft_wrap=True)
    if not number:
        say(f"{path} holds no frames.")


def _show_frame(path: Path, wanted: int, names: "Names") -> None:
    from mrclab.capture.detail import describe
    from mrclab.capture.reader import read_capture

    number = 0
    for number, record in enumerate(read_capture(path), 1):
        if number == wanted:
            say(_line(number, record, names).lstrip() + "\n".join(describe(record, names)))
            return
    raise InputError(f"{path} has no frame {wanted}: it holds {number:,}.")


def dissector(
    install: Annotated[bool, Option("--install", help="Copy it to your Wireshark plug-in folder.")] = False,
    path_only: Annotated[bool, Option("--path", help="Print only where it is, for scripts.")] = False,
) -> None:
    """Say where the Wireshark dissector for MRC is and how to load it, or install it."""
    from mrclab.capture import dissector as script

    place = script.install() if install else script.SCRIPT
    if path_only:
        say(str(place))
        return
    if install:
        say(f"Installed as {place}. Wireshark and tshark load it when they next start.")
    elif script.installed_path().exists():
        say(f"{place}\n{script.installed_path()} is installed, so Wireshark needs no option to load it.")
    else:
        option = shlex.quote(f"lua_script:{place}")
        say(f"{place}\nLoad it once:    wireshark -X {option} FILE.pcap   (tshark: add -r before the file)")
        say(f"Load it always:  mrclab dissector --install   (copies it to {script.plugin_folder()})")
    say("Run Wireshark as an ordinary user: as root, it may refuse Lua scripts.")
