"""`mrclab run` and `mrclab versus` on the flow engine."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from mrclab.cli.autobuild import restart_if_it_pays
from mrclab.cli.output import Cell, bad, say, table
from mrclab.cli.progress import progress_bar
from mrclab.cli.report import save_versus
from mrclab.cli.summary import MAX_FLOW_ROWS, describe_traffic, print_ending, print_slowdowns
from mrclab.hosts.transport import transport_class
from mrclab.inputs.document import Document
from mrclab.inputs.transport import flattened
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import losses
from mrclab.report.contenders import Contender
from mrclab.report.words import count
from mrclab.results.result import Result
from mrclab.results.steps import describe_exposed
from mrclab.runs import fluid
from mrclab.runs.log import make_folder
from mrclab.runs.room import require_room
from mrclab.runs.runner import INTERRUPTED
from mrclab.spec.experiment import unused_name

if TYPE_CHECKING:
    from mrclab.runs.fluid.planning import FluidPlan

LOSS_HEADINGS = ["cause", "how", ">time", ">GPU-hours"]


def describe_plan(plan: "FluidPlan") -> str:
    experiment = plan.experiment
    return f"{losses.describe_topology(experiment.topology, 'x')}; engine flow, a model of {experiment.transport.label}"


def _run(plan: "FluidPlan", label: str, folder: Path) -> Result:
    told: list[str] = []

    def on_measuring(name: str) -> None:
        if not told:
            say("Measuring the model's constants with packets. They are kept for later runs.")
        told.append(name)

    with progress_bar(label) as advance:
        return plan.run(folder, advance, on_measuring=on_measuring)


def print_result(result: Result) -> None:
    say(f"\n{result.model}\n", "yellow")
    for job in result.jobs:
        say(f"{job.name}: {losses.describe_job(job)}", "bold red" if job.error else None)
        if job.compute_s:
            say(f"{describe_exposed(job)}.")
        if job.losses:
            say()
            table(LOSS_HEADINGS, losses.loss_rows(job)[:MAX_FLOW_ROWS])
            say()
    jobs = {job.name for job in result.jobs}
    for entry in [entry for entry in result.traffic if entry.name not in jobs][:MAX_FLOW_ROWS]:
        say(f"{describe_traffic(entry)} {format_size(entry.bytes)} in {format_time(entry.seconds)}.")
        if len(entry.slowdown_by_size) > 1:
            print_slowdowns(entry)
    for flow in [flow for flow in result.flows if flow.error and not result.error][:MAX_FLOW_ROWS]:
        say(bad(f"{flow.source} -> {flow.target} failed: {flow.error}."))
    for fault in [fault for fault in result.faults if fault.start_s is not None][:MAX_FLOW_ROWS]:
        say(f"{fault.name}: {fault.target} {fault.do}: {count(fault.outages or 0, 'outage')}.")
    print_ending(result)


def run_model(plan: "FluidPlan", experiment: str, folder: Path, dry_run: bool, force: bool) -> int:
    cost = plan.cost
    if not dry_run:
        if not force:
            require_room(cost.memory_bytes, fluid.ENGINE)
        restart_if_it_pays([cost], experiment)
    say(f"{plan.name}: {describe_plan(plan)}")
    for text in filter(None, (plan.experiment.description, plan.experiment.sweep_note)):
        say(text.strip())
    if dry_run:
        say(
            f"The experiment is sound. {count(plan.pairs, 'pair')} of hosts will exchange data. Expect about "
            f"{format_size(cost.memory_bytes)}. Its time depends on how many steps its faults disturb."
        )
        for text in plan.warnings:
            say(f"warning: {text}", "yellow")
        return 0
    result = _run(plan, plan.name, folder)
    print_result(result)
    say(f"\nSaved in {folder}")
    if (page := folder / "report.html").exists():
        say(f"Open {page} in a browser to see it.")
    return 130 if result.error == INTERRUPTED else 0 if result.passed else 1


def _settings(plan: "FluidPlan", dcqcn_tried: int) -> str:
    spec = plan.experiment.transport
    params = flattened(transport_class(spec).describe(spec, plan.small_lab.fabric))
    text = " ".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in params
    )
    routing = (
        "no rerouting"
        if plan.convergence_s is None
        else f"routing converges in {format_time(plan.convergence_s)}"
    )
    tuned = f"; the best of {dcqcn_tried} settings of DCQCN on a small fabric" * (dcqcn_tried > 1)
    return f"{text or 'default parameters'}; {routing}{tuned}"


def _rows(label: str, result: Result) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for job in result.jobs:
        usual = "-" if job.step_undisturbed_s is None else format_time(job.step_undisturbed_s)
        time = bad("FAILED") if job.error else format_time(job.seconds)
        lost = losses.format_hours(job.gpu_hours_lost or 0.0)
        rows.append(
            [
                label,
                job.name,
                f"{len(job.hosts):,}",
                time,
                usual,
                job.steps_kept or 0,
                job.crashes or 0,
                lost,
                losses.lost_share(job),
            ]
        )
    return rows


def run_versus(
    document: Document,
    experiment: str,
    rivals: list[str],
    single_plane: bool,
    topology: str | None,
    folder: Path,
    force: bool,
) -> int:
    restart_if_it_pays([fluid.plan(document).cost] * (1 + len(rivals)), experiment)
    from mrclab.runs.fluid.versus import plan_sides

    sides = plan_sides(document, rivals, single_plane, topology)
    for side in () if force else sides:
        require_room(side.plan.cost.memory_bytes, fluid.ENGINE)
    make_folder(folder)
    names: list[str] = []
    contenders: list[Contender] = []
    results: list[tuple[str, Result]] = []
    for side in sides:
        names.append(unused_name(re.sub(r"\W+", "-", side.name).strip("-")[-60:], names))
        say(f"{side.label}: {losses.describe_topology(side.plan.experiment.topology, 'x')}; engine flow")
        contenders.append(Contender(side.label, _settings(side.plan, side.dcqcn_tried), names[-1:]))
        say(f"  {contenders[-1].settings}")
        results.append((side.label, result := _run(side.plan, side.label, folder / names[-1])))
        if result.error == INTERRUPTED:
            return 130
        say(f"  {result.model}", "yellow")

    if rows := [row for label, result in results for row in _rows(label, result)]:
        say()
        table(
            [
                "transport",
                "job",
                ">GPUs",
                ">time",
                ">undisturbed step",
                ">steps",
                ">crashes",
                ">GPU-hours lost",
                ">share",
            ],
            rows,
        )
    lost = [
        [label, *row]
        for label, result in results
        for job in result.jobs
        for row in losses.loss_rows(job)[:MAX_FLOW_ROWS]
    ]
    if lost:
        say()
        table(["transport", *LOSS_HEADINGS], lost)
    entries = [
        [label, entry.name, format_time(entry.seconds), format_rate(entry.goodput_bps)]
        for label, result in results
        for entry in result.traffic[:MAX_FLOW_ROWS]
        if entry.fairness is not None
    ]
    if entries:
        say()
        table(["transport", "entry", ">time", ">goodput"], entries)
    if len({side.plan.network.hosts for side in sides}) > 1:
        say("warning: the fabrics have different numbers of hosts, so their jobs may differ too.", "yellow")
    for label, result in results:
        for text in result.warnings[:MAX_FLOW_ROWS]:
            say(f"warning: {label}: {text}", "yellow")
        if not result.passed:
            say(bad(f"{label} failed: {result.failure}"))
    save_versus(folder, contenders)
    return 0 if all(result.passed for _, result in results) else 1
