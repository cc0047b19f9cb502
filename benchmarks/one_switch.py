"""One switch between two veth pairs, kept busy. switches.py runs this in namespaces of its own."""

import json
import os
import select
import subprocess
import sys
import time

from measure import cpu_s

from mrclab.compiler import build_program
from mrclab.controller.client import SwitchClient
from mrclab.controller.entries import Controller
from mrclab.controller.p4info import Pipeline
from mrclab.engines.mininet import linux
from mrclab.engines.mininet.switches import Bmv2, Device, Embedded
from mrclab.fabric.graph import load_fabric
from mrclab.hosts import wire

IN_FLIGHT = 32
SECONDS = 1
BARE_LOOP = """
import socket
into, out = (socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) for _ in range(2))
into.bind(("switch1", 3)); out.bind(("switch2", 0))
print(flush=True)
while True:
    out.send(into.recv(16384))
"""


def start(kind, fabric):
    """Its process."""
    if kind == "loop":
        process = subprocess.Popen([sys.executable, "-c", BARE_LOOP], stdout=subprocess.PIPE)
        process.stdout.readline()
        return process, None
    device = Device("p1l1", 1, {1: "switch1", 2: "switch2"})
    switches = (Bmv2 if kind == "bmv2" else Embedded)([device])
    client = SwitchClient(device.name, switches.await_server(device), 1, Pipeline(build_program()))
    client.boot(Controller(fabric, 1e-6).entries(device.name))
    return switches.processes[0].popen, client


def main(kind):
    linux.mount_sysfs()
    linux.set_sysctls({"ipv6/conf/default/disable_ipv6": 1})
    commands = ["link set lo up"]
    for port in (1, 2):
        commands.append(f"link add name switch{port} mtu 9000 type veth peer name tester{port} mtu 9000")
        commands += [f"link set switch{port} up", f"link set tester{port} up"]
    linux.run_batch("ip", commands)
    sender, receiver = linux.packet_socket("tester1"), linux.packet_socket("tester2")

    # The ports are so fast that the program never finds a backlog, and forwards every frame whole.
    fabric = load_fabric({"planes": 1, "link_rate": "100G"})
    source, target = (fabric.hosts[name].address.packed for name in ("h1", "h2"))
    route = wire.Route(1, source, target, fabric.path_address(fabric.paths("h1", "h2")[0], "h2"), 0)
    frame = route.frame(wire.DSCP_TRIMMABLE, wire.WRITE_MIDDLE, 0x101, 0, 1, bytes(20), bytes(4096))
    process, _client = start(kind, fabric)

    started_s, cpu_before_s, packets = time.monotonic(), cpu_s(process.pid), 0
    while time.monotonic() - started_s < SECONDS:
        if not select.select([receiver], [], [], 0.05)[0]:  # at the start, or if all were lost
            for _ in range(IN_FLIGHT):
                sender.send(frame)
            continue
        if len(receiver.recv(16384)) != len(frame):
            sys.exit("a frame came out cut")
        packets += 1
        sender.send(frame)
    print(json.dumps(packets / (cpu_s(process.pid) - cpu_before_s)), flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(0)  # this is process 1, so the switch ends with it
