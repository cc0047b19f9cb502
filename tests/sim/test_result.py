"""What a result says ran, and which shares of goodput it will not give."""

import pytest

from mrclab import run

STREAM = {"from": "h1", "to": "h3", "duration": "600ms"}
FAULT = {"at": "200ms", "for": "200ms", "link": ["p1l1", "p1s1"], "do": "down"}


@pytest.mark.parametrize(
    ("other", "given"),
    [
        ({"duration": "600ms"}, (True, True)),
        ({"at": "250ms", "duration": "350ms"}, (False, False)),
        ({"duration": "150ms"}, (False, False)),
        ({"at": "450ms", "duration": "150ms"}, (True, False)),
    ],
)
def test_shares_of_goodput_need_the_same_flows_throughout(other, given):
    traffic = [STREAM, {"from": "h4", "to": "h2", **other}]
    (fault,) = run({"traffic": traffic, "faults": [FAULT]}, engine="sim").faults
    assert (fault.goodput_kept is not None, fault.goodput_regained is not None) == given
    assert fault.goodput_before_bps and fault.goodput_during_bps and fault.goodput_after_bps


def test_plug_ins_of_one_name_are_told_apart(tmp_path):
    sources = {
        "a": "from mrclab.hosts.mrc.transport import Mrc\nclass Mine(Mrc): pass",
        "b": "def entries(*arguments): return []",
    }
    for folder, source in sources.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my.py").write_text(source)
    own = {"transport": f"{tmp_path}/a/my.py:Mine", "entries": f"{tmp_path}/b/my.py:entries"}
    result = run({**own, "traffic": [{"from": "h1", "to": "h3", "size": 1}]}, engine="sim")
    assert result.transport == "my.py:Mine"
    assert result.plugin_hashes.keys() == {"a/my.py", "b/my.py"}
    assert len(set(result.plugin_hashes.values())) == 2
