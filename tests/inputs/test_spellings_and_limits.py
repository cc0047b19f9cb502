"""Every key takes the spellings that people use, and what is past a limit is refused by name."""

import pytest

from mrclab.errors import InputError
from mrclab.inputs.document import parse_document
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

WRITE = "traffic: [{from: h1, to: h3, size: 1MiB}]\n"
CLEAN = """\
topology: {kind: three-tier, pods: 2, cores: 4, link_rate: 100Gbps, core_rate: 10Mbps, queue_limit: 4000000}
transport: {name: mrc, policy: random, params: {mpr: 8}}
compiler: builtin
entries: my files/Mine.py:entries
traffic:
  - {pattern: training, hosts: [h1, h2], size: 4000000, steps: 1000, compute: 1ms, overlap: true}
  - {pattern: incast, to: h1, size: 1000000, connections: 2}
  - {pattern: matrix, file: my files/Flows.cm, start_unit: us}
faults: [{step: 2, link: uplinks, do: loss, fraction: 0.01}, {plane: 2, do: down}]
health: [1s]
capture: [[h1, p1l1]]
"""
TYPED = """\
Topology: {Kind: Three-Tier, PODS: "2", cores: 4.0, Link_Rate: 100G, core_rate: 10mbit, queue_limit: 4 MB}
Transport: {Name: MRC, Policy: Random, Params: {MPR: "8"}}
Compiler: BuiltIn
Entries: "my files/Mine.py:entries"
Traffic:
  - {Pattern: Training, Hosts: H1 H2, Size: 4 mb, Steps: 1e3, Compute: 1 MS, Overlap: Yes}
  - {pattern: INCAST, To: H1, size: "1e6", Connections: '2'}
  - {pattern: Matrix, File: my files/Flows.cm, Start_Unit: US}
Faults: [{Step: "2", Link: Uplinks, Do: Loss, Fraction: 1 %}, {Plane: "2e0", do: DOWN}]
Health: 1 s
Capture: [H1, P1L1]
"""


def plan(folder, text):
    (folder / "e.yaml").write_bytes(text.encode())
    return Plan.from_document(experiment_document(folder / "e.yaml"))


def test_spellings(tmp_path):
    (tmp_path / "my files").mkdir()
    (tmp_path / "my files/Mine.py").write_text("def entries(*arguments):\n    return []\n")
    (tmp_path / "my files/Flows.cm").write_bytes(
        b"\xef\xbb\xbfNodes 2\r\nConnections 1\r\n0->1 start 0 size 1000\r\n"
    )
    typed = "\N{BYTE ORDER MARK}" + TYPED.replace("\n", "\r\n")
    assert plan(tmp_path, typed).experiment == plan(tmp_path, CLEAN).experiment


@pytest.mark.parametrize("capture", ["ALL", "[Uplinks, ALL]"])
def test_sets_of_links_in_any_case(tmp_path, capture):
    checked = plan(tmp_path, f"{WRITE}capture: {capture}")
    assert len(checked.experiment.captured_links(checked.fabric)) == len(checked.fabric.links)


def test_an_emoji_as_json_writes_it():
    assert parse_document(r'"\ud83d\ude00"', "x").data == "\N{GRINNING FACE}"


REFUSED = {
    "once aliases are expanded": f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 100}]",
    "faults: that is 1,001 entries": f"{WRITE}faults: [&f {{link: all, do: down}}, {'*f, ' * 1000}]",
    "health: that is 1,001 entries": f"{WRITE}health: [{'1s, ' * 1001}]",
    "traffic.1: that makes 120,000 connections": "traffic: [&w {from: h1, to: h2, size: 1, connections: 6e4}, *w]",
    "traffic.0.at: a time is at most": "traffic: [{from: h1, to: h2, size: 1, at: 1e99s}]",
    "seed: .* is too large": f"{WRITE}seed: 1e99",
    "period: that makes 500,000 periods": "traffic: [{from: h1, to: h3, duration: 9e4s}]\n"
    "faults: [{link: all, do: flap, period: 20ms, for: 1e4s}]",
    "neither a file": f"{WRITE}topology: ~draft.yaml",
    "Use single quotes": WRITE + r'p4: "programs\01.p4"',
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals(tmp_path, words):
    with pytest.raises(InputError, match=rf"e.yaml:\d+:\d+: .*{words}"):
        plan(tmp_path, REFUSED[words])
