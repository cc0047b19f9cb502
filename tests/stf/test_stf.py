"""`mrclab stf`: its verdicts, its refusals and its trace."""

import contextlib
import json
import re
from random import Random

import pytest
from commandline import mrclab
from compiler.running import FOLDER, program_text

from mrclab.compiler import build_program
from mrclab.errors import InputError
from mrclab.stf.runner import run_script
from mrclab.stf.script import read_script
from mrclab.stf.trace import MAX_LINES, Tracer

PROGRAM = program_text(
    declared="""counter(2, CounterType.packets) seen;
    action send(bit<9> port) {
        std.egress_spec = port;
    }
    action drop() { mark_to_drop(std); }
    table routes { key = { hdr.h.a: exact; } actions = { send; drop; } default_action = drop(); }""",
    body="""seen.count(0);
        hdr.h.b = hdr.h.b - 1;
        routes.apply();""",
)
START = "add routes hdr.h.a:1 send(port:2)\npacket 0 0140 0000\n"


@pytest.fixture
def stf(tmp_path):
    def run(test, *options, program=PROGRAM, name="p.p4", compiler="builtin"):
        (tmp_path / name).write_text(program)
        (tmp_path / "a test.stf").write_text(test, encoding="utf-8-sig", newline="\r\n")
        return mrclab("stf", name, "a test.stf", "--compiler", compiler, *options, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("rest", "status", "message"),
    [
        ("expect 2 013F 0000 $", 0, "Passed: 1 packet in, 1 out."),
        ("expect 2 **3f  # the start is enough", 0, "Passed"),
        ("expect 2", 0, "Passed"),
        ("expect 2 0140", 1, "a test.stf:3: on port 2, byte 1 differs"),
        ("expect 2 013f $", 1, "has 4 bytes, not 2"),
        ("expect 2 013f 0000 00", 1, "has 4 bytes, not 5"),
        ("expect 2 013f\nexpect 2 013f", 1, "a test.stf:4: no such packet left port 2"),
        ("", 1, "a test.stf:2: this packet left port 2, unexpected"),
        ("expect 2\ncheck_counter seen(0) packets > 1", 1, "seen(0) has 1 packets, not > 1"),
        ("expcet 2 00", 2, "Did you mean 'expect'?"),
        ("packet 0 012", 2, "odd number of hex digits"),
        ("packet 511 00", 2, "ports run from 0 to 510"),
        ("packet one 00", 2, "Write it like: packet 1"),
        ("add rutes hdr.h.a:2 drop()", 2, "Did you mean 'routes'?"),
        ("add routes hdr.h.a:2 sned(port:1)", 2, "Did you mean 'send'?"),
        ("add routes hdr.h.a:256 drop()", 2, "does not fit"),
        ("add routes hdr.h.a:2 send()", 2, "'port' is missing"),
        ("mc_node_associate 1 0", 2, "create the group and the node first"),
    ],
)
def test_verdicts(stf, rest, status, message):
    done = stf(START + rest)
    assert done.status == status
    assert message in " ".join(done.text.split())
    assert status != 2 or "a test.stf:3" in done.text


def test_a_program_that_is_refused_exits_2(stf):
    assert stf(START, program=program_text("digest(1, hdr.h.a);")).status == 2
    assert stf(START, program="[", name="p.json").status == 2


def test_a_failed_assertion_exits_1(stf):
    done = stf("packet 0 00000000", program=program_text("assert(hdr.h.a == 1);"))
    assert done.status == 1
    assert "a test.stf:1" in done.text


def test_compiled_json_runs_too(stf, tmp_path):
    (tmp_path / "q.p4").write_text(PROGRAM)
    pipeline = build_program(tmp_path / "q.p4", "builtin").json_path.read_text()
    assert stf(START + "expect 2 013f", "--trace", program=pipeline, name="q.json").status == 0


def steps(done):
    return [re.split(r"\s{2,}", line.strip()) for line in done.text.splitlines()]


def test_the_trace(stf, compiler):
    done = stf(START + "expect 2 013f\npacket 0 02010000\npacket 0 01", "--trace", compiler=compiler)
    assert done.status == 0
    told = steps(done)
    assert [step[0] for step in told[:10]] == [
        "packet of 4 bytes into port 0",
        "state start",
        "extract h",
        "ingress",
        "count In.seen[0]",
        "h.b: 64 -> 63",
        "table In.routes(hdr.h.a=1): hit, send(port=2)",
        "standard_metadata.egress_spec: 0 -> 2",
        "egress to port 2",
        "out of port 2: 013f0000 (4 bytes)",
    ]
    assert told[5][1] == "p.p4:19: hdr.h.b = hdr.h.b - 1;"
    later = {step[0] for step in told[10:]}
    assert {"table In.routes(hdr.h.a=2): miss, drop()", "mark to drop", "dropped"} <= later
    assert "the parser stopped with error.PacketTooShort" in later


def test_the_trace_tells_copies_apart(compiler):
    done = mrclab("stf", "copies.p4", "copies.stf", "--trace", "--compiler", compiler, cwd=FOLDER)
    told = {step[0] for step in steps(done)}
    assert {"egress to port 2 (the clone)", "egress to port 5 (a multicast copy)"} <= told


def test_the_trace_shows_a_users_variable_whatever_its_name(stf):
    done = stf("packet 0 07000000\nexpect 0", "--trace", program=program_text("bit<8> tmp = hdr.h.a;"))
    assert "tmp: 0 -> 7" in done.text


def test_the_trace_of_an_endless_loop_is_cut_short(stf):
    done = stf("packet 0 00000000", "--trace", program=program_text("resubmit_preserving_field_list(1);"))
    assert "go round a loop?" in done.text
    assert len(steps(done)) < MAX_LINES + 10


def members(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from members(value[key])


def test_damaged_tests_and_json_run_or_are_refused(tmp_path):
    random, source = Random(1), FOLDER / "tables.p4"
    pipeline, test = (
        build_program(source, "builtin").json_path.read_text(),
        source.with_suffix(".stf").read_text(),
    )
    ran = 0
    for attempt in range(100):
        document, words = json.loads(pipeline), re.findall(r"\w+|\W", test)
        if attempt % 2:
            owner, key = random.choice(list(members(document)))
            owner[key] = random.choice([None, -1, "{", [], {}])
        else:
            words[random.randrange(len(words))] = random.choice(words)
        (tmp_path / "t.stf").write_text("".join(words))
        with contextlib.suppress(InputError):
            tracer = Tracer(json.dumps(document), source, lambda *_: None)
            ran += run_script(tracer.switch, read_script(tmp_path / "t.stf"), tracer.send).sent > 0
    assert 0 < ran < 100
