"""Serves many switches on Linux interfaces, from one process: `python -m mrclab.switch.daemon CONFIG.json`.

    {"grpc": "127.0.0.1:9559",
     "switches": [{"name": "p1l1", "device_id": 1, "ports": {"1": "p1l1-eth1"}, "cpu_port": 255}]}

`cpu_port` is optional. The daemon prints `ready`, then answers each line of JSON on its input with one on
its output, and exits at the end of its input:

    {"op": "stats"}                     {"received": 0, "sent": 0, "receive_drops": 0, "send_drops": 0}
    {"op": "stop", "switch": "p1l1"}    {"ok": true}; it loses all state, and forwards nothing
    {"op": "start", "switch": "p1l1"}   {"ok": true}; it is back as freshly booted
    anything else                       {"error": "..."}
"""

import gc
import json
import os
import resource
import select
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic_ns

from mrclab.errors import InputError, MrclabError, suggest
from mrclab.switch.document import Node
from mrclab.switch.p4runtime import Device, Server
from mrclab.switch.schema import DROP_PORT
from mrclab.switch.sockets import SLOT_HEADER, TP_STATUS_VLAN_VALID, Port, Ring, close_all

# How many frames are forwarded before commands get a turn.
BURST = 256
# How long the gRPC thread may keep frames waiting. Python's default is 5 ms, for each frame sent.
THREAD_SLICE_S = 50e-6

_OPERATIONS = ("stats", "stop", "start")
_STATUS_BYTE = 0 if sys.byteorder == "little" else 3


@dataclass(frozen=True)
class SwitchConfig:
    name: str
    device_id: int
    interfaces: dict[int, str]  # by port
    cpu_port: int | None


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
        switches.append(SwitchConfig(name, node["device_id"].integer(), interfaces, cpu_port))
    names = [name for switch in switches for name in switch.interfaces.values()]
    if len(set(names)) < len(names) or len({switch.device_id for switch in switches}) < len(switches):
        raise root["switches"].malformed("an interface or a device id is used twice")
    return root["grpc"].text(), switches


@dataclass(slots=True)
class _Switch:
    name: str
    device: Device
    booted_ns: int
    senders: dict[int, Callable[[bytes], object]] = field(default_factory=dict)  # by port


class Daemon:
    def __init__(self, address: str, configs: list[SwitchConfig]) -> None:
        self.received = self.sent = self.send_drops = self.too_long = 0
        self._switches = {c.name: _Switch(c.name, Device(c.device_id), monotonic_ns()) for c in configs}
        self._arrivals: dict[int, tuple[_Switch, int]] = {}  # by interface index
        self._ports: list[Port] = []
        for config in configs:
            switch = self._switches[config.name]
            for number, interface in config.interfaces.items():
                port = Port(interface)
                self._ports.append(port)
                self._arrivals[port.index] = switch, number
                switch.senders[number] = port.socket.send
        self._ring = Ring(self._ports)
        self._slot = 0
        self._from_controllers: deque[tuple[_Switch, int, bytes]] = deque()
        self._doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        self._server = Server(address, [switch.device for switch in self._switches.values()])
        for config in configs:
            if config.cpu_port is not None:
                switch = self._switches[config.name]
                switch.senders[config.cpu_port] = partial(self._server.call_soon, switch.device.packet_in)
                switch.device.on_packet_out = partial(self._packet_out, switch, config.cpu_port)

    def close(self) -> None:
        self._server.close()
        close_all(port.socket for port in self._ports)

    def serve(self, commands: int) -> None:
        """Forwards until the file descriptor `commands` reaches its end."""
        # Three descriptors serve any number of ports, and unlike epoll, poll accepts a plain file.
        poller = select.poll()
        frames = self._ring.socket.fileno()
        for descriptor in frames, self._doorbell, commands:
            poller.register(descriptor, select.POLLIN)
        unfinished = b""
        while True:
            for descriptor, _ in poller.poll():
                if descriptor == frames:
                    self._forward()
                elif descriptor == self._doorbell:
                    self._forward_from_controllers()
                else:
                    data = os.read(commands, 65536)
                    *lines, unfinished = (unfinished + (data or b"\n")).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        print(json.dumps(self._answer(line)), flush=True)
                    if not data:
                        return

    def _forward(self) -> None:
        ring, arrivals, slot = self._ring, self._arrivals, self._slot
        memory, read_header = ring.memory, SLOT_HEADER.unpack_from
        for _ in range(BURST):
            # The kernel writes the status last, so nothing else is read until that is set.
            if not memory[slot + _STATUS_BYTE] & 1:
                break
            status, length, kept, offset, interface = read_header(memory, slot)
            frame = memory[slot + offset : slot + offset + kept]
            if status & TP_STATUS_VLAN_VALID:
                frame = ring.with_vlan_tag(slot, frame)
            memory[slot : slot + 4] = b"\0\0\0\0"
            slot = (slot + ring.slot_size) % ring.size
            if kept < length:
                self.too_long += 1
            elif arrival := arrivals.get(interface):
                self._pass_through(*arrival, frame)
        self._slot = slot

    def _pass_through(self, switch: _Switch, port: int, frame: bytes) -> None:
        self.received += 1
        try:
            outputs = switch.device.process(frame, port, (monotonic_ns() - switch.booted_ns) // 1000)
        except MrclabError as error:
            # A failed assertion ends a BMv2 process. Here it must not take the other switches with it.
            print(f"{switch.name} has stopped: {error}", file=sys.stderr)
            self._server.call(switch.device.stop)
            return
        for out_port, _, output in outputs:
            if send := switch.senders.get(out_port):
                try:
                    send(output)
                except OSError:
                    self.send_drops += 1
                else:
                    self.sent += 1

    def _packet_out(self, switch: _Switch, cpu_port: int, frame: bytes) -> None:
        """Called in the server's thread. Packets are processed only in ours, so registers need no lock."""
        self._from_controllers.append((switch, cpu_port, frame))
        os.eventfd_write(self._doorbell, 1)

    def _forward_from_controllers(self) -> None:
        for _ in range(os.eventfd_read(self._doorbell)):
            self._pass_through(*self._from_controllers.popleft())

    def _answer(self, line: bytes) -> dict[str, object]:
        try:
            command = Node.parse(line, "command")
            operation = command["op"].text()
            if operation == "stats":
                return {
                    "received": self.received,
                    "sent": self.sent,
                    "receive_drops": self._ring.drops() + self.too_long,
                    "send_drops": self.send_drops,
                }
            if operation not in _OPERATIONS:
                raise command.malformed(f"there is no op '{operation}'. {suggest(operation, _OPERATIONS)}")
            switch = command["switch"].one_of(self._switches, "switch")
        except InputError as error:
            return {"error": str(error)}
        if operation == "stop":
            self._server.call(switch.device.stop)
        elif not switch.device.is_running:
            switch.booted_ns = monotonic_ns()
            self._server.call(switch.device.start)
        return {"ok": True}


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
