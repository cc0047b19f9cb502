"""The page of `mrclab versus`: each transport beside its fault-free twin."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mrclab.inputs.units import format_time
from mrclab.report import compare, faults, lead, losses, modelled, tables
from mrclab.report.contenders import Contender
from mrclab.report.content import Axis, Bar, Bars, Block, Link, Page, Section, Table
from mrclab.report.record import Record, description
from mrclab.report.run import describe_fabric
from mrclab.report.words import count, maybe
from mrclab.results.result import Result
from mrclab.results.twins import time_lost_s


def _setting(contender: Contender, what: str) -> str:
    return f"{what}. " + (
        f"Settings: {contender.settings}."
        if contender.settings
        else "Its runs' experiment.yaml has its settings."
    )


def _links(contender: Contender) -> list[Block]:
    return [Link(f"The page of the run {run}", f"{run}/report.html") for run in contender.runs]


def _time(result: Result) -> str:
    return "FAILED" if result.failure else format_time(result.seconds)


def _summary(sides: Sequence[tuple[Contender, list[Record]]]) -> list[Block]:
    rows, bars, times = [], [], []
    for (label, *_), records in sides:
        healthy, *rest = results = [record.result for record in records]
        for result, kind in zip(results, ("fault-free", "with faults"), strict=False):
            times.append(Bar(f"{label}, {kind}", None if result.failure else result.seconds, _time(result)))
        row = [label, *map(_time, results)]
        for faulty in rest:
            lost_s = time_lost_s(healthy, faulty)
            share = "-" if lost_s is None else f"{lost_s / healthy.seconds:.1%}"
            row += [maybe(lost_s, format_time), share, maybe(faulty.table_writes_after_boot, "{:,}".format)]
            bars.append(
                Bar(label, lost_s, "FAILED" if lost_s is None else f"{format_time(lost_s)} ({share})")
            )
        rows.append(row)
    headings = ["Transport", ">Fault-free", ">With faults", ">Time lost", ">Share", ">Table writes"]
    has_loss = any(bar.value is not None for bar in bars)
    columns = max(map(len, rows))
    caption = "Against each one's own fault-free run."
    return [
        Table(headings[:columns], [row + ["-"] * (columns - len(row)) for row in rows]),
        *[Bars("time-lost", "Time lost to the faults", caption, Axis("time lost", "s"), bars)] * has_loss,
        Bars(
            "times", "Times", "From the first flow's start to the last one's end.", Axis("time", "s"), times
        ),
    ]


def _side(number: int, contender: Contender, records: list[Record]) -> Section:
    twins = dict(zip(("fault-free", "with faults"), records, strict=False))
    told = lead.describe_faults(faults.started(records[-1]))
    plots = compare.overlays(twins, ("goodput", "steps"), f"-{number}")
    return Section(
        contender.label, [_setting(contender, describe_fabric(records[0])), *told, *plots, *_links(contender)]
    )


def _packet_lead(sides: Sequence[tuple[Contender, list[Record]]]) -> Iterator[str]:
    for contender, (healthy, *rest) in sides:
        yield from (compare.against_twin(contender.label, healthy.result, faulty.result) for faulty in rest)
    if len(sides) > 1:
        yield "With no fault, " + compare.ranking({each.label: records[0].result for each, records in sides})


def _of_packets(
    folder: Path, contenders: Sequence[Contender]
) -> tuple[list[str], list[Section], list[Result]]:
    sides = [(each, [Record(folder / run) for run in each.runs]) for each in contenders]
    sections = [Section("Side by side", _summary(sides))]
    sections += [_side(number, *side) for number, side in enumerate(sides, 1)]
    return list(_packet_lead(sides)), sections, [record.result for _, records in sides for record in records]


def _of_fluids(
    folder: Path, contenders: Sequence[Contender]
) -> tuple[list[str], list[Section], list[Result]]:
    records = {each.runs[0]: modelled.ModelRecord(folder / each.runs[0]) for each in contenders}
    told, bars, sections = [], [], []
    for contender, record in zip(contenders, records.values(), strict=True):
        result, label = record.result, contender.label
        told += [
            f"Over {label}, {job.name} made {losses.describe_job(job)}"
            for job in result.jobs[: lead.MAX_TOLD]
        ]
        told += [f"Over {label}, the traffic took {_time(result)}."] * (not result.jobs)
        for job in result.jobs:
            text = f"{losses.format_hours(job.gpu_hours_lost or 0.0)} ({losses.lost_share(job)})"
            name = label + f", {job.name}" * (len(result.jobs) > 1)
            bars.append(
                Bar(
                    name, job.gpu_hours_lost, text + ", then FAILED" * bool(job.error), missed=bool(job.error)
                )
            )
        causes = [row for job in result.jobs for row in losses.loss_rows(job)][: tables.MAX_ROWS]
        blocks: list[Block] = [
            _setting(contender, record.what),
            str(result.model),
            *tables.faults(result.faults),
        ]
        blocks += [Table(["Cause", "How", ">Time", ">GPU-hours"], causes)] * bool(causes)
        sections.append(Section(label, [*blocks, *_links(contender)]))
    caption = "Against each one's own steps with no fault and no other traffic."
    summary: list[Block] = [Bars("gpu-hours-lost", "GPU-hours lost", caption, tables.GPU_HOURS, bars)] * bool(
        bars
    )
    summary += modelled.steps_overlaid({each.label: records[each.runs[0]] for each in contenders})
    told.insert(0, "These figures are a model's. Each transport's section gives its measured error.")
    return told, [Section("Side by side", summary), *sections], [record.result for record in records.values()]


def versus_page(folder: Path, contenders: Sequence[Contender]) -> Page:
    first = folder / contenders[0].runs[0]
    told, sections, results = (_of_fluids if modelled.is_model(first) else _of_packets)(folder, contenders)
    runs = [run for each in contenders for run in each.runs]
    return Page(
        f"{results[0].name}: {' versus '.join(each.label for each in contenders)}",
        f"{count(len(runs), 'run')} with seed {results[0].seed}; engine {results[0].engine}. {description(first)}",
        [
            f"{run}: {text}"
            for run, result in zip(runs, results, strict=True)
            for text in lead.problems(result)
        ],
        told,
        sections,
        stamp=lead.stamp(*results),
    )
