"""A switch's ports, where packets wait between ingress and egress. They do no I/O and read no clock."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from math import floor
from typing import Protocol

from mrclab.switch.replication import Outcome, Unfinished

Timer = Callable[[float, Callable[[float], None]], None]  # calls a function at a time, with that time
Memo = Callable[[], None]


class Link(Protocol):
    """What a port sends into. It has two queues of its own: one for priority 0, and one that goes first."""

    byte_s: float
    buffer: float  # bytes
    drained_at: float  # when all that it has been given will have left
    overflows: int
    overflow_bytes: int

    def send(self, frame: bytes, priority: int, now: float) -> None: ...


class Ports:
    """Those of one switch. Times are in seconds."""

    def __init__(self, links: Mapping[int, Link], call_at: Timer, ticks_per_s: int) -> None:
        self.by_number = {number: Port(self, link) for number, link in links.items()}
        self.call_at = call_at
        self.ticks_per_s = ticks_per_s
        self.booted_at = 0.0
        self.holds_all = False  # as the program's `Pipeline.needs_all_queued` says

    def send(self, outcomes: Iterable[Outcome], now: float) -> None:
        pending = list(outcomes)
        for number, priority, packet in pending:  # which grows meanwhile
            if port := self.by_number.get(number):
                pending += port.offer(packet, priority, now)
            elif not isinstance(packet, bytes):  # no such port, but egress may send it elsewhere
                pending += packet[1](self.ticks(now), 0, 0)

    def ticks(self, now: float) -> int:
        return floor((now - self.booted_at) * self.ticks_per_s)

    def held_bytes(self) -> dict[int, int]:
        return {number: port.held_bytes for number, port in self.by_number.items() if port.held}

    def flush(self) -> None:
        for port in self.by_number.values():
            port.flush()


class Port:
    """Holds each packet that is yet to go through egress, until the link is free for it.

    A finished frame goes straight to the link's own queues, which is cheaper, unless it would then get ahead.
    """

    __slots__ = ("_bytes", "_queues", "_switch", "_wake_at", "held", "link", "watchers")

    def __init__(self, switch: Ports, link: Link) -> None:
        self.link = link
        self.held = 0  # packets
        self.watchers: tuple[
            Callable[[], Memo], ...
        ] = ()  # called as a packet is held; its memos, as it leaves
        self._switch = switch
        # By priority, up to the highest so far. Each packet has its size, and its queue's depth when it joined.
        self._queues: list[deque[tuple[bytes | Unfinished, int, int, list[Memo]]]] = []
        self._bytes: list[int] = []
        self._wake_at = 0.0

    @property
    def held_bytes(self) -> int:
        return sum(self._bytes)

    def flush(self) -> None:
        self.held, self._queues, self._bytes = 0, [], []

    def offer(self, packet: bytes | Unfinished, priority: int, now: float) -> list[Outcome]:
        """Returns whatever else has come of it, such as clones."""
        link = self.link
        if isinstance(packet, bytes):
            if not self._switch.holds_all and (priority or not self.held):
                link.send(packet, priority, now)
                return []
            size = len(packet)
        else:
            size = packet[0]
        if not self.held and link.drained_at <= now:
            return self._leave(packet, priority, now, 0, 0)
        while len(self._queues) <= priority:
            self._queues.append(deque())
            self._bytes.append(0)
        if (link.drained_at - now) / link.byte_s + sum(self._bytes[priority:]) + size > link.buffer:
            link.overflows += 1
            link.overflow_bytes += size
            return []
        queue = self._queues[priority]
        queue.append(
            (packet, size, len(queue), [watch() for watch in self.watchers] if self.watchers else [])
        )
        self._bytes[priority] += size
        self.held += 1
        if self.held == 1:
            self.wake_when_free(now)
        return []

    def wake_when_free(self, now: float) -> None:
        """Call it after a change to the link's rate, too."""
        self._wake_at = self.link.drained_at if self.link.drained_at > now else now
        self._switch.call_at(self._wake_at, self._wake)

    def _wake(self, now: float) -> None:
        if now < self._wake_at:  # a later wake-up has replaced this one
            return
        others: list[Outcome] = []
        while self.held and self.link.drained_at <= now:
            priority = len(self._queues) - 1
            while not (queue := self._queues[priority]):
                priority -= 1
            packet, size, depth, memos = queue.popleft()
            self._bytes[priority] -= size
            self.held -= 1
            for memo in memos:
                memo()
            others += self._leave(packet, priority, now, depth, len(queue))
        if self.held:
            self.wake_when_free(now)
        if others:
            self._switch.send(others, now)

    def _leave(
        self, packet: bytes | Unfinished, priority: int, now: float, joined_depth: int, depth: int
    ) -> list[Outcome]:
        if isinstance(packet, bytes):
            self.link.send(packet, priority, now)
            return []
        others = []
        for outcome in packet[1](self._switch.ticks(now), joined_depth, depth):
            if isinstance(frame := outcome[2], bytes):  # only the packet itself comes out finished
                self.link.send(frame, priority, now)
            else:
                others.append(outcome)
        return others
