"""The simulator's switches: booting them, and reading and writing their tables."""

from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING

from mrclab.engines.parts import Control
from mrclab.engines.sim.nodes import TICKS_PER_S, discard, forwarder
from mrclab.fabric.program import Count, Entry, WriteKind
from mrclab.switch import Switch

if TYPE_CHECKING:
    from mrclab.engines.sim.engine import SimEngine


class SimControl(Control):
    def __init__(self, engine: "SimEngine") -> None:
        self._engine, self._switches, self._lines = engine, engine.switches, engine.lines
        self._writes_after_boot = 0

    def boot(self, name: str) -> None:
        seed = Random(f"{self._engine.setup.seed} {name}").getrandbits(32)
        switch = self._switches[name] = Switch(self._engine.pipeline, seed, ticks_per_s=TICKS_PER_S)
        for entry in self._engine.controller.entries(name):
            switch.insert(entry)
        self._engine.attach(name, forwarder(switch, self._engine.ports[name]))

    def stop_switch(self, switch: str) -> None:
        del self._switches[switch]
        self._engine.attach(switch, discard)
        self._engine.ports[switch].flush()
        for line in self._lines[switch].values():
            line.flush(self._engine.now())

    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        self.boot(switch)
        self._engine.call_at(self._engine.now(), on_ready)

    def tables(self, switch: str) -> list[Entry]:
        device = self._switches[switch]
        return [entry for table in device.table_names() for entry in device.entries(table)]

    def write(self, switch: str, kind: WriteKind, entries: Sequence[Entry]) -> None:
        device = self._switches[switch]
        for entry in entries:
            {"INSERT": device.insert, "MODIFY": device.modify, "DELETE": device.delete}[kind](entry)
        self._writes_after_boot += len(entries)

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        device, lines = self._switches[switch], self._lines[switch]
        counters = {name.rpartition(".")[2]: device.counted(name) for name in device.counter_names()}
        counters["dropped_buffer_full"] = {
            port: Count(line.overflows, line.overflow_bytes) for port, line in lines.items() if line.overflows
        }
        return {name: ports for name, ports in counters.items() if ports}

    def table_writes_after_boot(self) -> int:
        return self._writes_after_boot
