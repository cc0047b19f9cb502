"""The bound, on logs written by hand: against arithmetic, and against a search of every cut."""

from itertools import combinations
from random import Random

import pytest

from mrclab import Lab
from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec
from mrclab.results.capacity import Capacity, Outages
from mrclab.results.cuts import Cuts
from mrclab.results.events import make_event
from mrclab.results.figures import summarize
from mrclab.results.ways import Ways
from mrclab.workloads.entry import Pair

G = 1e9
FABRIC = {
    "planes": 4,
    "leaves": 3,
    "spines": 4,
    "hosts_per_leaf": 4,
    "link_rate": "100G",
    "uplink_rate": "25G",
}
COUNTS = "retransmits duplicates out_of_order trims marks losses timeouts evictions restorations probes"


def bound_bps(pairs, faults=(), size=None, seconds=1.0, **topology):
    """Each fault is its keys, then when it starts and ends."""
    with Lab({**FABRIC, **topology}, engine="sim") as lab:
        events, planes = [next(lab.session.log.read())], len(lab.fabric.planes)
    for number, (spec, *edges_s) in enumerate(faults):
        events.append(make_event(0, "fault", {"fault": f"f{number}", "target": "", "spec": spec}))
        for t, kind in zip(edges_s, ["fault_on", "fault_off"] * len(edges_s), strict=False):
            events.append(make_event(t, kind, {"fault": f"f{number}"}))
    for pair in pairs:
        source, target = pair.split()
        flow = {"flow": pair, "group": "entry", "source": source, "target": target}
        end = {"start_s": 0, "end_s": seconds, "error": None, "verified": True, "packets_per_ev": []}
        placed = {"bytes_per_plane": [size or 4096] + [0] * (planes - 1), "packets": (size or 4096) // 4096}
        events.append(make_event(0, "flow", {**flow, "at_s": 0, "size": size}))
        events.append(make_event(seconds, "flow_end", flow | end | placed | dict.fromkeys(COUNTS.split(), 0)))
    return summarize(events).traffic[0].bound_bps


def down(link, *edges_s, **keys):
    return {"do": "down", "link": link, **keys}, *(edges_s or [0])


@pytest.mark.parametrize(
    ("pairs", "faults", "gbps"),
    [
        (["h1 h5"], [], 400),
        (["h1 h5"], [down("h1 p1l1"), down("h5 p2l2")], 200),
        (["h1 h5"], [down("h1 p1l1"), down("h5 p1l2")], 300),
        (["h1 h5"], [down("p1l1 p1s1"), down("p1s2 p1l2")], 350),
        (["h1 h5"], [down("p1l1 p1s1"), down("p1s1 p1l2")], 375),
        (["h1 h5"], [down("p1s1 p1l1", one_way=True), down("p1l3 p1s1")], 400),
        (["h1 h5"], [down("h1 p1l1", 0.2, 0.6), ({"do": "down", "plane": 1}, 0.4, 0.7)], 350),
        (["h1 h5"], [({"do": "flap", "link": "h1 p1l1", "period": "0.5s"}, 0, 0.25, 0.5, 0.75)], 350),
        (["h1 h5"], [({"do": "slow", "link": "h5 p1l2", "rate": "10G"}, 0.5)], 355),
        (["h1 h5"], [({"do": "loss", "link": "h1 p1l1", "fraction": "20%"}, 0)], 380),
        (["h1 h5"], [({"do": "loss", "link": "h1 p1l1", "ber": 1e-5}, 0)], 372.06),
        (["h1 h5"], [({"do": "reboot", "switch": "p1s1", "for": "1s"}, 0, 0.4)], 390),
        (["h1 h5"], [({"do": "deny", "path": "p1l2 p1s1 p1l1"}, 0)], 375),
        (["h1 h9"], [({"do": "deny", "path": "p1l2 p1s1 p1l1"}, 0)], 400),
        (["h1 h5"], [down("uplinks")], 0),
        (["h1 h2"], [down("uplinks")], 400),
        (["h1 h5", "h2 h5"], [down("h1 p1l1"), down("h2 p1l1"), down("h1 p2l1")], 300),
        (["h1 h5", "h2 h9", "h3 h4"], [], 800),
        (["h1 h5", "h2 h9", "h6 h3", "h10 h4"], [down("p1l1 p1s1")], 750),
    ],
)
def test_a_stream_has_what_its_cuts_can_carry(pairs, faults, gbps):
    assert bound_bps(pairs, faults) == pytest.approx(gbps * G, rel=1e-3)


def test_a_transfer_takes_its_cuts_time_and_a_round_trip():
    size = 50_000_000 // 4096 * 4096
    sending_s, round_trip_s = 8 * size / (400 * G), 8 * 100e-6
    healthy = bound_bps(["h1 h5"], size=size, link_delay="100us")
    assert 8 * size / healthy == pytest.approx(sending_s + round_trip_s, rel=2e-3)
    late = bound_bps(["h1 h5"], [down("all", 0, 0.5)], size=size)
    assert 8 * size / late == pytest.approx(0.5 + sending_s, rel=1e-4)


def test_a_slow_link_off_the_path_changes_nothing():
    slow = [{"link": "l3 s1", "rate": "1Mbps", "delay": "10ms"}]
    assert bound_bps(["h1 h5"], size=2**20, link_overrides=slow) == bound_bps(["h1 h5"], size=2**20)


def test_cores_and_bridges_are_shared_by_the_flows_that_cross_them():
    pods = {
        "kind": "three-tier",
        "leaves": 2,
        "spines": 2,
        "cores": 2,
        "core_rate": "10G",
        "hosts_per_leaf": 1,
    }
    assert bound_bps(["h1 h3", "h2 h4"], **pods) == pytest.approx(4 * 20 * G)
    dumbbell = {
        **dict.fromkeys(("leaves", "spines", "hosts_per_leaf")),
        "kind": "graph",
        "switches": {"a": 1, "b": 1, "c": 1, "d": 1, "x": 0, "y": 0},
        "links": ["a x", "b x", "x y", "y c", "y d"],
    }
    assert bound_bps(["h1 h3", "h2 h4"], **dumbbell) == pytest.approx(4 * 25 * G)


def narrowest_by_search(fabric, senders, receiver, rate_bps):
    """Every way to part each plane's switches, over the wires of the fabric's own list of paths."""
    total = 0
    for plane in fabric.planes:
        wires = {
            fabric.wire(a, b)
            for sender in senders
            for path in fabric.paths(sender, receiver)
            if path.plane == plane
            for a, b in zip((sender, *path.switches), (*path.switches, receiver), strict=True)
        }
        switches = {wire.peer for wire in wires} - {receiver}
        sides = [{*senders, *some} for n in range(len(switches) + 1) for some in combinations(switches, n)]
        total += min(
            sum(rate_bps[w] for w in wires if w.node in side and w.peer not in side) for side in sides
        )
    return total


@pytest.mark.parametrize("seed", range(60))
def test_the_narrowest_cut_is_the_one_that_a_search_finds(seed):
    rng = Random(seed)
    shapes = [
        {"leaves": 3, "spines": 3},
        {"kind": "three-tier", "leaves": 2, "spines": 2, "cores": 2},
        {"kind": "mesh", "groups": 1, "leaves": 5},
    ]
    fabric = load_fabric({**rng.choice(shapes), "planes": 2, "link_rate": "100G", "uplink_rate": "40G"})
    rate_bps = {wire: wire.rate_bps for wires in fabric.wires.values() for wire in wires.values()}
    outages = []
    for wire in rng.sample(list(rate_bps), len(rate_bps) // 3):
        rate_bps[wire] = rng.choice([0, rng.randint(1, 39) * G])
        how = {"do": "slow", "rate": rate_bps[wire]} if rate_bps[wire] else {"do": "down"}
        outages.append(Outages(FaultSpec.check({"link": "all", **how}), [wire], [(0, 9)]))
    receiver, *senders = rng.sample(list(fabric.hosts), rng.randint(2, 5))
    cuts = Cuts(Capacity(fabric, outages), Ways(fabric, True), (0, 1), 4096, 0)
    found = 8 * cuts.supply(Pair(sender, receiver) for sender in senders).most_bytes(0, 1)
    assert found == pytest.approx(narrowest_by_search(fabric, senders, receiver, rate_bps))
