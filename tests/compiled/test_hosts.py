"""What a plug-in may count on, whether or not the hosts are compiled."""

import ast
from importlib import import_module

import pytest
from twohosts import MTU, TwoHosts

from mrclab.acceleration.sources import modules, on_disk
from mrclab.hosts.mrc.requester import Requester
from mrclab.hosts.transport import QueuePair

HOSTS = [
    module for module in modules() if module.source.startswith("mrclab/hosts/") and module.source[-1] == "y"
]


@pytest.mark.parametrize("module", HOSTS, ids=lambda module: module.name)
def test_a_module_has_every_name_that_its_source_defines_or_takes_from_mrclab(module):
    names = set()
    for node in ast.parse(on_disk(module.source).read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mrclab"):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign):
            names.update(each.id for each in ast.walk(node.targets[0]) if isinstance(each, ast.Name))
    assert {name for name in names if name[0] != "_"} <= vars(import_module(module.name)).keys()


def test_a_private_method_can_be_overridden_and_shared_objects_take_new_attributes():
    class Counting(Requester):
        def _transmit(self, sent, now):
            for each in (self, self.qp, self.peer, self.nic, self.qp.transport):
                each.transmitted = getattr(each, "transmitted", 0) + 1
            super()._transmit(sent, now)

    link = TwoHosts()
    link.a.transport.requester_class = Counting
    link.write(5 * MTU)
    assert link.run().verified()
    assert link.qp.transmitted == link.qp.peer.transmitted == link.a.nic.transmitted == 5


def test_a_queue_pair_that_lacks_a_method_is_refused():
    class Unstoppable(QueuePair):
        def start_sending(self, now):
            pass

    qp = TwoHosts().qp
    with pytest.raises(TypeError, match="Unstoppable: it must define stop"):
        Unstoppable(qp.nic, qp.local, qp.remote, "flow")
