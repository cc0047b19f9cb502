"""What a fault can do to a running fabric, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from mrclab.fabric.graph import Fabric, Wire


@dataclass(frozen=True)
class Loss:
    """What a wire does to the frames sent into it."""

    fraction: float = 1.0  # each is lost with this chance...
    ber: float = 0.0  # ...or, if this is set, when any of its bits is hit
    # If there are any, only frames that visit these switches one after another suffer, and only once.
    runs: tuple[tuple[str, ...], ...] = ()


class Plant(Protocol):
    """The fabric's physical state. Faults may overlap, so each undoes only what it did itself."""

    @property
    def fabric(self) -> Fabric: ...

    def darken(self, ports: list[Wire], dark: bool) -> None:
        """The hosts at the start of these wires lose their carrier."""

    def cut(self, wires: list[Wire], cut: bool) -> None:
        """Tell routing, if there is any, that nothing gets through."""

    def slow(self, wires: list[Wire], rate_bps: float, slow: bool) -> None: ...

    def deny(self, nodes: tuple[str, ...], denied: bool) -> None: ...

    def power_off(self, switch: str) -> None: ...

    def power_on(self, switch: str, then: Callable[[], None]) -> None: ...


class Timeline(Protocol):
    """One fault, once it has started. Its repair ends every outage that is still open."""

    fabric: Fabric
    wires: list[Wire]  # all that it hits
    at_s: float  # when it started
    rng: Random  # its draws depend on the run's seed and its name alone

    def begin(self, wires: list[Wire], until_s: float | None = None) -> None:
        """Start an outage now."""

    def while_active(self, when_s: float, function: Callable[[], None]) -> None:
        """Call it then, unless the fault has been repaired."""
