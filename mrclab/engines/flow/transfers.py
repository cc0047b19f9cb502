"""A traffic entry that is not a job: each of its writes is a fluid, or one for each QP."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from math import ceil, inf

import numpy as np

from mrclab.engines.flow.plant import Plant
from mrclab.engines.flow.sharing import Fluid, Harm
from mrclab.engines.flow.streams import Streams
from mrclab.fabric.graph import DATA_OVERHEAD_BYTES, SACK_FRAME_BYTES
from mrclab.results.bound import LEAST_HEADER_BYTES
from mrclab.results.events import Event, FluidEnded
from mrclab.workloads.entry import Send, Traffic
from mrclab.workloads.matrix import Triggers, parse_matrix


class Writes:
    """An entry's sends, with their streams."""

    def __init__(
        self, entry: Traffic, sends: list[Send], streams: Streams, overhead_s: float, qps: int
    ) -> None:
        network = streams.network
        self.entry, self.sends = entry, sends
        sources, targets = np.array(
            [(int(send.source[1:]) - 1, int(send.target[1:]) - 1) for send in sends]
        ).T
        self.is_local = network.is_local(sources, targets)
        # The QPs of one long write go at their own paces. Those of a stream of short writes keep together.
        is_one_write = np.array([bool(send.size and not send.rate_bps) for send in sends]) & ~self.is_local
        self.streams = streams.add_each(sources, targets, np.where(is_one_write, qps, 1))
        delays = network.delays(sources, targets)
        lasts = (
            np.array([min(send.size or inf, network.fabric.topology.mtu) for send in sends])
            + DATA_OVERHEAD_BYTES
        )
        far_s = (
            delays.of(lasts)
            + delays.of(SACK_FRAME_BYTES)
            + overhead_s * (network.leaf[sources] != network.leaf[targets])
        )
        self.tails_s = np.where(
            self.is_local, 2 * network.fabric.local_latency_s, far_s
        )  # until the sender knows
        self._fabric, self._delays = network.fabric, delays

    def least_s(self, index: int) -> float | None:
        """With its packets at the full rate of its slower end, as `results.slowdown` counts it."""
        send, fabric = self.sends[index], self._fabric
        if send.size is None:
            return None
        if self.is_local[index]:
            return (
                8 * send.size / min(fabric.local_rate_bps, send.rate_bps or inf) + 2 * fabric.local_latency_s
            )
        mtu, rate_bps = fabric.topology.mtu, min(map(fabric.host_rate_bps, (send.source, send.target)))
        wire_bytes, frame_bytes = send.size + ceil(send.size / mtu) * LEAST_HEADER_BYTES, min(send.size, mtu)
        sending_s = max(8 * wire_bytes / rate_bps, 8 * send.size / (send.rate_bps or inf))
        fixed_s, byte_s = (float(each[index]) for each in self._delays)
        return sending_s + 2 * fixed_s + (frame_bytes + 2 * LEAST_HEADER_BYTES) * byte_s


class Transfers:
    def __init__(self, writes: Writes, plant: Plant, record: Callable[[Event], None]) -> None:
        self.name = str(writes.entry.name)
        self.error: str | None = None
        self.on_end: Callable[[], None] = lambda: None
        self._writes, self._agenda, self._sharing, self._record = writes, plant.agenda, plant.sharing, record
        matrix = writes.entry.trigger_matrix
        self._triggers = None if matrix is None else Triggers(parse_matrix(matrix, "matrix"))
        self._fluids: dict[int, tuple[float, list[Fluid]]] = {}  # with their start
        self._names: dict[int, str] = {}  # of those that have not ended
        seen: Counter[str] = Counter()
        for index, send in enumerate(writes.sends):
            seen[name := writes.entry.flow_name(send)] += 1
            self._names[index] = name + (f"/{seen[name]}" if seen[name] > 1 else "")

    @property
    def done(self) -> bool:
        return not self._names

    @property
    def progress(self) -> float:
        return 1 - len(self._names) / len(self._writes.sends)

    def start(self, at_s: float) -> None:
        for index, send in enumerate(self._writes.sends):
            if send.at_s is not None:
                self._agenda.call_at(at_s + send.at_s, partial(self._begin, index))

    def stop(self, error: str | None) -> None:
        self._triggers = None
        for index in list(self._names):
            self._end(index, error)

    def _begin(self, index: int) -> None:
        send, now = self._writes.sends[index], self._agenda.now
        fluids: list[Fluid] = []

        def on_end() -> None:
            if not any(each.left for each in fluids):
                self._on_sent(index)

        def on_failure(fault: str) -> None:
            self._end(index, f"its queue pair failed, since '{fault}' left it no path")

        for stream in self._writes.streams[index]:
            fluids.append(
                Fluid(stream, send.size or inf, (send.rate_bps or inf) / 8, on_end, on_failure, Harm(float))
            )
            self._sharing.start(fluids[-1])
        self._fluids[index] = now, fluids
        if send.duration_s is not None:
            self._agenda.call_at(now + send.duration_s, partial(self._on_sent, index))

    def _on_sent(self, index: int) -> None:
        self._sharing.cancel(self._writes.streams[index])
        self._agenda.call_at(
            self._agenda.now + float(self._writes.tails_s[index]), partial(self._end, index, None)
        )

    def _end(self, index: int, error: str | None) -> None:
        if index not in self._names:
            return
        writes, now, send = self._writes, self._agenda.now, self._writes.sends[index]
        self._sharing.cancel(writes.streams[index])
        start_s, fluids = self._fluids.pop(index, (now, []))
        size = (
            send.size if send.size and not error else round(sum(each.moved / len(fluids) for each in fluids))
        )
        identity = self._names.pop(index), self.name, send.source, send.target
        given = bool(writes.is_local[index]), send.rate_bps, send.size, writes.least_s(index)
        self._record(FluidEnded(now, *identity, start_s, now, size, error, *given))
        self.error = self.error or error
        for released in self._triggers.released_by(index) if self._triggers else ():
            self._agenda.call_at(now, partial(self._begin, released))
        if self.done:
            self.on_end()
