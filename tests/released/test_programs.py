"""The programs that a release's `init` and `lab start` wrote. Its P4 has the default DSCPs built in."""

import json
import shutil
from pathlib import Path

import pytest
from commandline import mrclab as command
from coursework import solve

import mrclab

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
    ("number", "saved", "place"), [(2, "p4", "p4"), (4, "lab4", ""), (5, "p4", "p4"), (6, "lab6", "")]
)
def test_a_solved_lab_still_gets_full_marks(tmp_path, number, saved, place):
    assert command("lab", "start", number, tmp_path, "--student", "s1").status == 0
    solve(number, tmp_path)
    shutil.copytree(RELEASE / saved, tmp_path / place, dirs_exist_ok=True)
    done = command("lab", "check", number, cwd=tmp_path)
    assert done.status == 0 and "WRONG" not in done.text, done.text


def test_a_sweep_still_knows_its_topology():
    """It compares this data to tell whether the experiment has changed."""
    saved = json.loads((RELEASE / "sweep/sweep.json").read_text())["base"]["topology"]
    assert mrclab.Lab(saved, engine="sim").fabric.topology.plain() == saved
