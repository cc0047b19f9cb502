"""The commands, end to end, in real time. They assert what happened, never how fast."""

import json

import pytest
from commandline import mrclab
from scapy.utils import rdpcap

from mrclab import Lab, Result
from mrclab.hosts import layers

pytestmark = pytest.mark.mininet

WITHOUT_LIMITS = ["--set", "expect={}"]


def test_a_write_survives_a_link_flap(tmp_path, switch, compiler):
    smaller = ["--set=topology.link_rate=5Mbps", "--set=traffic.0.size=8MiB", "--set=faults.uplink.for=1s"]
    pairing = ["--switch", switch, "--compiler", compiler]
    done = mrclab("run", "link-flap", *pairing, "--out", tmp_path, "--pcap", *WITHOUT_LIMITS, *smaller)
    assert done.status == 0, done.text
    result = Result.load(tmp_path)
    (flow,), (fault,) = result.flows, result.faults
    assert (result.switch, result.compiler) == (switch, compiler) and result.table_writes_after_boot == 0
    assert (
        flow.verified and flow.out_of_order and flow.evictions and flow.restorations and flow.paths_used == 8
    )
    assert fault.packets_hit and fault.avoided_after_s is not None and fault.reused_after_s is not None
    assert result.switch_counters["forwarded"] > 2 * flow.packets

    kinds = {json.loads(line)["event"] for line in (tmp_path / "events.jsonl").read_text().splitlines()}
    assert kinds >= {"run", "placed", "path", "fault_on", "fault_off", "flow_end", "end"}
    frames = rdpcap(str(tmp_path / "capture/h3-p2.pcap"), count=50)
    assert {frame[layers.IPv6].dst for frame in frames if layers.RETH in frame} == {"fcbb:bb00:3::"}
    assert any(layers.SETH in frame for frame in frames)


def test_an_incast_is_trimmed(tmp_path, switch):
    done = mrclab(
        "run",
        "incast",
        "--switch",
        switch,
        "--out",
        tmp_path,
        "--set",
        "traffic.0.size=512KiB",
        *WITHOUT_LIMITS,
    )
    assert done.status == 0, done.text
    result = Result.load(tmp_path)
    assert 0 < result.traffic[0].trims <= result.switch_counters["trimmed"]


def test_a_missed_expectation_exits_1(tmp_path):
    (tmp_path / "e.yaml").write_text(
        "topology: tiny\ntraffic: [{pattern: permutation, size: 64KiB}]\n"
        "faults: [{at: 50s, link: [p1l1, p1s1], do: down}]\n"
        "expect: {flows.*.verified: true, flows.*.bytes: {max: 1KiB}, flows.*.godput_bps: {min: 1Mbps}}"
    )
    done = mrclab("run", "e.yaml", "--switch", "embedded", cwd=tmp_path)
    assert done.status == 1
    assert done.text.count("MISSED") == 2 and "Did you mean 'goodput_bps'?" in done.text
    assert "never started" in done.text


@pytest.mark.slow
def test_a_rate_that_cannot_be_emulated_is_called_invalid(tmp_path):
    fast = ["--set=topology.link_rate=1Gbps", "--set=traffic=[{pattern: permutation, duration: 2s}]"]
    done = mrclab("run", "permutation", "--switch", "embedded", "--out", tmp_path, *WITHOUT_LIMITS, *fast)
    assert "NOT VALID" in done.text and "link_rate" in done.text
    assert not Result.load(tmp_path).valid


def test_the_prompt_from_a_pipe(switch):
    script = """
        write h1 h3 1min &
        link p1l1 p1s1 down
        sleep 1s
        paths
        link p1l1 p1s1 up
        fail p1l1 p9s1
        wirte h1 h2
        stop
        write h2 h4 64 KiB
        faults
        tables p1s1
        counters p1l1
    """
    done = mrclab("topo", "--switch", switch, stdin=script)
    assert done.status == 0
    lines = [" ".join(line.split()) for line in done.text.splitlines()]
    assert any(line.startswith("0 p1l1 p1s1 p1l2 fcbb:bb00:1001:1801:1002:3:: bad") for line in lines)
    assert any(line.startswith("down down p1l1-p1s1 repaired") for line in lines)
    assert any("h2 -> h4: 64 KiB" in line and "verified" in line for line in lines)
    assert "my_sid fcbb:bb00:1801::/48 shift()" in lines
    assert "no node 'p9s1'" in done.text and "Did you mean 'write'?" in done.text


def test_a_reboot_a_slow_link_and_a_dark_port(switch):
    with Lab({"link_rate": "4Mbps"}, switch=switch) as lab:
        entries = lab.tables("p1s1")
        flow = lab.write("h1", "h3", duration="4s")
        lab.sleep(0.3)
        assert lab.counters("p1s1")
        reboot = lab.fault(do="reboot", switch="p1s1", for_="1s")
        lab.fault(do="slow", link=["p2l1", "p2s1"], rate="1Mbps", for_="1s")
        lab.fail("h3", "p4l2", duration="1s")
        assert lab.tables("p1s1") == []
        assert flow.wait().verified
        assert lab.session.wait(lambda: reboot.measure()["end_s"] and lab.is_on("p1s1"), lab.now + 30)
        assert sorted(map(str, lab.tables("p1s1"))) == sorted(map(str, entries))
        result = lab.finish()
    assert (result.switch_reboots, result.port_rate_writes, result.table_writes_after_boot) == (1, 4, 0)
    assert result.flows[0].restorations


def test_plug_ins_run_in_the_agents(tmp_path):
    done = mrclab("run", "plugins/own-policy", "--switch", "embedded", "--out", tmp_path)
    assert done.status == 0, done.text
    assert set(Result.load(tmp_path).plugin_hashes) == {"lowest_delay.py", "aimd.py"}
