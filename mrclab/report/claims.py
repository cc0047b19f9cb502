"""The page of verdicts, from claims.json."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mrclab.inputs.units import format_rate
from mrclab.report.content import (
    Axis,
    Bar,
    Bars,
    Block,
    Link,
    Page,
    Plot,
    Section,
    Series,
    Shade,
    Table,
    Unit,
)
from mrclab.report.words import count, sentence

QUANTITIES = {"share": "share", "ratio": "ratio", "s": "time", "bps": "rate"}
FORMAT_1_METHOD = (
    "A claim holds if all its thresholds are met. Figures are medians over the seeds. A verdict is about this model "
    "at this scale, not about anyone's hardware."
)
KEY = (
    "In the paper's figures, a dotted line is a value that its text states; nothing is read off its curves. "
    "In a claim's chart, a black stroke is a threshold, and a hatched bar missed it."
)


def _verdict(claim: Mapping[str, Any]) -> str:
    verdicts = claim.get("verdicts", {})
    each = "; ".join(f"{scale}: {verdict}" for scale, verdict in verdicts.items())
    return f"{claim['verdict']} ({each})" if len(verdicts) > 1 else claim["verdict"]


def _figures(figures: Sequence[Mapping[str, Any]], caption: str = "") -> Table:
    met = {True: "yes", False: "NO", None: ""}
    rows = [[f["what"], f["threshold"], f["cause"] or f["shown"], met[f["met"]]] for f in figures]
    return Table(["Figure", "Threshold", "Measured", "Met"], rows, caption)


def evidence_of(sweep: Path) -> list[Block]:
    """If `mrclab claims` made this sweep: the figures that its verdicts take from it."""
    sweep = sweep.resolve()
    root = next((each for each in sweep.parents[:2] if (each / "claims.json").is_file()), None)
    if root is None:
        return []
    name, blocks = sweep.relative_to(root).as_posix(), list[Block]()
    scale = name.rpartition("/")[0] or "quick"
    for claim in json.loads((root / "claims.json").read_bytes())["claims"]:
        figures = [
            each
            for each in claim["figures"]
            if each.get("scale", scale) == scale
            and any(one["experiment"] == sweep.name for one in each.get("from", ()))
        ]
        if figures:
            blocks.append(_figures(figures, f"{claim['name']}: {claim['text']} Verdict: {_verdict(claim)}."))
    return blocks


def _claim(claim: Mapping[str, Any]) -> Section:
    figures = claim["figures"]
    if len(claim.get("verdicts", ())) > 1:
        order = [each["what"] for each in figures]
        figures = [
            each | {"what": f"{each['what']} ({each['scale']})"}
            for each in sorted(figures, key=lambda each: order.index(each["what"]))
        ]
    blocks: list[Block] = [f"The claim: {claim['text']}", f"Verdict: {_verdict(claim)}."]
    if "basis" in claim:
        blocks[-1] = f"{blocks[-1]} Basis: {claim['basis']}."
    by_unit: defaultdict[Unit, list[Bar]] = defaultdict(list)
    for each in figures:
        limits = tuple(limit for limit in (each["low"], each["high"]) if limit is not None)
        by_unit[each["unit"]].append(
            Bar(each["what"], each["value"], each["shown"], None, limits, each["met"] is False)
        )
    for unit, bars in by_unit.items():
        if unit in QUANTITIES and (len(bars) > 1 or bars[0].limits):
            name = re.sub(r"[^\w-]", "_", f"{claim['name']}-{unit}")
            blocks.append(
                Bars(name, f"{claim['name']}: {QUANTITIES[unit]}", "", Axis(QUANTITIES[unit], unit), bars)
            )
    source = f"Source: {claim['source']['kind']} ({claim['source']['citation']})."
    blocks += [_figures(figures), f"{claim['note']} {source}"]
    blocks += [Link(f"The sweep claims/{name}", f"{name}/report.html") for name in claim["experiments"]]
    return Section(claim["name"], blocks)


def _loss(cells: Sequence[Mapping[str, Any]]) -> Plot:
    """Only format 1 has these."""
    losses = sorted({cell["loss"] for cell in cells})
    series = []
    for transport in dict.fromkeys(cell["transport"] for cell in cells):
        own = [cell for cell in cells if cell["transport"] == transport and cell["goodput_bps"] is not None]
        places, spread = [losses.index(c["loss"]) for c in own], [(c["min_bps"], c["max_bps"]) for c in own]
        series.append(Series(transport, places, [cell["goodput_bps"] for cell in own], spread))
    return Plot(
        "loss",
        "Goodput under loss",
        "The median over the seeds, with a line from the least to the most.",
        Axis("loss", ticks=[f"{100 * loss:g}%" for loss in losses]),
        Axis("goodput", "bps"),
        series,
        "points",
    )


def _plot(data: Mapping[str, Any]) -> Plot:
    return Plot(
        data["name"],
        data["title"],
        data["caption"],
        Axis(*data["x"]),
        Axis(*data["y"]),
        [Series(*series) for series in data["series"]],
        data["style"],
        [Shade(*shade) for shade in data["shades"]],
        marks=data["marks"],
    )


def _papers_figures(plots: Sequence[Mapping[str, Any]]) -> list[Block]:
    """Each figure's scales together."""
    order = [each["figure"] for each in plots]
    return [_plot(each) for each in sorted(plots, key=lambda each: order.index(each["figure"]))]


def _settings(experiments: Sequence[Mapping[str, Any]]) -> list[Block]:
    rows = [
        [each["name"], contest["case"], setting, format_rate(bps), "won" * (setting == contest["winner"])]
        for each in experiments
        for contest in each.get("tuning", ())
        for setting, bps in contest["goodputs_bps"].items()
    ]
    caption = "The setting with the most goodput over all flows wins. In a tie, the first does."
    return [Table(["Experiment", "Case", "Setting", ">Goodput", "Best"], rows, caption)] if rows else []


def _verdicts(claims: Sequence[Mapping[str, Any]]) -> list[Block]:
    """A table for each basis."""
    rows = defaultdict(list)
    for claim in sorted(claims, key=lambda claim: claim.get("basis", "measured") != "measured"):
        row = [claim["name"], claim["text"], claim["source"]["kind"], _verdict(claim)]
        rows[claim.get("basis", "")].append(row)
    return [Table(["Name", "Claim", "Source", "Verdict"], rows[basis], basis.capitalize()) for basis in rows]


def claims_page(folder: Path) -> Page:
    data = json.loads((folder / "claims.json").read_bytes())
    claims, experiments = data["claims"], data["experiments"]
    points = [point for experiment in experiments for point in experiment["points"]]
    failed = sum(point["status"] not in ("passed", "missed") for point in points)
    if data["format"] == 1:
        verdicts = Counter(claim["verdict"] for claim in claims).most_common()
        lead = [sentence("; ".join(f"{verdict}: {number}" for verdict, number in verdicts)), FORMAT_1_METHOD]
    else:
        lead = [*data["tally"], *data["method"]]
    runs = [[each["name"], each["description"]] for each in experiments]
    return Page(
        "The published claims, tested",
        f"{count(len(claims), 'claim')}, from {count(len(points), 'run')} in the simulator.",
        [f"{failed:,} of {count(len(points), 'run')} failed. claims.md lists them."] if failed else [],
        [*lead, KEY],
        [
            Section("Verdicts", _verdicts(claims)),
            Section("The paper's figures", _papers_figures(data.get("plots", ()))),
            Section("Transports under loss", [_loss(data["loss"])] if data.get("loss") else []),
            Section("RoCE's settings", _settings(experiments)),
            Section(
                "What runs, and how it is scaled", [Table(["Experiment", "What runs"], runs)] if runs else []
            ),
            *map(_claim, claims),
        ],
    )
