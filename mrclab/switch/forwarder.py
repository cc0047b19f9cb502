"""The daemon's work for each frame: from the ring, through a switch, to its ports. It runs their timers too."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from heapq import heappop, heappush
from itertools import count
from time import monotonic

from mrclab.errors import MrclabError
from mrclab.switch.port import Ports
from mrclab.switch.shaped import CATCH_UP_S, Outlet
from mrclab.switch.sockets import SLOT_HEADER, TP_STATUS_VLAN_VALID, Ring
from mrclab.switch.switch import Switch

BURST = 256  # how many frames are forwarded before commands get a turn
TICKS_PER_S = 1_000_000

_STATUS_BYTE = 0 if sys.byteorder == "little" else 3


class Station:
    """One switch's place in the daemon. It keeps its ports while programs come and go."""

    def __init__(self, name: str, outlets: Mapping[int, Outlet], forwarder: "Forwarder") -> None:
        self.name = name
        self.outlets = outlets
        self.ports = Ports(outlets, partial(forwarder.call_at, self), TICKS_PER_S)
        self.ports.booted_at = monotonic()
        self.switch: Switch | None = None

    def run(self, switch: Switch | None) -> None:
        """Any thread may call this."""
        if switch:
            self.ports.holds_all = switch.pipeline.needs_all_queued
        self.switch = switch


class Forwarder:
    def __init__(self, on_failure: Callable[[Station, MrclabError], None]) -> None:
        self.arrivals: dict[int, tuple[Station, int]] = {}  # the port, by interface index
        self.received = self.too_long = 0
        self._on_failure = on_failure
        self._timers: list[tuple[float, int, Station, Callable[[float], None]]] = []
        self._timer_order = count()
        self._slot = 0

    def call_at(self, station: Station, when_s: float, function: Callable[[float], None]) -> None:
        heappush(self._timers, (when_s, next(self._timer_order), station, function))

    def next_timer_in_s(self) -> float | None:
        return max(self._timers[0][0] - monotonic(), 0) if self._timers else None

    def run_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            due_s, _, station, function = heappop(self._timers)
            try:
                function(max(due_s, now - CATCH_UP_S))
            except MrclabError as error:
                self._on_failure(station, error)

    def forward(self, ring: Ring) -> None:
        """What one switch sends to another joins the same ring, so a frame may cross the fabric in one call."""
        memory, slot_size, size, slot = ring.memory, ring.slot_size, ring.size, self._slot
        read_header = SLOT_HEADER.unpack_from
        for _ in range(BURST):
            # The kernel writes the status last, so nothing else is read until that is set.
            if not memory[slot + _STATUS_BYTE] & 1:
                break
            status, length, kept, offset, interface = read_header(memory, slot)
            is_whole = kept == length and offset + kept <= slot_size
            frame = memory[slot + offset : slot + offset + kept] if is_whole else b""
            if status & TP_STATUS_VLAN_VALID:
                frame = ring.with_vlan_tag(slot, frame)
            memory[slot : slot + 4] = b"\0\0\0\0"
            slot = (slot + slot_size) % size
            if not is_whole:
                self.too_long += 1
            elif arrival := self.arrivals.get(interface):
                self.pass_through(arrival[0], arrival[1], frame)
        self._slot = slot

    def pass_through(self, station: Station, port: int, frame: bytes) -> None:
        self.received += 1
        now = monotonic()
        if self._timers:
            self.run_timers(now)
        if (switch := station.switch) is None:
            return
        ports = station.ports
        try:
            ports.send(switch.receive(frame, port, ports.ticks(now)), now)
        except MrclabError as error:
            self._on_failure(station, error)
