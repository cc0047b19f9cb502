"""The half of the harness that runs inside new namespaces: pickled cases in, pickled results out."""

import os
import pickle
import select
import sys
import time

from mrclab.controller.client import SwitchClient
from mrclab.controller.p4info import Pipeline
from mrclab.engines.mininet import linux
from mrclab.engines.mininet.switches import Bmv2, Device

PATIENCE_S = 10
STRAGGLER_S = 0.02


def tally(counters):
    """How many frames were forwarded, and how many dropped."""
    packets = {name: sum(count.packets for count in cells.values()) for name, cells in counters.items()}
    return packets.get("forwarded", 0), sum(n for name, n in packets.items() if name.startswith("dropped"))


def exchange(client, testers, in_port, frame):
    """The program counts every frame, so the counters say when it is done and what to wait for."""
    before = after = tally(client.counters(testers))
    testers[in_port].send(frame)
    deadline = time.monotonic() + PATIENCE_S
    while after == before and time.monotonic() < deadline:
        after = tally(client.counters(testers))
    ports = {tester: port for port, tester in testers.items()}
    outputs = []
    wait_s = PATIENCE_S if after[0] > before[0] else STRAGGLER_S
    while ready := select.select(ports, [], [], wait_s)[0]:
        outputs += [(ports[tester], tester.recv(16384)) for tester in ready]
        wait_s = 0
    return outputs


def main():
    program, ports, in_port, cases = pickle.load(sys.stdin.buffer)
    linux.mount_sysfs()
    linux.set_sysctls({"ipv6/conf/default/disable_ipv6": 1})
    commands = ["link set lo up"]
    for port in ports:
        commands.append(f"link add name switch{port} mtu 9000 type veth peer name tester{port} mtu 9000")
        commands += [f"link set switch{port} up", f"link set tester{port} up"]
    linux.run_batch("ip", commands)
    testers = {port: linux.packet_socket(f"tester{port}") for port in ports}

    device = Device("bmv2", 1, {port: f"switch{port}" for port in ports})
    switches = Bmv2([device])
    client = SwitchClient(device.name, switches.await_server(device), device.device_id, Pipeline(program))
    results = []
    for entries, frames in cases:
        client.boot(entries)  # which also clears the counters and registers
        outputs = [exchange(client, testers, in_port, frame) for frame in frames]
        results.append((outputs, client.counters(ports)))
    sys.stdout.buffer.write(pickle.dumps(results))
    sys.stdout.flush()


if __name__ == "__main__":
    try:
        main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)  # the client's thread would keep this process, and so BMv2, alive
    os._exit(0)
