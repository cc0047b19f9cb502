"""Where something stands in a P4 source file, and the messages that point there."""

from dataclasses import dataclass, field
from pathlib import Path

from mrclab.errors import InputError

INCLUDE_FOLDER = Path(__file__).resolve().parent / "include"
MAX_SHOWN_COLUMNS = 160


class CompileError(InputError):
    """The program is wrong, or needs what the built-in compiler lacks."""


@dataclass(frozen=True)
class Place:
    file: Path
    line: int
    column: int  # from 0
    width: int
    text: str = field(repr=False)  # the whole line

    @property
    def is_built_in(self) -> bool:
        return self.file.parent == INCLUDE_FOLDER

    @property
    def fragment(self) -> str:
        return self.text[self.column : self.column + self.width]

    def __str__(self) -> str:
        here = Path.cwd()
        return f"{self.file.relative_to(here) if self.file.is_relative_to(here) else self.file}:{self.line}"

    def through(self, last: "Place") -> "Place":
        """From here to the end of `last`, or of this line."""
        on_this_line = (last.file, last.line) == (self.file, self.line)
        end = last.column + last.width if on_this_line else len(self.text)
        return Place(self.file, self.line, self.column, max(end - self.column, self.width), self.text)

    def message(self, severity: str, text: str) -> str:
        first = max(0, self.column - MAX_SHOWN_COLUMNS + 40)
        shown = self.text[first : first + MAX_SHOWN_COLUMNS].replace("\t", " ")
        caret = (
            " " * (self.column - first) + "^" + "~" * (min(self.width, len(shown) + first - self.column) - 1)
        )
        return f"{self}:{self.column + 1}: {severity}{text}\n{self.line:>5} | {shown}\n{'':>5} | {caret}"

    def error(self, text: str) -> CompileError:
        return CompileError(self.message("", text))

    def unsupported(self, what: str) -> CompileError:
        return self.error(
            f"the built-in compiler does not support {what}. Try p4c (https://github.com/p4lang/p4c), with --compiler p4c."
        )
