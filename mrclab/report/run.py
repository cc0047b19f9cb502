"""The page of one run."""

from pathlib import Path

from mrclab.report import faults, lead, tables, traffic
from mrclab.report.content import Fragment, Page, Section
from mrclab.report.paths import PathStates, path_blocks
from mrclab.report.record import Record, description
from mrclab.report.replay import replay_html
from mrclab.report.words import count, describe_links
from mrclab.results.events import Placed


def alerts(record: Record) -> list[str]:
    return lead.problems(record.result)


def describe_fabric(record: Record) -> str:
    fabric, result = record.fabric, record.result
    return (
        f"{result.carried_by} on {count(len(fabric.hosts), 'host')} and {count(len(fabric.switches), 'switch')}, "
        + describe_links(fabric, "\N{MULTIPLICATION SIGN}")
    )


def run_page(folder: Path) -> Page:
    record = Record(folder)
    result, states = record.result, PathStates(record)
    replay = replay_html(folder)
    goodput = traffic.goodput(record) if result.flows or record.all(Placed) else []
    sections = [
        Section("Goodput", [*goodput, *tables.entries(result)]),
        Section("Programs", tables.programs(result)),
        Section("Paths", path_blocks(states)),
        Section("Faults", faults.fault_blocks(states)),
        Section("Link health", faults.health_blocks(record)),
        Section("Replay", [Fragment(replay)] if replay else []),
        Section("Congestion", traffic.congestion(record)),
        Section("Pauses", tables.pauses(result)),
        Section("Memory", traffic.memory(record)),
        Section("Times", traffic.times(record)),
        Section("Details", tables.details(result)),
    ]
    return Page(
        result.name,
        f"{describe_fabric(record)}; engine {result.engine}. {description(folder)}",
        alerts(record) + lead.misses(result),
        list(lead.lead(result.model_copy(update={"faults": faults.started(record)}))),
        sections,
        tables.csv_files(result),
        lead.stamp(result),
    )
