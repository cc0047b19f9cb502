import json
import os
import subprocess
import sys

import pytest
from commandline import mrclab as command
from scapy.utils import rdpcap

import mrclab
from mrclab import Lab
from mrclab.hosts import layers
from mrclab.inputs.schema import shipped_names
from mrclab.spec.experiment import experiment_document


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


QUICK = [
    name
    for name in shipped_names("experiments")
    if not name.startswith(("claims/", "scale/"))
    and experiment_document(name).data.get("engine") != "mininet"
]
MARKS = {name: [pytest.mark.slow] for name in QUICK if name.startswith(("100g/", "without/", "jobs/"))}
MARKS |= {
    "programs/train": [pytest.mark.torch, pytest.mark.slow],
    "100g/uplink-down": [],
    "jobs/training": [],
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=MARKS.get(name, ())) for name in QUICK])
def test_shipped_experiments_meet_their_limits(name):
    assert experiment_document(name).data["expect"]
    result = mrclab.run(name, engine="sim")
    assert result.passed, [check for check in result.checks if not check.met]
    assert not result.warnings or name == "deployed/single-path"  # its two transports share their queues


@pytest.mark.slow
def test_a_seed_gives_the_same_bytes_in_any_process(tmp_path):
    experiment = {
        "topology": "4x200g",
        "transport": {"policy": "random"},
        "traffic": [
            {"pattern": "permutation", "size": "256KiB"},
            {"pattern": "incast", "to": "h1", "size": "512KiB"},
        ],
        "faults": [
            {"link": "all", "do": "loss", "fraction": "0.2%"},
            {"link": ["h2", "p1l1"], "do": "flap", "period": "20us"},
        ],
    }

    def files(name, seed, hash_seed):
        run = f"import mrclab; mrclab.run({experiment | {'seed': seed}}, engine='sim', out={str(tmp_path / name)!r})"
        python(run, PYTHONHASHSEED=hash_seed)
        return [(tmp_path / name / file).read_bytes() for file in ("events.jsonl", "result.json")]

    first = files("a", 1, "1")
    assert json.loads(first[1])["switch_counters"]["trimmed"]
    assert first == files("b", 1, "2") != files("c", 2, "1")


def test_needs_no_grpc_mininet_or_linux():
    absent = ["grpc", "mininet", "google.protobuf", "fcntl", "termios", "resource", "pty"]
    # psutil comes first: its build for Linux needs `resource`, and its builds for other systems do not.
    code = (
        f"import sys, psutil; sys.modules.update(dict.fromkeys({absent})); from mrclab.cli.main import main; "
    )
    assert "verified" in python(
        code
        + "sys.argv[1:] = 'topo tiny --engine sim'.split(); sys.stdin = open(__import__('os').devnull); main()"
    )


def test_one_packet_takes_the_base_round_trip():
    with Lab("8x100g", engine="sim") as lab:
        assert lab.write("h1", "h9", 4096).wait().seconds == pytest.approx(lab.fabric.base_rtt_s, rel=0.002)


def test_the_p4_estimate_tracks_the_queue_at_100g():
    with Lab("8x100g", engine="sim") as lab:
        lab.traffic(pattern="incast", to="h1", size="1MiB")
        switch, line = lab.engine.switches["p1l1"], lab.engine.lines["p1l1"][1]
        backlogs = []
        while not lab.wait("1us"):
            estimate = max(switch.register("drained_at", 1) / 2**16 / 1e9 - lab.now, 0) * 100e9 / 8
            backlogs.append(line.backlog_bytes(lab.now))
            assert estimate == pytest.approx(backlogs[-1], abs=200)
        assert lab.fabric.queue_limit < max(backlogs) < lab.fabric.buffer
        counters = lab.finish().switch_counters
    assert counters["trimmed"] and not [name for name in counters if name.startswith("dropped")]


def test_captures_hold_the_trimmed_frames_in_time_order(tmp_path):
    result = mrclab.run("incast", engine="sim", out=tmp_path, pcap=True, set={"traffic.0.size": "256KiB"})
    captures = [rdpcap(str(tmp_path / f"capture/h1-p{plane}.pcap")) for plane in range(1, 5)]
    assert all([f.time for f in frames] == sorted(f.time for f in frames) for frames in captures)
    frames = [frame for frames in captures for frame in frames]
    trims = [frame for frame in frames if frame[layers.BTH].trimmed]
    assert {len(frame) for frame in trims} == {122}
    assert len(trims) == result.switch_counters["trimmed"] == sum(layers.NETH in frame for frame in frames)
    assert mrclab.Result.load(tmp_path) == result
    assert mrclab.run(tmp_path / "experiment.yaml").flows == result.flows


def test_a_timeout_keeps_what_arrived():
    result = mrclab.run("write", engine="sim", set={"timeout": "1s"})
    assert not result.passed and "timeout of 1s" in result.error
    assert result.flows[0].goodput_bps == pytest.approx(38.6e6, rel=0.02) and not result.flows[0].completed


def test_the_prompt_moves_time_only_when_asked():
    script = "write h1 h9 300us &\nfail p2l1 p2s3\npaths\nadvance 80us\npaths\nrepair\nwait\nfaults\nh1 ls\np4rt p1l1\n"
    done = command("topo", "8x100g", "--engine", "sim", stdin=script)
    before, after = done.text.split("The time is")
    assert done.status == 0 and " bad " not in before and after.count(" bad ") == 1
    assert "1 evicted, 1 restored" in after and after.count("--engine mininet") == 2
