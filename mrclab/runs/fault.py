"""Carrying out faults on time, and noting what each did on the wire. No host is told of any."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from mrclab.engines.engine import Loss
from mrclab.model.fabric import Wire
from mrclab.model.faults import FaultSpec
from mrclab.runs.session import Session


class Plant:
    """The physical state that overlapping faults share: a port is lit only when none keeps it dark."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._dark: Counter[Wire] = Counter()

    def darken(self, ports: list[Wire], dark: bool) -> None:
        for wire in ports:
            self._dark[wire] += 1 if dark else -1
            if self._dark[wire] == int(dark):
                self.session.engine.set_carrier(wire.node, wire.port, not dark)


@dataclass
class Outage:
    handle: int
    start_s: float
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
        self._dark_ports = spec.dark_ports(session.fabric)
        self._outages: list[Outage] = []  # a flap has many
        self._on = False
        self._start_s: float | None = None
        self._end_s: float | None = None

        session.record("fault", fault=self.name, target=spec.target, spec=spec.plain())
        if at_s <= session.now():
            self._start()
        else:
            session.call_at(at_s, self._start)
        if spec.duration is not None:
            session.call_at(at_s + spec.duration, self.repair)

    def _start(self) -> None:
        if self.state == "waiting":
            self.state = "active"
            self._start_s = self._session.now()
            self._flip(0)

    def _flip(self, count: int) -> None:
        """A flap is down for the first half of each period."""
        if self.state != "active":
            return
        self._switch(on=count % 2 == 0)
        if period_s := self.spec.period:
            offset_s = (count + 1) * period_s / 2
            if self.spec.duration is None or offset_s < self.spec.duration - period_s / 1000:
                self._session.call_at(self.at_s + offset_s, lambda: self._flip(count + 1))

    def repair(self) -> None:
        with self._session.engine.lock:
            if self.state == "active":
                self._end_s = self._session.now()
                self._switch(on=False)
            self.state = "repaired"

    def _switch(self, on: bool) -> None:
        if on == self._on:
            return
        self._on = on
        session, spec = self._session, self.spec
        now_s = session.record("fault_on" if on else "fault_off", fault=self.name).t
        if on:
            loss = (
                Loss(1.0 if spec.fraction is None else spec.fraction, spec.ber or 0.0)
                if spec.ber != 0
                else Loss(0)
            )
            self._outages.append(Outage(session.engine.add_loss(self.wires, loss), now_s))
        else:
            session.engine.remove_loss(self._outages[-1].handle)
            self._outages[-1].end_s = now_s
        self._plant.darken(self._dark_ports, on)

    def measure(self) -> dict[str, Any]:
        """What it has done so far."""
        session = self._session
        with session.engine.lock:
            hits = [(outage, session.engine.hits(outage.handle)) for outage in self._outages]
        avoided = [
            hit.last_data_s - session.origin_s - outage.start_s
            for outage, hit in hits
            if hit.last_data_s is not None
        ]
        reused_after_s = None
        if (
            hits
            and (reused_s := hits[-1][1].reused_s) is not None
            and (end_s := hits[-1][0].end_s) is not None
        ):
            reused_after_s = max(reused_s - session.origin_s - end_s, 0.0)
        # A lossy link still carries data, so what it takes says nothing of when it was last used.
        cuts = self.spec.do != "loss" or self.spec.fraction == 1
        return {
            "start_s": self._start_s,
            "end_s": self._end_s,
            "packets_hit": sum(hit.packets for _, hit in hits),
            "avoided_after_s": max(0.0, *avoided) if avoided and cuts else None,
            "reused_after_s": reused_after_s if cuts else None,
        }
