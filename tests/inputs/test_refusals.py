"""A bad topology is refused before anything boots, with its file, line, cause and fix."""

import pytest

from mrclab import InputError
from mrclab.fabric.graph import load_fabric

PAIR = "kind: graph\nswitches: {a: 1, b: 1}\nlinks:\n- [a, b]\n"
CHAIN = "kind: graph\nlinks: [a b, b c, c d, d e, e f]\nswitches:\n a: 1\n b:\n c:\n d:\n e: 1\n f: %d\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("planes: 2\nkind: mash", 2, "Did you mean 'mesh'"),
        ("planes: 2\npods: 2", 2, "set kind to three-tier"),
        ("kind: mesh\nspines: 2", 2, "takes no 'spines'"),
        ("kind: three-tier\ncores: 3", 2, "multiple of 2"),
        ("kind: three-tier\nspines: 0", 2, "Add a spine"),
        ("kind: three-tier\nleaves: 9\ncores: 1010", 2, "s1 needs 514 ports"),
        ("kind: three-tier\ncores: 2000", 2, "2,000 core switches"),
        ("kind: three-tier\ncores: 200000", 2, "200,000 core switches"),
        ("kind: three-tier\ncore_rate: 1bps", 2, "between 100kbps"),
        ("kind: mesh\nglobal_links: 5", 2, "parallel links"),
        ("kind: mesh\ngroups: 20\nleaves: 20\nmax_paths: 99", 4, "set max_paths: 12"),
        ("kind: graph", 1, "needs its switches"),
        ("kind: graph\nswitches: [a, b]", 2, "number of hosts"),
        ("kind: graph\nswitches: {a: 3, b: -1}", 2, "switches.b"),
        ("kind: graph\nswitches: {a: 1}", 2, "1 hosts"),
        ("kind: graph\nswitches:\n a: 1\n b: 1", 4, "no path joins b to a"),
        ("kind: graph\nswitches:\n a_b: 2", 3, "letters and digits"),
        ("kind: graph\nswitches:\n h1: 2", 3, "belong to hosts"),
        ("kind: graph\nswitches:\n Amsterdam: 2", 3, "Shorten the name to 8"),
        (PAIR + "- [B, a]", 5, "parallel links"),
        (PAIR + "- [a, a]", 5, "two different switches"),
        (PAIR + "- [a, c]", 5, "unknown switch 'c'"),
        (CHAIN % 1, 9, "(a b c d e f) needs 7 uSIDs"),
    ],
)
def test_refusals(tmp_path, text, line, words):
    (tmp_path / "net.yaml").write_text(text)
    with pytest.raises(InputError) as refusal:
        load_fabric(tmp_path / "net.yaml")
    assert f"net.yaml:{line}:" in str(refusal.value) and words in str(refusal.value)


def test_a_path_may_fill_the_container(tmp_path):
    (tmp_path / "net.yaml").write_text(CHAIN % 0)
    fabric = load_fabric(tmp_path / "net.yaml")
    assert fabric.path_address(fabric.paths("h1", "h2")[0], "h2").hex(":", 2) == (
        "fcbb:bb00:1001:1801:1802:1803:1002:0002"
    )
