import socket
import subprocess
import time

import pytest
from switch import controllers as c

from mrclab.switch.p4runtime import Device, Server


@pytest.fixture
def server():
    with Server("127.0.0.1:0", [Device(number) for number in range(1, 41)]) as running:
        running.address = f"127.0.0.1:{running.port}"
        yield running


@pytest.fixture(scope="module")
def bmv2_address(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["simple_switch_grpc", "--no-p4", "--device-id", "1", "--notifications-addr", "ipc://notes"]
    command += ["--", "--grpc-server-addr", f"127.0.0.1:{port}", "--cpu-port", str(c.CPU_PORT)]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("bmv2"), stdout=subprocess.DEVNULL) as process:
        for _ in range(500):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        yield f"127.0.0.1:{port}"
        process.kill()


@pytest.fixture(params=["embedded", pytest.param("bmv2", marks=pytest.mark.bmv2)])
def address(request):
    if request.param == "bmv2":
        return request.getfixturevalue("bmv2_address")
    server = request.getfixturevalue("server")
    device = server.devices[1]

    def pass_through(frame):
        for port, _, sent in device.process(frame, c.CPU_PORT, device.ticks()):
            if port == c.CPU_PORT:
                device.packet_in(sent)

    device.on_packet_out = pass_through
    return server.address


@pytest.fixture
def client(address, program):
    with c.connected(address) as controller:
        controller.set_fwd_pipe_config(*program)
        yield controller


@pytest.fixture
def embedded(request):
    """Whether `address` is the embedded switch's, which follows the specification where BMv2 does not."""
    return request.node.callspec.params["address"] == "embedded"
