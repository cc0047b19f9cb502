"""A process's channels to its peers, with messages matched by tag. It moves only while someone waits on it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mrclab.hosts.programs.device import Device
from mrclab.hosts.programs.pytorch.channel import Channel, Incoming, Outgoing

Entry = TypeVar("Entry")


@dataclass(eq=False)
class Receive:
    tag: bytes
    sources: Sequence[int]  # any of these ranks. Once it has a message, the one that sent it
    message: Incoming | None = None

    @property
    def is_done(self) -> bool:
        return self.message is not None and self.message.is_whole


class Messenger:
    """Ranks here are those of the whole world. Messages with the same sender and tag are matched in order."""

    def __init__(self, device: Device, rank: int) -> None:
        self.device, self.rank = device, rank
        self.channels: dict[int, Channel] = {}
        self.is_closed = False
        self.tasks: list[
            Callable[[], bool]
        ] = []  # each is called when there may be news, until it gives True
        self._unmatched: defaultdict[bytes, list[Receive]] = defaultdict(list)  # by tag
        self._unexpected: defaultdict[bytes, list[tuple[int, Incoming]]] = defaultdict(
            list
        )  # with its sender

    def send(self, peer: int, tag: bytes, data: memoryview) -> Outgoing:
        """The data must stay as it is until the message is done."""
        if peer == self.rank:
            self._on_arrival(peer, Incoming(tag, 0, len(data), bytearray(data)))
            return Outgoing(tag, data, is_done=True)
        self.channels[peer].send(message := Outgoing(tag, data))
        return message

    def receive(self, sources: Sequence[int], tag: bytes) -> Receive:
        receive = Receive(tag, sources)
        for source, message in self._unexpected.get(tag, ()):
            if source in sources:
                _remove(self._unexpected, tag, (source, message))
                self._match(receive, source, message)
                break
        else:
            self._unmatched[tag].append(receive)
        return receive

    def withdraw(self, receive: Receive) -> None:
        if receive.message is None:
            _remove(self._unmatched, receive.tag, receive)

    def _on_arrival(self, source: int, message: Incoming) -> None:
        for receive in self._unmatched.get(message.tag, ()):
            if source in receive.sources:
                _remove(self._unmatched, message.tag, receive)
                self._match(receive, source, message)
                break
        else:
            self._unexpected[message.tag].append((source, message))

    def _match(self, receive: Receive, source: int, message: Incoming) -> None:
        receive.sources, receive.message = [source], message
        if source != self.rank:
            self.channels[source].accept(message)

    def advance(self) -> None:
        """Do all that can be done without waiting."""
        for peer, channel in self.channels.items():
            for message in channel.take_completions():
                self._on_arrival(peer, message)
        self.tasks = [task for task in self.tasks if not task()]
        for channel in self.channels.values():
            channel.post_writes()

    def wait_for(self, done: Callable[[], bool], timeout_s: float) -> bool:
        """False if the timeout came first."""
        until_s = self.device.now + timeout_s
        self.advance()
        while not done():
            left_s = max(until_s - self.device.now, 0)
            has_news = self.device.wait_for(self._has_news, left_s)
            self.advance()
            if not has_news or not left_s:
                return done()
        return True

    def _has_news(self) -> bool:
        return any(channel.qp.completions for channel in self.channels.values())

    def finish(self, timeout_s: float) -> None:
        """To leave in the middle of a write, even a credit, would fail the peer's own writes to us."""
        self.is_closed = True
        self.tasks.clear()
        self.wait_for(lambda: not any(each.is_writing for each in self.channels.values()), timeout_s)

    def close(self, timeout_s: float) -> None:
        self.finish(timeout_s)
        for channel in self.channels.values():
            channel.close()
        self.channels.clear()


def _remove(lists: dict[bytes, list[Entry]], tag: bytes, entry: Entry) -> None:
    lists[tag].remove(entry)
    if not lists[tag]:
        del lists[tag]
