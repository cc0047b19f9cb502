"""Building a graph, one operation at a time."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache
from math import inf
from numbers import Integral, Real
from pathlib import Path

from mrclab.errors import InputError
from mrclab.workloads.graph.collectives import AllToAll
from mrclab.workloads.graph.exchange import Exchange, Message

MAX_OPERATIONS = 5_000_000  # in one step, over all ranks
MAX_BYTES = 2**40
COMPUTE = "compute"


@dataclass(slots=True, eq=False)
class Operation:
    rank: int
    index: int  # among its rank's
    kind: str  # the heading under which its time is reported
    place: str  # where it was written, for errors
    after: list[int] = field(default_factory=list, kw_only=True)  # the indexes of those that must end first


@dataclass(slots=True, eq=False)
class Compute(Operation):
    seconds: float
    stream: int | None  # a rank does one thing at a time on each. None is for a plain delay


@dataclass(slots=True, eq=False)
class Transfer(Operation):
    """One rank's side of a message or a collective."""

    exchange: Exchange
    member: int
    tag: Hashable
    meeting: int = -1  # a number that all its sides share, once they are matched

    @property
    def is_send(self) -> bool:
        return isinstance(self.exchange, Message) and self.member == 0

    @property
    def is_receive(self) -> bool:
        return isinstance(self.exchange, Message) and self.member == 1


After = Operation | Iterable[Operation | None] | None


class Graph:
    """One step of a job. Each method adds an operation and returns it, for later ones to name in `after`.

    `place` is what an error will call the operation. By default, that is the line of Python that added it.
    """

    def __init__(self, ranks: int, alike: int = 1) -> None:
        # The ranks whose operations are wanted. Each stands for itself and those up to the next.
        self.leaders = range(0, ranks, alike)
        self.ranks: list[list[Operation]] = [[] for _ in range(ranks)]
        self.operations: list[Operation] = []  # in the order added
        self._members: dict[tuple[int, ...], dict[int, int]] = {}  # of each group so far, by rank

    def compute(
        self, rank: int, seconds: float, after: After = None, *, stream: int | None = 0, place: str = ""
    ) -> Operation:
        place = place or _caller()
        if not (isinstance(seconds, float | Real) and 0 <= seconds < inf):
            raise InputError(f"{place}: {seconds!r} is no time to compute for. Give seconds, zero or more.")
        rank = self._rank(rank, place)
        return self._add(Compute(rank, len(self.ranks[rank]), COMPUTE, place, float(seconds), stream), after)

    def send(
        self,
        rank: int,
        target: int,
        size: int,
        after: After = None,
        *,
        tag: Hashable = 0,
        kind: str = Message.word,
        place: str = "",
    ) -> Operation:
        """It does not wait for its receive, and ends when it is acknowledged."""
        place = place or _caller()
        return self._message(rank, target, 0, _size(size, place), after, tag, kind, place)

    def receive(
        self, rank: int, source: int, after: After = None, *, tag: Hashable = 0, place: str = ""
    ) -> Operation:
        """It gets the size and kind of its send."""
        return self._message(source, rank, 1, 0, after, tag, Message.word, place or _caller())

    def join(
        self,
        rank: int,
        collective: Exchange,
        after: After = None,
        *,
        tag: Hashable = 0,
        kind: str = "",
        place: str = "",
    ) -> Operation:
        """Take part in a collective, which ends here once this rank has its result."""
        place = place or _caller()
        rank, members = self._rank(rank, place), self._members_of(collective, place)
        if rank not in members:
            raise InputError(f"{place}: rank {rank} is not in the group of its {collective}. Add it there.")
        if len(members) == 1:
            return self.compute(rank, 0.0, after, stream=None, place=place)
        index, kind = len(self.ranks[rank]), str(kind or collective.word)
        return self._add(Transfer(rank, index, kind, place, collective, members[rank], tag), after)

    def require(self, operation: Operation, after: After) -> None:
        """Make an operation wait for more, which may have been added later than it."""
        for earlier in after if isinstance(after, Iterable) else [after]:
            if earlier is None:
                continue
            if not isinstance(earlier, Operation) or earlier.rank != operation.rank:
                raise InputError(
                    f"{operation.place}: rank {operation.rank} can wait only for its own operations. "
                    "To wait for another rank, receive a message from it."
                )
            operation.after.append(earlier.index)

    def _message(
        self,
        source: int,
        target: int,
        member: int,
        size: int,
        after: After,
        tag: Hashable,
        kind: str,
        place: str,
    ) -> Operation:
        group = self._rank(source, place), self._rank(target, place)
        if source == target:
            raise InputError(f"{place}: rank {source} is at both ends of a message. Name another rank.")
        rank, message = group[member], Message(group, size)
        return self._add(Transfer(rank, len(self.ranks[rank]), str(kind), place, message, member, tag), after)

    def _add(self, operation: Operation, after: After) -> Operation:
        if len(self.operations) == MAX_OPERATIONS:
            raise InputError(
                f"{operation.place}: a step has at most {MAX_OPERATIONS:,} operations. Use a part of the work."
            )
        self.require(operation, after)
        self.ranks[operation.rank].append(operation)
        self.operations.append(operation)
        return operation

    def _rank(self, rank: int, place: str) -> int:
        if not (isinstance(rank, int | Integral) and 0 <= rank < len(self.ranks)):
            raise InputError(f"{place}: there is no rank {rank!r}. Use 0 to {len(self.ranks) - 1}.")
        return int(rank)

    def _members_of(self, collective: Exchange, place: str) -> dict[int, int]:
        if not isinstance(collective, Exchange):
            raise InputError(
                f"{place}: {collective!r:.60} is no collective. Give one like AllGather(group, size)."
            )
        group = collective.group
        _size(collective.size, place)
        if isinstance(collective, AllToAll) and (sizes := collective.sizes) is not None:
            is_square = {len(sizes), *map(len, sizes)} == {len(group)}
            if not (is_square and isinstance(sizes, tuple) and all(isinstance(row, tuple) for row in sizes)):
                raise InputError(f"{place}: `sizes` must be {len(group)} tuples of {len(group)} sizes each.")
        if group not in self._members:
            members = {self._rank(rank, place): member for member, rank in enumerate(group)}
            if len(members) < len(group):
                raise InputError(f"{place}: the group of its {collective} has a rank twice. Keep one.")
            self._members[group] = members
        return self._members[group]


def _size(size: int, place: str) -> int:
    if not (isinstance(size, int | Integral) and 0 <= size <= MAX_BYTES):
        raise InputError(f"{place}: {size!r} is no size. Give a whole number of bytes, up to 1TiB.")
    return int(size)


def _caller() -> str:
    """The line that called the Graph method which calls this."""
    frame = sys._getframe(2)
    return _line(frame.f_code.co_filename, frame.f_lineno)


@cache
def _line(file: str, number: int) -> str:
    return f"{Path(file).name}, line {number}"
