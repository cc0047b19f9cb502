"""The worked example. What steers is the switches' reading, and nothing else."""

import json

import pytest

import mrclab

NAME = "telemetry/slow-uplink"


def slow_share(folder):
    """Of the packets that p1l1 sent to its two spines, those on the slow link."""
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    (leaf,) = (e for e in events if e["event"] == "switch_counters" and e["node"] == "p1l1")
    _, slow, fast = (count for _, count in sorted(leaf["packets"]["forwarded"].items()))
    return slow / (slow + fast)


def test_without_the_readings_the_same_policy_is_slower(tmp_path, compiler):
    (tmp_path / "blind.py").write_text(
        "from mrclab.fabric.program import Entry\n"
        "def entries(controller, switch):\n"
        "    return [Entry('telemetry_source', {'port': 1}, 'start_reading')]\n"
    )
    seeing = mrclab.run(NAME, engine="sim", compiler=compiler)
    blind = mrclab.run(NAME, engine="sim", compiler=compiler, set={"entries": f"{tmp_path}/blind.py:entries"})
    assert seeing.passed and seeing.compiler == compiler
    assert seeing.switch_counters["marked"] == seeing.flows[0].trims == seeing.flows[0].evictions == 0
    assert blind.metrics["backlog"].max == 0 and blind.faults[0].goodput_kept < 0.9


@pytest.mark.mininet
def test_it_steers_on_mininet(tmp_path, switch):
    changes = {"traffic.0.duration": "2s", "faults.slow.at": "0", "expect": {}}
    compiler = "p4c" if switch == "bmv2" else "builtin"
    result = mrclab.run(NAME, switch=switch, compiler=compiler, out=tmp_path, set=changes)
    assert result.passed and result.metrics["backlog"].max >= 1
    assert slow_share(tmp_path) < 0.4
