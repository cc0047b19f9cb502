"""Random fabrics, traffic and faults: every write ends with the right bytes, or with a clear failure."""

from random import Random

import pytest

from mrclab import Lab
from mrclab.fabric.graph import load_fabric
from mrclab.hosts.mrc.watchdog import PATIENCE_S


def random_lab(rng):
    fabric = load_fabric(
        {
            "planes": rng.randint(1, 4),
            "leaves": rng.randint(2, 3),
            "spines": rng.randint(1, 3),
            "hosts_per_leaf": rng.randint(1, 3),
            "link_rate": rng.choice(["10Mbps", "1Gbps", "100Gbps"]),
            "link_delay": rng.choice(["0", "200ns", "2us"]),
            "mtu": rng.choice([1024, 4096]),
            "trimming": rng.random() < 0.8,
        }
    )
    params = {
        "first_psn": 2**24 - rng.randint(1, 150),
        "mpr": rng.choice([1, 32]),
        "evs": rng.choice([2, 256]),
    }
    transport = {"policy": rng.choice(["rotation", "round-robin", "random", "reps"]), "params": params}
    return Lab(fabric, engine="sim", transport=transport, seed=rng.getrandbits(16))


def spare_one_way_through(lab, rng):
    """Random faults on everything but one spine, its plane's leaves, and the links between them and the hosts."""
    fabric, rtt_s = lab.fabric, lab.fabric.base_rtt_s
    spine = rng.choice([switch for switch in fabric.switches.values() if switch.role == "spine"])
    kept = {spine.name, *fabric.hosts, *(fabric.leaf_of(host, spine.plane) for host in fabric.hosts)}
    links = [link for link in fabric.links if not {link.node, link.peer} <= kept]
    for _ in range(rng.randint(0, 12) if links else 0):
        link = rng.choice(links)
        ends = {"link": rng.sample([link.node, link.peer], 2), "one_way": rng.random() < 0.4}
        switch = rng.choice([name for name in fabric.switches if name not in kept])
        fault = rng.choice(
            [
                {"do": "down", **ends},
                {"do": "flap", "period": rng.uniform(1, 40) * rtt_s, **ends},
                {"do": "loss", "fraction": rng.choice([0.01, 0.3, 0.9]), **ends},
                {"do": "loss", "ber": 1e-4, **ends},
                {"do": "down", "switch": switch},
                {"do": "reboot", "switch": switch, "for_": 9 * rtt_s},
                {"do": "deny", "switch": switch},
                {"do": "slow", "rate": f"{link.rate_bps / 20}bps", **ends},
            ]
        )
        lab.fault(
            **{
                "at": rng.uniform(0, 8) * rtt_s,
                "for_": rng.choice([None, rng.uniform(1, 50) * rtt_s]),
                **fault,
            }
        )


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 80))]
)
def test_while_a_path_remains_every_write_lands_exactly_once(seed):
    rng = Random(seed)
    with random_lab(rng) as lab:
        spare_one_way_through(lab, rng)
        mtu, hosts = lab.fabric.topology.mtu, list(lab.fabric.hosts)
        flows = lab.traffic(pattern="incast", to=rng.choice(hosts), size=rng.randint(1, 60 * mtu))
        flows += lab.traffic(pattern="permutation", size=rng.randint(1, 200 * mtu), at=lab.fabric.base_rtt_s)

        # And real bytes, in many messages on one connection.
        a, b = rng.sample(hosts, 2)
        sizes = [rng.choice([0, 1, mtu, rng.randint(1, 9 * mtu)]) for _ in range(40)]
        source, target = lab.register(a, rng.randbytes(sum(sizes))), lab.register(b, sum(sizes))
        qp, posted = lab.connect(a, b), []
        for index, size in enumerate(sizes):
            qp.peer.post_receive()
            offset = sum(sizes[:index])
            posted.append(
                qp.post_write(source, target, size, offset=offset, target_offset=offset, immediate=index)
            )

        assert [(done.id, done.error) for done in qp.wait(40)] == [(request, None) for request in posted]
        assert [(done.immediate, done.size) for done in qp.peer.poll()] == list(enumerate(sizes))
        assert target.read() == source.read()
        assert sum(qp.peer.stats().bytes_per_plane) == sum(sizes)
        for flow in flows:
            result = flow.wait()
            assert (result.error, result.verified, result.bytes) == (None, True, flow.size)


@pytest.mark.parametrize("seed", range(25))
def test_with_no_path_left_a_write_fails_within_its_timeout(seed):
    rng = Random(seed)
    with random_lab(rng) as lab:
        source, target = rng.sample(list(lab.fabric.hosts), 2)
        flow = lab.write(source, target, "1GiB")
        lab.sleep(rng.uniform(0, 5) * lab.fabric.base_rtt_s)
        leaving = rng.choice(
            [source, target]
        )  # data may go by one plane and SACKs by another, so cut one way
        for plane in lab.fabric.planes:
            host = rng.choice([source, target])
            leaf = lab.fabric.leaf_of(host, plane)
            link = {"link": [host, leaf] if host == leaving else [leaf, host], "one_way": rng.random() < 0.5}
            lab.fault(do="down", **rng.choice([link, {"switch": leaf}, {"plane": plane}]))
        timing = lab.engine.hosts[source].agent.qps[flow.local.qpn].peer.timing
        # Seven waits, then four that double, and more of those until it has been patient. Resends may be paced.
        assert lab.wait(100 * timing.timeout_s + 3 * PATIENCE_S)
        assert f"no path to {target} is left" in flow.result.error and not flow.result.verified
