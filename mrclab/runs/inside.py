"""The part of a Lab that reads and writes its switches' P4 state, and hears what they say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import SupportsBytes

from mrclab.engines.engine import Engine, Setup
from mrclab.errors import InputError, MrclabError, suggest
from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import CPU_PORT, Count, Entry, Writable, WriteKind, short_names
from mrclab.results.events import DigestSent, EntryIdle, LogLine, PacketIn
from mrclab.runs.entries import plain
from mrclab.runs.messages import Inbox, Messages


class Inside(ABC):
    fabric: Fabric
    setup: Setup
    _messages: Messages | None = None

    @property
    @abstractmethod
    def engine(self) -> Engine: ...

    @abstractmethod
    def is_on(self, switch: str) -> bool: ...

    def tables(self, switch: str) -> list[Entry]:
        with self.engine.lock:
            return self.engine.control.tables(switch) if self.is_on(switch) else []

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        """By counter, then by index, which in mrc.p4 is a port: those that are not zero."""
        with self.engine.lock:
            return self.engine.control.counters(switch) if self.is_on(switch) else {}

    def direct_counters(self, switch: str) -> dict[str, dict[str, Count]]:
        """By counter, then by the key of the entry, like "port=3": those that are not zero."""
        with self.engine.lock:
            return self.engine.control.direct_counters(switch) if self.is_on(switch) else {}

    def add_entries(self, switch: str, *entries: Writable) -> None:
        """Entries, clone sessions or multicast groups. Each counts as a write after boot, and a reboot undoes it."""
        self._write("INSERT", switch, entries)

    def change_entries(self, switch: str, *entries: Writable) -> None:
        self._write("MODIFY", switch, entries)

    def delete_entries(self, switch: str, *entries: Writable) -> None:
        self._write("DELETE", switch, entries)

    def _write(self, kind: WriteKind, switch: str, entries: Sequence[Writable]) -> None:
        with self.engine.lock:
            switch = self._running(switch)
            self.engine.control.write(
                switch, kind, [plain(entry, self.setup.program, self.fabric, switch) for entry in entries]
            )

    def registers(self, switch: str, name: str | None = None) -> dict[str, dict[int, int]]:
        """By register, then by index: the cells that are not zero, of one register or of all."""
        labels = short_names(self.setup.program.register_sizes)
        with self.engine.lock:
            return {
                labels[full]: self.engine.control.register_cells(self._running(switch), full)
                for full in (labels if name is None else [self._register_called(name)])
            }

    def register_value(self, switch: str, name: str, index: int) -> int:
        full = self._register_called(name)
        if not 0 <= index < (size := self.setup.program.register_sizes[full]):
            raise InputError(f"{name} has no index {index}: its size is {size:,}.")
        with self.engine.lock:
            return self.engine.control.register_cells(self._running(switch), full).get(index, 0)

    def _register_called(self, name: str) -> str:
        labels = short_names(self.setup.program.register_sizes)
        found = [name] if name in labels else [full for full in labels if full.endswith(f".{name}")]
        if len(found) > 1:
            raise InputError(f"'{name}' could be {' or '.join(found)}.")
        if not found:
            raise InputError(f"there is no register '{name}'. {suggest(name, labels.values())}")
        return found[0]

    def packet_out(self, switch: str, payload: SupportsBytes | bytes, /, **metadata: int) -> None:
        """Send a frame into the CPU port. `metadata` fills the program's packet_out header, which goes before it."""
        if not isinstance(payload, SupportsBytes | bytes | bytearray) or not (frame := bytes(payload)):
            raise InputError(f"a packet is some bytes, or a scapy packet, not {payload!r:.60}.")
        if wrong := [name for name, value in metadata.items() if not isinstance(value, int)]:
            raise InputError(f"'{wrong[0]}' needs a whole number, not {metadata[wrong[0]]!r:.60}.")
        with self.engine.lock:
            if not self.fabric.has_cpu_port(switch := self._running(switch)):
                raise InputError(f"{switch} has no CPU port, since a link takes its port {CPU_PORT}.")
            self.engine.control.packet_out(switch, frame, metadata)

    def _running(self, switch: str) -> str:
        if not self.is_on(switch):
            raise InputError(f"{switch} is rebooting. Try again when it is back.")
        return self.fabric.switch(switch).name

    @property
    def messages(self) -> Messages:
        """They can still be read once the lab has closed."""
        if self._messages is None:
            raise MrclabError("the lab has not started. Use it as: with Lab(...) as lab:")
        return self._messages

    @property
    def p4_log(self) -> Inbox[LogLine]:
        return self.messages.log

    @property
    def digests(self) -> Inbox[DigestSent]:
        return self.messages.digests

    @property
    def idle_entries(self) -> Inbox[EntryIdle]:
        return self.messages.idle_entries

    @property
    def packets_in(self) -> Inbox[PacketIn]:
        return self.messages.packets
