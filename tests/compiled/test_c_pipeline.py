"""A program's C against its Python, on sound frames and damaged ones."""

import os
import re
from pathlib import Path
from random import Random

import pytest
from switch.programs import Program, assign, op
from switch.test_random_programs import check

from mrclab import Lab
from mrclab.capture.reader import read_capture
from mrclab.compiler import build_program
from mrclab.errors import MrclabError
from mrclab.fabric.program import Entry
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.compiled import compiled
from mrclab.switch.switch import State

pytestmark = [
    pytest.mark.compiled,
    pytest.mark.filterwarnings("ignore::mrclab.runs.notices.IgnoredSettingWarning"),
]

ROUNDS = int(os.environ.get("MRCLAB_FUZZ_ROUNDS", "1"))
ROOT = Path(__file__).parents[2]
CORPUS = sorted(ROOT.glob("tests/compiler/programs/*.p4"))


def pipeline_of(source):
    return load_pipeline(build_program(source, "builtin").json_path.read_bytes())


def both(pipeline):
    in_c, in_python = Switch(pipeline, 7), Switch(pipeline, state=State(pipeline, 7))
    assert in_c.is_in_c and not in_python.is_in_c
    return in_c, in_python


def damaged(frame, rng):
    frame = bytearray(frame)
    for _ in range(rng.randrange(4) if frame else 0):
        frame[rng.randrange(min(len(frame), 100))] = rng.choice([0, 1, 255, rng.randrange(256)])
    return bytes(
        frame[: rng.randrange(130)] if rng.random() < 0.3 else frame + rng.randbytes(rng.randrange(3))
    )


def outcome(switch, *arrival):
    try:
        return switch.process(*arrival)
    except MrclabError as error:  # an assertion of the program's
        return str(error)


def assert_agree(switches, frames, count):
    rng, sent = Random(1), 0
    for number in range(count):
        arrival = damaged(rng.choice(frames), rng), rng.randrange(1, 5), 50 * number
        in_c, in_python = (outcome(switch, *arrival) for switch in switches)
        assert in_c == in_python, arrival
        sent += bool(in_c)
    assert sent
    for name in switches[0].counter_names():
        assert switches[0].counted(name) == switches[1].counted(name)
    for name in switches[0].register_names():
        assert switches[0].register_cells(name) == switches[1].register_cells(name)


@pytest.mark.parametrize("source", CORPUS, ids=lambda path: path.stem)
def test_a_program_of_the_corpus(source):
    packets = re.findall(r"^packet \d+ ([0-9a-fA-F ]*)", source.with_suffix(".stf").read_text(), re.MULTILINE)
    frames = [bytes.fromhex(text.replace(" ", "")) for text in packets]
    assert_agree(both(pipeline_of(source)), frames, 1000 * ROUNDS)


@pytest.mark.parametrize("source", sorted(ROOT.glob("p4/*.p4")), ids=lambda path: path.stem)
def test_a_shipped_program_on_real_frames(source, tmp_path):
    with Lab({"link_rate": "100Gbps"}, engine="sim", other_transports=["roce"]) as lab:
        capture = lab.capture("h1", "p1l1", tmp_path / "link.pcap")
        for transport in ("mrc", "roce"):
            lab.traffic(pattern="write", from_="h1", to="h3", size="64KiB", transport=transport)
        lab.wait()
        capture.stop()
        entries = lab.engine.controller.entries("p1l1")
    switches = both(pipeline := pipeline_of(source))
    for switch in switches:
        for entry in entries:
            switch.insert(entry)
    assert compiled(pipeline).note == ""
    assert_agree(switches, [record.frame for record in read_capture(capture.path)], 3000 * ROUNDS)


@pytest.mark.parametrize("seed", range(1000, 1000 + 40 + 5 * ROUNDS))
def test_a_random_program_agrees_with_an_interpreter(seed):
    check(seed)


def test_a_write_reaches_lookups_that_c_has_remembered():
    switch = Switch(pipeline_of(ROOT / "p4/mrc.p4"))
    entry = Entry("ecmp_member", {"group_id": 1, "member": 0}, "to_member", {"port": 3})
    route = Entry("ipv6_route", {}, "pick_member", {"group_id": 1, "members": 1, "salt": 1})
    switch.insert(route)

    def ports(hosts):
        frames = (
            bytes(12) + b"\x86\xdd\x60" + bytes(6) + b"\x40" + host.to_bytes(32) for host in range(hosts)
        )
        return {port for frame in frames for port, _, _ in switch.process(frame, 1, 0)}

    assert ports(5) == set()
    switch.insert(entry)
    assert ports(20_000) == {3}  # more keys than it keeps
    switch.modify(Entry(entry.table, entry.match, entry.action, {"port": 4}))
    assert ports(5) == {4}
    switch.delete(route)
    assert ports(5) == set()


def test_what_c_lacks_runs_as_python_and_is_named():
    program = Program(h={"wide": 256})
    program.ingress = [assign("h.wide", op(">>", op("*", "h.wide", "h.wide"), 250))]
    switch, number = program.switch(), 2**255 + 12345
    assert switch.process(number.to_bytes(32), 0, 0)[0][2] == (number**2 >> 250 & 2**256 - 1).to_bytes(32)
    assert (
        compiled(switch.pipeline).note == "The P4 program leaves these to Python: numbers of over 128 bits."
    )


def test_with_no_compiler_a_new_program_runs_as_python(monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    program = Program(h={"x": 64})
    program.ingress = [assign("h.x", int.from_bytes(os.urandom(7)))]
    switch = program.switch()
    assert not switch.is_in_c and switch.process(bytes(8), 0, 0)
    assert "runs as Python: there is no C compiler 'no-such-cc'" in compiled(switch.pipeline).note


def test_a_frame_that_is_held_elsewhere_is_never_edited():
    with Lab({"planes": 1, "link_rate": "100Gbps"}, engine="sim") as lab:
        seen = []
        lab.engine.lines["h1"][1].filters = (lambda frame, now: not seen.append((frame, bytearray(frame))),)
        assert lab.write("h1", "h3", "256KiB").wait().verified
    assert len(seen) >= 64 and all(frame == copy for frame, copy in seen)
