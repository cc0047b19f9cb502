"""`mrclab sweep`."""

from itertools import count as numbers
from pathlib import Path

from mrclab.cli.autobuild import build_if_it_pays
from mrclab.cli.output import Cell, bad, say, table
from mrclab.cli.run import progress_bar, warn
from mrclab.inputs.units import format_size, format_time
from mrclab.machine import cores
from mrclab.report.words import count
from mrclab.runs.cost import Cost
from mrclab.runs.room import shortage
from mrclab.spec.expect import show
from mrclab.sweeps.axes import SEED, describe
from mrclab.sweeps.driver import Sweep
from mrclab.sweeps.grid import Grid
from mrclab.sweeps.results import SweepResult, VariantResult

MAX_ROWS = 24
MAX_FAILURES = 10


def run_sweep(
    grid: Grid, out: Path | None, jobs: int | None, dask: str | None, dry_run: bool, force: bool = False
) -> int:
    sweep = Sweep(grid, out or Path("runs", "sweeps", grid.name), jobs, dask, force)
    total, missing, folder = len(grid.points), sweep.missing, sweep.folder.path
    switches = sorted({variant.switch for variant in grid.variants})
    say(
        f"{grid.name}: {count(len(grid.variants), 'variant')} x {count(total // len(grid.variants), 'seed')}; "
        f"engine {' and '.join(grid.engines)}, switch {' and '.join(switches)}; "
        + (f"on the cluster at {dask}" if dask else f"{sweep.jobs} at a time")
    )
    if grid.description:
        say(grid.description.strip())
    warn(dict.fromkeys(text for variant in grid.variants for text in variant.warnings))
    done = total - len(missing)
    if done:
        say(f"{done:,} of {count(total, 'point')} already in {folder}.")
    if dry_run:
        for key, labels in grid.axes.items():
            shown = ", ".join(map(str, labels[:MAX_ROWS]))
            say(f"  {key}: {shown}{', ...' if len(labels) > MAX_ROWS else ''}")
        packets = sum(point.variant.packets for point in missing)
        say(
            f"The sweep is sound. {count(len(missing), 'point')} to run, about {count(packets, 'data packet')}."
        )
        if missing and not dask:
            _print_cost(sweep)
        return 0
    if not dask:
        build_if_it_pays((point.variant.cost for point in missing), sweep.jobs or 1)
    ended = numbers(done + 1)
    try:
        with progress_bar(grid.name) as advance:
            advance(done / total)
            result = sweep.run(lambda _: advance(next(ended) / total))
    except KeyboardInterrupt:
        say(f"\nInterrupted with {count(len(sweep.missing), 'point')} to go. The same command resumes it.")
        return 130
    print_variants(result)
    print_failures(result)
    say(
        f"\nRan {count(result.ran, 'point')}. Saved in {folder}: report.html, sweep.csv, points.csv and points/"
    )
    return 0 if result.passed else 1


def _print_cost(sweep: Sweep) -> None:
    memory_bytes, engine, workers = sweep.need
    own, start_s = Cost({"process": 1, "report": 1}), Cost({"process": 1}).seconds  # a worker starts once
    each_s = [point.variant.cost.seconds - start_s for point in sweep.missing]
    seconds = max(sum(each_s) / min(workers, cores()), *each_s) + start_s + own.seconds
    memory = format_size(workers * memory_bytes + own.memory_bytes)
    say(f"Expect about {format_time(round(seconds, 1))} and {memory}.")
    if problem := shortage(memory_bytes, engine, workers):
        warn([f"{problem} It will start only with --force."])


def _figure(variant: VariantResult, metric: str, *statistics: str) -> str:
    spread = variant.metrics.get(metric)
    if spread is None:
        return "-"
    unit = metric.rpartition(".")[0] or metric
    return " to ".join(dict.fromkeys(show(unit, getattr(spread, name)) for name in statistics))


def print_variants(result: SweepResult) -> None:
    columns = {
        "time": ("seconds", "median"),
        "min to max": ("seconds", "min", "max"),
        "slowest flow": ("flows.goodput_bps.min", "median"),
        "resent": ("flows.retransmits.sum", "median"),
        "evicted": ("flows.evictions.sum", "median"),
    }
    if modelled := [
        key for each in result.variants for key in each.metrics if key.endswith(".gpu_hours_lost")
    ]:
        job = modelled[0].removesuffix(".gpu_hours_lost")
        columns = {
            "time": columns["time"],
            "steps": (f"{job}.steps_kept", "median"),
            "crashes": (f"{job}.crashes", "median"),
        }
        columns |= {"GPU-hours lost": (modelled[0], "median"), "min to max": (modelled[0], "min", "max")}
    rows: list[list[Cell]] = [
        [
            *map(str, variant.values.values()),
            *(_figure(variant, *column) for column in columns.values()),
            bad(str(variant.failed)) if variant.failed else 0,
        ]
        for variant in result.variants[:MAX_ROWS]
    ]
    say("\nMedians over the seeds:")
    table([*result.keys, *(f">{heading}" for heading in columns), ">failed"], rows)
    if errors := [
        each.metrics["model.error"].max for each in result.variants if "model.error" in each.metrics
    ]:
        say(
            f"The flow engine's figures are a model's. On small cases it was within {max(errors):.1%} of packets. "
            "Other traffic and faults can be much further off: see docs/flow.md.",
            "yellow",
        )
    if len(result.variants) > MAX_ROWS:
        say(f"...and {count(len(result.variants) - MAX_ROWS, 'more variant')}, in sweep.csv.")


def print_failures(result: SweepResult) -> None:
    if invalid := sum(point.measured and not point.metrics["valid"] for point in result.points):
        say(
            bad(
                f"NOT VALID: in {count(invalid, 'point')} the emulator fell behind. See `valid` in points.csv."
            )
        )
    failures = [point for point in result.points if point.failed]
    if failures:
        say(bad(f"\n{len(failures):,} of {count(len(result.points), 'point')} failed:"))
    for point in failures[:MAX_FAILURES]:
        say(f"{describe(point.values | {SEED: point.seed})}: {point.cause}\n  in {point.folder}")
    if len(failures) > MAX_FAILURES:
        say(f"...and {len(failures) - MAX_FAILURES:,} more, in points.csv.")
