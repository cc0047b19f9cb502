import csv
import json
from statistics import median

import pytest
from commandline import mrclab

from mrclab.claims import loss, trial
from mrclab.claims.catalogue import CLAIMS
from mrclab.claims.figures import short_label
from mrclab.faults.entry import FaultSpec
from mrclab.inputs.schema import shipped_names
from mrclab.sweeps.grid import plan_grid

READINGS = [reading for claim in CLAIMS.values() for reading in claim.readings]
READINGS += [loss.goodput(name, percent) for name in loss.TRANSPORTS for percent in loss.PERCENTAGES]
EXPERIMENTS = sorted({reading.experiment for reading in READINGS})


def test_the_claims_use_the_shipped_experiments_and_all_of_them():
    shipped = {name for name in shipped_names("experiments") if name.startswith("claims/")}
    assert shipped == {f"claims/{name}" for name in EXPERIMENTS}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_plans_and_has_the_variants_that_are_read(name):
    labels = [tuple(map(short_label, variant.values.values())) for variant in trial.plan(name).variants]
    assert len(set(labels)) == len(labels)
    assert {reading.labels for reading in READINGS if reading.experiment == name} <= set(labels)


def test_each_loss_rate_is_what_its_name_says():
    for variant in trial.plan("loss").variants:
        for fault in variant.experiment["faults"]:
            percent = float(fault["name"].removeprefix("loss-").replace("_", "."))
            assert 100 * (1 - (1 - FaultSpec.check(fault).fraction) ** 2) == pytest.approx(percent, rel=1e-3)


def altered(monkeypatch, **changes):
    monkeypatch.setattr(trial, "plan", lambda name: plan_grid(f"claims/{name}", **changes))


def test_a_claim_end_to_end_and_resumed(tmp_path, monkeypatch):
    altered(monkeypatch, overrides={"traffic.incast.from": ["h9", "h10", "h11"], "seed": 1})
    out = tmp_path / "my claims"
    done = mrclab("claims", "Trimming-Recovery", "two-tiers", "--out", out, "--jobs", 1)
    assert done.status == 0, done.text

    recovery, tiers = json.loads((out / "claims.json").read_text(encoding="utf-8"))["claims"]
    assert (tiers["verdict"], tiers["figures"][0]["value"]) == ("holds", 131_072)
    rows = list(csv.DictReader((out / "trimming/points.csv").read_text(encoding="utf-8-sig").splitlines()))
    on, off = (
        median(
            float(row["seconds"])
            for row in rows
            if (row["traffic.incast.size"], row["transport.params.trimming"].lower()) == ("2MiB", trimming)
        )
        for trimming in ("true", "false")
    )
    figure = recovery["figures"][1]
    assert figure["value"] == pytest.approx(on / off)
    page = (out / "claims.md").read_text(encoding="utf-8")
    assert f"| {figure['threshold']} | {figure['shown']} |" in page
    assert "`mrclab sweep claims/trimming`" in page
    assert recovery["verdict"] in done.text

    assert "Ran 0 points" in mrclab("claims", "trimming-recovery", "two-tiers", "--out", out).text
    assert (out / "claims.md").read_text(encoding="utf-8") == page


def test_points_that_time_out_show_as_failed(tmp_path, monkeypatch):
    altered(monkeypatch, overrides={"timeout": "2us", "seed": 1, "description": "a | <b>"})
    done = mrclab("claims", "meta-loss", "--out", tmp_path, "--jobs", 1)
    assert done.status == 1
    assert "18 of 18 points failed" in done.text
    page = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert "**Not measured.**" in page
    assert "did not finish within the timeout" in page
    assert "| 10% | failed | failed | failed |" in page
    assert r"a \| \<b>" in page
    assert {row["goodput_bps"] for row in json.loads((tmp_path / "claims.json").read_bytes())["loss"]} == {
        None
    }


def test_list_runs_and_writes_nothing(tmp_path):
    done = mrclab("claims", "--list", cwd=tmp_path)
    assert done.status == 0
    assert all(claim.text in done.text for claim in CLAIMS.values())
    assert "flat-mesh (press)" in done.text
    assert "at least 86%" in done.text
    assert not list(tmp_path.iterdir())


def test_a_bad_name_is_refused(tmp_path):
    done = mrclab("claims", "two-tiers", "bystnder", cwd=tmp_path)
    assert done.status == 2
    assert "Did you mean 'bystander'?" in done.text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file", "out"), [("claims.md", "."), ("claims.json", "."), ("notes", "notes"), ("notes", "notes/below")]
)
def test_a_users_file_is_never_replaced(tmp_path, file, out):
    (tmp_path / file).write_text("mine")
    done = mrclab("claims", "two-tiers", "--out", out, cwd=tmp_path)
    assert done.status == 2
    assert "--out" in done.text
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
