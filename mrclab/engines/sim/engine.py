"""A discrete-event engine. It moves real frames through the compiled P4, and has no model of MRC."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from math import inf
from pathlib import Path
from random import Random
from typing import Concatenate

from mrclab.engines.engine import Engine, Fidelity, Hits, Load, Loss, P, Setup, Sighting, T
from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.line import Line
from mrclab.engines.sim.losses import LineLoss
from mrclab.engines.sim.nodes import TICKS_PER_S, SimHost, discard, forwarder
from mrclab.engines.sim.taps import Listener, Taps
from mrclab.errors import MrclabError
from mrclab.fabric.graph import Wire
from mrclab.fabric.program import Count, Entry, WriteKind
from mrclab.hosts.agent import Agent
from mrclab.inputs.plugins import describe_failure
from mrclab.results.events import Event
from mrclab.results.pcap import PcapWriter
from mrclab.switch import Switch, load_pipeline


class SimEngine(Engine):
    name = "sim"

    def __init__(self, setup: Setup, on_event: Callable[[Event], None]) -> None:
        super().__init__(setup, on_event)
        self.lock = threading.RLock()
        self.fabric = setup.fabric
        self.controller = setup.controller(1 / TICKS_PER_S)
        self.lines: dict[str, dict[int, Line]] = {}  # by node, then by port
        self.switches: dict[str, Switch] = {}
        self.hosts: dict[str, SimHost] = {}
        self._agenda = Agenda()
        self._done: Callable[[], bool] | None = None
        self._gc_thresholds = gc.get_threshold()
        self._losses: list[LineLoss] = []
        self._writes_after_boot = 0
        self._taps = Taps()
        self._handles = count()
        self._captures: dict[int, tuple[Listener, PcapWriter]] = {}
        self._watches: dict[int, tuple[Listener, bytes, list[Sighting]]] = {}

    def start(self) -> None:
        setup, fabric = self.setup, self.fabric
        # Frames make no cycles, and a large fabric is millions of objects for the collector to walk.
        gc.set_threshold(500_000)
        with _blaming_plugins():
            self._pipeline = load_pipeline(setup.program.json_path.read_bytes(), str(setup.program.json_path))
            switch_buffer = float(fabric.buffer)
            for node, wires in fabric.wires.items():
                buffer = inf if node in fabric.hosts else switch_buffer  # a host paces itself
                self.lines[node] = {w.port: Line(w, buffer, self._agenda) for w in wires.values()}
            for name in fabric.switches:
                self._boot(name)
            for name in fabric.hosts:
                agent = Agent(fabric, name, setup.transport, setup.seed, real_time=False)
                host = self.hosts[name] = SimHost(agent, self.lines[name], self._agenda, self._publish)
                if folder := setup.capture_folder:
                    host.captures = {
                        plane: PcapWriter(folder / f"{name}-p{plane}.pcap") for plane in fabric.planes
                    }
                self._attach(name, host.receive)

    def _boot(self, name: str) -> None:
        seed = Random(f"{self.setup.seed} {name}").getrandbits(32)
        switch = self.switches[name] = Switch(self._pipeline, seed, ticks_per_s=TICKS_PER_S)
        for entry in self.controller.entries(name):
            switch.insert(entry)
        self._attach(name, forwarder(switch, self.lines[name]))

    def _attach(self, node: str, receive: Callable[[bytes, int, float], None]) -> None:
        for wire in self.fabric.wires[node].values():
            self._taps.attach(self.lines[wire.peer][wire.peer_port], receive)

    def close(self) -> None:
        gc.set_threshold(*self._gc_thresholds)
        for host in self.hosts.values():
            for capture in host.captures.values():
                capture.flush()
        for handle in self._captures:
            self.captured(handle)

    # Time

    def now(self) -> float:
        return self._agenda.now

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        def run(now: float) -> None:
            function()
            self._check_done()

        self._agenda.add(max(when_s, self._agenda.now), run)

    def _publish(self, event: Event) -> None:
        self.on_event(event)
        self._check_done()

    def _check_done(self) -> None:
        if self._done and self._done():
            self._agenda.paused = True

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        agenda = self._agenda
        with self.lock, _blaming_plugins():
            self._done, agenda.paused = done, done()
            try:
                with self._interrupts_between_events():
                    agenda.run(until_s)
            finally:
                self._done = None
                for handle in self._captures:  # so that they can be read while time stands still
                    self.captured(handle)
            if not agenda.paused and agenda.now < until_s < inf:
                agenda.now = until_s
            return done()

    @contextmanager
    def _interrupts_between_events(self) -> Iterator[None]:
        """Ctrl-C in the middle of an event would lose a frame. A second one does not wait."""
        signals = []  # those that raise KeyboardInterrupt
        if threading.current_thread() is threading.main_thread():
            signals = [
                number
                for number in (signal.SIGINT, signal.SIGTERM)
                if signal.getsignal(number) is signal.default_int_handler
            ]
        interrupted = False

        def restore() -> None:
            for number in signals:
                signal.signal(number, signal.default_int_handler)

        def on_interrupt(*_: object) -> None:
            nonlocal interrupted
            interrupted = True
            restore()
            self._agenda.paused = True

        for number in signals:
            signal.signal(number, on_interrupt)
        try:
            yield
        finally:
            restore()
        if interrupted:
            raise KeyboardInterrupt

    # Hosts and wires

    def call(
        self, host: str, method: Callable[Concatenate[Agent, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        node = self.hosts[host]
        with self.lock, _blaming_plugins():
            node.agent.now = self._agenda.now
            result = method(node.agent, *args, **kwargs)
            node.poll(self._agenda.now)
        return result

    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        rng = Random(f"{self.setup.seed} loss {len(self._losses)}")
        lines = [self.lines[wire.node][wire.port] for wire in wires]
        self._losses.append(LineLoss(lines, loss, rng, self._on_lost, self.fabric.topology.dscp))
        return len(self._losses) - 1

    def remove_loss(self, handle: int) -> None:
        self._losses[handle].end()

    def hits(self, handle: int) -> Hits:
        return replace(self._losses[handle].hits)

    def loads(self) -> list[Load]:
        now, loads = self.now(), []
        for link in self.fabric.links:
            for line in (self.lines[link.node][link.port], self.lines[link.peer][link.peer_port]):
                queued = round(line.backlog_bytes(now))
                loads.append(Load(line.accepted_bytes - queued, queued))
        return loads

    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        self.call(host, Agent.set_carrier, plane, up, self._agenda.now)

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        self.lines[wire.node][wire.port].set_rate(rate_bps, self.now())
        self.controller.slowed[wire] = rate_bps
        if wire.node in self.hosts:
            self.call(wire.node, Agent.set_rate, wire.port, rate_bps)
        elif wire.node in self.switches:
            self.switches[wire.node].modify(self.controller.port_entry(wire))

    # Listening

    def _both_ways(self, link: Wire) -> list[Line]:
        return [self.lines[link.node][link.port], self.lines[link.peer][link.peer_port]]

    def start_capture(self, link: Wire, path: Path) -> int:
        writer, handle = PcapWriter(path), next(self._handles)

        def record(line: Line, frame: bytes, now: float) -> None:
            writer.write(now, frame)

        self._captures[handle] = record, writer
        self._taps.add(self._both_ways(link), record)
        return handle

    def captured(self, handle: int) -> int:
        writer = self._captures[handle][1]
        writer.flush()
        return writer.frames

    def stop_capture(self, handle: int) -> int:
        listener, writer = self._captures.pop(handle)
        self._taps.remove(listener)
        writer.flush()
        return writer.frames

    def start_watch(self, plane: int, mark: bytes) -> int:
        handle = next(self._handles)
        sightings: list[Sighting] = []

        def look(line: Line, frame: bytes, now: float) -> None:
            if mark in frame:
                sightings.append(Sighting(now, frame, (line.wire,)))

        self._watches[handle] = look, mark, sightings
        links = [link for link in self.fabric.links if self.fabric.switches[link.peer].plane == plane]
        self._taps.add([line for link in links for line in self._both_ways(link)], look)
        return handle

    def _on_lost(self, lines: Sequence[Line], frame: bytes, now: float) -> None:
        for _, mark, sightings in self._watches.values():
            if mark in frame:
                sightings.append(Sighting(now, frame, tuple(line.wire for line in lines), lost=True))

    def sightings(self, handle: int) -> list[Sighting]:
        return list(self._watches[handle][2])

    def stop_watch(self, handle: int) -> None:
        self._taps.remove(self._watches.pop(handle)[0])

    # Switches

    def stop_switch(self, switch: str) -> None:
        del self.switches[switch]
        self._attach(switch, discard)
        for line in self.lines[switch].values():
            line.flush(self.now())

    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        self._boot(switch)
        self.call_at(self.now(), on_ready)

    def tables(self, switch: str) -> list[Entry]:
        device = self.switches[switch]
        return [entry for table in device.table_names() for entry in device.entries(table)]

    def write(self, switch: str, kind: WriteKind, entries: Sequence[Entry]) -> None:
        device = self.switches[switch]
        for entry in entries:
            {"INSERT": device.insert, "MODIFY": device.modify, "DELETE": device.delete}[kind](entry)
        self._writes_after_boot += len(entries)

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        device, lines = self.switches[switch], self.lines[switch]
        counters = {name.rpartition(".")[2]: device.counted(name) for name in device.counter_names()}
        counters["dropped_buffer_full"] = {
            port: Count(line.overflows, line.overflow_bytes) for port, line in lines.items() if line.overflows
        }
        return {name: ports for name, ports in counters.items() if ports}

    def table_writes_after_boot(self) -> int:
        return self._writes_after_boot

    def fidelity(self) -> Fidelity:
        return Fidelity()  # virtual time cannot fall behind


@contextmanager
def _blaming_plugins() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if cause := describe_failure(error):
            raise MrclabError(f"a plug-in failed: {cause}") from error
        raise
