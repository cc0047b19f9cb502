"""A switch's ports, where packets wait between ingress and egress. They do no I/O and read no clock."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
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
        for number, priority, packet in outcomes:
            if port := self.by_number.get(number):
                port.offer(packet, priority, now)
            elif not isinstance(packet, bytes):  # no such port, but egress may send it elsewhere
                for outcome in packet[1](self.ticks(now), 0, 0):
                    self.send_soon(outcome, now)

    def send_soon(self, outcome: Outcome, now: float) -> None:
        """For what egress has cloned or recirculated, which may go round thousands of times."""
        self.call_at(now, partial(self.send, [outcome]))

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
    The simulator's native.pyx has a twin of this class, which must do the same.
    """

    __slots__ = (
        *("_bytes", "_queues", "_switch", "_wake_at"),
        *("held", "held_bytes", "is_paused", "link", "watchers"),
    )

    def __init__(self, switch: Ports, link: Link) -> None:
        self.link = link
        # Each is called as a packet is held, and the memo that it gives is called as that packet leaves.
        self.watchers: tuple[Callable[[], Memo], ...] = ()
        self._switch = switch
        self._wake_at = 0.0
        self.flush()

    def flush(self) -> None:
        self.held = self.held_bytes = 0  # packets, and their size
        self.is_paused = False  # then priority 0 waits. That needs `holds_all`
        # By priority, up to the highest so far. Each packet has its size, and its queue's depth when it joined.
        self._queues: list[deque[tuple[bytes | Unfinished, int, int, Iterable[Memo]]]] = []
        self._bytes: list[int] = []

    def offer(self, packet: bytes | Unfinished, priority: int, now: float) -> None:
        link = self.link
        if not self.held and link.drained_at <= now and not self.is_paused:
            self._leave(packet, priority, now, 0, 0)
            return
        if not isinstance(packet, bytes):
            size = packet[0]
        elif self._switch.holds_all or (self.held and not priority):
            size = len(packet)
        else:
            link.send(packet, priority, now)
            return
        queues = self._queues
        while len(queues) <= priority:
            queues.append(deque())
            self._bytes.append(0)
        ahead_bytes = sum(self._bytes[priority:]) if priority else self.held_bytes
        if (link.drained_at - now) / link.byte_s + ahead_bytes + size > link.buffer:
            link.overflows += 1
            link.overflow_bytes += size
            return
        memos = [watch() for watch in self.watchers] if self.watchers else ()
        queues[priority].append((packet, size, len(queues[priority]), memos))
        self._bytes[priority] += size
        self.held_bytes += size
        self.held += 1
        if self.is_paused:
            if priority:
                self.wake_when_free(now)
        elif self.held == 1:
            self._wake_at = link.drained_at
            self._switch.call_at(self._wake_at, self._wake)

    def set_paused(self, is_paused: bool, now: float) -> None:
        self.is_paused = is_paused
        if self.held and not is_paused:
            self.wake_when_free(now)

    def wake_when_free(self, now: float) -> None:
        """Call it after a change to the link's rate, too."""
        drained_at = self.link.drained_at
        self._wake_at = wake_at = drained_at if drained_at > now else now
        self._switch.call_at(wake_at, self._wake)

    def _wake(self, now: float) -> None:
        if now < self._wake_at:  # a later wake-up has replaced this one
            return
        while self.held and self.link.drained_at <= now:
            priority = len(self._queues) - 1
            while not (queue := self._queues[priority]):
                priority -= 1
            if self.is_paused and not priority:
                return
            packet, size, depth, memos = queue.popleft()
            self._bytes[priority] -= size
            self.held_bytes -= size
            self.held -= 1
            for memo in memos:
                memo()
            self._leave(packet, priority, now, depth, len(queue))
        if self.held:
            self.wake_when_free(now)

    def _leave(
        self, packet: bytes | Unfinished, priority: int, now: float, joined_depth: int, depth: int
    ) -> None:
        if isinstance(packet, bytes):
            self.link.send(packet, priority, now)
            return
        switch = self._switch
        for outcome in packet[1](floor((now - switch.booted_at) * switch.ticks_per_s), joined_depth, depth):
            if isinstance(frame := outcome[2], bytes):  # only the packet itself comes out finished
                self.link.send(frame, priority, now)
            else:
                switch.send_soon(outcome, now)
