"""The numbers are only names: with others, a fabric does just what it did."""

import shutil

import pytest
from otherdscps import OTHER_DSCPS, dscp_of

from mrclab import InputError, Lab, run
from mrclab.capture.reader import read_capture
from mrclab.compiler.sources import shipped_source


@pytest.mark.parametrize(
    ("transport", "classes"),
    [
        ("mrc", {"trimmable", "resent", "trimmed_last_hop", "control"}),
        ("roce", {"no_trim", "control"}),
        ("metaroce", {"no_trim", "control"}),
    ],
)
def test_an_incast_with_a_fault_gives_the_same_figures(tmp_path, transport, classes):
    experiment = {
        "topology": {"planes": 1, "queue_limit": "32KiB"},
        "transport": transport,
        "traffic": [{"pattern": "incast", "to": "h1", "size": "256KiB"}],
        "faults": [{"link": "h1 p1l1", "do": "down", "at": "50ms", "for": "30ms"}],
        "capture": ["h1 p1l1"],
    }
    usual = run(experiment, engine="sim")
    other = run(experiment, engine="sim", set={"topology.dscp": OTHER_DSCPS}, out=tmp_path)
    assert other.passed and other.faults[0].packets_hit
    for key in ("flows", "faults", "switch_counters", "host_counters"):
        assert other.plain()[key] == usual.plain()[key]
    seen = {dscp_of(record.frame) for record in read_capture(tmp_path / "capture/h1-p1l1.pcap")}
    assert seen - {OTHER_DSCPS["trimmed"]} == {OTHER_DSCPS[name] for name in classes}


def test_health_and_trace_probes_are_in_the_control_class(tmp_path):
    with Lab({"planes": 1, "dscp": OTHER_DSCPS}, engine="sim") as lab:
        with lab.capture("h1", "p1l1", tmp_path / "probes.pcap") as capture:
            assert not lab.health().wait().findings
            assert lab.trace("h1", "h3").delivered
        assert {dscp_of(record.frame) for record in read_capture(capture.path)} == {OTHER_DSCPS["control"]}


def test_a_program_that_renames_the_table_is_refused(tmp_path):
    folder = shutil.copytree(shipped_source().parent, tmp_path / "p4")
    queue = folder / "include/queue.p4"
    queue.write_text(queue.read_text().replace("class_of_dscp", "classes"))
    with pytest.raises(InputError, match="cannot fill the table class_of_dscp"):
        Lab(engine="sim", p4=folder / "mrc.p4")
