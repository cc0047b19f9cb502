"""The collectives: each one's algorithm, and what it must leave at each member."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar

from mrclab.workloads.graph.exchange import (
    Block,
    Exchange,
    Lane,
    Put,
    Span,
    Take,
    Volume,
    length,
    slices,
    split,
)

RING_SLICES = 4  # of each chunk, so that one travels while the next is still arriving
SLICES_PER_HOP = 32  # along a chain or a tree, so that filling it takes about 3% of the time
MIN_SLICE_PACKETS = 16


def _slice_count(size: int, mtu: int, most: int) -> int:
    return max(1, min(most, size // mtu // MIN_SLICE_PACKETS))


def ring_slices(size: int, members: int, mtu: int) -> int:
    return _slice_count(size // members, mtu, RING_SLICES)


def tree_slices(half_bytes: int, members: int, mtu: int) -> int:
    return _slice_count(half_bytes, mtu, 2 * SLICES_PER_HOP * members.bit_length())


def chain_slices(size: int, members: int, mtu: int) -> int:
    return _slice_count(size, mtu, SLICES_PER_HOP * (members - 1))


@lru_cache(maxsize=256)
def _chunks(size: int, members: int, mtu: int) -> list[list[Span]]:
    """A ring's: one for each member, in slices."""
    parts = ring_slices(size, members, mtu)
    return [slices(chunk, parts) for chunk in split((0, size), members)]


class Ring(Exchange):
    """In each round, every member passes one chunk to the next. A lap has a round for each member but one."""

    laps: ClassVar[tuple[bool, ...]]  # for each: whether what arrives is added
    first_chunk: ClassVar[int] = 0  # counted from the member's own

    def lanes(self, member: int, mtu: int) -> list[Lane]:
        return [self._lane(member, _chunks(self.size, len(self.group), mtu))]

    def _lane(self, member: int, chunks: list[list[Span]]) -> Lane:
        members, first = len(self.group), member + self.first_chunk
        left, right = (member - 1) % members, (member + 1) % members
        rounds = len(self.laps) * (members - 1)
        for span in chunks[first % members]:
            yield Put(right, span)
        for done in range(rounds):
            for span in chunks[(first - done - 1) % members]:
                yield Take(left, span, adds=self.laps[done // (members - 1)])
                if done + 1 < rounds:
                    yield Put(right, span)

    def volumes(self, member: int, mtu: int) -> dict[int, Volume]:
        """Without going through a wide ring's millions of moves: a lap sends every chunk but one."""
        members, volume = len(self.group), Volume()
        chunks = _chunks(self.size, members, mtu)
        for lap in range(len(self.laps)):
            kept = chunks[(member + self.first_chunk + lap + 1) % members]
            volume.add(self.size - sum(map(length, kept)), sum(map(len, chunks)) - len(kept))
        return {(member + 1) % members: volume}


class ReduceScatter(Ring):
    word = "reducescatter"
    laps = (True,)
    first_chunk = -1

    def result(self, member: int) -> list[Block]:
        return [Block(split((0, self.size), len(self.group))[member], self.group)]


class AllGather(Ring):
    """`size` is that of the result."""

    word = "allgather"
    laps = (False,)

    def result(self, member: int) -> Iterator[Block]:
        for span, rank in zip(split((0, self.size), len(self.group)), self.group, strict=True):
            yield Block(span, (rank,))


class RingAllReduce(Ring):
    """Each chunk goes once round the ring gathering its sum, then once more to hand it out."""

    word = "allreduce"
    laps = (True, False)

    def result(self, member: int) -> list[Block]:
        return [Block((0, self.size), self.group)]


class TreeAllReduce(Exchange):
    """Two binary trees take half of the tensor each, and no member has children in both.

    All the sums go up to the root, and then the result comes down. Either way, each member sends and
    receives up to two equal streams, so sharing its links fairly is also the best way to share them.
    """

    word = "allreduce"

    def lanes(self, member: int, mtu: int) -> list[Lane]:
        return [self._lane(member, tree, half, mtu) for tree, half in enumerate(split((0, self.size), 2))]

    def _lane(self, member: int, tree: int, half: Span, mtu: int) -> Lane:
        members = len(self.group)
        spans = slices(half, tree_slices(length(half), members, mtu))
        parents, children = binary_tree(members, shift=tree)
        parent = parents[member]
        for span in spans:
            for child in children[member]:
                yield Take(child, span, adds=True, channel=tree)
            if parent is not None:
                yield Put(parent, span, tree)
        for span in spans:
            if parent is not None:
                yield Take(parent, span, channel=tree)
            for child in children[member]:
                yield Put(child, span, tree)

    def result(self, member: int) -> list[Block]:
        return [Block((0, self.size), self.group)]


@cache
def binary_tree(members: int, shift: int) -> tuple[list[int | None], list[list[int]]]:
    """Each member's parent and children. Its nodes count from 1, left to right, so the leaves are odd."""
    parents: list[int | None] = [None] * members
    children: list[list[int]] = [[] for _ in range(members)]

    def place(node: int, reach: int, parent: int | None) -> None:
        if node <= members:
            member = (node - 1 + shift) % members
            parents[member] = parent
            if parent is not None:
                children[parent].append(member)
            parent = member
        if reach:
            place(node - reach, reach // 2, parent)
            place(node + reach, reach // 2, parent)

    root = 2 ** (members.bit_length() - 1)
    place(root, root // 2, None)
    return parents, children


class Broadcast(Exchange):
    """From the first of its group, along a chain through the others."""

    word = "broadcast"

    def lanes(self, member: int, mtu: int) -> list[Lane]:
        return [self._lane(member, slices((0, self.size), chain_slices(self.size, len(self.group), mtu)))]

    def _lane(self, member: int, spans: list[Span]) -> Lane:
        for span in spans:
            if member > 0:
                yield Take(member - 1, span)
            if member + 1 < len(self.group):
                yield Put(member + 1, span)

    def result(self, member: int) -> list[Block]:
        return [Block((0, self.size), self.group[:1])]


@dataclass(frozen=True)
class AllToAll(Exchange):
    """Each member has `size` bytes, in an equal piece for each member, itself included.

    With `sizes`, member i sends `sizes[i][j]` bytes to member j, and `size` is the most that one has in all.
    """

    word = "alltoall"

    sizes: tuple[tuple[int, ...], ...] | None = None

    def lanes(self, member: int, mtu: int) -> list[Lane]:
        return [self._lane(member)]

    def _lane(self, member: int) -> Lane:
        others = self._others(member)
        for other in others:
            yield from (Put(other, span) for span in self._pieces(member, other))
        for other in others:
            yield from (Take(other, span) for span in self._pieces(other, member))

    def result(self, member: int) -> Iterator[Block]:
        for other in self._others(member):
            yield from (Block(span, (self.group[other],)) for span in self._pieces(other, member))

    def _others(self, member: int) -> list[int]:
        """Everyone starts with a different one."""
        return [*range(member + 1, len(self.group)), *range(member)]

    def _pieces(self, sender: int, receiver: int) -> list[Span]:
        members = len(self.group)
        size = max(self.size // members, 1) if self.sizes is None else self.sizes[sender][receiver]
        start = (sender * members + receiver) * (self.size + 1)  # every piece has a place of its own
        return slices((start, start + size)) if size else []
