import gzip
import json
from random import Random

import pytest
from commandline import mrclab as command

import mrclab
from mrclab import InputError
from mrclab.workloads.traces import chakra_nodes
from mrclab.workloads.traces.chakra import Chakra

FAST = {"planes": 2, "link_rate": "100G"}
METADATA, LOAD, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 2, 4, 5, 6, 7
ALL_REDUCE, REDUCE, ALL_GATHER, BROADCAST, ALL_TO_ALL, REDUCE_SCATTER, BARRIER = 0, 1, 2, 5, 6, 7, 9


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    """Protobuf by hand, so that these tests do not share the reader's schema."""
    if isinstance(value, int):
        return varint(number * 8) + varint(value) if value else b""
    value = value.encode() if isinstance(value, str) else value
    return varint(number * 8 + 2) + varint(len(value)) + value


def attribute(name, value):
    if isinstance(value, int):
        return field(1, name) + varint(8 * (27 if isinstance(value, bool) else 9)) + varint(value)
    return field(1, name) + (
        field(28, field(1, bytes(value))) if isinstance(value, list) else field(29, value)
    )


def node(id, kind, us=0, data=(), control=(), inputs="", **attributes):
    lists = field(4, b"".join(map(varint, control))) + field(5, b"".join(map(varint, data)))
    rest = b"".join(field(10, attribute(*each)) for each in attributes.items())
    return (
        field(1, id)
        + field(2, f"op{id}")
        + field(3, kind)
        + lists
        + field(7, us)
        + field(8, field(1, inputs))
        + rest
    )


def collective(id, comm_type, size=8, **keys):
    return node(id, COLLECTIVE, comm_type=comm_type, comm_size=size, **keys)


def listing(*groups):
    return node(99, METADATA, inputs=str([json.dumps(groups)]))


def encode(nodes):
    return b"".join(varint(len(message)) + message for message in [field(1, "0.0.4"), *nodes])


@pytest.fixture
def write(tmp_path):
    def write(*ranks):
        for rank, nodes in enumerate(ranks):
            (tmp_path / f"t.{rank}.et").write_bytes(nodes if isinstance(nodes, bytes) else encode(nodes))
        return str(tmp_path / "t")

    return write


def run(file, out=None, **keys):
    traffic = [{"pattern": "chakra", "file": str(file), **keys}]
    result = mrclab.run({"topology": FAST, "engine": "sim", "traffic": traffic}, out=out)
    assert result.jobs[0].verified
    return result


def sent(result):
    return {f"{flow.source}-{flow.target}": flow.bytes for flow in result.flows}


def ring(size):
    return dict.fromkeys(["h1-h2", "h2-h3", "h3-h4", "h4-h1"], size)


SMALL = [collective(50, ALL_REDUCE)]


def test_the_time_is_that_worked_out_by_hand(write):
    """2 MB take 80 us at 200 Gb/s, and 4% more with headers."""
    prefix = write(
        [node(0, COMPUTE, 100), node(1, SEND, data=[0], comm_dst=1, comm_size=2_000_000, comm_tag=4)],
        [node(1, COMPUTE, 50, control=[0]), node(0, RECEIVE, comm_src=0, comm_tag=4)],
    )
    assert run(prefix).jobs[0].seconds == pytest.approx(150e-6 + 83e-6, abs=5e-6)
    assert run(prefix, control_deps=False).jobs[0].compute_s == pytest.approx(100e-6)
    scaled = run(prefix, scale="10%")
    assert (scaled.jobs[0].compute_s, sent(scaled)) == (pytest.approx(15e-6), {"h1-h2": 200_000})


@pytest.mark.parametrize(
    ("comm_type", "keys", "expected"),
    [
        (ALL_REDUCE, {}, ring(6000)),
        (REDUCE_SCATTER, {}, ring(3000)),
        (ALL_GATHER, {}, ring(12_000)),
        (ALL_TO_ALL, {}, {f"h{a}-h{b}": 1000 for a in range(1, 5) for b in range(1, 5) if a != b}),
        (BROADCAST, {"comm_src": 2}, {"h3-h4": 4000, "h4-h1": 4000, "h1-h2": 4000}),
    ],
)
def test_how_comm_size_is_read(write, comm_type, keys, expected):
    assert sent(run(write(*[[collective(0, comm_type, 4000, **keys)]] * 4))) == expected


def test_an_all_to_all_whose_ranks_differ(write):
    prefix = write([collective(0, ALL_TO_ALL, 2000)], [collective(0, ALL_TO_ALL, 8000)])
    assert sent(run(prefix, scale="50%")) == {"h1-h2": 500, "h2-h1": 2000}


def test_a_barrier_waits_for_the_last(write):
    def rank(before_us, after_us):
        barrier = node(1, COLLECTIVE, data=[0], comm_type=BARRIER)
        return [node(0, COMPUTE, before_us), barrier, node(2, COMPUTE, after_us, data=[1])]

    (job,) = run(write(rank(0, 1000), rank(0, 0), rank(1000, 0))).jobs
    assert job.seconds == pytest.approx(2e-3, abs=50e-6) and "barrier" in job.exposed_by_kind_s


@pytest.mark.parametrize(
    ("one", "other", "ms"),
    [
        ({}, {"is_cpu_op": False, "stream": 0, "tid": 3}, 2),
        ({}, {"is_cpu_op": True}, 1),
        ({"stream": 7}, {"stream": 8}, 1),
        ({"is_cpu_op": True, "tid": 1}, {"is_cpu_op": True, "tid": 1}, 2),
        ({"is_cpu_op": True, "tid": 1}, {"is_cpu_op": True, "tid": 2}, 1),
    ],
)
def test_streams(write, one, other, ms):
    prefix = write([node(0, COMPUTE, 1000, **one), node(1, COMPUTE, 1000, **other), *SMALL], SMALL)
    assert run(prefix).jobs[0].seconds == pytest.approx(ms * 1e-3)


def test_a_group_does_one_collective_at_a_time(write):
    nodes = [node(0, COMPUTE, 1000), collective(1, ALL_REDUCE, data=[0]), collective(2, ALL_GATHER)]
    nodes.append(node(3, COMPUTE, 1000, data=[2], stream=1))
    assert run(write(nodes, nodes)).jobs[0].seconds == pytest.approx(2e-3, abs=50e-6)


def test_process_groups(write, tmp_path):
    groups = listing({"pg_name": "1", "ranks": [0, 2]}, {"pg_name": "2", "ranks": [3, 1]})
    prefix = write(*([collective(0, ALL_GATHER, 100, pg_name=name), groups] for name in "1212"))
    assert sent(run(prefix)) == dict.fromkeys(["h1-h3", "h3-h1", "h2-h4", "h4-h2"], 100)
    write(*([collective(0, ALL_GATHER, 100, pg_name=name), groups] for name in "1122"))
    (tmp_path / "g.json").write_bytes('{\r\n\t"1": [0, 1],\r\n\t"2": [2, 3] \r\n}'.encode("utf-8-sig"))
    assert sent(run(prefix, groups=str(tmp_path / "g.json"))) == dict.fromkeys(
        ["h1-h2", "h2-h1", "h3-h4", "h4-h3"], 100
    )
    for text, message in [
        ("{\n1: [0]}", "g.json:2: not valid JSON"),
        ('{"1": []}', "g.json: group '1' is not"),
    ]:
        (tmp_path / "g.json").write_text(text)
        with pytest.raises(InputError, match=message):
            run(prefix, groups=str(tmp_path / "g.json"))


def test_gzip_no_header_and_the_name_of_one_file(write, tmp_path):
    expected = run(write(SMALL, SMALL, SMALL)).jobs
    write(gzip.compress(encode(SMALL)), encode(SMALL).removeprefix(encode([])), gzip.compress(encode(SMALL)))
    (tmp_path / "t.2.et").rename(tmp_path / "t.2.et.gz")
    assert run(tmp_path / "t.1.et").jobs == expected


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([collective(7, REDUCE)], "no collective of comm_type REDUCE"),
        ([node(7, 12)], "its type, 12, is none"),
        ([node(7, COMPUTE), node(7, COMPUTE)], "the same id"),
        ([node(7, COMPUTE, data=[3])], "the data of node 3"),
        ([node(7, COMPUTE, data=[8]), node(8, COMPUTE, data=[7])], "cycle.*: 7, 8, 7. Remove"),
        ([node(7, COMPUTE, control=[7])], "cycle.* Set control_deps: false"),
        ([node(7, SEND, comm_size=8, comm_dst=1)], "rank 1 sends to itself, but does not receive it"),
        ([node(7, SEND, comm_size=8)], "it has no comm_dst"),
        ([node(7, SEND, comm_size=8, comm_dst=0, comm_src=0)], "its comm_src is 0, in rank 1's file"),
        ([node(7, SEND, comm_size=8, comm_dst=5)], "there is no rank 5"),
        ([node(7, RECEIVE, comm_src=0), *SMALL], "rank 0 does not send it"),
        ([collective(7, ALL_REDUCE, -4)], "its comm_size is -4"),
        ([collective(7, ALL_REDUCE, 12)], "of 12 bytes, but at t.0.et, node 50"),
        ([collective(7, BROADCAST, comm_src=2)], "comm_src, 2, is not in its group"),
        ([collective(7, ALL_REDUCE, pg_name="5")], "nothing lists the ranks of its group '5'"),
        (
            [listing({"pg_name": "0", "ranks": [], "group_size": 8}), collective(7, ALL_REDUCE)],
            "has rank 7, but the files end at rank 1",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_node(write, nodes, message):
    with pytest.raises(InputError, match=f"t.1.et, node 7 'op7': .*{message}"):
        run(write(SMALL, nodes))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "this is not a trace"),
        (json.dumps({"nodes": [{"id": id} for id in range(30)]}).encode(), "this is not a trace"),
        (encode(SMALL)[:-3], "message 2 is cut short"),
        (gzip.compress(encode(SMALL), mtime=0)[:-6], "message 3 is cut short"),
    ],
)
def test_a_file_that_is_no_trace(write, content, message):
    with pytest.raises(InputError, match=f"t.1.et: {message}"):
        run(write(SMALL, content))


def test_missing_files(write, tmp_path):
    prefix = write(SMALL, SMALL, SMALL)
    with pytest.raises(InputError, match=r"no .*tt\.0\.et\. Did you mean 't'"):
        run(prefix + "t")
    for gone in ("t.1.et", "t.2.et"):
        (tmp_path / gone).unlink()
        with pytest.raises(InputError, match=r"but no t\.1\.et"):
            run(prefix)


@pytest.mark.parametrize(
    ("nodes", "note"),
    [
        ([node(7, LOAD)], "a MEM_LOAD_NODE"),
        ([node(7, 0)], "an INVALID_NODE"),
        ([node(7, COMPUTE, num_ops=5)], "a node has num_ops"),
        ([node(7, COMPUTE, control=[0])], "a control dependency names no node"),
        ([node(7, COLLECTIVE, is_cpu_op=True)], "a communication node on the CPU"),
        ([node(7, METADATA, inputs='[{"pg_name": "1", "ra')], "a list of process groups cannot be read"),
        ([collective(7, BROADCAST)], "a broadcast has no comm_src"),
        ([collective(7, ALL_REDUCE, comm_priority=2)], "comm_priority has no effect"),
        ([collective(7, ALL_REDUCE, involved_dim=[True, False])], "involved_dim has no effect"),
        ([listing({"pg_name": "1", "ranks": [0]}), collective(7, ALL_REDUCE)], "a collective has no pg_name"),
    ],
)
def test_an_oddity_warns(write, nodes, note):
    (told,) = Chakra(file=write(nodes, nodes)).trace.notes
    assert told.startswith(f"t.0.et, node 7 'op7', and 1 more: {note}")


def test_files_are_parsed_once_and_a_saved_run_runs_again(write, tmp_path, monkeypatch):
    parsed, parse = [], chakra_nodes.read_nodes
    monkeypatch.setattr(chakra_nodes, "read_nodes", lambda path: parsed.append(path.name) or parse(path))
    monkeypatch.setattr("mrclab.report.page.write_report", lambda folder: None)
    write(SMALL, SMALL)
    monkeypatch.chdir(tmp_path)
    first = run("t", out="out")
    monkeypatch.chdir("out")
    assert mrclab.run("experiment.yaml").jobs == first.jobs
    assert parsed == ["t.0.et", "t.1.et"]


def test_a_sweep_notices_a_change_to_a_file(write, tmp_path):
    write(SMALL, SMALL)
    (tmp_path / "a.yaml").write_text("traffic: [{pattern: chakra, file: t}]")
    arguments = ("sweep", "a.yaml", "--over", "seed=1", "--jobs", 1, "--out", "out")
    assert command(*arguments, cwd=tmp_path).status == 0
    assert "cannot run Chakra traces" in command(*arguments, "--dask", "tcp://127.0.0.1:1", cwd=tmp_path).text
    write(SMALL, [node(0, COMPUTE, 5), *SMALL])
    refused = command(*arguments, cwd=tmp_path)
    assert refused.status == 2 and "t.1.et" in refused.text


@pytest.mark.parametrize("seed", range(5))
def test_a_random_trace_sends_what_the_formulas_say(write, seed):
    rng, nodes, total = Random(seed), [], 0
    for id in range(20):
        after = {rng.choice(["data", "control"]): rng.sample(range(id), min(id, 2))}
        comm_type, factor = rng.choice([(ALL_REDUCE, 6), (REDUCE_SCATTER, 3), (ALL_GATHER, 12), (None, 0)])
        quarter = 4 * rng.randrange(1, 500)
        total += factor * quarter
        nodes.append(
            collective(id, comm_type, 4 * quarter, **after) if factor else node(id, COMPUTE, 9, **after)
        )
    rng.shuffle(nodes)
    assert sent(run(write(*[nodes] * 4))) == ring(total)


def test_a_damaged_file_is_read_or_refused_by_name(write):
    rng, groups = Random(1), listing({"pg_name": "1", "ranks": [0, 1]})
    whole = encode([groups, node(1, COMPUTE, 5), collective(2, BROADCAST, data=[1], pg_name="1")])
    for _ in range(300):
        at = rng.randrange(len(whole))
        prefix = write(whole, whole[:at] + rng.randbytes(rng.randrange(3)) + whole[at + 1 :])
        try:
            assert Chakra(file=prefix).rank_count() == 2
        except InputError as error:
            assert "t.1.et" in str(error)
