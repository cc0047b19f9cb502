"""The daemon on veths. Each scenario runs in a network namespace of its own, which ends with it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from p4.v1 import p4runtime_pb2 as p4rt
from switch.controllers import CPU_PORT, code_of, connected, route, row, write_program

ADDRESS = "127.0.0.1:9559"
DAEMON = [sys.executable, "-m", "mrclab.switch.daemon"]
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the daemon needs Linux")


def frame(to, size=4222):
    return (bytes([0, to]) + bytes(10) + b"\x88\xb5" + bytes(range(256)) * 17)[:size]


class Lab:
    """h1 - s1 - s2 - h2, and h3 on s1. A frame's second byte names the host that it is for."""

    def __init__(self, folder, daemon):
        self.daemon = daemon
        self.program = write_program(folder)
        self.hosts = {}
        for number in 1, 2, 3:
            self.hosts[number] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self.hosts[number].bind((f"h{number}", 3))

    def ask(self, **command):
        print(json.dumps(command), file=self.daemon.stdin, flush=True)
        return json.loads(self.daemon.stdout.readline())

    def stats_after(self, received):
        while (stats := self.ask(op="stats"))["received"] + stats["receive_drops"] < received:
            time.sleep(0.01)
        return stats

    def configure(self, device_id):
        ports = {1: {1: 1, 2: 2, 3: 3, 9: CPU_PORT}, 2: {1: 1, 2: 2}}[device_id]
        with connected(ADDRESS, device_id) as client:
            client.set_fwd_pipe_config(*self.program)
            client.change("INSERT", *(route(bytes([host]), port) for host, port in ports.items()))

    def carried(self, sent, timeout_s=5):
        self.hosts[1].send(sent)
        self.hosts[sent[1]].settimeout(timeout_s)
        try:
            return self.hosts[sent[1]].recv(9000)
        except TimeoutError:
            return None


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


@contextmanager
def lab_in(folder):
    shell("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true; ip link set lo up")
    for a, b in ("h1", "s1-1"), ("s1-2", "s2-1"), ("s2-2", "h2"), ("h3", "s1-3"):
        shell(f"ip link add {a} mtu 4400 up type veth peer name {b} mtu 4400; ip link set {b} up")
    switches = [
        {
            "name": "s1",
            "device_id": 1,
            "ports": {"1": "s1-1", "2": "s1-2", "3": "s1-3"},
            "cpu_port": CPU_PORT,
        },
        {"name": "s2", "device_id": 2, "ports": {"1": "s2-1", "2": "s2-2"}},
    ]
    (folder / "daemon.json").write_text(json.dumps({"grpc": ADDRESS, "switches": switches}))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*DAEMON, folder / "daemon.json"], **pipes) as daemon:
        assert daemon.stdout.readline() == "ready\n"
        yield Lab(folder, daemon)
    assert daemon.returncode == 0


def forwarding(lab):
    assert lab.carried(frame(2), timeout_s=0.1) is None
    lab.configure(1)
    lab.configure(2)
    for size in 14, 60, 4414:
        sent = frame(2, size).ljust(size, b"\0")
        assert lab.carried(sent) == sent
    assert lab.stats_after(7) == {"received": 7, "sent": 6, "receive_drops": 0, "send_drops": 0}
    for _ in range(1500):  # once round the ring, and more
        assert lab.carried(frame(3)) == frame(3)
    with connected(ADDRESS, 1) as client:
        tagged = frame(9)[:12] + b"\x81\x00\x20\x07" + frame(9, 60)[12:]
        lab.hosts[1].send(tagged)
        assert client.get_stream_packet("packet", timeout=5).packet.payload == tagged[2:]
        packet = {"payload": frame(3)[2:], "metadata": [{"metadata_id": 1, "value": b"\3"}]}
        client.stream_out_q.put(p4rt.StreamMessageRequest(packet=packet))
        assert lab.hosts[3].recv(9000) == frame(3)


def rebooting(lab):
    lab.configure(1)
    lab.configure(2)
    with connected(ADDRESS, 2) as client:
        assert lab.ask(op="stop", switch="s2") == {"ok": True}
        assert client.get_stream_packet("arbitration", timeout=5) is None
        assert code_of(client.get, row()) == "UNAVAILABLE"
        assert lab.carried(frame(2), timeout_s=0.1) is None
        assert lab.carried(frame(3)) == frame(3)
        assert lab.ask(op="start", switch="s2") == {"ok": True}
        assert code_of(client.get, row()) == "FAILED_PRECONDITION"
    lab.configure(2)
    assert lab.carried(frame(2)) == frame(2)
    assert "Did you mean 's2'" in lab.ask(op="stop", switch="s22")["error"]
    assert "Did you mean 'stats'" in lab.ask(op="stat")["error"]
    lab.hosts[2].send(b"\xde\xad" + frame(1)[2:])  # fails an assertion in s2
    assert lab.carried(frame(2), timeout_s=0.1) is None
    assert lab.carried(frame(3)) == frame(3)


def trouble_on_one_port(lab):
    lab.configure(1)
    lab.configure(2)
    shell("ip link set s1-2 down")
    assert lab.carried(frame(2), timeout_s=0.1) is None
    assert lab.stats_after(1)["send_drops"] == 1
    shell("ip link set s1-2 up")
    assert any(lab.carried(frame(2), timeout_s=0.2) for _ in range(20))
    shell("tc qdisc add dev s1-2 root handle 1: htb default 1")
    shell("tc class add dev s1-2 parent 1: classid 1:1 htb rate 8kbit quantum 5000")
    shell("tc qdisc add dev s1-2 parent 1:1 pfifo limit 20")
    for _ in range(200):
        lab.hosts[1].send(frame(2))
    assert lab.carried(frame(3)) == frame(3)
    assert lab.ask(op="stats")["send_drops"] > 170


def overload(lab):
    lab.daemon.send_signal(signal.SIGSTOP)
    for _ in range(3000):
        lab.hosts[1].send(frame(2))
    lab.daemon.send_signal(signal.SIGCONT)
    stats = lab.stats_after(3000)
    assert stats["received"] >= 1000
    assert stats["received"] + stats["receive_drops"] == 3000 > stats["received"]


SCENARIOS = {
    scenario.__name__: scenario for scenario in (forwarding, rebooting, trouble_on_one_port, overload)
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_daemon(scenario, tmp_path):
    if not all(shutil.which(program, path=PATH) for program in ("unshare", "ip", "tc")):
        pytest.skip("needs unshare, ip and tc")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    environment = {"PATH": PATH, "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run(
        [*UNSHARE, sys.executable, __file__, scenario, tmp_path], env=environment, check=True, timeout=60
    )


@pytest.mark.parametrize(
    ("ports", "status", "message"),
    [
        ({"one": "a"}, 2, "'one' is not a port"),
        ({"1": "a", "2": "a"}, 2, "used twice"),
        ({"1": "not-there"}, 1, "no network interface called 'not-there'"),
    ],
)
def test_a_bad_configuration(ports, status, message, tmp_path):
    config = {"grpc": "127.0.0.1:0", "switches": [{"name": "s1", "device_id": 1, "ports": ports}]}
    (tmp_path / "daemon.json").write_text(json.dumps(config))
    done = subprocess.run([*DAEMON, tmp_path / "daemon.json"], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


if __name__ == "__main__":
    with lab_in(Path(sys.argv[2])) as running:
        SCENARIOS[sys.argv[1]](running)
