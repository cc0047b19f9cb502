"""GOAL allows a receive from any source or with any tag, and a send that nobody receives. A graph does not."""

from collections import Counter, defaultdict, deque

from mrclab.errors import InputError
from mrclab.workloads.traces.trace import Item, Notes, Receiving, Sending

ANY = -1
CHOSEN = "a receive with -1 gets its send before the run, not as messages arrive. Name its source and tag to choose."

Envelope = tuple[int, int]  # a source and a tag


def resolve_wildcards(ranks: list[list[Item]], notes: Notes) -> None:
    receives = [[item for item in items if isinstance(item, Receiving)] for items in ranks]
    sent: dict[int, list[tuple[int, Envelope]]] = {
        rank: [] for rank, own in enumerate(receives) if any(map(_wildcards, own))
    }
    for source, items in enumerate(ranks):
        turns: Counter[int] = Counter()
        for item in items:
            if isinstance(item, Sending) and item.target in sent:
                turns[item.target] += 1
                sent[item.target].append((turns[item.target], (source, item.tag)))
    for rank, sends in sent.items():
        # Every sender's first message is likely to come before anyone's second.
        _choose(rank, receives[rank], [envelope for _, envelope in sorted(sends)], notes)


def _wildcards(receive: Receiving) -> int:
    return (receive.source == ANY) + (receive.tag == ANY)


def _choose(rank: int, receives: list[Receiving], sends: list[Envelope], notes: Notes) -> None:
    """The receives that leave the least open choose first."""
    fitting: defaultdict[Envelope, deque[int]] = defaultdict(deque)
    for index, (source, tag) in enumerate(sends):
        for wanted in ((source, tag), (source, ANY), (ANY, tag), (ANY, ANY)):
            fitting[wanted].append(index)
    taken: set[int] = set()
    for receive in sorted(receives, key=_wildcards):
        left = fitting[receive.source, receive.tag]
        while left and left[0] in taken:
            left.popleft()
        if not left:
            raise InputError(
                f"{receive.place}: no send to rank {rank} is left for this receive. "
                "Add one, or check the source and the tag."
            )
        taken.add(left[0])
        if _wildcards(receive):
            notes.add(receive.place, CHOSEN)
            receive.source, receive.tag = sends[left[0]]


def receive_the_rest(ranks: list[list[Item]], notes: Notes) -> None:
    """LogGOPSim delivers a message that has no receive, and leaves it in a queue."""
    awaited = Counter(
        (item.source, rank, item.tag)
        for rank, items in enumerate(ranks)
        for item in items
        if isinstance(item, Receiving)
    )
    for rank, items in enumerate(ranks):
        for send in [item for item in items if isinstance(item, Sending)]:
            awaited[key := (rank, send.target, send.tag)] -= 1
            if awaited[key] < 0:
                notes.add(
                    send.place, "a send has no receive. It travels all the same, and the job waits for it."
                )
                ranks[send.target].append(Receiving(send.place, rank, send.tag, None))
