import json
import re
from pathlib import Path

import pytest

import mrclab
from mrclab.results import events
from mrclab.results.reader import parse_events, read_log

ROOT = Path(__file__).parents[2]
LINE = '{"t":1,"event":"path","host":"h1","flow":"a","ev":3,"state":"bad","reason":"loss"}'


def test_a_log_reads_back_key_for_key(tmp_path):
    faults = [
        {"link": "uplinks", "do": "storm", "period": "100ms"},
        {"switch": "p2s1", "do": "reboot", "for": "50ms"},
    ]
    traffic = [{"from": "h1", "to": "h3", "size": "1MiB"}, {"pattern": "allreduce", "size": "64KiB"}]
    with mrclab.Lab(engine="sim", out=tmp_path) as lab:
        lab.job(**traffic[1]), lab.write("h1", "h3", "1MiB"), lab.health()
        assert all(lab.fault(**fault) for fault in faults) and lab.wait() and lab.finish()
    lines = (tmp_path / "events.jsonl").read_text().splitlines()
    read = list(read_log(tmp_path))
    assert [json.dumps({"t": e.t, "event": e.kind, **e.data}, separators=(",", ":")) for e in read] == lines
    assert len({type(event) for event in read}) > 20
    assert {key for event in read for key in event.extra} == {"cwnd", "rtt_s"}


def test_a_released_log_has_no_unknown_kind():
    assert {event.kind for event in read_log(ROOT / "tests/released/format-1/run")} <= events.KINDS.keys()


def test_the_manual_lists_every_kind():
    table = (ROOT / "docs/files.md").read_text().partition("| `event` | When |")[2]
    listed = {
        kind for row in re.findall(r"^\| (.*?) \|", table, re.M) for kind in re.findall(r"`(\w+)`", row)
    }
    assert listed == events.KINDS.keys()


def test_unknown_kinds_and_keys_are_kept():
    other, path = parse_events(['{"t":0,"event":"mine","a":1}\n', LINE.replace('"ev"', '"b":2,"ev"')])
    assert (other.kind, other.data) == ("mine", {"a": 1})
    assert path == events.PathChanged(1, "h1", "a", 3, "bad", "loss", extra={"b": 2})


def test_half_a_last_line_and_blank_ones_are_passed_over():
    assert len(list(parse_events([f"{LINE}\n", "\n", f"{LINE}\n", LINE[:30]]))) == 2


@pytest.mark.parametrize(
    "line", [LINE[:30], "[]", "7", LINE.replace('"ev":3,', ""), LINE.replace('"t":1', '"t":"x"')]
)
def test_a_damaged_line_is_named(line):
    with pytest.raises(mrclab.InputError, match=r"events.jsonl:2: this line is not an event"):
        list(parse_events([f"{LINE}\n", f"{line}\n"]))
