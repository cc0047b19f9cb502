"""The claims of the MRC deployment paper.

Where it gives a figure, that is the threshold. "No effect" is taken as within 5%, and "about" a share as within
ten points of it.
"""

from mrclab.claims.figures import Figure, Sized, read
from mrclab.claims.judging import Claim, Measure, Source
from mrclab.claims.loss import kept

SLOWEST, FASTEST = "flows.goodput_bps.min", "flows.goodput_bps.max"
PACKETS, EVICTIONS = "flows.packets.sum", "flows.evictions.sum"
STEP, WORST_STEP = "jobs.training.step_p50_s", "jobs.training.step_max_s"
BUSBW, STEP_BUSBW = "jobs.allreduce.busbw_bps", "jobs.training.busbw_bps"
TESTBED_BPS = 400e9

spray, fast_core, unsprayed = read("spray", "100Gbps"), read("spray", "400Gbps"), read("spray-roce")
healthy, port_down = read("training", "none"), read("training", "port")
ring, ring_1_qp, ring_16_qps = read("allreduce"), read("allreduce-roce", "1"), read("allreduce-roce", "16")


def paper(place: str) -> Source:
    return Source("MRC paper", f"arXiv 2605.04333, {place}")


def against_healthy(experiment: str, fault: str, metric: str) -> Figure:
    return read(experiment, fault)(metric) / read(experiment, "none")(metric)


def stall(experiment: str, fault: str) -> Figure:
    return read(experiment, fault)(WORST_STEP) - read(experiment, "none")(WORST_STEP)


def rides_out(fault: str) -> tuple[Measure, ...]:
    return (
        Measure(
            "Median step, against no fault", against_healthy("training", fault, STEP), "ratio", high=1.05
        ),
        Measure("Added to the worst step", stall("training", fault), "s", high=100e-6),
        Measure(
            "Packets that the fault took",
            read("training", fault)(f"faults.{fault}.packets_hit"),
            "count",
            low=1,
        ),
        Measure("The whole job, against no fault", against_healthy("training", fault, "seconds"), "ratio"),
        Measure(
            "RoCE: the whole job, against no fault",
            against_healthy("training-roce", fault, "seconds"),
            "ratio",
        ),
    )


def trimming_time(size: str) -> Figure:
    return read("trimming", size, "true")("seconds") / read("trimming", size, "false")("seconds")


def bystander(transport: str) -> Figure:
    beside = read("bystander", transport, "bystander")("traffic.bystander.goodput_bps")
    return beside / read("bystander", transport, "alone")("traffic.alone.goodput_bps")


STEPS_NOTE = (
    "A step here takes about 200 us where a real one takes seconds, so a stall is judged by its length, "
    "against the paper's tens of microseconds, and not as a share of the step."
)
LOSS_NOTE = "One long write stands in for the paper's all-reduce of gigabytes on 64 GPUs."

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
        paper("sections 1 and 2.1"),
        (
            Measure("Slowest flow, against the fastest", spray(SLOWEST) / spray(FASTEST), "share", low=0.9),
            Measure("RoCE: the same", unsprayed(SLOWEST) / unsprayed(FASTEST), "share"),
        ),
    ),
    Claim(
        "link-flap",
        "A flapping uplink does not move step time.",
        paper("section 5.1 and Fig. 9"),
        rides_out("flap"),
        STEPS_NOTE,
    ),
    Claim(
        "spine-reboot",
        "A spine's reboot does not move step time.",
        paper("Figs. 8 and 11"),
        rides_out("reboot"),
        STEPS_NOTE,
    ),
    Claim(
        "roce-stall",
        "When a spine fails, RoCE stalls until routing converges.",
        paper("section 2.2"),
        (Measure("Added to the worst step", stall("training-roce", "reboot"), "s", low=0.9e-3, high=2e-3),),
        "Routing is a stand-in that acts after a set 1 ms, in an outage of 3 ms. Real routing takes up to seconds.",
    ),
    Claim(
        "lost-port",
        "One lost port of eight costs a training job less than an eighth of its speed.",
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
        "This depends on the share of a step that is compute, here about two thirds.",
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
        "one-qp",
        "In a ring all-reduce, one MRC QP beats 16 RoCE QPs.",
        paper("Fig. 16"),
        (
            Measure(
                "MRC's rate, against RoCE's", ring(BUSBW) / ring_16_qps(BUSBW), "ratio", low=1, strict=True
            ),
            Measure("MRC", ring(BUSBW), "bps"),
            Measure("RoCE, 16 QPs", ring_16_qps(BUSBW), "bps"),
        ),
        "The paper has 64 GPUs and tensors of up to 16 GB.",
    ),
    Claim(
        "roce-collisions",
        "In a ring all-reduce, one RoCE QP gets about half the line rate.",
        paper("Fig. 16"),
        (Measure("Share of the line rate", ring_1_qp(BUSBW).per(TESTBED_BPS), "share", 0.4, 0.6),),
        "The ring runs at the pace of its worst collision. Here every hop crosses a spine, which is the hardest "
        "placement for ECMP.",
    ),
    Claim(
        "bystander",
        "Under MRC, an incast leaves a bystander's flow untouched.",
        paper("Fig. 18"),
        (Measure("Its rate, against running alone", bystander("mrc"), "share", low=0.95),),
    ),
    Claim(
        "roce-bystander",
        "Under RoCE with DCQCN, an incast costs a bystander about a quarter of its rate.",
        paper("Fig. 18"),
        (Measure("Its rate with no PFC, against running alone", bystander("roce"), "share"),),
        "The paper puts the harm down to PFC pauses, and PFC is not modelled. Here the bystander can suffer only "
        "by sharing a link with the incast, so a like figure is no confirmation.",
        testable=False,
    ),
    Claim(
        "light-loss",
        "MRC barely feels 0.1% loss.",
        paper("Fig. 16"),
        (Measure("Goodput kept", kept("mrc", 0.1), "share", low=0.95),),
        LOSS_NOTE,
    ),
    Claim(
        "heavy-loss",
        "At 1% loss on every plane, MRC keeps only about a third of its rate.",
        paper("Fig. 16"),
        (Measure("Goodput kept", kept("mrc", 1), "share", 0.23, 0.43),),
        f"{LOSS_NOTE} The paper measured one NIC's implementation; the model has no hardware limits.",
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
    ),
)
