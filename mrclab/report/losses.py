"""What a job lost on the flow engine, in words that the terminal and the page share."""

from mrclab.fabric.topology import Topology
from mrclab.inputs.units import format_rate, format_time
from mrclab.report.words import count
from mrclab.results.result import JobResult

HOW = {
    "slowed": "steps took longer",
    "redone": "work undone by crashes",
    "restarting": "restarts",
    "saving": "writing them",
}


def format_hours(gpu_hours: float) -> str:
    return f"{gpu_hours:,.0f}" if abs(gpu_hours) >= 100 else f"{gpu_hours:.3g}"


def format_share(share: float) -> str:
    return f"{100 * share:.3g}%" if abs(share) >= 1e-6 or not share else "under 0.0001%"


def describe_topology(topology: Topology, times: str) -> str:
    return (
        f"{count(topology.host_count, 'host')}, {count(topology.switch_count, 'switch')}, "
        f"{topology.planes} {times} {format_rate(topology.link_rate)} per host"
    )


def lost_share(job: JobResult) -> str:
    return format_share((job.gpu_hours_lost or 0.0) / job.gpu_hours) if job.gpu_hours else "-"


def describe_job(job: JobResult) -> str:
    text = f"{count(len(job.step_seconds), 'step')} on {count(len(job.hosts), 'GPU')} in {format_time(job.seconds)}"
    if job.step_undisturbed_s is not None and job.step_p50_s is not None and job.step_max_s is not None:
        usual, median, most = map(format_time, (job.step_undisturbed_s, job.step_p50_s, job.step_max_s))
        text += f". An undisturbed step takes {usual}; the median took {median}, and the slowest {most}"
    if job.crashes:
        text += f". It crashed {count(job.crashes, 'time')}, and kept {count(job.steps_kept or 0, 'step')}"
    lost, spent = format_hours(job.gpu_hours_lost or 0.0), format_hours(job.gpu_hours or 0.0)
    text += f". It lost {lost} of {spent} GPU-hours" + (f" ({lost_share(job)})" if job.losses else "")
    return f"{text}; then it ended: {job.error}." if job.error else f"{text}."


def loss_rows(job: JobResult) -> list[list[str]]:
    """A cause, how it cost time, that time, and the GPU-hours."""
    return [
        [each.cause, HOW.get(each.how, each.how), format_time(each.seconds), format_hours(each.gpu_hours)]
        for each in job.losses
    ]
