"""The recent goodput of all flows together, from the receivers' own counts."""

from collections import defaultdict
from math import ceil, floor, inf

from mrclab.hosts.nic import base_rtt_s
from mrclab.hosts.transport import SAMPLE_RTTS
from mrclab.results.events import Event, PacketsSent, Placed
from mrclab.results.progress import levelled
from mrclab.runs.lab import Lab

BINS = 60  # as in chart.js
SAMPLES_PER_BIN = 2
REAL_TIME_BIN_S = 0.5


class Goodput:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        real_time = lab.traits.real_time
        self._sample_s = SAMPLE_RTTS * base_rtt_s(lab.fabric, real_time)
        self.bin_s = max(SAMPLES_PER_BIN * self._sample_s, REAL_TIME_BIN_S * real_time)
        self._bytes: defaultdict[int, float] = defaultdict(float)  # by bin
        self._placed: dict[str, int] = {}  # by flow
        self._senders = set(lab.fabric.agentless)  # these may send, and never say so
        self._receivers: set[str] = set()
        self._watched: list[tuple[float, float]] = []

    def watch(self, watched: bool) -> None:
        lab = self._lab
        if watched:
            self._placed = dict(lab.session.placed_bytes)
            self._watched.append((lab.now, inf))
            lab.session.observers.append(self._on_event)
        else:
            self._watched[-1] = self._watched[-1][0], lab.now - self._sample_s
            lab.session.observers.remove(self._on_event)

    def _on_event(self, event: Event) -> None:
        """A count covers the sampling period before it, which may lie in two bins."""
        if isinstance(event, PacketsSent):
            self._senders.add(event.host)
        elif isinstance(event, Placed):
            self._receivers.add(event.host)
            flow, total = event.flow, event.bytes
            arrived, self._placed[flow] = total - self._placed.get(flow, 0), total
            last = floor(event.t / self.bin_s)
            share = min((event.t - last * self.bin_s) / self._sample_s, 1)
            self._bytes[last] += arrived * share
            self._bytes[last - 1] += arrived * (1 - share)

    def recent(self) -> tuple[float, list[int | None]]:
        """When the first bin starts, and each whole one's bits per second: None if no page was open."""
        end = floor((self._lab.now - self._sample_s) / self.bin_s)
        first = max(end - BINS, ceil(self._watched[0][0] / self.bin_s))
        for old in [number for number in self._bytes if number < first]:
            del self._bytes[old]
        self._watched[1:] = [span for span in self._watched[1:] if span[1] > first * self.bin_s]
        numbers, fabric = range(first, end), self._lab.fabric
        hosts = min(len(self._senders) or inf, len(self._receivers))
        rates_bps = levelled(
            [8 * self._bytes.get(number, 0) / self.bin_s for number in numbers],
            hosts * (fabric.host_rate_bps(fabric.fastest_host) + fabric.local_rate_bps),
        )
        return first * self.bin_s, [
            round(rate_bps) if self._was_watched(number) else None
            for number, rate_bps in zip(numbers, rates_bps, strict=True)
        ]

    def _was_watched(self, number: int) -> bool:
        return any(a <= number * self.bin_s <= b - self.bin_s for a, b in self._watched)
