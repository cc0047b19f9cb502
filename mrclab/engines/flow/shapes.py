"""An exchange as a fluid: who sends how much to whom, and what waiting for each message adds."""

from math import inf
from typing import NamedTuple

import numpy as np

from mrclab.engines.flow.arrays import Floats, Ints
from mrclab.engines.flow.constants import OVERHEAD_PACKETS
from mrclab.engines.flow.streams import check_pairs
from mrclab.errors import InputError
from mrclab.workloads.graph import collectives
from mrclab.workloads.graph.exchange import Exchange, Message


class Pairs(NamedTuple):
    """Of members. The same for exchanges that differ only in size."""

    senders: Ints
    receivers: Ints
    weights: Floats  # of each one's bytes, over the busiest's


class Delay(NamedTuple):
    """Over an exchange's pairs, in the slowest of the groups that run it."""

    mean_s: float
    most_s: float


class Hops(NamedTuple):
    empty: Delay  # of a message with almost no payload, or of an acknowledgement
    full: Delay  # of one full packet
    long: Delay  # of a message of OVERHEAD_PACKETS or more
    byte_s: float  # on average, for a pair that has its links to itself

    def delay(self, size: float, mtu: int) -> Delay:
        """In a straight line between those."""
        low, high, share = self.empty, self.full, size / mtu
        if size > mtu:
            low, high, share = self.full, self.long, min((share - 1) / (OVERHEAD_PACKETS - 1), 1.0)
        return Delay(*(start + share * (end - start) for start, end in zip(low, high, strict=True)))


class Timing(NamedTuple):
    bytes: float  # of the busiest pair
    tail_s: float  # from when the last byte is sent until all have their results
    chain_s: float = 0.0  # the least time in all, if each message waits for the one before
    ahead: float = inf  # the bytes that a pair can send before it needs what is on its way


def family(exchange: Exchange) -> object:
    """What decides its `pairs`, besides the group."""
    if isinstance(exchange, collectives.Ring):
        return collectives.Ring
    return type(exchange), getattr(exchange, "sizes", None)


def pairs(exchange: Exchange, groups: int) -> Pairs:
    count = len(exchange.group)
    members = np.arange(count)
    match exchange:
        case collectives.Ring():
            senders, receivers = members, (members + 1) % count
        case Message() | collectives.Broadcast():
            senders, receivers = members[:-1], members[1:]
        case collectives.TreeAllReduce():
            trees = (enumerate(collectives.binary_tree(count, shift)[0]) for shift in (0, 1))
            children, parents = np.array([edge for tree in trees for edge in tree if edge[1] is not None]).T
            senders, receivers = np.concatenate([children, parents]), np.concatenate([parents, children])
        case collectives.AllToAll():
            check_pairs(groups * count * (count - 1))
            senders = np.repeat(members, count - 1)
            receivers = (senders + np.tile(members[1:], count)) % count
            if exchange.sizes is not None and (sizes := np.array(exchange.sizes)[senders, receivers]).any():
                return Pairs(senders[sizes > 0], receivers[sizes > 0], sizes[sizes > 0] / sizes.max())
        case _:
            raise InputError(f"the flow engine has no model of {type(exchange).__name__}. Use --engine sim.")
    return Pairs(senders, receivers, np.ones(len(senders)))


def timing(exchange: Exchange, hops: Hops, mtu: int) -> Timing:
    count, size = len(exchange.group), exchange.size
    match exchange:
        case collectives.Ring():
            rounds, slices = len(exchange.laps) * (count - 1), collectives.ring_slices(size, count, mtu)
            slice_s, delay = size / count / slices * hops.byte_s, hops.delay(size / count, mtu)
            chain_s = rounds * (slice_s + delay.mean_s) + (slices - 1) * slice_s
            return Timing(rounds * size / count, delay.most_s, chain_s, size / count)
        case collectives.Broadcast():
            slice_s = size / collectives.chain_slices(size, count, mtu) * hops.byte_s
            return Timing(size, (count - 1) * hops.delay(size, mtu).mean_s + (count - 2) * slice_s, ahead=0.0)
        case collectives.TreeAllReduce():
            # A member sends two streams at once, so each slice takes twice as long.
            slice_s = size / collectives.tree_slices(size // 2, count, mtu) * hops.byte_s
            depth = count.bit_length() - 1
            return Timing(
                size / 2, 2 * depth * hops.delay(size / 2, mtu).mean_s + 2 * (depth - 1) * slice_s, ahead=0.0
            )
        case collectives.AllToAll(sizes=None):
            size = max(size // count, 1)
        case collectives.AllToAll(sizes=tuple() as sizes):
            size = max(each for i, row in enumerate(sizes) for j, each in enumerate(row) if i != j)
    return Timing(size, hops.delay(size, mtu).most_s)
