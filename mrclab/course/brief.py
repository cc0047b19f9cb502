"""Lab 7's task: the hosts to join, the parts and money to do it with, and the rate to keep through a fault."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from mrclab.course.lesson import seeded
from mrclab.course.tickets import EXAMPLE
from mrclab.fabric.graph import Fabric, load_fabric
from mrclab.fabric.sizing import UnitFigures, size_fabric
from mrclab.runs.runner import run

NIC_BPS = 100e9
MAX_PLANES = 4
WRITE_SIZE = "512KiB"
# The slowest flow of a congested fabric varies much between like designs. So that others pass too, a brief asks
# for no more than these shares of what the known design measures, and of a fair share of its uplinks.
OF_MEASURED, OF_FAIR_SHARE = 0.85, 0.35


def price(fabric: Fabric) -> float:
    """As `mrclab size` counts it: a link has an optic at each end, and a thinner link has a share of one."""
    units, optics = UnitFigures(), 2 * sum(link.rate_bps for link in fabric.links) / NIC_BPS
    return len(fabric.switches) * units.switch_price + optics * units.optic_price


@dataclass(frozen=True)
class Brief:
    hosts: int
    switch_bps: float
    budget: int
    least_gbps: int  # of the slowest flow
    fault: dict[str, Any]
    known_design: dict[str, Any]  # one of those that pass

    @property
    def full_price(self) -> float:
        """Of the fabric with no oversubscription."""
        return size_fabric(self.switch_bps, NIC_BPS, MAX_PLANES, self.hosts).multi_plane.price

    def trial(self, topology: Any) -> dict[str, Any]:
        """Each host writes to the one half way round, so that the traffic crosses the spines."""
        writes = [
            {"from": f"h{n + 1}", "to": f"h{(n + self.hosts // 2) % self.hosts + 1}", "size": WRITE_SIZE}
            for n in range(self.hosts)
        ]
        return {
            "engine": "sim",
            "topology": topology,
            "timeout": "1ms",
            "faults": [self.fault],
            "expect": {"flows.*.goodput_bps": {"min": f"{self.least_gbps}Gbps"}},
            "traffic": writes,
        }


@cache
def brief_of(variant: str) -> Brief:
    """The budget and the rate follow from a design that meets them, so every brief can be met."""
    rng = seeded("lab 7 brief", variant)
    switch_gbps, hosts = rng.choice(
        [(400, rng.randint(23, 28)), (450, rng.randint(26, 33)), (500, rng.randint(29, 36))]
    )
    if variant == EXAMPLE:
        switch_gbps, hosts = 300, 18  # too few for anyone's brief
    per_leaf, uplink_gbps = math.ceil(hosts / 3), switch_gbps // 15 * 5
    design = {
        "planes": MAX_PLANES,
        "leaves": 3,
        "spines": 1,
        "hosts_per_leaf": per_leaf,
        "link_rate": "25G",
        "uplink_rate": f"{uplink_gbps}G",
    }
    targets: list[dict[str, Any]] = [
        {"plane": 1},
        {"switch": "p1s1"},
        {"link": [f"p1l{rng.randint(1, 2)}", "p1s1"]},
    ]
    target = rng.choice(targets)
    fair_gbps = (MAX_PLANES - 1) * uplink_gbps / per_leaf
    brief = Brief(
        hosts,
        switch_gbps * 1e9,
        (math.ceil(price(load_fabric(design)) / 1000) + rng.randint(1, 60)) * 1000,
        math.floor(OF_FAIR_SHARE * fair_gbps),
        {"at": f"{rng.choice([5, 10, 15])}us", **target, "do": "down"},
        design,
    )
    slowest_bps = min(flow.goodput_bps for flow in run(brief.trial(design), compiler="builtin").flows)
    return replace(brief, least_gbps=min(brief.least_gbps, math.floor(OF_MEASURED * slowest_bps / 1e9)))
