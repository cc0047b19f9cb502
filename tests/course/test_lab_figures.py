"""`make lab-figures` rewrites what a page shows, and hides no failure."""

import re

import pytest
from lab_figures import align, main
from walkthrough import walk

STALE = """\
Prose with 99 Gb/s in it.

```console
$ mrclab topo tiny --engine sim --no-page
Booting tiny: 99 hosts, ...
mrclab> write h1 h2 8KiB
[write] h1 -> h2: 8 KiB in 99 µs, 99 Gb/s, verified; ...
...
mrclab> flows
write  h1  h2  99 MiB  verified
```
"""


@pytest.mark.parametrize(
    ("shown", "printed", "rewritten"),
    [
        (["h2 -> h6  9 µs  ok"], ["h1 -> h5  9 µs  ok", "h2 -> h6  1.2 ms  ok"], ["h2 -> h6  1.2 ms  ok"]),
        (
            ["Switches: ... 3 writes."],
            ["Switches: 1,200 forwarded; 14 writes."],
            ["Switches: ... 14 writes."],
        ),
        (["Live page: http://127.0.0.1:..."], ["Live page: http://127.0.0.1:80/"], None),
        (["sent 1", "sent 1"], ["sent 5", "a new line", "sent 7", "sent 9"], ["sent 5", "sent 7"]),
        (["a flow: 5 Gb/s, fair"], ["a flow: 6 Gb/s, fair, at 90%"], ["a flow: 6 Gb/s, fair, at 90%"]),
    ],
)
def test_each_line_finds_its_new_form(shown, printed, rewritten):
    assert [reading.text for reading in align(shown, printed)] == (rewritten or shown)


def test_a_stale_page_passes_afterwards_and_then_stays_as_it_is(tmp_path, capsys):
    page = tmp_path / "page.md"
    page.write_text(STALE)
    with pytest.raises(AssertionError, match="make lab-figures"):
        walk(page, tmp_path)
    assert main([str(page)]) == 0 and "3 lines changed" in capsys.readouterr().out
    assert walk(page, tmp_path) == 1
    fresh = page.read_text()
    assert re.findall(r".*\b99 .*", fresh) == ["Prose with 99 Gb/s in it."] and fresh.count("...") == 3
    assert main([str(page)]) == 0 and page.read_text() == fresh


@pytest.mark.parametrize(
    ("old", "new", "status", "report"),
    [
        ("99 MiB  verified", "99 MiB  FAILED", 0, "(?s)words changed too.*page.md:10:.*was: .*FAILED"),
        (
            "write  h1  h2  99 MiB  verified",
            "A line of old.",
            1,
            "page.md:10: .* prints nothing like: A line of old",
        ),
        ("topo tiny", "topo no-such-fabric", 1, "page.md is left as it was"),
    ],
)
def test_what_needs_a_person_is_reported(tmp_path, capsys, old, new, status, report):
    page = tmp_path / "page.md"
    page.write_text(STALE.replace(old, new))
    assert main([str(page)]) == status and re.search(report, capsys.readouterr().out)
    assert (new in page.read_text()) == bool(status)
