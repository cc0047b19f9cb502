"""A host between simulated lines: a thin driver of the code that Mininet runs too."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import Any

from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.latency import LatencySampler
from mrclab.engines.sim.line import Line
from mrclab.engines.traits import TRAITS
from mrclab.hosts.agent import Agent
from mrclab.hosts.local import LocalMessage
from mrclab.results.events import Event
from mrclab.results.pcap import PcapWriter

# BMv2 counts microseconds, which is three packets at 100 Gb/s.
TICKS_PER_S = round(1 / TRAITS["sim"].tick_s)


class SimHost:
    def __init__(
        self,
        agent: Agent,
        lines: dict[int, Line],
        agenda: Agenda,
        on_event: Callable[[Event], Any],
        hosts: Mapping[str, "SimHost"],
    ) -> None:
        self.agent = agent
        self.nic = agent.nic
        self.lines = lines
        self.captures: dict[int, PcapWriter] = {}
        self.latency: LatencySampler | None = None
        self._agenda = agenda
        self._on_event = on_event
        self._wake_at = inf
        self._hosts = hosts
        self._local = agent.local

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        nic = self.nic
        free_at = nic.free_at[plane]
        if free_at == inf:  # no carrier
            return
        if self.captures:
            self.captures[plane].write(now, frame)
        if self.latency:
            self.latency.on_arrival(frame, now)
        self.agent.receive(frame, plane, now)
        if nic.outbox or nic.deadline < self._wake_at or nic.events:
            self.poll(now)

    def _receive_local(self, message: LocalMessage, now: float) -> None:
        assert self._local is not None
        self._local.receive(message, now)
        self.poll(now)

    def _wake(self, now: float) -> None:
        if now == self._wake_at:  # or else an earlier wake-up has replaced this one
            self._wake_at = inf
            self.poll(now)

    def poll(self, now: float) -> None:
        for plane, priority, frame in self.agent.poll(now):
            if self.captures:
                self.captures[plane].write(now, frame)
            if self.latency:
                self.latency.on_send(frame, now)
            line = self.lines[plane]
            line.send(frame, priority, now)
        if self._local and self._local.outbox:
            arrival_s = now + self.nic.fabric.local_latency_s
            for message in self._local.outbox:
                self._agenda.add(arrival_s, partial(self._hosts[message.target.host]._receive_local, message))
            self._local.outbox.clear()
        deadline = self.nic.deadline
        if deadline < self._wake_at:
            self._wake_at = max(deadline, now)
            self._agenda.add(self._wake_at, self._wake)
        if self.nic.events:
            for event in self.agent.take_events():
                self._on_event(event)
