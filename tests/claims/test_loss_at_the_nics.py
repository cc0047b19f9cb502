import mrclab
from mrclab.fabric.graph import load_fabric
from mrclab.faults.entry import FaultSpec


def test_one_way_loss_on_hosts_takes_only_what_enters_them():
    fault = {"link": "hosts", "one_way": True, "do": "loss", "fraction": "5%"}
    traffic = [{"from": "h1", "to": "h3", "size": "512KiB"}]
    result = mrclab.run({"engine": "sim", "traffic": traffic, "faults": [fault]})
    assert result.flows[0].verified
    assert result.flows[0].retransmits and result.faults[0].packets_hit

    fabric = load_fabric("default")
    wires = FaultSpec.check(fault).wires(fabric)
    assert all(wire.peer in fabric.hosts for wire in wires)
    assert len(set(wires)) == len(fabric.hosts) * len(fabric.planes)
    assert len(FaultSpec.check(fault | {"one_way": False}).wires(fabric)) == 2 * len(wires)
