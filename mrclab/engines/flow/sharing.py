"""The fluids that are under way: their rates, and when each will end."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from mrclab.engines.flow.agenda import Agenda
from mrclab.engines.flow.arrays import Flags, Floats
from mrclab.engines.flow.limits import ROUNDING, Limits

Harm = defaultdict[str, float]  # the seconds that each fault has cost


@dataclass(slots=True, eq=False)
class Fluid:
    stream: int
    left: float  # bytes
    most: float  # bytes a second
    on_end: Callable[[], None]
    on_failure: Callable[[str], None]  # is given the fault that left it without a path
    harm: Harm
    ahead: float = inf  # the bytes that it can send while it waits for a lost packet
    rate: float = 0.0
    moved: float = 0.0
    since_s: float = 0.0  # up to when `left` has been worked out
    owed_s: float = 0.0  # for which it stands still, once it has a path
    ends_s: float = inf
    blocked_s: float | None = None


@dataclass(eq=False)
class Debt:
    """Recovering from one outage, which each stream that meets it must do once."""

    fault: str
    seconds: float
    owing: Flags  # by stream
    can_hide: bool  # whether the other packets go on meanwhile


class Sharing:
    """A stream's fluids use the same connections, so they go one after another."""

    def __init__(self, agenda: Agenda, limits: Limits, patience_s: float = inf) -> None:
        self.limits = self.healthy = limits
        self.debts: list[Debt] = []
        self.disturbances = 0  # so far
        self.overlapped_s = Harm(float)  # the recoveries that fell within others
        self._agenda, self._patience_s = agenda, patience_s
        self._queues: dict[int, deque[Fluid]] = {}  # by stream
        self._changed: set[int] = set()
        self._rates = np.zeros(len(limits.alone))
        self._blame: dict[str, Floats] = {}

    def quiet_until_s(self) -> float:
        """No fluid is under way, and nothing will happen, before then."""
        if self._queues:
            return self._agenda.now
        self._agenda.skip_fluids()
        return self._agenda.next_s

    def start(self, fluid: Fluid) -> None:
        if queue := self._queues.get(fluid.stream):
            queue.append(fluid)
        else:
            self._queues[fluid.stream] = deque([fluid])
            self._take_turn(fluid)

    def _take_turn(self, fluid: Fluid) -> None:
        fluid.since_s = self._agenda.now
        self._rates[fluid.stream] = -1
        self._changed.add(fluid.stream)
        for debt in self.debts:
            self._collect(debt, fluid)

    def _collect(self, debt: Debt, fluid: Fluid) -> None:
        """A stream that is still recovering has nothing on the wire to lose, so it does that once for both."""
        if not debt.owing[fluid.stream]:
            return
        debt.owing[fluid.stream] = False
        self._advance(fluid)
        if fluid.owed_s:
            self.overlapped_s[debt.fault] += debt.seconds
            return
        hidden_s = min(fluid.ahead, fluid.left) / self.healthy.alone[fluid.stream] if debt.can_hide else 0.0
        fluid.owed_s = max(debt.seconds - float(hidden_s), 0.0)
        fluid.harm[debt.fault] += fluid.owed_s
        self._rates[fluid.stream] = -1
        self._changed.add(fluid.stream)
        self.disturbances += 1

    def cancel(self, streams: Iterable[int]) -> None:
        for stream in streams:
            if queue := self._queues.pop(stream, None):
                self._advance(queue[0])
                queue[0].ends_s, queue[0].blocked_s = inf, None
                self._changed.add(stream)

    def add_debt(self, debt: Debt) -> None:
        self.debts.append(debt)
        for queue in self._queues.values():
            self._collect(debt, queue[0])

    def change(self, limits: Limits, blame: dict[str, Floats]) -> None:
        """`blame` has, by fault and stream, its weight among the causes of that stream's slowness."""
        for queue in self._queues.values():
            self._advance(queue[0])
        self.limits, self._blame = limits, blame
        self._changed.update(self._queues)
        self.disturbances += 1

    def _culprits(self, stream: int) -> dict[str, float]:
        """Each one's share, the latest first."""
        weights = {name: float(each[stream]) for name, each in reversed(self._blame.items()) if each[stream]}
        return {name: each / sum(weights.values()) for name, each in weights.items()}

    def _advance(self, fluid: Fluid) -> None:
        passed_s, fluid.since_s = self._agenda.now - fluid.since_s, self._agenda.now
        if fluid.rate and fluid.owed_s:
            paid_s = min(passed_s, fluid.owed_s)
            passed_s, fluid.owed_s = passed_s - paid_s, fluid.owed_s - paid_s
        fluid.left -= fluid.rate * passed_s
        fluid.moved += fluid.rate * passed_s
        if passed_s and self.limits is not self.healthy:
            usual = min(self.healthy.alone[fluid.stream], fluid.most)
            if (alone := self.limits.alone[fluid.stream]) < usual:
                for name, share in self._culprits(fluid.stream).items():
                    fluid.harm[name] += share * passed_s * (1 - alone / usual)

    def settle(self) -> None:
        """Work out the rates afresh, wherever something has changed."""
        changed, self._changed, queues, limits = self._changed, set(), self._queues, self.limits
        if changed and queues and not limits.tells_apart:
            self._share(list(queues))
            return
        waiting = (
            {each for stream in changed for each in limits.neighbours(stream) & queues.keys()}
            if queues
            else set()
        )
        while waiting:
            together = [waiting.pop()]
            for stream in together:
                together += (limits.neighbours(stream) & queues.keys()).difference(together)
            waiting.difference_update(together)
            self._share(sorted(together))

    def _share(self, streams: list[int]) -> None:
        if len(streams) == 1:
            fluid = self._queues[streams[0]][0]
            if (rate := min(float(self.limits.alone[fluid.stream]), fluid.most)) != self._rates[fluid.stream]:
                self._set_rate(fluid, rate)
            return
        rates = self.limits.rates(tuple(streams), tuple(self._queues[stream][0].most for stream in streams))
        for at in np.flatnonzero(abs(rates - self._rates[streams]) > ROUNDING * rates).tolist():
            self._set_rate(self._queues[streams[at]][0], float(rates[at]))

    def _set_rate(self, fluid: Fluid, rate: float) -> None:
        self._advance(fluid)
        now = self._agenda.now
        fluid.rate = self._rates[fluid.stream] = rate
        fluid.ends_s = now + fluid.owed_s + max(fluid.left, 0) / rate if rate else inf
        if fluid.ends_s < inf:
            self._agenda.call_at(fluid.ends_s, partial(self._end, fluid, fluid.ends_s), is_a_fluids=True)
        if rate:
            fluid.blocked_s = None
        elif fluid.blocked_s is None:
            fluid.blocked_s = now
            if self._patience_s < inf:
                self._agenda.call_at(
                    now + self._patience_s, partial(self._give_up, fluid, now), is_a_fluids=True
                )

    def _end(self, fluid: Fluid, due_s: float) -> None:
        if fluid.ends_s != due_s:  # its rate has changed since
            return
        self._advance(fluid)
        fluid.left, fluid.ends_s, queue = 0.0, inf, self._queues[fluid.stream]
        queue.popleft()
        if queue:
            self._take_turn(queue[0])
        else:
            del self._queues[fluid.stream]
            self._changed.add(fluid.stream)
        fluid.on_end()

    def _give_up(self, fluid: Fluid, blocked_s: float) -> None:
        if fluid.blocked_s == blocked_s:
            culprits = self._culprits(fluid.stream)
            fluid.on_failure(max(culprits, key=culprits.__getitem__, default="a fault"))
