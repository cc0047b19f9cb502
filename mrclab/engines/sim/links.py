"""The simulator's links, as faults and the log see them."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import TYPE_CHECKING

from mrclab.engines.parts import Hits, Links, Load
from mrclab.engines.sim.losses import LineLoss
from mrclab.engines.sim.runs import RunFollower
from mrclab.fabric.graph import Wire
from mrclab.faults.plant import Loss
from mrclab.hosts.agent import Agent

if TYPE_CHECKING:
    from mrclab.engines.sim.engine import SimEngine


class SimLinks(Links):
    def __init__(self, engine: "SimEngine") -> None:
        self._engine, self._fabric, self._lines = engine, engine.fabric, engine.lines
        self._losses: list[LineLoss] = []
        self._followers: dict[tuple[str, ...], RunFollower] = {}

    def expect_loss(self, loss: Loss) -> None:
        for run in loss.runs:
            if run not in self._followers:
                self._followers[run] = RunFollower(run, self._engine)

    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        rng = Random(f"{self._engine.setup.seed} loss {len(self._losses)}")
        on_lost, dscps = self._engine.taps.on_lost, self._fabric.topology.dscp
        self.expect_loss(loss)
        followers = [self._followers[run] for run in loss.runs]
        lines = [each.last_line for each in followers] or [
            self._lines[wire.node][wire.port] for wire in wires
        ]
        self._losses.append(LineLoss(lines, loss, rng, on_lost, dscps, followers))
        return len(self._losses) - 1

    def remove_loss(self, handle: int) -> None:
        self._losses[handle].end()

    def hits(self, handle: int) -> Hits:
        return replace(self._losses[handle].hits)

    def loads(self) -> list[Load]:
        now, loads = self._engine.now(), []
        for link in self._fabric.links:
            for line in (self._lines[link.node][link.port], self._lines[link.peer][link.peer_port]):
                queued = round(line.backlog_bytes(now))
                ports = self._engine.ports.get(line.wire.node)
                held = ports.by_number[line.wire.port].held_bytes if ports else 0
                loads.append(Load(line.accepted_bytes - queued, queued + held))
        return loads

    def pauses(self) -> list[dict[str, object]] | None:
        return self._engine.lossless.pauses() if self._engine.lossless else None

    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        self._engine.call(host, Agent.set_carrier, plane, up, self._engine.now())

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        self._lines[wire.node][wire.port].set_rate(rate_bps, self._engine.now())
        self._engine.controller.slowed[wire] = rate_bps
        if ports := self._engine.ports.get(wire.node):
            ports.by_number[wire.port].wake_when_free(self._engine.now())
        if wire.node in self._engine.hosts:
            self._engine.call(wire.node, Agent.set_rate, wire.port, rate_bps)
        elif wire.node in self._engine.switches:
            self._engine.switches[wire.node].modify(self._engine.controller.port_entry(wire))
