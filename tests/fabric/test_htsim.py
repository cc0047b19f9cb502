from itertools import pairwise

import pytest

from mrclab import InputError
from mrclab.fabric.graph import load_fabric

TREE = """Nodes 16
Tiers 3
Podsize 8

Tier 0
Downlink_speed_Gbps 100
Radix_Down 4
Radix_Up 2
Downlink_Latency_ns 100
Switch_Latency_ns 10
Oversubscribed 2

Tier 1  # the spines
Downlink_speed_Gbps 200
Radix_Down 2
Radix_Up 4
Downlink_Latency_ns 500
Switch_Latency_ns 20

Tier 2
Downlink_speed_Gbps 50
Radix_Down 4
Bundle 2
Downlink_Latency_ns 3000
Switch_Latency_ns 40
"""


def load(folder, text, encoding="utf-8"):
    (folder / "a.topo").write_text(text, encoding=encoding)
    return load_fabric(folder / "a.topo")


def test_three_tiers_with_bundles_and_latencies(tmp_path):
    fabric = load(tmp_path, TREE)

    def wires(target):
        nodes = ["h1", *fabric.paths("h1", target)[0].switches, target]
        return [fabric.wire(*hop) for hop in pairwise(nodes)]

    assert (len(fabric.hosts), len(fabric.planes), len(fabric.paths("h1", "h16"))) == (16, 1, 4)
    assert [wire.rate_bps for wire in wires("h16")[:3]] == [100e9, 200e9, 100e9]
    delays_ns = [1e9 * sum(wire.delay_s for wire in wires(target)) for target in ("h2", "h5", "h16")]
    assert delays_ns == pytest.approx([200 + 10, 1200 + 20 + 20, 7200 + 20 + 40 + 40])


def test_two_tiers_as_windows_saves_them(tmp_path):
    text = TREE.partition("Tier 2")[0].replace("Tiers 3", "Tiers 2").replace("Nodes 16", "Nodes 8")
    topology = load(tmp_path, text.upper().replace("\n", "\r\n"), "utf-16").topology
    assert (topology.kind, topology.leaves, topology.spines, topology.hosts_per_leaf) == ("two-tier", 2, 2, 4)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Radix_Up 2", "Radix_Upp 2", "a.topo:8: unknown word 'radix_upp'. Did you mean 'radix_up'"),
        ("Radix_Up 2\n", "", "a.topo:5: tier 0 has no Radix_up"),
        ("Radix_Down 2", "Radix_Down 3", "a.topo:15: Radix_down must be 2"),
        ("Podsize 8", "Podsize 0", "a.topo:3: Podsize must be at least 1"),
        ("Tiers 3", "Tiers 2", "a.topo:2: there must be 2 or 3 tiers"),
        ("Gbps 50", "Gbps fast", "a.topo:21: .* one whole number"),
        ("Oversubscribed 2", "Queue_Up 90000\nQueue_Down 80000", "a.topo:11: all queues have one size"),
        ("Gbps 100", "Gbps 9000", "a.topo.* a link runs at between"),
    ],
)
def test_a_mistake_is_placed(tmp_path, old, new, said):
    with pytest.raises(InputError, match=said):
        load(tmp_path, TREE.replace(old, new))
