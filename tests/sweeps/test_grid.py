"""Which points a sweep has, and what it refuses before running any."""

import pytest
from commandline import mrclab

from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document
from mrclab.sweeps.driver import Sweep
from mrclab.sweeps.grid import plan_grid
from mrclab.sweeps.metrics import gather


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("transport.policy: [random, rep]", ["e.yaml:7:30", "Did you mean 'reps'?"]),
        ("transport.polcy: [random]", ["e.yaml:7:", "Did you mean 'policy'?"]),
        ("transprt.policy: [random]", ["e.yaml:7:", "Did you mean 'transport'?"]),
        ("faults.nois.fraction: [1%]", ["e.yaml:7:", "Did you mean 'noise'?"]),
        ("faults.noise.fraction: [1%, 0.01]", ["e.yaml:7:31", "the same experiment"]),
        ("transport.policy: [reps, reps]", ["e.yaml:7:28", "Keep one"]),
        ("transport.policy: reps", ["e.yaml:7:", "list the values"]),
        ("transport.policy: []", ["e.yaml:7:", "list the values"]),
        ("transport: {policy: [reps]}", ["e.yaml:7:", "transport.policy: [a, b]"]),
        ("transport.policy: [my.py:Frist]", ["e.yaml:7:", "Did you mean 'First'?"]),
        (f"timeout: {[f'{n}s' for n in range(1, 5002)]}", ["e.yaml:7:", "limit of 10,000 points"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_sweep_names_its_line_and_runs_nothing(project, line, words):
    file = project / "e.yaml"
    file.write_text(file.read_text().replace("transport.policy: [random, reps]", line))
    status, text = mrclab("sweep", "e.yaml")
    assert status == 2 and all(word in text for word in words), text
    assert not (project / "runs").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--over seed", "key=value,value"),
        ("--over seed=", "list the values"),
        ("--over seed=1,x", "whole number"),
        ("--over seed=1,1", "listed twice"),
        ("--over seed=1 --over seed=2", "given twice"),
        ("--over engine=sim --engine sim", "is swept"),
        ("--set seed=1 --set transport.policy=reps", "nothing to sweep"),
        ("--jobs 0", "1 or more"),
    ],
)
def test_bad_options(project, options, words):
    status, text = mrclab("sweep", "e.yaml", *options.split())
    assert status == 2 and words in text, text


def test_a_mapping_does_not_undo_a_swept_key_inside_it(project):
    grid = plan_grid("e.yaml", ["transport={name: mrc, params: {mpr: 8}},mrc"], ["seed=7"])
    transports = [point.variant.experiment["transport"] for point in grid.points]
    assert [(t["policy"], t["params"]) for t in transports] == [
        (policy, params) for policy in ("random", "reps") for params in ({"mpr": 8}, {})
    ]
    assert {point.seed for point in grid.points} == {7}


def test_the_engine_is_the_experiments_then_the_shells_then_sim(project, monkeypatch):
    assert plan_grid("e.yaml").engines == ["sim"]
    monkeypatch.setenv("MRCLAB_ENGINE", "nonsense")
    assert "unknown engine" in mrclab("sweep", "e.yaml").text
    assert plan_grid("e.yaml", overrides=["engine=sim"]).engines == ["sim"]


@pytest.mark.mininet
def test_mininet_runs_one_point_at_a_time(project):
    grid = plan_grid("write", ["seed=1,2"], engine="mininet")
    assert Sweep(grid, project / "out", jobs=8).jobs == 1


def test_a_dry_run_of_the_shipped_example_writes_nothing(project):
    status, text = mrclab("sweep", "policy-sweep", "--dry-run")
    assert status == 0 and "18 points to run" in text
    assert not (project / "runs").exists()
    assert "18 in all" in Plan.from_document(experiment_document("policy-sweep")).experiment.sweep_note


def test_new_result_fields_become_metrics():
    result = {"seed": 3, "new": 2.5, "name": "x", "traffic": [], "faults": [{"name": "f", "after_s": None}]}
    result |= {"flows": [{"n": 1}, {"n": 5}], "jobs": [{"name": "train", "p99_s": 4, "steps": [1]}]}
    flows = {"flows.n.min": 1, "flows.n.median": 3, "flows.n.max": 5, "flows.n.sum": 6}
    assert gather(result) == {"new": 2.5, "jobs.train.p99_s": 4, **flows}
