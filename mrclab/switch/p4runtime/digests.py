"""Gathers what one `digest` call sends into lists, and holds back repeats until a list is acknowledged."""

import asyncio
from collections.abc import Callable
from time import time_ns

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.switch.p4runtime.data import DataType
from mrclab.switch.p4runtime.status import invalid

MAX_LIST_SIZE = 1024
MAX_HELD = 65_536  # P4Runtime lets a server drop the digests that it cannot keep up with

Values = tuple[int, ...]


class Digest:
    """It exists while its DigestEntry does. All but `offer` runs in the server's thread."""

    def __init__(self, entry: Message, data_type: DataType, send: Callable[[Message], None]) -> None:
        self.configure(entry)
        self._type = data_type
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._is_open = True
        self._held: set[Values] = set()  # on their way here, in the buffer, or not yet acknowledged
        self._buffer: list[Values] = []
        self._flush_timer: asyncio.TimerHandle | None = None
        self._list_id = 0
        self._unacknowledged: dict[int, tuple[list[Values], asyncio.TimerHandle]] = {}

    def configure(self, entry: Message) -> None:
        if min(entry.config.max_timeout_ns, entry.config.max_list_size, entry.config.ack_timeout_ns) < 0:
            raise invalid("A digest's timeouts and list size cannot be negative.")
        self.entry = p4rt.DigestEntry(digest_id=entry.digest_id, config=entry.config)

    def close(self) -> None:
        self._is_open = False
        if self._flush_timer:
            self._flush_timer.cancel()
        for list_id in list(self._unacknowledged):
            self.acknowledge(list_id)

    def offer(self, values: Values) -> None:
        """Called in the thread that forwards, which a repeat must not slow down."""
        if self._is_open and values not in self._held and len(self._held) < MAX_HELD:
            self._held.add(values)
            self._loop.call_soon_threadsafe(self._add, values)

    def acknowledge(self, list_id: int) -> None:
        if sent := self._unacknowledged.pop(list_id, None):
            self._held.difference_update(sent[0])
            sent[1].cancel()

    def _add(self, values: Values) -> None:
        if not self._is_open:
            return
        config = self.entry.config
        self._buffer.append(values)
        if not config.max_timeout_ns or len(self._buffer) >= min(
            config.max_list_size or MAX_LIST_SIZE, MAX_LIST_SIZE
        ):
            self._flush()
        elif not self._flush_timer:
            self._flush_timer = self._loop.call_later(config.max_timeout_ns / 1e9, self._flush)

    def _flush(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
        sent, self._buffer, self._flush_timer = self._buffer, [], None
        self._list_id += 1
        response = p4rt.StreamMessageResponse(
            digest={"digest_id": self.entry.digest_id, "list_id": self._list_id, "timestamp": time_ns()}
        )
        for values in sent:
            self._type.encode(iter(values), response.digest.data.add())
        if timeout_ns := self.entry.config.ack_timeout_ns:
            expiry = self._loop.call_later(timeout_ns / 1e9, self.acknowledge, self._list_id)
            self._unacknowledged[self._list_id] = sent, expiry
        else:
            self._held.difference_update(sent)
        self._send(response)
