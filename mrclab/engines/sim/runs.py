"""Following frames along a run of switches, so that a fault can take just those that came the whole way."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise

from mrclab.engines.sim.line import Line
from mrclab.engines.sim.taps import SimTaps
from mrclab.fabric.graph import Fabric


class RunFollower:
    """A switch sends a frame on in the instant that it arrives. So what leaves is what came in last."""

    def __init__(
        self, run: tuple[str, ...], fabric: Fabric, lines: Mapping[str, Mapping[int, Line]], taps: SimTaps
    ) -> None:
        self._lines = [lines[a][fabric.wires[a][b].port] for a, b in pairwise(run)]
        self.last_line = self._lines[-1]
        self.is_on_run = False  # whether the frame in a switch's hands has come along the run to it
        self._on_the_way: dict[int, bytes] = {}  # by identity. Holding each keeps that its own
        for hop, switch in enumerate(run[1:-1]):
            inward = [lines[wire.peer][wire.peer_port] for wire in fabric.wires[switch].values()]
            taps.listen(inward, partial(self._on_arrival, hop))
        for line in self._lines[1:-1]:
            line.filters = (self._on_departure, *line.filters)

    def _on_arrival(self, hop: int, line: Line, frame: bytes, now: float) -> None:
        self.is_on_run = line is self._lines[hop] and (
            hop == 0 or self._on_the_way.pop(id(frame), None) is not None
        )

    def _on_departure(self, frame: bytes, now: float) -> bool:
        if self.is_on_run:
            self._on_the_way[id(frame)] = frame
        return True
