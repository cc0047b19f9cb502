from random import Random

import pytest
from commandline import mrclab as command

from mrclab import Lab

FABRIC = {"planes": 4, "leaves": 4, "spines": 4, "hosts_per_leaf": 2, "link_rate": "100G"}


def named(check):
    return [(found.state, *found.nodes) for found in check.findings]


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 52))]
)
def test_it_names_exactly_the_injected_fault(seed):
    rng = Random(seed)
    topology = {
        **FABRIC,
        "leaves": rng.randint(2, 4),
        "spines": rng.randint(2, 4),
        "hosts_per_leaf": rng.randint(1, 3),
    }
    with Lab(topology, engine="sim", seed=seed) as lab:
        links = [(link.node, link.peer) for link in lab.fabric.links]
        spines = [(name,) for name, switch in lab.fabric.switches.items() if switch.role == "spine"]
        kind = seed % 4
        where = rng.choice(
            [[e for e in links if e[0][0] == "h"], [e for e in links if e[0][0] == "p"], spines, links][kind]
        )
        lab.traffic(pattern="permutation", duration="10us")
        lab.fault(do="loss", link=where, fraction="10%") if kind == 3 else lab.fail(*where)
        check = lab.health(frames=0).wait()
    assert named(check) == [("lossy" if kind == 3 else "failed", *where)]
    assert check.findings[0].loss == (pytest.approx(0.1, abs=0.06) if kind == 3 else 1)


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
def test_a_healthy_fabric_under_load_has_no_fault(transport):
    with Lab(FABRIC, engine="sim", transport=transport) as lab:
        flows = lab.traffic(pattern="incast", to="h1", size="1MiB") + lab.traffic(
            pattern="permutation", size="2MiB"
        )
        check = lab.health(at="15us", frames=0).wait()
        assert not all(flow.done for flow in flows) and lab.wait()
        result = lab.finish()
    assert check.sent > 0 == check.lost and not check.findings and check.links_probed == check.links
    assert result.health == [check] and result.passed
    assert result.switch_counters["trimmed"] or transport != "mrc"


def test_several_faults_at_once():
    with Lab(FABRIC, engine="sim") as lab:
        lab.fault(do="down", plane=4)
        lab.fail("p1l2")
        lab.fail("p2l1", "p2s1")
        lab.fail("p2l1", "p2s2")
        lab.fault(do="down", link=["p3s1", "p3l3"], one_way=True)
        lab.fault(do="loss", link=["h8", "p3l4"], fraction="20%")
        assert sorted(named(lab.health(frames=32).wait())) == [
            ("failed", "4"),
            ("failed", "p1l2"),
            ("failed", "p2l1", "p2s1"),
            ("failed", "p2l1", "p2s2"),
            ("failed", "p3l3", "p3s1"),
            ("lossy", "h8", "p3l4"),
        ]


@pytest.mark.parametrize("topology", ["rivals/three-tier", "rivals/mesh", "rivals/graph"])
def test_other_shapes(topology):
    with Lab(topology, engine="sim") as lab:
        link = lab.fabric.links[-1]
        lab.fail(link.node, link.peer)
        assert [set(found.nodes) for found in lab.health(frames=32).wait().findings] == [
            {link.node, link.peer}
        ]


def test_at_the_prompt():
    done = command("topo", "--engine", "sim", stdin="health\nfail p2s1\nhealth 0\nhealth many\n")
    assert "No fault found" in done.text and "Switch p2s1 has failed" in done.text
    assert "under 0.50% of full frames may go unseen" in done.text and "like 600" in done.text


@pytest.mark.mininet
def test_in_real_time(switch):
    with Lab("tiny", switch=switch) as lab:
        before = lab.engine.links.loads()
        lab.fail("p2l1", "p2s1")
        assert named(lab.health(frames=8).wait()) == [("failed", "p2l1", "p2s1")]
        assert lab.engine.links.loads()[0].sent_bytes > before[0].sent_bytes
