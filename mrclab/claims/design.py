"""What the MRC paper says of its design, and of its training jobs."""

from mrclab.claims.figures import Figure, Sized, read
from mrclab.claims.judging import Claim, Measure
from mrclab.claims.paper import paper

SLOWEST, FASTEST = "flows.goodput_bps.min", "flows.goodput_bps.max"
PACKETS, EVICTIONS = "flows.packets.sum", "flows.evictions.sum"
STEP, WORST_STEP = "jobs.training.step_p50_s", "jobs.training.step_max_s"
STEP_BUSBW = "jobs.training.busbw_bps"

spray, fast_core, unsprayed = read("spray", "400Gbps"), read("spray", "1600Gbps"), read("spray-roce", "1")
healthy, port_down = read("training", "none"), read("training", "port")


def against_healthy(fault: str, metric: str) -> Figure:
    return read("training", fault)(metric) / healthy(metric)


def stall(experiment: str, *labels: str) -> Figure:
    """The last label is the fault's."""
    return read(experiment, *labels)(WORST_STEP) - read(experiment, *labels[:-1], "none")(WORST_STEP)


def rides_out(fault: str) -> tuple[Measure, ...]:
    return (
        Measure("Median step, against no fault", against_healthy(fault, STEP), "ratio", high=1.05),
        Measure("Added to the worst step", stall("training", fault), "s", high=100e-6),
        Measure(
            "Packets that the fault took",
            read("training", fault)(f"faults.{fault}.packets_hit"),
            "count",
            low=1,
        ),
        Measure("The whole job, against no fault", against_healthy(fault, "seconds"), "ratio"),
    )


def trimming_time(size: str) -> Figure:
    return read("trimming", size, "true")("seconds") / read("trimming", size, "false")("seconds")


STEPS_NOTE = (
    "A step here takes 100 to 250 us where a real one takes seconds, so a stall is judged by its length, "
    "against the paper's tens of microseconds (section 2.1), and not as a share of the step."
)

CLAIMS = (
    Claim(
        "core-congestion",
        "Spraying removes congestion from the core.",
        paper("section 2.1"),
        (
            Measure(
                "Slowest flow, against a core four times as fast",
                spray(SLOWEST) / fast_core(SLOWEST),
                "share",
                low=0.95,
            ),
            Measure("Packets trimmed", spray("flows.trims.sum") / spray(PACKETS), "share", high=0.001),
            Measure("ECN marks per packet", spray("switch_counters.marked") / spray(PACKETS), "share"),
            Measure("Slowest flow", spray(SLOWEST), "bps"),
            Measure("RoCE: slowest flow", unsprayed(SLOWEST), "bps"),
        ),
    ),
    Claim(
        "even-flows",
        "Spraying gives every flow nearly the same rate.",
        paper("the appendix, beside Fig. 20"),
        (
            Measure("Slowest flow, against the fastest", spray(SLOWEST) / spray(FASTEST), "share", low=0.9),
            Measure("RoCE: the same", unsprayed(SLOWEST) / unsprayed(FASTEST), "share"),
        ),
        "The paper has every MRC flow at 390 Gb/s, and RoCE's at all, a half or a third of the line rate.",
    ),
    Claim(
        "link-flap",
        "A flapping uplink does not move step time.",
        paper("sections 3 and 5.1, and Fig. 5"),
        rides_out("flap"),
        STEPS_NOTE,
    ),
    Claim(
        "spine-reboot",
        "After a dip when a spine fails, its absence does not move step time.",
        paper("sections 3 and 5.1, and Fig. 8"),
        rides_out("reboot"),
        STEPS_NOTE,
    ),
    Claim(
        "roce-stall",
        "When a spine fails, RoCE stalls until routing converges.",
        paper("section 2.2"),
        (
            Measure(
                "Added to the worst step", stall("training-roce", "16", "reboot"), "s", low=0.9e-3, high=2e-3
            ),
        ),
        "Routing is a stand-in that acts after a set 1 ms, in an outage of 3 ms. The paper says only "
        "that convergence takes very many round trips.",
        "follows from a setting",
    ),
    Claim(
        "lost-port",
        "One lost port of eight can cost a training job less than an eighth of its speed.",
        paper("section 3"),
        (
            Measure(
                "Speed lost in the median step",
                (port_down(STEP) - healthy(STEP)) / port_down(STEP),
                "share",
                high=1 / 8,
                strict=True,
            ),
            Measure(
                "Speed lost in its communication alone",
                (healthy(STEP_BUSBW) - port_down(STEP_BUSBW)) / healthy(STEP_BUSBW),
                "share",
            ),
        ),
        "The paper says that the cost can be well under the lost capacity, depending on the job's layout. Here it "
        "depends on the share of a step that is compute, which is a little over half.",
    ),
    Claim(
        "trimming-tells",
        "Trimming tells congestion from failure.",
        paper("section 2.1"),
        (
            Measure("Paths evicted in an incast", read("trimming", "2MiB", "true")(EVICTIONS), "count", 0, 0),
            Measure(
                "The same without trimming", read("trimming", "2MiB", "false")(EVICTIONS), "count", low=1
            ),
            Measure(
                "Paths evicted when a spine fails", read("training", "reboot")(EVICTIONS), "count", low=1
            ),
        ),
    ),
    Claim(
        "trimming-recovery",
        "Trimming shortens recovery from congestion.",
        paper("section 2.1"),
        (
            Measure(
                "Time of a 256 KiB incast, against no trimming", trimming_time("256KiB"), "ratio", high=0.95
            ),
            Measure("Time of a 2 MiB incast, against no trimming", trimming_time("2MiB"), "ratio", high=1),
        ),
    ),
    Claim(
        "two-tiers",
        "Eight planes of 100G on 51.2 Tb/s switches join 131,072 GPUs in two tiers.",
        paper("section 2"),
        (
            Measure("Hosts", Sized(lambda sizing: sizing.multi_plane.max_hosts), "count", low=131_072),
            Measure("Tiers", Sized(lambda sizing: sizing.multi_plane.tiers), "count", 2, 2),
        ),
        "By counting ports: no fabric of that size is simulated.",
        "arithmetic",
    ),
)
