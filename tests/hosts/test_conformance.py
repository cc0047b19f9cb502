import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_test_in_the_conformance_table_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/conformance.md").read_text()))
    sources = "\n".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", sources, re.M)) == set()
