"""What a lab needs from the place where its fabric runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from mrclab.controller.entries import Controller, follows_pauses, takes_dscps
from mrclab.engines.parts import Control, Hits, Links, Load, Programs, Sighting, Taps
from mrclab.engines.traits import Traits
from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.pfc import Pfc
from mrclab.fabric.program import Program, Writable
from mrclab.faults.plant import Loss
from mrclab.hosts.agent import Agent
from mrclab.hosts.transport import transport_class
from mrclab.results.events import Event
from mrclab.spec.transport import TransportSpec

__all__ = ["Engine", "Fidelity", "Hits", "Load", "Loss", "P", "Setup", "Sighting", "T"]

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Setup:
    fabric: Fabric
    program: Program
    transport: TransportSpec
    seed: int
    switch: str  # "bmv2" or "embedded"
    capture_folder: Path | None = None  # gets HOST-pPLANE.pcap for every host port
    extra_entries: Mapping[str, Sequence[Writable]] = field(default_factory=dict)  # the user's, by switch
    other_transports: Sequence[TransportSpec] = ()  # for the traffic entries that have their own

    @property
    def transports(self) -> list[TransportSpec]:
        return [self.transport, *self.other_transports]

    @property
    def pfc(self) -> Pfc | None:
        return transport_class(self.transport).pfc(self.transport, self.fabric)

    def agent(self, host: str, real_time: bool) -> Agent:
        return Agent(self.fabric, host, self.transport, self.seed, real_time, self.other_transports)

    def controller(self, tick_s: float) -> Controller:
        mark_last_hop = any(transport_class(spec).mark_last_hop for spec in self.transports)
        return Controller(
            self.fabric,
            tick_s,
            mark_last_hop,
            extra=self.extra_entries,
            writes_dscps=takes_dscps(self.program),
            lossless=self.pfc is not None and follows_pauses(self.program),
        )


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
    traits: Traits
    links: Links
    taps: Taps
    control: Control
    programs: Programs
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
        """Run a function of that host's Agent, now, and send whatever it then has to send."""

    @abstractmethod
    def fidelity(self) -> Fidelity:
        """Since `start`."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A part's method can be called on the engine too."""
            for part, interface in (("links", Links), ("taps", Taps), ("control", Control)):
                if name in interface.__abstractmethods__:
                    return getattr(getattr(self, part), name)
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    # For the prompt

    @staticmethod
    def shell_commands() -> dict[str, str]:
        """The commands that `shell` knows, each with a line of help."""
        return {}

    def shell(self, line: str) -> None:
        """Run one of `shell_commands`, or a node's name and a command, on the user's terminal."""
        raise InputError(
            f"nodes have no shell in the {self.name} engine. Use --engine mininet for that, or `launch` for a program."
        )

    def p4runtime_shell(self, switch: str) -> None:
        raise InputError(
            f"the {self.name} engine serves no P4Runtime. Use `tables {switch}`, or --engine mininet."
        )
