"""Stage 1: includes, macros and comments. Every line that is left remembers where it came from."""

import io
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from pcpp import Preprocessor

from mrclab.compiler.places import INCLUDE_FOLDER, Place
from mrclab.compiler.sources import NO_OPTIONS, Preprocessing
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import read_text

MAX_INCLUDES = 200
MAX_EXPANSIONS = 200_000


class Line(NamedTuple):
    text: str  # with its macros expanded
    place: Place


class _P4Preprocessor(Preprocessor):  # type: ignore[misc]
    def __init__(self, options: Preprocessing) -> None:
        super().__init__()
        for folder in (INCLUDE_FOLDER, *options.include_folders):
            self.add_path(str(folder.resolve()))
        self.rewrite_paths: list[Any] = []  # so that tokens carry whole paths
        self.define("__TARGET_BMV2__ 1")
        self.files: dict[Path, list[str]] = {}
        self.directive: Any = None
        self.includes = self.expansions = 0
        for define in options.defines:
            name, has_value, value = define.partition("=")
            try:
                self.define(f"{name} {value if has_value else 1}")
            except (InputError, IndexError):
                raise InputError(f"-D {define!r}: this is not a macro that #define would take.") from None

    def read(self, path: Path) -> str:
        # Pasting from a web page or a PDF brings no-break spaces.
        text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
        self.files[path] = text.splitlines()
        return "\n".join([*self.files[path], ""])

    def place(self, file: str, line: int) -> Place:
        lines = self.files.get(Path(file), [])
        text = lines[line - 1].rstrip() if 0 < line <= len(lines) else ""
        return Place(Path(file), line, len(text) - len(text.lstrip()), len(text.strip()), text)

    def refuse(self, message: str) -> NoReturn:
        raise self.place(self.directive.source, self.directive.lineno).error(message)

    def on_directive_handle(self, directive: Any, *rest: Any) -> Any:
        self.directive = directive
        if directive.value in ("define", "undef", "ifdef", "ifndef", "include", "if", "elif") and not rest[0]:
            self.refuse(f"#{directive.value} needs something after it.")
        return super().on_directive_handle(directive, *rest)

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: Any) -> bool:
        if directive.value == "error":
            self.refuse("".join(token.value for token in tokens))
        if directive.value not in ("pragma", "warning", "line"):
            known = ["include", "define", "undef", "if", "ifdef", "ifndef", "else", "elif", "endif"]
            self.refuse(f"unknown directive '#{directive.value}'. {suggest(directive.value, known)}")
        return True

    def on_file_open(self, is_system_include: bool, path: str) -> io.StringIO:
        if not Path(path).is_file():
            raise FileNotFoundError
        self.includes += 1
        if self.includes > MAX_INCLUDES:
            self.refuse(f"over {MAX_INCLUDES} files are included. Does this one include itself?")
        return io.StringIO(self.read(Path(path)))

    def on_include_not_found(self, is_malformed: bool, is_system: bool, folder: str, name: str) -> NoReturn:
        if is_system or is_malformed:
            self.refuse(
                "only <core.p4> and <v1model.p4> are built in. "
                'Write a file of your own as "name.p4", or give its folder with -I.'
            )
        near = [file.name for file in (Path(folder) / name).parent.glob("*.p4")]
        hint = suggest(Path(name).name, near) if near else "Check the path."
        self.refuse(f"there is no file '{name}'. {hint} To search another folder, give it with -I.")

    def on_error(self, file: str, line: int, message: str) -> NoReturn:
        raise self.place(file, line).error(message)

    def expand_macros(self, tokens: list[Any], *rest: Any) -> Any:
        self.expansions += 1
        if self.expansions > MAX_EXPANSIONS:
            self.refuse(f"the macros up to here expand over {MAX_EXPANSIONS:,} times. Simplify them.")
        return super().expand_macros(tokens, *rest)


def preprocess(source: Path, options: Preprocessing = NO_OPTIONS) -> Iterator[Line]:
    preprocessor = _P4Preprocessor(options)
    preprocessor.parse(preprocessor.read(source), str(source))
    try:
        tokens = list(iter(preprocessor.token, None))
    except (IndexError, AttributeError, AssertionError, TypeError, KeyError):
        # How pcpp meets a directive or a macro call that stops short.
        if preprocessor.directive is None:
            raise
        preprocessor.refuse("this directive, or a use of a macro after it, is incomplete.")
    for (file, line), group in groupby(tokens, lambda token: (token.source, token.lineno)):
        if text := "".join(token.value for token in group).strip():
            yield Line(text, preprocessor.place(file, line))
