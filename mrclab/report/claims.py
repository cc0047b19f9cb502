"""The page of verdicts, from claims.json."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mrclab.report.content import Axis, Bar, Bars, Block, Link, Page, Plot, Section, Series, Table, Unit
from mrclab.report.words import count, sentence

QUANTITIES = {"share": "share", "ratio": "ratio", "s": "time", "bps": "rate"}
METHOD = (
    "A claim holds if all its thresholds are met. Figures are medians over the seeds. A verdict is about this model "
    "at this scale, not about anyone's hardware. In the charts, a black stroke is a threshold, and a hatched bar missed it."
)


def _claim(claim: Mapping[str, Any]) -> Section:
    figures = claim["figures"]
    blocks: list[Block] = [f"The claim: {claim['text']}", f"Verdict: {claim['verdict']}."]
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
    met = {True: "yes", False: "NO", None: ""}
    rows = [[f["what"], f["threshold"], f["cause"] or f["shown"], met[f["met"]]] for f in figures]
    source = f"Source: {claim['source']['kind']} ({claim['source']['citation']})."
    blocks += [Table(["Figure", "Threshold", ">Measured", "Met"], rows), f"{claim['note']} {source}"]
    blocks += [
        Link(f"The sweep claims/{name}", f"./{quote(name)}/report.html") for name in claim["experiments"]
    ]
    return Section(claim["name"], blocks)


def _loss(cells: Sequence[Mapping[str, Any]]) -> Plot:
    losses = sorted({cell["loss"] for cell in cells})
    series = []
    for transport in dict.fromkeys(cell["transport"] for cell in cells):
        own = [cell for cell in cells if cell["transport"] == transport and cell["goodput_bps"] is not None]
        places, spread = [losses.index(c["loss"]) for c in own], [(c["min_bps"], c["max_bps"]) for c in own]
        series.append(Series(transport, places, [cell["goodput_bps"] for cell in own], spread))
    return Plot(
        "loss",
        "Goodput under loss",
        "The median over the seeds, with a line from the least to the most. The loss rates are not to scale.",
        Axis("loss", ticks=[f"{100 * loss:g}%" for loss in losses]),
        Axis("goodput", "bps"),
        series,
        "points",
    )


def claims_page(folder: Path) -> Page:
    data = json.loads((folder / "claims.json").read_bytes())
    claims = data["claims"]
    verdicts = Counter(claim["verdict"] for claim in claims)
    points = [point for experiment in data["experiments"] for point in experiment["points"]]
    failed = sum(point["status"] not in ("passed", "missed") for point in points)
    rows = [[claim["name"], claim["text"], claim["source"]["kind"], claim["verdict"]] for claim in claims]
    return Page(
        "The published claims, tested",
        f"{count(len(claims), 'claim')}, from {count(len(points), 'run')} in the simulator.",
        [f"{failed:,} of {count(len(points), 'run')} failed. claims.md lists them."] if failed else [],
        [sentence("; ".join(f"{verdict}: {number}" for verdict, number in verdicts.most_common())), METHOD],
        [
            Section("Verdicts", [Table(["Name", "Claim", "Source", "Verdict"], rows)]),
            Section("Transports under loss", [_loss(data["loss"])] if data["loss"] else []),
            *map(_claim, claims),
        ],
    )
