"""The MRC paper's Figs. 16 to 18, and its appendix on PFC alone. Times are in the paper's seconds."""

from mrclab.claims.figures import Figure, Formula, Reading, read
from mrclab.claims.judging import Claim, Measure
from mrclab.claims.paper import DEPLOYED, TESTBED_BPS, paper
from mrclab.claims.timelines import Traced, goodput

# Places in a sweep's sizes. On the ring, the first three are 4, 16 and 64 MiB on 64 hosts, at both scales.
SMALLEST, RING_64_MIB, LARGEST = 0, 2, -1
ALLTOALL_SIZES = {"1 MiB": 0, "4 MiB": 1, "16 MiB": 2}
ALONE, BESIDE = (4, 10), (45, 80)

FIG_16, FIG_17 = paper("section 5.2.7 and Fig. 16"), paper("section 5.2.7 and Fig. 17")
FIG_18 = paper("section 5.2.8 and Fig. 18")
LARGE_NOTE = (
    "The paper says this of large messages, and its axis runs to 16 GB. Our largest is 256 MiB's worth a step at the "
    "quick scale, and 64 MiB at the full one."
)
DCQCN_NOTE = (
    "Each stream lasts milliseconds where the paper's lasts a minute, so DCQCN has far less time to settle."
)


def mrc(pattern: str, size: int, loss: str = "none") -> Reading:
    return read(pattern, size, loss)(f"jobs.{pattern}.busbw_bps")


def roce(pattern: str, qps: str, size: int, loss: str = "none") -> Reading:
    return read(f"{pattern}-roce", qps, size, loss)(f"jobs.{pattern}.busbw_bps")


def best_roce(pattern: str, size: int, loss: str = "none") -> Figure:
    return Formula(max, tuple(roce(pattern, qps, size, loss) for qps in ("1", "16")))


def ring_kept(loss: str, size: int = LARGEST) -> Figure:
    return mrc("allreduce", size, loss) / mrc("allreduce", size)


def bystander_bps(experiment: str, label: str) -> Traced:
    return goodput(experiment, *BESIDE, "bystander", label)


def bystander_kept(experiment: str, label: str) -> Figure:
    return bystander_bps(experiment, label) / goodput(experiment, *ALONE, "bystander", label)


def incast_flow_bps(slowest: bool) -> Traced:
    pick = min if slowest else max
    return Traced(
        "bystander",
        (DEPLOYED,),
        f"goodput of the {'slowest' if slowest else 'fastest'} incast flow",
        lambda run: pick(run.goodput_bps(*BESIDE, [flow]) for flow in run.flows("incast")),
    )


CLAIMS = (
    Claim(
        "small-messages",
        "In a ring all-reduce of small messages, MRC and RoCE differ little.",
        FIG_16,
        (
            Measure(
                "MRC's rate at 4 MiB, against RoCE's best",
                mrc("allreduce", SMALLEST) / best_roce("allreduce", SMALLEST),
                "ratio",
                0.9,
                1.1,
            ),
        ),
    ),
    Claim(
        "one-qp",
        "In a ring all-reduce, one MRC QP beats 16 RoCE QPs.",
        FIG_16,
        (
            Measure(
                "MRC's rate at 64 MiB, against RoCE's",
                mrc("allreduce", RING_64_MIB) / roce("allreduce", "16", RING_64_MIB),
                "ratio",
                low=1,
                strict=True,
            ),
            Measure("MRC", mrc("allreduce", RING_64_MIB), "bps"),
            Measure("RoCE, 16 QPs", roce("allreduce", "16", RING_64_MIB), "bps"),
        ),
    ),
    Claim(
        "roce-collisions",
        "In a ring all-reduce, one RoCE QP gets about half the line rate.",
        FIG_16,
        (
            Measure(
                "Share of the line rate at 64 MiB",
                roce("allreduce", "1", RING_64_MIB).per(TESTBED_BPS),
                "share",
                0.4,
                0.6,
            ),
        ),
        "The ring runs at the pace of its worst collision, which one seed draws. The paper does not give its placement. "
        "Here every hop crosses a spine, which is the hardest for ECMP.",
    ),
    Claim(
        "light-loss",
        "In a ring all-reduce of large messages, MRC barely feels 0.1% loss.",
        FIG_16,
        (
            Measure("Rate kept at the largest size", ring_kept("loss-0_1"), "share", low=0.95),
            Measure("Rate kept at 64 MiB", ring_kept("loss-0_1", RING_64_MIB), "share"),
        ),
        LARGE_NOTE,
    ),
    Claim(
        "heavy-loss",
        "In a ring all-reduce with 1% loss on every plane, MRC keeps only about a third of its rate.",
        FIG_16,
        (
            Measure("Rate kept at the largest size", ring_kept("loss-1"), "share", 0.23, 0.43),
            Measure("Rate kept at 64 MiB", ring_kept("loss-1", RING_64_MIB), "share"),
        ),
        "The paper names no size for this, and measured one NIC's implementation. The model has no hardware limits.",
    ),
    Claim(
        "roce-loss",
        "In a ring all-reduce with 1% loss, RoCE is all but unusable.",
        FIG_16,
        (
            Measure(
                "Its best rate at 64 MiB, as a share of the line",
                best_roce("allreduce", RING_64_MIB, "loss-1").per(TESTBED_BPS),
                "share",
                high=0.25,
                strict=True,
            ),
        ),
        "The paper gives no figure. We take unusable to mean under a quarter, as we take Meta's useful to mean over it.",
    ),
    Claim(
        "alltoall",
        "In an all-to-all, MRC beats RoCE at every size.",
        FIG_17,
        tuple(
            Measure(
                f"MRC's rate at {name}, against RoCE's best",
                mrc("alltoall", size) / best_roce("alltoall", size),
                "ratio",
                low=1,
                strict=True,
            )
            for name, size in ALLTOALL_SIZES.items()
            if size != SMALLEST
        ),
        "Only the paper's two smallest sizes are reached. The point at 1 MiB is left of its axis, and decides nothing.",
    ),
    Claim(
        "alltoall-qps",
        "In an all-to-all, 16 QPs a pair do not help RoCE.",
        FIG_17,
        (
            Measure(
                "Rate at 16 MiB, against one QP",
                roce("alltoall", "16", LARGEST) / roce("alltoall", "1", LARGEST),
                "ratio",
                high=1.05,
            ),
        ),
        "The paper puts this down to the many QPs that are active anyway: 63 a host, where the quick scale has 7.",
    ),
    Claim(
        "alltoall-loss",
        "In an all-to-all of small messages with loss, MRC beats RoCE.",
        FIG_17,
        tuple(
            Measure(
                f"MRC's rate at 4 MiB and {percent} loss, against RoCE's best",
                mrc("alltoall", ALLTOALL_SIZES["4 MiB"], loss)
                / best_roce("alltoall", ALLTOALL_SIZES["4 MiB"], loss),
                "ratio",
                low=1,
                strict=True,
            )
            for percent, loss in (("0.1%", "loss-0_1"), ("1%", "loss-1"))
        ),
    ),
    Claim(
        "bystander",
        "Under MRC, an incast leaves a bystander's flow untouched.",
        FIG_18,
        (
            Measure(
                "Its rate, against running alone", bystander_kept("bystander", DEPLOYED), "share", low=0.95
            ),
        ),
    ),
    Claim(
        "incast-shares",
        "Under MRC, the flows of an incast share their bottleneck almost perfectly.",
        FIG_18,
        (
            Measure(
                "Slowest flow, against the fastest",
                incast_flow_bps(slowest=True) / incast_flow_bps(slowest=False),
                "share",
                low=0.9,
            ),
        ),
    ),
    Claim(
        "roce-bystander",
        "Under RoCE with PFC and DCQCN, an incast costs a bystander about a quarter of its rate.",
        FIG_18,
        (
            Measure(
                "Its rate on one QP, against running alone",
                bystander_kept("bystander-roce", "1"),
                "share",
                0.65,
                0.85,
            ),
            Measure(
                "The same, against the line", bystander_bps("bystander-roce", "1").per(TESTBED_BPS), "share"
            ),
            Measure("On 8 QPs, against running alone", bystander_kept("bystander-roce-8", "8"), "share"),
        ),
        f"{DCQCN_NOTE} A bystander that shares an uplink with incast flows loses rate even with no pause. "
        "A small window, if it wins, holds the bystander back when it is alone too.",
    ),
    Claim(
        "pfc-bystander",
        "Under RoCE with PFC alone, an incast pulls a bystander down to about its own flows' rate.",
        paper("section 5.2.8, the appendix and Fig. 21"),
        (
            Measure("Its rate", bystander_bps("bystander-pfc", "false"), "bps", 30e9, 100e9),
            Measure(
                "An incast flow's mean rate",
                goodput("bystander-pfc", *BESIDE, "incast", "false").per(7),
                "bps",
            ),
        ),
        "The range is the appendix's.",
    ),
)
