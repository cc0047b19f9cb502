"""`mrclab lab`, as students and lecturers use it."""

import csv
import shutil

import pytest
from commandline import mrclab
from coursework import solve

USID = "p4/include/usid.p4"
OWN_CHECKS = """
from mrclab.course import Wrong, check

@check("has notes", points=3)
def notes(work):
    if not (work.folder / "notes.txt").exists():
        raise Wrong("notes.txt is missing.", "Write one.")

@check("runs its hook")
def hook(work):
    if (file := work.folder / "hook.py").exists():
        exec(compile(file.read_text(), str(file), "exec"))
"""


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solved") / "lab"
    assert mrclab("lab", "start", 2, folder, "--student", "007").status == 0
    solve(2, folder)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_list():
    assert [line.split()[0] for line in mrclab("lab", "list").text.splitlines()[2:12]] == [
        str(n) for n in range(1, 11)
    ]


def test_start_overwrites_nothing_and_brings_back_what_was_deleted(tmp_path):
    folder = tmp_path / "my lab"
    mrclab("lab", "start", 2, folder, "--student", "Ä 1")
    assert "TODO 1" in (starter := (folder / USID).read_text()) and "<lab" not in starter
    assert "truncate(" in (folder / "p4/include/queue.p4").read_text()  # another lab's gap stays filled
    (folder / USID).write_text("my work")
    before = snapshot(folder)
    (folder / "mine.yaml").unlink()
    assert "Wrote mine.yaml." in mrclab("lab", "start", 2, folder).text
    for arguments, said in [
        ((5, folder), "of lab 2, not lab 5"),
        ((2, folder, "--student", "other"), "the work of 'Ä 1'"),
        ((2, tmp_path), "is not empty"),
        ((11, tmp_path / "new"), "there is no lab '11'"),
    ]:
        status, text = mrclab("lab", "start", *arguments)
        assert status == 2 and said in text
    assert snapshot(tmp_path) == before


def test_answers_as_people_type_them(solved, tmp_path):
    sheet = shutil.copytree(solved, tmp_path / "lab") / "answers.yaml"
    text = (
        sheet.read_text()
        .replace("'007'", "007")
        .replace("fcbb", "FCBB")
        .replace("packets_lost", "Packets_Lost")
    )
    sheet.write_bytes(text.replace("\n", "  \r\n").encode("utf-8-sig"))
    assert mrclab("lab", "check", 2, sheet.parent).status == 0

    sheet.write_text(text.replace("007", "008"))
    status, said = mrclab("lab", "check", 2, sheet.parent)
    assert status == 1 and "is not what the fabric of '008' gives" in said

    sheet.write_text(text.replace("Packets_Lost", "packet_lost"))
    status, said = mrclab("lab", "check", 2, sheet.parent)
    assert (
        status == 1
        and "8 of 9 points" in said
        and "answers.yaml:" in said
        and "Did you mean 'packets_lost'?" in said
    )


@pytest.mark.slow
def test_grading_gives_partial_credit_and_a_bad_folder_fails_alone(solved, tmp_path):
    hooks = {"crash": "import os\nos._exit(3)", "hang": "x = 1\nwhile True: pass", "raises": "1 / 0"}
    for name in ["good", "half", "zipped/lab2", *hooks]:
        shutil.copytree(solved, tmp_path / "in" / name)
    for name, code in hooks.items():
        (tmp_path / "in" / name / "hook.py").write_text(code)
    (tmp_path / "in/good/notes.txt").touch()
    (tmp_path / "in/half" / USID).write_text(
        (solved / USID).read_text().replace("if (my_sid.apply().hit)", "my_sid.apply();")
    )
    (tmp_path / "in/empty").mkdir()
    mrclab("lab", "start", 2, tmp_path / "in/starter", "--student", "=1+1")
    (tmp_path / "own.py").write_text(OWN_CHECKS)

    command = ["lab", "grade", 2, "in/*", "--checks", "own.py", "--timeout", "12s"]
    assert mrclab(*command, cwd=tmp_path).status == 0
    with (tmp_path / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["folder"].removeprefix("in/"): row for row in csv.DictReader(file)}
    points = {name: int(row["points"]) for name, row in rows.items()}
    assert points == {
        "good": 13,
        "zipped": 10,
        "half": 9,
        "crash": 9,
        "hang": 9,
        "raises": 9,
        "starter": 1,
        "empty": 0,
    }
    assert "with status 3" in rows["crash"]["notes"] and "after 12 s, at hook.py:2" in rows["hang"]["notes"]
    assert (
        "hook.py:1: ZeroDivisionError" in rows["raises"]["notes"] and "is missing" in rows["empty"]["notes"]
    )
    assert "same id" in rows["good"]["notes"] and rows["starter"]["student"] == "'=1+1"

    status, said = mrclab(*command, cwd=tmp_path)
    assert status == 2 and "grades.csv is there already" in said
