"""The page of verdicts, in Markdown."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from mrclab.claims.figures import short_label
from mrclab.claims.judging import Measured, Outcome
from mrclab.claims.report import METHOD, Report, path_of
from mrclab.claims.tuning import contests
from mrclab.inputs.units import format_rate
from mrclab.sweeps.results import PointResult

HEADINGS = {
    "MRC paper": "From the MRC paper",
    "Meta": "From Meta",
    "press": "From press accounts, which contradict the paper and each other",
}


def _text(text: str) -> str:
    """A cause or a description may come from a user's file."""
    return re.sub(r"([\\`*|<\[&])", r"\\\1", " ".join(text.split()))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def failure(experiment: str, point: PointResult) -> str:
    place = ", ".join(
        [f"claims/{experiment}", *map(short_label, point.values.values()), f"seed {point.seed}"]
    )
    return f"{place}: {point.cause or point.status}"


def verdict_in_full(outcome: Outcome) -> str:
    """With that of each scale, if there are several."""
    each = "; ".join(f"{scale}: {finding.verdict}" for scale, finding in outcome.findings.items())
    return f"{outcome.verdict} ({each})" if len(outcome.findings) > 1 else outcome.verdict


def _cells(figure: Measured) -> list[str]:
    shown = f"failed: {_text(figure.cause)}" if figure.cause else figure.shown
    return [shown, {True: "yes", False: "**no**", None: ""}[figure.met]]


def _claim(outcome: Outcome, commands: Sequence[str]) -> list[str]:
    claim, findings = outcome.claim, outcome.findings.values()
    rows = [
        [
            measure.what,
            measure.threshold,
            *(cell for each in findings for cell in _cells(each.figures[index])),
        ]
        for index, measure in enumerate(claim.measures)
    ]
    headings = [heading for scale in outcome.findings for heading in (scale.capitalize(), "Met")]
    return [
        f"### {claim.name}",
        f"{claim.text} **{verdict_in_full(outcome).capitalize()}.** Basis: {claim.basis}.",
        _table(["Figure", "Threshold", *headings], rows),
        *filter(None, [claim.note]),
        f"Source: {claim.source.kind} ({claim.source.citation}). "
        f"Rerun: {', '.join(f'`{command}`' for command in commands)}.",
    ]


def _method(report: Report) -> list[str]:
    experiments, settings = [], []
    for scale in report.scales:
        for name, sweep in scale.evidence.items():
            path, seeds = path_of(scale.name, name), str(len(sweep.variants[0].points))
            experiments.append([f"[claims/{path}]({path}/sweep.csv)", _text(scale.descriptions[name]), seeds])
            settings += [
                [
                    path,
                    ", ".join(contest.labels),
                    f"`{setting}`",
                    format_rate(bps),
                    "won" * (setting == contest.winner),
                ]
                for contest in contests(sweep)
                for setting, bps in contest.goodputs_bps.items()
            ]
    parts = ["## Method", *METHOD]
    if experiments:
        parts.append(_table(["Experiment", "What runs, and how it is scaled", "Seeds"], experiments))
    if settings:
        parts += [
            "## RoCE's settings",
            _table(["Experiment", "Case", "Setting", "Goodput", "Best"], settings),
        ]
    return parts


def markdown(report: Report) -> str:
    summary = [
        [f"[{claim.name}](#{claim.name})", claim.text, claim.source.kind, claim.basis, verdict_in_full(each)]
        for each in report.outcomes
        for claim in [each.claim]
    ]
    parts = [
        "# The published claims, tested",
        "\n".join(f"- {sentence}" for sentence in report.tally),
        "[claims.html](claims.html) draws the paper's figures.",
        _table(["Name", "Claim", "Source", "Basis", "Verdict"], summary),
    ]
    if report.failures:
        parts += [
            "## Points that failed",
            "\n".join(f"- {_text(failure(*each))}" for each in report.failures),
        ]
    for kind, outcomes in groupby(report.outcomes, lambda outcome: outcome.claim.source.kind):
        parts.append(f"## {HEADINGS[kind]}")
        parts += [part for each in outcomes for part in _claim(each, report.commands(each.claim))]
    return "\n\n".join([*parts, *_method(report)]) + "\n"
