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
    """From when it is made, whether or not a page is still open."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        real_time = lab.traits.real_time
        self._sample_s = SAMPLE_RTTS * base_rtt_s(lab.fabric, real_time)
        self.bin_s = max(SAMPLES_PER_BIN * self._sample_s, REAL_TIME_BIN_S * real_time)
        self._bytes: defaultdict[int, float] = defaultdict(float)  # by bin
        self._senders = set(lab.fabric.agentless)  # these may send, and never say so
        self._receivers: set[str] = set()
        self._first = ceil(lab.now / self.bin_s)
        self._placed = dict(lab.session.placed_bytes)  # by flow
        lab.session.observers.append(self._on_event)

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
            if len(self._bytes) > 2 * BINS:
                for old in [number for number in self._bytes if number < last - BINS - 2]:
                    del self._bytes[old]

    def recent(self) -> tuple[float, list[int]]:
        """When the first bin starts, and each whole one's bits per second."""
        end = floor((self._lab.now - self._sample_s) / self.bin_s)
        first, fabric = max(end - BINS, self._first), self._lab.fabric
        hosts = min(len(self._senders) or inf, len(self._receivers))
        rates_bps = levelled(
            [8 * self._bytes.get(number, 0) / self.bin_s for number in range(first, end)],
            hosts * (fabric.host_rate_bps(fabric.fastest_host) + fabric.local_rate_bps),
        )
        return first * self.bin_s, list(map(round, rates_bps))
