"""Where the prompt's lines come from: a pipe, or a terminal with history and completion."""

import glob
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from mrclab.cli.output import say

Completions = Callable[[str], Iterable[str]]  # the words that may follow the start of a line


def piped_lines(prompt: str) -> Iterator[str]:
    while raw := sys.stdin.buffer.readline():
        line = raw.decode("utf-8-sig", "replace").rstrip()
        say(prompt + line)
        yield line


def typed_lines(prompt: str, completions: Completions) -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    with suppress(ImportError):
        _complete_on_tab(completions)
    while True:
        try:
            yield input(prompt)
        except KeyboardInterrupt:
            say("\nType `exit`, or press Ctrl-D, to leave.")
        except EOFError:
            say()
            return


def _complete_on_tab(completions: Completions) -> None:
    import readline

    def complete(start: str, index: int) -> str | None:
        before = readline.get_line_buffer()[: readline.get_begidx()]
        if before.split() == ["source"]:
            matches = _files(start)
        else:
            # In `p1l1-p1`, the name to complete is the last.
            joined = start[: max(start.rfind("-"), start.rfind(">")) + 1]
            matches = [
                joined + word + " " for word in completions(before) if (joined + word).startswith(start)
            ]
        return matches[index] if index < len(matches) else None

    readline.set_completer(complete)
    readline.set_completer_delims(" ")
    readline.parse_and_bind("tab: complete")


def _files(start: str) -> list[str]:
    found = glob.glob(glob.escape(os.path.expanduser(start)) + "*")  # noqa: PTH111, PTH207
    return [name + "/" if os.path.isdir(name) else name for name in found]  # noqa: PTH112
