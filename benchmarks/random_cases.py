"""Random experiments: lopsided fabrics, overlapping faults, and transfers of at least 100 round trips."""

from math import ceil
from random import Random
from typing import NamedTuple

from mrclab.errors import InputError
from mrclab.fabric.graph import load_fabric
from mrclab.fabric.topology import MIN_RATE_BPS
from mrclab.workloads.entry import Traffic

ROUND_TRIPS = 100
# Each rate, with delays that make a round trip from 4 to about 30 packets long.
LINKS = [(10e6, 1e-6), (10e6, 1e-3), (1e9, 1e-6), (25e9, 1e-6), (100e9, 2e-7), (100e9, 1e-6), (400e9, 2e-7)]
STALL_ROUND_TRIPS = 50


class Case(NamedTuple):
    experiment: dict
    stall_s: float  # nothing arriving for this long is a stall


def rate(bps):
    return f"{max(round(bps), round(MIN_RATE_BPS))}bps"


def time(seconds):
    return f"{round(seconds * 1e9)}ns"


def draw_shape(rng):
    kind = rng.choices(["two-tier", "three-tier", "mesh"], [8, 1, 1])[0]
    if kind == "three-tier":
        return {"kind": kind, "pods": 2, "leaves": 2, "spines": 2, "cores": rng.choice([2, 4])}
    if kind == "mesh":
        return {"kind": kind, "groups": rng.randint(2, 3), "leaves": rng.randint(2, 3)}
    return {"leaves": rng.choice([2, 2, 3, 4, 8]), "spines": rng.choice([1, 2, 3, 4, 4, 8, 8, 16])}


def draw_topology(rng):
    rate_bps, delay_s = rng.choice(LINKS)
    mtu = rng.choice([4096] * 7 + [2048])
    topology = {
        **draw_shape(rng),
        "planes": rng.choice([1, 1, 2, 2, 4, 4, 8]),
        "hosts_per_leaf": rng.choice([1, 2, 2, 4, 4, 8, 16]),
        "link_rate": rate(rate_bps),
        "link_delay": time(delay_s),
        "mtu": mtu,
    }
    if rng.random() < 0.2:
        topology["uplink_rate"] = rate(rate_bps * rng.choice([0.25, 0.5, 2, 4]))
    if rng.random() < 0.4:
        topology["queue_limit"] = mtu * rng.choice([4, 8, 16, 64, 256, 4096])
    even = load_fabric(topology)
    uplinks = [link for link in even.links if link.node in even.switches]
    overrides = []
    for link in rng.sample(uplinks, min(rng.choice([0, 0, 1, 1, 2, 4]), len(uplinks))):
        slower = {"rate": rate(link.rate_bps / rng.choice([2, 4, 10, 100]))}
        longer = {"delay": time(even.base_rtt_s * rng.choice([0.25, 0.5, 1, 5]))}
        overrides.append({"link": [link.node, link.peer], **rng.choice([slower, longer])})
    return {**topology, "link_overrides": overrides}


def draw_traffic(rng, fabric):
    """The entry, its pairs, and the longest of their quickest round trips."""
    hosts = rng.sample(list(fabric.hosts), len(fabric.hosts))
    pattern = rng.choices(["write", "incast", "permutation", "alltoall"], [4, 3, 3, 1])[0]
    some = hosts[: rng.choice([2, 3, 4, 6, 8, 16, 32, 128])]
    if pattern == "write":
        entry, sharing = {"from": hosts[0], "to": hosts[1]}, 1
    elif pattern == "incast":
        entry, sharing = {"from": some[1:], "to": some[0]}, len(some) - 1
    else:
        entry, sharing = {"hosts": some[:8] if pattern == "alltoall" else some}, 1
    entry = {"name": "traffic", "pattern": pattern, **entry}
    pairs = Traffic.check({**entry, "size": 1}).pairs(fabric, 1)
    rtt_s = max(min(path.rtt_s for path in fabric.paths(*pair)) for pair in pairs)
    size = ceil(ROUND_TRIPS * rtt_s * fabric.host_rate_bps("h1") / 8 / sharing)
    if pattern == "alltoall":  # its size is shared among all hosts, the sender included
        return {**entry, "size": size * len(entry["hosts"]) // (len(entry["hosts"]) - 1)}, pairs, rtt_s
    return {**entry, "size": max(size, 32 * 1024)}, pairs, rtt_s


def links_of(pair, path):
    nodes = [pair.source, *path.switches, pair.target]
    return [(nodes[i], nodes[i + 1]) for i in range(len(nodes) - 1)]


def draw_fault(rng, fabric, link, rtt_s):
    ends = {"link": rng.sample(link, 2), "one_way": rng.random() < 0.2}
    switch = {"switch": rng.choice([node for node in link if node in fabric.switches])}
    slower_bps = fabric.wire(*link).rate_bps / rng.choice([2, 4, 10, 30, 100, 1000])
    return rng.choice(
        [
            {"do": "down", **ends},
            {"do": "down", **ends},
            {"do": "flap", "period": time(max(rng.uniform(4, 60) * rtt_s, fabric.base_rtt_s)), **ends},
            {"do": "loss", "fraction": rng.choice([0.001, 0.01, 0.05, 0.2, 0.5]), **ends},
            {"do": "loss", "ber": rng.choice([1e-7, 1e-6, 1e-4]), **ends},
            {"do": "slow", "rate": rate(slower_bps), **ends},
            {"do": "slow", "rate": rate(slower_bps), **ends},
            {"do": "down", **switch},
            {"do": "reboot", "for": time(rng.uniform(10, 60) * rtt_s), **switch},
            {"do": "deny", **switch},
        ]
    )


def draw_faults(rng, fabric, pairs, rtt_s):
    """They hit links that the traffic uses, and spare one quick path of each pair, all in one plane."""
    plane = rng.choice(fabric.planes)
    spared = set()
    for pair in pairs:
        paths = [path for path in fabric.paths(*pair) if path.plane == plane]
        spared.update(map(frozenset, links_of(pair, min(paths, key=lambda path: path.rtt_s))))
    faults = []
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4, 6])):
        for _ in range(10):
            pair = rng.choice(pairs)
            link = rng.choice(links_of(pair, rng.choice(fabric.paths(*pair))))
            fault = draw_fault(rng, fabric, link, rtt_s)
            hit = set(fault.get("link") or [fault["switch"]])
            can_slow = fabric.wire(*link).rate_bps > MIN_RATE_BPS
            if not any(hit <= each for each in spared) and (can_slow or fault["do"] != "slow"):
                at = {"at": time(rng.choice([0, rng.uniform(0, 80)]) * rtt_s)}
                lasting = {"for": time(rng.uniform(5, 80) * rtt_s)} if rng.random() < 0.5 else {}
                faults.append({**at, **lasting, **fault})
                break
    return faults


def draw(seed, most_packets):
    """A draw that is too large or is refused gives way to the next."""
    rng = Random(f"campaign {seed}")
    while True:
        try:
            topology = draw_topology(rng)
            fabric = load_fabric(topology)
        except InputError:
            continue
        entry, pairs, rtt_s = draw_traffic(rng, fabric)
        each = entry["size"] / (len(entry["hosts"]) if entry["pattern"] == "alltoall" else 1)
        if len(pairs) * each / topology["mtu"] <= most_packets:
            faults = draw_faults(rng, fabric, pairs, rtt_s)
            experiment = {"engine": "sim", "topology": topology, "traffic": [entry], "faults": faults}
            # The log tells of progress only every two of the fabric's longest round trips.
            stall_s = STALL_ROUND_TRIPS * rtt_s + 2 * fabric.base_rtt_s
            return Case({**experiment, "timeout": "3600s"}, stall_s)
