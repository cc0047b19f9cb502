"""Bringing together the sides of each message and collective, and refusing a graph that could never end."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from heapq import heappop, heappush

from mrclab.errors import InputError
from mrclab.workloads.graph.exchange import Message
from mrclab.workloads.graph.operations import Compute, Graph, Operation, Transfer

SHOWN_OF_A_CYCLE = 6

Meeting = list[Transfer]  # the sides of one exchange, by member


def followers(operations: Sequence[Operation]) -> list[list[int]]:
    """For each of one rank's operations, those that wait for it."""
    waiting: list[list[int]] = [[] for _ in operations]
    for operation in operations:
        for earlier in operation.after:
            waiting[earlier].append(operation.index)
    return waiting


def match(graph: Graph) -> list[Meeting]:
    """Among those with the same ranks and tag, each rank's first goes with the others' first, and so on."""
    found: defaultdict[Hashable, list[dict[int, Transfer]]] = defaultdict(list)
    for operations in graph.ranks:
        seen: Counter[Hashable] = Counter()
        for side in _in_own_order(operations):
            if isinstance(side, Transfer):
                key = isinstance(side.exchange, Message), side.exchange.group, side.tag
                if seen[key] == len(found[key]):
                    found[key].append({})
                found[key][seen[key]][side.member] = side
                seen[key] += 1
    meetings: list[Meeting] = []
    for each in found.values():
        for sides in each:
            meetings.append(_complete(sides))
            for side in meetings[-1]:
                side.meeting = len(meetings) - 1
    return meetings


def _complete(sides: dict[int, Transfer]) -> Meeting:
    first = next(iter(sides.values()))
    group = first.exchange.group
    if len(sides) < len(group):
        absent = next(rank for member, rank in enumerate(group) if member not in sides)
        lacks = "receive it" if first.is_send else "send it" if first.is_receive else "join it"
        raise InputError(
            f"{first.place}: {_describe(first)}, but rank {absent} does not {lacks}. "
            "Add that, or check the ranks and the tag."
        )
    meeting = [sides[member] for member in range(len(group))]
    if meeting[0].is_send:
        meeting[1].exchange, meeting[1].kind = meeting[0].exchange, meeting[0].kind
    for side in meeting:
        if side.exchange != first.exchange:
            raise InputError(
                f"{side.place}: {_describe(side)}, but at {first.place}, {_describe(first)}. Make them the same."
            )
    return meeting


def _in_own_order(operations: list[Operation]) -> Iterator[Operation]:
    """As they were added, except that each comes after those that it waits for."""
    waiting, unmet = followers(operations), [len(operation.after) for operation in operations]
    ready = [index for index, count in enumerate(unmet) if not count]
    while ready:
        yield operations[index := heappop(ready)]
        for follower in waiting[index]:
            unmet[follower] -= 1
            if not unmet[follower]:
                heappush(ready, follower)
    if any(unmet):
        stuck = next(operation for operation in operations if unmet[operation.index])
        raise _cycle(stuck, lambda each: (operations[index] for index in each.after if unmet[index]))


def in_order(graph: Graph, meetings: list[Meeting]) -> list[Operation]:
    """An order in which they can end. A collective's sides stand together, and so end together."""
    waiting = [followers(operations) for operations in graph.ranks]
    unmet = [[len(operation.after) for operation in operations] for operations in graph.ranks]
    absent = [len(meeting) for meeting in meetings]
    order: list[Operation] = []

    def start(operation: Operation) -> None:
        if not isinstance(operation, Transfer):
            order.append(operation)
            return
        if operation.is_send:
            order.append(operation)
        absent[operation.meeting] -= 1
        if not absent[operation.meeting]:
            order.extend(side for side in meetings[operation.meeting] if not side.is_send)

    for operation in graph.operations:
        if not operation.after:
            start(operation)
    for ended in order:  # which grows meanwhile
        for index in waiting[ended.rank][ended.index]:
            unmet[ended.rank][index] -= 1
            if not unmet[ended.rank][index]:
                start(graph.ranks[ended.rank][index])
    if len(order) == len(graph.operations):
        return order
    can_end = set(order)

    def blockers(operation: Operation) -> Iterable[Operation]:
        if unmet[operation.rank][operation.index]:
            earlier = (graph.ranks[operation.rank][index] for index in operation.after)
            return (each for each in earlier if each not in can_end)
        assert isinstance(operation, Transfer)
        return (side for side in meetings[operation.meeting] if unmet[side.rank][side.index])

    raise _cycle(next(each for each in graph.operations if each not in can_end), blockers)


def _cycle(stuck: Operation, blockers: Callable[[Operation], Iterable[Operation]]) -> InputError:
    """Whatever is stuck waits for something else that is, so following that must come round."""
    path: dict[Operation, int] = {}
    while stuck not in path:
        path[stuck] = len(path)
        stuck = next(iter(blockers(stuck)))
    cycle = list(path)[path[stuck] :]
    told = [f"{_describe(each)} ({each.place})" for each in cycle[:SHOWN_OF_A_CYCLE]]
    if len(cycle) > SHOWN_OF_A_CYCLE:
        told.append(f"{len(cycle) - SHOWN_OF_A_CYCLE:,} more")
    return InputError(
        f"{stuck.place}: these form a cycle, in which each waits for the next: {'; '.join(told)}. "
        "Remove one of their dependencies."
    )


def _describe(operation: Operation) -> str:
    if isinstance(operation, Compute):
        return f"rank {operation.rank} computes"
    assert isinstance(operation, Transfer)
    group, tag = operation.exchange.group, f" with tag {operation.tag}" if operation.tag else ""
    if operation.is_send:
        return f"rank {operation.rank} sends to rank {group[1]}{tag}"
    if operation.is_receive:
        return f"rank {operation.rank} receives from rank {group[0]}{tag}"
    return f"rank {operation.rank} joins the {operation.exchange}{tag}"
