"""The buffers of all the switches, and what a run's log says of them."""

from collections.abc import Callable
from math import inf

from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.pfc.buffer import Account, SharedBuffer
from mrclab.engines.sim.pfc.deadlock import circles
from mrclab.results.events import Deadlocked, Event


class LosslessFabric:
    def __init__(self, agenda: Agenda, rtt_s: float, publish: Callable[[Event], None]) -> None:
        self.buffers: dict[str, SharedBuffer] = {}  # by switch
        self._agenda, self._rtt_s, self._publish = agenda, rtt_s, publish
        self._looked_at = -inf
        self._named: set[frozenset[tuple[Account, int]]] = set()

    def add(self, switch: str, buffer: SharedBuffer) -> None:
        self.buffers[switch] = buffer
        buffer.on_stalled = self._look_for_deadlock

    def _look_for_deadlock(self, _: Account) -> None:
        """Many accounts stall at once, and one look serves them all."""
        now = self._agenda.now
        if now < self._looked_at + self._rtt_s:
            return
        self._looked_at = now
        for circle in circles(self.buffers):
            if (pauses := frozenset((account, account.pauses) for account in circle)) not in self._named:
                self._named.add(pauses)
                switches = [account.wire.node for account in circle]
                first = switches.index(min(switches))
                since_s = max(account.pausing_since or 0.0 for account in circle)
                self._publish(Deadlocked(now, switches[first:] + switches[:first], now - since_s))

    def pauses(self) -> list[dict[str, object]]:
        """For each direction of a link that has been paused, as the switch that asked for it counts."""
        now = self._agenda.now
        return [
            {
                "from": account.wire.peer,
                "to": account.wire.node,
                "pauses": account.pauses,
                "paused_s": account.paused_s
                + (0.0 if account.pausing_since is None else now - account.pausing_since),
            }
            for buffer in self.buffers.values()
            for account in buffer.lossless.values()
            if account.pauses
        ]
