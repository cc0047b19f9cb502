"""Files as a release saved them. Every later version must open them whole."""

import json
import shutil
from pathlib import Path

import pytest
from commandline import mrclab as command

import mrclab

RELEASES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def holds(new, old):
    """Whether nothing of the old is lost or changed. There may be more."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["experiment.yaml", "run/experiment.yaml"])
def test_an_experiment_still_runs(saved, name):
    result, old = mrclab.run(saved / name), mrclab.Result.load(saved / "run")
    assert result.passed and len(result.faults) == 2 and len(result.health) == 1
    assert [(flow.name, flow.bytes) for flow in result.flows] == [
        (flow.name, flow.bytes) for flow in old.flows
    ]


def test_a_result_is_read_whole(saved):
    assert holds(
        mrclab.Result.load(saved / "run").plain(), json.loads((saved / "run/result.json").read_text())
    )


@pytest.mark.parametrize(("name", "said"), [("run", "p1l1-p1s1"), ("sweep", "reps")])
def test_a_folder_still_gives_its_report(saved, name, said):
    assert command("report", saved / name).status == 0
    assert said in (saved / name / "report.html").read_text(encoding="utf-8")
