"""Random runs, with failed, interrupted and killed ones among them: their pages say only what is so."""

import json
import re
from random import Random

import pytest
from campaign import case_of

from mrclab.inputs.units import parse_quantity
from mrclab.report.page import read_page
from mrclab.results.figures import summarize
from mrclab.results.reader import read_log
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

QUANTITY = re.compile(
    r"(?<![\w.-])\d[\d,]*(?:\.\d+)?(?:e-?\d+)?(?: ?(?:[kMGT]?b/s|[KMG]i?B|B|[nµm]?s|min|%))?(?![\w-])"
)
ENDINGS = ("whole", "interrupted", "failed", "killed")


def run(seed, folder):
    rng, experiment, ending = Random(seed), case_of(seed, 1500).experiment, ENDINGS[seed % 4]
    experiment["transport"] = rng.choice(["mrc", "mrc", "metaroce", {"name": "roce", "params": {"qps": 4}}])
    experiment["faults"] = [fault for fault in experiment["faults"] if fault["do"] != "deny"]
    if ending == "failed":
        entry = experiment["traffic"][0]
        at_s = 20 * Plan.from_document(experiment_document(experiment)).fabric.neighbour_rtt_s
        experiment["faults"].append(
            {"do": "down", "host": entry.get("to") or entry["hosts"][0], "at": f"{at_s:.9f}s"}
        )
    plan, until = Plan.from_document(experiment_document(experiment)), rng.uniform(0.05, 0.6)

    def on_progress(share):
        if ending == "interrupted" and share > until:
            raise KeyboardInterrupt

    result = plan.run(plan.lab(None, None, None, folder, False), on_progress, report=False)
    assert (result.failure is not None) >= (ending == "failed")
    if ending == "killed":
        lines = (folder / "events.jsonl").read_text().splitlines(keepends=True)
        (folder / "events.jsonl").write_text("".join(lines[: len(lines) * 2 // 3]))
        (folder / "result.json").write_text(json.dumps(summarize(read_log(folder)).plain()))
    return plan.fabric


def numbers_in(data):
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        return [len(data), *(number for each in data for number in numbers_in(each))]
    return [data] if isinstance(data, int | float) else []


def texts_in(data):
    if isinstance(data, dict | list):
        return [
            text for each in (data.values() if isinstance(data, dict) else data) for text in texts_in(each)
        ]
    return [data] if isinstance(data, str) else []


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 200))]
)
def test_no_chart_exceeds_the_links_and_the_lead_has_only_the_results_figures(seed, tmp_path):
    fabric = run(seed, tmp_path)
    page, result = read_page(tmp_path)[0], json.loads((tmp_path / "result.json").read_text())
    assert bool(page.alerts) >= (
        result["error"] is not None or not all(f["completed"] for f in result["flows"])
    )

    hosts = min(len({flow[end] for flow in result["flows"]}) for end in ("from", "to"))
    for chart in page.charts:
        if chart.name == "goodput":
            assert max(max(plane.y) for plane in chart.series) <= hosts * fabric.topology.link_rate
            placed = sum(sum(plane.y[:-1]) * plane.x[1] / 8 for plane in chart.series)
            assert placed <= sum(flow["bytes"] for flow in result["flows"]) * (1 + 1e-6)

    known = numbers_in(result)
    known += [
        sum(flow[key] or 0 for flow in result["flows"]) for key in ("packets", "retransmits", "asked_bytes")
    ]
    known += [f["end_s"] - f["start_s"] for f in result["faults"] if f["end_s"] is not None]
    if not result["valid"]:  # a killed run has its faults' times only in its log
        known += [event.t for event in read_log(tmp_path) if event.kind in ("fault_on", "fault_off")]
    lead = " ".join(page.lead)
    for text in sorted(texts_in(result), key=len, reverse=True):
        lead = lead.replace(text[1:].rstrip("."), " ") if len(text) > 12 else lead
    found = QUANTITY.findall(re.sub(r"lost \S+ of packets|slowed to \S+ \S+|under 0.001%", "", lead))
    assert len(found) >= 3
    for text in found:
        value = parse_quantity(text.replace(",", ""))
        slack = 0.0101 if text.endswith("%") else 0 if text.replace(",", "").isdigit() else 0.0051 * value
        assert any(abs(value - each) <= slack for each in known), (text, lead)
