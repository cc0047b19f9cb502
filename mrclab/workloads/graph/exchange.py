"""What all collectives have in common, and the simplest one: a message from one rank to another."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from math import ceil
from typing import ClassVar, NamedTuple

MAX_WRITE_BYTES = 2**30
NUMBER_BYTES = 4  # a tensor is cut only between its numbers
CHANNELS = 2  # of one exchange

Span = tuple[int, int]  # of a tensor's bytes


class Put(NamedTuple):
    """Send a span of the tensor to a member, and go on at once."""

    member: int
    span: Span
    channel: int = 0


class Take(NamedTuple):
    """Wait for a member's next message on a channel. It is added to the span, or else replaces it."""

    member: int
    span: Span
    adds: bool = False
    channel: int = 0


Lane = Iterator[Put | Take]  # moves that are made one after another


class Block(NamedTuple):
    """A span of a result, which must hold the sum of what these ranks began with there."""

    span: Span
    ranks: tuple[int, ...]


@dataclass(slots=True)
class Volume:
    """What one rank sends to another."""

    bytes: int = 0
    messages: int = 0

    def add(self, size: int, messages: int = 1) -> None:
        self.bytes += size
        self.messages += messages


@dataclass(frozen=True)
class Exchange(ABC):
    """Each member starts with a tensor of its own. A member is known by its place in `group`."""

    word: ClassVar[str]

    group: tuple[int, ...]  # ranks
    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", tuple(self.group))

    @abstractmethod
    def lanes(self, member: int, mtu: int) -> list[Lane]:
        """The algorithm. A member's lanes run side by side."""

    @abstractmethod
    def result(self, member: int) -> Iterable[Block]:
        """The definition, against which the algorithm's outcome is checked."""

    def volumes(self, member: int, mtu: int) -> dict[int, Volume]:
        """By the member that it goes to."""
        volumes: dict[int, Volume] = {}
        for move in chain(*self.lanes(member, mtu)):
            if isinstance(move, Put):
                volumes.setdefault(move.member, Volume()).add(length(move.span))
        return dict(sorted(volumes.items()))

    def __str__(self) -> str:
        return f"{self.word} of {self.size:,} bytes"


class Message(Exchange):
    """From the first of its group to the second."""

    word = "message"

    def lanes(self, member: int, mtu: int) -> list[Lane]:
        return [(Take(0, span) if member else Put(1, span) for span in slices((0, self.size)))]

    def result(self, member: int) -> list[Block]:
        return [Block((0, self.size), self.group[:1])]


def length(span: Span) -> int:
    return span[1] - span[0]


def split(span: Span, parts: int) -> list[Span]:
    start, end = span
    numbers = (end - start) // NUMBER_BYTES
    cuts = (start + numbers * part // parts * NUMBER_BYTES for part in range(parts))
    return list(pairwise((*cuts, end)))


def slices(span: Span, parts: int = 1) -> list[Span]:
    """That many, or more if a write could not hold one."""
    if parts == 1 and length(span) <= MAX_WRITE_BYTES:
        return [span]
    return split(span, max(parts, ceil(length(span) / (MAX_WRITE_BYTES - 2 * NUMBER_BYTES))))
