"""Random fabrics of every kind, through the real pipeline and the real transport."""

from collections import Counter
from itertools import combinations, pairwise
from random import Random

import pytest

import mrclab
from mrclab.compiler import build_program
from mrclab.controller.entries import Controller
from mrclab.fabric.graph import SACK_FRAME_BYTES, load_fabric
from mrclab.hosts import wire
from mrclab.inputs.schema import shipped_names
from mrclab.switch import Switch, load_pipeline

RATES = ["50Gbps", "100Gbps", "400Gbps"]


def two_tier(rng):
    slow = {"at": "p1s1", "rate": rng.choice(RATES), "delay": "2us"}
    return {"leaves": rng.randint(2, 3), "spines": rng.randint(1, 3), "link_overrides": [slow]}


def three_tier(rng):
    spines = rng.randint(1, 2)
    shape = {"pods": rng.randint(1, 3), "leaves": rng.randint(1, 2), "spines": spines}
    return {
        "kind": "three-tier",
        **shape,
        "cores": spines * rng.randint(1, 2),
        "core_rate": rng.choice(RATES),
    }


def mesh(rng):
    size = rng.randint(1, 3)
    shape = {"groups": rng.randint(2, 3), "leaves": size, "global_links": rng.randint(1, size**2)}
    return {"kind": "mesh", **shape, "hosts_per_leaf": 1, "detour": rng.randint(0, 3)}


def graph(rng):
    names = [f"n{number}" for number in range(rng.randint(2, 7))]
    tree = {(names[(index - 1) // 2], names[index]) for index in range(1, len(names))}
    pairs = [pair for pair in combinations(names, 2) if pair in tree or rng.random() < 0.3]
    return {
        "kind": "graph",
        "switches": {name: rng.randint(0, 2) for name in names} | {names[0]: 1, names[-1]: 1},
        "links": [{"link": p, "rate": rng.choice(RATES), "delay": f"{rng.randint(0, 3)}us"} for p in pairs],
        "detour": rng.randint(0, 2),
    }


@pytest.fixture(
    params=[(kind, seed) for kind in (two_tier, three_tier, mesh, graph) for seed in range(6)],
    ids=lambda param: f"{param[0].__name__}-{param[1]}",
)
def fabric(request):
    kind, seed = request.param
    rng = Random(seed)
    common = {"planes": rng.randint(1, 3), "link_rate": "100Gbps", "max_paths": rng.choice([None, 3])}
    return load_fabric(common | kind(rng))


@pytest.fixture(scope="module")
def pipeline():
    return load_pipeline(build_program().json_path.read_text())


def test_every_ev_follows_its_path_and_ecmp_takes_a_shortest_one(fabric, pipeline):
    switches = {name: Switch(pipeline) for name in fabric.switches}
    for name, switch in switches.items():
        for entry in Controller(fabric, 1e-6).entries(name):
            switch.insert(entry)

    def walk(node, route):
        visited, frame = [], route.frame(46, wire.ACK, 1, 0, 0, bytes(4))
        while node in switches:
            visited.append(node)
            ((port, _, frame),) = switches[node].process(frame, 1, 0)
            node = list(fabric.wires[node])[port - 1]
        return tuple(visited), node

    for pair in combinations(fabric.hosts, 2):
        for source, target in (pair, pair[::-1]):
            ends = fabric.hosts[source].address.packed, fabric.hosts[target].address.packed
            paths = fabric.paths(source, target)
            for ev, path in enumerate(paths):
                leaf = fabric.leaf_of(source, path.plane)
                routed = wire.Route(path.plane, *ends, fabric.path_address(path, target), ev)
                assert walk(leaf, routed) == (path.switches, target)
                visited, reached = walk(leaf, wire.Route(path.plane, *ends, None, ev))
                assert (len(visited), reached) == (len(paths[0].switches), target)


def test_paths_are_plane_major_symmetric_and_rightly_timed(fabric):
    bits, longest_s = 8 * (fabric.frame_bytes + SACK_FRAME_BYTES), 0
    for source, target in combinations(fabric.hosts, 2):
        paths = fabric.paths(source, target)
        each = len(paths) // len(fabric.planes)
        assert [path.plane for path in paths] == [plane for plane in fabric.planes for _ in range(each)]
        assert len(set(paths)) == len(paths) and each <= fabric.topology.paths_per_plane
        for path, back in zip(paths, fabric.paths(target, source), strict=True):
            assert back.switches == path.switches[::-1]
            assert len(set(path.switches)) == len(path.switches) <= 5
            wires = [fabric.wire(*hop) for hop in pairwise((source, *path.switches, target))]
            assert path.rtt_s == pytest.approx(sum(bits / w.rate_bps + 2 * w.delay_s for w in wires))
            longest_s = max(longest_s, path.rtt_s)
    assert fabric.base_rtt_s == longest_s
    assert load_fabric(fabric.topology.plain()).links == fabric.links


def test_a_permutation_verifies_with_no_false_alarm(fabric):
    traffic = [{"pattern": "permutation", "size": "192KiB"}]
    result = mrclab.run({"topology": fabric.topology.plain(), "traffic": traffic}, engine="sim")
    assert all(flow.verified and not flow.evictions and not flow.timeouts for flow in result.flows)


def test_a_detour_adds_longer_paths_after_the_shortest():
    def routes(detour):
        fabric = load_fabric({"kind": "mesh", "planes": 1, "groups": 1, "leaves": 4, "detour": detour})
        return ["".join(name[-1] for name in path.switches) for path in fabric.paths("h1", "h8")]

    assert routes(0) == ["14"]
    assert routes(1) == ["14", "124", "134"]
    assert routes(2) == ["14", "124", "134", "1234", "1324"]


def test_capped_paths_are_spread_evenly():
    shape = {"pods": 2, "leaves": 8, "spines": 4, "cores": 32, "hosts_per_leaf": 1}
    fabric = load_fabric({"kind": "three-tier", "planes": 1, **shape, "max_paths": 8})
    assert list(Counter(path.switches[1] for path in fabric.paths("h1", "h16")).values()) == [2] * 4
    across = [path for a in range(1, 9) for b in range(9, 17) for path in fabric.paths(f"h{a}", f"h{b}")]
    per_core = Counter(path.switches[2] for path in across)
    assert len(per_core) == 32 and max(per_core.values()) < 2 * len(across) / 32


def test_the_rivals_are_like_for_like():
    names = [name for name in shipped_names("topologies") if name.startswith("rivals/")]
    assert len(names) >= 9
    for name in names:
        fabric, rate_bps = load_fabric(name), 400e9 if "testbed" in name else 800e9
        assert (len(fabric.hosts), fabric.host_rate_bps("h1")) == (16, rate_bps), name
    flat, clos = load_fabric("rivals/mesh"), load_fabric("rivals/two-tier")
    assert (len(flat.switches), len(flat.links)) == (len(clos.switches), len(clos.links))


@pytest.mark.mininet
def test_a_graph_carries_a_write_on_mininet(switch):
    triangle = {"switches": {"west": 1, "east": 1, "hub": 0}, "links": ["west east", "west hub", "hub east"]}
    topology = {"kind": "graph", "planes": 1, "detour": 1, **triangle}
    traffic = [{"pattern": "write", "from": "h1", "to": "h2", "size": "128KiB"}]
    (flow,) = mrclab.run({"topology": topology, "traffic": traffic}, engine="mininet", switch=switch).flows
    assert flow.verified and flow.paths_used == 2
