"""Marks show the student's own work, and a slip costs only itself."""

import shutil

import pytest
from commandline import mrclab
from coursework import solve
from hypothesis import given, settings
from hypothesis import strategies as st

from mrclab.compiler.sources import shipped_source
from mrclab.course.entries import read_entries
from mrclab.course.lessons import find_lesson
from mrclab.course.marks import BORROWED, mark_folder
from mrclab.course.tickets import checked_ticket, ticket_of
from mrclab.errors import InputError

USID = shipped_source().parent / "include/usid.p4"


@pytest.mark.parametrize(
    ("number", "name", "text"),
    [
        (2, "p4/include/usid.p4", f'#include "{USID.resolve()}"\n'),
        (3, "policies.py", "from mrclab.hosts.policies import *\n"),
        (4, "responder.py", "from mrclab.hosts.mrc.transport import Mrc as MyMrc\n"),
        (6, "paths.py", "from mrclab.hosts.mrc.transport import Mrc as MyMrc\n"),
        (8, "controller.py", "from mrclab.hosts import congestion\nclass Aimd(congestion.Aimd): pass\n"),
    ],
)
def test_our_own_solution_earns_nothing(tmp_path, number, name, text):
    mrclab("lab", "start", number, tmp_path)
    (tmp_path / name).write_text(text)
    marks = mark_folder(find_lesson(number), tmp_path)
    assert not any(mark.earned for mark in marks) and any(mark.alarm == BORROWED for mark in marks)


@pytest.mark.parametrize(("number", "name"), [(7, "design.yaml"), (10, "mend.yaml")])
def test_the_solution_fits_no_student(tmp_path, number, name):
    mrclab("lab", "start", number, tmp_path / "solved", "--student", "s1001", "--solution")
    mrclab("lab", "start", number, tmp_path / "own", "--student", "s1001")
    shutil.copy(tmp_path / "solved" / name, tmp_path / "own")
    first = f"right  {find_lesson(number).checks[0].title}"
    assert first in mrclab("lab", "check", number, tmp_path / "solved").text
    assert first not in mrclab("lab", "check", number, tmp_path / "own").text
    assert mrclab("lab", "start", number, tmp_path / "own", "--solution").status == 2


def test_a_slip_loses_only_its_own_answer(tmp_path):
    mrclab("lab", "start", 2, tmp_path, "--student", "s1")
    solve(2, tmp_path)
    sheet = tmp_path / "answers.yaml"
    text = sheet.read_text().replace("'", "").replace("ticket: \n", "")
    assert "::\n" in text
    sheet.write_text(text.replace("packets_lost: ", 'packets_lost: ["') + "stray words\n")
    status, said = mrclab("lab", "check", 2, tmp_path)
    assert status == 1 and "8 of 9 points" in said and "WRONG  packets_lost" in said and "has no key" in said


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab:[]{}'\"#&*!|>-%@ \t\\", max_size=12))
def test_no_answer_spoils_the_next(tmp_path_factory, typed):
    sheet = tmp_path_factory.getbasetemp() / "answers.yaml"
    sheet.write_text(f"one: {typed}\ntwo: 7\n")
    assert read_entries(sheet)[-1] == (2, "two", "7")


def test_a_ticket_is_one_students_in_one_course():
    ticket = ticket_of("this year's secret", "s1")
    assert checked_ticket("S1", f" {ticket.upper()} ") == ticket
    assert len({ticket, ticket_of("last year's secret", "s1"), ticket_of("this year's secret", "s2")}) == 3
    with pytest.raises(InputError, match="is not a ticket of 's2'"):
        checked_ticket("s2", ticket)
