"""The simulator's switches: booting them, and reading and writing their tables."""

from collections.abc import Callable, Mapping, Sequence
from math import floor
from random import Random
from typing import TYPE_CHECKING

from mrclab.engines.parts import Control
from mrclab.engines.sim.forwarding import discard, forwarder
from mrclab.engines.sim.nodes import TICKS_PER_S
from mrclab.engines.writes import updates, write
from mrclab.fabric.program import Count, Entry, Replication, Writable, WriteKind, add_counts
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
        self._engine.messages.listen(name, switch)
        for update in updates(switch, self._engine.controller.at_boot(name)):
            self._write(name, "INSERT", update)
        if lossless := self._engine.lossless:
            self._engine.attach(name, lossless.buffers[name].forwarder(switch))
        else:
            self._engine.attach(name, forwarder(switch, self._engine.ports[name]))

    def stop_switch(self, switch: str) -> None:
        del self._switches[switch]
        self._engine.attach(switch, discard)
        self._engine.ports[switch].flush()
        if lossless := self._engine.lossless:
            lossless.buffers[switch].flush(self._engine.now())
        for line in self._lines[switch].values():
            line.flush(self._engine.now())

    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        self.boot(switch)
        self._engine.call_at(self._engine.now(), on_ready)

    def tables(self, switch: str) -> list[Entry]:
        device = self._switches[switch]
        return [entry for table in device.table_names() for entry in device.entries(table)]

    def write(self, switch: str, kind: WriteKind, entries: Sequence[Writable]) -> None:
        for update in updates(self._switches[switch], entries):
            self._write(switch, kind, update)
            self._writes_after_boot += len(update) if isinstance(update, list) else 1

    def _write(self, name: str, kind: WriteKind, update: list[Entry] | Replication) -> None:
        switch = self._switches[name]
        write(switch, kind, update, floor(self._engine.now() * TICKS_PER_S))
        if isinstance(update, list):
            self._engine.messages.watch(
                name, switch, update[0], 0 if kind == "DELETE" else update[0].idle_timeout_s
            )

    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        return self._switches[switch].register_cells(name)

    def packet_out(self, switch: str, payload: bytes, metadata: Mapping[str, int]) -> None:
        self._engine.messages.packet_out(switch, payload, metadata)

    def direct_counters(self, switch: str) -> dict[str, dict[str, Count]]:
        device, counts = self._switches[switch], {}
        program = self._engine.setup.program
        for table, label in program.direct_counters.items():
            cells = {
                program.with_short_keys(entry).key_text: device.direct_counter(entry)
                for entry in device.entries(table)
            }
            counts[label] = {key: count for key, count in cells.items() if any(count)}
        return {label: cells for label, cells in counts.items() if cells}

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        device, lines = self._switches[switch], self._lines[switch]
        counters: dict[str, dict[int, Count]] = {}
        for name in device.counter_names():
            add_counts(counters, self._engine.setup.program.counter_labels[name], device.counted(name))
        counters["dropped_buffer_full"] = {
            port: Count(line.overflows, line.overflow_bytes) for port, line in lines.items() if line.overflows
        }
        if lossless := self._engine.lossless:
            counters |= lossless.buffers[switch].counters()
        return {name: ports for name, ports in counters.items() if ports}

    def table_writes_after_boot(self) -> int:
        return self._writes_after_boot
