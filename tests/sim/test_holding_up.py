"""MRC away from the shipped experiments: large incasts, and slow links, ports and fabrics."""

import pytest

from mrclab import run

EIGHT_UPLINKS = {"planes": 2, "leaves": 3, "spines": 4, "hosts_per_leaf": 1, "link_rate": "100G"}
CUT = {"link": "p1l1 p1s1", "do": "down"}


def simulate(topology, traffic, faults=(), **more):
    result = run({"topology": topology, "traffic": [traffic], "faults": list(faults), **more}, engine="sim")
    assert result.passed, result.error
    return result


def write(*faults, size="8MiB", **topology):
    return simulate({**EIGHT_UPLINKS, **topology}, {"from": "h1", "to": "h2", "size": size}, faults).flows[0]


def total(result, count):
    return sum(getattr(flow, count) for flow in result.flows)


@pytest.mark.parametrize("senders", [2, 16, pytest.param(99, marks=pytest.mark.slow)])
@pytest.mark.parametrize("planes", [1, 8])
@pytest.mark.parametrize("rate", ["10M", "100G"])
def test_an_incast_fills_the_receivers_ports_and_evicts_nothing(senders, planes, rate):
    topology = {"planes": planes, "leaves": 1, "spines": 0, "hosts_per_leaf": senders + 1, "link_rate": rate}
    size = "32KiB" if planes == 1 else "128KiB"
    (incast,) = simulate(topology, {"pattern": "incast", "to": "h1", "size": size}).traffic
    assert incast.evictions == 0
    assert senders < 16 or incast.efficiency >= 0.75


def test_without_pacing_trimmed_headers_starve_the_data():
    experiment = {
        "topology": {"planes": 1, "leaves": 1, "spines": 0, "hosts_per_leaf": 100},
        "traffic": [{"pattern": "incast", "to": "h1", "size": "32KiB"}],
        "timeout": "500ms",
    }
    paced, unpaced = (
        run(experiment, engine="sim", set={"transport.params.pacing": on}).traffic[0] for on in (True, False)
    )
    assert paced.bytes > 4 * unpaced.bytes


def test_a_healthy_all_to_all_sends_hardly_any_probes():
    topology = {"planes": 2, "leaves": 4, "spines": 4, "hosts_per_leaf": 4, "link_rate": "100G"}
    result = simulate(topology, {"pattern": "alltoall", "size": "1MiB"})
    assert total(result, "probes") < total(result, "packets") / 100
    assert total(result, "evictions") == total(result, "retransmits") == 0


@pytest.mark.parametrize(
    "oddity",
    [
        {"link_overrides": [{"link": "p2l3 p2s1", "rate": "1G"}]},
        {"link_overrides": [{"link": "p2l3 p2s1", "delay": "1ms"}]},
        {"queue_limit": "16MiB"},
    ],
    ids=["a slow link elsewhere", "a long link elsewhere", "deep queues"],
)
def test_what_a_write_never_meets_does_not_slow_its_recovery(oddity):
    assert write(CUT, **oddity).goodput_bps > 0.97 * write(CUT).goodput_bps


@pytest.mark.parametrize("rate", ["50G", "10G", "1G", "10M"])
def test_one_slow_uplink_of_eight_costs_little(rate):
    least_bps = 0.85 * write().goodput_bps
    assert write(link_overrides=[{"link": "p1l1 p1s1", "rate": rate}]).goodput_bps > least_bps
    assert write({"link": "p1l1 p1s1", "do": "slow", "rate": rate}).goodput_bps > least_bps


@pytest.mark.parametrize("port", ["h1 p1l1", "h2 p1l2"])
@pytest.mark.parametrize("rate", ["50G", "25G", "10G"])
def test_a_slowed_port_costs_no_more_than_a_dead_one_and_is_not_evicted(port, rate):
    slowed = write({"link": port, "do": "slow", "rate": rate, "at": "50us"})
    assert slowed.goodput_bps >= write({"link": port, "do": "down", "at": "50us"}).goodput_bps
    assert slowed.evictions == 0


@pytest.mark.parametrize("rate", ["1G", "100M"])
@pytest.mark.parametrize(("port", "rtts"), [("h1 p1l1", 0.2), ("h2 p1l2", 3)])
def test_a_nearly_dead_port_costs_only_the_time_to_find_that_out(port, rtts, rate):
    """A dead port is announced at once. Only its own host knows at once that one has slowed."""
    slowed = write({"link": port, "do": "slow", "rate": rate, "at": "50us"})
    assert slowed.seconds < write({"link": port, "do": "down", "at": "50us"}).seconds + rtts * 9.4e-6


def test_a_port_that_regains_its_rate_stops_trimming():
    slow = {"link": "h2 p1l2", "do": "slow", "rate": "100M", "for": "100us"}
    result = simulate(EIGHT_UPLINKS, {"from": "h1", "to": "h2", "size": "8MiB"}, [slow])
    assert result.flows[0].bytes_per_plane[0] > 2**20


def test_the_bound_follows_a_receivers_port_however_much_the_fabric_can_queue():
    topology = {**EIGHT_UPLINKS, "uplink_rate": "50G", "queue_limit": "16MiB"}
    fault = {"link": "h2 p1l2", "do": "down", "for": "200us"}
    (entry,) = simulate(topology, {"from": "h1", "to": "h2", "duration": "400us"}, [fault]).traffic
    assert 150e9 < entry.bound_bps < 155e9


def test_a_slow_fabric_is_not_called_dead():
    flow = write({"link": "uplinks", "do": "slow", "rate": "100M"}, size="1MiB", planes=1, spines=2)
    assert flow.goodput_bps > 0.7 * 2 * 100e6


def test_flows_that_share_a_planes_last_uplink_get_equal_shares():
    traffic = [{"from": f"h{n}", "to": f"h{n + 4}", "duration": "500us"} for n in range(1, 5)]
    faults = [{"link": f"p1l1 p1s{n}", "do": "down"} for n in range(1, 4)]
    result = run({"topology": "rivals/testbed", "traffic": traffic, "faults": faults}, engine="sim")
    rates_bps = [flow.goodput_bps for flow in result.flows]
    assert min(rates_bps) > 0.85 * max(rates_bps)
