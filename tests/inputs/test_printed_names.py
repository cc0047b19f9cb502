"""A file takes a link or a path as mrclab prints it."""

import pytest

from mrclab.errors import InputError
from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

WRITE = {"engine": "sim", "traffic": [{"from": "h1", "to": "h3", "size": "4KiB"}]}


def plan(experiment):
    return Plan.from_document(experiment_document(experiment))


@pytest.mark.parametrize(
    ("key", "fault"),
    [
        ("link", {"do": "down", "link": ["p1l1", "p1s1"]}),
        ("link", {"do": "down", "link": ["p1s1", "p1l1"], "one_way": True}),
        ("link", {"do": "loss", "link": "all", "fraction": "1%"}),
        ("link", {"do": "loss", "link": "uplinks", "fraction": "1%"}),
        ("path", {"do": "deny", "path": ["p1l1", "p1s1", "p1l2"]}),
    ],
)
def test_a_faults_printed_target_means_the_same_fault(key, fault):
    spec = FaultSpec.check(fault)
    assert FaultSpec.check({**fault, "one_way": None, key: spec.target}) == spec


@pytest.mark.parametrize(
    ("link", "one_way"),
    [("P1L1-P1S1", None), (["p1l1-p1s1"], None), ("p1l1<->p1s1", None), ("p1l1 -> p1s1", True)],
)
def test_only_an_arrow_makes_a_fault_one_way(link, one_way):
    spec = FaultSpec.check({"do": "down", "link": link})
    assert (spec.link, spec.one_way) == (("p1l1", "p1s1"), one_way)


@pytest.mark.parametrize("key", ["link", "path"])
def test_a_denied_path_may_have_arrows(key):
    spec = FaultSpec.check({"do": "deny", key: "p1l1 > p1s1"})
    assert (spec.nodes, spec.one_way) == (("p1l1", "p1s1"), None)


@pytest.mark.parametrize(
    ("capture", "links"), [("p1l1-p1s1", 1), (["p1l1>p1s1", "h1 -> p1l1"], 2), ("all uplinks", 16)]
)
def test_captures(capture, links):
    experiment = plan({**WRITE, "capture": capture}).experiment
    assert len(experiment.captured_links(load_fabric("default"))) == links


def test_a_topologys_links():
    fabric = load_fabric({"link_overrides": [{"link": "l1-s2", "rate": "1Mbps"}]})
    assert fabric.wire("p3s2", "p3l1").rate_bps == 1e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"topology": {"link_overrides": [{"link": "l1>s2", "rate": "1Mbps"}]}}, "no arrow"),
        ({"faults": [{"do": "down", "link": "p1l1>p1s1", "one_way": False}]}, "the arrow"),
        ({"faults": [{"do": "down", "link": "p1l1-p1s9"}]}, "no node 'p1s9'"),
        ({"traffic": [{"pattern": "permutation", "hosts": "h1-h4", "size": "4KiB"}]}, "h1-h4"),
    ],
)
def test_what_would_be_misread_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        plan(WRITE | change)
