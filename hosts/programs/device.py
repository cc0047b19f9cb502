"""Verbs for a Python program on a host. `mrclab.verbs` is the name to import."""

import ctypes
import json
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from math import inf
from random import Random
from typing import Any

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.programs.line import Line, VerbsError
from mrclab.hosts.programs.protocol import MAX_TEXT_BYTES, MAX_WRITE_BYTES, Kind, Message
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion
from mrclab.inputs.units import Duration, seconds

POLL_RTTS = 0.25  # in virtual time, the longest that a poll waits for a completion
_FIRST_ADDRESS = 0x1000_0000_0000  # peers use addresses that are the same in every run
_PAGE_BYTES = 4096


@cache
def open_device() -> "Device":
    """This process's one device."""
    return Device()


class Device:
    """Use it from one thread at a time."""

    def __init__(self) -> None:
        self._line = Line()
        welcome = None
        while welcome is None:
            welcome = next(self._line.receive(None), None)
        is_virtual, first_qpn, qpns, mtu, seed, rate_bps, now_s, base_rtt_s, _ = welcome.fields
        self.host = welcome.text
        self.is_virtual: bool = is_virtual
        self.mtu: int = mtu
        self.rate_bps: float = rate_bps  # of all the host's ports together
        self.base_rtt_s: float = base_rtt_s
        self._now_s: float = now_s
        self._epoch_s = time.monotonic() - self._now_s
        self._rng = Random(seed)
        self._qpns = iter(range(first_qpn, first_qpn + qpns))
        self._next_address = _FIRST_ADDRESS
        self._regions: dict[int, LocalRegion] = {}
        self._qps: dict[int, ProgramQueuePair] = {}
        self._answers: dict[Kind, Message] = {}
        self._compute_s = float(os.environ.get("MRCLAB_COMPUTE_S", 0))
        self._owes_compute = True

    def register(self, buffer: Any) -> "LocalRegion":
        """Let peers write into a bytearray, an array or any other writable buffer with no gaps."""
        view = _bytes_of(buffer)
        if view.readonly:
            raise VerbsError("that memory is read-only. Register a bytearray or an array.")
        region = LocalRegion(
            self, view, RemoteRegion(self._next_address, self._rng.getrandbits(32), len(view))
        )
        self._next_address += (len(view) // _PAGE_BYTES + 2) * _PAGE_BYTES
        pointer = ctypes.addressof(ctypes.c_char.from_buffer(view)) if len(view) else 0
        self._regions[region.remote.key] = region
        self._request(Kind.REGISTER, region.remote.key, region.remote.address, len(view), pointer)
        return region

    def create_qp(self) -> "ProgramQueuePair":
        qpn = next(self._qpns, None)
        if qpn is None:
            raise VerbsError("this program has made as many queue pairs as it may. Use each for longer.")
        qp = self._qps[qpn] = ProgramQueuePair(self, Endpoint(self.host, qpn, self._rng.getrandbits(24)))
        return qp

    def meet(self, value: Any = None) -> list[Any]:
        """Give a value, as JSON, to the programs that were launched with this one. Returns all of theirs, by rank."""
        text = json.dumps(value).encode()
        if len(text) > MAX_TEXT_BYTES:
            raise VerbsError(
                "that is over 1MiB as JSON. Meet to exchange addresses, and send data with writes."
            )
        self._line.send(Kind.MEET, tail=text)
        self.wait_for(lambda: Kind.MET in self._answers)
        met = self._answers.pop(Kind.MET)
        if not met.fields[0]:
            raise VerbsError(f"the programs cannot meet: {met.text}.")
        return list(json.loads(met.text))

    # Time

    @property
    def now(self) -> float:
        """In seconds, on a clock that all hosts share. Only differences mean anything."""
        return self._now_s if self.is_virtual else time.monotonic() - self._epoch_s

    def sleep(self, duration: Duration) -> None:
        until_s = self.now + seconds(duration)
        while self.now < until_s:
            self._wait(until_s, for_news=False)

    def wait_for(self, done: Callable[[], object], timeout: Duration | None = None) -> bool:
        """Until `done()`, which is asked again after each completion. False if the timeout came first."""
        until_s = inf if timeout is None else self.now + seconds(timeout)
        while not done():
            self._wait(until_s, for_news=True)
            if self.now >= until_s:
                return bool(done())
        return True

    def end_step(self) -> None:
        """The result gives the time of each step, and a fault can start at one."""
        self._line.send(Kind.STEP)
        self._owes_compute = True

    def record(self, name: str, value: float) -> None:
        """Add a figure, such as a step's loss, to the result and the report."""
        self._line.send(Kind.RECORD, float(value), tail=str(name)[:80].encode())

    def _compute(self) -> None:
        if self._owes_compute:
            self._owes_compute = False
            self.sleep(self._compute_s)

    # The agent

    def _request(self, kind: Kind, *fields: object, tail: bytes = b"") -> None:
        """It has taken effect before any packet can arrive that the program goes on to ask for."""
        self._line.send(kind, *fields, tail=tail)
        if not self.is_virtual:
            self._line.send(Kind.SYNC)
            self.wait_for(lambda: self._answers.pop(Kind.SYNCED, None))

    def _wait(self, until_s: float, for_news: bool) -> None:
        if self.is_virtual:
            self._line.send(Kind.WAIT, until_s, for_news)
            while Kind.WAKE not in self._answers:
                self._take(None)
            (self._now_s,) = self._answers.pop(Kind.WAKE).fields
        else:
            self._take(None if until_s == inf else max(until_s - self.now, 0))

    def _take(self, timeout_s: float | None) -> None:
        for message in self._line.receive(timeout_s):
            if message.kind is Kind.PLACED:
                key, offset = message.fields
                if region := self._regions.get(key):
                    region.view[offset : offset + len(message.tail)] = message.tail
            elif message.kind is Kind.COMPLETION:
                if qp := self._qps.get(message.fields[0]):
                    qp._on_completion(message)
            else:
                self._answers[message.kind] = message


class LocalRegion:
    """Registered memory. A peer needs `remote` to write into it."""

    def __init__(self, device: Device, view: memoryview, remote: RemoteRegion) -> None:
        self._device = device
        self.view = view
        self.remote = remote

    def deregister(self) -> None:
        if self.remote.key in self._device._regions:
            self._device._request(Kind.DEREGISTER, self.remote.key)
            del self._device._regions[self.remote.key]
            self.view.release()


class ProgramQueuePair:
    """A peer needs `endpoint` to connect to it."""

    def __init__(self, device: Device, endpoint: Endpoint) -> None:
        self._device = device
        self.endpoint = endpoint
        self.peer: Endpoint | None = None
        self.completions: deque[Completion] = deque()  # those not yet taken
        self.error: str | None = None  # of its first request to fail
        self._ids = count(1)
        self._unfinished = 0
        self._is_closed = False

    def connect(self, peer: Sequence[Any]) -> None:
        """To an endpoint: a host's name or IPv6 address, a QPN and a first PSN."""
        if self.peer or self._is_closed:
            raise VerbsError("this queue pair has been connected already. Make another.")
        host, qpn, psn = peer
        _check_bits(24, qpn=qpn, first_psn=psn)
        self.peer = Endpoint(host, qpn, psn)
        self._device._request(Kind.CONNECT, *self.endpoint[1:], qpn, psn, tail=str(host).encode())

    def post_write(
        self,
        source: Any,
        target: Sequence[int],
        size: int | None = None,
        *,
        offset: int = 0,
        target_offset: int = 0,
        immediate: int | None = None,
    ) -> int:
        """From a region, or any buffer, which may change at once. Returns the id of its completion."""
        view = source.view if isinstance(source, LocalRegion) else _bytes_of(source)
        size = len(view) - offset if size is None else size
        if not 0 <= offset <= offset + size <= len(view):
            raise VerbsError(f"{size} bytes at offset {offset} do not fit in a source of {len(view)} bytes.")
        if size > MAX_WRITE_BYTES:
            raise VerbsError("a write is at most 1GiB. Post several.")
        address, key = target[0] + target_offset, target[1]
        _check_bits(64, address=address)
        _check_bits(32, key=key, immediate=immediate or 0)
        request = self._new_request()
        self._device._compute()
        fields = self.endpoint.qpn, request, address, key, immediate is not None, immediate or 0
        self._device._line.send(Kind.WRITE, *fields, tail=view[offset : offset + size])
        return request

    def post_receive(self, count: int = 1) -> int:
        """Be ready for so many immediate values. Returns the id of the last."""
        if count < 1:
            raise VerbsError("post at least one receive.")
        for _ in range(count - 1):
            self._device._line.send(Kind.RECEIVE, self.endpoint.qpn, self._new_request())
        self._device._request(Kind.RECEIVE, self.endpoint.qpn, request := self._new_request())
        return request

    def poll(self) -> list[Completion]:
        """Take the completions so far. In virtual time, a poll that finds none lets a little time pass."""
        device = self._device
        device.wait_for(lambda: self.completions, POLL_RTTS * device.base_rtt_s if device.is_virtual else 0)
        return self._take(len(self.completions))

    def wait(self, count: int = 1, timeout: Duration | None = None) -> list[Completion]:
        """Take `count` completions. Gives fewer at the timeout, or once every request has completed."""
        self._device.wait_for(lambda: len(self.completions) >= count or not self._unfinished, timeout)
        return self._take(count)

    def close(self) -> None:
        """Unfinished requests are dropped."""
        if self.peer and not self._is_closed:
            self._device._request(Kind.CLOSE, self.endpoint.qpn)
        self._is_closed, self._unfinished = True, 0
        self._device._qps.pop(self.endpoint.qpn, None)

    def _new_request(self) -> int:
        if self.peer is None or self._is_closed:
            raise VerbsError("this queue pair is not connected. Call connect first.")
        self._unfinished += 1
        return next(self._ids)

    def _take(self, count: int) -> list[Completion]:
        return [self.completions.popleft() for _ in range(min(count, len(self.completions)))]

    def _on_completion(self, message: Message) -> None:
        _, is_receive, request, size, has_immediate, immediate, status = message.fields
        error = message.text if status else None
        kind = "receive" if is_receive else "write"
        self.completions.append(Completion(kind, request, size, immediate if has_immediate else None, error))
        self.error = self.error or error
        self._unfinished -= 1


def _bytes_of(buffer: Any) -> memoryview:
    try:
        view = memoryview(buffer)
        return view.cast("B") if view.nbytes else memoryview(bytearray())
    except TypeError:
        raise VerbsError(
            f"a {type(buffer).__name__} like this is not one run of bytes. Give a bytearray, or a contiguous array."
        ) from None


def _check_bits(bits: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if not (hasattr(number, "__index__") and 0 <= number < 2**bits):
            raise VerbsError(f"{name} is {number!r}, but must be a whole number of {bits} bits, unsigned.")
