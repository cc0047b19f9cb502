"""The MRC paper's Figs. 9 to 15, from Cluster B. Times are in the paper's seconds."""

from mrclab.claims.figures import Figure, Formula, read
from mrclab.claims.judging import Claim, Measure
from mrclab.claims.paper import DEPLOYED, IDEAL, SENDRECV_BPS, paper
from mrclab.claims.timelines import Traced, goodput

PORTS = 8
SETTLED_NOTE = (
    "Time is squeezed here and round trips are not, so a dip that the paper's samples could not show looks long. "
    "The verdict is on the settled rate."
)
Stretch = tuple[float, float]


def kept(experiment: str, during: Stretch, before: Stretch, nic: str = DEPLOYED) -> Figure:
    return goodput(experiment, *during, label=nic) / goodput(experiment, *before, label=nic)


def unharmed(what: str, experiment: str, during: Stretch, before: Stretch) -> Measure:
    return Measure(what, kept(experiment, during, before), "share", low=0.95)


def faults_felt(experiment: str, least: int) -> Measure:
    hit = Traced(
        experiment,
        (DEPLOYED,),
        "faults that took packets",
        lambda run: sum(bool(fault.packets_hit) for fault in run.record.result.faults),
    )
    return Measure("Failures that took packets", hit, "count", low=least)


def worst_stage(nic: str) -> Figure:
    """Over the second half of each stretch with 1 to 4 ports down."""
    stages = (
        kept("ports-fail", (20 * down + 10, 20 * down + 20), (8, 20), nic).per(1 - down / PORTS)
        for down in range(1, 5)
    )
    return Formula(min, tuple(stages))


def interruption(nic: str) -> Traced:
    return Traced("ports-flap", (nic,), "unsettled after 5", lambda run: run.unsettled_s(5, 17))


def active(spine: str, start: float, end: float) -> Traced:
    return Traced(
        "lossy-path",
        (DEPLOYED,),
        f"active by {spine} over {start}-{end}",
        lambda run: run.active_share(start, end, "out", spine),
    )


def first_flow_by(spine: str) -> Traced:
    return Traced(
        "rebalance", (DEPLOYED,), f"use of {spine}", lambda run: run.link_use(80, 100, "p1l1", spine)
    )


REMAP_DELAY = Traced("ports-flap", (DEPLOYED,), "remap_delay", lambda run: run.remap_delay_s)
BOTH_PATHS = Formula(lambda a, b: a + b, (first_flow_by("p1s1"), first_flow_by("p1s2")))

CLAIMS = (
    Claim(
        "ports-fail",
        "As a host's links fail one by one, its rate falls only by their share, and returns with them.",
        paper("section 5.2.2 and Fig. 9a"),
        (
            Measure("Worst stage, against the share of links left", worst_stage(DEPLOYED), "share", low=0.95),
            unharmed("Rate regained", "ports-fail", (180, 200), (8, 20)),
            Measure("Ideal NIC: worst stage", worst_stage(IDEAL), "share"),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "ports-flap",
        "With four of eight links down, a host settles at about half its rate, and then recovers.",
        paper("section 5.2.2 and Fig. 9b"),
        (
            Measure("Rate kept", kept("ports-flap", (11, 17), (2, 5)), "share", 0.4, 0.6),
            unharmed("Rate regained", "ports-flap", (21, 25), (2, 5)),
            Measure("Ideal NIC: rate kept", kept("ports-flap", (11, 17), (2, 5), IDEAL), "share"),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "remap-glitch",
        "When a host's link fails, traffic is interrupted until the NIC has remapped its EVs.",
        paper("sections 3 and 5.2.2"),
        (
            Measure(
                "Interruption, less the remap delay", interruption(DEPLOYED) - REMAP_DELAY, "s", 0, 200e-6
            ),
            Measure("Interruption", interruption(DEPLOYED), "s"),
            Measure("Ideal NIC: interruption", interruption(IDEAL), "s"),
        ),
        "We set the remap delay, to one of the paper's seconds. So this cannot confirm the paper's interruption of "
        "under a second. It lasts until the rate stays over 90% of where it settles.",
        "follows from a setting",
    ),
    Claim(
        "uplinks-fail",
        "Losing twenty uplinks in turn barely lowers a transfer's rate.",
        paper("section 5.2.2 and Fig. 9c"),
        (
            unharmed("Rate kept with all twenty down", "uplinks-fail", (40, 50), (5, 15)),
            faults_felt("uplinks-fail", 11),
            Measure("Rate kept while they fail", kept("uplinks-fail", (15, 35), (5, 15)), "share"),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "uplinks-flap",
        "Eight uplinks that flap together barely lower a transfer's rate.",
        paper("section 5.2.2 and Fig. 9d"),
        (
            unharmed("Rate kept", "uplinks-flap", (45, 60), (10, 30)),
            unharmed("Rate regained", "uplinks-flap", (75, 90), (10, 30)),
            faults_felt("uplinks-flap", 8),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "leaf-fails",
        "A failed leaf costs a transfer about 100 Gb/s.",
        paper("section 5.2.3 and Fig. 10"),
        (
            Measure(
                "Rate lost, each way",
                (goodput("leaf-fails", 20, 50) - goodput("leaf-fails", 95, 140)).per(2),
                "bps",
                80e9,
                120e9,
            ),
        ),
        "The figure's axis is for both directions. We read the 100 Gb/s as each way, since the paper also calls the "
        "loss proportional to the capacity.",
    ),
    Claim(
        "spine-fails",
        "A failed spine costs a transfer nothing once it has settled.",
        paper("section 5.2.3 and Fig. 11"),
        (
            unharmed("Rate kept", "spine-fails", (150, 200), (40, 100)),
            unharmed("Rate regained", "spine-fails", (250, 300), (40, 100)),
            faults_felt("spine-fails", 1),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "lossy-path",
        "A path that drops 20% of packets is replaced, and the rate is kept.",
        paper("section 5.2.4 and Figs. 12 and 13"),
        (
            unharmed("Rate kept", "lossy-path", (90, 180), (20, 51)),
            Measure("Time that EV-A is active before", active("p1s1", 20, 51), "share", low=0.95),
            Measure("Time that EV-A is active afterwards", active("p1s1", 90, 180), "share", high=0.05),
            Measure("Time that EV-B is active afterwards", active("p1s2", 90, 180), "share", low=0.95),
        ),
        SETTLED_NOTE,
    ),
    Claim(
        "rebalance",
        "When a second flow is forced on to its path, a flow moves to the other, and both stay near their peak.",
        paper("section 5.2.5 and Fig. 14"),
        (
            Measure("First flow's share on EV-B", first_flow_by("p1s2") / BOTH_PATHS, "share", low=0.9),
            *(
                Measure(
                    f"The {flow} flow's rate, against one alone",
                    goodput("rebalance", 80, 100, flow) / goodput("rebalance", 20, 65, "first"),
                    "share",
                    low=0.9,
                )
                for flow in ("first", "second")
            ),
        ),
        "The paper's first flow starts wholly on EV-A. Ours sprays over both paths until it meets marks.",
    ),
    Claim(
        "sendrecv",
        "NCCL's send and receive reaches 92 GB/s a NIC with large messages.",
        paper("section 5.2.6 and Fig. 15"),
        (
            Measure(
                "Rate at the largest size",
                read("sendrecv", DEPLOYED, -1)("jobs.sendrecv.busbw_bps"),
                "bps",
                low=0.95 * SENDRECV_BPS,
            ),
        ),
        "The paper ran 42,000 GPUs. Our few hosts can show that headers, acknowledgements and spraying leave room for "
        "this rate. They cannot show that it survives that scale: the slowest of 42,000 NICs, broken links, leaves of "
        "256 hosts, and NCCL itself are all absent.",
    ),
)
