"""What holds streams back, and the fair rates that follow.

A limit is a row of numbers, one for each stream: the seconds of a link, or of a set of links, that one of the
stream's bytes takes. In a large fabric most rows are the same, and one of each is enough.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mrclab.engines.flow.arrays import Flags, Floats, Ints, Matrix, signatures
from mrclab.engines.flow.constants import Constants

LOCAL, SENDER, LAST_HOP, CORE = range(4)  # the first two make a sender wait, and waste nothing
DEAD = 1e-30  # the capacity of what has none
LEAST_RATE = 1e-15  # in bytes a second. Anything slower crosses something dead
MOST_TOLD_APART = 2000  # streams. With more, all that are under way are solved together
MOST_REMEMBERED = 10_000
ROUNDING = 1e-9


class Rows(NamedTuple):
    times: Matrix
    kinds: Ints

    @classmethod
    def of(cls, loads: Matrix, capacities: Floats | float, kinds: Ints | int) -> "Rows":
        count = loads.shape[0]
        each = np.repeat(np.broadcast_to(np.maximum(capacities, DEAD), count), np.diff(loads.indptr))
        times = sparse.csr_array((loads.data / each, loads.indices, loads.indptr), shape=loads.shape)
        return cls(times, np.broadcast_to(kinds, count))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        times = sparse.vstack([part.times for part in parts], format="csr")
        return cls(times, np.concatenate([part.kinds for part in parts]))

    def at(self, rows: Ints) -> "Rows":
        return Rows(self.times[rows], self.kinds[rows])

    def distinct(self) -> tuple[Ints, Ints]:
        """One row of each sort, and each row's sort."""
        streams = self.times.shape[1]
        numbers = signatures(streams + CORE + 1)
        marks = (self.times @ numbers[:streams]) * numbers[streams + self.kinds]
        return np.unique(marks, return_index=True, return_inverse=True)[1:]


class Folded:
    """The rows of a whole fabric, one of each sort, of which a fault replaces a few."""

    def __init__(self, rows: Rows) -> None:
        firsts, self._sorts = rows.distinct()
        self._rows, self._counts = rows.at(firsts), np.bincount(self._sorts)

    def without(self, rows: Ints) -> Rows:
        left = self._counts - np.bincount(self._sorts[rows], minlength=len(self._counts))
        return self._rows.at(np.flatnonzero(left))


class Limits:
    """For one state of the fabric."""

    def __init__(self, rows: Rows, constants: Constants, kept: Floats | float = 1.0) -> None:
        """`kept` is the share of the usual efficiency that each stream has."""
        rows = rows.at(rows.distinct()[0])
        times = rows.times.tocsc()
        self._starts, self._rows = times.indptr, times.indices
        self._streams = np.repeat(np.arange(times.shape[1]), np.diff(self._starts))
        self._kinds, self._pattern = rows.kinds[self._rows], times
        shares = constants.efficiency * np.broadcast_to(np.maximum(kept, DEAD), times.shape[1])[self._streams]
        self._full = np.where(self._kinds == CORE, constants.full_core, 1.0)
        shares *= self._full
        self._times: Floats = times.data / np.where(self._kinds == LOCAL, 1.0, shares)
        self._waste = np.array([0, 0, constants.crowding_last_hop, constants.crowding_core])[self._kinds]

        offered = 1 / np.maximum.reduceat(self._times * (self._kinds <= SENDER), self._starts[:-1])
        crowded = self._crowded(slice(None), self._times * offered[self._streams])
        rates = 1 / np.maximum.reduceat(crowded, self._starts[:-1])
        self.alone: Floats = np.where(rates < LEAST_RATE, 0.0, rates)
        self._neighbours: dict[int, frozenset[int]] = {}
        self._solved: dict[tuple[tuple[int, ...], tuple[float, ...]], Floats] = {}

    @property
    def tells_apart(self) -> bool:
        return len(self.alone) <= MOST_TOLD_APART

    @cached_property
    def _touching(self) -> Matrix:
        pattern = self._pattern.astype(bool)
        return (pattern.T @ pattern).tocsr()

    def neighbours(self, stream: int) -> frozenset[int]:
        """Those that share a limit with it."""
        if stream not in self._neighbours:
            first, end = self._touching.indptr[stream : stream + 2]
            self._neighbours[stream] = frozenset(self._touching.indices[first:end].tolist())
        return self._neighbours[stream]

    def rates(self, streams: tuple[int, ...], most: tuple[float, ...]) -> Floats:
        """When just these are under way, each wanting no more than its `most`."""
        if (streams, most) not in self._solved:
            if len(self._solved) == MOST_REMEMBERED or not self.tells_apart:
                self._solved.clear()
            self._solved[streams, most] = self._solve(np.array(streams), np.array(most))
        return self._solved[streams, most]

    def _solve(self, streams: Ints, most: Floats) -> Floats:
        counts = self._starts[streams + 1] - self._starts[streams]
        starts = np.cumsum(counts) - counts
        entries = np.arange(counts.sum()) + np.repeat(self._starts[streams] - starts, counts)
        rows = np.unique(self._rows[entries], return_inverse=True)[1]
        owners, times = np.repeat(np.arange(len(streams)), counts), self._times[entries]
        most = np.where(self.alone[streams] > 0, most, 0.0)

        offered = _fill(rows, owners, starts, times * (self._kinds[entries] <= SENDER), most)
        demands = np.bincount(rows, times * offered[owners]).astype(float)[rows]
        if demands.max() <= 1 + ROUNDING:
            return offered
        return _fill(rows, owners, starts, self._crowded(entries, demands), most)

    def _crowded(self, entries: Ints | slice, demands: Floats) -> Floats:
        """Their times, when their links are offered so many times what they can carry."""
        factors = 1 + self._waste[entries] * (1 - 1 / np.maximum(demands, 1))
        factors = np.maximum(factors, self._full[entries])  # never above the usual efficiency
        times: Floats = self._times[entries] * factors
        return times


def _fill(rows: Ints, owners: Ints, starts: Ints, times: Floats, most: Floats) -> Floats:
    """Max-min fairness. A round settles every row whose streams have no tighter limit elsewhere."""
    rates, free = np.zeros(len(most)), most > 0
    while free.any():
        counted: Flags = free[owners] & (times > 0)
        room = np.maximum(1 - np.bincount(rows, times * rates[owners]), 0)
        demand = np.bincount(rows, times * counted)
        levels = np.where(counted, (room / np.maximum(demand, DEAD))[rows], np.inf)
        own = np.minimum(np.minimum.reduceat(levels, starts), most)
        is_settled = np.bincount(rows, counted & (own[owners] < levels * (1 - ROUNDING))) == 0
        done = free & (np.logical_or.reduceat(counted & is_settled[rows], starts) | (own == most))
        rates[done] = own[done]
        free &= ~done
    return rates
