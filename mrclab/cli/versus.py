"""`mrclab versus`."""

import gc
import re
from functools import partial
from itertools import chain
from pathlib import Path

from mrclab.cli.autobuild import restart_if_it_pays
from mrclab.cli.fluid import run_versus as run_fluid_versus
from mrclab.cli.output import Cell, bad, say, table
from mrclab.cli.report import save_versus
from mrclab.cli.run import new_folder, progress_bar, warn
from mrclab.cli.steps import print_steps
from mrclab.cli.summary import describe_lab, print_validity
from mrclab.engines.choice import choose_switch
from mrclab.hosts.transport import transport_class
from mrclab.inputs.plugins import short_name
from mrclab.inputs.transport import flattened
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report.contenders import Contender
from mrclab.results.result import Result
from mrclab.results.twins import time_lost_s
from mrclab.runs import fluid
from mrclab.runs.lab import Lab
from mrclab.runs.log import make_folder
from mrclab.runs.room import require_room
from mrclab.runs.runner import INTERRUPTED, Plan
from mrclab.runs.versus import Side, plan_sides, tuned
from mrclab.spec.experiment import experiment_document, unused_name
from mrclab.spec.transport import CONVERGENCE_RTTS


def _describe(result: Result) -> Cell:
    if not result.passed:
        return bad("FAILED")
    if worst_s := max((job.step_max_s or 0 for job in result.stepped), default=0):
        return f"{format_time(result.seconds)} (worst step {format_time(worst_s)})"
    if not result.seconds:
        return "no traffic"
    return f"{format_time(result.seconds)} ({format_rate(8 * sum(f.bytes for f in result.flows) / result.seconds)})"


def _settings(lab: Lab) -> str:
    spec, fabric = lab.setup.transport, lab.fabric
    transport = transport_class(spec)
    params = [
        f"{key}={str(value).lower() if isinstance(value, bool) else short_name(str(value))}"
        for key, value in flattened(transport.describe(spec, fabric))
    ]
    queues = f"queues of {format_size(fabric.queue_limit)}"
    if pfc := lab.setup.pfc:
        queues = f"a shared buffer of {format_size(pfc.buffer_bytes(fabric, fabric.leaf_of('h1', 1)))} a leaf"
    if fabric.topology.ecn:
        queues += f", marked from {format_size(fabric.ecn_min)} to {format_size(fabric.ecn_max)}"
    routing = "no rerouting"
    if spec.convergence is not None:
        routing = f"routing converges in {format_time(spec.convergence)}"
    elif lab.transports.needs_routing:
        routing = f"routing converges in {format_time(CONVERGENCE_RTTS * fabric.base_rtt_s)}"
    kept = "".join(f"; some entries keep {label}" for label in lab.transports.labels[1:])
    return f"{' '.join(params) or 'default parameters'}; {queues}; {routing}{kept}"


def _try(engine: str | None, plan: Plan) -> Result:
    gc.collect()
    with progress_bar("tuning") as advance:
        result = plan.run(plan.lab(engine, None, None, None, False), advance)
    if result.error == INTERRUPTED:
        raise KeyboardInterrupt
    return result


def run_versus(
    experiment: str,
    rivals: list[str],
    single_plane: bool,
    engine: str | None,
    switch: str | None,
    out: Path | None,
    overrides: list[str],
    force: bool = False,
    topology: str | None = None,
) -> int:
    document = experiment_document(experiment, overrides)
    folder = out or new_folder(f"{Path(document.name).stem}-versus")
    if fluid.is_wanted(document, engine):
        choose_switch(switch, "sim")
        return run_fluid_versus(document, experiment, rivals, single_plane, topology, folder, force)
    sides = plan_sides(document, rivals, single_plane, engine, topology)
    names: list[str] = []
    for side in sides:
        names.append(unused_name(re.sub(r"\W+", "-", side.name).strip("-")[-60:], names))

    def labs_of(side: Side, name: str) -> list[tuple[Plan, Lab]]:
        return [
            (plan, plan.lab(engine, switch, None, folder / f"{name}-{kind}", False))
            for kind, plan in side.runs()
        ]

    labs = list(map(labs_of, sides, names))
    if not force:
        for plan, lab in chain.from_iterable(labs):
            require_room(plan.cost(lab).memory_bytes, lab.engine_name)
    restart_if_it_pays((plan.cost(lab) for plan, lab in chain.from_iterable(labs)), experiment)
    make_folder(folder)

    rows: list[list[Cell]] = []
    contenders: list[Contender] = []
    compared: list[tuple[str, Result]] = []  # each side's run with faults, if it has one
    everything: list[tuple[str, Result]] = []
    for side, name, runs in zip(sides, names, labs, strict=True):
        say(f"{side.label}: {describe_lab(runs[0][1])}")
        tried = 0
        if side.may_be_tuned:
            try:
                best, tried = tuned(side, partial(_try, engine))
            except KeyboardInterrupt:
                return 130
            runs[:] = labs_of(best, name)
        settings = _settings(runs[0][1]) + (f"; the best of {tried} settings of DCQCN" if tried > 1 else "")
        say(f"  {settings}")
        contenders.append(Contender(side.label, settings, [f"{name}-{kind}" for kind, _ in side.runs()]))
        results = []
        while runs:
            plan, lab = runs.pop(0)
            gc.collect()  # the last lab's fabric, so that only one is in memory at a time
            with progress_bar(side.label) as advance:
                results.append(plan.run(lab, advance))
            if results[-1].error == INTERRUPTED:
                return 130
        row: list[Cell] = [side.label, *map(_describe, results)]
        if side.faulty:
            healthy, faulty = results
            lost: list[Cell] = ["-", "-"]
            if (lost_s := time_lost_s(healthy, faulty)) is not None:
                lost = [format_time(lost_s), f"{lost_s / healthy.seconds:.1%}"]
            row += [*lost, faulty.table_writes_after_boot or 0]
        rows.append(row)
        compared.append((side.label, results[-1]))
        everything += [(side.label, result) for result in results]

    say()
    print_steps(compared)
    more = [">with faults", ">time lost", ">share", ">table writes"] if sides[0].faulty else []
    table(["transport", ">fault-free", *more], rows)
    warn(dict.fromkeys(f"{label}: {text}" for label, result in everything for text in result.warnings))
    for label, result in everything:
        print_validity(result.invalid_reason)
        if not result.passed:
            say(bad(f"{label} failed: {result.failure}"))
    save_versus(folder, contenders)
    return 0 if all(result.passed for _, result in everything) else 1
