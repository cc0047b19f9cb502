"""Random fabrics, traffic and faults: no transport beats the bound."""

from random import Random

import pytest

from mrclab import run
from mrclab.fabric.graph import load_fabric

SHAPES = [
    {"leaves": 2, "spines": 1, "hosts_per_leaf": 2},
    {"leaves": 3, "spines": 2, "hosts_per_leaf": 2},
    {"leaves": 2, "spines": 3, "hosts_per_leaf": 3},
    {"kind": "three-tier", "pods": 2, "leaves": 2, "spines": 2, "cores": 2, "hosts_per_leaf": 1},
    {"kind": "mesh", "groups": 2, "leaves": 2, "hosts_per_leaf": 1},
    {"kind": "graph", "switches": dict.fromkeys("abcd", 1), "links": ["a b", "b c", "c d", "d a"]},
]


def random_topology(rng):
    rate_bps = rng.choice([1e7, 1e11])
    topology = {
        **rng.choice(SHAPES),
        "planes": rng.randint(1, 3),
        "link_rate": rate_bps,
        "uplink_rate": rate_bps * rng.choice([0.1, 0.5, 1, 1, 4]),
        "link_delay": rng.choice(["0", "1us", "3us"]),
        "mtu": rng.choice([1024, 4096, 4096]),
        "queue_limit": rng.choice([None, None, "16KiB", "512KiB"]),
    }
    fabric = load_fabric(topology)
    link = rng.choice([link for link in fabric.links if link.node in fabric.switches])
    change = rng.choice([{"rate": rate_bps / 5}, {"rate": rate_bps * 2}, {"delay": "10us"}])
    return {**topology, "link_overrides": [{"link": [link.node, link.peer], **change}] * rng.randint(0, 1)}


def random_traffic(rng, fabric):
    a, b = rng.sample(list(fabric.hosts), 2)
    size = rng.choice([1, 5000, 2**15, 2**18, 2**19])
    amount = rng.choice([{"size": size}, {"duration": f"{rng.uniform(0.1, 15) * fabric.base_rtt_s}s"}])
    job = {"size": 4 * (size // 16 + 1), "steps": rng.randint(1, 3)}
    compute = f"{rng.choice([0, 3]) * fabric.base_rtt_s}s"
    matrix = (
        f"0->2 start 0 size {size} send_done_trigger 1\n2->1 trigger 1 size {size}\n"
        f"3->1 start {rng.uniform(0, 9) * fabric.base_rtt_s:.9f} size 9000\ntrigger id 1 oneshot\n"
    )
    return rng.choice(
        [
            *[{"from": a, "to": b, "connections": rng.choice([1, 4]), **amount}] * 3,
            *[{"pattern": "incast", "to": a, **amount}, {"pattern": "permutation", **amount}] * 2,
            {"pattern": "training", "compute": compute, "overlap": rng.random() < 0.5, **job},
            {"pattern": rng.choice(["alltoall", "pipeline"]), "compute": compute, **job},
            {"pattern": "matrix", "matrix": matrix, "start_unit": "s"},
        ]
    )


def random_fault(rng, fabric, can_deny):
    def rtts(low, high):
        return f"{rng.uniform(low, high) * fabric.base_rtt_s}s"

    link, switch = rng.choice(fabric.links), rng.choice(list(fabric.switches))
    one = {"link": rng.sample([link.node, link.peer], 2), "one_way": rng.random() < 0.4}
    links = rng.choice([one, one, {"link": "all"}, {"link": "uplinks"}])
    path = rng.choice(fabric.paths("h1", "h4")).switches
    faults = [
        {"do": "down", **one},
        {"do": "down", **rng.choice([{"switch": switch}, {"plane": 1}, links]), "for": rtts(0.1, 9)},
        {"do": "flap", "period": rtts(0.6, 9), **links},
        {"do": "storm", "period": rtts(0.5, 4), "link": "all"},
        {"do": "loss", **rng.choice([{"fraction": 0.02}, {"fraction": 0.5}, {"ber": 2e-5}]), **links},
        *[{"do": "slow", "rate": fabric.slowest_rate_bps / rng.choice([2, 8]), **links}] * 2,
        {"do": "reboot", "switch": switch, "for": rtts(0.1, 9)},
        *[{"do": "deny", **rng.choice([{"switch": switch}, {"path": path}])}] * can_deny,
    ]
    fault = {
        "at": rng.choice(["0", rtts(0, 8)]),
        "for": rng.choice([None, rtts(0.1, 20)]),
        **rng.choice(faults),
    }
    return {**fault, "rate": f"{max(fault['rate'], 1e5)}bps"} if "rate" in fault else fault


def random_case(seed):
    rng = Random(seed)
    topology, transport = random_topology(rng), ("mrc", "roce", "metaroce")[seed % 3]
    fabric = load_fabric(topology)
    return {
        "engine": "sim",
        "seed": seed,
        "topology": topology,
        "transport": transport,
        "timeout": f"{300 * fabric.base_rtt_s}s",
        "traffic": [random_traffic(rng, fabric) for _ in range(rng.choice([1, 1, 2]))],
        "faults": [random_fault(rng, fabric, transport == "mrc") for _ in range(rng.randint(0, 4))],
    }


@pytest.mark.parametrize("seed", range(90))
def test_no_transport_beats_the_bound(seed):
    result = run(random_case(seed))
    for entry in result.traffic:
        if entry.efficiency is None:
            assert entry.no_bound_reason and (entry.bytes == 0 or not result.passed)
        else:
            assert 0 <= entry.efficiency <= 1
