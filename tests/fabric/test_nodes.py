"""Nodes and their local link, latencies, and hosts whose links differ. Times are worked out by hand."""

import pytest

import mrclab
from mrclab import InputError, Lab
from mrclab.fabric.graph import load_fabric
from mrclab.hosts.agent import Agent

MIB = 2**20
FAST = {"planes": 2, "leaves": 4, "hosts_per_leaf": 2, "link_rate": "100G"}
NODE = {"gpus": 4, "link_rate": "800G", "latency": "2us", "rails": True}
NODES = FAST | {"node": NODE}
MIB_S = 8 * MIB / 800e9
TRANSPORTS = ["mrc", "roce", "metaroce"]


def run(topology, *traffic, **more):
    result = mrclab.run({"topology": topology, "traffic": list(traffic), **more}, engine="sim")
    assert result.failure is None
    assert all(entry.efficiency <= 1 for entry in result.traffic)
    assert all(flow.slowdown >= 1 for flow in result.flows if flow.slowdown is not None)
    return result


def write(source, target, size=4 * MIB):
    return {"from": source, "to": target, "size": size}


def test_rails_put_each_gpu_of_a_node_on_its_own_leaf():
    fabric = load_fabric(FAST | {"node": NODE | {"gpus": 2}})
    assert [host.leaf for host in fabric.hosts.values()] == [1, 2, 1, 2, 3, 4, 3, 4]
    assert [fabric.node_of(host) for host in ("h1", "h2", "h3", "h8")] == [1, 1, 2, 4]
    assert fabric.is_local("h1", "h2") and not fabric.is_local("h2", "h3")
    assert load_fabric("nodes-64").paths("h3", "h59")[0].switches == ("p1l3",)


def test_a_local_write_takes_its_size_and_two_latencies_and_no_switch_sees_it(tmp_path):
    size = 3 * MIB + 5
    experiment = {"topology": NODES, "traffic": [write("h1", "h4", size)]}
    result = mrclab.run(experiment, engine="sim", out=tmp_path / "run")
    (flow,) = result.flows
    assert (flow.local, flow.verified, flow.bytes, flow.packets) == (True, True, size, 0)
    assert flow.seconds == pytest.approx(8 * size / 800e9 + 4e-6)
    assert (flow.slowdown, result.traffic[0].efficiency) == (1, 1)
    assert result.switch_counters["forwarded"] == 0 and not result.warnings
    assert "That link is a model" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("pairs", "turns"),
    [
        (["h1 h2", "h2 h1", "h3 h4"], 1),
        (["h1 h2", "h1 h3", "h1 h4"], 3),
        (["h2 h1", "h3 h1", "h4 h1"], 3),
    ],
)
def test_a_port_is_shared_in_each_direction_apart(pairs, turns):
    result = run(NODES, *(write(*pair.split()) for pair in pairs))
    assert result.seconds == pytest.approx(turns * 4 * MIB_S + 4e-6)
    assert min(flow.seconds for flow in result.flows) > 0.95 * result.seconds


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_jobs_and_streams_mix_local_and_fabric_flows_under_a_fault(transport):
    result = run(
        NODES,
        {"pattern": "allreduce", "size": "256KiB"},
        {"pattern": "alltoall", "size": "256KiB"},
        {"pattern": "incast", "to": "h1", "duration": "40us"},
        faults=[{"at": "10us", "for": "20us", "link": ["p1l1", "p1s1"], "do": "down"}],
        transport=transport,
    )
    local = [sum(f.local for f in result.flows if f.group == entry.name) for entry in result.traffic]
    assert local == [6, 24, 3]
    assert all(job.verified for job in result.jobs)


def test_immediates_come_in_order_after_their_data_and_mistakes_are_refused():
    with Lab(NODES, engine="sim") as lab:
        data = bytes(range(256)) * 2000
        source, target = lab.register("h1", data), lab.register("h2", len(data))
        qp = lab.connect("h1", "h2")
        for value, size in enumerate((len(data), 0, 1)):
            qp.peer.post_receive()
            qp.post_write(source, target, size, immediate=value)
        assert qp.peer.wait()[0].size == len(data) and target.read() == data
        assert [each.immediate for each in qp.peer.wait(2)] == [1, 2]
        qp.post_write(source, target, 1, immediate=3)
        assert ["no receive" in str(each.error) for each in qp.wait(4)] == [False] * 3 + [True]

        qp = lab.connect("h1", "h2")
        qp.post_write(source, target, target_offset=1)
        assert "outside the registered memory" in qp.wait()[0].error


@pytest.mark.parametrize(("late", "arrived"), [("100us", b"data"), ("1s", bytes(4))])
def test_data_waits_a_while_for_the_other_end_to_connect(late, arrived):
    with Lab(NODES, engine="sim") as lab:
        call = lab.engine.call
        source, target = lab.register("h1", b"data"), lab.register("h2", 4)
        near, far = (call(host, Agent.new_endpoint) for host in ("h1", "h2"))
        call("h1", Agent.connect, near, far, "early")
        call("h1", Agent.post_write, near.qpn, 1, source.key, 0, 4, target.address, target.key, None)
        lab.sleep(late)
        call("h2", Agent.connect, far, near, "early")
        lab.sleep("10us")
        assert target.read() == arrived
        assert (call("h1", Agent.report, near.qpn).error is None) == (arrived == b"data")


def test_latencies_add_to_each_crossing():
    slow = FAST | {"nic_latency": "700ns", "switch_latency": "300ns"}
    for target, switches in (("h2", 1), ("h3", 3)):
        plain, delayed = (run(topology, write("h1", target, 100)) for topology in (FAST, slow))
        assert delayed.seconds - plain.seconds == pytest.approx(2 * (2 * 700e-9 + switches * 300e-9))
    assert delayed.base_rtt_s - plain.base_rtt_s == pytest.approx(4.6e-6)


def test_a_host_links_override_is_in_its_own_round_trips_only():
    plain = load_fabric(FAST)
    fabric = load_fabric(FAST | {"link_overrides": [{"link": ["h1", "p2l1"], "delay": "6us"}]})
    more_us = [
        1e6 * (a.rtt_s - b.rtt_s)
        for a, b in zip(fabric.paths("h3", "h1"), plain.paths("h3", "h1"), strict=True)
    ]
    assert more_us == pytest.approx([0, 0, 10, 10])
    assert fabric.paths("h2", "h3")[3].rtt_s == pytest.approx(plain.base_rtt_s)
    assert fabric.base_rtt_s == pytest.approx(plain.base_rtt_s + 10e-6)


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(("slowed", "rate_bps"), [(["h1"], 25e9), (["h2"], 25e9), (["h1", "h2"], 400e9)])
def test_a_host_is_held_to_its_own_links_rate(transport, slowed, rate_bps):
    topology = FAST | {"planes": 1, "link_overrides": [{"at": slowed, "rate": rate_bps}]}
    (entry,) = run(topology, write("h1", "h2"), transport=transport).traffic
    assert entry.bound_bps == pytest.approx(8 * 4 * MIB / (8 * 4 * MIB / rate_bps + 4e-6), rel=0.01)
    assert entry.efficiency > 0.6


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"node": {"gpus": 3}}, "node.gpus: 8 hosts do not make whole nodes of 3"),
        ({"node": {"gpus": 8, "rails": True}}, "node.rails: .* Make the leaves a multiple of 8"),
        ({"node": {"gpus": 2, "link_rate": 0}}, "node.link_rate"),
        ({"link_overrides": [{"link": ["h1", "l2"], "rate": "1G"}]}, "names no link"),
    ],
)
def test_a_mistake_is_placed(keys, said):
    with pytest.raises(InputError, match=said):
        load_fabric(FAST | keys)


def test_what_mininet_cannot_do_is_refused_or_warned_of():
    with pytest.raises(InputError, match="no link between the GPUs"):
        Lab({"node": {"gpus": 2, "link_rate": "100M"}}, engine="mininet")
    lab = Lab({"node": {"gpus": 2}, "switch_latency": "1us"}, engine="mininet")
    assert [text.partition(" has no")[0] for text in lab.warnings] == [
        "topology.node",
        "topology.switch_latency",
    ]
