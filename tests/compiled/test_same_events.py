"""A compiled run and a plain one must log the same events, to the last digit."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from campaign import case_of

from mrclab.inputs.schema import shipped_names
from mrclab.spec.experiment import experiment_document

pytestmark = pytest.mark.compiled

RUN = """
import sys, warnings
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document
warnings.simplefilter("ignore")
plan = Plan.from_document(experiment_document(sys.argv[1]))
plan.run(plan.lab("sim", None, None, sys.argv[2], False), report=False)
"""
SHIPPED = [
    pytest.param(name, marks=[pytest.mark.torch] * (name == "programs/train"))
    for name in shipped_names("experiments")
    if experiment_document(name).data.get("engine") not in ("mininet", "flow")
]


def assert_same_events(experiment, folder):
    logs = []
    for mode in ("off", "on"):
        command = [sys.executable, "-c", RUN, str(experiment), str(folder / mode)]
        subprocess.run(
            command, env=os.environ | {"MRCLAB_ACCELERATE": mode, "MRCLAB_COMPILER": "builtin"}, check=True
        )
        first, *rest = (folder / mode / "events.jsonl").read_text().splitlines()
        heading = json.loads(first)
        assert heading.pop("accelerated") == (mode == "on") and "left_to_python" not in heading
        logs.append([heading, *rest])
    assert next((pair for pair in zip(*logs, strict=False) if pair[0] != pair[1]), None) is None
    assert len(logs[0]) == len(logs[1]) > 3


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_experiment(name, tmp_path):
    assert_same_events(name, tmp_path)


@pytest.mark.parametrize("seed", range(42))
def test_a_case_of_the_campaign(seed, tmp_path):
    """Its first thirty, and then some on the rivals."""
    experiment = case_of(seed, 3000).experiment
    if seed >= 30:
        experiment["transport"] = ["roce", {"name": "roce", "params": {"pfc": True, "qps": 4}}, "metaroce"][
            seed % 3
        ]
        experiment["faults"] = [fault for fault in experiment["faults"] if fault["do"] != "deny"]
    (tmp_path / "case.yaml").write_text(yaml.safe_dump(experiment))
    assert_same_events(tmp_path / "case.yaml", tmp_path)
