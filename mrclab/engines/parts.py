"""The parts of an engine: its links, the taps on them, its switches, and the programs on its hosts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mrclab.fabric.graph import Wire
from mrclab.fabric.program import Count, Entry, Writable, WriteKind
from mrclab.faults.plant import Loss

MAX_WATCHED_BYTES = 255  # a probe, with room for headers that a P4 program adds
MOST_LOG_LINES = 100_000  # of log_msg, in a run. An engine passes on one more, to show that there were more
GRACE_S = 5.0  # how long the others may go on, once a program has failed on one of its hosts


@dataclass
class Hits:
    """What a loss did, as seen on the wire. Times are on the engine's clock."""

    packets: int = 0
    data_packets: int = 0  # of those
    last_data_s: float | None = None  # when it last took a data packet
    reused_s: float | None = None  # when a data packet first crossed one of its wires after it ended


class Load(NamedTuple):
    """Of one direction of a link."""

    sent_bytes: int  # since boot
    queued_bytes: int


class Sighting(NamedTuple):
    """A watched frame that crossed a wire, or that a loss took."""

    time_s: float
    frame: bytes
    wires: tuple[Wire, ...]  # the one that it crossed, or all those of the loss
    lost: bool = False


class Links(ABC):
    @abstractmethod
    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        """Start losing frames, with no sign to either end. Losses may overlap. Returns a handle."""

    def expect_loss(self, loss: Loss) -> None:  # noqa: B027
        """It will be added later. One on a path may have to know where the frames then in flight have been."""

    @abstractmethod
    def remove_loss(self, handle: int) -> None: ...

    @abstractmethod
    def hits(self, handle: int) -> Hits:
        """So far. Still answers after `remove_loss`."""

    @abstractmethod
    def loads(self) -> list[Load]:
        """For each of `fabric.links`, its own direction and then the reverse."""

    def pauses(self) -> list[dict[str, object]] | None:
        """What PFC has done so far, as the `pauses` event has it. None if there is no PFC."""
        return None

    @abstractmethod
    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        """Take the light from a host's port, or give it back. The host notices; the switch does not."""

    @abstractmethod
    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        """The sending node knows its own port's rate: a switch's P4 and a host's pacing follow it."""


class Taps(ABC):
    @abstractmethod
    def start_capture(self, link: Wire, path: Path) -> int:
        """Record what crosses a link either way, in a new file. Returns a handle."""

    @abstractmethod
    def captured(self, handle: int) -> int:
        """Write out the frames so far, and count them."""

    @abstractmethod
    def stop_capture(self, handle: int) -> int:
        """The same, for the last time."""

    @abstractmethod
    def start_watch(self, plane: int, mark: bytes) -> int:
        """Look out in that plane for short frames that hold these bytes. Returns a handle."""

    @abstractmethod
    def sightings(self, handle: int) -> list[Sighting]:
        """So far, in order."""

    @abstractmethod
    def stop_watch(self, handle: int) -> None: ...

    def sample_latency(self) -> None:  # noqa: B027
        """From now on, time some data packets from host to host, if the links have their delays."""

    def latencies_s(self) -> list[float]:
        """Those timed so far, the shortest first."""
        return []


class Control(ABC):
    """The switches, as their controller and their power cords reach them."""

    @abstractmethod
    def stop_switch(self, switch: str) -> None:
        """It loses its program, tables and counters. The caller has already cut the wires into it."""

    @abstractmethod
    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        """Boot and program it, without holding anything up. `on_ready` runs as `call_at`'s functions do."""

    @abstractmethod
    def tables(self, switch: str) -> list[Entry]:
        """The entries that the switch holds now, read from it."""

    @abstractmethod
    def write(self, switch: str, kind: WriteKind, entries: Sequence[Writable]) -> None:
        """Change a running switch's tables. MRC never does."""

    @abstractmethod
    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        """By the counter's label, then by index: those that are not zero."""

    @abstractmethod
    def direct_counters(self, switch: str) -> dict[str, dict[str, Count]]:
        """By the counter's label, then by the entry's `key_text`: those that are not zero."""

    @abstractmethod
    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        """Those that are not zero, in the register with that full name."""

    @abstractmethod
    def packet_out(self, switch: str, payload: bytes, metadata: Mapping[str, int]) -> None:
        """Send a frame into the CPU port, behind the program's packet_out header with these fields."""

    def collect_messages(self) -> None:  # noqa: B027
        """Hand over any log lines, digests and packets that the switches have sent, and that are on their way."""

    @abstractmethod
    def table_writes_after_boot(self) -> int: ...


class Launch(NamedTuple):
    """A program's command on one host."""

    program: str
    host: str
    command: str
    folder: Path
    environment: Mapping[str, str]  # what the engine does not set itself
    output: Path
    patience_s: float  # in virtual time: the real time that it may run between two waits


class Programs(ABC):
    @abstractmethod
    def start(self, launches: Sequence[Launch], server_first: bool) -> None:
        """One program's, by rank. Each ends in a ProgramExited event."""

    @abstractmethod
    def kill(self, program: str) -> None:
        """End it on every host, with all that it started."""
