import re

from mrclab import bindings


def test_importing_a_module_describes_it_as_its_source_does(monkeypatch):
    """Bindings from a current protoc are imported. The installed ones stand in for them."""
    monkeypatch.setattr(bindings, "_OLD_DESCRIPTION", re.compile("in no module"))
    assert bindings._with_its_imports("p4/v1/p4runtime.proto") == bindings._FILES
