"""Sweeps in local processes: their tables, their failures and resuming them."""

import csv
import json
import re
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from commandline import mrclab

from mrclab import Result, run, sweep
from mrclab.inputs.schema import shipped_folder

OUT = Path("runs/sweeps/e")
SWEEP = ("sweep", "e.yaml", "--jobs", 1)


def rows(name):
    with (OUT / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def test_the_tables_summarise_ordinary_runs_of_the_same_traffic(project):
    status, text = mrclab("sweep", "e.yaml", "--over", "seed=1,2,3", "--jobs", 2)
    assert status == 0 and "Ran 6 points" in text, text
    results = {
        (r["transport.policy"], int(r["seed"])): Result.load(OUT / r["folder"]) for r in rows("points.csv")
    }
    pairs = {key: [(flow.source, flow.target) for flow in result.flows] for key, result in results.items()}
    assert all(pairs["random", seed] == pairs["reps", seed] for seed in (1, 2, 3))
    assert pairs["reps", 1] != pairs["reps", 2]
    assert results["reps", 3] == run("e.yaml", engine="sim", set=["transport.policy=reps", "seed=3"])

    table = {(row["transport.policy"], row["metric"]): row for row in rows("sweep.csv")}
    goodputs = [results["reps", seed].traffic[0].goodput_bps for seed in (1, 2, 3)]
    row = table["reps", "traffic.all.goodput_bps"]
    assert [float(row[key]) for key in ("n", "failed", "min", "q1", "median", "q3", "max")] == pytest.approx(
        [3, 0, min(goodputs), *statistics.quantiles(goodputs, method="inclusive"), max(goodputs)]
    )
    manifest = json.loads((OUT / "sweep.json").read_text())
    assert manifest["format"] == 1 and "faults.noise.packets_hit" in manifest["metrics"]
    assert manifest["axes"] == {"transport.policy": ["random", "reps"], "seed": [1, 2, 3]}


def test_failing_points_lose_no_others(project):
    policies = "transport.policy=my.py:Crashes,my.py:Raises,reps"
    options = ("--set", "seed=1", "--over", policies, "--over", "expect.seconds.max=1s,1us")
    status, text = mrclab(*SWEEP, *options)
    assert status == 1 and "5 of 6 points failed" in text
    assert "exited with status 7" in text and "my.py:10: ZeroDivisionError" in text
    assert "NOT VALID" not in text
    points = rows("points.csv")
    assert [point["status"] for point in points[-2:]] == ["passed", "missed"]
    assert "wanted at most 1" in points[-1]["cause"]
    assert (OUT / points[0]["folder"] / "output.txt").read_text() == "last words\n"
    counts = [(row["n"], row["failed"]) for row in rows("sweep.csv") if row["metric"] == "seconds"]
    assert counts == [("0", "1")] * 4 + [("1", "0"), ("1", "1")]


def test_formulas_stay_text(project):
    sweep("e.yaml", over={"traffic.0.name": ['=SUM(1,"2")']}, set={"seed": 1}, out=OUT, jobs=1)
    assert {row["traffic.0.name"] for row in rows("sweep.csv") + rows("points.csv")} == {'\'=SUM(1,"2")'}


def test_more_values_extend_it_even_after_a_move(project, monkeypatch):
    assert "Ran 2 points" in mrclab(*SWEEP, "--over", "transport.policy=my.py:First").text
    monkeypatch.chdir(shutil.copytree(project, project.with_name(project.name + "-moved")))
    before = snapshot(OUT / "points")
    status, text = mrclab(*SWEEP, "--over", "seed=3,2,1", "--over", "transport.policy=reps,my.py:First")
    assert status == 0 and "Ran 4 points" in text
    assert before.items() < snapshot(OUT / "points").items() and len(rows("points.csv")) == 6


def test_it_refuses_to_mix_and_overwrites_nothing(project, monkeypatch):
    shutil.copytree(shipped_folder("p4"), "mine")
    Path("t.yaml").write_text("planes: 2\n")
    Path("more.py").write_text("def entries(controller, switch): return []\n")
    command = (
        *SWEEP,
        "--set=entries=more.py:entries",
        "--p4",
        "mine/mrc.p4",
        "--over",
        "transport.policy=my.py:First",
        "--over",
        "topology=t.yaml",
    )
    assert mrclab(*command).status == 0
    before = snapshot(OUT)
    for name, old, new, blamed in [
        ("my.py", "evs[0]", "evs[-1]", "my.py"),
        ("more.py", "[]", "()", "more.py"),
        ("e.yaml", "32KiB", "64KiB", "the experiment's traffic.0.size"),
        ("t.yaml", "2", "3", "topology t.yaml"),
        ("mine/mrc.p4", "\n", "\n\n", "mine/mrc.p4"),
    ]:
        text = Path(name).read_text()
        Path(name).write_text(text.replace(old, new, 1))
        status, said = mrclab(*command)
        assert status == 2 and f"a change to {blamed}" in said and "--out" in said, said
        assert snapshot(OUT) == before
        Path(name).write_text(text)
    assert "Ran 0 points" in mrclab(*command).text


@pytest.mark.parametrize("name", ["notes.txt", "sweep.json"])
def test_it_keeps_out_of_other_folders(project, name):
    OUT.mkdir(parents=True)
    (OUT / name).write_text('{"format": 1}')
    before = snapshot(OUT)
    assert mrclab(*SWEEP).status == 2 and snapshot(OUT) == before


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_sweep_leaves_no_worker_and_resumes(project, stuck_sweep, until, ended, how, status):
    process, worker = stuck_sweep()
    again = process.args[3:]
    assert "another sweep is running" in mrclab(*again).text
    process.send_signal(getattr(signal, how))
    assert process.wait(10) == status
    until(lambda: ended(worker), 5)
    before = snapshot(OUT / "points")
    (project / "go").touch()
    status, text = mrclab(*again)
    assert status == 0 and "1 of 2 points already" in text and "Ran 1 point." in text
    assert before.items() < snapshot(OUT / "points").items()


def test_the_documented_script_needs_no_main_guard(project):
    manual = (Path(__file__).parents[2] / "docs/sweeps.md").read_text(encoding="utf-8")
    Path("script.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [["random", "2"], ["reps", "2"]]
