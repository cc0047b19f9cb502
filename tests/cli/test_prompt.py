"""Every command of the prompt, typed into the real `mrclab topo` on each engine.

One lab serves each list of lines, and each test reads what its own line printed.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import termios
from importlib.util import find_spec
from pathlib import Path

import pexpect
import pytest
from commandline import mrclab
from scapy.layers.inet6 import UDP
from scapy.utils import rdpcap

from mrclab import Lab, Result
from mrclab.cli import views
from mrclab.cli.prompt import ALIASES, Prompt
from mrclab.engines.mininet.commands import SHELL_COMMANDS

DOCS = Path(__file__).parents[2] / "docs"
TOPO = [sys.executable, "-m", "mrclab", "topo", "--no-page"]
ON_MININET = pytest.param("mininet", marks=pytest.mark.mininet)
FILES = {
    "My Steps.txt": "# a comment\n\nfail p4s1\nrepair p4s1\n",
    "wrong.txt": "flows\nfail p9s9\nfail p4s2\n",
    "itself.txt": "source itself.txt\n",
    "last.txt": "exit\nfail p4s2\n",
}

# Each line, in order, with a pattern for what it prints. Only a pattern that starts with `error` may have one.
ON_BOTH = {
    "help": r"(?s)write FROM TO.*source FILE.*exit",
    "?": "write FROM TO",
    "help fail": r"\Afail A B.*\ncut a link.*\Z",
    "? quit": r"\Aexit\n",
    "write --help": r"\Awrite FROM TO",
    "help wirte": "error: .*Did you mean 'write'",
    "wirte h1 h2": "error: .*Did you mean 'write'",
    "write h1": "error: usage: write FROM TO",
    "write h1 -> h3 16 KiB": r"\[write\] h1 -> h3: 16 KiB .*verified",
    "mininet> WRITE H1->H2 4KiB  # pasted": r"\[write2\] h1 -> h2: 4 KiB .*verified",
    "incast h1 8KiB": r"\[incast/h4-h1\] .*verified",
    "permutation 8KiB": r"\[permutation/h1-h\d\] .*verified",
    "launch h1,h2 echo rank $RANK": "(?s)h2: rank 1.*ran on 2 hosts",
    "allreduce 8KiB 2": "2 steps .*verified",
    "write h2-h4 8KiB &": r"\[write3\] started",
    "wait": r"\A(\[write3\] .*verified.*)?\Z",  # in real time it may have ended already
    "flows": "write3 h2 h4 8 KiB verified",
    "paths h1 > h3": "(?s)at the end of .*0 p1l1 p1s1 p1l2 fcbb:bb00:1001:1801:1002:3:: good",
    "paths incast/h4-h1": "h4 -> h1, as h4 saw them at the end of incast/h4-h1",
    "incast h2 60s &": r"\[incast2\] started",
    "stop h1->h2": r"\A\[incast2/h1-h2\] .*stopped\Z",
    "stop [incast2/h3-h2]": r"\A\[incast2/h3-h2\] .*stopped\Z",
    "stop": r"\A\[incast2/h4-h2\] .*stopped\Z",
    "stop write": "error: no flow called 'write' is running",
    "sleep 1ms": r"\A\Z",
    "sleep 1ms &": "warning: & does nothing here",
    "advance 1ms": "The time is",
    "time write h1 h4 4KiB": r"verified.*\n.*Elapsed time",
    "capture p1l1-p1s1 My-Link.pcap": "Capturing p1l1-p1s1 into My-Link.pcap",
    "capture h1 -> p1l1": "Capturing h1-p1l1 into h1-p1l1.pcap",
    "capture h1 p1l1 no/such.pcap": "error: .*no/such.pcap",
    "trace h1->h3 0": "(?s)p1l1 -> p1s1 63 .*h3 received it",
    "captures": r"p1l1-p1s1 [1-9]\d* running My-Link.pcap",
    "capture stop p1s1-p1l1": r"\ASaved [1-9]\d* frames in My-Link.pcap.*\Z",
    "capture stop": "in h1-p1l1.pcap",
    "decode fcbb:bb00:1001:1801:1002:3::": "is the path p1l1 > p1s1 > p1l2 > h3",
    "endpoint h2": "error: h2 has an agent.*--agentless h2",
    "connect h1 h2 9 0": "error: h2 has an agent",
    "arrived h1 h2": "error: h1 is not connected to h2",
    "put h1 h2 0 0": "error: h1 is not connected to h2",
    "tables p1s1": "my_sid fcbb:bb00:1801::/48 shift",
    "entry add p1s1 usid_route sid=fcbb:bb00:99::/48 forward port=2": "Added the entry in usid_route of p1s1",
    "entry delete p1s1 usid_route sid=0xfcbbbb000099": "Deleted the entry",
    "entry drop p1s1 usid_route": "error: usage: entry add",
    "registers p1s1 drained_at 600": "error: drained_at has no index 600",
    "log": "error: this P4 program never calls log_msg",
    "packetout p1s1 port=1 00": "error: the program's packet_out has no field 'port'",
    "messages": "No digest, idle entry or packet",
    "counters p1l1-p1s1": r"(?s)p1l1 3 \(p1s1\) [1-9].*p1s1 1 \(p1l1\) [1-9]",
    "links p1l1-p1s1": r"\np1l1-p1s1 p1l1-eth3<->p1s1-eth1 10 Mb/s up\Z",
    "fail p1l1-p1s1": r"\[down\] p1l1-p1s1: down until",
    "health 0": "Link p1l1-p1s1 has failed",
    "fail p2l1>p2s1": r"\[down2\] p2l1>p2s1: down",
    "fail p2s1 -> p2l1": r"\[down3\] p2s1>p2l1: down",
    "fail plane 3": r"\[down4\] plane 3: down",
    "flap p1l1-eth4 every 1s": r"\[flap\] p1l1-p1s2: flap",
    "loss p1l2-eth3<->p1s1-eth2 5 %": r"\[loss\] p1l2-p1s1: loss",
    "slow p1l2-p1s2 2 Mb/s for 100s": r"\[slow\] p1l2-p1s2: slow for 100 s",
    "deny p4l1 > p4s1 > p4l2": r"\[deny\] p4l1-p4s1-p4l2: deny",
    "reboot p4s2 for 100s": r"\[reboot\] p4s2: reboot",
    "links": (
        r"(?s)h1-p1l1 [^\n]* up\n.*\[down\] down\n.*\[flap\] flapping\n.*\[loss\] loses 5%\n.*slowed to 2 Mb/s\n"
        r".*\[down2\] p2l1>p2s1 down; \[down3\] p2s1>p2l1 down\n.*plane 3 down\n.*denied\n.*p4s2 rebooting"
    ),
    "faults": "down2 down p2l1>p2s1 active",
    "repair p2s1>p2l1": r"\A\[down3\] p2s1>p2l1: repaired.\Z",
    "repair p1s1-p1l1": r"\A\[down\] p1l1-p1s1: repaired.\Z",
    "repair plane 3": r"\A\[down4\] plane 3: repaired.\Z",
    "repair p4l1-p4s1-p4l2": r"\A\[deny\] .*repaired.\Z",
    "repair [slow]": r"\A\[slow\] .*repaired.\Z",
    "loss all uplinks 1%": r"\[loss2\] all uplinks",
    "repair all uplinks": r"\A\[loss2\] .*repaired.\Z",
    "storm": r"\[storm\] all uplinks",
    "repair": r"(?s)\[down2\].*\[flap\].*\[loss\].*\[reboot\].*\[storm\]",
    "link h1-p1l1 down": "h1-p1l1: down",
    "link h1 p1l1 up": "h1-p1l1: repaired",
    "switch p1s1 stop": "p1s1: down",
    "switch p1s1 start": "p1s1: repaired",
    "links p1s1": r"─\n.* up\n.* up\Z",
    "fail p1l1-p9s1": "error: there is no node 'p9s1'",
    "fail p1l1-eth9": "error: there is no interface 'p1l1-eth9'",
    "source My Steps.txt": r"(?s)p4s1: down.*p4s1: repaired",
    "source wrong.txt": r"error: wrong.txt:2: there is no switch 'p9s9'.*\Z",
    "source itself.txt": "error: itself.txt:1: .*Does it source itself",
    "source missing.txt": "error: missing.txt: cannot read it",
    "source .": "error: .*cannot read it",
    "write h3 h1 4KiB": "verified",
}
ON_MININET_ONLY = {
    "help pingall": "ping between all hosts",
    "nodes": "h1 h2 h3 h4 p1l1",
    "net": "h1 h1-eth1:p1l1-eth1",
    "ports": "p1s1 p1s1-eth1:1",
    "intfs": "h2: h2-eth1,h2-eth2",
    "dump": "h2: h2-eth1:fd00:0:1::2",
    "pingall  # a comment": "12/12 received",
    "pingall soon": "error: usage: pingall",
    "pingallfull": "h4->h3: 1/1",
    "pingpair": "2/2 received",
    "pingpairfull": "h1->h2: 1/1",
    "iperf h1->h3": r"(?s)between h1 and h3.*bits/sec .*receiver",
    "iperf h1 h9": "error: there is no node 'h9'",
    "iperfudp 1Mbps h1 h3": r"(?s)UDP.*bits/sec .*receiver",
    "iperfudp fast h1 h3": "error: usage: iperfudp",
    "sh echo $((6 * 7))": r"\A42\Z",
    "sh python -c 'import sys; print(sys.prefix)'": re.escape(sys.prefix),
    "py len(net.hosts) - 4": r"\A0\Z",
    "py 1 / 0": "ZeroDivisionError",
    "py net.(": "SyntaxError",
    "py exit()": "error: leave the lab with",
    "px import math": r"\A\Z",
    "px print([math.isqrt(len(net.hosts)) for _ in 'a'])": r"\[2\]",
    "px raise KeyboardInterrupt": r"\A\Z",
    "noecho h1 echo quiet": r"\Aquiet\Z",
    "time h1 ping -c 1 h3": "(?s)1 received.*Elapsed time",
    "xterm h1": "error: xterm",  # there is none, or no display for it
    "gterm h1": "error: .*Use `xterm NODE`",
    "x h1": "error: `x` is left out",
    "dpctl dump-flows": "error: .*Use `tables SWITCH`",
    "p4rt p1s1": "P4Runtime sh",
    "ping h1 h3": "error: .*`h1 ping ...`",
    "h1": "error: say what h1 should run",
    "h1 python -c 'import scapy, sys; print(sys.prefix)'": re.escape(sys.prefix),
    "h1 env python3 -c 'import scapy, sys; print(sys.prefix)'": re.escape(sys.prefix),
    "h1 cat": r"\A\Z",
    r"h1 printf 'a\x7f\x01\xff'; sleep 0.1; echo z": r"\Aa.*z\Z",
    'h1 echo "hi!there" h3': r"\Ahi!there fd00:0:2::3\Z",
    "h1 echo 'unclosed": "error: .*unexpected EOF",
    f"h1 echo {'long' * 1100}": "error: that is too long",
    "p1l1 ls /sys/class/net": "p1l1-eth3",
    "h4 exec true": "error: the shell of h4 has ended",
    "write h4 h1 4KiB": "verified",
}
SIMULATED_ONLY = {
    "p4rt p1s1": "error: .*Use `tables p1s1`",
    "h1 ping h2": "error: .*--engine mininet",
    "write h4 h1 4KiB": "verified",
}


def mininets_own_commands():
    spec = find_spec("mininet")
    source = Path(spec.origin).with_name("cli.py").read_text() if spec else ""
    return {name.lower() for name in re.findall(r"def do_(\w+)", source)}


def the_labs_commands():
    return set(Prompt(Lab(engine="sim")).handlers)


SIMULATED_ONLY |= dict.fromkeys(
    sorted(mininets_own_commands() - the_labs_commands() - ALIASES.keys()), "error: .*--engine mininet"
)
LEAVING = ["exit", "quit", "EOF", "exit()  # as in Python", "source last.txt"]


def printed_by(lines, engine, folder, wrapper=()):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    environment = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    done = subprocess.run(
        [*wrapper, *TOPO, "--engine", engine],
        input="".join(f"{line}\n" for line in lines),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=environment | {"IPYTHONDIR": str(folder / "ipython")},
        text=True,
        timeout=180,
    )
    assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout
    # A busy machine may fall behind in real time, which is no fault of the command.
    kept = (" ".join(line.split()) for line in done.stdout.splitlines() if not line.startswith("NOT VALID"))
    replies = re.split(r"(?:mininet|mrclab)> .*", "\n".join(kept))[1:]
    return dict(zip(lines, map(str.strip, replies), strict=False))


def assert_printed(printed, pattern):
    assert re.search(pattern, printed), printed
    assert ("error:" in printed) == pattern.startswith("error"), printed


@pytest.fixture(scope="module", params=["sim", ON_MININET])
def on_both(request, tmp_path_factory):
    return printed_by(ON_BOTH, request.param, tmp_path_factory.mktemp("prompt"))


@pytest.fixture(scope="module")
def on_mininet(tmp_path_factory):
    return printed_by(ON_MININET_ONLY, "mininet", tmp_path_factory.mktemp("prompt"))


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return printed_by(SIMULATED_ONLY, "sim", tmp_path_factory.mktemp("prompt"))


@pytest.mark.parametrize("line", ON_BOTH)
def test_on_both_engines(on_both, line):
    assert_printed(on_both[line], ON_BOTH[line])


@pytest.mark.mininet
@pytest.mark.parametrize("line", ON_MININET_ONLY, ids=lambda line: line[:60])
def test_on_mininet(on_mininet, line):
    assert_printed(on_mininet[line], ON_MININET_ONLY[line])


@pytest.mark.parametrize("line", SIMULATED_ONLY)
def test_in_the_simulator(simulated, line):
    assert_printed(simulated[line], SIMULATED_ONLY[line])


@pytest.mark.parametrize("own_lines", [ON_MININET_ONLY, SIMULATED_ONLY], ids=["mininet", "sim"])
def test_no_command_is_left_untried(own_lines):
    tried = {line.split()[0].lower() for line in (*ON_BOTH, *own_lines, *LEAVING)}
    assert the_labs_commands() | mininets_own_commands() | SHELL_COMMANDS.keys() <= tried


def test_help_and_the_manual_have_every_command(on_both):
    manual = (DOCS / "commands.md").read_text()
    for command in the_labs_commands():
        assert re.search(rf"^{command} ", on_both["help"], re.M) and re.search(f"`{command}[ `]", manual), (
            command
        )


@pytest.mark.parametrize("line", LEAVING)
@pytest.mark.parametrize("engine", ["sim", ON_MININET])
def test_leaving(tmp_path, engine, line):
    (tmp_path / "last.txt").write_text(FILES["last.txt"])
    done = mrclab("topo", "tiny", "--no-page", "--engine", engine, cwd=tmp_path, stdin=f"{line}\nfail p1s1\n")
    assert done.status == 0 and "Ready" in done.text and not re.search("error|: down", done.text)


def test_no_exception_ends_the_lab(monkeypatch):
    def break_later(lab):
        lab.session.call_at(lab.now, lambda: {}["in the background"])

    monkeypatch.setattr(views, "show_flows", lambda lab: 1 / 0)
    monkeypatch.setattr(views, "show_faults", break_later)
    done = mrclab("topo", "tiny", "--no-page", "--engine=sim", stdin="flows\nfaults\nwrite h2 h1 4KiB\n")
    assert done.status == 0
    assert re.search(r"(?s)ZeroDivisionError.*in the background.*h2 -> h1: 4 KiB.*verified", done.text)


@pytest.mark.mininet
def test_the_death_of_the_fabric_does():
    lines = "py __import__('os')._exit(3)\nsleep 20s\nflows\n"
    done = mrclab("topo", "tiny", "--no-page", stdin=lines)
    assert done.status == 1 and "Mininet exited with status 3" in done.text and "> flows" not in done.text


def test_links_of_a_large_fabric_lists_only_the_faults():
    done = mrclab("topo", "8x100g-32", "--no-page", "--engine=sim", stdin="fail p2l1-p2s1\nlinks\n")
    assert re.search(r"─\np2l1-p2s1 .*\[down\] down *\n1 of [\d,]+ links have a fault", done.text), done.text


@pytest.mark.mininet
@pytest.mark.skipif(not shutil.which("tcpdump"), reason="tcpdump is not on PATH")
@pytest.mark.parametrize("rootless", [False, True], ids=["as-it-comes", "in-a-user-namespace"])
@pytest.mark.slow
def test_tcpdump_sees_a_hosts_traffic(tmp_path, rootless):
    if rootless and os.geteuid() != 0:
        pytest.skip("that is how it comes for a plain user")
    lines = ["write h1 h3 60s &", "h1 timeout 60 tcpdump -c 3 -n -i h1-eth1 ip6"]
    wrapper = ["setpriv", "--bounding-set=-sys_admin"] if rootless else []
    printed = printed_by(lines, "mininet", tmp_path, wrapper)[lines[1]]
    assert "fcbb:bb00:" in printed and "3 packets captured" in printed, printed


@pytest.mark.mininet
@pytest.mark.slow
def test_the_manuals_line_of_scapy_crosses_the_fabric(tmp_path):
    (send,) = re.findall("mininet> (.*scapy.*)", (DOCS / "mininet.md").read_text())
    printed = printed_by(["capture h3-p1l2", send, "sleep 0.3s", "capture stop"], "mininet", tmp_path)
    frames = rdpcap(str(tmp_path / "h3-p1l2.pcap"))
    assert any(UDP in frame and frame[UDP].dport == 53 for frame in frames), printed


@pytest.mark.parametrize("engine", ["sim", ON_MININET])
def test_on_a_terminal(tmp_path, engine):
    (tmp_path / "steps.txt").write_text("fail p2s1\n")
    environment = os.environ | {"TERM": "dumb"}
    with pexpect.spawn(
        TOPO[0],
        [*TOPO[1:], "tiny", "--engine", engine],
        cwd=tmp_path,
        env=environment,
        encoding="utf-8",
        timeout=90,
    ) as user:
        user.expect("`help` lists the rest")
        for keys, sign in [
            ("hel\t", "source FILE"),
            ("fai\tp1l1-p1s\t1", r"\[down\] p1l1-p1s1"),
            ("source ste\t", r"\[down2\] p2s1"),
            ("time write h1 h2 600s &", "Elapsed"),
        ]:
            user.expect("> $")
            user.sendline(keys)
            user.expect(sign)
        user.expect("> $")
        user.send("half a li")
        user.expect("half a li")
        user.sendintr()
        user.expect("Type `exit`")
        user.expect("> $")
        user.sendeof()
        user.expect("stopped")
        user.expect(pexpect.EOF)
    assert user.exitstatus == 0


@pytest.mark.parametrize(
    ("engine", "line", "sign"),
    [
        ("sim", "source long.txt", "long.txt:1"),
        pytest.param("mininet", "h1 ping -c 100 h2", "bytes from", marks=pytest.mark.mininet),
    ],
)
@pytest.mark.slow
def test_sigterm_during_a_command_saves_the_run_and_restores_the_terminal(tmp_path, engine, line, sign):
    (tmp_path / "long.txt").write_text("write h1 h2 600s\n")
    arguments = [*TOPO[1:], "tiny", "--engine", engine, "--out", "run"]
    with pexpect.spawn(TOPO[0], arguments, cwd=tmp_path, encoding="utf-8", timeout=90) as user:
        user.expect("`help` lists the rest")
        user.sendline(line)
        user.expect(sign)
        user.kill(signal.SIGTERM)
        user.expect("Saved in run")
        assert termios.tcgetattr(user.child_fd)[3] & termios.ICANON
        user.expect(pexpect.EOF)
    assert user.exitstatus == 130 and Result.load(tmp_path / "run").error == "interrupted"
