"""What a reader makes of a trace, whatever its format, and how that becomes a graph."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mrclab.errors import InputError
from mrclab.workloads.graph import AllToAll, Graph, Operation
from mrclab.workloads.graph.exchange import Exchange


@dataclass(slots=True, eq=False)
class Item:
    """By itself, a mark that takes no time."""

    place: str
    after: list["Item"] = field(default_factory=list, kw_only=True, repr=False)

    def add_to(self, graph: Graph, rank: int, scale: float) -> Operation:
        return graph.compute(rank, 0.0, stream=None, place=self.place)


@dataclass(slots=True, eq=False)
class Computing(Item):
    seconds: float
    stream: int | None

    def add_to(self, graph: Graph, rank: int, scale: float) -> Operation:
        return graph.compute(rank, self.seconds * scale, stream=self.stream, place=self.place)


@dataclass(slots=True, eq=False)
class Sending(Item):
    target: int
    tag: int
    size: int

    def add_to(self, graph: Graph, rank: int, scale: float) -> Operation:
        if self.target == rank:
            return Item.add_to(self, graph, rank, scale)
        return graph.send(rank, self.target, _scaled(self.size, scale), tag=self.tag, place=self.place)


@dataclass(slots=True, eq=False)
class Receiving(Item):
    source: int
    tag: int
    size: int | None

    def add_to(self, graph: Graph, rank: int, scale: float) -> Operation:
        if self.source == rank:
            return Item.add_to(self, graph, rank, scale)
        return graph.receive(rank, self.source, tag=self.tag, place=self.place)


@dataclass(slots=True, eq=False)
class Joining(Item):
    collective: Exchange
    tag: str  # tells apart groups that have the same ranks
    kind: str = ""

    def add_to(self, graph: Graph, rank: int, scale: float) -> Operation:
        collective = self.collective
        if scale != 1:
            collective = replace(collective, size=_scaled(collective.size, scale))
            if isinstance(collective, AllToAll) and collective.sizes:
                sizes = tuple(tuple(_scaled(size, scale) for size in row) for row in collective.sizes)
                collective = replace(collective, sizes=sizes)
        return graph.join(rank, collective, tag=self.tag, kind=self.kind, place=self.place)


def _scaled(size: int, scale: float) -> int:
    return size and max(round(size * scale), 1)


class Notes:
    """Each is told once, with its first place, however often it applies."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, place: str, text: str) -> None:
        self._first.setdefault(text, place)
        self._counts[text] += 1

    def __iter__(self) -> Iterator[str]:
        for text, place in self._first.items():
            more = self._counts[text] - 1
            yield f"{place}, and {more:,} more: {text}" if more else f"{place}: {text}"


class Trace:
    def __init__(self, ranks: list[list[Item]], notes: Notes) -> None:
        self.ranks, self.notes = ranks, notes
        self._compare_sizes()
        for rank in range(len(ranks)):
            self._pair_own_messages(rank)

    def build(self, graph: Graph, scale: float = 1.0) -> None:
        for rank, items in enumerate(self.ranks):
            added = {item: item.add_to(graph, rank, scale) for item in items}
            for item, operation in added.items():
                if item.after:
                    graph.require(operation, [added[earlier] for earlier in item.after])

    def _compare_sizes(self) -> None:
        sent = Counter(
            (rank, item.target, item.tag, item.size)
            for rank, items in enumerate(self.ranks)
            for item in items
            if isinstance(item, Sending)
        )
        for rank, items in enumerate(self.ranks):
            for item in items:
                if isinstance(item, Receiving) and item.size is not None:
                    sent[key := (item.source, rank, item.tag, item.size)] -= 1
                    if sent[key] < 0:
                        self.notes.add(
                            item.place, "a receive's size is not its send's. The send's size travels."
                        )

    def _pair_own_messages(self, rank: int) -> None:
        """What a rank sends to itself never reaches its NIC. The receive just waits for the send."""
        sends: defaultdict[int, deque[Sending]] = defaultdict(deque)
        for item in self.ranks[rank]:
            if isinstance(item, Sending) and item.target == rank:
                sends[item.tag].append(item)
                self.notes.add(item.place, "a rank sends to itself. That takes no time, and no link.")
        for item in self.ranks[rank]:
            if isinstance(item, Receiving) and item.source == rank:
                if not sends[item.tag]:
                    raise _unpaired(item, f"rank {rank} receives from itself, but does not send it")
                item.after.append(sends[item.tag].popleft())
        for left in sends.values():
            if left:
                raise _unpaired(left[0], f"rank {rank} sends to itself, but does not receive it")


def _unpaired(item: Item, problem: str) -> InputError:
    return InputError(f"{item.place}: {problem}. Add that, or check the ranks and the tag.")
