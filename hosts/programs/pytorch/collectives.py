"""The collectives' algorithms, in place on flat tensors.

The order of a reduction depends only on the tensor's size and the number of ranks. So results are the same to the
bit on any fabric, engine and transport, whatever is lost on the way.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from mrclab.hosts.programs.pytorch.operation import Operation, Steps
from mrclab.hosts.programs.pytorch.tensors import Reduction

TREE_BYTES_PER_RANK = 4096  # up to here, the number of hops costs more than the bytes do
HALVED_BYTES = (
    32 * 1024
)  # a larger part goes round a ring in halves, so that one is sent while the other is awaited


def all_reduce(op: Operation, flat: Tensor, reduction: Reduction) -> Steps:
    if _is_small(op, flat):
        yield from _up_tree(op, flat, 0, reduction)
        yield from _down_tree(op, flat, 0)
    else:
        yield from _round_ring(op, flat.tensor_split(op.size), range(2 * (op.size - 1)), reduction)
    reduction.finish(flat, op.size)


def reduce_scatter(op: Operation, parts: Sequence[Tensor], reduction: Reduction) -> Steps:
    """Each rank ends with the total of its own part."""
    yield from _round_ring(op, parts, range(op.size - 1), reduction)
    reduction.finish(parts[op.rank], op.size)


def all_gather(op: Operation, parts: Sequence[Tensor]) -> Steps:
    """Each rank begins with its own part."""
    yield from _round_ring(op, parts, range(op.size - 1, 2 * (op.size - 1)), None)


def broadcast(op: Operation, flat: Tensor, root: int) -> Steps:
    if _is_small(op, flat) or op.size == 2:
        yield from _down_tree(op, flat, root)
    else:
        parts = flat.tensor_split(op.size)
        yield from scatter(op, parts, parts[op.rank], root)
        yield from all_gather(op, parts)


def reduce(op: Operation, flat: Tensor, root: int, reduction: Reduction) -> Steps:
    if _is_small(op, flat):
        yield from _up_tree(op, flat, root, reduction)
        if op.rank == root:
            reduction.finish(flat, op.size)
    else:
        parts = flat.tensor_split(op.size)
        yield from reduce_scatter(op, parts, reduction)
        yield from gather(op, parts, parts[op.rank], root)


def gather(op: Operation, parts: Sequence[Tensor], own: Tensor, root: int) -> Steps:
    """Only the root's `parts` are used."""
    op.send(root, own)
    if op.rank == root:
        yield from _take_from_all(op, parts)


def scatter(op: Operation, parts: Sequence[Tensor], own: Tensor, root: int) -> Steps:
    """Only the root's `parts` are used."""
    if op.rank == root:
        _send_to_all(op, parts)
    yield from receive(op, root, own)


def all_to_all(op: Operation, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> Steps:
    _send_to_all(op, inputs)
    yield from _take_from_all(op, outputs)


def barrier(op: Operation) -> Steps:
    """In each round, a rank hears of twice as many others."""
    nothing = torch.empty(0)
    for distance in _powers_of_two(below=op.size):
        op.send((op.rank + distance) % op.size, nothing)
        yield from receive(op, (op.rank - distance) % op.size, nothing)


def send(op: Operation, peer: int, flat: Tensor) -> Steps:
    op.send(peer, flat)
    yield from ()


def receive(op: Operation, peer: int | None, flat: Tensor) -> Steps:
    yield from op.take(op.expect(peer), flat)


def _send_to_all(op: Operation, parts: Sequence[Tensor]) -> None:
    for distance in range(op.size):  # each rank starts with a different peer
        peer = (op.rank + distance) % op.size
        op.send(peer, parts[peer])


def _take_from_all(op: Operation, parts: Sequence[Tensor]) -> Steps:
    expected = [op.expect(peer) for peer in range(op.size)]
    for message, part in zip(expected, parts, strict=True):
        yield from op.take(message, part)


def _round_ring(op: Operation, parts: Sequence[Tensor], hops: range, reduction: Reduction | None) -> Steps:
    """Part i sets out from rank i + 1. In size - 1 hops it collects every rank's share, and comes to rank i. In as
    many more it gives every rank the total. Each rank passes on at one hop what it took at the one before."""
    if not hops:
        return
    after, before = (op.rank + 1) % op.size, (op.rank - 1) % op.size
    pieces = [(hop, piece) for hop in hops for piece in _halves(parts[(before - 1 - hop) % op.size])]
    expected = [op.expect(before) for _ in pieces]
    for piece in _halves(parts[(before - hops[0]) % op.size]):
        op.send(after, piece)
    for message, (hop, piece) in zip(expected, pieces, strict=True):
        yield from op.take(message, piece, reduction if hop < op.size - 1 else None)
        if hop != hops[-1]:
            op.send(after, piece)


def _halves(part: Tensor) -> Sequence[Tensor]:
    return list(part.tensor_split(2 if part.nbytes > HALVED_BYTES else 1))


def _up_tree(op: Operation, flat: Tensor, root: int, reduction: Reduction) -> Steps:
    parent, children = _family(op, root)
    for child in children:
        yield from op.take(op.expect(child), flat, reduction)
    if parent is not None:
        op.send(parent, flat)


def _down_tree(op: Operation, flat: Tensor, root: int) -> Steps:
    parent, children = _family(op, root)
    if parent is not None:
        yield from receive(op, parent, flat)
    for child in reversed(children):  # the one with the most descendants first
        op.send(child, flat)


def _family(op: Operation, root: int) -> tuple[int | None, list[int]]:
    """This rank's parent and children in a binomial tree."""
    place = (op.rank - root) % op.size
    children: list[int] = []
    for distance in _powers_of_two(below=op.size):
        if place % (2 * distance):
            return (op.rank - distance) % op.size, children
        if place + distance < op.size:
            children.append((op.rank + distance) % op.size)
    return None, children


def _powers_of_two(below: int) -> list[int]:
    return [2**exponent for exponent in range((below - 1).bit_length())]


def _is_small(op: Operation, flat: Tensor) -> bool:
    return bool(flat.nbytes <= TREE_BYTES_PER_RANK * op.size)
