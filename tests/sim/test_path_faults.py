"""Faults that take the frames of one path, and spare others on its links."""

import pytest

import mrclab
from mrclab import InputError, Lab

# One spine, so that each pair of leaves has one path in a plane. Host hN is on leaf N.
STAR = {"planes": 1, "leaves": 4, "spines": 1, "hosts_per_leaf": 1, "link_rate": "100G"}
PATH = ["p1l1", "p1s1", "p1l2"]


def arrived(topology, fault, pairs, transport="mrc"):
    traffic = [{"from": pair[:2], "to": pair[3:], "size": "32KiB"} for pair in pairs]
    experiment = {"topology": topology, "traffic": traffic, "faults": [fault], "timeout": "200us"}
    result = mrclab.run(experiment | {"transport": transport}, engine="sim")
    assert result.table_writes_after_boot == 0
    assert not any(flow.retransmits for flow in result.flows if flow.completed)
    return [flow.bytes > 0 for flow in result.flows]


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
@pytest.mark.parametrize("one_way", [False, True])
def test_only_frames_on_the_whole_path_are_lost(transport, one_way):
    fault = {"path": PATH, "do": "down", "one_way": one_way}
    pairs = ["h1 h2", "h2 h1", "h1 h3", "h4 h2"]
    assert arrived(STAR, fault, pairs, transport) == [False, one_way, True, True]


def test_a_longer_path_spares_frames_that_join_or_leave_it():
    links = ["a-m", "b-m", "m-n", "n-c", "n-d"]
    switches = {"a": 1, "b": 1, "c": 1, "d": 1, "m": 0, "n": 0}
    graph = {"kind": "graph", "planes": 1, "switches": switches, "links": links, "link_rate": "100G"}
    fault = {"path": "p1a p1m p1n p1c", "do": "down"}
    assert arrived(graph, fault, ["h1 h3", "h2 h3", "h1 h4"], "roce") == [False, True, True]


def test_a_loss_is_drawn_once_for_the_path():
    traffic = [{"from": "h1", "to": to, "size": "8MiB"} for to in ("h2", "h3")]
    fault = {"path": "p1l1>p1s1>p1l2", "do": "loss", "fraction": "5%"}
    result = mrclab.run({"topology": STAR, "traffic": traffic, "faults": [fault]}, engine="sim")
    hit, spared = result.flows
    assert result.failure is None and spared.retransmits == 0
    assert result.faults[0].packets_hit / hit.packets == pytest.approx(0.05, abs=0.015)


def test_mrc_evicts_that_path_alone_and_returns_to_it():
    with Lab(STAR | {"planes": 2}, engine="sim") as lab:
        flows = [lab.write("h1", target, duration="300us") for target in ("h2", "h3")]
        fault = lab.fail(*PATH, duration="100us")
        lab.sleep("90us")
        assert [[path.state == "bad" for path in flow.paths()] for flow in flows] == [
            [True, False],
            [False] * 2,
        ]
        assert "p1l1-p1s1-p1l2: down" in lab.trace("h1", "h2").outcome and lab.trace("h1", "h3").delivered
        assert flows[0].wait().restorations == 1
        assert fault.measure()["reused_after_s"] > lab.fabric.base_rtt_s  # the other flow's data is no reuse


@pytest.mark.parametrize(("senders", "bound_bps"), [("h1", 100e9), ("h1 h3", 200e9)])
def test_the_bound_falls_only_if_no_other_flow_can_use_the_last_hop(senders, bound_bps):
    traffic = [{"pattern": "incast", "from": senders, "to": "h2", "duration": "200us"}]
    faults = [{"path": PATH, "do": "down"}]
    result = mrclab.run(
        {"topology": STAR | {"planes": 2}, "traffic": traffic, "faults": faults}, engine="sim"
    )
    assert result.traffic[0].bound_bps == pytest.approx(bound_bps, rel=0.01)
    assert 0.6 < result.traffic[0].efficiency < 1


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("p1l1 p1s1", "For two, use `link`"),
        ("h1 p1l1 p1s1", "h1 is a host"),
        ("p1l1 p1s1 p1l1", "each switch once"),
        ("p1l1 p1l2 p1s1", "no link joins"),
    ],
)
def test_a_path_that_is_none_is_refused(path, said):
    with pytest.raises(InputError, match=f"faults.0.path: .*{said}"):
        arrived(STAR, {"path": path, "do": "down"}, ["h1 h2"])


def test_mininet_refuses_a_transport_whose_frames_name_no_path():
    with pytest.raises(InputError, match="roce does not write its path"):
        mrclab.run(
            "write", engine="mininet", set={"transport": "roce", "faults": [{"path": PATH, "do": "down"}]}
        )


@pytest.mark.mininet
def test_on_mininet_a_source_route_picks_the_frames():
    with Lab(STAR | {"link_rate": "10Mbps"}, engine="mininet", switch="embedded") as lab:
        fault = lab.fail(*PATH)
        pairs = [("h1", "h2"), ("h2", "h1"), ("h1", "h3"), ("h4", "h2")]
        assert [lab.trace(*pair).delivered for pair in pairs] == [False, False, True, True]
        lab.repair()
        assert lab.write("h1", "h3", "16KiB").wait().verified and fault.measure()["reused_after_s"] is None
        assert (
            lab.write("h1", "h2", "16KiB").wait().verified and fault.measure()["reused_after_s"] is not None
        )
        assert fault.measure()["packets_hit"] == 2
