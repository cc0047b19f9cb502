"""Hosts that are left to someone else's endpoint."""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import pytest
from commandline import mrclab as command

import mrclab
from mrclab import InputError, Lab
from mrclab.engines.mininet.fidelity import judge
from mrclab.engines.mininet.load import Saturation
from mrclab.fabric.graph import load_fabric
from mrclab.fabric.health import probe_paths
from mrclab.results.events import Placed
from mrclab.results.reader import read_log
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

RESPONDER = shlex.quote(str(Path(__file__).with_name("scapy_responder.py")))
REQUESTER = Path(__file__).parents[2] / "experiments/programs/scapy_requester.py"


def plan(agentless, *traffic, **keys):
    return Plan.from_document(experiment_document({"agentless": agentless, "traffic": list(traffic), **keys}))


@pytest.mark.parametrize(
    ("agentless", "entry", "message"),
    [
        ("h9", {"pattern": "permutation"}, "agentless: there is no host 'h9'"),
        ("h2", {"from": "h2", "to": "h1"}, "from: h2 is agentless"),
        ("h2", {"from": "h1", "to": "h2"}, "to: h2 is agentless"),
        ("H2", {"pattern": "allreduce", "hosts": "h1 h2"}, "h2 is agentless"),
        ("h1, h2, h3", {"pattern": "permutation"}, "too few hosts have an agent"),
        ("all", {"pattern": "alltoall"}, "too few hosts have an agent"),
    ],
)
def test_built_in_traffic_is_refused(agentless, entry, message):
    with pytest.raises(InputError, match=message):
        plan(agentless, entry | {"size": "4KiB"})


def test_what_defaults_to_all_hosts_leaves_it_out():
    traffic = [{"pattern": name, "size": "4KiB"} for name in ("permutation", "allreduce", "alltoall")]
    checked = plan(["h2"], *traffic, {"pattern": "incast", "to": "h1", "size": 1})
    for entry in checked.experiment.traffic:
        assert {host for pair in entry.pairs(checked.fabric, 1) for host in pair} == {"h1", "h3", "h4"}
    assert list(probe_paths(load_fabric("default").without_agents(["h3", "h4"]))) == ["h1", "h2"]
    with pytest.raises(InputError, match="health: every host is agentless"):
        plan("all", {"pattern": "program", "command": {"h1": "true"}}, health="1s")


def test_the_simulator_refuses():
    status, text = command("topo", "--engine", "sim", "--agentless", "h2")
    assert status == 2 and "Use --engine mininet" in text


def test_a_lab_with_no_agent_can_be_judged():
    assert judge(load_fabric("tiny").without_agents(["all"]), [], Counter(), Saturation(0.0, "")).valid


def test_the_requester_uses_only_the_layers():
    assert set(
        re.findall(r"^(?:from|import) (mrclab\S*(?: import layers)?)", REQUESTER.read_text(), re.M)
    ) == {
        "mrclab.hosts import layers",
        "mrclab.hosts.layers",
    }


@pytest.mark.mininet
def test_a_scapy_requester_completes_a_write(switch, tmp_path):
    dscps = {"topology.dscp": {"trimmable": 12, "trimmed": 20}} if switch == "embedded" else {}
    result = mrclab.run("programs/scapy", switch=switch, out=tmp_path, set=dscps)
    assert result.passed, (result.failure, result.checks)
    said = (tmp_path / "programs/program-h2.log").read_text()
    assert re.search(r"NACK of PSN \d+: trimmed", said) and "SACK for probe" in said
    assert not result.flows and [e.bytes for e in read_log(tmp_path) if isinstance(e, Placed)][-1] == 65536
    assert "h2 wrote 64 KiB to h1" in (tmp_path / "report.html").read_text()


@pytest.mark.mininet
def test_our_host_writes_to_a_scapy_responder(switch, tmp_path):
    data = bytes(range(251)) * 130
    transport = {"params": {"first_psn": 5000}}
    with Lab("tiny", switch=switch, agentless="h1", transport=transport) as lab:
        qp = lab.connect("h2", "h1", qpn=0x77, first_psn=0)
        arguments = f"h2 {qp.qpn} {qp.first_psn} {len(data)} memory"
        responder = lab.launch(
            f"cp $MRCLAB_ENDPOINT me.json; python {RESPONDER} {arguments}", "h1", folder=str(tmp_path)
        )
        while "listening" not in responder.output("h1"):
            assert not responder.done, responder.result.error
            lab.sleep(0.05)
        assert json.loads((tmp_path / "me.json").read_text()) == asdict(lab.endpoint("h1"))

        source = lab.register("h2", data)
        qp.post_write(source, (0x5000, 0xBEEF))
        assert qp.wait()[0].error is None and (tmp_path / "memory").read_bytes() == data
        qp.post_write(source, (0x5000, 0xBAD), 1)
        assert qp.wait()[0].error

        (counted,) = (result := lab.finish()).foreign
        assert (counted.written_bytes, counted.received_bytes) == (len(data), 0) and counted.error
        assert not result.flows


@pytest.mark.mininet
def test_at_the_prompt():
    lines = {
        "endpoint h4 h1": r"h1 +7 +h4-eth4 +fcbb:bb00:4002:4802:4001:1::",
        "h4 head -2 $MRCLAB_ENDPOINT": '"host": "h4"',
        "h4 python -c 'import mrclab.verbs as v; v.open_device()'": "no agent answers",
        "h1 ping -c1 -W5 h4": "1 received",
        "write h1 h4": "h4 is agentless",
        "trace h4 h1": "h4 is agentless",
        "connect h1 h3 9 0": "h3 has an agent",
        "connect h1 h4 0x1000000 0": "a QPN is a whole number",
        "connect h1 h4 9 0 4KiB": r"QPN 0x\w+ and first PSN 0x\w+.\nh4 may write to address 0x\w+, key 0x\w+, size 4096",
        "arrived h1 h4": "h4 has written 0 bytes",
        "put h1 h4 0 zz": "a key is a number",
        "counters h4": "nothing counts its frames",
        "slow h4 p1l2 1Mbps": "slow until",
        "deny p1s1": "deny until",
    }
    options = "--agentless", "h4", "--switch", "embedded", "--no-page"
    done = subprocess.run(
        [sys.executable, "-m", "mrclab", "topo", *options],
        input="\n".join(lines),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    boot, *answers = done.stdout.split("mininet> ")
    assert done.returncode == 0 and "Ready. h1 -> h3" in boot and "h4 is agentless" in boot
    for answer, pattern in zip(answers, lines.values(), strict=True):
        assert re.search(pattern, answer)
