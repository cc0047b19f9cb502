"""Several runs, overlaid."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mrclab.errors import InputError
from mrclab.inputs.units import format_rate, format_size, format_time
from mrclab.report import lead, modelled, traffic
from mrclab.report.contenders import FAULTY, HEALTHY
from mrclab.report.content import Axis, Chart, Lane, Lanes, Page, Plot, Section, Series, Span, Table
from mrclab.report.record import Record, saved_experiment
from mrclab.report.run import alerts, describe_fabric
from mrclab.report.tables import own_flows
from mrclab.report.words import maybe
from mrclab.results.result import Result
from mrclab.results.twins import time_lost_s

EVERY_PLOT = ("goodput", "close-up", "faults", "completion", "steps", "queues", "resent")
DWARFED = 0.1  # of the longest run's time: a shorter run is a sliver on its axis
NO_CAUSE = ("description", "expect", "sweep", "timeout", "format", "capture")  # keys that change no figure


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


def _close_up(goodput: Sequence[Series], ends_s: Mapping[str, float]) -> Iterator[Plot]:
    """The long runs are left out, since their means are over too long a time for this scale."""
    short = {label: end_s for label, end_s in ends_s.items() if end_s < DWARFED * max(ends_s.values())}
    if short:
        series = [
            each if label in short else Series(label, [], [])
            for label, each in zip(ends_s, goodput, strict=True)
        ]
        time, caption = Axis("time", "s", (0.0, max(short.values()))), "The long runs are left out."
        yield Plot("close-up", "Goodput of the short runs", caption, time, traffic.GOODPUT, series, "steps")


def _charts(runs: Mapping[str, Record]) -> Iterator[Chart]:
    ends_s = {label: run.end_s or run.result.base_rtt_s for label, run in runs.items()}
    time = Axis("time", "s", (0.0, max(ends_s.values())))
    goodput, queues, resent, done, steps = [], [], [], [], []
    for label, run in runs.items():
        # Every run has a series in every plot, even an empty one, so that it keeps its colour.
        nothing = [Series(label, [], [])]
        goodput += _together(label, traffic.goodput_by_plane(run), "sum") or nothing
        queues += _together(label, traffic.deepest_queues(run), "max") or nothing
        resent.append(traffic.running_total(run, "retransmits", label))
        done += [traffic.completions(label, flows)] if (flows := own_flows(run.result)) else nothing
        steps += [traffic.step_times(label, job) for job in run.result.stepped[:1]] or nothing
    faulty = {label: run.shades for label, run in runs.items() if run.shades}
    shades = next(iter(faulty.values()), [])
    whose = f" Shading marks the faults in {' and '.join(map(repr, faulty))}." * bool(faulty)
    if any(each != shades for each in faulty.values()):
        shades, whose = [], " The runs' faults differ, so they have a chart of their own."
    caption = f"Of all flows together.{whose}"
    yield Plot("goodput", "Goodput", caption, time, traffic.GOODPUT, goodput, "steps", shades)
    yield from _close_up(goodput, ends_s)
    if faulty and not shades:
        lanes = [
            Lane(label, [Span(s.start, s.end, "fault") for s in run.shades]) for label, run in runs.items()
        ]
        yield Lanes("faults", "Faults", "When each run had one.", time, lanes)
    # The table says all there is to say of one flow, and one frame on its way out is no queue.
    if any(len(own_flows(run.result)) > 1 for run in runs.values()):
        yield Plot("completion", "Completion times", "", traffic.FLOW_TIME, traffic.DONE, done, "steps")
    yield Plot(
        "steps", "Step times", "Of each run's first job.", traffic.STEP, traffic.STEP_TIME, steps, "points"
    )
    if any(
        max(each.y, default=0) >= 2 * run.fabric.frame_bytes
        for each, run in zip(queues, runs.values(), strict=True)
    ):
        caption = "The deepest switch queue at each sample."
        yield Plot("queues", "Queues", caption, time, traffic.QUEUE, queues, "lines", shades)
    yield Plot("resent", "Resent packets", "Running totals.", time, Axis("packets"), resent, "steps", shades)


def overlays(
    runs: Mapping[str, Record], wanted: Collection[str] = EVERY_PLOT, suffix: str = ""
) -> list[Chart]:
    return [
        replace(chart, name=chart.name + suffix)
        for chart in _charts(runs)
        if chart.name in wanted and (not isinstance(chart, Plot) or any(any(each.y) for each in chart.series))
    ]


def against_twin(label: str, healthy: Result, faulty: Result) -> str:
    if (lost_s := time_lost_s(healthy, faulty)) is None:
        how = "with" if faulty.failure else "even without"
        return f"{label} did not finish {how} its faults, so no time lost is given."
    with_them, without = format_time(faulty.seconds), format_time(healthy.seconds)
    text = f"{label} took {with_them} with its faults, and {without} with none."
    if abs(faulty.seconds - healthy.seconds - lost_s) > 1e-9 * healthy.seconds:
        text += " It moved a different amount of data, which is counted as time."
    verb = "cost" if lost_s >= 0 else "happened to save"
    return f"{text} They {verb} it {format_time(abs(lost_s))}, or {abs(lost_s) / healthy.seconds:.1%}."


def ranking(results: Mapping[str, Result]) -> str:
    whole = {
        label: each for label, each in results.items() if each.valid and each.seconds and not each.failure
    }
    if len(whole) < 2:
        return "fewer than two runs are valid and complete, so their times are not ranked."
    if len({sum(flow.bytes for flow in each.flows) for each in whole.values()}) > 1:
        rates = {
            label: 8 * sum(flow.bytes for flow in each.flows) / each.seconds for label, each in whole.items()
        }
        listed = "; ".join(
            f"{label} {format_rate(rates[label])}" for label in sorted(rates, key=lambda label: -rates[label])
        )
        return f"the runs moved different amounts of data, so their goodputs are ranked: {listed}."
    best, *rest = sorted(whole, key=lambda label: whole[label].seconds)
    least_s = whole[best].seconds
    told = [f"{best} took the least time, {format_time(least_s)}"] + [
        f"{label} took {format_time(whole[label].seconds)}, {whole[label].seconds / least_s:.2f} times as long".replace(
            "1.00 times as", "about as"
        )
        for label in rest
    ]
    return "; ".join(told) + "."


def _setting(folder: Path) -> dict[str, Any]:
    return {key: value for key, value in saved_experiment(folder).items() if value and key not in NO_CAUSE}


def _twin(run: Record, others: Collection[Record]) -> Result | None:
    """The same experiment with no faults: among those compared, or where `mrclab versus` put it."""
    wanted = _setting(run.folder)
    if wanted.pop("faults", None) is None:
        return None
    if twin := next((other for other in others if _setting(other.folder) == wanted), None):
        return twin.result
    beside = run.folder.resolve().with_name(run.folder.resolve().name.replace(FAULTY, HEALTHY))
    return Result.load(beside) if (beside / "result.json").exists() and _setting(beside) == wanted else None


def _lead(runs: Mapping[str, Record]) -> Iterator[str]:
    twins = {label: twin for label, run in runs.items() if (twin := _twin(run, runs.values()))}
    yield from (against_twin(label, twin, runs[label].result) for label, twin in twins.items())
    if len(twins) == len(runs):
        yield "Of their fault-free twins, " + ranking(
            {f"that of {label}": twin for label, twin in twins.items()}
        )
    elif len(rest := {label: run for label, run in runs.items() if label not in twins}) > 1:
        settings = [_setting(run.folder) for run in rest.values()]
        keys = dict.fromkeys(key for each in settings for key in each)
        differing = [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]
        text = f"Among {'the others' if twins else 'these'}, {ranking({label: run.result for label, run in rest.items()})}"
        if differing and all(settings):
            text += f" Their experiments differ in: {', '.join(differing)}."
        if any(run.shades for run in rest.values()):
            text += " What the faults cost is not known without the same runs with none, which mrclab versus makes."
        yield text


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
    return Page(
        f"{len(runs)} runs compared",
        ", ".join(runs),
        [f"{label}: {alert}" for label, run in runs.items() for alert in alerts(run)],
        list(_lead(runs)),
        [Section("Runs", [table]), Section("Overlaid", overlays(runs))],
        stamp=lead.stamp(*(run.result for run in runs.values())),
    )
