"""The process that starts the switches, programs them and reads them."""

import os
import selectors
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from mrclab.controller.client import SwitchClient
from mrclab.controller.p4info import Pipeline
from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.logs import Logged
from mrclab.engines.mininet.names import interface
from mrclab.engines.mininet.switches import Bmv2, Device, Embedded, Switches, SwitchProcess, share_out
from mrclab.engines.mininet.wiring import describe_shaping
from mrclab.engines.parts import MOST_LOG_LINES
from mrclab.engines.traits import TRAITS
from mrclab.errors import MrclabError
from mrclab.fabric.graph import Wire
from mrclab.fabric.program import CPU_PORT, Count, Entry, Writable, WriteKind, add_counts
from mrclab.machine import cores
from mrclab.results.events import Event, LogLine, Warned

BOOT_THREADS = 4  # so that the switches work while this process encodes
MOST_WAITING_MESSAGES = 10_000


class Control:
    _switches: Switches

    def __init__(self, channel: Channel, boot: Boot) -> None:
        self._channel = channel
        self._setup = boot.setup
        self._fabric = boot.setup.fabric
        self._clients: dict[str, SwitchClient] = {}  # of the switches that are on
        self._writes_before_reboots = 0
        self._epoch_s = boot.epoch_s
        self._log_lines = 0
        self._has_lost_messages = False
        self._messages: deque[Event] = deque()  # from the clients' threads, for ours to send
        self._doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        channel.selector.register(self._doorbell, selectors.EVENT_READ, self._send_messages)

    def start(self) -> dict[str, int]:
        """Returns the switches' process ids."""
        fabric = self._fabric
        self._controller = self._setup.controller(TRAITS["mininet"].tick_s)
        devices = [
            Device(
                name,
                switch.device_id,
                {port: interface(name, port) for port in self._ports(name)},
                {wire.port: describe_shaping(fabric, wire) for wire in fabric.wires[name].values()},
                CPU_PORT if fabric.has_cpu_port(name) else None,
            )
            for name, switch in fabric.switches.items()
        ]
        if self._setup.switch == "bmv2":
            self._switches = Bmv2(devices, self._setup.program.log_formats(), self._on_log)
        else:
            self._switches = Embedded(devices, self._on_log, share_out(fabric, cores()))
        self._devices = {device.name: device for device in devices}
        self._pipeline = Pipeline(self._setup.program)
        with self._blaming_dead_switches(), ThreadPoolExecutor(BOOT_THREADS) as pool:
            jobs = {d.name: pool.submit(self._program, d, self._switches.await_server(d)) for d in devices}
            self._clients = {name: job.result() for name, job in jobs.items()}
        for process in self._switches.processes:
            self._watch(process)
        return self._pids()

    def _program(self, device: Device, address: str) -> SwitchClient:
        client = SwitchClient(
            device.name, address, device.device_id, self._pipeline, on_event=self._on_message
        )
        client.boot(self._controller.at_boot(device.name))
        return client

    def _pids(self) -> dict[str, int]:
        return {process.title: process.popen.pid for process in self._switches.processes}

    def stop_switch(self, switch: str) -> None:
        with self._blaming_dead_switches():
            client = self._clients.pop(switch)
            self._writes_before_reboots += client.writes_after_boot()
            client.close()
        if process := self._switches.stop(self._devices[switch]):
            self._channel.selector.unregister(process.output)
            os.close(process.output)

    def start_switch(self, switch: str) -> dict[str, int]:
        device = self._devices[switch]
        if process := self._switches.restart(device):
            self._watch(process)
        with self._blaming_dead_switches():
            self._clients[switch] = self._program(device, self._switches.await_server(device))
        return self._pids()

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        self._controller.slowed[wire] = rate_bps
        self._switches.set_rate(wire.node, wire.port, rate_bps)
        if client := self._clients.get(wire.node):
            with self._blaming_dead_switches():
                client.write("MODIFY", [self._controller.port_entry(wire)], counted=False)

    def held_bytes(self) -> dict[tuple[str, int], int]:
        return self._switches.held_bytes()

    def tables(self, switch: str) -> list[Entry]:
        with self._blaming_dead_switches():
            return self._clients[switch].tables()

    def write(self, switch: str, kind: WriteKind, entries: list[Writable]) -> None:
        with self._blaming_dead_switches():
            self._clients[switch].write(kind, entries)

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        if (by_name := self._switches.counted(switch)) is None:
            with self._blaming_dead_switches():
                return self._clients[switch].counters({*self._ports(switch), CPU_PORT})
        counts: dict[str, dict[int, Count]] = {}
        for name, cells in by_name.items():
            add_counts(counts, self._setup.program.counter_labels[name], cells)
        return counts

    def direct_counters(self, switch: str) -> dict[str, dict[str, Count]]:
        with self._blaming_dead_switches():
            return self._clients[switch].direct_counters()

    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        return self._switches.register_cells(switch, name)

    def packet_out(self, switch: str, payload: bytes, metadata: dict[str, int]) -> None:
        self._clients[switch].packet_out(payload, metadata)

    def collect_messages(self) -> None:
        self._switches.check()
        self._send_messages()

    def _on_log(self, line: Logged) -> None:
        self._log_lines += 1
        if self._log_lines <= MOST_LOG_LINES + 1:
            self._post(LogLine(line.monotonic_s - self._epoch_s, line.switch, line.text))

    def _on_message(self, event: Event) -> None:
        event.t = time.monotonic() - self._epoch_s
        if len(self._messages) < MOST_WAITING_MESSAGES:
            self._post(event)
        elif not self._has_lost_messages:
            self._has_lost_messages = True
            text = (
                "the switches sent packets or digests faster than the lab could take them, and some are lost."
            )
            self._post(Warned(event.t, f"{text} Send fewer, or use --engine sim."))

    def _post(self, event: Event) -> None:
        self._messages.append(event)
        os.eventfd_write(self._doorbell, 1)

    def _send_messages(self) -> None:
        with suppress(BlockingIOError):
            os.eventfd_read(self._doorbell)
        if events := [self._messages.popleft() for _ in range(len(self._messages))]:
            self._channel.send_events(events)

    def table_writes_after_boot(self) -> int:
        with self._blaming_dead_switches():
            return self._writes_before_reboots + sum(c.writes_after_boot() for c in self._clients.values())

    def drops(self) -> Counter[str]:
        self._switches.check()
        return self._switches.drops()

    def wind_down(self) -> None:
        self._switches.wind_down()

    def lend(self, switch: str) -> tuple[str, int, int]:
        """The address, device id and election id with which a user can write to that switch."""
        client = self._clients[switch]
        return client.address, client.device_id, client.lend()

    def reclaim(self, switch: str) -> None:
        with self._blaming_dead_switches():
            self._clients[switch].reclaim()
            self._clients[switch].writes_after_boot()  # now, before a later visit can undo them

    def _ports(self, switch: str) -> list[int]:
        return [wire.port for wire in self._fabric.wires[switch].values()]

    def _watch(self, process: SwitchProcess) -> None:
        def check() -> None:
            try:
                process.check()
            except MrclabError as error:
                self._channel.selector.unregister(process.output)
                self._channel.report_death(str(error))

        self._channel.selector.register(process.output, selectors.EVENT_READ, check)

    @contextmanager
    def _blaming_dead_switches(self) -> Iterator[None]:
        """A switch's last words say more than the broken connection does."""
        try:
            yield
        except MrclabError:
            time.sleep(0.1)  # its sockets close before its output does
            self._switches.check()
            raise


def serve(channel: Channel, boot: Boot, name: str) -> None:
    channel.serve(Control(channel, boot))
