from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrclab
from mrclab import InputError
from mrclab.workloads.graph import AllGather, Broadcast, Graph, RingAllReduce, TreeAllReduce
from mrclab.workloads.graph.work import Work

FAST = {"planes": 2, "link_rate": "100G"}
HEAD = """\
from mrclab.workloads import JobTraffic
from mrclab.workloads.graph import *

class Mine(JobTraffic):
    def build(self, graph, rng):
"""


@pytest.fixture
def run(tmp_path):
    """The body's first line is line 6."""

    def run(body, topology=FAST, entry=None, **keys):
        lines = "".join(f"        {line.strip()}\n" for line in body.strip().splitlines())
        (tmp_path / "mine.py").write_text(HEAD + lines)
        traffic = [{"pattern": f"{tmp_path}/mine.py:Mine", **(entry or {})}]
        return mrclab.run({"topology": topology, "engine": "sim", "traffic": traffic, **keys})

    return run


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("graph.send(0, 1, 8)", "line 6: rank 0 sends to rank 1, but rank 1 does not receive it"),
        (
            "graph.send(0, 1, 8); graph.receive(1, 0)\ngraph.receive(1, 0, tag=7)",
            "line 7: rank 1 receives from rank 0 with tag 7, but rank 0 does not send it",
        ),
        (
            "graph.join(0, AllGather((0, 1, 2), 8))\ngraph.join(2, AllGather((0, 1, 2), 8))",
            "line 6: rank 0 joins the allgather of 8 bytes, but rank 1 does not join it",
        ),
        (
            "graph.join(0, AllGather((0, 1), 8))\ngraph.join(1, AllGather((0, 1), 12))",
            "line 7: rank 1 joins the allgather of 12 bytes, but at mine.py, line 6, .* of 8 bytes",
        ),
        (
            "graph.compute(0, 1)\na = graph.compute(0, 1)\nb = graph.compute(0, 1, a)\ngraph.require(a, b)",
            r"line 7: .* cycle.*: rank 0 computes \(mine.py, line 7\); rank 0 computes \(mine.py, line 8\)\.",
        ),
        (
            """graph.send(0, 1, 8, after=graph.receive(0, 1))
            graph.send(1, 0, 8, after=graph.receive(1, 0))""",
            r"line 6: .* cycle.*: rank 0 receives from rank 1 \(mine.py, line 6\); rank 1 sends .*line 7",
        ),
        (
            """a, b = AllGather((0, 1), 8), Broadcast((1, 0), 8)
            graph.join(0, a, after=graph.join(0, b))
            graph.join(1, b, after=graph.join(1, a))""",
            "line 7: .* cycle",
        ),
        ("graph.send(0, 4, 8)", "line 6: there is no rank 4. Use 0 to 3"),
        ("graph.send(0, 0, 8)", "line 6: rank 0 is at both ends"),
        ("graph.send(0, 1, 1.5)", "line 6: 1.5 is no size"),
        ("graph.compute(0, '1ms')", "line 6: '1ms' is no time"),
        ("graph.compute(0, 1, after=graph.compute(1, 1))", "line 6: rank 0 can wait only for its own"),
        ("graph.join(0, AllGather((1, 2), 8))", "line 6: rank 0 is not in the group"),
        ("graph.join(0, AllGather((0, 1, 1), 8))", "line 6: .* has a rank twice"),
        ("graph.join(0, AllToAll((0, 1), 8, [[0, 8], [8, 0]]))", "line 6: `sizes` must be 2 tuples"),
        ("pass", "this job has nothing to do"),
        ("graph.sned(0, 1)", "mine.py:6: AttributeError"),
    ],
)
def test_a_mistake_is_named_with_its_line(run, body, message):
    with pytest.raises(InputError, match=message):
        run(body)


def test_only_what_computing_does_not_hide_is_exposed(run):
    """2 MB take 80 us at 200 Gb/s, and 4% more with headers."""
    body = """
        first = graph.compute(0, 100e-6)
        graph.send(0, 2, 2_000_000, after=first, kind="hidden")
        second = graph.compute(0, 300e-6, after=first)
        graph.send(0, 2, 2_000_000, after=second, kind="seen")
        graph.compute(2, 50e-6, after=[graph.receive(2, 0), graph.receive(2, 0)])
    """
    result = run(body, entry={"steps": 1})
    (job,) = result.jobs
    assert job.verified and job.pattern == "mine.py:Mine" and job.busbw_bps is None
    assert job.compute_s == pytest.approx(450e-6)
    assert job.exposed_by_kind_s == {"seen": pytest.approx(84e-6 + result.base_rtt_s / 2, rel=0.03)}
    assert 0.98 < result.traffic[0].efficiency <= 1


def test_a_stream_does_one_thing_at_a_time(run):
    body = """
        ends = [graph.compute(0, 1e-3, stream=stream) for stream in (0, 0, 0, 1, 1, None, None, None, None)]
        graph.send(0, 1, 1, after=ends); graph.receive(1, 0)
    """
    assert run(body).jobs[0].compute_s == pytest.approx(3e-3)


def test_messages_are_matched_by_tag_and_then_in_the_order_of_their_dependencies():
    graph = Graph(2)
    late, early, tagged = graph.send(0, 1, 1), graph.send(0, 1, 2), graph.send(0, 1, 3, tag="x")
    graph.require(late, early)
    receives = [graph.receive(1, 0, tag="x"), graph.receive(1, 0), graph.receive(1, 0)]
    Work.of(graph, 4096)
    assert [each.meeting for each in receives] == [tagged.meeting, early.meeting, late.meeting]


RANDOM = """
    last = [[None] for _ in graph.ranks]
    for number in range(40):
        ranks = tuple(rng.sample(range(len(last)), rng.randint(2, len(last))))
        size, pick = rng.choice([0, 1, 4097, rng.randrange(200_000)]), lambda rank: rng.sample(last[rank][-3:], 1)
        kind = rng.choice([None, None, AllGather, AllToAll, Broadcast, ReduceScatter, RingAllReduce, TreeAllReduce])
        a, b = ranks[:2]
        last[a].append(graph.compute(a, rng.random() * 2e-5, pick(a), stream=rng.choice([0, 1, None])))
        for rank in ranks if kind else (): last[rank].append(graph.join(rank, kind(ranks, size), pick(rank)))
        if not kind: last[a].append(graph.send(a, b, size, pick(a))); last[b].append(graph.receive(b, a, pick(b)))
"""


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    transport=st.sampled_from(["mrc", "roce", "metaroce"]),
    node=st.sampled_from([None, {"gpus": 2, "link_rate": "900G"}]),
)
def test_any_graph_ends_verified_and_no_sooner_than_its_bound(tmp_path_factory, seed, transport, node):
    file = tmp_path_factory.mktemp("graph") / "mine.py"
    file.write_text(HEAD + "".join(f"    {line}\n" for line in RANDOM.split("\n")))
    traffic = [{"pattern": f"{file}:Mine", "steps": 2, "jitter": "30%"}]
    keys = {"topology": FAST | {"node": node}, "engine": "sim", "seed": seed, "transport": transport}
    result = mrclab.run({**keys, "traffic": traffic})
    (job,) = result.jobs
    assert job.verified and 0 < result.traffic[0].efficiency <= 1
    for step, seconds in enumerate(job.step_seconds):
        assert 0 <= sum(parts[step] for parts in job.step_exposed_s.values()) <= seconds * (1 + 1e-9)
    assert job.compute_s + job.exposed_s == pytest.approx(job.seconds / 2)


def test_a_long_chain_is_checked_without_recursion():
    graph, last, rng = Graph(4), [None] * 4, Random(1)
    for _ in range(5000):
        exchange = rng.choice([AllGather, Broadcast, RingAllReduce, TreeAllReduce])(range(4), 64)
        last = [graph.join(rank, exchange, after=last[rank]) for rank in range(4)]
    assert len(Work.of(graph, 4096).meetings) == 5000
    graph.require(graph.ranks[0][0], last[0])
    with pytest.raises(InputError, match="4,994 more"):
        Work.of(graph, 4096)
