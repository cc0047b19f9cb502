"""What a lab needs from the place where its fabric runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from mrclab.controller.entries import Controller, takes_dscps
from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.program import Count, Entry, Program, WriteKind
from mrclab.hosts.agent import Agent
from mrclab.hosts.transport import transport_class
from mrclab.results.events import Event
from mrclab.spec.transport import TransportSpec

P = ParamSpec("P")
T = TypeVar("T")

TICK_S = {"mininet": 1e-6, "sim": 1e-9}  # of the switches' timestamps, by engine
MAX_WATCHED_BYTES = 255  # a probe, with room for headers that a P4 program adds


@dataclass(frozen=True)
class Setup:
    fabric: Fabric
    program: Program
    transport: TransportSpec
    seed: int
    switch: str  # "bmv2" or "embedded"
    capture_folder: Path | None = None  # gets HOST-pPLANE.pcap for every host port
    extra_entries: Mapping[str, Sequence[Entry]] = field(default_factory=dict)  # the user's, by switch

    def controller(self, tick_s: float) -> Controller:
        mark_last_hop = transport_class(self.transport).mark_last_hop
        return Controller(
            self.fabric,
            tick_s,
            mark_last_hop,
            extra=self.extra_entries,
            writes_dscps=takes_dscps(self.program),
        )


@dataclass(frozen=True)
class Loss:
    """What a wire does to the frames sent into it."""

    fraction: float = 1.0  # each is lost with this chance...
    ber: float = 0.0  # ...or, if this is set, when any of its bits is hit


@dataclass
class Hits:
    """What a loss did, as seen on the wire. Times are on the engine's clock."""

    packets: int = 0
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


@dataclass(frozen=True)
class Fidelity:
    """Whether the engine itself kept up. If it did not, the run's figures say nothing about MRC."""

    problem: str | None = None  # a sentence for the user, with a link rate that would fit

    @property
    def valid(self) -> bool:
        return self.problem is None


class Engine(ABC):
    """Switches, links and one Agent per host.

    `on_event` and the functions given to `call_at` run one at a time, holding `lock`, and may call
    any method here but `wait` and `close`. Other callers hold `lock` while they touch shared state.
    """

    name: str
    lock: AbstractContextManager[object]  # re-entrant

    def __init__(self, setup: Setup, on_event: Callable[[Event], None]) -> None:
        self.setup = setup
        self.on_event = on_event

    @classmethod  # noqa: B027
    def check(cls, fabric: Fabric) -> None:
        """Raise InputError if this engine cannot run that fabric."""

    def lead_s(self, flows: int) -> float:
        """How far ahead to set a start, so that this many flows' hosts can all be told in time."""
        return 0.0

    @abstractmethod
    def start(self) -> None:
        """Boot, and program every switch. On failure, leave nothing behind and raise MrclabError."""

    @abstractmethod
    def close(self) -> None:
        """Remove everything that `start` made. Safe to call twice."""

    @abstractmethod
    def now(self) -> float:
        """Seconds on the clock that the agents' events use too."""

    @abstractmethod
    def call_at(self, when_s: float, function: Callable[[], None]) -> None: ...

    @abstractmethod
    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        """Let the fabric run until `done()`, asked after each event and timer, or until that time."""

    @abstractmethod
    def call(
        self, host: str, method: Callable[Concatenate[Agent, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run one of Agent's methods on that host, now, and send whatever it then has to send."""

    @abstractmethod
    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        """Start losing frames, with no sign to either end. Losses may overlap. Returns a handle."""

    @abstractmethod
    def remove_loss(self, handle: int) -> None: ...

    @abstractmethod
    def hits(self, handle: int) -> Hits:
        """So far. Still answers after `remove_loss`."""

    @abstractmethod
    def loads(self) -> list[Load]:
        """For each of `fabric.links`, its own direction and then the reverse."""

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

    @abstractmethod
    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        """Take the light from a host's port, or give it back. The host notices; the switch does not."""

    @abstractmethod
    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        """The sending node knows its own port's rate: a switch's P4 and a host's pacing follow it."""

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
    def write(self, switch: str, kind: WriteKind, entries: Sequence[Entry]) -> None:
        """Change a running switch's tables. MRC never does."""

    @abstractmethod
    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        """By the last part of the counter's name, then by port: those that are not zero."""

    @abstractmethod
    def table_writes_after_boot(self) -> int: ...

    @abstractmethod
    def fidelity(self) -> Fidelity:
        """Since `start`."""

    # For the prompt

    @staticmethod
    def shell_commands() -> dict[str, str]:
        """The commands that `shell` knows, each with a line of help."""
        return {}

    def shell(self, line: str) -> None:
        """Run one of `shell_commands`, or a node's name and a command, on the user's terminal."""
        raise InputError(f"nodes have no shell in the {self.name} engine. Use --engine mininet for that.")

    def p4runtime_shell(self, switch: str) -> None:
        raise InputError(
            f"the {self.name} engine serves no P4Runtime. Use `tables {switch}`, or --engine mininet."
        )
