"""A discrete-event engine. It moves real frames through the compiled P4, and has no model of MRC."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Concatenate

from mrclab.engines.engine import Engine, Fidelity, P, Setup, T
from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.control import SimControl
from mrclab.engines.sim.forwarding import make_ports
from mrclab.engines.sim.line import Line
from mrclab.engines.sim.links import SimLinks
from mrclab.engines.sim.messages import CpuLink, SimMessages
from mrclab.engines.sim.nodes import TICKS_PER_S, SimHost
from mrclab.engines.sim.pfc.buffer import SharedBuffer
from mrclab.engines.sim.pfc.fabric import LosslessFabric
from mrclab.engines.sim.programs import SimPrograms
from mrclab.engines.sim.taps import SimTaps
from mrclab.engines.traits import TRAITS
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import CPU_PORT
from mrclab.hosts.agent import Agent
from mrclab.inputs.plugins import describe_failure
from mrclab.results.events import Event
from mrclab.results.pcap import PcapWriter
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.port import Ports


class SimEngine(Engine):
    name = "sim"
    traits = TRAITS[name]
    taps: SimTaps
    control: SimControl
    programs: SimPrograms

    def __init__(self, setup: Setup, on_event: Callable[[Event], None]) -> None:
        super().__init__(setup, on_event)
        self.lock = threading.RLock()
        self.fabric = setup.fabric
        self.controller = setup.controller(1 / TICKS_PER_S)
        self.lines: dict[str, dict[int, Line]] = {}  # by node, then by port
        self.ports: dict[str, Ports] = {}  # by switch
        self.switches: dict[str, Switch] = {}
        self.hosts: dict[str, SimHost] = {}
        self._agenda = Agenda()
        self.lossless: LosslessFabric | None = None  # with PFC
        self._done: Callable[[], bool] | None = None
        self._gc_thresholds = gc.get_threshold()
        self.links, self.taps, self.control = (
            SimLinks(self),
            SimTaps(self.fabric, self.lines, self.hosts, setup.seed),
            SimControl(self),
        )
        self.programs = SimPrograms(self)
        self.messages = SimMessages(self)
        self.interrupted = False  # by a Ctrl-C that `wait` is about to raise

    @classmethod
    def check(cls, fabric: Fabric) -> None:
        if fabric.agentless:
            raise InputError(
                f"agentless: the simulator has no real ports for an endpoint on {fabric.agentless[0]} to use. "
                "Use --engine mininet."
            )

    def start(self) -> None:
        setup, fabric = self.setup, self.fabric
        # Frames make no cycles, and a large fabric is millions of objects for the collector to walk.
        gc.set_threshold(500_000)
        with _blaming_plugins():
            self.pipeline = load_pipeline(setup.program.json_path.read_bytes(), str(setup.program.json_path))
            if pfc := setup.pfc:
                self.lossless = LosslessFabric(self._agenda, fabric.base_rtt_s, self.publish)
            switch_buffer = inf if pfc else float(fabric.buffer)
            for node, wires in fabric.wires.items():
                buffer = inf if node in fabric.hosts else switch_buffer  # a host paces itself
                self.lines[node] = {w.port: Line(w, buffer, self._agenda) for w in wires.values()}
            for name in fabric.switches:
                cpu_link = {CPU_PORT: CpuLink(self.messages, name)}
                self.ports[name] = make_ports(self.lines[name], cpu_link, self._agenda)
                self.ports[name].holds_all = self.pipeline.needs_all_queued
                if pfc and self.lossless:
                    self.lossless.add(
                        name,
                        SharedBuffer(fabric, name, pfc, self.ports[name], self.lines[name], self._agenda),
                    )
                self.control.boot(name)
            for name in fabric.hosts:
                agent = setup.agent(name, real_time=False)
                host = self.hosts[name] = SimHost(
                    agent, self.lines[name], self._agenda, self.publish, self.hosts
                )
                if folder := setup.capture_folder:
                    host.captures = {
                        plane: PcapWriter(folder / f"{name}-p{plane}.pcap") for plane in fabric.planes
                    }
                self.attach(name, host.receive)

    def attach(self, node: str, receive: Callable[[bytes, int, float], None]) -> None:
        for wire in self.fabric.wires[node].values():
            self.taps.attach(self.lines[wire.peer][wire.peer_port], receive)

    def close(self) -> None:
        gc.set_threshold(*self._gc_thresholds)
        self.programs.close()
        for host in self.hosts.values():
            for capture in host.captures.values():
                capture.flush()
        self.taps.flush()

    # Time

    def now(self) -> float:
        return self._agenda.now

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        def run(now: float) -> None:
            function()
            self._check_done()

        self._agenda.add(max(when_s, self._agenda.now), run)

    def publish(self, event: Event) -> None:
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
                self.taps.flush()  # so that captures can be read while time stands still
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

        def restore() -> None:
            for number in signals:
                signal.signal(number, signal.default_int_handler)

        def on_interrupt(*_: object) -> None:
            self.interrupted = True
            restore()
            self._agenda.paused = True

        for number in signals:
            signal.signal(number, on_interrupt)
        try:
            yield
        finally:
            restore()
        if self.interrupted:
            self.interrupted = False
            raise KeyboardInterrupt

    # Hosts

    def call(
        self, host: str, method: Callable[Concatenate[Agent, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        node = self.hosts[host]
        with self.lock, _blaming_plugins():
            node.agent.now = self._agenda.now
            result = method(node.agent, *args, **kwargs)
            node.poll(self._agenda.now)
        return result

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
