"""Following frames along a run of switches, so that a fault can take just those that came the whole way."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from mrclab.engines.sim.line import Line
from mrclab.switch.port import Memo

if TYPE_CHECKING:
    from mrclab.engines.sim.engine import SimEngine


class RunFollower:
    """What leaves a switch is what came in last, unless a port has held it. Then a memo says where it came from."""

    def __init__(self, run: tuple[str, ...], engine: "SimEngine") -> None:
        fabric, lines, taps = engine.fabric, engine.lines, engine.taps
        self._lines = [lines[a][fabric.wires[a][b].port] for a, b in pairwise(run)]
        self.last_line = self._lines[-1]
        self.is_on_run = False  # whether the frame in a switch's hands has come along the run to it
        self._on_the_way: dict[int, bytes] = {}  # by identity. Holding each keeps that its own
        for hop, switch in enumerate(run[1:-1]):
            inward = [lines[wire.peer][wire.peer_port] for wire in fabric.wires[switch].values()]
            taps.listen(inward, partial(self._on_arrival, hop))
            engine.ports[switch].by_number[self._lines[hop + 1].wire.port].watchers += (self._on_held,)
        for line in self._lines[1:-1]:
            line.filters = (self._on_departure, *line.filters)

    def _on_arrival(self, hop: int, line: Line, frame: bytes, now: float) -> None:
        self.is_on_run = line is self._lines[hop] and (
            hop == 0 or self._on_the_way.pop(id(frame), None) is not None
        )

    def _on_held(self) -> Memo:
        return partial(setattr, self, "is_on_run", self.is_on_run)

    def _on_departure(self, frame: bytes, now: float) -> bool:
        if self.is_on_run:
            self._on_the_way[id(frame)] = frame
        return True
