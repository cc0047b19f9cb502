"""The process that starts the switches, programs them and reads them."""

import logging
import selectors
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from mrclab.controller.client import SwitchClient
from mrclab.controller.entries import Controller
from mrclab.controller.p4info import Pipeline
from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.switches import Bmv2, Device, Embedded, Switches, SwitchProcess
from mrclab.engines.mininet.wiring import interface
from mrclab.model.errors import MrclabError
from mrclab.model.program import Count, Entry

TICK_S = 1e-6  # of both switches' timestamps
BOOT_THREADS = 4  # so that the switches work while this process encodes


class Control:
    _switches: Switches

    def __init__(self, channel: Channel, boot: Boot) -> None:
        self._channel = channel
        self._setup = boot.setup
        self._fabric = boot.setup.fabric
        self._clients: dict[str, SwitchClient] = {}

    def start(self) -> dict[str, int]:
        """Returns the switches' process ids."""
        fabric = self._fabric
        devices = [
            Device(name, switch.device_id, {port: interface(name, port) for port in self._ports(name)})
            for name, switch in fabric.switches.items()
        ]
        self._switches = Bmv2(devices) if self._setup.switch == "bmv2" else Embedded(devices)
        pipeline = Pipeline(self._setup.program)
        controller = Controller(fabric, TICK_S)

        def program(device: Device, address: str) -> SwitchClient:
            client = SwitchClient(device.name, address, device.device_id, pipeline)
            client.boot(controller.entries(device.name))
            return client

        with self._blaming_dead_switches(), ThreadPoolExecutor(BOOT_THREADS) as pool:
            jobs = {d.name: pool.submit(program, d, self._switches.await_server(d)) for d in devices}
            self._clients = {name: job.result() for name, job in jobs.items()}
        for process in self._switches.processes:
            self._watch(process)
        return {process.title: process.popen.pid for process in self._switches.processes}

    def tables(self, switch: str) -> list[Entry]:
        with self._blaming_dead_switches():
            return self._clients[switch].tables()

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        with self._blaming_dead_switches():
            return self._clients[switch].counters(self._ports(switch))

    def table_writes_after_boot(self) -> int:
        with self._blaming_dead_switches():
            return sum(client.writes_after_boot() for client in self._clients.values())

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
    logging.disable()  # p4runtime-shell logs what it also raises
    channel.serve(Control(channel, boot))
