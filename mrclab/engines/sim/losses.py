"""A fault's losses on simulated lines, measured as they happen."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from mrclab.engines.parts import Hits
from mrclab.engines.sim.line import Filter, Line
from mrclab.engines.sim.runs import RunFollower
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
        followers: Sequence[RunFollower] = (),
    ) -> None:
        """On the last line of one of the `followers`, it spares the frames that came some other way."""
        self.dscps = dscps
        self.on_lost = on_lost
        self.lines = lines
        self.loss = loss
        self.rng = rng
        self.hits = Hits()
        self._followers = {each.last_line: each for each in followers}
        self._filters: dict[Line, Filter] = {}
        for line in lines:
            follower = self._followers.get(line)
            self._filters[line] = partial(self._lose_on_run, follower) if follower else self._lose
            line.filters = (self._filters[line], *line.filters)

    def _lose_on_run(self, follower: RunFollower, frame: bytes, now: float) -> bool:
        return not follower.is_on_run or self._lose(frame, now)

    def _lose(self, frame: bytes, now: float) -> bool:
        loss = self.loss
        chance = 1 - (1 - loss.ber) ** (8 * len(frame)) if loss.ber else loss.fraction
        if chance < 1 and self.rng.random() >= chance:
            return True
        self.hits.packets += 1
        self.on_lost(self.lines, frame, now)
        if is_data(frame, self.dscps):
            self.hits.data_packets += 1
            self.hits.last_data_s = now
        return False

    def end(self) -> None:
        for line in self.lines:
            line.filters = tuple(other for other in line.filters if other is not self._filters[line])
            follower = self._followers.get(line)
            watches = (each for each in line.filters if isinstance(each, ReuseWatch))
            if not (watch := next((each for each in watches if each.follower is follower), None)):
                watch = ReuseWatch(line, self.dscps, follower)
                line.filters = (
                    *line.filters,
                    watch,
                )  # last, so that it sees only what other faults let through
            watch.waiting.append(self.hits)


class ReuseWatch:
    """Waits for a line's next data packet. One serves every loss that has ended there, as a flap has many."""

    def __init__(self, line: Line, dscps: Dscps = DEFAULT_DSCPS, follower: RunFollower | None = None) -> None:
        self.line = line
        self.follower = follower
        self.dscps = dscps
        self.waiting: list[Hits] = []

    def __call__(self, frame: bytes, now: float) -> bool:
        if is_data(frame, self.dscps) and (self.follower is None or self.follower.is_on_run):
            for hits in self.waiting:
                if hits.reused_s is None:
                    hits.reused_s = now
            self.line.filters = tuple(other for other in self.line.filters if other is not self)
        return True
