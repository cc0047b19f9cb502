"""A setting that will have no effect gets a warning, however the run was started."""

import pytest
from commandline import mrclab

from mrclab import Lab

ONE_LEAF = {"leaves": 1, "spines": 0}
SMALL_RUN = ["write", "--engine=sim", "--set", "traffic.0.size=4KiB", "--set", "expect={}"]


@pytest.mark.parametrize("name", ["roce", "metaroce"])
@pytest.mark.parametrize(
    ("transport", "topology", "key"),
    [
        ({"policy": "reps"}, {}, "transport.policy"),
        ({"cc": "fixed"}, {}, "transport.cc"),
        ({"params": {"evs": 4}}, {}, "transport.params.evs"),
        ({"params": {"reps_buffer": 4}}, {}, "transport.params.reps_buffer"),
        ({"convergence": "1s"}, ONE_LEAF | {"planes": 1}, "transport.convergence"),
        ({}, {"trimming": False}, "topology.trimming"),
        ({}, {"max_paths": 1}, "topology.max_paths"),
        ({}, {"ecn": False, "ecn_min": 100}, "topology.ecn_min"),
        ({}, ONE_LEAF | {"uplink_rate": "1G"}, "topology.uplink_rate"),
    ],
)
def test_each_is_named(name, transport, topology, key):
    (sentence,) = Lab(topology, engine="sim", transport={"name": name, **transport}).warnings
    assert key in sentence


@pytest.mark.parametrize(("name", "key", "value"), [("roce", "dcqcn", True), ("metaroce", "beta", 0.25)])
def test_an_answer_to_marks_needs_marks(name, key, value):
    transport = {"name": name, "params": {key: value}}
    (sentence,) = Lab({"ecn": False}, engine="sim", transport=transport).warnings
    assert f"params.{key}" in sentence and not Lab(engine="sim", transport=transport).warnings


@pytest.mark.parametrize(
    "command",
    [
        ["run", "--dry-run", "--set", "transport=roce"],
        ["run", "--dry-run", "--set", "transport.params.routing=ecmp"],
        ["versus"],
    ],
)
def test_a_denial_that_the_transport_cannot_obey_is_refused_before_anything_runs(tmp_path, command):
    done = mrclab(*command, *SMALL_RUN, "--set", "faults=[{do: deny, switch: p1s1}]", cwd=tmp_path)
    assert done.status == 2 and "none can be denied" in done.text and not list(tmp_path.iterdir())


def test_what_has_an_effect_gets_none():
    roce = {"name": "roce", "convergence": "1s", "params": {"qps": 2, "first_psn": 1}}
    assert not Lab({"ecn_min": 100}, engine="sim", transport=roce).warnings
    # RoCE sets its own marking thresholds, and those are not the user's.
    assert not Lab({"ecn": False}, engine="sim", transport="roce").warnings


def test_a_python_program_hears_of_it():
    lab = Lab(engine="sim", transport={"name": "roce", "cc": "fixed"})
    with pytest.warns(UserWarning, match="roce ignores transport.cc"), lab:
        assert lab.finish().warnings == lab.warnings


@pytest.mark.parametrize("command", [["run"], ["run", "--dry-run"], ["sweep", "--over=seed=1,2"], ["versus"]])
def test_each_command_says_it_once(tmp_path, command):
    done = mrclab(*command, *SMALL_RUN, "--set", "transport={name: roce, cc: fixed}", cwd=tmp_path)
    assert done.status == 0 and done.text.count("roce ignores transport.cc") == 1, done.text


def test_the_prompt_says_it(tmp_path):
    (tmp_path / "t.yaml").write_text("{ecn: false, ecn_max: 9000}")
    done = mrclab("topo", "t.yaml", "--engine=sim", "--no-page", cwd=tmp_path)
    assert done.status == 0 and done.text.count("topology.ecn_max has no effect") == 1
