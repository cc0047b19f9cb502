"""What a plug-in may count on, whether or not the hosts are compiled."""

import ast
import pickle
from importlib import import_module

import pytest
from twohosts import MTU, TwoHosts

from mrclab.acceleration.attributes import check_attributes
from mrclab.acceleration.sources import modules, on_disk
from mrclab.errors import MrclabError
from mrclab.hosts.memory import WatchedPattern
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


def test_a_pattern_is_pickled_with_what_it_has_had():
    pattern = WatchedPattern(300, seed=2**70)
    pattern.write(100, pattern.read(100, 200))
    copy = pickle.loads(pickle.dumps(pattern))
    copy.write(0, pattern.read(0, 100))
    assert copy.holds(300) and copy.offsets == [100, 0]


def test_the_types_name_every_attribute_and_the_build_says_where_one_is_missing():
    for module in modules():
        check_attributes(module)
    module = next(each for each in HOSTS if each.name.endswith("congestion.nscc"))
    source = module.files[module.source].replace(b"self.received = 0", b"self.received = self.mine = 0", 1)
    with pytest.raises(
        MrclabError, match=r"nscc.py:\d+: Nscc .* `cdef public object mine` to it in nscc.pxd"
    ):
        check_attributes(module._replace(files=module.files | {module.source: source}))
