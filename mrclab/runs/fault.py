"""Carrying out a fault on time, and noting what it did on the wire."""

from dataclasses import dataclass
from random import Random
from typing import Any

from mrclab.engines.engine import Loss
from mrclab.fabric.graph import Wire
from mrclab.faults.entry import FaultSpec
from mrclab.runs.plant import Plant


@dataclass(eq=False)
class Outage:
    """One stretch of a fault. A flap has many in turn, and a storm many at once."""

    wires: list[Wire]
    start_s: float
    handle: int | None = None  # of its loss, if it is the kind that loses frames
    ending: bool = False
    end_s: float | None = None


class Fault:
    def __init__(self, plant: Plant, spec: FaultSpec, at_s: float) -> None:
        assert spec.name is not None
        self.name = spec.name
        self.spec = spec
        self.at_s = at_s
        self.state = "waiting"  # then "active", then "repaired"
        self._plant = plant
        self._session = session = plant.session
        self.wires = spec.wires(session.fabric)
        self._outages: list[Outage] = []
        self._start_s: float | None = None
        self._end_s: float | None = None

        session.record("fault", fault=self.name, target=spec.target, spec=spec.plain())
        if at_s <= session.now():
            self.start()
        elif at_s < float("inf"):
            session.call_at(at_s, self.start)

    def start(self) -> None:
        if self.state != "waiting":
            return
        session, spec = self._session, self.spec
        self.state = "active"
        self._start_s = session.now()
        self.at_s = min(self.at_s, self._start_s)
        if spec.duration is not None:
            session.call_at(self.at_s + spec.duration, self.repair)
        if spec.do == "flap":
            self._flap(0)
        elif spec.do == "storm":
            self._storm(Random(f"{session.seed} {self.name}"), self.at_s)
        else:
            self._begin(self.wires)

    def _flap(self, count: int) -> None:
        """Down for the first half of each period."""
        assert self.spec.period is not None
        period_s, duration_s = self.spec.period, self.spec.duration
        if self.state == "active" and (duration_s is None or (count + 0.001) * period_s < duration_s):
            outage = self._begin(self.wires)
            self._session.call_at(self.at_s + (count + 0.5) * period_s, lambda: self._end(outage))
            self._session.call_at(self.at_s + (count + 1) * period_s, lambda: self._flap(count + 1))

    def _storm(self, rng: Random, at_s: float) -> None:
        """Links fail at random, one per period on average. The draws depend on the seed alone."""
        assert self.spec.period is not None
        if self.state == "active":
            link = rng.choice(self.wires)
            outage = self._begin([link, self._session.fabric.reverse(link)])
            down_s = rng.expovariate(1 / (self.spec.down_for or self.spec.period))
            next_s = at_s + rng.expovariate(1 / self.spec.period)
            self._session.call_at(at_s + down_s, lambda: self._end(outage))
            self._session.call_at(next_s, lambda: self._storm(rng, next_s))

    def repair(self) -> None:
        with self._session.engine.lock:
            if self.state == "active":
                self._end_s = self._session.now()
            self.state = "repaired"
            for outage in self._outages:
                self._end(outage)

    def _begin(self, wires: list[Wire]) -> Outage:
        spec, plant, engine = self.spec, self._plant, self._session.engine
        outage = Outage(wires, self._record("fault_on", wires))
        self._outages.append(outage)
        if spec.do == "slow":
            assert spec.rate is not None
            plant.slow(wires, spec.rate, True)
        elif spec.do == "deny":
            plant.deny(spec.nodes, True)
        else:
            loss = Loss(spec.fraction or 0.0, spec.ber or 0.0) if spec.do == "loss" else Loss()
            outage.handle = engine.add_loss(wires, loss)
            plant.darken(spec.dark_ports(self._session.fabric, wires), True)
            if spec.cuts:
                plant.cut(wires, True)
            if spec.do == "reboot":
                plant.power_off(spec.nodes[0])
        return outage

    def _end(self, outage: Outage) -> None:
        if outage.ending:
            return
        outage.ending = True
        if self.spec.do == "reboot":
            self._plant.power_on(self.spec.nodes[0], lambda: self._ended(outage))
        else:
            self._ended(outage)

    def _ended(self, outage: Outage) -> None:
        spec, plant = self.spec, self._plant
        outage.end_s = self._record("fault_off", outage.wires)
        if outage.handle is not None:
            self._session.engine.remove_loss(outage.handle)
            plant.darken(spec.dark_ports(self._session.fabric, outage.wires), False)
            if spec.cuts:
                plant.cut(outage.wires, False)
        elif spec.rate is not None:
            plant.slow(outage.wires, spec.rate, False)
        else:
            plant.deny(spec.nodes, False)
        if spec.do == "reboot":
            self._end_s = outage.end_s

    def _record(self, kind: str, wires: list[Wire]) -> float:
        return self._session.record(kind, fault=self.name, **self._which(wires)).t

    def _which(self, wires: list[Wire]) -> dict[str, Any]:
        return {"link": [wires[0].node, wires[0].peer]} if self.spec.do == "storm" else {}

    def active_wires(self) -> list[Wire]:
        return [wire for outage in self._outages if outage.end_s is None for wire in outage.wires]

    def measure(self) -> dict[str, Any]:
        """What it has done so far: the keys of a fault in result.json that are measured on the wire."""
        session, spec = self._session, self.spec
        with session.engine.lock:
            hits = [
                (each, session.engine.hits(each.handle)) for each in self._outages if each.handle is not None
            ]
        # A lossy link still carries data, so what it takes says nothing of when it was last used.
        cuts = hits if spec.cuts else []
        data_hits = [
            {
                "start_s": each.start_s,
                "end_s": session.now() if each.end_s is None else each.end_s,
                "last_data_s": max(hit.last_data_s - session.origin_s, each.start_s),
                **self._which(each.wires),
            }
            for each, hit in cuts
            if hit.last_data_s is not None
        ]
        reused_after_s = None
        if cuts and spec.do != "storm":
            last, hit = cuts[-1]
            if last.end_s is not None and hit.reused_s is not None:
                reused_after_s = max(hit.reused_s - session.origin_s - last.end_s, 0.0)
        return {
            "start_s": self._start_s,
            "end_s": self._end_s,
            "packets_hit": None if spec.do in ("slow", "deny") else sum(hit.packets for _, hit in hits),
            # The wire cannot tell a sender that went round from one that stalled. The result does.
            "avoided_after_s": max((hit["last_data_s"] - hit["start_s"] for hit in data_hits), default=None),
            "data_hits": data_hits,
            "reused_after_s": reused_after_s,
        }
