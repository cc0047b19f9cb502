"""`mrclab libmrc`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from mrclab.cli.output import say
from mrclab.errors import InputError
from mrclab.inputs.document import user_path

REPOSITORY = "https://github.com/opencomputeproject/OCP-Multipath-Reliable-Connection"


def libmrc(
    headers: Annotated[Path, Option(metavar="DIR", help="Your copy of OCP's repository, which holds mrc.h.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where lib_mrc.so goes. It is made if need be.")],
) -> None:
    """Build lib_mrc.so, so that programs written for OCP's mrc.h run on a lab's hosts."""
    from mrclab.hosts.programs.c.build import ocp_library

    headers, out = user_path(headers), user_path(out)
    for name in ("mrc.h", "mrc_api_ver.h"):
        if not (headers / name).is_file():
            raise InputError(f"--headers: there is no {headers / name}. Name your copy of {REPOSITORY}.")
    content, library = ocp_library(headers), out / "lib_mrc.so"
    try:
        out.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")  # a running program may have the old one mapped
        partial.write_bytes(content)
        partial.replace(library)
    except OSError as error:
        raise InputError(f"--out: cannot write {library}: {error.strerror}. Choose another folder.") from None
    say(f"Wrote {library}. Link a program with it and -libverbs, and run that on a host.")
