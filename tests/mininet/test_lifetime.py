"""However a lab ends, it says why and leaves nothing."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mrclab.errors import InputError, MrclabError
from mrclab.hosts.agent import Agent

pytestmark = pytest.mark.mininet

SUPERVISOR = [sys.executable, str(Path(__file__).with_name("supervisor.py"))]

BROKEN_POLICY = """
from mrclab.hosts.policies import PathPolicy

class Broken(PathPolicy):
    def choose(self, evs, now):
        return evs[0]

    def feedback(self, ev, feedback, now):
        raise ValueError("a student's mistake")
"""


def alive(pids):
    def running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    return [pid for pid in pids if running(pid)]


def test_two_labs_run_at_once_and_close_leaves_nothing(boot, switch):
    with boot(switch=switch) as first, boot(switch=switch) as second:
        pids = first.pids() | second.pids()
        for finish in [lab.start_write("h1", "h2", 128 * 1024) for lab in (first, second)]:
            finish()
    assert not alive(pids)
    first.close()
    with pytest.raises(MrclabError, match="not running"):
        first.call("h1", Agent.counters)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_signalled_supervisor_leaves_nothing(boot, family, switch, blow, tmp_path):
    interfaces = socket.if_nameindex()
    proxy = "http://127.0.0.1:0"
    path = os.pathsep.join(folder for folder in os.get_exec_path() if "sbin" not in folder)
    environment = os.environ | {
        "TMPDIR": str(tmp_path),
        "PATH": path,
        "http_proxy": proxy,
        "grpc_proxy": proxy,
    }
    with subprocess.Popen(
        [*SUPERVISOR, switch],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as supervisor:
        supervisor.stdin.write(b"h1 sleep 60 &\n")
        assert b"<done>\n" in supervisor.stdout
        pids = family(supervisor.pid)
        os.killpg(supervisor.pid, blow)
        deadline_s = time.monotonic() + 20
        while alive(pids) and time.monotonic() < deadline_s:
            time.sleep(0.05)
        assert not alive(pids)
    assert socket.if_nameindex() == interfaces
    assert not list(tmp_path.iterdir())


def test_a_killed_switch_is_named(boot, switch):
    with boot(switch=switch) as lab:
        pid = min(pid for pid, line in lab.pids().items() if "switch.daemon" in line or "--no-p4" in line)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(MrclabError, match=r"(embedded switch|BMv2 of \w+) was killed by SIGKILL"):
            lab.pause(30)


def test_a_killed_agent_is_named(boot):
    with boot() as lab:
        last_forked = [pid for pid, line in lab.pids().items() if "mininet.init" in line][-1]
        os.kill(last_forked, signal.SIGKILL)
        with pytest.raises(MrclabError, match="the agent of h2 was killed by SIGKILL"):
            lab.call("h2", Agent.counters)
        with pytest.raises(MrclabError, match="the agent of h2"):
            lab.pause(30)


def test_a_plugin_that_raises_is_quoted(boot, tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN_POLICY)
    cause = r"the agent of h1 stopped: .*mine.py:9: ValueError: a student's mistake"
    with boot(policy=f"{tmp_path}/mine.py:Broken") as lab, pytest.raises(MrclabError, match=cause):
        lab.start_write("h1", "h2", 64 * 1024)()


def test_a_failed_start_leaves_nothing(boot, family):
    before = family(os.getpid()).keys()
    with pytest.raises(InputError, match="no-such-transport"), boot(name="no-such-transport"):
        pass
    assert family(os.getpid()).keys() <= before


def test_a_switch_that_will_not_start_gives_its_reason(boot, tmp_path, monkeypatch):
    fake = tmp_path / "simple_switch_grpc"
    fake.write_text("#!/bin/sh\necho 'cannot open libpi.so' >&2\nexit 127\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with (
        pytest.raises(MrclabError, match=r"(?s)BMv2 of p1l1 exited with status 127.*libpi"),
        boot(switch="bmv2"),
    ):
        pass


def test_a_rate_that_no_machine_carries_is_invalid(boot):
    with boot({"link_rate": "1Gbps"}) as lab:
        lab.start_write("h1", "h3", 64 << 20)
        lab.eventually(lambda: not lab.fidelity().valid)
        assert "Try link_rate: " in lab.fidelity().problem
