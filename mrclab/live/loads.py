"""Each link's recent load."""

import time
from collections import deque

from mrclab.engines.parts import Load
from mrclab.report.fabric_data import Drawing
from mrclab.results.events import Event
from mrclab.runs.lab import Lab

LOAD_RTTS = 4  # load is a mean over at least this long, or single packets would make it flicker
REAL_TIME_GAP_S = 0.45  # however many pages ask: reading the kernel's queues takes CPU from the fabric
REAL_TIME_STALE_S = 3.0
REST = 20  # times what a reading cost, before the next one that no page asked for


class Loads:
    """In the simulator it also reads the links unasked, since the prompt may move time and then leave it still."""

    def __init__(self, lab: Lab, drawing: Drawing) -> None:
        self._lab, self._drawing = lab, drawing
        self._window_s = LOAD_RTTS * lab.fabric.base_rtt_s
        self._readings: deque[tuple[float, list[Load]]] = deque()
        self._levels, self._drawn_s = "", -1.0
        self._rested_at = 0.0
        if not lab.traits.real_time:
            lab.session.observers.append(self._on_event)

    def _on_event(self, _: Event) -> None:
        if self._age_s() >= self._window_s and (began := time.monotonic()) >= self._rested_at:
            self._read()
            self._rested_at = began + REST * (time.monotonic() - began)

    def _age_s(self) -> float:
        return self._lab.now - self._readings[-1][0] if self._readings else float("inf")

    def _read(self) -> None:
        readings, loads = self._readings, self._lab.engine.links.loads()
        readings.append((self._lab.now, loads))
        while len(readings) > 2 and readings[-1][0] - readings[1][0] >= self._window_s:
            readings.popleft()

    def levels(self) -> str:
        """As `Drawing.levels` gives them, or empty until time has passed."""
        real_time, readings = self._lab.traits.real_time, self._readings
        if real_time and self._age_s() > REAL_TIME_STALE_S:
            readings.clear()
            self._levels = ""
        if self._age_s() >= (REAL_TIME_GAP_S if real_time else self._window_s / 16):
            self._read()
        (then_s, before), (now_s, loads) = readings[0], readings[-1]
        if now_s > max(then_s, self._drawn_s):
            carried = [
                max(new.sent_bytes - old.sent_bytes, 0) for new, old in zip(loads, before, strict=True)
            ]
            self._levels = self._drawing.levels(
                carried, [load.queued_bytes for load in loads], now_s - then_s
            )
            self._drawn_s = now_s
        return self._levels
