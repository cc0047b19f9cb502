"""Small programs for the tests to launch. The first argument names one."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from mrclab import verbs

RANK = int(os.environ.get("RANK", 0))


def paired(size=1 << 16):
    device = verbs.open_device()
    memory, qp = bytearray(size), device.create_qp()
    region = device.register(memory)
    endpoint, remote = device.meet([qp.endpoint, region.remote])[1 - RANK]
    qp.connect(endpoint)
    qp.post_receive(2)
    device.meet()
    return device, qp, memory, region, remote


def echo(size="200000"):
    """Rank 1 watches its memory fill, without waiting for a completion."""
    device, qp, memory, _, remote = paired(size := int(size))
    data = bytes(n % 251 + 1 for n in range(size))
    if RANK == 0:
        qp.post_write(data, remote, immediate=7)
        assert [done.error for done in qp.wait(2)] == [None, None] and memory == data
        return
    seen = set()
    while memory != data:
        seen.add(memory.count(0))
        device.sleep("1ms") if device.is_virtual else time.sleep(0.001)
    print("stages", len(seen))
    assert qp.wait()[0].immediate == 7
    qp.post_write(memory, remote, immediate=8)
    assert any(done.kind == "write" and done.error is None for done in qp.wait(2))


def victim(fate):
    """Rank 0 meets its fate. Rank 1 says what it saw of that."""
    _, qp, _, region, remote = paired()
    if RANK == 1:
        print("saw:", [done.error for done in qp.wait(timeout=2)])
    elif fate == "crash":
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", os.environ["MRCLAB_OUTPUT"]])
        raise RuntimeError("out of luck")
    elif fate == "killed":
        qp.post_write(bytes(1 << 16), remote)
        os.kill(os.getpid(), signal.SIGKILL)
    elif fate == "hangs":
        time.sleep(60)
    elif fate == "wrong-key":
        qp.post_write(region, (remote[0], remote[1] ^ 1))
        print("saw:", qp.wait()[0].error)


def deregistered():
    device, qp, memory, region, remote = paired()
    if RANK == 1:
        region.deregister()
    device.meet()
    if RANK == 0:
        qp.post_write(b"late", remote)
        print(qp.wait()[0].error)
    device.meet()
    assert not any(memory)


def mistakes():
    device = verbs.open_device()
    qp, other = device.create_qp(), device.create_qp()
    other.connect(("h4", 1, 1))
    for call in (
        lambda: device.register(b"fixed"),
        lambda: device.register(memoryview(bytearray(8))[::2]),
        lambda: qp.post_write(b"a", (0, 0)),
        lambda: other.post_write(b"a", (0, 0), size=2),
        lambda: other.post_write(b"a", (0, 0), immediate=2**32),
        lambda: other.connect(("h2", 1, 1)),
        lambda: (qp.connect(("h9", 1, 1)), device.sleep(1)),
    ):
        try:
            call()
        except verbs.VerbsError as error:
            print(error)


def by_socket():
    """Rank 1 tries only once."""
    place = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    if RANK == 0:
        time.sleep(0.3)
        print(socket.create_server(place).accept()[0].recv(9).decode())
    else:
        socket.create_connection(place).send(os.environ["MRCLAB_HOST"].encode())


def typed():
    """With no ranks and no `meet`, the two ends swap their numbers through files."""
    device = verbs.open_device()
    qp, region, peer = (
        device.create_qp(),
        device.register(bytearray(8)),
        Path("h3" if device.host == "h1" else "h1"),
    )
    Path(f"{device.host}.new").write_text(json.dumps([qp.endpoint, region.remote]))
    Path(f"{device.host}.new").rename(device.host)
    while not peer.exists():
        time.sleep(0.01)
    endpoint, remote = json.loads(peer.read_text())
    qp.connect(endpoint)
    qp.post_write(b"greeting", remote)
    assert qp.wait()[0].error is None
    while region.view != b"greeting":
        time.sleep(0.01)


def steps():
    device, qp, _, _, remote = paired()
    for step in range(3):
        qp.post_write(bytes(100), remote)
        while not qp.poll():
            pass
        device.record("loss", 1 / step if step else float("nan"))
        device.end_step()
    device.meet()


globals()[sys.argv[1]](*sys.argv[2:])
