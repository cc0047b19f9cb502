"""Serves many switches on Linux interfaces, from one process: `python -m mrclab.switch.daemon CONFIG.json`.

    {"grpc": "127.0.0.1:9559",
     "switches": [{"name": "p1l1", "device_id": 1, "ports": {"1": "p1l1-eth1"}, "cpu_port": 255,
                   "shaping": {"1": {"rate_bps": 10000000, "buffer": 65536, "classes": [65568, 65552]}}}]}

`cpu_port` is optional. So is `shaping`, which describes the interfaces' qdiscs: without it, a port is
never busy, and its queue is always empty.

The daemon prints `ready`, then answers each line of JSON on its input with one on its output,
and exits at the end of its input:

    {"op": "stats"}                     {"received": 0, "sent": 0, "receive_drops": 0, "send_drops": 0}
    {"op": "held"}                      {"p1l1": {"1": 4230}}; the bytes that wait here, and not in a qdisc
    {"op": "rate", "switch": "p1l1", "port": 1, "rate_bps": 5000000}    {"ok": true}
    {"op": "stop", "switch": "p1l1"}    {"ok": true}; it loses all state, and forwards nothing
    {"op": "start", "switch": "p1l1"}   {"ok": true}; it is back as freshly booted
    {"op": "counters", "switch": "p1l1"}   {"counters": {NAME: [[INDEX, [PACKETS, BYTES]]]}}; none that is zero
    {"op": "registers", "switch": "p1l1"}  {"registers": {NAME: [[INDEX, VALUE]]}}; nor here
    anything else                       {"error": "..."}

Each `log_msg` is a line on its standard error, with the monotonic clock: log [12.5, "p1l1", "text"]
"""

import ctypes
import gc
import json
import os
import resource
import select
import sys
from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

from mrclab.errors import InputError, MrclabError, suggest
from mrclab.switch.compiled import compiled
from mrclab.switch.document import Node
from mrclab.switch.forwarder import Forwarder, Station
from mrclab.switch.p4runtime import Device, Server
from mrclab.switch.schema import DROP_PORT
from mrclab.switch.shaped import CATCH_UP_S, Outlet, ShapedInterface, Shaping
from mrclab.switch.sockets import Port, Ring, close_all
from mrclab.switch.switch import Switch

# How long the gRPC thread may keep frames waiting. Python's default is 5 ms, for each frame sent.
THREAD_SLICE_S = 50e-6
# How late a port's timer may be, in frames of the fastest port, so that one wake-up serves several ports.
SLACK_FRAMES = 0.25
PR_SET_TIMERSLACK = 29

_OPERATIONS = ("stats", "held", "rate", "stop", "start", "counters", "registers")


@dataclass(frozen=True)
class SwitchConfig:
    name: str
    device_id: int
    interfaces: dict[int, str]  # by port
    cpu_port: int | None
    shaping: dict[int, Shaping]  # by port


def read_config(path: Path) -> tuple[str, list[SwitchConfig]]:
    try:
        root = Node.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    port_numbers = {str(number): number for number in range(DROP_PORT)}
    switches = []
    for name, node in root["switches"].by_name().items():
        if strays := node["ports"].members().keys() - port_numbers.keys():
            raise node["ports"].malformed(f"'{min(strays)}' is not a port from 0 to {DROP_PORT - 1}")
        interfaces = {port_numbers[port]: node["ports"][port].text() for port in node["ports"].members()}
        cpu_port = node["cpu_port"].integer(0, DROP_PORT - 1) if node["cpu_port"].present else None
        shaping = {
            port_numbers[port]: _shaping(node["shaping"][port])
            for port in node["ports"].members()
            if node["shaping"].present and node["shaping"][port].present
        }
        switches.append(SwitchConfig(name, node["device_id"].integer(), interfaces, cpu_port, shaping))
    names = [name for switch in switches for name in switch.interfaces.values()]
    if len(set(names)) < len(names) or len({switch.device_id for switch in switches}) < len(switches):
        raise root["switches"].malformed("an interface or a device id is used twice")
    return root["grpc"].text(), switches


def _shaping(node: Node) -> Shaping:
    low, high = (node["classes"][index].integer(0, 2**31 - 1) for index in range(2))
    return Shaping(node["rate_bps"].integer(1, 2**63), node["buffer"].integer(1, 2**63), (low, high))


def _cells(switch: Station, kind: str) -> dict[str, list[tuple[int, object]]]:
    if (running := switch.switch) is None:
        raise InputError(f"{switch.name} has no program.")
    if kind == "counters":
        return {name: [*running.counted(name).items()] for name in running.counter_names()}
    return {name: [*running.register_cells(name).items()] for name in running.register_names()}


def _log(switch: str, text: str) -> None:
    sys.stderr.write(f"log {json.dumps([monotonic(), switch, text])}\n")


def _run_program(station: Station, switch: Switch | None) -> None:
    if switch:
        switch.on_log = partial(_log, station.name)
        if note := compiled(switch.pipeline).note:
            print(f"{station.name}: {note}", file=sys.stderr)
    station.run(switch)


class Daemon:
    def __init__(self, address: str, configs: list[SwitchConfig]) -> None:
        # `select` can wait for microseconds, but takes only low descriptors. So these come before the ports'.
        self._doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        self._frames = os.dup(self._doorbell)
        self._forwarder = Forwarder(self._fail)
        self._from_controllers: deque[tuple[Station, int, bytes]] = deque()
        self._switches: dict[str, Station] = {}
        self._devices: dict[str, Device] = {}
        self._ports: list[Port] = []
        self._slack_s = CATCH_UP_S / 4
        for config in configs:
            self._add_switch(config)
        self._ring = Ring(self._ports)
        os.dup2(self._ring.socket.fileno(), self._frames)
        self._server = Server(address, self._devices.values())

    def _add_switch(self, config: SwitchConfig) -> None:
        ports = {number: Port(name) for number, name in config.interfaces.items()}
        device = Device(config.device_id)  # only now, since its clock starts with it
        outlets: dict[int, Outlet] = {
            number: ShapedInterface(port.socket, config.shaping.get(number, Shaping()))
            for number, port in ports.items()
        }
        for number, port in ports.items():
            self._slack_s = min(self._slack_s, SLACK_FRAMES * port.mtu * outlets[number].byte_s)
        if config.cpu_port is not None:
            outlets[config.cpu_port] = Outlet(partial(self._packet_in, device), Shaping())

        switch = self._switches[config.name] = Station(config.name, outlets, self._forwarder)
        self._devices[config.name] = device
        self._ports += ports.values()
        self._forwarder.arrivals.update({port.index: (switch, number) for number, port in ports.items()})
        device.on_commit = partial(_run_program, switch)
        if config.cpu_port is not None:
            device.on_packet_out = partial(self._packet_out, switch, config.cpu_port)

    def close(self) -> None:
        self._server.close()
        close_all(port.socket for port in self._ports)

    def serve(self, commands: int) -> None:
        """Forwards until the file descriptor `commands` reaches its end."""
        # With 0, this thread keeps the kernel's default.
        ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(round(self._slack_s * 1e9)))
        descriptors, forwarder, unfinished = [self._frames, self._doorbell, commands], self._forwarder, b""
        while True:
            timeout_s = forwarder.next_timer_in_s()
            ready, _, _ = select.select(descriptors, (), (), timeout_s)
            if timeout_s is not None:
                forwarder.run_timers(monotonic())
            for descriptor in ready:
                if descriptor == self._frames:
                    forwarder.forward(self._ring)
                elif descriptor == self._doorbell:
                    self._forward_from_controllers()
                else:
                    data = os.read(commands, 65536)
                    *lines, unfinished = (unfinished + (data or b"\n")).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        print(json.dumps(self._answer(line)), flush=True)
                    if not data:
                        return

    def _fail(self, switch: Station, error: MrclabError) -> None:
        """A failed assertion ends a BMv2 process. Here it must not take the other switches with it."""
        print(f"{switch.name} has stopped: {error}", file=sys.stderr)
        self._stop(switch)

    def _stop(self, switch: Station) -> None:
        self._server.call(self._devices[switch.name].stop)
        switch.ports.flush()

    def _packet_in(self, device: Device, frame: bytes) -> None:
        self._server.call_soon(device.packet_in, frame)

    def _packet_out(self, switch: Station, cpu_port: int, frame: bytes) -> None:
        """Called in the server's thread. Packets are processed only in ours, so registers need no lock."""
        self._from_controllers.append((switch, cpu_port, frame))
        os.eventfd_write(self._doorbell, 1)

    def _forward_from_controllers(self) -> None:
        for _ in range(os.eventfd_read(self._doorbell)):
            self._forwarder.pass_through(*self._from_controllers.popleft())

    def _answer(self, line: bytes) -> dict[str, object]:
        try:
            command = Node.parse(line, "command")
            operation = command["op"].text()
            if operation == "stats":
                return self._stats()
            if operation == "held":
                return {
                    name: held for name, each in self._switches.items() if (held := each.ports.held_bytes())
                }
            if operation not in _OPERATIONS:
                raise command.malformed(f"there is no op '{operation}'. {suggest(operation, _OPERATIONS)}")
            switch = command["switch"].one_of(self._switches, "switch")
            if operation in ("counters", "registers"):
                return {operation: _cells(switch, operation)}
            if operation == "rate":
                outlet, number = command["port"].one_of(switch.outlets, "port"), command["port"].integer()
                outlet.set_rate(command["rate_bps"].integer(1, 2**63), now := monotonic())
                switch.ports.by_number[number].wake_when_free(now)
        except InputError as error:
            return {"error": str(error)}
        if operation == "stop":
            self._stop(switch)
        elif operation == "start" and not self._devices[switch.name].is_running:
            switch.ports.booted_at = monotonic()
            self._server.call(self._devices[switch.name].start)
        return {"ok": True}

    def _stats(self) -> dict[str, object]:
        outlets = [outlet for switch in self._switches.values() for outlet in switch.outlets.values()]
        return {
            "received": self._forwarder.received,
            "sent": sum(outlet.sent for outlet in outlets),
            "receive_drops": self._ring.drops() + self._forwarder.too_long,
            "send_drops": sum(outlet.failed + outlet.overflows for outlet in outlets),
        }


def main(arguments: list[str]) -> int:
    try:
        if len(arguments) != 1:
            raise InputError("Usage: python -m mrclab.switch.daemon CONFIG.json")
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        daemon = Daemon(*read_config(Path(arguments[0])))
    except (MrclabError, OSError) as error:
        print(error, file=sys.stderr)
        return error.exit_status if isinstance(error, MrclabError) else 1
    sys.setswitchinterval(THREAD_SLICE_S)
    gc.freeze()  # a collection that walked the imported modules would stall every switch
    try:
        print("ready", flush=True)
        daemon.serve(sys.stdin.fileno())
    except (KeyboardInterrupt, BrokenPipeError):
        return 1
    finally:
        daemon.close()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
