import csv
import errno
import json
import shutil
from pathlib import Path

import pytest
from browser import visit
from commandline import mrclab

import mrclab as lab
from mrclab.claims.catalogue import choose
from mrclab.report.page import read_page, write_report
from mrclab.results.result import Result

NASTY = "=<script>hacked=1</script>$x^$"
FLAP = {
    "description": NASTY,
    "engine": "sim",
    "traffic": [{"name": NASTY, "pattern": "write", "from": "h1", "to": "h3", "size": "6MiB"}],
    "faults": [{"name": NASTY, "at": "100ms", "for": "500ms", "link": ["p1l1", "p1s1"], "do": "down"}],
}
SMALL = {"engine": "sim", "traffic": [{"pattern": "incast", "to": "h1", "size": "128KiB"}]}


@pytest.fixture(scope="module")
def flap(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "link flap"
    lab.run(FLAP, out=folder)
    return folder


@pytest.fixture
def copy(flap, tmp_path):
    return Path(shutil.copytree(flap, tmp_path / "copy"))


def charts_of(folder):
    return {chart.name: chart for chart in read_page(folder)[0].charts}


def test_a_run_opens_offline_and_leads_with_what_happened(browser, flap):
    text, charts = visit(browser, flap / "report.html")
    assert charts == ["goodput", "paths", "fault-1", "queues", "signals", "memory"]
    lead = text[: text.index("Goodput")]
    assert "h1 wrote 6 MiB to h3" in lead
    assert "Link p1l1-p1s1 was down from 100 ms to 600 ms" in lead
    assert NASTY in lead
    assert "not valid" not in text
    assert "health: [100ms]" in text
    assert "Replay" in text


def test_goodput_adds_up_to_the_bytes_that_each_plane_carried(flap):
    areas = [sum(s.y[:-1]) * s.x[1] / 8 for s in charts_of(flap)["goodput"].series]
    assert areas == pytest.approx(Result.load(flap).flows[0].bytes_per_plane, rel=1e-4)


def test_only_the_path_over_the_fault_turns_bad_and_its_story_is_in_order(flap):
    charts = charts_of(flap)
    states = {lane.label: [span.tone for span in lane.spans] for lane in charts["paths"].lanes}
    assert states.pop("h1→h3 by p1s1") == ["good", "bad", "good"]
    assert list(states.values()) == [["good"]] * 7
    first = {lane.label: lane.spans[0].start for lane in charts["fault-1"].lanes}
    story = ["fault", "paths evicted", "probes sent", "paths restored", "data over it again"]
    assert sorted(story, key=first.get) == story


def test_memory_is_shown_filling_out_of_order(flap):
    chart = charts_of(flap)["memory"]
    offsets = [offset for _, offset in list(chart.rows())[1:]]
    assert len(set(offsets)) == 800
    assert offsets != sorted(offsets)
    assert any(span.tone == "ahead" for lane in chart.lanes for span in lane.spans)
    for lane in chart.lanes:
        assert sum(span.end - span.start for span in lane.spans) == int(lane.label.split()[1])


def test_rebuilding_gives_the_same_page_and_exports_keep_names_as_text(flap, copy):
    assert mrclab("report", copy, "--export", "svg,PDF", "--export", "png,csv").status == 0
    assert (copy / "report.html").read_bytes() == (flap / "report.html").read_bytes()
    figures = copy / "figures"
    assert (figures / "goodput.pdf").read_bytes().startswith(b"%PDF")
    assert (figures / "goodput.png").read_bytes().startswith(b"\x89PNG")
    assert NASTY in (figures / "fault-1.txt").read_text()
    with (figures / "flows.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["name"] == "'" + NASTY


def test_nothing_of_the_users_is_replaced_without_force(copy):
    (copy / "figures").mkdir()
    (mine := copy / "figures" / "paths.csv").write_text("mine")
    done = mrclab("report", copy, "--export", "csv")
    assert (done.status, "--force" in done.text, mine.read_text()) == (2, True, "mine")
    assert list(mine.parent.iterdir()) == [mine]
    (copy / "report.html").write_text("mine")
    assert mrclab("report", copy).status == 2
    assert mrclab("report", copy, "--export", "csv", "--force").status == 0
    assert mine.read_text().startswith("flow,ev")


def test_a_killed_run_says_so_first(browser, copy):
    log = (copy / "events.jsonl").read_text()
    (copy / "events.jsonl").write_text(log[: log.index('"fault_off"')])
    (copy / "result.json").unlink()
    assert mrclab("report", copy).status == 0
    text, charts = visit(browser, copy / "report.html")
    assert text.startswith("This run is not valid: the run was cut short")
    assert "was down from 100 ms to the end" in text
    assert "fault-1" in charts


def test_a_run_that_the_emulator_spoiled_says_so(copy):
    result = json.loads((copy / "result.json").read_text()) | {
        "valid": False,
        "invalid_reason": "it fell behind",
    }
    (copy / "result.json").write_text(json.dumps(result))
    assert read_page(copy)[0].alerts[0].startswith("This run is not valid: it fell behind.")


def test_a_full_disk_costs_only_the_new_page(copy, monkeypatch, capsys):
    before = {path: path.read_bytes() for path in copy.iterdir()}

    def fill(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    write_report(copy)
    assert "No space left on device" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


@pytest.mark.parametrize(
    ("log", "arguments", "message"),
    [
        ("", [], "never started"),
        ("not json\n", [], "events.jsonl:1"),
        ('{"t":0,"event":"run"}\n', [], "events.jsonl:1: this line is not an event"),
        (None, [], "has no events.jsonl"),
        (None, ["--export", "jpg"], "'jpg' is not a format"),
        (None, ["--metric", "seconds"], "is not a sweep"),
    ],
)
def test_bad_input_is_explained(tmp_path, log, arguments, message):
    if log is not None:
        (tmp_path / "events.jsonl").write_text(log)
    done = mrclab("report", tmp_path, *arguments)
    assert (done.status, message in done.text) == (2, True), done.text


@pytest.mark.parametrize("transport", ["roce", "metaroce"])
def test_rivals_and_jobs(browser, tmp_path, transport):
    job = {"pattern": "allreduce", "size": "64KiB", "steps": 2}
    lab.run({**SMALL, "transport": transport, "traffic": [*SMALL["traffic"], job]}, out=tmp_path)
    text, charts = visit(browser, tmp_path / "report.html")
    assert {"goodput", "steps", "completion"} <= set(charts)
    assert f"{transport} logs no path states" in text


def test_a_prompt_session_with_a_health_check(browser, tmp_path):
    done = mrclab("topo", "--engine", "sim", "--out", tmp_path, stdin="fail p1l1 p1s1\nhealth\n")
    assert done.status == 0, done.text
    text, _ = visit(browser, tmp_path / "report.html")
    assert "Link p1l1-p1s1 has failed" in text


def test_no_traffic(browser, tmp_path):
    with lab.Lab("tiny", engine="sim", out=tmp_path) as idle:
        idle.finish()
    assert mrclab("report", tmp_path).status == 0
    text, charts = visit(browser, tmp_path / "report.html")
    assert ("No traffic was sent." in text, charts) == (True, [])


def test_compare_overlays_runs(browser, flap, copy, tmp_path):
    other = copy.rename(tmp_path / "_$x^$ <b>")
    assert mrclab("compare", flap, other, "--out", tmp_path / "both").status == 0
    text, charts = visit(browser, tmp_path / "both" / "compare.html")
    assert charts == ["goodput", "resent"]
    assert text.count(other.name) > len(charts)
    assert mrclab("compare", flap, cwd=tmp_path).status == 2
    assert "twice" in mrclab("compare", flap, flap, cwd=tmp_path).text
    assert not (tmp_path / "runs").exists()


def test_a_sweep_plots_its_medians(browser, tmp_path):
    swept = lab.sweep(SMALL, over=["topology.link_rate=20Mbps,5Mbps,10Mbps"], out=tmp_path, jobs=1)
    assert "seconds" in visit(browser, tmp_path / "report.html")[1]
    chart = charts_of(tmp_path)["seconds"]
    medians = {v.values["topology.link_rate"]: v.metrics["seconds"].median for v in swept.variants}
    assert (chart.x.heading, chart.series[0].x) == ("link rate (bps)", [5e6, 10e6, 20e6])
    assert chart.series[0].y == [medians[rate] for rate in ("5Mbps", "10Mbps", "20Mbps")]
    assert "Did you mean 'seconds'" in mrclab("report", tmp_path, "--metric", "second").text


def test_the_claims_page_draws_thresholds_and_the_loss_curve(browser, tmp_path):
    name = next(claim.name for claim in choose([]) if not claim.experiments)
    assert mrclab("claims", name, "--out", tmp_path).status == 0
    assert name in (tmp_path / "claims.html").read_text()
    # Claims that run experiments take minutes, so their kinds of figure are added to the file.
    data = json.loads((tmp_path / "claims.json").read_text())
    data["claims"][0]["figures"][0] |= {"unit": "share", "low": 0.9, "high": None, "value": 0.5, "met": False}
    data["loss"] = [
        {"transport": "MRC", "loss": loss, "goodput_bps": rate, "min_bps": rate, "max_bps": rate}
        for loss, rate in ((0, 9e9), (0.01, 8e9), (0.1, None))
    ]
    (tmp_path / "claims.json").write_text(json.dumps(data))
    assert mrclab("report", tmp_path).status == 0
    assert visit(browser, tmp_path / "claims.html")[1] == ["loss", f"{name}-share"]
    (bar,) = charts_of(tmp_path)[f"{name}-share"].bars
    assert (bar.limits, bar.missed) == ((0.9,), True)


@pytest.mark.slow
def test_a_thousand_hosts_make_a_small_page(browser, tmp_path):
    traffic = [{"pattern": "permutation", "size": "4KiB"}]
    lab.run({"engine": "sim", "topology": "8x100g-1024", "traffic": traffic}, out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 15e6
    assert "1,024 flows moved 4 MiB" in visit(browser, tmp_path / "report.html")[0]
