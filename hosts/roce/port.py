"""One port of the NIC, shared packet by packet among the RC QPs that are bound to it."""

from collections import deque
from collections.abc import Callable
from math import inf

from mrclab.hosts.nic import IDLE, PORTS_BUSY, SENT, Nic, Turn

Send = Callable[[float], bool]  # sends one packet; or gives False, and will `wake` the port when it can


class Port:
    def __init__(self, nic: Nic, plane: int) -> None:
        self.nic = nic
        self.plane = plane
        self._turns: deque[Send] = deque()
        self._awake: set[Send] = set()
        self.unreachable: frozenset[str] = frozenset()  # the hosts whose routes are withdrawn in its plane
        self.paused_since = self.paused_until = -inf  # its latest pause

    def pause(self, seconds: float, now: float) -> None:
        """As a PFC frame asks. All its QPs stop, whether or not they caused the congestion."""
        if self.paused_until < now:
            self.paused_since = now
        self.paused_until = now + seconds
        self.nic.call_at(self.paused_until, lambda _: self.nic.wake(self))

    def wake(self, send: Send) -> None:
        if send not in self._awake:
            self._awake.add(send)
            self._turns.append(send)
            self.nic.wake(self)

    def leave(self, send: Send) -> None:
        if send in self._awake:
            self._awake.remove(send)
            self._turns.remove(send)

    def send_one(self, now: float) -> Turn:
        turns = self._turns
        if now < self.paused_until:
            return IDLE
        if turns and self.nic.free_at[self.plane] > now + self.nic.lead_s:
            return PORTS_BUSY
        while turns:
            if turns[0](now):
                turns.rotate(-1)
                return SENT
            self._awake.remove(turns.popleft())
        return IDLE
