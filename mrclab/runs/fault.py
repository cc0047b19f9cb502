"""Carrying out a fault on time, and noting what it did on the wire."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from mrclab.engines.engine import Setup
from mrclab.engines.traits import Traits
from mrclab.errors import InputError
from mrclab.fabric.graph import Wire
from mrclab.faults.entry import FaultSpec
from mrclab.hosts.transport import transport_class
from mrclab.results.events import FaultOff, FaultOn, FaultPlanned
from mrclab.runs.plant import Plant


def check_can_follow(spec: FaultSpec, setup: Setup, traits: Traits) -> None:
    """Where each switch is a process, nothing but a frame's own address says which path it is on."""
    if spec.runs and not traits.one_process:
        for transport in setup.transports:
            if not transport_class(transport).is_source_routed(transport):
                raise InputError(
                    f"the fault '{spec.name}' is on a path, and {transport.label} does not write its path into "
                    "its packets, so Mininet cannot tell which take it. Use --engine sim, or fail a link."
                )


@dataclass(eq=False)
class Outage:
    """One stretch of a fault. A flap has many in turn, and a storm many at once."""

    wires: list[Wire]
    start_s: float
    handle: int | None = None  # of its loss, if it is the kind that loses frames
    ending: bool = False
    end_s: float | None = None


class Fault:
    """It is the `Timeline` of its spec, which says what to do."""

    def __init__(self, plant: Plant, spec: FaultSpec, at_s: float) -> None:
        assert spec.name is not None
        self.name = spec.name
        self.spec = spec
        self.at_s = at_s
        self.state = "waiting"  # then "active", then "repaired"
        self._plant = plant
        self._session = session = plant.session
        self.fabric = session.fabric
        self.wires = spec.wires(session.fabric)
        check_can_follow(spec, session.engine.setup, session.engine.traits)
        if spec.loss:
            session.engine.links.expect_loss(spec.loss)
        self.rng = Random(f"{session.seed} {self.name}")
        self._outages: list[Outage] = []
        self._start_s: float | None = None
        self._end_s: float | None = None

        session.record(FaultPlanned(session.now(), self.name, spec.target, spec.plain()))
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
        spec.run(self)

    def repair(self) -> None:
        with self._session.engine.lock:
            if self.state == "active":
                self._end_s = self._session.now()
            self.state = "repaired"
            for outage in self._outages:
                self._end(outage)

    def while_active(self, when_s: float, function: Callable[[], None]) -> None:
        self._session.call_at(when_s, lambda: function() if self.state == "active" else None)

    def begin(self, wires: list[Wire], until_s: float | None = None) -> None:
        session = self._session
        outage = Outage(wires, session.record(FaultOn(session.now(), self.name, self._link(wires))).t)
        self._outages.append(outage)
        if loss := self.spec.loss:
            outage.handle = session.engine.links.add_loss(wires, loss)
        self.spec.apply(self._plant, wires, True)
        if until_s is not None:
            session.call_at(until_s, lambda: self._end(outage))

    def _end(self, outage: Outage) -> None:
        if not outage.ending:
            outage.ending = True
            self.spec.recover(self._plant, lambda: self._ended(outage))

    def _ended(self, outage: Outage) -> None:
        session = self._session
        outage.end_s = session.record(FaultOff(session.now(), self.name, self._link(outage.wires))).t
        if outage.handle is not None:
            session.engine.links.remove_loss(outage.handle)
        self.spec.apply(self._plant, outage.wires, False)
        if self.state == "repaired":
            self._end_s = outage.end_s

    def _link(self, wires: list[Wire]) -> list[str] | None:
        return [wires[0].node, wires[0].peer] if self.spec.picks_links else None

    @property
    def span(self) -> tuple[float, float] | None:
        """From its start to its end, or to now."""
        if self._start_s is None:
            return None
        return self._start_s, self._session.now() if self._end_s is None else self._end_s

    def active_wires(self) -> list[Wire]:
        return [wire for outage in self._outages if outage.end_s is None for wire in outage.wires]

    def measure(self) -> dict[str, Any]:
        """What it has done so far: the keys of a fault in result.json that are measured on the wire."""
        session, spec = self._session, self.spec
        with session.engine.lock:
            hits = [
                (each, session.engine.links.hits(each.handle))
                for each in self._outages
                if each.handle is not None
            ]
        # A lossy link still carries data, so what it takes says nothing of when it was last used.
        cuts = hits if spec.cuts else []
        data_hits: list[dict[str, Any]] = [
            {
                "start_s": each.start_s,
                "end_s": session.now() if each.end_s is None else each.end_s,
                "last_data_s": max(hit.last_data_s - session.origin_s, each.start_s),
                **({"link": self._link(each.wires)} if spec.picks_links else {}),
            }
            for each, hit in cuts
            if hit.last_data_s is not None
        ]
        reused_after_s = None
        if cuts and not spec.picks_links:
            last, hit = cuts[-1]
            if last.end_s is not None and hit.reused_s is not None:
                reused_after_s = max(hit.reused_s - session.origin_s - last.end_s, 0.0)
        return {
            "start_s": self._start_s,
            "end_s": self._end_s,
            "packets_hit": sum(hit.packets for _, hit in hits) if spec.loss else None,
            "data_packets_hit": sum(hit.data_packets for _, hit in hits) if spec.loss else None,
            # The wire cannot tell a sender that went round from one that stalled. The result does.
            "avoided_after_s": max((hit["last_data_s"] - hit["start_s"] for hit in data_hits), default=None),
            "data_hits": data_hits,
            "reused_after_s": reused_after_s,
        }
