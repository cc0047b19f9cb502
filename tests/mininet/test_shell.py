import os
import re
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from mrclab.errors import InputError

pytestmark = pytest.mark.mininet

SUPERVISOR = [sys.executable, str(Path(__file__).with_name("supervisor.py"))]


@pytest.fixture(scope="module")
def lab(boot):
    with boot() as rig:
        yield rig


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("nodes", "h1 h2 p1l1"),
        ("net", "h1 h1-eth1:p1l1-eth1 h1-eth2:p2l1-eth1"),
        ("links", r"h1-eth1<->p1l1-eth1 \(OK OK\)"),
        ("ports", "p1s1 p1s1-eth1:1 p1s1-eth2:2"),
        ("intfs", "h2: h2-eth1,h2-eth2"),
        ("dump", "h2: h2-eth1:fd00:0:2::2"),
        ("pingpairfull", "h1->h2: 1/1"),
        ("h1 echo h2 100%", "^fd00:0:2::2 100%\n$"),
        ("p1l1 ls /sys/class/net", "p2s2-eth2"),
        ("h1 exit", "stays"),
        ("sh echo $((6 * 7))", "42"),
        ("py h1.IP()", "fd00:0:1::1"),
        ("px print(len(net.switches))", "8"),
        ("time nodes", "Elapsed"),
        ("py net.configLinkStatus('p1l1', 'p1s1', 'down')", "would freeze"),
    ],
)
def test_mininets_commands(lab, capfd, line, output):
    lab.shell(line)
    assert re.search(output, capfd.readouterr().out)


@pytest.mark.parametrize("line", ["switch p1l1 stop", "time link h1 p1l1 down", "h1 echo 'a", "py exit()"])
def test_what_would_harm_or_hang_is_refused(lab, capfd, line):
    with pytest.raises(InputError):
        lab.shell(line)
    lab.shell("h1 echo still here")
    assert "still here" in capfd.readouterr().out


def test_timers_run_during_a_command(lab, tmp_path):
    lab.call_at(lab.now() + 0.1, (tmp_path / "go").touch)
    lab.shell(f"sh timeout 20 sh -c 'until [ -e {tmp_path}/go ]; do sleep 0.02; done; touch {tmp_path}/seen'")
    assert (tmp_path / "seen").exists()


def test_commands_leave_a_pipe_alone(boot):
    script = "sh cat\nh1 sleep 0.2\nh1 echo last\n"
    done = subprocess.run([*SUPERVISOR, "embedded"], input=script, capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["<ready>", "<done>", "<done>", "last", "<done>"]


def test_on_a_terminal(boot, switch, tmp_path):
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "TERM": "dumb"}
    with pexpect.spawn(SUPERVISOR[0], [SUPERVISOR[1], switch], env=environment, encoding="utf-8") as user:
        user.expect("<ready>")
        for line, sign in [
            ("h1 ping h2", "bytes from"),
            # From one process, since sh can miss an interrupt that falls between two.
            ("sh python -uc 'import time; print(6 * 7); time.sleep(60)'", "42"),
            ("py print(6 * 7) or h1.cmd('sleep 60')", "42"),
        ]:
            user.sendline(line)
            user.expect(sign)
            user.sendintr()
            if user.expect(["<done>", pexpect.TIMEOUT], timeout=10):  # it came before the command had begun
                user.sendintr()
                user.expect("<done>")

        user.sendline("h1 echo $((6 * 7)); read word; echo got-$word")
        user.expect("42")
        user.sendline("this")
        user.expect("got-this")
        user.expect("<done>")

        user.sendline("p4 p1l1")
        user.expect("P4Runtime sh >>>")
        user.sendline("e = table_entry['my_sid'](action='shift'); e.match['sid'] = '1'; e.insert(); exit()")
        user.expect("<1 writes>")
        user.sendline("pingall")
        user.expect("2/2 received")
        user.expect("<done>")
        user.sendeof()
        user.expect(pexpect.EOF)
