"""What a simulated switch and its controller say to each other: log lines, digests, idle entries and packets."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from math import floor, inf
from typing import TYPE_CHECKING

from mrclab.engines.parts import MOST_LOG_LINES
from mrclab.engines.sim.forwarding import forwarder
from mrclab.engines.sim.nodes import TICKS_PER_S
from mrclab.engines.writes import key_of
from mrclab.fabric.program import CPU_PORT, Entry
from mrclab.results.events import DigestSent, EntryIdle, Event, LogLine, PacketIn
from mrclab.switch import Switch

if TYPE_CHECKING:
    from mrclab.controller.p4info import Pipeline
    from mrclab.engines.sim.engine import SimEngine

# Without it, time would stand still for a controller that answers each packet with another.
PACKET_OUT_S = 1e-6
SWEEPS_PER_TIMEOUT = 10


class CpuLink:
    """A link of no rate, which is never busy."""

    byte_s, buffer, drained_at, overflows, overflow_bytes = 0.0, inf, 0.0, 0, 0

    def __init__(self, messages: "SimMessages", switch: str) -> None:
        self._messages, self._switch = messages, switch

    def send(self, frame: bytes, priority: int, now: float) -> None:
        self._messages.packet_in(self._switch, frame, now)


class SimMessages:
    def __init__(self, engine: "SimEngine") -> None:
        self._engine = engine
        self._log_lines = 0
        self._timeouts_s: dict[Switch, dict[Hashable, float]] = {}  # of the entries yet to fall idle
        self._sweep_at: dict[Switch, float] = {}

    @cached_property
    def _info(self) -> "Pipeline":
        from mrclab.controller.p4info import Pipeline  # protobuf is slow to load, and few programs need it

        return Pipeline(self._engine.setup.program)

    def listen(self, name: str, switch: Switch) -> None:
        switch.on_log, switch.on_digest = partial(self._log, name), partial(self._digest, name)

    def _tell(self, event: Event) -> None:
        """Once the switch is done with its packet, since whoever hears may write to the switch."""
        self._engine.call_at(event.t, partial(self._engine.on_event, event))

    def _log(self, name: str, text: str) -> None:
        self._log_lines += 1
        if self._log_lines <= MOST_LOG_LINES + 1:
            self._tell(LogLine(self._engine.now(), name, text))

    def _digest(self, name: str, digest: str, values: list[int]) -> None:
        self._tell(DigestSent(self._engine.now(), name, digest, self._info.digests.named(digest, values)))

    def packet_in(self, name: str, frame: bytes, now: float) -> None:
        header = self._info.packet_in
        if len(frame) >= header.size:  # BMv2 drops one that is not
            self._tell(PacketIn(now, name, header.unpack(frame), frame[header.size :].hex()))

    def packet_out(self, name: str, payload: bytes, metadata: Mapping[str, int]) -> None:
        engine, frame = self._engine, self._info.packet_out.pack(metadata) + payload

        def arrive() -> None:
            if switch := engine.switches.get(name):
                forwarder(switch, engine.ports[name])(frame, CPU_PORT, engine.now())

        engine.call_at(engine.now() + PACKET_OUT_S, arrive)

    def watch(self, name: str, switch: Switch, entry: Entry, timeout_s: float) -> None:
        """An entry has been written. With a timeout of 0, it is no longer watched."""
        if timeout_s:
            self._timeouts_s.setdefault(switch, {})[key_of(switch, entry)] = timeout_s
            self._sweep_within(name, switch, timeout_s)
        elif switch in self._timeouts_s:
            self._timeouts_s[switch].pop(key_of(switch, entry), None)

    def _sweep_within(self, name: str, switch: Switch, timeout_s: float) -> None:
        due_s = self._engine.now() + max(timeout_s / SWEEPS_PER_TIMEOUT, 1 / TICKS_PER_S)
        if due_s < self._sweep_at.get(switch, inf):
            self._sweep_at[switch] = due_s
            self._engine.call_at(due_s, partial(self._sweep, name, switch, due_s))

    def _sweep(self, name: str, switch: Switch, now: float) -> None:
        if self._sweep_at.get(switch) != now:  # an earlier sweep has replaced this one
            return
        del self._sweep_at[switch]
        if self._engine.switches.get(name) is not switch:  # it has lost its power since
            del self._timeouts_s[switch]
            return
        timeouts_s, ticks = self._timeouts_s[switch], floor(now * TICKS_PER_S)
        for entry in switch.idle_entries(ticks):
            switch.set_idle_timeout(entry, 0, ticks)
            del timeouts_s[key_of(switch, entry)]
            table = self._info.tables.name_of(self._info.tables.named(entry.table).preamble.id)
            short = self._engine.setup.program.with_short_keys(entry)
            self._tell(EntryIdle.of(now, name, replace(short, table=table)))
        if timeouts_s:
            self._sweep_within(name, switch, min(timeouts_s.values()))
