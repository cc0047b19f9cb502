"""A lecturer's whole way: a course file, tickets, zips, and what grading tells."""

import csv
import io
import json
import re
import shutil

import pytest
from commandline import mrclab
from coursework import solve

THOUGHT = "I had expected the victim to keep its rate, as its own link is idle, but the pause stops the <b>uplink</b>."


def write_course(folder, students, labs="[8]", secret="a secret of this year"):
    lines = [
        f"secret: {secret}",
        f"labs: {labs}",
        "students:",
        *(f"  {each}: Name {each}" for each in students),
    ]
    (folder / "course.yaml").write_text("\n".join(lines))
    rows = csv.DictReader(io.StringIO(mrclab("lab", "course", "course.yaml", cwd=folder).text))
    return {row["student"]: row["ticket"] for row in rows}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def hand_in(root, student, ticket, number, name):
    """Each student's solution is their own, but for the odd ones."""
    folder = root / "work" / student
    assert mrclab("lab", "start", number, folder, "--student", student, "--ticket", ticket).status == 0
    solve(number, folder)
    solution = (folder / name).read_text()
    author = "s1" if student == "copier" else student
    own = re.sub(r"\b(is_late|recycled|store|turn|plane)\b(?<!\.plane)", rf"\1_{author}", solution)
    code = {
        "lazy": f"# My own work.\n{solution}",
        "importer": "from mrclab.hosts.policies import *\nfrom mrclab.hosts.congestion import *\n",
        "hanger": f"{own}\nwhile True: pass\n",
    }
    (folder / name).write_text(code.get(student, own))
    if student in ("s1", "s2"):
        writeup = folder / "writeup.md"
        writeup.write_text(writeup.read_text().replace("## Question 2", f"{THOUGHT}\n\n## Question 2"))
    (folder / "runs/one").mkdir(parents=True)
    (folder / "runs/one/events.jsonl").touch()
    said = mrclab("lab", "submit", number, folder, "--out", root / "in" / f"{student}.zip").text
    assert "has nothing under Prediction 1" in said


def a_class(root, size, number, name):
    students = ["copier", "lazy", "importer", "hanger", "broken", "late", "absent"]
    students += [f"s{index}" for index in range(1, size - len(students) + 2)]
    last_year = write_course(root, students, secret="a secret of last year")
    tickets = write_course(root, students, f"[{number}]") | {"late": last_year["late"]}
    (root / "in").mkdir()
    for student in set(students) - {"absent"}:
        hand_in(root, student, tickets[student], number, name)
    (root / "in/broken.zip").write_bytes((root / "in/broken.zip").read_bytes()[:900])


@pytest.mark.parametrize(
    ("size", "number", "name", "most"),
    [(8, 8, "controller.py", 10), pytest.param(100, 3, "policies.py", 12, marks=pytest.mark.slow)],
)
def test_a_class_is_marked_and_each_oddity_named(tmp_path, size, number, name, most):
    a_class(tmp_path, size, number, name)
    status, said = mrclab("lab", "grade", "course.yaml", "in", "--timeout", "15s", cwd=tmp_path)
    assert status == 0
    for line in (
        r"in/copier.zip \(copier\): its code is that of s1\.",
        r"in/lazy.zip \(lazy\): its code is the solution's",
        r"in/importer.zip \(importer\): mrclab's own \S+ ran in place of yours",
        rf"in/hanger.zip \(hanger\): the code was still running after 15 s, at {name}:\d+",
        r"in/broken.zip: this zip cannot be read",
        r"in/s2.zip \(s2\): .*a written answer is that of s1\.",
        r"in/late.zip \(late\): .*it has a ticket that is not of this course",
        rf"Lab {number}: nothing from broken, absent\.",
    ):
        assert re.search(line, said), said
    totals = rows_of(tmp_path / "grades/totals.csv")
    honest = [row for student, row in totals.items() if re.fullmatch(r"s\d+", student)]
    assert {float(row["total"]) for row in honest} == {most} and totals["absent"][f"lab {number}"] == ""
    assert float(totals["late"]["total"]) < most and float(totals["importer"]["total"]) <= 2

    feedback = (tmp_path / "grades/students/s2/feedback.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;uplink" in feedback and "that of" not in feedback
    assert "course&#39;s ticket" in (tmp_path / "grades/students/late/feedback.html").read_text(
        encoding="utf-8"
    )
    assert "&lt;b&gt;uplink" in (tmp_path / f"grades/lab-{number}-written.html").read_text(encoding="utf-8")
    results = json.loads((tmp_path / "grades/students/s1/results.json").read_text())
    assert results["score"] == most == sum(test["max_score"] for test in results["tests"])


def test_a_lecturers_own_lab_counts_beside_ours(tmp_path):
    mrclab("lab", "example", "my lab", cwd=tmp_path)
    ticket = write_course(tmp_path, ["007"], "[1, my lab]")["007"]
    for lab, folder in (("my lab", "in/own"), (1, "in/first")):
        assert (
            mrclab("lab", "start", lab, folder, "--student", "007", "--ticket", ticket, cwd=tmp_path).status
            == 0
        )
    assert not list((tmp_path / "in/own").glob("*son.py")) and not (tmp_path / "in/own/solution").exists()
    assert "0 of 4 points" in mrclab("lab", "check", "my lab", "in/own", cwd=tmp_path).text
    shutil.copy(tmp_path / "my lab/solution/policy.py", tmp_path / "in/own")
    solve(tmp_path / "my lab", tmp_path / "in/own")
    solve(1, tmp_path / "in/first")
    mrclab("lab", "grade", "course.yaml", "in", "--gradescope", "results.json", cwd=tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["score"] == 8 and {test["name"][:6] for test in results["tests"]} == {"Lab 1:", "Lab 11"}


def test_a_new_course_has_a_secret_of_its_own_and_says_what_it_lacks(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        assert mrclab("lab", "course", name, cwd=tmp_path).status == 0
    assert (tmp_path / "a.yaml").read_text() != (tmp_path / "b.yaml").read_text()
    status, said = mrclab("lab", "course", "a.yaml", cwd=tmp_path)
    assert status == 2 and "a.yaml:8" in said and "s1001: Their Name" in said


def test_submit_replaces_only_its_own_zip(tmp_path):
    mrclab("lab", "start", 1, tmp_path, "--student", "a/b")
    for _ in range(2):
        assert "into lab1-a%2Fb.zip" in mrclab("lab", "submit", 1, cwd=tmp_path).text
    assert mrclab("lab", "submit", 1, "--out", "mine.yaml", cwd=tmp_path).status == 2


def test_a_lecturer_hears_of_tickets_short_gaps_and_a_fault_in_their_own_check(tmp_path):
    tickets = write_course(tmp_path, ["a", "b", "c"], "[1, 2]")
    mrclab("lab", "start", 2, "in/a", "--student", "a", "--ticket", tickets["a"], cwd=tmp_path)
    solve(2, tmp_path / "in/a")
    for student, ticket in (("b", tickets["a"]), ("c", "")):
        (tmp_path / "in" / student).mkdir()
        (tmp_path / "in" / student / "answers.yaml").write_text(
            f"lab: 1\nstudent: {student}\nticket: {ticket}"
        )
    (tmp_path / "own.py").write_text(
        "from mrclab.course import check\n@check('mine', lab=2)\ndef mine(work): work.foldr\n"
    )
    said = mrclab("lab", "grade", "course.yaml", "in", "--checks", "own.py", cwd=tmp_path).text
    assert "(b): it has the ticket of a," in said and "(c): it has no ticket," in said
    assert "(a): own.py:3: AttributeError" in said and "honest work can match" in said
    assert "Out of 14." in said and said.count("own.py") == 1
