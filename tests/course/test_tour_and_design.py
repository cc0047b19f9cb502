"""Labs 1 and 7: the drawn tasks are sound, many designs pass, and each likely mistake fails for its own reason."""

import pytest
import yaml
from commandline import mrclab
from coursework import answers_of

from mrclab.course.brief import brief_of, price
from mrclab.course.folder import start
from mrclab.course.lesson import Work, Wrong
from mrclab.course.lessons import design, tour
from mrclab.fabric.graph import load_fabric
from mrclab.fabric.sizing import size_fabric

STUDENT = "s1001"  # 29 hosts, switches of 450G, $746,000, and plane 1 goes down


def said(check, folder, solved=True, student=STUDENT, **files):
    start(design.LESSON, folder, student, "")
    for name, text in design.drawn_files(student, solved).items():
        (folder / name).write_text(text)
    for stem, changes in files.items():
        path = folder / f"{stem}.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))
    try:
        check.function(Work(folder, student))
    except Wrong as wrong:
        return f"{wrong} {wrong.hint}"
    return None


def shape(planes, leaves, spines, hosts_per_leaf, uplink_rate):
    return locals() | {"link_rate": f"{100 // planes}G"}


@pytest.mark.parametrize("student", ["s1001", "s1002", "Zoë"])
def test_the_tour_asks_what_its_commands_print(tmp_path, student):
    personal, answers = tour.LESSON.personal(student), answers_of(tour.LESSON, student)
    experiment = personal.experiments["mine.yaml"]
    (address,) = (word for word in experiment["description"].split() if "::" in word)
    path = mrclab("decode", address, cwd=tmp_path)[1].splitlines()[0].partition("path ")[2]
    assert set(path.rstrip(".").split(" > ")) == set(answers["nodes"].split())
    assert int(answers["paths"]) == experiment["topology"]["planes"] * experiment["topology"]["spines"]
    assert int(answers["packets_lost"]) > 0 and personal.run("mine.yaml").passed


def test_a_design_is_priced_as_mrclab_size_prices_it():
    assert price(load_fabric(shape(4, 4, 2, 8, "100G"))) == size_fabric(400e9, 100e9, 4, 32).multi_plane.price


@pytest.mark.parametrize("student", [STUDENT, "s1004"])
def test_the_solution_passes_and_the_textbook_design_costs_too_much(tmp_path, student):
    assert not any(said(check, tmp_path, student=student) for check in design.LESSON.checks)
    assert brief_of(student).full_price > brief_of(student).budget


def test_the_starter_fails(tmp_path):
    found = [said(check, tmp_path, solved=False) for check in design.LESSON.checks]
    assert all(found) and "has 4 hosts, and your brief needs 29" in found[0] and "no threshold" in found[3]


@pytest.mark.parametrize(
    ("student", "own"), [(STUDENT, shape(4, 3, 1, 10, "135G")), ("s1003", shape(1, 10, 4, 3, "35G"))]
)
def test_other_designs_pass(tmp_path, student, own):
    assert not any(said(check, tmp_path, student=student, design=own) for check in design.LESSON.checks[:3])


@pytest.mark.parametrize(
    ("check", "own", "message"),
    [
        (design.can_be_built, {"uplink_rate": "200G"}, "p1s1 add up to 600 Gb/s"),
        (design.can_be_built, shape(4, 2, 1, 15, "200G"), "p1l1 add up to 575 Gb/s"),
        (design.can_be_built, {"link_rate": "100G"}, "each host has 4 x 100 Gb/s"),
        (design.can_be_built, {"link_delay": 0}, "changes 'link_delay'"),
        (design.is_affordable, shape(4, 4, 2, 8, "100G"), "24 switches and their optics cost $1,062,400"),
        (design.is_fast_enough, shape(4, 2, 1, 15, "75G"), "and your brief needs 15 Gb/s"),
        (design.is_fast_enough, shape(1, 10, 4, 3, "35G"), "did not finish. The fault leaves it no path"),
    ],
)
def test_a_wrong_design_fails_for_its_own_reason(tmp_path, check, own, message):
    assert message in said(check, tmp_path, design=own)
    earlier = design.LESSON.checks[: design.LESSON.checks.index(check)]
    assert not any(said(other, tmp_path) for other in earlier)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"least": "0%", "most": "99%", "holds": True}, "is no test"),
        ({"least": "80%", "most": "99%", "holds": True}, "must hold a third"),
        ({"holds": None}, "no verdict"),
        ({"holds": True}, "not the verdict"),
    ],
)
def test_a_wrong_verdict_fails(tmp_path, claim, message):
    assert message in said(design.judges_the_claim, tmp_path, claim=claim)
