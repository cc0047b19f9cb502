"""`mrclab run`."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from mrclab.cli.autobuild import restart_if_it_pays
from mrclab.cli.fluid import run_model
from mrclab.cli.foreign import introduce_agentless
from mrclab.cli.output import say
from mrclab.cli.p4 import print_warnings
from mrclab.cli.progress import progress_bar as progress_bar
from mrclab.cli.summary import describe_lab, print_result
from mrclab.inputs.units import format_size, format_time
from mrclab.report.words import count
from mrclab.runs import fluid
from mrclab.runs.lab import Lab
from mrclab.runs.room import require_room, shortage
from mrclab.runs.runner import INTERRUPTED, Plan
from mrclab.spec.experiment import experiment_document, unused_name


def new_folder(name: str) -> Path:
    runs = Path("runs")
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    return runs / unused_name(stem, {path.name for path in runs.glob("*")}, separator="-")


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        say(f"warning: {text}", "yellow")


def estimate(plan: Plan, lab: Lab) -> str:
    load, cost = plan.load(), plan.cost(lab)
    if plan.programs:
        processes = sum(len(entry.commands(plan.fabric)) for entry in plan.programs)
        return f"It starts {count(processes, 'command')}, whose time and memory cannot be foreseen."
    return (
        f"{count(load.flows, 'flow')}, about {count(load.packets, 'data packet')}, and about "
        f"{format_time(load.seconds)} of traffic. "
        f"Expect about {format_time(round(cost.seconds, 1))} and {format_size(cost.memory_bytes)}."
    )


def run_experiment(
    experiment: str,
    engine: str | None,
    switch: str | None,
    p4: Path | None,
    out: Path | None,
    pcap: bool,
    overrides: list[str],
    dry_run: bool,
    force: bool = False,
) -> int:
    document = experiment_document(experiment, overrides)
    if fluid.is_wanted(document, engine):
        model = fluid.plan(document, switch, p4, pcap)
        return run_model(model, experiment, out or new_folder(model.name), dry_run, force)
    plan = Plan.from_document(document)
    lab = plan.lab(engine, switch, p4, out or new_folder(plan.name), pcap)
    cost = plan.cost(lab)
    if not dry_run and (force or not shortage(cost.memory_bytes, lab.engine_name)):
        restart_if_it_pays([cost], experiment)
    print_warnings(lab.setup.program)
    say(f"{plan.name}: {describe_lab(lab)}")
    if plan.experiment.description:
        say(plan.experiment.description.strip())
    introduce_agentless(lab)
    if note := plan.experiment.sweep_note:
        say(note)
    memory_bytes = cost.memory_bytes
    if dry_run:
        say(f"The experiment is sound. {estimate(plan, lab)}")
        warn([*lab.warnings, *lab.notes])
        if problem := shortage(memory_bytes, lab.engine_name):
            warn([f"{problem} It will start only with --force."])
        return 0
    if not force:
        require_room(memory_bytes, lab.engine_name)
    with progress_bar(plan.name) as advance:
        result = plan.run(lab, advance)
    print_result(result)
    say(f"\nSaved in {lab.folder}")
    if lab.folder and (page := lab.folder / "report.html").exists():
        say(f"Open {page} in a browser to see it.")
    return 130 if result.error == INTERRUPTED else 0 if result.passed else 1
