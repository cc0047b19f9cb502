"""An interface as a `Link`: the switch cannot see into the kernel's shaper, so it keeps an account of it."""

from collections.abc import Callable
from math import inf
from socket import SO_PRIORITY, SOL_SOCKET, socket
from typing import NamedTuple

CATCH_UP_S = 0.002  # a port or a shaper whose timer is this late loses no rate


class Shaping(NamedTuple):
    rate_bps: float = inf
    buffer: float = inf  # bytes
    classes: tuple[int, int] | None = None  # of the qdisc: for priority 0, and for the others


class Outlet:
    """Sends frames on, and works out when the last will have left."""

    def __init__(self, send: Callable[[bytes], object], shaping: Shaping) -> None:
        self.byte_s = 8 / shaping.rate_bps
        self.buffer = shaping.buffer
        self.drained_at = 0.0
        self.sent = self.failed = self.overflows = self.overflow_bytes = 0
        self._send = send

    def send(self, frame: bytes, priority: int, now: float) -> None:
        try:
            self._send(frame)
        except OSError:
            self.failed += 1
        else:
            self.sent += 1
            self.drained_at = (self.drained_at if self.drained_at > now else now) + len(frame) * self.byte_s

    def set_rate(self, rate_bps: float, now: float) -> None:
        waiting_bytes = (self.drained_at - now) / self.byte_s if self.drained_at > now else 0
        self.byte_s = 8 / rate_bps
        self.drained_at = now + waiting_bytes * self.byte_s


class ShapedInterface(Outlet):
    def __init__(self, sender: socket, shaping: Shaping) -> None:
        super().__init__(sender.send, shaping)
        self._set_option, self._classes = sender.setsockopt, shaping.classes
        self._class: int | None = None

    def send(self, frame: bytes, priority: int, now: float) -> None:
        # A qdisc takes a socket's priority for the name of a class, and then asks no filter.
        if self._classes and (wanted := self._classes[priority > 0]) != self._class:
            self._set_option(SOL_SOCKET, SO_PRIORITY, wanted)
            self._class = wanted
        Outlet.send(self, frame, priority, now)
