import pytest
from commandline import mrclab as command

import mrclab
from mrclab import InputError, Lab


@pytest.fixture
def lab():
    with Lab("default", engine="sim") as lab:
        yield lab


def states(flow):
    return "".join(path.state[0] for path in flow.paths())


def test_overlapping_faults_end_with_the_last(lab):
    flow = lab.write("h1", "h3", duration="3s")
    lab.fail("h1", "p1l1", duration="500ms")
    lab.fault(do="down", plane=1, at="200ms", for_="800ms")
    lab.sleep("900ms")
    assert states(flow) == "bbgggggg"
    lab.sleep("200ms")
    assert states(flow) == "gggggggg"


def test_a_reboot_loses_the_counters_but_the_result_does_not(lab):
    lab.write("h1", "h3", "1MiB").wait()
    before = lab.finish().switch_counters["forwarded"]
    lab.fault(do="reboot", switch="p1l1", for_="1s")
    lab.fault(do="reboot", switch="p1l1", for_="2s")
    lab.sleep("1500ms")
    assert lab.tables("p1l1") == []
    lab.sleep("1s")
    assert lab.tables("p1l1") and lab.counters("p1l1") == {}
    result = lab.finish()
    assert result.switch_counters["forwarded"] >= before and result.switch_reboots == 1


def test_a_denied_link_carries_nothing(lab):
    lab.deny("p2s1", "p2l2")
    flow = lab.write("h1", "h3", duration="2s")
    lab.sleep("1s")
    assert states(flow) == "ggdggggg" and lab.counters("p2s1") == {}
    lab.repair("p2l2", "p2s1")
    assert flow.wait().paths_used == 8


def test_a_storm_is_the_same_whatever_the_traffic(tmp_path):
    def outages(name, **changes):
        mrclab.run("100g/flap-storm", out=tmp_path / name, set={"traffic.0.duration": "300us", **changes})
        lines = (tmp_path / name / "events.jsonl").read_text().splitlines()
        return [line for line in lines if '"fault_on"' in line][:5]

    assert outages("a") == outages("b", **{"transport.policy": "random"}) != outages("c", seed=2)


def test_bit_errors_spare_small_frames(lab):
    lab.fault(do="loss", link=["p1l1", "p1s1"], ber=2e-4)
    result = lab.write("h1", "h3", duration="3s").wait()
    assert result.verified and result.restorations >= 2


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"do": "reboot", "switch": "p1s1"}, "requires this key"),
        ({"do": "slow", "link": "p1l1 p1s1", "rate": "1Gbps"}, "no slower"),
        ({"do": "down", "plane": 5}, "1 to 4"),
        ({"do": "deny", "path": "p1l1 p1l2"}, "no link joins"),
    ],
)
def test_wrong_faults_are_refused(lab, entry, words):
    with pytest.raises(InputError, match=words):
        lab.fault(**entry)
    assert not lab.faults


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("    def choose(self, evs, now):\n        return 1 / 0", 1, "my.py:4: ZeroDivisionError"),
        ("    def choose(self, evs, now):\n        return None", 2, "must return one of the EVs"),
        ("    pass", 2, "must define choose"),
        ("    def choose(:", 2, "my.py:3: "),
    ],
)
def test_a_broken_plug_in_is_named(tmp_path, body, status, words):
    (tmp_path / "my.py").write_text(
        f"from mrclab.hosts.policies import PathPolicy\nclass Mine(PathPolicy):\n{body}"
    )
    done = command("run", "write", "--engine", "sim", "--set", "transport.policy=my.py:Mine", cwd=tmp_path)
    assert done.status == status and words in done.text


def test_a_host_that_is_down_moves_nothing_and_others_go_on(lab):
    into, out, other = (
        lab.write(*pair, duration="1s") for pair in (("h1", "h3"), ("h3", "h2"), ("h2", "h4"))
    )
    lab.sleep("200ms")
    fault = lab.fail("h3")
    lab.sleep("100ms")
    before = [flow.placed_bytes for flow in (into, out, other)]
    lab.sleep("200ms")
    assert [into.placed_bytes, out.placed_bytes] == before[:2] and other.placed_bytes > before[2]
    assert len(fault.wires) == 8 and lab.repair("h3") == [fault]
    assert all(flow.wait().verified for flow in (into, out, other))
    assert lab.finish().faults[0].not_avoided_reason == "it left h3 with no link, so there was no way round"


def test_a_host_that_is_down_for_half_of_a_stream_halves_its_bound():
    experiment = {
        "topology": {"link_rate": "10G"},
        "traffic": [{"from": "h1", "to": "h3", "duration": "2ms"}],
        "faults": [{"host": "h3", "do": "down", "at": "500us", "for": "1ms"}],
    }
    (entry,) = mrclab.run(experiment, engine="sim").traffic
    assert 1 <= entry.bound_bps / (40e9 * (1 - 1e-3 / entry.seconds)) < 1.03  # what is in flight counts too


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"switch": "h1"}, "Write host: h1"),
        ({"host": "h9"}, "there is no host 'h9'"),
        ({"host": "h1", "plane": 1}, "exactly one of: link, switch, plane, path, host"),
        ({"host": "h1", "do": "reboot"}, "do: reboot takes no 'host'"),
    ],
)
def test_a_bad_host_fault(lab, keys, said):
    with pytest.raises(InputError, match=said):
        lab.fault(**{"do": "down", **keys})
