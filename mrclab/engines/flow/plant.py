"""The fabric's state as outages come and go, and what routing knows of it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from mrclab.engines.flow.agenda import Agenda
from mrclab.engines.flow.arrays import NONE, Flags, Floats, Ints
from mrclab.engines.flow.constants import Constants, Place
from mrclab.engines.flow.limits import ROUNDING, Limits, Rows
from mrclab.engines.flow.network import DOWN, UP, Network
from mrclab.engines.flow.sharing import Debt, Sharing
from mrclab.engines.flow.spread import Condition, Spread
from mrclab.errors import MrclabError
from mrclab.results.events import Event, OutageEnded

MAX_OUTAGES = 200_000


@dataclass(eq=False)
class Outage:
    fault: str
    part: str
    wires: Ints
    kept: float = 0.0  # of each wire's capacity
    limit: float = np.inf  # in bytes a second
    place: Place | None = None  # if it is a cut, which routing hears of and transports must recover from
    is_drain: bool = False  # traffic is told to keep off the wires, which still work
    is_wide: bool = False  # a loss on so many links that `kept` is of each stream's speed
    is_logged: bool = True
    start_s: float = field(default=0.0, init=False)
    debt: Debt | None = field(default=None, init=False)
    return_s: float = field(default=0.0, init=False)


class Plant:
    def __init__(
        self,
        network: Network,
        spread: Spread,
        constants: Constants,
        convergence_s: float,
        agenda: Agenda,
        record: Callable[[Event], None],
    ) -> None:
        self.network, self.constants, self.agenda = network, constants, agenda
        self._spread, self._convergence_s, self._record = spread, convergence_s, record
        self._condition = Condition(network)
        self._on: dict[Outage, Flags | None] = {}  # each wide one with the streams that it slows
        self._shunned: list[Outage] = []  # repaired, but not yet used again
        self._known: list[Outage] = []  # to routing
        self._count = 0
        self._blame: dict[str, Floats] = {}
        self.last_fault: str | None = None  # to change anything
        self.sharing = Sharing(agenda, self._limits(()), constants.patience_s)

    @property
    def faults(self) -> list[str]:
        """Those that are felt now."""
        return list(dict.fromkeys(each.fault for each in (*self._on, *self._shunned, *self._known)))

    def begin(self, outage: Outage, length_s: float) -> None:
        """What a cut costs depends on how long it is going to last."""
        self._count += 1
        if self._count > MAX_OUTAGES:
            raise MrclabError(
                f"the faults made over {MAX_OUTAGES:,} outages. Make them rarer, or the run shorter."
            )
        outage.start_s = self.agenda.now
        if outage.place:
            self._charge(outage, outage.place, length_s)
        self._on[outage] = self._spread.crossing(outage.wires) if outage.is_wide else None
        self._changed(outage)

    def _charge(self, outage: Outage, place: Place, length_s: float) -> None:
        """Senders that spray lose nothing on wires that they already keep off."""
        is_sprayed = not self._spread.follows_routing
        avoided = [*self._shunned, *(each for each in self._on if each.is_drain or each.place)]
        owing = self._spread.crossing(np.setdiff1d(outage.wires, _wires(avoided if is_sprayed else [])))
        if owing.any():
            lag_s, return_s = self.constants.recovery(place, length_s)
            outage.return_s = return_s if is_sprayed else 0.0
            outage.debt = Debt(outage.fault, lag_s, owing, is_sprayed)
            self.sharing.add_debt(outage.debt)
        elif is_sprayed:
            earlier = (each for each in avoided if np.isin(outage.wires, each.wires).any())
            outage.return_s = max((each.return_s for each in earlier), default=0.0)

    def end(self, outage: Outage, by: str = "repair") -> None:
        if outage not in self._on:
            return
        del self._on[outage]
        self._log(outage, by)
        self._forgive(outage)
        if outage.return_s:
            self._shunned.append(outage)
            self.agenda.call_at(self.agenda.now + outage.return_s, lambda: self._take_back(outage))
        else:
            self._changed(outage)

    def _take_back(self, outage: Outage) -> None:
        self._shunned.remove(outage)
        self._update(outage.fault)

    def _forgive(self, outage: Outage) -> None:
        if outage.debt in self.sharing.debts:
            self.sharing.debts.remove(outage.debt)

    def replace_cut_off(self, hosts: Ints) -> None:
        """Spares take the places of those with no working port. The outages that cut them off end, the narrowest first."""
        network = self.network
        for outage in sorted(self._on, key=lambda each: len(each.wires)):
            its_hosts = np.unique(network.link_of(outage.wires[network.is_hosts(outage.wires)]))
            dead = _wires([each for each in self._on if not (each.kept or each.is_wide)])
            ours = np.intersect1d(its_hosts, hosts)
            is_dead = np.isin(network.ports(ours, UP), dead) | np.isin(network.ports(ours, DOWN), dead)
            if is_dead.all(axis=1).any() and len(its_hosts) < network.hosts:
                self.end(outage, "spare")

    def close(self) -> None:
        for outage in self._on:
            self._log(outage, None)

    def _changed(self, outage: Outage) -> None:
        self._update(outage.fault)
        if self._spread.follows_routing and (outage.place or outage.is_drain):
            known = [each for each in self._on if each.place or each.is_drain]
            self.agenda.call_at(self.agenda.now + self._convergence_s, lambda: self._converge(outage, known))

    def _converge(self, outage: Outage, known: list[Outage]) -> None:
        """Routing acts on news that is one delay old."""
        self._known = known
        self._forgive(outage)
        self._update(outage.fault)

    def _update(self, fault: str) -> None:
        """A fault's blame is what it would cost a stream if it were the only one."""
        self.last_fault, faults, healthy = fault, self.faults, self.sharing.healthy
        alone = self._limits({fault}) if fault in faults and len(faults) > 1 else None
        limits = self._limits(faults)
        blame = {name: each for name, each in self._blame.items() if name in faults and name != fault}
        if fault in faults:
            added_s = 1 / np.maximum((alone or limits).alone, ROUNDING) - 1 / healthy.alone
            # Some hurt only together with others.
            is_met = self._spread.crossing(_wires([each for each in self._on if each.fault == fault]))
            blame[fault] = np.maximum(added_s, ROUNDING / healthy.alone * is_met)
        self._blame = blame
        self.sharing.change(limits if faults else healthy, blame)

    def _limits(self, faults: Collection[str]) -> Limits:
        """If there were just these."""
        network, condition = self.network, self._condition
        on, shunned, known = (
            [each for each in some if each.fault in faults] for some in (self._on, self._shunned, self._known)
        )
        felt = [each for each in (*on, *shunned) if not each.is_wide]
        felt = [each for each in felt if not (each.is_drain and self._spread.follows_routing)]
        capacity = condition.capacity
        capacity[condition.altered] = network.rates[condition.altered]
        for each in felt:
            capacity[each.wires] = np.minimum(capacity[each.wires], each.limit)
        for each in felt:
            capacity[each.wires] *= each.kept
        condition.altered, withdrawn = _wires(felt), _wires(known)
        condition.withdrawn = np.union1d(withdrawn, withdrawn ^ 1)
        dark = _wires([each for each in on if each.place == "port"])
        condition.dark = dark[network.is_hosts(dark) & (dark % 2 == UP)]

        kept = np.where(self._spread.connections.fans_in, self.constants.fan_in, 1.0)
        for each in on:
            if (slowed := self._on[each]) is not None:
                kept[slowed] *= each.kept
        return Limits(Rows.joined(self._spread.rows(condition)), self.constants, kept)

    def _log(self, outage: Outage, ended_by: str | None) -> None:
        if not outage.is_logged:
            return
        network, links = self.network, np.unique(outage.wires // 2) * 2
        leaves = network.leaves_at(links)
        cells, counts = np.unique(
            (network.plane_of(links) * network.leaves + leaves)[leaves >= 0], return_counts=True
        )
        planes, leaves = np.divmod(cells, network.leaves)
        by_leaf = np.stack([planes + 1, leaves + 1, counts], axis=1).tolist()
        now = self.agenda.now
        self._record(
            OutageEnded(now, outage.fault, outage.part, outage.start_s, ended_by, len(links), by_leaf)
        )


def _wires(outages: list[Outage]) -> Ints:
    return np.unique(np.concatenate([NONE, *(each.wires for each in outages)]))
