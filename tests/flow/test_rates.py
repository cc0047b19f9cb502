"""The rates that fluids get: by hand, against the definition of fairness, and against a maximum flow."""

from random import Random

import numpy as np
import pytest
from perfect import GB, TOPOLOGY, down, model, write
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from mrclab.engines.flow.constants import Constants, Recovery
from mrclab.engines.flow.limits import CORE, SENDER, Limits, Rows
from mrclab.fabric.graph import load_fabric

ROCE = {"name": "roce", "params": {"qps": 4}}
THREE_TIERS = TOPOLOGY | {"kind": "three-tier", "planes": 2, "pods": 3, "leaves": 2, "spines": 2, "cores": 4}


def seconds(*arguments, **keys):
    result = model(*arguments, **keys)
    assert result.passed, result.failure
    return pytest.approx(
        [flow.seconds for flow in sorted(result.flows, key=lambda flow: flow.group)], rel=1e-4
    )


@pytest.mark.parametrize("seed", range(30))
def test_every_stream_has_a_full_limit_on_which_none_gets_more(seed):
    rng = np.random.default_rng(seed)
    times = np.vstack([np.eye(8), rng.choice([0, 0, 0.5, 1, 2], (6, 8))])
    most = rng.choice([np.inf, np.inf, 0.1], 8)
    limits = Limits(Rows(sparse.csr_array(times), np.repeat([SENDER, CORE], [8, 6])), Constants())
    rates = limits.rates(tuple(range(8)), tuple(most))
    assert (times @ rates <= 1 + 1e-9).all() and (rates <= most).all()
    full = times[times @ rates > 1 - 1e-9]
    for stream, rate in enumerate(rates):
        assert rate == most[stream] or any(row[stream] and rate > rates[row > 0].max() - 1e-9 for row in full)


@pytest.mark.parametrize(
    ("faults", "expected_s"),
    [
        ([], 1),
        ([down("h1", "p1l1")], 4 / 3),
        ([down("h1", "p1l1"), down("h5", "p1l2")], 4 / 3),
        ([down("h1", "p1l1"), down("h5", "p2l2")], 2),
        ([down("h1", "p1l1", at="500ms", **{"for": "400ms"})], 1.1),
        ([down("p1l1", "p1s1")], 1),
        ([{"do": "slow", "link": ["h5", "p1l2"], "rate": "4Gbps"}], 4 / 3.5),
        ([{"do": "down", "link": "h5>p1l2"}], 1),
        ([{"do": "down", "plane": 2}], 4 / 3),
        ([{"do": "deny", "switch": "p1l2"}], 4 / 3),
        ([{"do": "down", "host": "h5", "at": "500ms", "for": "2s"}], 3),
        ([down("p1l1", "p1s1"), down("p1l1", "p1s2"), down("p1l2", "p1s3"), down("p1l2", "p1s4")], 4 / 3),
        ([{"do": "flap", "link": ["h1", "p1l1"], "period": "200ms", "for": "800ms"}], 1.1),
    ],
)
def test_one_sprayed_write(faults, expected_s):
    assert [expected_s] == seconds([write(1, 5)], faults)


def test_writes_share_a_port_until_the_shorter_ends():
    assert seconds([write(1, 5, 4), write(2, 5, 2)]) == [1.5, 1]
    assert seconds([write(1, 5, 3), write(2, 5, 1, rate="8Gbps")]) == [1, 1]
    assert seconds([write(1, 5, 4, name="a"), write(2, 5, 2, name="b", after="a")]) == [1, 0.5]


def test_a_leaf_with_half_the_uplinks_halves_what_leaves_it():
    writes = [write(host, host + 4) for host in (1, 2, 3, 4)]
    assert seconds(writes, topology=TOPOLOGY | {"spines": 2}) == [2] * 4
    assert seconds(writes, [down("p1l1", "p1s1")]) == [16 / 15] * 4
    assert seconds(writes, [down("p1l1", "p1s1"), down("p1l2", "p1s2")]) == [16 / 14] * 4


def test_a_stream_moves_what_fits_in_its_time():
    (flow,) = model([{"from": "h1", "to": "h5", "duration": "2s"}], [down("h1", "p1l1", at="1s")]).flows
    assert flow.bytes == pytest.approx(7 * GB) and flow.packets is None and flow.verified is None


def test_each_constant_has_its_effect():
    assert seconds([write(1, 5)], constants=Constants(efficiency=0.5)) == [2]
    assert seconds([write(1, 5)], constants=Constants(overhead_s=0.25)) == [1.25]
    assert seconds([write(1, 5), write(2, 5)], constants=Constants(crowding_last_hop=0.2)) == [2.2, 2.2]
    assert seconds([write(1, 5)], constants=Constants(crowding_last_hop=0.2, crowding_core=1)) == [1]
    assert seconds([write(1, 5)], topology=TOPOLOGY | {"spines": 1}, constants=Constants(full_core=0.5)) == [
        2
    ]
    assert seconds([write(1, 5)], constants=Constants(full_core=0.5, fan_in=0.5)) == [1]
    outage = [down("h1", "p1l1", at="100ms", **{"for": "400ms"})]
    hidden, felt = (Constants(recovery=lambda *_, lag_s=lag_s: Recovery(lag_s, 0.2)) for lag_s in (0.9, 1.0))
    assert seconds([write(1, 5)], outage, constants=hidden) == [1 + 0.6 / 4]
    assert seconds([write(1, 5)], outage, constants=felt) == [1 + 0.1 + 0.5 / 4]
    lossy = Constants(kept=lambda reach, loss: 0.5)
    assert seconds([write(1, 5)], [{"do": "loss", "link": "uplinks", "fraction": "1%"}], constants=lossy) == [
        2
    ]
    assert seconds([write(1, 2)], [{"do": "loss", "link": "uplinks", "fraction": "1%"}], constants=lossy) == [
        1
    ]


def test_a_cut_costs_by_its_length_and_nothing_on_a_link_that_is_not_yet_back_in_use():
    constants = Constants(recovery=lambda place, length_s: Recovery(1.0 + length_s, 0.2))
    first = down("p1l1", "p1s1", at="0ms", **{"for": "100ms"})
    soon, later = (down("p1l1", "p1s1", at=at, **{"for": "50ms"}) for at in ("250ms", "600ms"))
    assert seconds([write(1, 5)], [first], constants=constants) == [1.1]
    assert seconds([write(1, 5)], [first, soon], constants=constants) == [1.1]
    assert seconds([write(1, 5)], [first, later], constants=constants) == [1.1 + 0.55]


def test_outages_that_come_faster_than_the_recovery_end_and_are_warned_of():
    storm = {"do": "storm", "link": "uplinks", "period": "100ms", "down_for": "10ms", "for": "1h"}
    constants = Constants(recovery=lambda *_: Recovery(1.5, 0.0))
    result = model([write(1, 5)], [storm], constants=constants)
    assert result.passed and result.flows[0].seconds < 60
    assert any("faster than the traffic could recover" in text for text in result.warnings)
    assert not model([write(1, 5)], [storm | {"period": "1h"}], constants=constants).warnings


def test_equal_planes_go_at_the_pace_of_the_slowest():
    slow = [{"do": "slow", "link": ["h5", "p1l2"], "rate": "4Gbps"}]
    assert seconds([write(1, 5)], slow, transport={"params": {"equal_planes": True}}) == [2]


def test_roce_waits_for_routing_and_then_doubles_up_on_a_port():
    roce = ROCE | {"convergence": "300ms"}
    assert seconds([write(1, 5)], transport="roce") == [4]
    assert seconds([write(1, 5)], transport=roce) == [1]
    assert seconds([write(1, 5)], [down("h5", "p1l2", at="500ms")], transport=roce) == [
        1.5
    ]  # two QPs' bytes, less half of one's
    assert seconds([write(1, 5)], [down("h1", "p1l1", at="500ms")], transport=roce) == [0.5 + 1]


def test_maintenance_costs_roce_only_what_its_drain_leaves_undone():
    topology, roce = TOPOLOGY | {"spines": 1, "hosts_per_leaf": 1}, ROCE | {"convergence": "300ms"}
    ring = [{"pattern": "sendrecv", "hosts": ["h1", "h2"], "size": 4 * GB}]
    for drain, moved_s in (
        ("400ms", 0.3),
        ("100ms", 0.1),
    ):  # at the whole rate, before a QP changes its plane
        fault = {"do": "maintenance", "switch": "p1s1", "drain": drain, "for": "1min"}
        assert model(ring, [fault], topology, transport=roce).seconds == pytest.approx(
            0.3 + 2 * (1 - moved_s), rel=1e-4
        )


def test_a_write_with_no_path_fails_when_its_patience_ends():
    result = model(
        [write(1, 5)], [{"do": "down", "host": "h5", "at": "500ms"}], constants=Constants(patience_s=2)
    )
    (flow,) = result.flows
    assert (flow.seconds, flow.bytes) == (2.5, 2 * GB) and "'down' left it no path" in flow.error
    assert "stands still" in model([write(1, 5)], [{"do": "down", "host": "h5"}]).error


def damage(fabric, rng):
    links = rng.sample([link for link in fabric.links if link.node not in fabric.hosts], 6)
    return [down(link.node, link.peer) for link in links], {
        frozenset((link.node, link.peer)) for link in links
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_sprayed_write_gets_the_maximum_flow_over_its_paths(seed):
    topology = THREE_TIERS | {"uplink_rate": "4Gbps", "core_rate": "2Gbps", "hosts_per_leaf": 1}
    fabric = load_fabric(topology)
    faults, dead = damage(fabric, Random(seed))
    number = {node: index for index, node in enumerate(fabric.wires)}
    capacities = np.zeros((len(number), len(number)), np.int32)
    for path in fabric.paths("h1", "h6"):
        for node, peer in zip(("h1", *path.switches), (*path.switches, "h6"), strict=True):
            capacities[number[node], number[peer]] = (
                fabric.wire(node, peer).rate_bps / 1e9 * ({node, peer} not in dead)
            )
    most_gbps = maximum_flow(sparse.csr_array(capacities), number["h1"], number["h6"]).flow_value
    assert [32 / most_gbps] == seconds([write(1, 6)], faults, topology)


@pytest.mark.parametrize("seed", range(8))
def test_roce_takes_the_same_paths_by_arithmetic_as_by_searching_the_graph(seed):
    topology = THREE_TIERS | {"spines": 4, "cores": 12} if seed % 2 else TOPOLOGY | {"spines": 6}
    faults, _ = damage(load_fabric(topology), Random(seed))
    faults = [fault | {"at": f"{200 * index}ms", "for": "700ms"} for index, fault in enumerate(faults)]
    keys = {"transport": ROCE | {"convergence": "50ms"}, "seed": seed}
    by_arithmetic, by_search = (
        model([{"pattern": "permutation", "size": 4 * GB}], faults, topology | cap, **keys).flows
        for cap in ({}, {"max_paths": 64})
    )
    assert [flow.seconds for flow in by_arithmetic] == pytest.approx([flow.seconds for flow in by_search])
    assert len({round(flow.seconds, 3) for flow in by_search}) > 2


def test_a_mesh_uses_its_detours():
    mesh = {"kind": "mesh", "planes": 1, "groups": 1, "leaves": 4, "hosts_per_leaf": 1, "link_rate": "24Gbps"}
    mesh |= {"uplink_rate": "8Gbps"}
    assert seconds([write(1, 2, 3)], topology=mesh) == [1]
    assert seconds([write(1, 2, 3)], [down("p1l1", "p1l2")], mesh) == [1.5]
    assert seconds([write(1, 2, 3)], topology=mesh, transport="roce") == [3]


def test_connections_that_have_lost_the_same_plane_share_the_others():
    two = TOPOLOGY | {"planes": 2}
    lost = [down("h1", "p1l1"), down("h5", "p1l2")]
    assert seconds([write(1, 9), write(5, 9)], lost, two) == [8, 8]
    assert seconds([write(9, 1), write(9, 5)], lost, two) == [8, 8]
    assert seconds([write(1, 9), write(5, 10)], lost, two | {"spines": 1}) == [8, 8]
    assert seconds([write(1, 9), write(5, 10)], lost, two) == [4, 4]


def test_leaves_that_have_lost_the_same_spines_share_the_others():
    faults = [down(f"p1l{leaf}", f"p1s{spine}") for leaf in (1, 2) for spine in (1, 2, 3)]
    assert seconds([write(1, 9), write(5, 10)], faults, TOPOLOGY | {"planes": 1}) == [8, 8]


@pytest.mark.parametrize("cap", [{}, {"max_paths": 4}])
def test_a_write_waits_while_its_acknowledgements_have_no_way_back(cap):
    faults = [{"do": "down", "link": f"p{plane}l1>h1", "for": "2s"} for plane in (1, 2, 3, 4)]
    assert seconds([write(1, 5)], faults, TOPOLOGY | cap) == [3]
    assert seconds([write(1, 5)], faults[1:], TOPOLOGY | cap) == [1]


def test_slowdown_is_against_an_idle_fabric():
    (entry,) = model([{"pattern": "incast", "from": ["h2", "h3"], "to": "h1", "size": GB}]).traffic
    assert entry.slowdown_p50 == pytest.approx(2, rel=0.03)
