"""The lines of Python that a program's C calls."""

from mrclab.switch.generator.ir import Expr
from mrclab.switch.generator.render import INDENT


class Snippets:
    def __init__(self) -> None:
        self.constructs: set[str] = set()  # those of the program that need them
        self.calls = 0
        self._numbers: dict[tuple[str, int], int] = {}

    def number(self, code: Expr, is_statement: bool) -> int:
        """Of the function that runs this `code`. It takes the frame, and then the values of its arguments."""
        self.calls += 1
        text = code.text.format(*(f"a{index}" for index in range(len(code.args))))
        line = text if is_statement else f"return {text}"
        return self._numbers.setdefault((line, len(code.args)), len(self._numbers))

    def functions(self) -> list[list[str]]:
        """Their definitions, and then a statement that returns them all."""
        functions = []
        for (line, arguments), number in self._numbers.items():
            parameters = "".join(f", a{index}" for index in range(arguments))
            functions.append([f"def snippet{number}(frame{parameters}):", INDENT + line])
        return [
            *functions,
            [f"return ({''.join(f'snippet{number}, ' for number in self._numbers.values())})"],
        ]
