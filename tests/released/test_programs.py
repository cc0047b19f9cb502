"""Programs that were written against a release, or by it. Its P4 has the default DSCPs built in."""

import json
import pkgutil
import runpy
import shutil
from importlib import import_module
from pathlib import Path

import pytest
import yaml
from commandline import mrclab as command
from coursework import answers_of

import mrclab
from mrclab.course.lessons import find_lesson
from mrclab.moved import HOMES

RELEASE = Path(__file__).with_name("format-1")
INCAST = {
    "topology": {"link_rate": "100G", "leaves": 3},
    "traffic": [{"pattern": "incast", "to": "h1", "size": "512KiB"}],
}


def test_it_still_trims_and_passes_its_packet_test():
    result = mrclab.run(INCAST, engine="sim", p4=RELEASE / "p4/mrc.p4")
    assert result.passed and result.traffic[0].trims
    assert command("stf", "mrc.p4", "mrc.stf", cwd=RELEASE / "p4").status == 0


def test_other_dscps_are_refused_with_the_fix():
    with pytest.raises(mrclab.InputError, match=r"mrc\.p4: .* no table class_of_dscp.*\nRemove `dscp`"):
        mrclab.run(INCAST, engine="sim", p4=RELEASE / "p4/mrc.p4", set={"topology.dscp.control": 48})


@pytest.mark.parametrize(
    ("number", "saved", "place"),
    [
        (1, "", ""),
        (2, "p4", "p4"),
        (3, "lab3", ""),
        (4, "lab4", ""),
        (5, "p4", "p4"),
        (6, "lab6", ""),
        (7, "", ""),
    ],
)
def test_a_solved_lab_still_gets_full_marks(tmp_path, number, saved, place):
    """Once its figures are measured again, on the experiments that it was started with."""
    shutil.copytree(RELEASE / f"started/{number}", tmp_path, dirs_exist_ok=True)
    if saved:
        shutil.copytree(RELEASE / saved, tmp_path / place, dirs_exist_ok=True)
    lesson, sheet = find_lesson(number), tmp_path / "answers.yaml"
    for name, experiment in lesson.personal("s1").experiments.items():
        assert yaml.safe_load((tmp_path / name).read_text()) == experiment
    sheet.write_text(yaml.safe_dump(yaml.safe_load(sheet.read_text()) | answers_of(lesson, "s1")))
    done = command("lab", "check", number, cwd=tmp_path)
    assert done.status == 0 and "warning" not in done.text, done.text
    assert "writeup.md" in command("lab", "start", number, tmp_path).text


def test_a_sweep_still_knows_its_topology():
    """It compares this data to tell whether the experiment has changed."""
    saved = json.loads((RELEASE / "sweep/sweep.json").read_text())["base"]["topology"]
    assert mrclab.Lab(saved, engine="sim").fabric.topology.plain() == saved


@pytest.mark.parametrize("name", ["run_an_experiment", "drive_a_lab", "verbs"])
def test_its_manuals_examples_still_run(name):
    script = RELEASE / f"programs/{name}.py"
    assert "assert " in script.read_text()
    runpy.run_path(str(script))


@pytest.mark.parametrize("name", ["own-policy", "telemetry/slow-uplink", "stop-and-wait"])
def test_its_plug_ins_still_run(name):
    result = mrclab.run(RELEASE / f"programs/{name}.yaml", engine="sim")
    assert result.passed and all(flow.verified for flow in result.flows)


def test_every_name_that_a_program_needed_is_still_there():
    for name in (RELEASE / "names.txt").read_text().split():
        assert pkgutil.resolve_name(name) is not None, name


def test_a_moved_module_gives_the_very_same_classes():
    assert all(import_module(f"mrclab.{old}") for old in HOMES)
    from mrclab.model import errors, events, faults

    assert errors.InputError is mrclab.InputError
    assert events.Event(1.0, "warning", {"text": "a"}).data == {"text": "a"}
    assert faults.FaultSpec.check({"do": "down", "plane": 1}).rate is None
