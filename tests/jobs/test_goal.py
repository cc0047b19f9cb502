from random import Random

import pytest
from commandline import mrclab as command
from hypothesis import given, settings
from hypothesis import strategies as st

import mrclab
from mrclab import InputError
from mrclab.workloads.traces import goal
from mrclab.workloads.traces.goal import Goal

FAST = {"planes": 2, "link_rate": "100G"}
PING = """num_ranks 2
rank 0 {
a: calc 100000
b: send 2000000b to 1 tag 3
b requires a
}
rank 1 {
c: recv 2000000b from 0 tag 3
d: calc 50000
d requires c
}
"""
SEND, RECV = "s: send 8b to 1", "r: recv 8b from 0"


def schedule(*blocks):
    """Rank 0's first statement is on line 3."""
    lines = "".join(f"rank {rank} {{\n{block}\n}}\n" for rank, block in enumerate(blocks))
    return f"num_ranks {len(blocks)}\n" + lines.replace("; ", "\n")


@pytest.fixture
def run(tmp_path):
    def run(content, out=None, **keys):
        (tmp_path / "x.goal").write_bytes(content.encode() if isinstance(content, str) else content)
        traffic = [{"pattern": "goal", "file": str(tmp_path / "x.goal"), **keys}]
        result = mrclab.run({"topology": FAST, "engine": "sim", "traffic": traffic}, out=out)
        assert result.jobs[0].verified
        return result

    return run


def notes(text):
    return list(Goal(goal=text).trace.notes)


def test_the_time_is_that_worked_out_by_hand(run):
    """2 MB take 80 us at 200 Gb/s, and 4% more with headers."""
    (job,) = run(PING).jobs
    assert job.compute_s == pytest.approx(150e-6)
    assert job.seconds == pytest.approx(150e-6 + 83e-6, abs=5e-6)


def test_scale_shrinks_sizes_and_times(run):
    result = run(PING, scale="10%")
    assert (result.jobs[0].compute_s, result.flows[0].bytes) == (pytest.approx(15e-6), 200_000)


@pytest.mark.parametrize(
    ("statements", "ms"),
    [
        ("calc 1000000; calc 1000000", 2),
        ("calc 1000000; calc 1000000 cpu 1", 1),
        ("b requires a; a: calc 1000000; b: calc 1000000 cpu 1", 2),
        ("a: calc 1000000; b: calc 2000000 cpu 1; b irequires a", 2),
        ("calc 1000000; a: calc 1000000; b: calc 2000000 cpu 1; b irequires a", 3),
        ("b irequires s; s requires a; a: calc 1000000; b: calc 1000000 cpu 1", 2),
        ("c irequires b; b irequires a; calc 1000000; a: calc 1; b: calc 1 cpu 1; c: calc 1000000 cpu 2", 2),
        (
            "a: calc 1000000; x: send 9b to 0; y: recv 9b from 0; b: calc 1000000 cpu 1; x requires a; b requires y",
            2,
        ),
    ],
)
def test_streams_and_dependencies(run, statements, ms):
    assert run(schedule(f"{statements}; {SEND}", RECV)).jobs[0].seconds == pytest.approx(ms * 1e-3, abs=30e-6)


@pytest.mark.parametrize(
    "content",
    [
        PING.replace("\n", "\r\n").encode("utf-8-sig"),
        PING.replace("\n", "\r").encode(),
        PING.encode("utf-16"),
        PING.replace(" ", "\t").replace("\n", " \t\n\n").rstrip(),
        PING.replace("{\n", "{ ").replace("\n}", " } // the end").replace(": ", ":"),
        PING.replace(" {", " /* a\n// b } */\n{").replace("tag 3", "tag 3 cpu 0nic 0"),
    ],
)
def test_a_file_as_people_save_it(run, content):
    assert run(content).jobs == run(PING).jobs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": it holds no schedule"),
        ("\x7f\x10\0\0\0\0\0\0", ": this is a binary schedule"),
        ("rank 0 {\n}", ":1: .* starts with a line like 'num_ranks 2'"),
        ("num_ranks 99999999999", ":1: .* from 1 to 100,000"),
        ("num_ranks 2\ncalc 5", ":2: .* Start a rank's block"),
        ("num_ranks 2\nrank 2 {}", ":2: there is no rank 2"),
        ("num_ranks 2\nrank 0 {}\nrank 0 {}", ":3: rank 0 has a block already, at line 2"),
        ("num_ranks 2\nrank 0 {\nrank 1 {}", ":2: this block never ends"),
        ("num_ranks 2\n/* a\n*/ /* b", ":3: this comment never ends"),
        ("num_ranks 2\nrank 0 {\nrecv 8b from 1\n}", ":3: rank 0 receives .* rank 1 does not send"),
        (schedule("send 8kb to 1", RECV), ":3: cannot read 'send 8kb to 1'. Write it like 'l1: send 4096b"),
        (schedule("calc 1.5", ""), ":3: .* with whole numbers"),
        (schedule("send 8b to 2", ""), ":3: there is no rank 2"),
        (schedule("send 9999999999999b to 1", RECV), ":3: .* up to 1TiB"),
        (schedule("send 8b to 1 tag -1", RECV), ":3: only a receive may have any tag"),
        (schedule(SEND, f"{RECV}; recv 8b from 0 tag 4"), ":7: .* with tag 4, but rank 0 does not send it"),
        (schedule(SEND, f"recv 8b from -1; {RECV}"), ":6: no send to rank 1 is left"),
        (schedule("recv 8b from 0", ""), ":3: rank 0 receives from itself, but does not send it"),
        (schedule(f"{SEND}; s requires r", RECV), ":4: this rank has no operation labelled r"),
        (
            schedule(f"{SEND}; a: calc 1; a: calc 2; s requires a", RECV),
            ":6: a labels both line 4 and line 5",
        ),
        (
            schedule(f"{SEND}; a: calc 1; s requires a; a irequires s", RECV),
            r":\d: these form a cycle.*line 4",
        ),
        (
            schedule(f"{SEND}; r: recv 8b from -1; s requires r", f"{RECV}; s: send 8b to 0; s requires r"),
            r":\d: these form a cycle.* The cause may be at line 4: a receive with -1",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(run, text, message):
    with pytest.raises(InputError, match=r"x\.goal" + message):
        run(text)


def test_a_mistake_in_an_entrys_own_text_is_placed_in_the_experiment(tmp_path):
    (tmp_path / "a.yaml").write_text(
        'traffic:\n- pattern: goal\n  goal: "num_ranks 2\\nrank 0 {recv 1b from 1}"'
    )
    done = command("run", "a.yaml", "--dry-run", cwd=tmp_path)
    assert done.status == 2 and "a.yaml:3:3: traffic.0.goal: line 2: rank 0 receives" in done.text


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (schedule(SEND, ""), "line 3: a send has no receive"),
        (schedule(SEND, "recv 9b from 0"), "line 6: a receive's size is not its send's"),
        (schedule(f"{SEND} nic 1", f"{RECV} nic 1"), "line 3, and 1 more: a host has one NIC"),
        (schedule(f"{SEND} cpu 1", RECV), "line 3: a message takes no time of any CPU"),
        (schedule(f"{SEND}; send 1b to 0; recv 1b from 0", RECV), "line 4: a rank sends to itself"),
        (schedule(SEND, "recv 8b from 0 tag -1"), "line 6: a receive with -1"),
        (schedule(SEND, RECV).replace("num_ranks 2", "num_ranks 4"), "rank 2, and 1 more: num_ranks counts"),
    ],
)
def test_an_oddity_runs_with_a_warning(run, text, note):
    (told,) = notes(text)
    assert told.startswith(note)
    assert run(text).flows[0].bytes == 8


def test_a_wildcard_leaves_the_sends_that_others_name():
    text = schedule(
        "recv 3b from -1 tag -1; recv 2b from -1 tag 5; recv 1b from 1 tag 5",
        "send 1b to 0 tag 5",
        "send 2b to 0 tag 5; send 3b to 0 tag 6",
    )
    assert [(each.source, each.tag) for each in Goal(goal=text).trace.ranks[0]] == [(2, 6), (2, 5), (1, 5)]


def test_a_file_is_parsed_once_and_its_run_needs_it_no_more(run, tmp_path, monkeypatch):
    parsed, parse = [], goal.parse_goal
    monkeypatch.setattr(goal, "parse_goal", lambda text: parsed.append(text) or parse(text))
    monkeypatch.setattr("mrclab.report.page.write_report", lambda folder: None)
    first = run(PING + "// seen by no other test", out=tmp_path / "out")
    assert len(parsed) == 1
    (tmp_path / "x.goal").unlink()
    assert mrclab.run(tmp_path / "out/experiment.yaml").jobs == first.jobs


@pytest.mark.parametrize("seed", range(8))
def test_a_random_schedule_delivers_every_byte(run, seed):
    """Each operation waits only for earlier ones, so there is no cycle, however the lines are shuffled."""
    rng, blocks, labels, sent = Random(seed), [[], [], [], []], [[], [], [], []], {}
    for number in range(30):
        (source, target), size = rng.sample(range(4), 2), rng.choice([0, 1, 4097, 30_000])
        sent[f"h{source + 1}", f"h{target + 1}"] = sent.get((f"h{source + 1}", f"h{target + 1}"), 0) + size
        for rank, operation in (
            (source, f"calc {rng.randrange(9000)} cpu {rng.randrange(2)}"),
            (source, f"send {size}b to {target} tag {number}"),
            (target, f"recv {size}b from {rng.choice([source, -1])} tag {number}"),
        ):
            label = f"l{len(labels[rank])}"
            blocks[rank].append(f"{label}: {operation}")
            for earlier in rng.sample(labels[rank], min(2, len(labels[rank]))):
                blocks[rank].append(f"{label} {rng.choice(['requires', 'irequires'])} {earlier}")
            labels[rank].append(label)
    result = run(schedule(*("\n".join(rng.sample(block, len(block))) for block in blocks)))
    assert {(flow.source, flow.target): flow.bytes for flow in result.flows} == sent


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(PING)), st.integers(0, 12), st.sampled_from([*"{}:-\n09 ²", "-1", "/*", "i", ""]))
def test_a_damaged_file_is_read_or_refused_by_name(start, length, insert):
    text = PING[:start] + insert + PING[start + length :]
    try:
        Goal.check_text(text, "x.goal")
    except InputError as error:
        assert str(error).startswith("x.goal:")
    else:
        assert Goal(goal=text).rank_count() >= 2
