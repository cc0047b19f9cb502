"""A Clos by arithmetic is the same as one that is built link by link."""

import numpy as np
import pytest

from mrclab.engines.flow.network import ClosNetwork, GraphNetwork
from mrclab.errors import InputError
from mrclab.fabric.clos import TIERS, HostsOnly
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.fabric.sizing import size_fabric
from mrclab.fabric.topology import Topology, topology_document

SHAPES = [
    {
        "planes": 2,
        "leaves": 3,
        "spines": 2,
        "hosts_per_leaf": 2,
        "uplink_rate": "20Mbps",
        "switch_latency": "1us",
    },
    {"planes": 1, "leaves": 1, "spines": 0, "hosts_per_leaf": 3},
    {"planes": 2, "leaves": 4, "hosts_per_leaf": 3, "node": {"gpus": 2, "rails": True}, "nic_latency": "2us"},
    {
        "kind": "three-tier",
        "planes": 2,
        "pods": 3,
        "leaves": 2,
        "spines": 2,
        "cores": 6,
        "core_rate": "5Mbps",
    },
]


@pytest.mark.parametrize("shape", SHAPES)
def test_it_has_the_fabrics_links_ports_and_delays(shape):
    fabric = Fabric(Topology.check(shape))
    outline = HostsOnly(fabric.topology)
    clos, built = ClosNetwork(outline), GraphNetwork(fabric)
    wires = np.arange(len(built.rates))
    assert outline.hosts == fabric.hosts and outline.base_rtt_s == pytest.approx(fabric.base_rtt_s)
    assert clos.rates.tolist() == built.rates.tolist()
    assert list(map(clos.ends, wires.tolist())) == list(map(built.ends, wires.tolist()))
    assert clos.leaves_at(wires).tolist() == built.leaves_at(wires).tolist()
    assert all(clos.leaving(node).tolist() == built.leaving(node).tolist() for node in fabric.wires)
    assert all(clos.switches(role) == built.switches(role) for role in TIERS)
    targets = np.arange(1, clos.hosts)
    assert np.allclose(
        clos.delays(0 * targets, targets), built.delays(0 * targets, targets), rtol=1e-9, atol=0
    )


def test_every_wire_of_four_tiers_leaves_the_node_that_it_names():
    shape = {
        "kind": "four-tier",
        "planes": 2,
        "halls": 3,
        "pods": 2,
        "spines": 2,
        "cores": 4,
        "tops": 8,
        "trunk": 2,
    }
    network = ClosNetwork(HostsOnly(Topology.check(shape)))
    nodes = [*network.fabric.hosts, *(name for role in TIERS for name in network.switches(role))]
    leaving = {wire: node for node in nodes for wire in network.leaving(node).tolist()}
    assert leaving == {wire: network.ends(wire)[0] for wire in range(len(network.rates))}
    assert len(network.between("p2c5", "p2t1")) == 2


@pytest.mark.parametrize(
    ("name", "design"), [("8x100g-131072", "multi_plane"), ("1x800g-131072", "single_plane")]
)
def test_the_full_size_fabrics_are_those_that_mrclab_size_counts(name, design):
    topology, sized = Topology.check(topology_document(name).data), getattr(size_fabric(), design)
    network = ClosNetwork(HostsOnly(topology))
    assert (network.hosts, topology.switch_count, len(network.rates) // 2) == (
        sized.hosts,
        sized.switches,
        sized.links,
    )
    lasts = [switches[-1] for role in TIERS if (switches := network.switches(role))]
    assert {len(network.leaving(switch)) for switch in lasts} == {sized.ports_per_switch}
    with pytest.raises(InputError, match="Use --engine flow"):
        load_fabric(name)
