"""`mrclab versus`."""

import re
from pathlib import Path

from mrclab.cli.output import Cell, bad, say, table
from mrclab.cli.run import new_folder, progress_bar
from mrclab.cli.summary import describe_lab, print_validity
from mrclab.model.experiment import experiment_document, unused_name
from mrclab.model.result import Result
from mrclab.model.units import format_rate, format_time
from mrclab.runs.log import make_folder
from mrclab.runs.runner import INTERRUPTED
from mrclab.runs.versus import plan_sides


def _time_lost_s(healthy: Result, faulty: Result, streams: bool) -> float:
    """A stream lasts as long whatever happens, so it loses the time that its missing bytes would have taken."""
    if not streams:
        return faulty.seconds - healthy.seconds
    sizes = [sum(flow.bytes for flow in result.flows) for result in (healthy, faulty)]
    return faulty.seconds - healthy.seconds * sizes[1] / sizes[0]


def _describe(result: Result) -> Cell:
    if not result.passed:
        return bad("FAILED")
    if result.jobs and (worst_s := max(job.step_max_s or 0 for job in result.jobs)):
        return f"{format_time(result.seconds)} (worst step {format_time(worst_s)})"
    return f"{format_time(result.seconds)} ({format_rate(8 * sum(f.bytes for f in result.flows) / result.seconds)})"


def run_versus(
    experiment: str,
    rivals: list[str],
    single_plane: bool,
    engine: str | None,
    switch: str | None,
    out: Path | None,
    overrides: list[str],
) -> int:
    sides = plan_sides(experiment_document(experiment, overrides), rivals, single_plane)
    folder = out or new_folder(f"{sides[0].healthy.name}-versus")
    names: list[str] = []
    for side in sides:
        names.append(unused_name(re.sub(r"\W+", "-", side.label).strip("-")[-60:], names))
    labs = [
        [
            (plan, plan.lab(engine, switch, None, folder / f"{name}-{kind}", False))
            for kind, plan in side.runs()
        ]
        for side, name in zip(sides, names, strict=True)
    ]
    make_folder(folder)

    rows: list[list[Cell]] = []
    everything: list[tuple[str, Result]] = []
    for side, runs in zip(sides, labs, strict=True):
        say(f"{side.label}: {describe_lab(runs[0][1])}")
        results = []
        for plan, lab in runs:
            with progress_bar(side.label) as advance:
                results.append(plan.run(lab, advance))
            if results[-1].error == INTERRUPTED:
                return 130
        row: list[Cell] = [side.label, *map(_describe, results)]
        if side.faulty:
            healthy, faulty = results
            lost: list[Cell] = ["-", "-"]
            if healthy.passed and faulty.passed:
                streams = any(entry.duration for entry in side.healthy.experiment.traffic)
                lost_s = _time_lost_s(healthy, faulty, streams)
                lost = [format_time(lost_s), f"{lost_s / healthy.seconds:.1%}"]
            row += [*lost, faulty.table_writes_after_boot or 0]
        rows.append(row)
        everything += [(side.label, result) for result in results]

    say()
    more = [">with faults", ">time lost", ">share", ">table writes"] if sides[0].faulty else []
    table(["transport", ">fault-free", *more], rows)
    for label, result in everything:
        print_validity(result.invalid_reason)
        for warning in result.warnings:
            say(f"warning: {label}: {warning}", "yellow")
        if not result.passed:
            cause = result.error or next((flow.error for flow in result.flows if flow.error), "wrong data")
            say(bad(f"{label} failed: {cause}"))
    say(f"\nSaved in {folder}")
    return 0 if all(result.passed for _, result in everything) else 1
