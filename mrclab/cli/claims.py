"""`mrclab claims`."""

from collections.abc import Sequence
from pathlib import Path

from mrclab.claims.catalogue import choose
from mrclab.claims.judging import Claim, Measured, Outcome
from mrclab.claims.page import failure
from mrclab.claims.report import Report
from mrclab.claims.trial import DATA, PAGE, Trial
from mrclab.cli.autobuild import build_if_it_pays
from mrclab.cli.output import Cell, bad, good, say, table
from mrclab.cli.progress import progress_bar
from mrclab.machine import cores
from mrclab.report.words import count
from mrclab.runs import fluid

MAX_FAILURES = 10


def run_claims(names: list[str], out: Path, jobs: int | None, list_only: bool, full: bool = False) -> int:
    claims = choose(names)
    if list_only:
        print_claims(claims)
        return 0
    if not (names or fluid.is_installed()):
        claims = [claim for claim in claims if claim.basis != "modelled"]
        say(f"warning: the modelled claims are left out: {fluid.NOT_INSTALLED}", "yellow")
    trial = Trial(claims, out, jobs, full)
    packets = trial.packets_left
    say(
        f"{count(len(claims), 'claim')}, {count(len(trial.sweeps), 'experiment')}: "
        f"{count(trial.points_left, 'point')} to run, about {count(packets, 'data packet')}."
    )
    build_if_it_pays(
        (p.variant.cost for sweep in trial.sweeps.values() for p in sweep.missing), jobs or cores()
    )
    try:
        with progress_bar("claims") as advance:
            report = trial.run(lambda _: advance(1 - trial.packets_left / max(packets, 1)))
    except KeyboardInterrupt:
        say(f"\nInterrupted with {count(trial.points_left, 'point')} to go. The same command resumes it.")
        return 130
    print_report(report)
    return 0 if report.complete else 1


def print_claims(claims: Sequence[Claim]) -> None:
    for claim in claims:
        say(f"{claim.name} ({claim.source.kind})" + f": {claim.basis}" * (claim.basis != "measured"), "bold")
        say(f"  {claim.text}")
        for measure in claim.measures:
            if measure.decides:
                say(f"  - {measure.what}: {measure.threshold}")
        commands = [f"mrclab sweep claims/{name}" for name in claim.experiments] or ["mrclab size"]
        say(f"  From: {'; '.join(commands)}\n")


def _shown(figure: Measured) -> Cell:
    return bad(figure.shown) if figure.met is False or figure.cause else figure.shown


def _rows(outcome: Outcome) -> list[list[Cell]]:
    claim, verdict = outcome.claim, outcome.verdict
    styled = good(verdict) if verdict == "holds" else bad(verdict)
    source = claim.source.kind + f" ({claim.basis})" * (claim.basis != "measured")
    by_measure = zip(*(finding.deciding for finding in outcome.findings.values()), strict=True)
    return [
        [
            *(("", "", "") if index else (claim.name, source, styled)),
            figures[0].measure.what,
            figures[0].measure.threshold,
            *map(_shown, figures),
        ]
        for index, figures in enumerate(by_measure)
    ]


def print_report(report: Report) -> None:
    say()
    table(
        ["claim", "source", "verdict", "figure", "threshold", *(f">{scale.name}" for scale in report.scales)],
        [row for outcome in report.outcomes for row in _rows(outcome)],
    )
    if failures := report.failures:
        say(bad(f"\n{len(failures):,} of {count(len(report.points), 'point')} failed:"))
        for each in failures[:MAX_FAILURES]:
            say(failure(*each))
        if len(failures) > MAX_FAILURES:
            say(f"...and {len(failures) - MAX_FAILURES:,} more, on the page.")
    say("\n" + "\n".join(report.tally))
    say(
        f"Ran {count(report.ran, 'point')} in {report.wall_s:.0f} s, with {report.cpu_s:.0f} s of CPU. "
        f"Saved {report.folder / PAGE}, claims.html and {DATA}, beside a folder per experiment."
    )
