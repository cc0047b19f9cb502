"""Where a lab keeps what its switches say: log lines, digests, idle entries and packets for the controller."""

from collections import deque
from collections.abc import Callable, Iterator
from math import inf
from pathlib import Path
from typing import IO, Generic, TypeVar

from mrclab.engines.parts import MOST_LOG_LINES
from mrclab.inputs.units import Duration, seconds
from mrclab.results.events import DigestSent, EntryIdle, LogLine, PacketIn, SwitchMessage, Warned
from mrclab.runs.log import cannot_write
from mrclab.runs.session import Session

P4_LOG = "p4.log"
MOST_EVENTS = 10_000  # of each kind, in the event log

M = TypeVar("M", bound=SwitchMessage)


class Inbox(Generic[M]):
    """The messages of one kind, from every switch. Iterating gives the latest, oldest first, and does not wait."""

    def __init__(self, session: Session, size: int) -> None:
        self.count = 0  # of all that have come
        self._session = session
        self._kept: deque[M] = deque(maxlen=size)
        self._unread: deque[M] = deque(maxlen=size)
        self._callbacks: list[Callable[[M], object]] = []

    def __iter__(self) -> Iterator[M]:
        with self._session.engine.lock:
            return iter(list(self._kept))

    def subscribe(self, callback: Callable[[M], object]) -> None:
        """It is called with each later message. It may write to switches and send packets, but not wait."""
        self._callbacks.append(callback)

    def next(self, timeout: Duration | None = None) -> M | None:
        """The oldest message that this has not yet given. It lets time pass, and gives None if none comes."""
        session = self._session
        with session.engine.lock:
            session.wait(
                lambda: bool(self._unread), inf if timeout is None else session.now() + seconds(timeout)
            )
            return self._unread.popleft() if self._unread else None

    def put(self, message: M) -> None:
        self.count += 1
        self._kept.append(message)
        self._unread.append(message)
        for callback in tuple(self._callbacks):
            callback(message)


def log_text(line: LogLine) -> str:
    return f"{line.t:.9f} {line.node} {line.text}".replace("\n", "\\n")


class Messages:
    def __init__(self, session: Session, folder: Path | None) -> None:
        self.log = Inbox[LogLine](session, MOST_LOG_LINES)
        self.digests = Inbox[DigestSent](session, MOST_EVENTS)
        self.idle_entries = Inbox[EntryIdle](session, MOST_EVENTS)
        self.packets = Inbox[PacketIn](session, MOST_EVENTS)
        self.log_is_full = False
        self._session = session
        self._path = folder and folder.absolute() / P4_LOG
        self._file: IO[bytes] | None = None
        session.on_switch_message = self._on_message

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _on_message(self, message: SwitchMessage) -> None:
        match message:
            case LogLine():
                self._on_line(message)
            case DigestSent():
                self._keep(self.digests, message)
            case EntryIdle():
                self._keep(self.idle_entries, message)
            case PacketIn():
                self._keep(self.packets, message)

    def _keep(self, inbox: Inbox[M], message: M) -> None:
        if inbox.count < MOST_EVENTS:
            self._session.record(message)
        elif inbox.count == MOST_EVENTS:
            text = (
                f"the event log has reached its cap of {MOST_EVENTS:,} `{message.kind}` events, and takes no more. "
                "A callback on the Lab still gets them."
            )
            self._session.record(Warned(message.t, text))
        inbox.put(message)

    def _on_line(self, line: LogLine) -> None:
        if self.log.count < MOST_LOG_LINES:
            self._write(log_text(line))
            self.log.put(line)
        elif not self.log_is_full:
            self.log_is_full = True
            text = (
                f"log_msg reached its cap of {MOST_LOG_LINES:,} lines at {line.t:.6f} s, and later lines are lost. "
                "Log fewer packets, with an `if`."
            )
            self._write(f"# {text}")
            self._session.record(Warned(line.t, text))

    def _write(self, text: str) -> None:
        if self._path:
            try:
                self._file = self._file or self._path.open("ab", buffering=0)  # for `tail -f`
                self._file.write(f"{text}\n".encode(errors="replace"))
            except OSError as error:
                raise cannot_write(self._path.parent, error) from None
