"""The supervisor's handles on the links, taps, switches and programs, which other processes look after."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from mrclab.engines.mininet.channel import CONTROL, INIT, LAUNCHER, WIRES
from mrclab.engines.parts import Control, Hits, Launch, Links, Load, Programs, Sighting, Taps
from mrclab.fabric.graph import Wire
from mrclab.fabric.program import Count, Entry, Writable, WriteKind
from mrclab.faults.plant import Loss
from mrclab.hosts.agent import Agent

if TYPE_CHECKING:
    from mrclab.engines.mininet.engine import MininetEngine


class _Part:
    def __init__(self, engine: "MininetEngine") -> None:
        self._engine, self._fabric, self._ask = engine, engine.setup.fabric, engine.ask


class MininetLinks(Links, _Part):
    def __init__(self, engine: "MininetEngine") -> None:
        super().__init__(engine)
        self._rates_bps: dict[Wire, float] = {}  # those that set_rate has changed

    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        return cast(int, self._ask(WIRES, "add_loss", list(wires), loss))

    def remove_loss(self, handle: int) -> None:
        self._ask(WIRES, "remove_loss", handle)

    def hits(self, handle: int) -> Hits:
        return cast(Hits, self._ask(WIRES, "hits", handle))

    def loads(self) -> list[Load]:
        return cast(list[Load], self._ask(WIRES, "loads", self._ask(CONTROL, "held_bytes")))

    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        self._ask(WIRES, "set_carrier", self._fabric.host(host).name, plane, up)

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        def shape() -> None:
            self._ask(WIRES, "set_rate", wire, rate_bps)

        def tell_node() -> None:
            if wire.node in self._fabric.switches:
                self._ask(CONTROL, "set_rate", wire, rate_bps)
            elif wire.node not in self._fabric.agentless:
                self._engine.call(wire.node, Agent.set_rate, wire.port, rate_bps)

        # In between, the node must assume the lower rate, or the real queue would overflow.
        slower = rate_bps < self._rates_bps.get(wire, wire.rate_bps)
        for step in (tell_node, shape) if slower else (shape, tell_node):
            step()
        self._rates_bps[wire] = rate_bps


class MininetTaps(Taps, _Part):
    def start_capture(self, link: Wire, path: Path) -> int:
        return cast(int, self._ask(WIRES, "start_capture", link, path))

    def captured(self, handle: int) -> int:
        return cast(int, self._ask(WIRES, "captured", handle))

    def stop_capture(self, handle: int) -> int:
        return cast(int, self._ask(WIRES, "stop_capture", handle))

    def start_watch(self, plane: int, mark: bytes) -> int:
        return cast(int, self._ask(WIRES, "start_watch", mark))

    def sightings(self, handle: int) -> list[Sighting]:
        return cast(list[Sighting], self._ask(WIRES, "sightings", handle))

    def stop_watch(self, handle: int) -> None:
        self._ask(WIRES, "stop_watch", handle)


class MininetControl(Control, _Part):
    def stop_switch(self, switch: str) -> None:
        self._ask(CONTROL, "stop_switch", switch)

    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        reply = self._engine.running.ask(CONTROL, "start_switch", switch)

        def ready() -> None:
            self._ask(INIT, "measure", reply.result())
            on_ready()

        reply.future.add_done_callback(lambda _: self._engine.call_at(self._engine.now(), ready))

    def tables(self, switch: str) -> list[Entry]:
        return cast(list[Entry], self._ask(CONTROL, "tables", self._fabric.switch(switch).name))

    def write(self, switch: str, kind: WriteKind, entries: Sequence[Writable]) -> None:
        self._ask(CONTROL, "write", switch, kind, list(entries))

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        name = self._fabric.switch(switch).name
        return cast(dict[str, dict[int, Count]], self._ask(CONTROL, "counters", name))

    def direct_counters(self, switch: str) -> dict[str, dict[str, Count]]:
        return cast(dict[str, dict[str, Count]], self._ask(CONTROL, "direct_counters", switch))

    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        return cast(dict[int, int], self._ask(CONTROL, "register_cells", switch, name))

    def packet_out(self, switch: str, payload: bytes, metadata: Mapping[str, int]) -> None:
        self._ask(CONTROL, "packet_out", switch, payload, dict(metadata))

    def collect_messages(self) -> None:
        self._ask(CONTROL, "collect_messages")

    def table_writes_after_boot(self) -> int:
        return cast(int, self._ask(CONTROL, "table_writes_after_boot"))


class MininetPrograms(Programs, _Part):
    def start(self, launches: Sequence[Launch], server_first: bool) -> None:
        self._ask(LAUNCHER, "launch", list(launches), server_first)

    def kill(self, program: str) -> None:
        self._ask(LAUNCHER, "kill", program)
