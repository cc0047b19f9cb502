"""RoCE on whole fabrics: its rate, its verbs, and what faults do to it."""

from random import Random
from statistics import median

import pytest

import mrclab
from mrclab import InputError, Lab
from mrclab.fabric.graph import Fabric
from mrclab.fabric.topology import Topology
from mrclab.hosts.roce.transport import Roce

FAT = {"planes": 1, "leaves": 2, "spines": 8, "hosts_per_leaf": 8, "link_rate": "800Gbps"}
THIN = FAT | {"planes": 8, "link_rate": "100Gbps"}
SMALL = {"planes": 1, "link_rate": "100Gbps"}


def roce(**params):
    return {"name": "roce", "params": params}


def run(topology, traffic, **params):
    result = mrclab.run(
        {"topology": topology, "transport": roce(**params), "traffic": [traffic]}, engine="sim"
    )
    assert all(flow.verified for flow in result.flows)
    return result


def test_the_shipped_experiment_meets_its_limits():
    assert mrclab.run("roce/line-rate").passed


@pytest.mark.parametrize("qps", [8, 16])
@pytest.mark.parametrize("amount", [{"size": "24MiB"}, {"duration": "250us"}])
def test_striped_qps_fill_eight_planes(qps, amount):
    (flow,) = run(THIN, {"pattern": "write", "from": "h1", "to": "h9", **amount}, qps=qps).flows
    assert flow.goodput_bps > 720e9 and flow.plane_imbalance < 0.01
    assert (flow.paths_used, flow.retransmits, flow.out_of_order) == (qps, 0, 0)


@pytest.mark.parametrize(("rate", "size", "seeds"), [("100Gbps", "8MiB", [1]), ("10Mbps", "1MiB", [1, 2, 3])])
def test_a_7_to_1_incast_is_efficient_and_fair(rate, size, seeds):
    """At 10 Mb/s a queue is a few packets, and the share moves by ten points with the seed."""
    incast = {"pattern": "incast", "to": "h1", "from": [f"h{number}" for number in range(2, 9)], "size": size}
    experiment = {
        "topology": FAT | {"link_rate": rate},
        "engine": "sim",
        "transport": "roce",
        "traffic": [incast],
    }
    results = [mrclab.run(experiment | {"seed": seed}) for seed in seeds]
    assert median(each.traffic[0].goodput_bps / each.host_rate_bps for each in results) > 0.85
    assert median(each.traffic[0].fairness for each in results) > 0.95
    assert all(flow.marks for each in results for flow in each.flows)


def test_a_15_to_1_incast_at_800g_loses_nothing():
    result = run(FAT, {"pattern": "incast", "to": "h1", "size": "6MiB"})
    assert not any(flow.retransmits for flow in result.flows)


def test_tuning_keeps_what_the_user_set_and_suits_mininet():
    slow = Fabric(Roce.tune(Topology()))
    assert slow.ecn_min < slow.ecn_max < slow.queue_limit <= 40 * slow.frame_bytes
    for given in ({"queue_limit": 20_000}, {"buffer": 300_000}, {"ecn_min": 2**24}, {"ecn_max": 100}):
        tuned = Fabric(Roce.tune(Topology.check(SMALL | given)))
        assert {key: getattr(tuned, key) for key in given} == given


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"qp": 2}, r"params\.qp.*qps"),
        ({"qps": 0}, r"params\.qps"),
        ({"ack_timeout": "1us"}, "more than a round trip"),
        ({"tx_window": 10}, "from one packet"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        run(SMALL, {"pattern": "permutation", "size": 1}, **params)


@pytest.mark.filterwarnings("ignore:roce ignores")
def test_mrcs_settings_are_passed_over():
    transport = {"name": "roce", "policy": "reps", "cc": "fixed", "params": {"mpr": 8, "window_bdp": 2}}
    with Lab(SMALL, engine="sim", transport=transport) as lab:
        assert lab.write("h1", "h3", "1MiB").wait().verified


@pytest.mark.parametrize(("convergence", "outage_rtts"), [(None, 300), ("30ms", 4000)])
def test_it_outlasts_an_outage_and_resumes_within_a_timeout(convergence, outage_rtts):
    with Lab(SMALL, engine="sim", transport={"name": "roce", "convergence": convergence}) as lab:
        rtt_s = lab.fabric.base_rtt_s
        flow = lab.write("h1", "h3", "1MiB")
        fault = lab.fault(do="down", link=["p1l2", "h3"], at=3 * rtt_s, for_=outage_rtts * rtt_s)
        assert flow.wait().verified and flow.result.timeouts
        assert fault.measure()["reused_after_s"] < 17 * rtt_s


@pytest.mark.parametrize("link", [["h1", "p1l1"], ["h3", "p1l2"]])
def test_with_no_way_through_it_fails_and_says_why(link):
    with Lab(SMALL, engine="sim", transport=roce(retry_limit=2)) as lab:
        lab.fail(*link)
        result = lab.write("h1", "h3", "1MiB").wait()
        assert "retry limit exceeded: h3 acknowledged nothing" in result.error and result.timeouts == 3


def test_qps_leave_a_dark_port():
    with Lab(SMALL | {"planes": 2}, engine="sim", transport=roce(qps=2)) as lab:
        flow = lab.write("h1", "h3", "2MiB")
        lab.fault(do="down", link=["h1", "p1l1"], at="20us")
        assert flow.wait().verified


@pytest.mark.parametrize("qps", [1, 3])
def test_a_refused_write_says_why(qps):
    with Lab(SMALL, engine="sim", transport=roce(qps=qps)) as lab:
        source, target = lab.register("h1", 50_000), lab.register("h3", 50_000)
        for mistake, cause in [
            ({"target_offset": 1}, "outside the registered"),
            ({"immediate": 1}, "no receive"),
        ]:
            qp = lab.connect("h1", "h3")
            qp.post_write(source, target, **mistake)
            assert cause in qp.wait()[0].error


@pytest.mark.parametrize("seed", range(40))
def test_under_loss_and_psn_wrap_writes_land_once_and_complete_in_order(seed):
    rng = Random(seed)
    mtu = rng.choice([1024, 4096])
    topology = {"planes": rng.randint(1, 3), "link_rate": rng.choice(["10Mbps", "100Gbps"]), "mtu": mtu}
    transport = roce(qps=rng.choice([1, 2, 5, 16]), first_psn=2**24 - rng.randint(1, 20))
    with Lab(topology, engine="sim", transport=transport, seed=seed) as lab:
        lab.fault(do="loss", link="all", fraction=rng.choice([0.002, 0.01, 0.04]))
        flows = lab.traffic(pattern="incast", to="h3", size=rng.randint(1, 60 * mtu))
        qp, directions = lab.connect("h1", "h3"), []
        for end, (a, b) in [(qp, ("h1", "h3")), (qp.peer, ("h3", "h1"))]:
            sizes = [rng.choice([0, 1, mtu, rng.randint(1, 20 * mtu)]) for _ in range(20)]
            source, target = lab.register(a, rng.randbytes(sum(sizes))), lab.register(b, sum(sizes))
            posted, immediates = [], []
            for index, size in enumerate(sizes):
                at, immediate = sum(sizes[:index]), rng.choice([None, index])
                if immediate is not None:
                    end.peer.post_receive()
                    immediates.append((index, size))
                posted.append(
                    end.post_write(source, target, size, offset=at, target_offset=at, immediate=immediate)
                )
            directions.append((end, source, target, sizes, posted, immediates))

        seen = {qp: [], qp.peer: []}
        while any(
            len(seen[end]) < 20 + len(other[-1]) for end, other in zip(seen, directions[::-1], strict=True)
        ):
            lab.sleep(2 * lab.fabric.base_rtt_s)
            for end, source, target, sizes, _, _ in directions:
                for done in end.peer.poll():
                    assert done.error is None
                    seen[end.peer].append(done)
                    if done.kind == "receive":
                        placed = sum(sizes[: done.immediate + 1])
                        assert target.read()[:placed] == source.read()[:placed]

        for end, source, target, sizes, posted, immediates in directions:
            assert [done.id for done in seen[end] if done.kind == "write"] == posted
            assert [
                (done.immediate, done.size) for done in seen[end.peer] if done.kind == "receive"
            ] == immediates
            assert target.read() == source.read() and sum(end.peer.stats().bytes_per_plane) == sum(sizes)
        assert all(flow.wait().verified for flow in flows)


@pytest.mark.mininet
def test_an_incast_in_real_time(switch):
    topology = {"planes": 2, "spines": 1, "link_rate": "5Mbps"}
    with Lab(topology, engine="mininet", switch=switch, transport=roce(qps=2)) as lab:
        results = [flow.wait() for flow in lab.traffic(pattern="incast", to="h1", size="384KiB")]
    assert all(result.verified and all(result.bytes_per_plane) for result in results)
    assert any(result.marks for result in results)


def test_one_qp_may_be_many_messages_ahead_of_another():
    experiment = {
        "topology": SMALL | {"planes": 2},
        "transport": roce(qps=2),
        "traffic": [{"pattern": "pipeline", "hosts": ["h1", "h3"], "size": "8KiB", "microbatches": 100}],
        "faults": [{"do": "loss", "link": ["h1", "p1l1"], "fraction": "100%", "for": "200us"}],
    }
    assert mrclab.run(experiment, engine="sim").jobs[0].verified
