"""Claims from press accounts, which contradict the paper and each other, and give no figures.

A fabric is "better" if it is 5% faster on one workload and at most 5% slower on the other. A difference "matters" from 10%.
"""

from mrclab.claims.figures import Figure, Formula, read
from mrclab.claims.judging import Claim, Measure, Source

PRESS = Source("press", "second-hand accounts, not a primary source")
WORKLOADS = {"permutation": "Permutation", "alltoall": "All-to-all"}
REFERENCE = "rivals/two-tier"


def speed(fabric: str, workload: str) -> Figure:
    return read("fabrics", REFERENCE, workload)("seconds") / read("fabrics", f"rivals/{fabric}", workload)(
        "seconds"
    )


def speeds(fabric: str, best: float | None = None, worst: float | None = None) -> tuple[Measure, ...]:
    """Against two tiers of 8 x 100G, with the least that the better and the worse workload must reach."""
    both = tuple(speed(fabric, workload) for workload in WORKLOADS)
    limits = (("better", max, best), ("worse", min, worst))
    return (
        *(
            Measure(f"Speed against two tiers, {which} workload", Formula(pick, both), "ratio", low=low)
            for which, pick, low in limits
            if low is not None
        ),
        *(Measure(title, figure, "ratio") for title, figure in zip(WORKLOADS.values(), both, strict=True)),
    )


CLAIMS = (
    Claim(
        "fat-links",
        "Fewer, faster links are better.",
        PRESS,
        speeds("fat-links", best=1.05, worst=0.95),
        "2 x 400G against 8 x 100G. Only speed on a healthy fabric is judged, not price, reach or failures. "
        "The transfers are short, which favours the links that pass a packet on sooner.",
    ),
    Claim(
        "flat-mesh",
        "A flat mesh beats two tiers.",
        PRESS,
        speeds("mesh", best=1.05, worst=0.95),
        "One mesh with as many switches and links, under MRC's spraying. Adaptive routing in switches is not modelled.",
    ),
    Claim(
        "overprovisioning",
        "The core needs twice the hosts' capacity.",
        PRESS,
        speeds("overprovisioned", best=1.1),
        "It is needed if it makes either workload 10% faster.",
    ),
    Claim(
        "oversubscription",
        "Heavy oversubscription is harmless, whatever the traffic.",
        PRESS,
        speeds("oversubscribed", worst=0.9),
        "4:1.",
    ),
    Claim(
        "oversubscription-local",
        "Heavy oversubscription is harmless to a job that is placed to suit it.",
        PRESS,
        (
            Measure(
                "Speed against two tiers",
                read("local-ring", REFERENCE)("seconds")
                / read("local-ring", "rivals/oversubscribed")("seconds"),
                "ratio",
                low=0.9,
            ),
        ),
        "4:1, with a ring that needs a quarter of each leaf's capacity in the core.",
    ),
    Claim(
        "unequal-links",
        "Deliberately unequal links help.",
        PRESS,
        speeds("unequal-links", best=1.05, worst=0.95),
        "Uplinks of 150G and 50G in place of 100G, with the same total. The spraying is not weighted by rate.",
    ),
)
