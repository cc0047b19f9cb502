"""Running `mrclab` in this process, as a user would type it."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

from mrclab.cli.main import main


class Done(NamedTuple):
    status: int
    text: str  # stdout and stderr


def mrclab(*arguments, cwd=".", stdin=""):
    output = io.StringIO()
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        mock.patch.object(sys, "argv", ["mrclab", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
    ):
        try:
            main()
        except SystemExit as exit_:
            return Done(exit_.code or 0, output.getvalue())
    return Done(0, output.getvalue())
