"""A distribution of flow sizes, as HPCC's and htsim's users keep them: a size in bytes, and the share up to it.

0 0
10000 15
30000000 100
"""

import re
from bisect import bisect_left
from functools import lru_cache
from itertools import pairwise
from math import isclose
from typing import NamedTuple

from mrclab.errors import InputError
from mrclab.workloads.entry import MAX_TRANSFER_BYTES

_NUMBER = re.compile(r"(?:\d{1,20}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)


class Sizes(NamedTuple):
    """The points are joined by straight lines."""

    sizes: tuple[float, ...]
    shares: tuple[float, ...]  # from 0 to 1

    @property
    def mean(self) -> float:
        points = pairwise(zip(self.sizes, self.shares, strict=True))
        return max(sum((a + b) / 2 * (above - below) for (a, below), (b, above) in points), 1)

    def at(self, share: float) -> int:
        index = max(bisect_left(self.shares, share), 1)
        (a, b), (below, above) = self.sizes[index - 1 : index + 1], self.shares[index - 1 : index + 1]
        return max(round(a + (b - a) * (share - below) / (above - below)) if above > below else round(b), 1)


@lru_cache(maxsize=4)
def parse_sizes(text: str, name: str) -> Sizes:
    points: list[tuple[float, float]] = []
    last_line = 1
    for line, content in enumerate(text.splitlines(), 1):
        words = [word.removesuffix("%") for word in re.split(r'[\s,;"]+', content.partition("#")[0]) if word]
        numbers = [float(word) for word in words if _NUMBER.fullmatch(word)]
        # Before the first point there may be headings, or the mean alone, as in Homa's files.
        if not words or (not points and (not numbers or len(words) == 1)):
            continue
        if len(words) != 2 or len(numbers) != 2:
            raise InputError(
                f"{name}:{line}: expected a size in bytes and the share of flows up to it, like `10000 15`. "
                "Use two columns, with a point for decimals."
            )
        if points and (numbers[0] < points[-1][0] or numbers[1] < points[-1][1]):
            raise InputError(
                f"{name}:{line}: a number is lower than the one above it. The shares must be cumulative."
            )
        if numbers[0] > MAX_TRANSFER_BYTES:
            raise InputError(f"{name}:{line}: a flow is at most 1TiB.")
        points.append((numbers[0], numbers[1]))
        last_line = line
    if not points:
        raise InputError(f"{name}: there is no size in it. Add lines like `10000 15`.")
    whole = points[-1][1]
    if not (isclose(whole, 1, rel_tol=1e-4) or isclose(whole, 100, rel_tol=1e-4)):
        raise InputError(
            f"{name}:{last_line}: the shares end at {whole:g}, not at 1 or 100. Is the file whole?"
        )
    points.insert(0, (points[0][0], 0))  # whatever share the first point has is of just that size
    return Sizes(tuple(size for size, _ in points), tuple(share / whole for _, share in points))
