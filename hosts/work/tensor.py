"""The numbers that a collective moves and adds, and the check of its result.

Each byte is a number, and sums wrap round at 256. So a sum is exact, in whatever order it is made.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from random import Random

import numpy as np

from mrclab.workloads.graph.exchange import Block, Span, length

HEAD_BYTES = 8  # what is kept of each span, where tensors are too large to hold
_PERIOD = 16_381  # a prime. Every rank's numbers repeat after so many
_RANK_STRIDE = 7919


@cache
def _numbers() -> bytes:
    return Random(1).randbytes(_PERIOD) * 2


@lru_cache(maxsize=512)
def _sums(ranks: tuple[int, ...]) -> bytes:
    """One period of the sum of these ranks' numbers, twice over."""
    numbers, total = np.frombuffer(_numbers(), np.uint8), np.zeros(_PERIOD, np.uint8)
    for rank in ranks:
        start = rank * _RANK_STRIDE % _PERIOD
        total += numbers[start : start + _PERIOD]
    return total.tobytes() * 2


def _repeat(periods: bytes, start: int, count: int) -> bytes:
    start %= _PERIOD
    if count <= _PERIOD:
        return periods[start : start + count]
    whole, rest = divmod(count, _PERIOD)
    return b"".join([periods[start : start + _PERIOD]] * whole + [periods[start : start + rest]])


class Tensor:
    """One rank's, in one exchange. A span takes memory only once it has been read or written."""

    def __init__(self, rank: int, seed: int, is_whole: bool) -> None:
        self._rank, self._seed, self._is_whole = rank, seed, is_whole
        self._held: dict[int, tuple[int, bytes]] = {}  # by a span's start: its end, and its numbers

    def read(self, span: Span) -> bytes:
        start, end = span
        if start == end:
            return b""
        if start not in self._held:
            first = self._seed + start + self._rank * _RANK_STRIDE
            self._held[start] = end, _repeat(_numbers(), first, self._kept(span))
        return self._held[start][1]

    def write(self, span: Span, numbers: bytes) -> None:
        if length(span):
            self._held[span[0]] = span[1], numbers

    def add(self, span: Span, numbers: bytes) -> None:
        own = self.read(span)
        if len(own) == len(numbers):  # or else the sum is left wrong, and will be found so
            self.write(span, (np.frombuffer(own, np.uint8) + np.frombuffer(numbers, np.uint8)).tobytes())

    def holds(self, result: Iterable[Block]) -> bool:
        for (start, stop), ranks in result:
            alone = len(ranks) == 1
            sums, shift = (_numbers(), ranks[0] * _RANK_STRIDE) if alone else (_sums(ranks), 0)
            while start < stop:
                end, numbers = self._held.get(start, (stop, None))
                if numbers != _repeat(sums, self._seed + start + shift, self._kept((start, end))):
                    return False
                start = end
        return True

    def _kept(self, span: Span) -> int:
        return length(span) if self._is_whole else min(length(span), HEAD_BYTES)
