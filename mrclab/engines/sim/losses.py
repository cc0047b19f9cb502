"""A fault's losses on simulated lines, measured as they happen."""

from collections.abc import Callable, Sequence
from random import Random

from mrclab.engines.parts import Hits
from mrclab.engines.sim.line import Line
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.faults.plant import Loss
from mrclab.hosts.wire import is_data


class LineLoss:
    def __init__(
        self,
        lines: Sequence[Line],
        loss: Loss,
        rng: Random,
        on_lost: Callable[[Sequence[Line], bytes, float], None],
        dscps: Dscps = DEFAULT_DSCPS,
    ) -> None:
        self.dscps = dscps
        self.on_lost = on_lost
        self.lines = lines
        self.loss = loss
        self.rng = rng
        self.hits = Hits()
        for line in lines:
            line.filters = (self._lose, *line.filters)

    def _lose(self, frame: bytes, now: float) -> bool:
        loss = self.loss
        chance = 1 - (1 - loss.ber) ** (8 * len(frame)) if loss.ber else loss.fraction
        if chance < 1 and self.rng.random() >= chance:
            return True
        self.hits.packets += 1
        self.on_lost(self.lines, frame, now)
        if is_data(frame, self.dscps):
            self.hits.last_data_s = now
        return False

    def end(self) -> None:
        for line in self.lines:
            line.filters = tuple(other for other in line.filters if other != self._lose)
            # Last, so that it sees only what other faults let through.
            if not line.filters or not isinstance(watch := line.filters[-1], ReuseWatch):
                watch = ReuseWatch(line, self.dscps)
                line.filters = (*line.filters, watch)
            watch.waiting.append(self.hits)


class ReuseWatch:
    """Waits for a line's next data packet. One serves every loss that has ended there, as a flap has many."""

    def __init__(self, line: Line, dscps: Dscps = DEFAULT_DSCPS) -> None:
        self.line = line
        self.dscps = dscps
        self.waiting: list[Hits] = []

    def __call__(self, frame: bytes, now: float) -> bool:
        if is_data(frame, self.dscps):
            for hits in self.waiting:
                if hits.reused_s is None:
                    hits.reused_s = now
            self.line.filters = tuple(other for other in self.line.filters if other is not self)
        return True
