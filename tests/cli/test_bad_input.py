"""A wrong file exits 2 with its place, the cause and a fix, before anything boots."""

import pytest
import yaml
from commandline import mrclab

from mrclab.inputs.schema import shipped_names
from mrclab.runs import fluid
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import Experiment, experiment_document

GOOD = """\
topology:
  planes: 2
  link_rate: 10Mbps
traffic:
  - {pattern: write, from: h1, to: h3, size: 1MiB}
faults:
  - {at: 1s, link: [p1l1, p1s1], do: down}
expect:
  flows.*.goodput_bps: {min: 1Mbps}
"""


def plan(source, overrides=()):
    return Plan.from_document(experiment_document(source, overrides))


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("planes", "plains", "2:3", "Did you mean 'planes'?"),
        ("planes: 2", "planes: many", "2:3", "whole number"),
        ("planes: 2", "planes: 99", "2:3", "less than or equal to 15"),
        ("10Mbps", "10Mpbs", "3:3", "like 10Mbps"),
        ("10Mbps", "10", "3:3", "has no unit"),
        ("  link_rate", "  planes: 3\n  link_rate", "3:3", "already set on line 2"),
        ("  link_rate", "\tlink_rate", "3:1", "not tabs"),
        ("to: h3", "to: h33", "5:32", "Did you mean 'h3'?"),
        ("to: h3", "to: h1", "5:22", "itself"),
        ("write", "wirte", "5:6", "Did you mean 'write'?"),
        (", size: 1MiB", "", "5:5", "size"),
        ("p1s1", "p2s1", "7:14", "p1l1 has: h1, h2, p1s1, p1s2"),
        ("p1s1", "p1x1", "7:14", "no node 'p1x1'"),
        ("do: down", "do: flap", "7:5", "period: do: flap requires"),
        ("do: down", "do: down, fraction: 1%", "7:44", "takes no 'fraction'"),
        ("min:", "mni:", "9:25", "Did you mean 'min'?"),
        ("traffic:", "transport: mcr\ntraffic:", "4:1", "Did you mean 'mrc'?"),
        ("traffic:", "transport: {params: {evicton: false}}\ntraffic:", "4:22", "Did you mean 'eviction'?"),
    ],
)
def test_names_the_place_and_the_fix(tmp_path, old, new, place, words):
    (tmp_path / "my lab.yaml").write_text(GOOD.replace(old, new))
    done = mrclab("run", "my lab.yaml", cwd=tmp_path)
    assert done.status == 2
    assert f"my lab.yaml:{place}: " in done.text and words in done.text
    assert [path.name for path in tmp_path.iterdir()] == ["my lab.yaml"]


def test_an_error_in_a_topology_file_names_that_file(tmp_path):
    (tmp_path / "net.yaml").write_text("planes: 2\nspine: 2\n")
    (tmp_path / "e.yaml").write_text("topology: net.yaml\ntraffic: [{pattern: permutation, size: 1MB}]")
    for done in (mrclab("run", tmp_path / "e.yaml"), mrclab("topo", tmp_path / "net.yaml")):
        assert done.status == 2 and "net.yaml:2:1" in done.text and "'spines'" in done.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "link-flop"], "Did you mean 'link-flap'?"),
        (
            ["run", "write", "--set", "topology.plane=2"],
            "--set topology.plane=2: topology.plane: unknown key",
        ),
        (["run", "write", "--set", "seed"], "key=value"),
        (["run", "write", "--switch", "bmv"], "Did you mean 'bmv2'?"),
        (["topo", "defualt"], "Did you mean 'default'?"),
    ],
)
def test_bad_arguments(arguments, words):
    done = mrclab(*arguments)
    assert done.status == 2 and words in done.text


def test_a_run_never_overwrites(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = mrclab("run", "write", "--out", tmp_path)
    assert done.status == 2 and "not an empty folder" in done.text
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GOOD.encode(),
        GOOD.replace("\n", "\r\n").encode("utf-16"),
        GOOD.upper().replace("FLOWS.*.GOODPUT_BPS", "flows.*.goodput_bps").encode(),
        GOOD.replace(": 2", ': "2"').replace("10Mbps", "10 mbit\t# slow").encode(),
        f"---\n{GOOD}---\n".replace(": ", ":\N{NO-BREAK SPACE}").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "clean.yaml").write_text(GOOD)
    (tmp_path / "saved.yaml").write_bytes(saved)
    assert plan(tmp_path / "saved.yaml").experiment == plan(tmp_path / "clean.yaml").experiment


def test_overrides_reach_into_named_topologies_and_entries():
    changes = [
        "topology.planes=8",
        "faults.uplink.for=1s",
        "traffic.0.size=1MB",
        "expect.flows.*.bytes.min=5",
    ]
    experiment = plan("link-flap", changes).experiment
    assert (experiment.topology.planes, experiment.faults[0].duration, experiment.traffic[0].size) == (
        8,
        1,
        10**6,
    )
    assert experiment.expect["flows.*.bytes"].min == 5


@pytest.mark.parametrize("name", shipped_names("experiments"))
def test_shipped_experiments_resolve_to_themselves(name, tmp_path):
    def read(source):
        document = experiment_document(source)
        return Experiment.check(document.data) if fluid.is_wanted(document, None) else plan(source).experiment

    experiment = read(name)
    (tmp_path / "resolved.yaml").write_text(yaml.safe_dump(experiment.plain()))
    assert read(tmp_path / "resolved.yaml") == experiment
