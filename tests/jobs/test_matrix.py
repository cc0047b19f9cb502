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


def simulate(text, topology="4x200g", **keys):
    entry = {"pattern": "matrix", "matrix": text, **keys.pop("entry", {})}
    return mrclab.run({"topology": topology, "engine": "sim", "traffic": [entry], **keys})


@pytest.mark.parametrize(
    ("start", "unit", "start_s", "said"),
    [
        ("60", None, 60e-6, "microseconds, as htsim_uec"),
        ("0.5", None, 0.5e-6, "microseconds"),
        ("30000000", None, 30e-6, "picoseconds"),
        ("60", "ns", 60e-9, None),
        ("0", None, 0, None),
    ],
)
def test_the_unit_of_a_start_is_said(start, unit, start_s, said):
    result = simulate(f"0->2 start {start} size 5000", entry={"start_unit": unit})
    assert result.flows[0].start_s == pytest.approx(start_s)
    assert [said in text for text in result.warnings] == ([True] if said else [])


@pytest.mark.parametrize(
    ("nodes", "hosts"),
    [((0, 5000, 7000), (1, 10, 14)), ((8189, 8190, 8191), (14, 15, 16)), ((1, 2, 99), (1, 2, 3))],
)
def test_sparse_nodes_keep_their_order_and_proportion(nodes, hosts):
    a, b, c = nodes
    result = simulate(f"Nodes 8192\n{b}->{a} start 0 size 9\n{c}->{a} start 0 size 9", "8x100g")
    assert [(f.target, f.source) for f in result.flows] == [(f"h{hosts[0]}", f"h{n}") for n in hosts[1:]]
    assert f"{b} is h{hosts[1]}" in result.warnings[0]


def test_a_node_beyond_those_declared_is_a_mistake():
    with pytest.raises(InputError, match="line 2 of the matrix: node 99 needs 100 hosts"):
        simulate("Nodes 4\n0->99 start 0 size 9")


@pytest.mark.parametrize("keys", [{"timeout": "100us"}, {"entry": {"duration": "100us"}}])
def test_size_0_sends_until_the_end(keys):
    result = simulate("0->2 start 0 size 0\n1->3 start 50 size 0", {"planes": 1, "link_rate": "100G"}, **keys)
    assert result.passed and all(100e-6 < f.start_s + f.seconds < 125e-6 for f in result.flows)


def test_size_0_needs_an_end():
    with pytest.raises(InputError, match="line 1 of the matrix has size 0"):
        simulate("0->2 start 0 size 0")


def test_whole_chains_run_though_their_header_is_wrong_and_cut_ones_do_not():
    lines = [
        "Connections 30",
        "0->1 start 0 size 9 send_done_trigger 1",
        "0->2 trigger 1 size 9 send_done_trigger 2",
    ]
    result = simulate("\n".join([*lines, "0->3 trigger 2 size 9"]))
    assert len(result.flows) == 3 and "says 30 connections, but has 3" in result.warnings[1]
    with pytest.raises(InputError, match="Is it whole"):
        simulate("\n".join(lines))


def test_a_matrix_over_a_megabyte_runs_and_its_folder_runs_again(tmp_path):
    (tmp_path / "m.cm").write_text("# generated\n" * 100_000 + "0->2 start 0 size 9\n")
    experiment = {"engine": "sim", "traffic": [{"pattern": "matrix", "file": str(tmp_path / "m.cm")}]}
    first = mrclab.run(experiment, out=tmp_path / "run")
    (tmp_path / "m.cm").unlink()
    assert mrclab.run(tmp_path / "run/experiment.yaml").flows == first.flows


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
        ("3->0", "3->9", "uses 5 nodes, but there are 4 hosts"),
        ("size 4000", "size 0", "m.cm:7: size 0 means no end"),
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
