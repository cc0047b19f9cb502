"""MetaRoCE on whole fabrics: its rate, its verbs, and what faults do to it."""

from random import Random

import pytest

import mrclab
from mrclab import InputError, Lab
from mrclab.hosts.metaroce import messages

SMALL = {"planes": 2, "link_rate": "100Gbps"}
WRITE = {"pattern": "write", "from": "h1", "to": "h3"}


def metaroce(**params):
    return {"name": "metaroce", "params": params}


def run(topology, traffic, *faults, **params):
    experiment = {"topology": topology, "transport": metaroce(**params), "traffic": [traffic]}
    result = mrclab.run(experiment | {"faults": list(faults)}, engine="sim")
    assert all(flow.verified for flow in result.flows)
    return result


@pytest.mark.parametrize(("planes", "rate"), [(1, "100Gbps"), (4, "100Gbps"), (8, "100Gbps"), (4, "10Mbps")])
def test_one_connection_fills_every_plane(planes, rate):
    result = run({"planes": planes, "link_rate": rate}, WRITE | {"size": 2 * planes * 2**20})
    (flow,) = result.flows
    assert flow.goodput_bps > 0.9 * result.host_rate_bps and flow.plane_imbalance < 0.05
    assert flow.paths_used > planes and not flow.retransmits


@pytest.mark.parametrize("percent", [0.1, 1, 5, 10])
def test_loss_is_repaired_selectively(percent):
    loss = {"do": "loss", "link": "uplinks", "fraction": percent / 200}  # two on each path
    (flow,) = run(SMALL, WRITE | {"size": "8MiB"}, loss).flows
    assert 0 < flow.resent_share < 0.002 + 1.5 * percent / 100


def test_an_incast_is_marked_and_dropped_but_never_trimmed():
    result = run(SMALL | {"hosts_per_leaf": 4}, {"pattern": "incast", "to": "h1", "size": "2MiB"})
    (total,) = result.traffic
    assert total.goodput_bps > 0.85 * result.host_rate_bps and total.fairness > 0.95
    assert not result.switch_counters["trimmed"] and all(flow.losses and flow.marks for flow in result.flows)


@pytest.mark.parametrize(
    ("target", "kept"),
    [
        ({"link": ["p1l1", "p1s1"]}, 0.75),
        ({"switch": "p1s2"}, 0.75),
        ({"link": ["h1", "p1l1"]}, 0.45),
        ({"link": ["h3", "p1l2"]}, 0.45),
        ({"link": ["p1l2", "h3"], "one_way": True}, 0.4),
        ({"switch": "p1l2"}, 0.4),
        ({"plane": 2}, 0.45),
    ],
)
def test_flows_leave_a_failure_and_the_rate_comes_back(target, kept):
    result = run(
        SMALL, WRITE | {"duration": "900us"}, {"do": "down", "at": "100us", "for": "200us", **target}
    )
    (fault,) = result.faults
    assert fault.packets_hit and fault.goodput_kept > kept and fault.goodput_regained > 0.95
    assert result.table_writes_after_boot == 0


@pytest.mark.parametrize("host", ["h1", "h3"])
def test_with_no_way_through_it_fails_and_says_why(host):
    with Lab(SMALL, engine="sim", transport=metaroce(max_timeouts=4)) as lab:
        for plane in (1, 2):
            lab.fail(host, lab.fabric.leaf_of(host, plane))
        assert "no path to h3 is left" in lab.write("h1", "h3", "1MiB").wait().error


def test_many_connections_share_a_host():
    result = run(SMALL, WRITE | {"size": "32KiB", "connections": 300})
    assert len(result.flows) == 300 and result.traffic[0].goodput_bps > 0.8 * result.host_rate_bps


@pytest.mark.parametrize("topology", ["three-tier", "mesh", "graph"])
def test_an_allreduce_adds_up_under_loss(topology):
    experiment = {
        "topology": f"rivals/{topology}",
        "transport": "metaroce",
        "traffic": [{"pattern": "allreduce", "size": "256KiB"}],
        "faults": [{"do": "loss", "link": "all", "fraction": "0.5%"}],
    }
    result = mrclab.run(experiment, engine="sim")
    assert result.jobs[0].verified and any(flow.retransmits for flow in result.flows)


def test_a_write_too_long_for_one_message_becomes_several(monkeypatch):
    monkeypatch.setattr(messages, "MAX_PACKETS", 4)
    with Lab(SMALL, engine="sim", transport="metaroce") as lab:
        source, target = lab.register("h1", Random(1).randbytes(50_000)), lab.register("h3", 50_000)
        qp = lab.connect("h1", "h3")
        qp.peer.post_receive()
        qp.post_write(source, target, immediate=5)
        assert qp.wait()[0].error is None and target.read() == source.read()
        assert [done.immediate for done in qp.peer.poll()] == [5]


@pytest.mark.parametrize(
    ("mistake", "cause"), [({"target_offset": 1}, "outside the registered"), ({"immediate": 1}, "no receive")]
)
def test_a_refused_write_says_why(mistake, cause):
    with Lab(SMALL, engine="sim", transport="metaroce") as lab:
        qp = lab.connect("h1", "h3")
        qp.post_write(lab.register("h1", 50_000), lab.register("h3", 50_000), **mistake)
        assert cause in qp.wait()[0].error


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"flow": 2}, r"params\.flow.*flows"),
        ({"flows": 0}, r"params\.flows"),
        ({"lambda": 2}, r"params\.lambda"),
        ({"min_rto": 5}, r"params\.min_rto"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        run(SMALL, WRITE | {"size": 1}, **params)


@pytest.mark.parametrize("seed", range(40))
def test_under_loss_outages_and_wrap_writes_land_once_and_complete_in_order(seed):
    rng = Random(seed)
    mtu, planes = rng.choice([1024, 4096]), rng.randint(1, 4)
    topology = {"planes": planes, "link_rate": rng.choice(["10Mbps", "100Gbps"]), "mtu": mtu}
    params = {"first_fsn": 2**16 - rng.randint(1, 9), "first_msn": 2**16 - rng.randint(1, 9)}
    transport = metaroce(flows=rng.choice([None, None, 1, 3, 64]), **params)
    with Lab(topology, engine="sim", transport=transport, seed=seed) as lab:
        rtt_s = lab.fabric.base_rtt_s
        lab.fault(do="loss", link="all", fraction=rng.choice([0.002, 0.01, 0.04]))
        for _ in range(rng.randrange(4)):
            p = f"p{rng.randint(1, planes)}"
            link = rng.choice([["h1", f"{p}l1"], ["h3", f"{p}l2"], [f"{p}l1", f"{p}s1"]])
            lab.fault(do="down", link=link, at=rng.uniform(0, 8) * rtt_s, for_=rng.uniform(0.1, 30) * rtt_s)
        flows = lab.traffic(pattern="incast", to="h3", size=rng.randint(1, 60 * mtu))
        qp = lab.connect("h1", "h3")
        sizes = [rng.choice([0, 1, mtu, rng.randint(1, 20 * mtu)]) for _ in range(30)]
        source, target = lab.register("h1", rng.randbytes(sum(sizes))), lab.register("h3", sum(sizes))
        posted, immediates, sent, received = [], [], [], []
        for index, size in enumerate(sizes):
            at, immediate = sum(sizes[:index]), rng.choice([None, index])
            if immediate is not None:
                qp.peer.post_receive()
                immediates.append((index, size))
            posted.append(
                qp.post_write(source, target, size, offset=at, target_offset=at, immediate=immediate)
            )

        for _ in range(2000):
            lab.sleep(2 * rtt_s)
            sent += qp.poll()
            for done in qp.peer.poll():
                received.append((done.immediate, done.size))
                placed = sum(sizes[: done.immediate + 1])
                assert target.read()[:placed] == source.read()[:placed]
            if len(sent) == len(posted):
                break
        assert [(done.id, done.error) for done in sent] == [(id, None) for id in posted]
        assert received == immediates and target.read() == source.read()
        assert sum(qp.peer.stats().bytes_per_plane) == sum(sizes)
        assert all(flow.wait().verified for flow in flows)


@pytest.mark.mininet
def test_an_allreduce_in_real_time(switch):
    experiment = {
        "topology": {"planes": 2, "link_rate": "3Mbps"},
        "transport": "metaroce",
        "traffic": [{"pattern": "allreduce", "size": "128KiB"}],
    }
    assert mrclab.run(experiment, engine="mininet", switch=switch).jobs[0].verified
