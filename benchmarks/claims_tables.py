"""Rewrites the generated tables of docs/claims.md from a claims.json.

python benchmarks/claims_tables.py runs/claims/claims.json
"""

import argparse
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from mrclab.claims.catalogue import CLAIMS
from mrclab.claims.judging import Basis
from mrclab.claims.page import HEADINGS

BASES = get_args(Basis)
MANUAL = Path(__file__).parents[1] / "docs" / "claims.md"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def claim_row(claim: dict[str, Any], scales: list[str]) -> list[str]:
    deciding = [[f for f in claim["figures"] if f["threshold"] and f["scale"] == scale] for scale in scales]
    verdict = claim["verdict"] if claim["verdict"] == "holds" else f"**{claim['verdict']}**"
    return [
        f"`{claim['name']}`",
        claim["text"],
        "<br>".join(f"{each['what']}: {each['threshold']}" for each in deciding[0]),
        *("<br>".join(f["shown"] if f["met"] else f"**{f['shown']}**" for f in each) for each in deciding),
        verdict,
    ]


def findings(data: dict[str, Any]) -> str:
    groups: dict[str, list[dict[str, Any]]] = {}
    for claim in sorted(data["claims"], key=lambda claim: BASES.index(claim["basis"])):
        heading = (
            HEADINGS[claim["source"]["kind"]] if claim["basis"] == "measured" else claim["basis"].capitalize()
        )
        groups.setdefault(heading, []).append(claim)
    headings = ["Name", "Claim", "Threshold", *map(str.capitalize, data["scales"]), "Verdict"]
    parts = ["\n".join(f"- {sentence}" for sentence in data["tally"])]
    for heading, claims in groups.items():
        parts += [f"### {heading}", table(headings, (claim_row(each, data["scales"]) for each in claims))]
    return "\n\n".join(parts)


def settings(data: dict[str, Any]) -> str:
    rows = (
        [f"`{experiment['name']}`", contest["case"], f"`{contest['winner']}`"]
        for experiment in data["experiments"]
        for contest in experiment["tuning"]
    )
    return table(["Experiment", "Case", "The best setting"], rows)


def experiments(data: dict[str, Any]) -> str:
    rows = ([f"`{each['name']}`", each["description"], str(each["seeds"])] for each in data["experiments"])
    return table(["Experiment", "What runs, and how it is scaled", "Seeds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims_json", type=argparse.FileType("rb"))
    data = json.load(parser.parse_args().claims_json)
    if data["format"] != 2 or [claim["name"] for claim in data["claims"]] != list(CLAIMS):
        sys.exit("That file does not hold all of today's claims. Run `mrclab claims` with no names.")
    text = MANUAL.read_text(encoding="utf-8")
    for part in (findings, settings, experiments):
        start, end = f"<!-- generated: {part.__name__} -->", "<!-- end -->"
        if not (found := re.search(f"{start}.*?{end}", text, re.DOTALL)):
            sys.exit(f"{MANUAL} lacks {start} or its {end}. Put them back.")
        text = f"{text[: found.start()]}{start}\n\n{part(data)}\n\n{end}{text[found.end() :]}"
    MANUAL.write_text(text, encoding="utf-8")
    print(*data["tally"], sep="\n")


if __name__ == "__main__":
    main()
