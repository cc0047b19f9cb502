"""The rivals' timers follow a pair's own paths and queues, and lose no time where there is no queue."""

import pytest

import mrclab
from mrclab import Lab

FABRIC = {"planes": 1, "leaves": 4, "spines": 4, "hosts_per_leaf": 4, "link_rate": "100G"}
DEEP = {"queue_limit": "64MiB"}


def roce(qps):
    return {"name": "roce", "params": {"qps": qps}}


def incast(size, **keys):
    return {"pattern": "incast", "to": "h1", "size": size, **keys}


def run(topology, transport, traffic, faults=()):
    experiment = {"topology": FABRIC | topology, "transport": transport, "traffic": traffic}
    result = mrclab.run(experiment | {"faults": list(faults)}, engine="sim")
    assert result.passed
    return result


@pytest.mark.parametrize(
    ("topology", "qps", "traffic"),
    [
        ({"planes": 4}, 4, [incast("1MiB")]),
        (DEEP | {"hosts_per_leaf": 12}, 1, [incast("256KiB")]),
        (DEEP, 256, [incast("1MiB")]),
        (DEEP, 1, [incast("32KiB", connections=30)]),
        ({}, 1, [incast("512KiB"), {"from": "h16", "to": "h1", "size": "8KiB", "at": "60us"}]),
        ({"uplink_rate": "5G"}, 4, [incast("512KiB")]),
        ({"link_overrides": [{"link": ["l1", "s1"], "rate": "1G"}]}, 8, [incast("512KiB")]),
    ],
    ids=[
        "planes",
        "wide",
        "many QPs",
        "many connections",
        "a late sender",
        "thin uplinks",
        "one slow uplink",
    ],
)
def test_roce_does_not_time_out_in_a_queue(topology, qps, traffic):
    result = run(topology, roce(qps), traffic)
    assert not any(flow.timeouts or flow.retransmits for flow in result.flows)


def test_roce_allows_for_no_queue_where_it_has_seen_none():
    with Lab(FABRIC | DEEP, engine="sim", transport="roce") as lab:
        rtt_s = lab.fabric.base_rtt_s
        flow = lab.write("h1", "h5", "1MiB")
        lab.fault(do="loss", link="uplinks", fraction="100%", at=4 * rtt_s, for_=10 * rtt_s)
        result = flow.wait()
    assert result.timeouts == 1 and result.seconds < 32 * rtt_s


@pytest.mark.parametrize("transport", ["roce", "metaroce"])
def test_a_slow_link_elsewhere_costs_nothing(transport):
    write = [{"from": "h1", "to": "h5", "size": "2MiB"}]
    outage = [{"link": "uplinks", "do": "loss", "fraction": "100%", "at": "50us", "for": "50us"}]
    slow = {"link_overrides": [{"link": ["l3", "s1"], "rate": "1G"}]}
    transport = {"name": transport, "convergence": "1ms"}
    assert run(slow, transport, write, outage).seconds < 1.03 * run({}, transport, write, outage).seconds


@pytest.mark.parametrize("rate", ["100M", "10M"])
@pytest.mark.parametrize("transport", ["roce", "metaroce"])
def test_a_slowed_fabric_is_not_taken_for_dead(transport, rate):
    slowed = [{"link": "uplinks", "do": "slow", "rate": rate}]
    (flow,) = run({"spines": 2}, transport, [{"from": "h1", "to": "h5", "size": "512KiB"}], slowed).flows
    assert flow.verified
