"""Pages whose figures are all right can still tell the wrong story. These are such cases."""

import csv
import json
import re
from urllib.parse import unquote, urlsplit

import pytest
from browser import cut_off, page, visit
from commandline import mrclab

import mrclab as lab
from mrclab.report.compare import compare_page
from mrclab.report.content import Story
from mrclab.report.page import read_page
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

WRITE = {"from": "h1", "to": "h3", "size": "2MiB"}
CUT = {"name": "cut", "do": "down", "link": ["p1l1", "p1s1"], "at": "100ms", "for": "200ms"}
ONE_WAY_OUT = {"planes": 1, "spines": 1, "leaves": 3}


def told(browser, folder, **experiment):
    result = lab.run({"engine": "sim", **experiment}, out=folder)
    return result, visit(browser, folder / "report.html")[0]


def test_versus_and_compare_set_each_transport_against_its_own_twin(browser, tmp_path):
    job = {"pattern": "training", "size": "256KiB", "steps": 3, "compute": "20ms"}
    fault = {"do": "down", "switch": "p1s1", "step": 2, "for": "300ms"}
    experiment = {"engine": "sim", "topology": "tiny", "traffic": [job], "faults": [fault]}
    (tmp_path / "job.yaml").write_text(json.dumps(experiment))
    against = "{name: roce, params: {dcqcn: true}}"
    assert mrclab("versus", "job.yaml", "--against", against, "--out", "all", cwd=tmp_path).status == 0
    faulty = sorted((tmp_path / "all").glob("*-with-faults"))
    assert mrclab("compare", *faulty, "--out", tmp_path / "two").status == 0
    versus, charts = visit(browser, tmp_path / "all" / "report.html")
    compared, overlaid = visit(browser, tmp_path / "two" / "compare.html")
    for folder in faulty:
        times = [
            lab.Result.load(str(folder).replace("with-faults", kind)).seconds
            for kind in ("with-faults", "fault-free")
        ]
        assert (
            f"or {abs(times[0] / times[1] - 1):.1%}." in versus
            and f"or {abs(times[0] / times[1] - 1):.1%}." in compared
        )
    assert "pfc=true" in versus and {"time-lost", "goodput-1", "goodput-2"} <= set(charts)
    assert "faults" in overlaid  # step 2 comes at another time for each
    shades = [
        chart.shades[0].start for chart in read_page(tmp_path / "all")[0].charts if "goodput" in chart.name
    ]
    assert shades == pytest.approx([lab.Result.load(folder).faults[0].start_s for folder in faulty])

    (tmp_path / "all" / "versus.json").unlink()
    assert mrclab("report", tmp_path / "all").status == 0
    assert visit(browser, tmp_path / "all" / "report.html")[1] == charts


def test_a_sweep_ranks_no_variant_that_lost_seeds_and_keeps_its_page(browser, tmp_path):
    transport = {"name": "roce", "params": {"retry_limit": 2}, "convergence": "100s"}
    experiment = {
        "engine": "sim",
        "topology": {"planes": 1},
        "transport": transport,
        "traffic": [WRITE | {"size": "256KiB"}],
        "faults": [CUT | {"at": "10ms"}],
    }
    swept = lab.sweep(
        experiment, over=["faults.cut.for=20ms,100ms,50s", "seed=1,2,3,4"], out=tmp_path, jobs=1
    )
    survivors = 4 - swept.variants[-1].failed
    assert 0 < survivors < 4 and not swept.variants[0].failed
    text, _ = visit(browser, tmp_path / "report.html")
    assert f"Those that did: {survivors} of 4 for cut's length 50s." in text
    assert "50s" not in next(line for line in text.splitlines() if line.startswith("Time ranged"))
    chart = read_page(tmp_path)[0].charts[0]
    assert chart.series[0].notes == ["", "", f"{survivors} of 4"] and chart.x.scale == "not to scale"

    before = (tmp_path / "report.html").read_bytes()
    assert mrclab("report", tmp_path, "--metric", "flows.timeouts.sum", "--export", "csv,svg").status == 0
    assert (tmp_path / "report.html").read_bytes() == before
    assert visit(browser, tmp_path / "metrics.html")[1] == ["flows.timeouts.sum"]
    assert "not to scale" in (tmp_path / "figures" / "flows.timeouts.sum.svg").read_text()
    with (tmp_path / "figures" / "flows.timeouts.sum.csv").open(newline="") as file:
        headings, *rows = csv.reader(file)
    assert headings == ["cut's length (s)", "timeouts, all flows", "min", "max", "seeds measured", "seeds"]
    assert [[float(cell) for cell in row][::4] for row in rows] == [[0.02, 4], [0.1, 4], [50, survivors]]


def test_a_claims_link_leads_to_the_figure_that_its_verdict_rests_on(browser, tmp_path):
    assert mrclab("claims", "bystander", "--out", tmp_path / "claims").status == 0
    assert mrclab("report", tmp_path / "claims", "--out", tmp_path / "else where").status == 0
    (claim,) = json.loads((tmp_path / "claims" / "claims.json").read_text())["claims"]
    with page(browser) as tab:
        tab.goto((tmp_path / "else where" / "claims.html").as_uri())
        tab.get_by_text("The sweep claims/bystander", exact=True).click()
        assert unquote(urlsplit(tab.url).path) == str(tmp_path / "claims" / "bystander" / "report.html")
        text = tab.inner_text("body")
    own = [each for each in claim["figures"] if each["from"][0]["experiment"] == "bystander"]
    assert own and all(each["what"] in text and each["shown"] in text for each in own)
    assert "bystander: goodput" in text and "slowest flow" not in text


def test_a_faults_story_has_one_clock_and_accounts_for_its_packets(browser, tmp_path):
    result, text = told(browser, tmp_path, traffic=[WRITE | {"size": "4MiB"}], faults=[CUT])
    (fault,), (flow,) = result.faults, result.flows
    assert 0 < fault.data_packets_hit == flow.retransmits < fault.packets_hit
    assert f"It took {fault.packets_hit} packets, of which {flow.retransmits} carried data." in text
    assert f"the flows that could cross it resent {flow.retransmits} packets" in text
    noticed_ms = float(
        re.search(r"At ([\d.]+) ms, h1 found that a packet was lost, and that nothing", text)[1]
    )
    timeline = next(chart for chart in read_page(tmp_path)[0].charts if chart.name == "fault-1")
    spans = {lane.label: lane.spans[0] for lane in timeline.lanes}
    assert spans["fault"].start == 0 and spans["paths evicted"].start == pytest.approx(
        noticed_ms / 1e3, rel=0.01
    )


def test_a_fault_on_an_idle_link_gets_nothing_of_anothers(browser, tmp_path):
    idle = CUT | {"name": "idle", "link": ["p1l3", "p1s1"], "at": "50ms", "for": "5s"}
    transport = {"name": "roce", "convergence": "400ms"}
    _, text = told(
        browser, tmp_path, topology=ONE_WAY_OUT, transport=transport, traffic=[WRITE], faults=[idle, CUT]
    )
    first, second = text.split("idle: p1l3-p1s1 down")[1].split("cut: p1l1-p1s1 down")
    assert "There was nothing to notice" in first and "timeout" not in first
    assert "Routing withdrew it at 400 ms." in first and "took it back" not in first
    assert "timed out" in second and "withdrew it at 400 ms" in second and "took it back at 600 ms" in second


def stories(folder):
    blocks = (block for section in read_page(folder)[0].sections for block in section.blocks)
    return {
        each.title.partition(":")[0]: " ".join(dict(each.parts).values())
        for each in blocks
        if isinstance(each, Story)
    }


def test_each_reaction_goes_to_a_fault_that_could_have_caused_it(browser, tmp_path):
    faults = [
        CUT | {"name": "idle", "link": ["p4l3", "h5"]},
        {"name": "deny", "do": "deny", "switch": "p1s2", "at": "100ms", "for": "400ms"},
        {"name": "noise", "do": "loss", "link": "uplinks", "fraction": "2%"},
        {"name": "path", "do": "down", "path": ["p2l1", "p2s1", "p2l3"]},
    ]
    result, text = told(
        browser, tmp_path, topology={"leaves": 3}, traffic=[WRITE | {"size": "4MiB"}], faults=faults
    )
    found = stories(tmp_path)
    assert "operator" in found["deny"] and not re.search("lost|losing|resent", found["deny"])
    assert (
        "operator" not in found["noise"] and f"made {result.flows[0].evictions} evictions" in found["noise"]
    )
    assert "resent" not in found["path"] + found["idle"]
    assert re.search(r"these took the most packets\.\s+All uplinks", text)
    with page(browser, 390, 720) as tab:  # a hatch that is defined in the hidden, wide chart would not show
        tab.goto((tmp_path / "report.html").as_uri())
        names = tab.eval_on_selector_all("pattern", "all => all.map(each => each.id)")
        assert names and len(set(names)) == len(names)


def test_a_timeout_long_after_a_brief_fault_is_still_its_own(tmp_path):
    transport = {"name": "roce", "convergence": "10s", "params": {"ack_timeout": "2s"}}
    brief = CUT | {"at": "0ms", "for": "30ms"}
    experiment = {
        "topology": ONE_WAY_OUT,
        "transport": transport,
        "traffic": [WRITE | {"size": "8KiB"}],
        "faults": [brief],
    }
    assert lab.run(experiment, engine="sim", out=tmp_path).flows[0].timeouts == 1
    assert "Senders had 1 timeout, at 2" in stories(tmp_path)["cut"]


def test_an_incast_is_told_apart_from_its_bystander_and_its_marks_are_explained(browser, tmp_path):
    incast = {"pattern": "incast", "from": ["h5", "h6", "h7", "h9", "h10"], "to": "h1", "size": "512KiB"}
    name = "b" * 80
    traffic = [incast, {"name": name, "from": "h8", "to": "h2", "size": "512KiB"}]
    result, text = told(browser, tmp_path, topology="rivals/oversubscribed", traffic=traffic)
    assert re.search(rf"incast: 5 flows moved 2.5 MiB .* fairness was {result.traffic[0].fairness:.3f}", text)
    assert f"{name}: h8 wrote 512 KiB to h2" in text
    marked, heard = result.switch_counters["marked"], sum(flow.marks for flow in result.flows)
    assert f"Switches made {marked:,} marks, and senders heard of {heard:,}." in text
    assert (
        next(each for each in read_page(tmp_path)[0].charts if each.name == "signals").series[0].y[-1]
        == heard
    )
    for width, height in ((390, 720), (1024, 768)):
        with page(browser, width, height) as tab:
            tab.goto((tmp_path / "report.html").as_uri())
            assert cut_off(tab) == [] and tab.locator("td:text('verified'):visible").count() == 6


def test_an_interrupted_run_gives_what_arrived_and_what_was_asked_for(browser, tmp_path):
    traffic = [{"pattern": "incast", "to": "h1", "size": "1MiB"}]
    plan = Plan.from_document(
        experiment_document({"engine": "sim", "topology": "8x100g", "traffic": traffic})
    )

    def interrupt(share):
        if share > 0.05:
            raise KeyboardInterrupt

    result = plan.run(plan.lab(None, None, None, tmp_path, False), interrupt)
    text, _ = visit(browser, tmp_path / "report.html")
    assert "of the 15 MiB asked for" in text
    assert f"Of the {sum(flow.bytes for flow in result.flows) // 4096:,} packets that arrived" in text


def test_pauses_programs_and_metaroces_evictions_have_their_places(browser, tmp_path):
    incast = [{"pattern": "incast", "to": "h1", "size": "1MiB"}]
    pfc = {"name": "roce", "params": {"pfc": True, "dcqcn": False}}
    result, text = told(browser, tmp_path / "pfc", topology={"planes": 1}, transport=pfc, traffic=incast)
    assert f"PFC: {result.pfc.pauses:,} pauses" in text and "Links that PFC paused" in text

    result, text = told(browser, tmp_path / "meta", transport="metaroce", traffic=[WRITE], faults=[CUT])
    assert f"Senders made {result.flows[0].evictions} evictions: each took new entropy" in text

    program = {"pattern": "program", "hosts": ["h1"], "command": "exit 3"}
    _, text = told(browser, tmp_path / "program", traffic=[program])
    assert re.search(r"h1\s+exit 3\s+exited with status 3", text)


def test_a_stalled_run_does_not_hide_the_others(browser, tmp_path):
    stall = {"do": "down", "host": "h3", "at": "100ms", "for": "8s"}
    for name, faults in (("quick", []), ("stalled", [stall])):
        lab.run({"engine": "sim", "traffic": [WRITE], "faults": faults}, out=tmp_path / name)
    assert mrclab("compare", "quick", "stalled", "--out", "both", cwd=tmp_path).status == 0
    assert "close-up" in visit(browser, tmp_path / "both/compare.html")[1]
    charts = compare_page([tmp_path / "quick", tmp_path / "stalled"]).charts
    close_up = next(chart for chart in charts if chart.name == "close-up")
    assert close_up.x.limits[1] < 1 and [bool(each.y) for each in close_up.series] == [True, False]
