"""Printing for people. Markup is off, so a name from a user's file is never taken for a style."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Cell = str | int | Text


def console(stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=200 if piped else None)


def say(text: str | Text = "", style: str | None = None) -> None:
    console().print(text, style=style, soft_wrap=True)


def complain(message: object) -> None:
    console(stderr=True).print(Text.assemble(("error: ", "bold red"), str(message)), soft_wrap=True)


def good(text: str) -> Text:
    return Text(text, "green")


def bad(text: str) -> Text:
    return Text(text, "bold red")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A heading that starts with `>` has its column set to the right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        grid.add_column(
            heading.lstrip(">"), justify="right" if heading.startswith(">") else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(f"{cell:,}" if isinstance(cell, int) else cell for cell in row))
    console().print(grid)
