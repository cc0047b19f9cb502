"""One direction of a link: two strict-priority queues, a transmitter and a delay. line.pyx must do the same."""

from collections import deque
from collections.abc import Callable
from functools import cache

from mrclab.engines.sim.agenda import Agenda
from mrclab.fabric.graph import Wire

Filter = Callable[[bytes, float], bool]  # sees each frame sent in; False loses it
Queue = list[tuple[float, bytes]] | deque[tuple[float, bytes]]  # each frame, with the time at which it joined

# A list is far smaller than a deque, but each frame that leaves it moves all those behind it.
LONG_LINE_BYTES = 2**24


@cache  # so that thousands of lines share one number, which stays in the CPU's cache
def _byte_s(rate_bps: float) -> float:
    return 8 / rate_bps


class Line:
    """Only a line's next arrival is on the agenda, so a hop costs one event and the heap stays small.

    The frame after it is chosen when it arrives. By then, all that could have been chosen at the
    moment the transmitter came free is in the queues, each with the time at which it joined.
    """

    __slots__ = (
        *("agenda", "arrive", "buffer", "byte_s", "delay_s", "deliver", "drained_at", "filters", "frame"),
        *("free_at", "high", "high_drained_at", "low", "overflow_bytes", "overflows", "peer_port", "wire"),
        "accepted_bytes",
    )

    def __init__(self, wire: Wire, buffer: float, agenda: Agenda) -> None:
        self.wire = wire
        self.byte_s = _byte_s(wire.rate_bps)
        self.delay_s = wire.delay_s
        self.peer_port = wire.peer_port
        self.buffer = buffer  # bytes
        self.agenda = agenda
        self.arrive = self._arrive  # bound once
        self.deliver: Callable[[bytes, int, float], None]
        self.filters: tuple[Filter, ...] = ()
        is_long = buffer + wire.delay_s / self.byte_s > LONG_LINE_BYTES
        self.high: Queue = deque() if is_long else []
        self.low: Queue = deque() if is_long else []
        self.frame: bytes | None = None  # the one on the agenda
        self.free_at = 0.0  # when its last bit left
        self.drained_at = 0.0  # when everything accepted so far will have left
        self.high_drained_at = 0.0
        self.accepted_bytes = 0
        self.overflows = 0
        self.overflow_bytes = 0

    def backlog_bytes(self, now: float) -> float:
        return max(self.drained_at - now, 0) / self.byte_s

    def flush(self, now: float) -> None:
        """Lose what is waiting, and the count of overflows, as a switch does with its power."""
        self.accepted_bytes -= sum(len(frame) for _, frame in (*self.high, *self.low))
        self.high.clear()
        self.low.clear()
        self.drained_at = self.high_drained_at = max(self.free_at, now)
        self.overflows = self.overflow_bytes = 0

    def set_rate(self, rate_bps: float, now: float) -> None:
        slower = 8 / rate_bps / self.byte_s
        self.byte_s = 8 / rate_bps
        self.drained_at = now + max(self.drained_at - now, 0) * slower
        self.high_drained_at = now + max(self.high_drained_at - now, 0) * slower

    def send(self, frame: bytes, priority: int, now: float) -> None:
        for passes in self.filters:
            if not passes(frame, now):
                return
        byte_s, size = self.byte_s, len(frame)
        takes_s = size * byte_s
        drained_at = (self.drained_at if self.drained_at > now else now) + takes_s
        # Data waits behind everything, and control only behind control.
        leaves_at = drained_at
        if priority:
            leaves_at = (self.high_drained_at if self.high_drained_at > now else now) + takes_s
        if leaves_at - now > self.buffer * byte_s:
            self.overflows += 1
            self.overflow_bytes += size
            return
        self.drained_at = drained_at
        self.accepted_bytes += size
        if priority:
            self.high_drained_at = leaves_at

        if self.frame is None:
            self.frame = frame
            self.free_at = now + takes_s
            self.agenda.add(now + takes_s + self.delay_s, self.arrive)
        elif priority:
            self.high.append((now, frame))
        else:
            self.low.append((now, frame))

    def _arrive(self, now: float) -> None:
        """The frame on the agenda has arrived."""
        arrived, queue, high, free_at = self.frame, self.low, self.high, self.free_at
        if high and (not queue or high[0][0] <= free_at or high[0][0] <= queue[0][0]):
            queue = high
        if queue:
            joined_at, frame = queue[0]
            del queue[0]
            self.frame = frame
            if joined_at > free_at:
                free_at = joined_at
            self.free_at = free_at = free_at + len(frame) * self.byte_s
            self.agenda.add(free_at + self.delay_s, self.arrive)
        else:
            self.frame = None
        deliver = self.deliver  # Python calls a local faster than an attribute that is no method
        deliver(arrived, self.peer_port, now)  # type: ignore[arg-type]
