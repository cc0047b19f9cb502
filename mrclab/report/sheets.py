"""The sizes at which charts are drawn, and fitting text to them."""

import textwrap
from typing import NamedTuple

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path


class Sheet(NamedTuple):
    """Lengths are in inches, and text in points."""

    width: float
    plot_height: float
    font: float
    small_font: float
    key_width: float  # beside the chart. With none, the key goes below
    is_paper: bool = False  # it may be printed in grey
    left: float | None = None  # a fixed margin, so that every chart's time axis lines up with the others'

    @property
    def line(self) -> float:
        """The height of a line of small text."""
        return 1.25 * self.small_font / 72

    def fit(self, text: str, width: float, lines: int = 1, is_small: bool = True) -> str:
        """Wrapped, and cut short if it must be."""
        font = FontProperties(size=self.small_font if is_small else self.font)
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        letters = max(min(len(text), round(3 * 72 * width / font.get_size())), 2)
        while True:
            fitted = textwrap.wrap(text, letters) if lines > 1 else [text]
            fitted[lines - 1 :] = [_cut(" ".join(fitted[lines - 1 :]), letters)] * (len(fitted) >= lines)
            widest = max((_inches(line, font) for line in fitted), default=0.0)
            if widest <= width or letters == 2:
                return "\n".join(fitted)
            letters = max(min(letters - 1, int(1 + max(map(len, fitted)) * width / widest)), 2)

    def measure(self, text: str) -> float:
        font = FontProperties(size=self.small_font)
        return max((_inches(line, font) for line in text.splitlines()), default=0.0)


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _inches(text: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


SCREEN = Sheet(10.4, 2.0, 9.5, 8.5, 1.85, left=1.75)
PHONE = Sheet(3.7, 1.7, 8.5, 8, 0)
# By columns. These widths fit the pages of ACM, IEEE and USENIX.
PAPER = {1: Sheet(3.33, 1.45, 8, 7, 0, is_paper=True), 2: Sheet(7.0, 1.6, 8, 7, 1.5, is_paper=True)}
