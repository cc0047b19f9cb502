"""RDMA by hand, in the shape of verbs: register memory, connect, post, poll."""

from collections import deque
from math import inf

from mrclab.errors import InputError
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Buffer
from mrclab.hosts.transport import Endpoint, PathStatus, Stats
from mrclab.hosts.verbs import MAX_MESSAGE_BYTES, Completion
from mrclab.inputs.units import Duration, parse_size, seconds
from mrclab.results.events import Completed, Event
from mrclab.runs.flow import connect
from mrclab.runs.session import Session
from mrclab.workloads.entry import Pair

MAX_REGION_BYTES = MAX_MESSAGE_BYTES


class MemoryRegion:
    """Real bytes on a host. A peer that knows `address` and `key` can write into them."""

    def __init__(self, session: Session, host: str, content: bytes | int | str) -> None:
        self._session = session
        self.host = session.fabric.agent_host(host).name
        data = parse_size(content) if isinstance(content, int | str) else memoryview(content).tobytes()
        if (data if isinstance(data, int) else len(data)) > MAX_REGION_BYTES:
            raise InputError(
                "a region holds at most 2GiB. For more, use lab.write, whose test data takes no space."
            )
        self.address, self.key, self.size = session.engine.call(host, Agent.register, Buffer(data))

    def _check(self, offset: int, size: int) -> None:
        if not 0 <= offset <= offset + size <= self.size:
            raise InputError(
                f"{size} bytes at offset {offset} do not fit in this region of {self.size} bytes."
            )

    def read(self, offset: int = 0, size: int | None = None) -> bytes:
        size = self.size - offset if size is None else size
        self._check(offset, size)
        return self._session.engine.call(self.host, Agent.read, self.key, offset, size)

    def store(self, data: bytes, offset: int = 0) -> None:
        """Change it locally, with no packet sent."""
        data = memoryview(data).tobytes()
        self._check(offset, len(data))
        self._session.engine.call(self.host, Agent.store, self.key, offset, data)

    def deregister(self) -> None:
        self._session.engine.call(self.host, Agent.deregister, self.key)


class QueuePairEnd:
    """One end of a connection, on a host that has an agent."""

    def __init__(self, session: Session, name: str, endpoint: Endpoint) -> None:
        self._session = session
        self.name = name
        self.host, self.qpn, self.first_psn = endpoint
        self._completions: deque[Completion] = deque()
        self._posted = 0
        self._writes_pending = 0
        self._closed = False

    def _on_completed(self, event: Completed) -> None:
        self._completions.append(
            Completion(event.request, event.id, event.size, event.immediate, event.error)
        )
        if event.request == "write":
            self._writes_pending -= 1

    def _next_id(self) -> int:
        if self._closed:
            raise InputError("this queue pair is closed. Connect again.")
        self._posted += 1
        return self._posted

    def _post_write(
        self,
        source: MemoryRegion,
        offset: int,
        size: int | None,
        address: int,
        key: int,
        immediate: int | None,
    ) -> int:
        size = source.size - offset if size is None else size
        source._check(offset, size)
        if not 0 <= (immediate or 0) < 2**32 or not 0 <= address < 2**64 or not 0 <= key < 2**32:
            raise InputError("an immediate value and a key are 32 bits, and an address 64, all unsigned.")
        if address + size > 2**64:
            raise InputError(f"{size} bytes at {address:#x} would run past the last address. Write fewer.")
        with self._session.engine.lock:
            request = self._next_id()
            self._session.engine.call(
                self.host,
                Agent.post_write,
                self.qpn,
                request,
                source.key,
                offset,
                size,
                address,
                key,
                immediate,
            )
            self._writes_pending += 1
        return request

    def post_receive(self) -> int:
        """Be ready for one immediate value. One that finds no receive is an error at both ends."""
        request = self._next_id()
        self._session.engine.call(self.host, Agent.post_receive, self.qpn, request)
        return request

    def poll(self) -> list[Completion]:
        """Take the completions so far. In the simulator, no time passes."""
        with self._session.engine.lock:
            return self._take(len(self._completions))

    def _take(self, count: int) -> list[Completion]:
        with self._session.engine.lock:
            return [self._completions.popleft() for _ in range(min(count, len(self._completions)))]

    def paths(self) -> list[PathStatus]:
        """Empty until this end has written."""
        return self._session.engine.call(self.host, Agent.report, self.qpn).paths

    def stats(self) -> Stats:
        return self._session.engine.call(self.host, Agent.report, self.qpn).stats

    @property
    def error(self) -> str | None:
        """Why it is in the error state, which it never leaves."""
        return self._session.engine.call(self.host, Agent.report, self.qpn).error


class QueuePairHandle(QueuePairEnd):
    """One end of a connection between two agents. `peer` is the other."""

    peer: "QueuePairHandle"

    @classmethod
    def connect(cls, session: Session, name: str, pair: Pair) -> "QueuePairHandle":
        near, far = (cls(session, name, endpoint) for endpoint in connect(session, pair, name))
        near.peer, far.peer = far, near
        session.listeners[name] = near._on_event
        return near

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Completed):
            (self if event.host == self.host else self.peer)._on_completed(event)

    def post_write(
        self,
        source: MemoryRegion,
        target: MemoryRegion,
        size: int | None = None,
        *,
        offset: int = 0,
        target_offset: int = 0,
        immediate: int | None = None,
    ) -> int:
        """Returns the id that its completion will carry. The responder, not this call, checks `target`'s bounds."""
        if (source.host, target.host) != (self.host, self.peer.host):
            raise InputError(
                f"this queue pair writes from memory on {self.host} to memory on {self.peer.host}."
            )
        return self._post_write(source, offset, size, target.address + target_offset, target.key, immediate)

    def wait(self, count: int = 1, timeout: Duration | None = None) -> list[Completion]:
        """Take `count` completions. Gives fewer at the timeout, or once no write at either end is unfinished."""
        session = self._session

        def enough() -> bool:
            return len(self._completions) >= count

        def idle() -> bool:
            return not (self._writes_pending or self.peer._writes_pending)

        if timeout is not None:
            session.wait(enough, session.now() + seconds(timeout))
        elif session.wait(lambda: enough() or idle(), inf) and not enough():
            session.wait(
                enough, session.now() + session.engine.lead_s(1)
            )  # the other host's news may be behind
        return self._take(count)

    def close(self) -> None:
        """Both ends. Unfinished requests are dropped."""
        with self._session.engine.lock:
            for end in (self, self.peer):
                if not end._closed:
                    end._closed, end._writes_pending = True, 0
                    self._session.engine.call(end.host, Agent.disconnect, end.qpn)
            self._session.listeners.pop(self.name, None)
