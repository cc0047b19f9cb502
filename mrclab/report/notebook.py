"""A result as it shows itself in a notebook."""

from mrclab.report import lead, tables
from mrclab.report.content import Page, Section
from mrclab.report.html import to_fragment
from mrclab.report.traffic import time_charts
from mrclab.results.result import Result


def result_html(result: Result) -> str:
    lost = [block for number, job in enumerate(result.jobs, 1) for block in tables.lost(job, number)]
    sections = [
        Section("Traffic", [*tables.entries(result), *lost, *tables.programs(result)]),
        Section("Times", [*time_charts(result), *tables.flows(tables.own_flows(result))]),
        Section("Faults", tables.faults(result.faults)),
        Section("Pauses", tables.pauses(result)),
        Section("Details", tables.details(result)),
    ]
    alerts = lead.problems(result) + lead.misses(result)
    return to_fragment(
        Page(result.name, f"Over {result.carried_by}.", alerts, list(lead.lead(result)), sections)
    )
