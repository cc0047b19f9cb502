import csv
import json
from statistics import median

import pytest
import yaml
from commandline import mrclab

from mrclab.claims import trial
from mrclab.claims.catalogue import CLAIMS
from mrclab.claims.figures import find_variant, labels_of
from mrclab.claims.report import FULL, QUICK, path_of
from mrclab.claims.timelines import PAPER_SECONDS
from mrclab.inputs.schema import shipped_names
from mrclab.inputs.units import parse_time
from mrclab.report.page import read_page
from mrclab.sweeps.grid import plan_grid
from mrclab.sweeps.results import SweepResult, VariantResult

READINGS = [reading for claim in CLAIMS.values() for reading in claim.readings]
EXPERIMENTS = sorted({name for claim in CLAIMS.values() for name in claim.experiments})
FILES = {name: path for name, path in shipped_names("experiments").items() if name.startswith("claims/")}


def test_the_claims_use_the_shipped_experiments_and_all_of_them():
    assert set(FILES) == {f"claims/{path_of(scale, name)}" for name in EXPERIMENTS for scale in (QUICK, FULL)}


@pytest.mark.parametrize("scale", [QUICK, pytest.param(FULL, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_plans_and_has_the_variants_that_are_read(name, scale):
    variants = [VariantResult(variant.values, []) for variant in trial.plan(path_of(scale, name)).variants]
    one_of_each = list({labels_of(variant): variant for variant in variants}.values())
    for labels in {reading.labels for reading in READINGS if reading.experiment == name}:
        assert find_variant(SweepResult(name, None, one_of_each, 0), labels), labels


@pytest.mark.parametrize("scale", [QUICK, FULL])
def test_each_timeline_states_its_true_clock(scale):
    for name, seconds in PAPER_SECONDS.items():
        data = yaml.safe_load(FILES[f"claims/{path_of(scale, name)}"].read_bytes())
        second_us = 1e6 * parse_time(data["traffic"][0]["duration"]) / seconds
        assert f"1 s of the paper's {seconds} s is {second_us:g} us" in data["description"]


def altered(monkeypatch, **changes):
    monkeypatch.setattr(trial, "plan", lambda name, over=(): plan_grid(f"claims/{name}", over, **changes))


def test_a_figure_is_drawn_at_both_scales_from_the_event_log(tmp_path, monkeypatch):
    shorter = {"traffic.0.duration": "300us", "traffic.1.at": "195us", "traffic.1.duration": "105us"}
    altered(monkeypatch, overrides=shorter)
    done = mrclab("claims", "rebalance", "two-tiers", "--full", "--out", tmp_path, "--jobs", 1)
    assert done.status == 0, done.text
    assert "Measured (1)" in done.text and "Arithmetic (1): holds: 1." in done.text
    claim = json.loads((tmp_path / "claims.json").read_bytes())["claims"][1]
    assert list(claim["verdicts"]) == [QUICK, FULL]
    assert "mrclab sweep claims/full/rebalance" in claim["commands"]
    charts = {chart.name: chart for chart in read_page(tmp_path)[0].charts}
    assert "each is 3 µs here" in charts["fig-14-full"].x.label
    forced = charts["fig-14-quick"].series[2]
    assert max(y for x, y in zip(forced.x, forced.y, strict=True) if x < 55) == 0
    assert max(forced.y) > 0.5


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
    altered(monkeypatch, overrides={"timeout": "2us", "traffic.0.size": "1MiB", "description": "a | <b>"})
    done = mrclab("claims", "meta-loss", "--out", tmp_path, "--jobs", 1)
    assert done.status == 1
    assert "3 of 3 points failed" in done.text
    page = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert "**Not measured.**" in page
    assert "did not finish within the timeout" in page
    assert r"a \| \<b>" in page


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
