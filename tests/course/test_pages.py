"""Each lab, from its text alone."""

import re
from functools import partial

import pytest
from conftest import machine_checks
from coursework import answers_of, solve
from lab_figures import PAGES, ROOT
from walkthrough import walk

from mrclab.course.folder import start
from mrclab.course.lessons import MODULES, find_lesson

NUMBERS = range(1, len(MODULES) + 1)
every_lab = pytest.mark.parametrize("number", NUMBERS, ids=lambda number: f"lab{number}")
HEADINGS = ["Goals", "Background", "Predict", "Steps", "Questions", "Going further"]
LONG = {3, 4, 5, 6, 7, 8, 9}


@pytest.mark.parametrize(
    "number",
    [pytest.param(each, marks=pytest.mark.slow if each in LONG else (), id=f"lab{each}") for each in NUMBERS],
)
def test_every_command_runs_and_prints_what_the_page_shows(number, tmp_path):
    page = find_lesson(number).folder / "README.md"
    real_time = all(check.ok for check in machine_checks())
    assert walk(page, tmp_path, partial(solve, number), real_time) >= 4


@pytest.mark.slow
def test_the_model_answers_show_what_their_commands_print(tmp_path):
    assert walk(ROOT / "docs/answers.md", tmp_path) >= 4


@every_lab
def test_one_command_rewrites_its_figures(number):
    assert find_lesson(number).folder / "README.md" in PAGES


@every_lab
def test_the_page_has_every_part(number):
    lesson = find_lesson(number)
    text = (lesson.folder / "README.md").read_text(encoding="utf-8")
    assert text.startswith(f"# Lab {number}: {lesson.title}\n") and 45 <= lesson.minutes <= 90
    assert re.findall(r"^## (.*)", text, re.M) == HEADINGS
    # The student's copy stands alone, so it links to nothing outside its folder.
    assert "](picture.svg)" in text
    assert all(
        (lesson.folder / link).is_file() and ".." not in link for link in re.findall(r"\]\(([^)#]+)\)", text)
    )


@every_lab
def test_two_students_get_different_figures(number, tmp_path):
    lesson = find_lesson(number)
    start(lesson, tmp_path, "s1", "", solved=True)
    ours, theirs = (answers_of(lesson, student, tmp_path) for student in ("s1001", "s1002"))
    assert sum(ours[key] != theirs[key] for key in ours) >= 2
    assert lesson.personal(" S1001").experiments == lesson.personal("s1001").experiments


PRIMER = ROOT / "labs/primer/README.md"
# Units, mrclab's and P4's own names, and what a student of networking knows.
NEEDS_NO_TEACHING = re.compile("AI|GPU|IP|UDP|ID|TODO|WRONG|FAILED|SERVER|NAME|LAB|PAUSE|RESENT|TRIMMED")


def test_the_primer_shows_a_real_packet(tmp_path):
    assert walk(PRIMER, tmp_path) == 2
    pictures = re.findall(r"\]\((\w+\.svg)\)", PRIMER.read_text(encoding="utf-8"))
    assert sorted(pictures) == sorted(each.name for each in PRIMER.parent.glob("*.svg"))


@every_lab
def test_every_abbreviation_is_in_the_glossary_or_explained(number):
    glossary = PRIMER.read_text(encoding="utf-8").partition("## Glossary")[2].partition("## Reading")[0]
    taught = {
        word for term in re.findall(r"^\| (.*?) \|", glossary, re.M) for word in re.findall(r"\w+", term)
    }
    text = (find_lesson(number).folder / "README.md").read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.S)
    explained = set(re.findall(r"\*(\w+)\*", prose))
    used = set(re.findall(r"\b([A-Z]{2,}|RoCE|SRv6|uSID)s?\b", prose))
    assert not [word for word in used - taught - explained if not NEEDS_NO_TEACHING.fullmatch(word)]
