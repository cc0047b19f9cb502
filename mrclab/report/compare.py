"""Several runs, overlaid."""

from collections.abc import Sequence
from pathlib import Path

from mrclab.errors import InputError
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import modelled, traffic
from mrclab.report.content import Axis, Page, Plot, Section, Series, Table
from mrclab.report.record import Record
from mrclab.report.run import alerts, describe_fabric
from mrclab.report.words import maybe


def labels(folders: Sequence[Path]) -> list[str]:
    """As little of each path's end as tells them apart."""
    parts = [folder.resolve().parts for folder in folders]
    if len(set(parts)) < len(parts):
        raise InputError("the same run is given twice. Give each folder once.")
    depth = next(n for n in range(1, max(map(len, parts)) + 1) if len({p[-n:] for p in parts}) == len(parts))
    return ["/".join(each[-depth:]) for each in parts]


def _together(label: str, parts: Sequence[Series], how: str) -> list[Series]:
    columns = zip(*(series.y for series in parts), strict=True)
    return [Series(label, parts[0].x, [sum(c) if how == "sum" else max(c) for c in columns])] if parts else []


def _plots(runs: dict[str, Record]) -> list[Plot]:
    time = Axis("time", "s", (0.0, max(run.end_s or run.result.base_rtt_s for run in runs.values())))
    goodput, queues, resent, done, steps = [], [], [], [], []
    for label, run in runs.items():
        # Every run has a series in every plot, even an empty one, so that it keeps its colour.
        nothing = [Series(label, [], [])]
        goodput += _together(label, traffic.goodput_by_plane(run), "sum") or nothing
        queues += _together(label, traffic.deepest_queues(run), "max") or nothing
        resent.append(traffic.running_total(run, "retransmits", label))
        done += [traffic.completions(label, flows)] if (flows := traffic.own_flows(run)) else nothing
        steps += [traffic.step_times(label, job) for job in run.result.stepped[:1]] or nothing
    first, *others = runs.values()
    shades = first.shades or next((run.shades for run in others if run.shades), [])
    whose = next((f" Shading marks the faults of {name}." for name, run in runs.items() if run.shades), "")
    return [
        Plot(
            "goodput",
            "Goodput",
            f"Of all flows together.{whose}",
            time,
            traffic.GOODPUT,
            goodput,
            "steps",
            shades,
        ),
        Plot("completion", "Completion times", "", traffic.FLOW_TIME, traffic.DONE, done, "steps"),
        Plot(
            "steps",
            "Step times",
            "Of each run's first job.",
            traffic.STEP,
            traffic.STEP_TIME,
            steps,
            "points",
        ),
        Plot(
            "queues",
            "Queues",
            "The deepest switch queue at each sample.",
            time,
            traffic.QUEUE,
            queues,
            "lines",
            shades,
        ),
        Plot("resent", "Resent packets", "Running totals.", time, Axis("packets"), resent, "steps", shades),
    ]


def _lead(runs: dict[str, Record]) -> list[str]:
    whole = {
        label: run.result
        for label, run in runs.items()
        if run.result.valid and run.result.seconds and all(flow.is_sound for flow in run.result.flows)
    }
    ranked = sorted(whole, key=lambda label: whole[label].seconds)
    if len(ranked) < 2:
        return ["Fewer than two of these runs are valid and complete, so their times are not ranked."]
    best, *rest = ranked
    least_s = whole[best].seconds
    told = [f"{best} took the least time, {format_time(least_s)}."] + [
        f"{label} took {format_time(whole[label].seconds)}, {whole[label].seconds / least_s:.2f} times as long."
        for label in rest
    ]
    if len({sum(flow.bytes for flow in result.flows) for result in whole.values()}) > 1:
        told.append("They moved different amounts of data, so compare goodput rather than time.")
    return [" ".join(told)]


def compare_page(folders: Sequence[Path]) -> Page:
    if not 2 <= len(folders) <= traffic.MAX_SERIES:
        raise InputError(
            f"give from 2 to {traffic.MAX_SERIES} runs to compare. For more, use `mrclab sweep`."
        )
    if models := [folder for folder in folders if modelled.is_model(folder)]:
        if len(models) < len(folders):
            raise InputError(
                f"{models[0]} is from the flow engine, which has no goodput or queues to lay over those of packets. "
                "Compare the engines with: mrclab sweep EXPERIMENT --over engine=sim,flow"
            )
        return modelled.comparison_page(labels(folders), folders)
    runs = dict(zip(labels(folders), map(Record, folders), strict=True))
    rows = []
    for label, run in runs.items():
        flows = run.result.flows
        rows.append(
            [
                label,
                describe_fabric(run),
                format_size(sum(flow.bytes for flow in flows)),
                format_time(run.result.seconds),
                maybe(min((flow.goodput_bps for flow in flows), default=None), format_rate),
                *(
                    f"{sum(getattr(f, key) for f in flows):,}"
                    for key in ("retransmits", "trims", "evictions")
                ),
            ]
        )
    table = Table(["Run", "What", ">Data", ">Time", ">Slowest flow", ">Resent", ">Trims", ">Evicted"], rows)
    # The table says all there is to say of one flow, and one frame on its way out is no queue.
    frame_bytes = max(run.fabric.frame_bytes for run in runs.values())
    dull = {
        "completion": all(len(traffic.own_flows(run)) < 2 for run in runs.values()),
        "queues": all(
            max(s.y) < 2 * frame_bytes for run in runs.values() for s in traffic.deepest_queues(run)
        ),
    }
    plots = [p for p in _plots(runs) if any(any(series.y) for series in p.series) and not dull.get(p.name)]
    return Page(
        f"{len(runs)} runs compared",
        ", ".join(runs),
        [f"{label}: {alert}" for label, run in runs.items() for alert in alerts(run)],
        _lead(runs),
        [Section("Runs", [table]), Section("Overlaid", plots)],
    )
