"""Labs 8 to 10: each likely mistake fails for its own reason, and the hidden faults can be found."""

import pytest
from commandline import mrclab
from coursework import problems

from mrclab.course.lessons import diagnosis
from mrclab.course.mystery import Mend, mystery_of


@pytest.mark.parametrize(
    ("number", "name", "old", "new", "said"),
    [
        (8, "controller.py", "now - self.halved_at >= self.base_rtt_s", "True", "in the same round trip"),
        (8, "controller.py", "max(self.cwnd / 2, self.packet_bytes)", "self.cwnd / 2", "never under"),
        (8, "controller.py", "ack.marked or is_late", "ack.marked", "a delay of 0.6"),
        (8, "controller.py", "* ack.bytes / self.cwnd", "", "not 25"),
        (8, "controller.py", "ack.delay_s is not None and ", "", "controller.py:"),
        (
            9,
            "train.py",
            "chunks[(rank + 1 - turn) % hosts]",
            "chunks[(rank - turn) % hosts]",
            "did not end with",
        ),
        (9, "train.py", "% hosts] + arrived", "% hosts]", "none ended with the sum"),
    ],
)
def test_a_mistake_is_named(tmp_path, number, name, old, new, said):
    assert said in " ".join(problems(number, tmp_path, (name, old, new)).values())


@pytest.mark.parametrize(("number", "checks"), [(8, 4), (9, 4), (10, 3)])
def test_the_starter_passes_no_check(tmp_path, number, checks):
    assert len(problems(number, tmp_path, solved=False)) == checks


@pytest.mark.parametrize("student", ["s1", "s2", "Zoë"])
def test_probes_and_counters_give_the_hidden_faults_away(student):
    topology = diagnosis.LESSON.personal(student).experiments["mine.yaml"]["topology"]
    mystery = mystery_of(student, topology)
    with mystery.booted(Mend()) as lab:
        found = {frozenset(each.nodes): each for each in lab.health().wait().findings}
        strays = [
            wire.peer
            for switch in lab.fabric.switches
            for wire in lab.fabric.wires[switch].values()
            if wire.port in lab.counters(switch).get("dropped_not_my_sid", {})
        ]
    misrouted = mystery.wrong.switch, mystery.wrong.to
    states = [found.pop(frozenset(link)) for link in (mystery.dead, misrouted, mystery.lossy)]
    assert [each.state for each in states] == ["failed", "failed", "lossy"] and not found
    assert states[2].loss == pytest.approx(mystery.loss, rel=0.2) and strays == [mystery.wrong.switch]


def test_denying_a_sound_link_hides_the_entry_but_does_not_mend_it(tmp_path):
    problems(10, tmp_path)
    deny, routes = (line for line in (tmp_path / "mend.yaml").read_text().splitlines() if line[0] != "#")
    words = routes.replace(",", "").split()
    (tmp_path / "mend.yaml").write_text(deny.replace("]", f", {words[2]}-{words[4]}]"))
    assert list(problems(10, tmp_path)) == [check.title for check in diagnosis.LESSON.checks[:2]]


@pytest.mark.parametrize(
    ("mend", "said"),
    [
        ("deny: [p1l1-p2s1]", "mend.yaml:1"),
        ("deny: [p1l1]", "a link is two nodes"),
        ("\nroutes: [{switch: p1s1, to: p1l1, port: 40}]", "p1s1 has the ports 1 to"),
    ],
)
def test_a_slip_in_the_mend_is_placed(tmp_path, mend, said):
    mrclab("lab", "start", 10, tmp_path)
    (tmp_path / "mend.yaml").write_text(mend)
    status, text = mrclab("lab", "boot", 10, tmp_path)
    assert status == 2 and said in text


def test_the_prompt_does_not_tell_the_faults(tmp_path):
    mrclab("lab", "start", 10, tmp_path)
    said = mrclab("lab", "boot", 10, tmp_path, stdin="faults\nlinks\nrepair\ntrace h1 h3\n").text
    assert said.count("error:") == 4
