import contextlib

import pytest
from commandline import mrclab as command
from hypothesis import given
from hypothesis import strategies as st

import mrclab
from mrclab import InputError
from mrclab.workloads.matrix import parse_matrix

CHAIN = """Nodes 4
Connections 4
Triggers 2
0->2 id 1 start 0 size 100000 send_done_trigger 1
1->2 id 2 start 30000000 size 50000 send_done_trigger 1
2->3 id 3 trigger 1 size 8000 recv_done_trigger 2
3->0 id 4 trigger 2 size 4000
trigger id 1 barrier count 2
trigger id 2 oneshot
"""


def run(folder, content, **keys):
    (folder / "my traffic.cm").write_bytes(content)
    entry = {"pattern": "matrix", "file": str(folder / "my traffic.cm"), **keys}
    return mrclab.run({"topology": {"link_rate": "100G"}, "engine": "sim", "traffic": [entry]}).flows


def test_starts_and_triggers(tmp_path):
    first, second, third, fourth = flows = run(tmp_path, CHAIN.encode())
    assert [(f.source, f.target, f.bytes, f.verified) for f in flows] == [
        ("h1", "h3", 100_000, True),
        ("h2", "h3", 50_000, True),
        ("h3", "h4", 8000, True),
        ("h4", "h1", 4000, True),
    ]
    assert (first.start_s, second.start_s) == (0, pytest.approx(30e-6))
    assert third.start_s == pytest.approx(second.start_s + second.seconds)
    assert fourth.start_s == pytest.approx(third.start_s + third.seconds)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    typed = CHAIN.upper().replace("->", " -> ").replace("\n", "  # a note\r\n")
    assert run(tmp_path, typed.encode("utf-8-sig")) == run(tmp_path, CHAIN.encode())


def test_a_stored_run_needs_no_matrix_file(tmp_path):
    first = mrclab.run("jobs/matrix", out=tmp_path)
    assert mrclab.run(tmp_path / "experiment.yaml").flows == first.flows


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size 8000", "sise 8000", "m.cm:6: unknown word 'sise'. Did you mean 'size'?"),
        ("Connections 4", "Connections 5", "m.cm:2: it says 5 connections, but has 4"),
        ("count 2", "count 3", "m.cm:6: it would never start"),
        ("trigger id 2 oneshot", "", "m.cm:6: declare its trigger"),
        ("3->0", "3->9", "node 9 needs 10 hosts"),
    ],
)
def test_mistakes_are_placed(tmp_path, old, new, message):
    (tmp_path / "m.cm").write_text(CHAIN.replace(old, new))
    (tmp_path / "e.yaml").write_text("traffic: [{pattern: matrix, file: m.cm}]")
    done = command("run", "e.yaml", "--engine", "sim", cwd=tmp_path)
    assert done.status == 2 and message in done.text


@given(st.lists(st.sampled_from([*CHAIN.split(), "\n", "\n", "1e99", "-1", "->", "multishot"]), max_size=40))
def test_any_text_is_read_or_refused(words):
    with contextlib.suppress(InputError):
        assert parse_matrix(" ".join(words), "m.cm").transfers
