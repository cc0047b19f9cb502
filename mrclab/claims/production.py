"""What the MRC paper reports of jobs on 50,000 and 75,000 GPUs. Only the flow engine reaches that size."""

from collections.abc import Callable

from mrclab.claims.figures import Reading, read
from mrclab.claims.judging import Claim, Measure
from mrclab.claims.paper import paper

JOB = "jobs.training"
NOTE = (
    "These are the flow engine's figures, not packets'. The paper does not describe its jobs, so the model and its "
    "layout are ours."
)


def rides_out(run: Callable[[str], Reading], fault: str, outages: int) -> tuple[Measure, ...]:
    return (
        Measure("Crashes", run(f"{JOB}.crashes"), "count", low=0, high=0),
        Measure(
            "Median step, against no fault",
            run(f"{JOB}.step_p50_s") / run(f"{JOB}.step_undisturbed_s"),
            "ratio",
            high=1.05,
        ),
        Measure("Outages", run(f"faults.{fault}.outages"), "count", low=outages),
        Measure("The model's error on small cases", run("model.error"), "share"),
    )


def time_lost(run: Callable[[str], Reading]) -> Measure:
    return Measure(
        "GPU-hours lost", run(f"{JOB}.gpu_hours_lost") / run(f"{JOB}.gpu_hours"), "share", high=0.05
    )


flaps, hang, optic = read("production", "flaps"), read("production", "hang"), read("optic")
slowest = optic(f"{JOB}.step_max_s")

CLAIMS = (
    Claim(
        "constant-flaps",
        "Several uplink flaps a minute have almost no effect on a very large job.",
        paper("sections 3 and 5.1, Fig. 5"),
        (time_lost(flaps), *rides_out(flaps, "flaps", 10)),
        NOTE,
        "modelled",
    ),
    Claim(
        "t1-reboot",
        "A spine that stops forwarding and is then rebooted leaves a 75,000-GPU job largely unaffected.",
        paper("section 5.1, Fig. 8"),
        (time_lost(hang), *rides_out(hang, "hang", 1)),
        f"{NOTE} The figure's brief dip, while QPs find the dead paths, is far shorter here.",
        "modelled",
    ),
    Claim(
        "optic-survived",
        "A job survives an optic that takes four NICs' links at once, and returns to full speed.",
        paper("section 5.1, Fig. 6"),
        rides_out(optic, "first", 1),
        NOTE,
        "modelled",
    ),
    Claim(
        "optic-dip",
        "While that optic flaps, the job loses about a quarter of its throughput.",
        paper("section 5.1, Fig. 6"),
        (
            Measure(
                "Speed lost in the slowest step",
                (slowest - optic(f"{JOB}.step_undisturbed_s")) / slowest,
                "share",
                low=0.15,
                high=0.35,
            ),
        ),
        f"{NOTE} The paper puts such dips down to the seconds that its NIC takes to remap, which cost our deployed "
        "NIC almost nothing.",
        "modelled",
    ),
)
