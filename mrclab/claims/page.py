"""The page of verdicts, in Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from mrclab.claims import loss
from mrclab.claims.figures import short_label
from mrclab.claims.judging import Finding
from mrclab.claims.report import LossCell, Report
from mrclab.sweeps.results import PointResult

HEADINGS = {
    "MRC paper": "From the MRC paper",
    "Meta": "From Meta",
    "press": "From press accounts, which contradict the paper and each other",
}
METHOD = """\
Every threshold was fixed before the experiments first ran. A claim holds if all its thresholds are met; a figure with
none is there for comparison. Figures are medians over the seeds, and ratios are of medians. A verdict is about this
model at this scale, not about anyone's hardware.

The sources ran on 16 to 75,000 GPUs, with tensors of up to gigabytes, and outages of seconds to minutes. Here there are
at most 16 hosts, and each experiment states its own sizes and times. RoCE has DCQCN and deep buffers in place of PFC."""
LOSS_CAPTION = (
    "Goodput in Gb/s: the median, its range over the seeds, and the share kept of the rate with no loss."
)


def _text(text: str) -> str:
    """A cause or a description may come from a user's file."""
    return re.sub(r"([\\`*|<\[&])", r"\\\1", " ".join(text.split()))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def tally(report: Report) -> str:
    counts = Counter(finding.verdict for finding in report.findings)
    return "; ".join(f"{verdict}: {count}" for verdict, count in counts.most_common()).capitalize() + "."


def loss_rows(report: Report) -> list[list[str]]:
    return [[f"{row[0].percent:g}%", *map(_loss_cell, row)] for row in report.loss_table()]


def _loss_cell(cell: LossCell) -> str:
    if cell.goodput.value is None or cell.spread_bps is None:
        return "failed"
    low, high = (f"{rate / 1e9:.3g}" for rate in cell.spread_bps)
    return f"{cell.goodput.value / 1e9:.3g} ({low} to {high}), {cell.kept.shown}"


def failure(experiment: str, point: PointResult) -> str:
    place = ", ".join(
        [f"claims/{experiment}", *map(short_label, point.values.values()), f"seed {point.seed}"]
    )
    return f"{place}: {point.cause or point.status}"


def _claim(finding: Finding) -> list[str]:
    claim = finding.claim
    rows = [
        [
            figure.measure.what,
            figure.measure.threshold,
            f"failed: {_text(figure.cause)}" if figure.cause else figure.shown,
            {True: "yes", False: "**no**", None: ""}[figure.met],
        ]
        for figure in finding.figures
    ]
    return [
        f"### {claim.name}",
        f"{claim.text} **{finding.verdict.capitalize()}.**",
        _table(["Figure", "Threshold", "Measured", "Met"], rows),
        *filter(None, [claim.note]),
        f"Source: {claim.source.kind} ({claim.source.citation}). "
        f"Rerun: {', '.join(f'`{command}`' for command in claim.commands)}.",
    ]


def markdown(report: Report) -> str:
    summary = [
        [f"[{each.claim.name}](#{each.claim.name})", each.claim.text, each.claim.source.kind, each.verdict]
        for each in report.findings
    ]
    parts = [
        "# The published claims, tested",
        tally(report),
        _table(["Name", "Claim", "Source", "Verdict"], summary),
    ]
    if report.failures:
        parts += [
            "## Points that failed",
            "\n".join(f"- {_text(failure(*each))}" for each in report.failures),
        ]
    for kind, findings in groupby(report.findings, lambda finding: finding.claim.source.kind):
        parts.append(f"## {HEADINGS[kind]}")
        parts += [part for finding in findings for part in _claim(finding)]
    if rows := loss_rows(report):
        parts += [
            "## Three transports under loss",
            f"{_text(report.descriptions[loss.EXPERIMENT])} {LOSS_CAPTION}",
            _table(["Loss", *loss.TRANSPORTS.values()], rows),
        ]
    parts += ["## Method", METHOD]
    experiments = [
        [
            f"[claims/{name}]({name}/sweep.csv)",
            _text(report.descriptions[name]),
            str(len(sweep.variants[0].points)),
        ]
        for name, sweep in report.evidence.items()
    ]
    if experiments:
        parts.append(_table(["Experiment", "What runs", "Seeds"], experiments))
    return "\n\n".join(parts) + "\n"
