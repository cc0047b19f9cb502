from ipaddress import IPv6Address

from hypothesis import given, settings
from hypothesis import strategies as st

from mrclab.compiler import build_program
from mrclab.controller.entries import Controller
from mrclab.fabric.graph import load_fabric
from mrclab.hosts import wire
from mrclab.switch import Switch, load_pipeline

small = st.integers(1, 3)


def test_names_and_addresses():
    fabric = load_fabric("default")
    assert (len(fabric.hosts), len(fabric.switches), len(fabric.links)) == (4, 16, 32)
    path = fabric.paths("h1", "h3")[3]
    assert path.switches == ("p2l1", "p2s2", "p2l2")
    assert str(IPv6Address(fabric.path_address(path, "h3"))) == "fcbb:bb00:2001:2802:2002:3::"
    assert fabric.paths("h3", "h1")[3].switches == path.switches[::-1]
    assert [path.switches for path in fabric.paths("h1", "h2")] == [(f"p{n}l1",) for n in range(1, 5)]


@settings(max_examples=15)
@given(small, st.integers(2, 3), small, small)
def test_the_entries_carry_every_ev_along_its_path(planes, leaves, spines, hosts_per_leaf):
    fabric = load_fabric(
        {"planes": planes, "leaves": leaves, "spines": spines, "hosts_per_leaf": hosts_per_leaf}
    )
    pipeline = load_pipeline(build_program().json_path.read_text())
    switches = {name: Switch(pipeline) for name in fabric.switches}
    for name, switch in switches.items():
        for entry in Controller(fabric, 1e-6).entries(name):
            switch.insert(entry)

    def walk(node, frame):
        visited = []
        while node in switches:
            visited.append(node)
            ((port, _, frame),) = switches[node].process(frame, 1, 0)
            node = list(fabric.wires[node])[port - 1]
        return tuple(visited), node

    for target in list(fabric.hosts)[1:]:
        addresses = fabric.hosts["h1"].address.packed, fabric.hosts[target].address.packed
        paths = fabric.paths("h1", target)
        for ev, path in enumerate(paths):
            routed = wire.Route(path.plane, *addresses, fabric.path_address(path, target), ev)
            assert walk(path.switches[0], routed.frame(46, wire.ACK, 1, 0, 0, bytes(4))) == (
                path.switches,
                target,
            )
            hashed = wire.Route(path.plane, *addresses, None, ev).frame(46, wire.ACK, 1, 0, 0, bytes(4))
            assert walk(path.switches[0], hashed) in [(other.switches, target) for other in paths]
