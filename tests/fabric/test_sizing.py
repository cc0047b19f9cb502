import json
from collections import Counter

import pytest
from commandline import mrclab

from mrclab.fabric.graph import load_fabric
from mrclab.fabric.sizing import size_fabric


def full_clos(ports, tiers, planes):
    half = ports // 2
    shape = {"leaves": ports}
    if tiers == 3:
        shape = {"kind": "three-tier", "pods": ports, "leaves": half, "cores": half**2}
    return load_fabric({"planes": planes, "spines": half, "hosts_per_leaf": half, **shape})


@pytest.mark.parametrize("tiers", [2, 3])
@pytest.mark.parametrize(("ports", "planes"), [(4, 1), (6, 1), (8, 2), (12, 3)])
def test_the_arithmetic_matches_a_generated_fabric(ports, planes, tiers):
    fabric = full_clos(ports, tiers, planes)
    assert {len(fabric.wires[name]) for name in fabric.switches} == {ports}

    design = size_fabric(ports * 100e9, planes * 100e9, planes, len(fabric.hosts)).multi_plane
    roles = Counter(switch.role for switch in fabric.switches.values())
    assert (design.tiers, design.max_hosts, design.links) == (tiers, len(fabric.hosts), len(fabric.links))
    assert design.switches_per_tier == tuple(roles.values())
    assert design.optics == sum(map(len, fabric.wires.values())) // planes
    assert design.uplink_loss == 1 / sum(peer in fabric.switches for peer in fabric.wires["p1l1"])
    assert design.host_link_loss == 1 / len(fabric.wires["h1"])
    assert size_fabric(ports * 100e9, planes * 100e9, planes, design.hosts + 1).multi_plane.tiers == tiers + 1


def test_the_papers_figures():
    sizing = size_fabric(51.2e12, 800e9, 8)
    multi, single, three = sizing.multi_plane, sizing.single_plane, sizing.within_three_tiers
    assert (multi.hosts, multi.tiers, multi.switches, single.tiers) == (131_072, 2, 6144, 4)
    assert (multi.uplink_loss, single.uplink_loss, multi.host_link_loss) == (1 / 256, 1 / 32, 1 / 8)
    assert (sizing.switch_ratio, sizing.optics_ratio) == (3 / 7, 1 / 2)
    assert (three.single_plane.hosts, three.switch_ratio, three.optics_ratio) == (65_536, 3 / 5, 2 / 3)
    assert size_fabric(hosts=65_536, copper_host_links=True).optics_ratio == 1 / 2


def test_the_command():
    text = mrclab("size").text
    assert "131,072" in text and "Illustrative assumptions" in text
    options = ["--hosts=64", "--switch-price=10", "--optic-price=1", "--json"]
    single = json.loads(mrclab("size", *options).text)["single_plane"]
    assert (single["tiers"], single["price"], single["uplink_loss"]) == (1, 10 + 128, None)
    assert mrclab("size", "--hosts=2", "--copper-host-links").status == 0


@pytest.mark.parametrize(
    "option",
    [
        "--planes=0",
        "--hosts=1",
        "--nic-rate=800",
        "--nic-rate=0",
        "--switch-capacity=1T",
        "--optic-price=nan",
    ],
)
def test_bad_input(option):
    done = mrclab("size", option)
    assert done.status == 2 and done.text.startswith("error: ")
