"""What a Clos with no oversubscription takes to build, in many planes and in one, by counting ports."""

import math
from dataclasses import asdict, dataclass

from mrclab.errors import InputError
from mrclab.inputs.units import format_rate

MIN_PORTS = 4  # with fewer, another tier adds no hosts
MAX_PORTS = 2**16
MAX_HOSTS = 10**10
MAX_UNIT_FIGURE = 1e12


@dataclass(frozen=True)
class UnitFigures:
    """Illustrative assumptions, not quotations. An optic is one transceiver at the NIC's whole rate."""

    switch_price: float = 40_000
    optic_price: float = 800
    switch_watts: float = 1_000  # without its optics
    optic_watts: float = 15

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value <= MAX_UNIT_FIGURE:
                raise InputError(
                    f"the {name.replace('_', ' ')} is {value:g}. Give a number from 0 to {MAX_UNIT_FIGURE:,.0f}."
                )


@dataclass(frozen=True)
class Design:
    """Counts are over all planes."""

    planes: int
    port_bps: float
    ports_per_switch: int
    hosts: int
    tiers: int
    max_hosts: int  # in that many tiers
    switches_per_tier: tuple[int, ...]  # leaves first
    switches: int
    links: int
    optics: int
    price: float
    watts: float
    uplink_loss: float | None  # the share of a leaf's uplink capacity in one link; None in one tier
    host_link_loss: float  # the share of a host's capacity in one link


@dataclass(frozen=True)
class Sizing:
    """Each ratio is the multi-plane design's figure over the single plane's."""

    multi_plane: Design
    single_plane: Design
    switch_ratio: float
    optics_ratio: float | None  # None when the single plane needs no optics
    units: UnitFigures
    copper_host_links: bool
    # When one plane needs four tiers or more: the same comparison for the most hosts that three can hold.
    within_three_tiers: "Sizing | None"


def max_hosts(ports: int, tiers: int) -> int:
    """The top tier turns all its ports down, and every other tier half of them."""
    return int(ports * (ports // 2) ** (tiers - 1))


def size_fabric(
    switch_bps: float = 51.2e12,
    nic_bps: float = 800e9,
    planes: int = 8,
    hosts: int | None = None,
    *,
    units: UnitFigures | None = None,
    copper_host_links: bool = False,
) -> Sizing:
    """Both designs for `hosts`: by default, the most that two tiers of `planes` planes can hold."""
    units = units or UnitFigures()
    if not 1 <= planes <= MAX_PORTS:
        raise InputError(f"there cannot be {planes} planes. Give 1 to {MAX_PORTS:,}, like 8.")
    if not (0 < switch_bps < math.inf and 0 < nic_bps < math.inf):
        raise InputError(
            "the switch's capacity and the NIC's rate must be above 0, like 51.2Tbps and 800Gbps."
        )
    few, many = (math.floor(round(switch_bps * count / nic_bps, 6)) for count in (1, planes))
    if few < MIN_PORTS or many > MAX_PORTS:
        ports, port_bps = (few, nic_bps) if few < MIN_PORTS else (many, nic_bps / planes)
        raise InputError(
            f"a switch of {format_rate(switch_bps)} would have {ports:,} ports of {format_rate(port_bps)}, and "
            f"sizing needs {MIN_PORTS} to {MAX_PORTS:,}. Check the switch's capacity and the NIC's rate."
        )
    hosts = max_hosts(many, 2) if hosts is None else hosts
    if not 2 <= hosts <= MAX_HOSTS:
        raise InputError(f"the number of hosts is {hosts:,}. Give 2 to {MAX_HOSTS:,}.")

    multi = _design(planes, many, nic_bps, hosts, units, copper_host_links)
    single = _design(1, few, nic_bps, hosts, units, copper_host_links)
    smaller = None
    if single.tiers > 3:
        smaller = size_fabric(
            switch_bps, nic_bps, planes, max_hosts(few, 3), units=units, copper_host_links=copper_host_links
        )
    optics_ratio = multi.optics / single.optics if single.optics else None
    return Sizing(
        multi, single, multi.switches / single.switches, optics_ratio, units, copper_host_links, smaller
    )


def _design(planes: int, ports: int, nic_bps: float, hosts: int, units: UnitFigures, copper: bool) -> Design:
    tiers = 1
    while max_hosts(ports, tiers) < hosts:
        tiers += 1
    half = ports // 2
    leaves = math.ceil(hosts / half)
    uplinks = leaves * half  # out of each tier but the top, per plane
    per_tier = [leaves] * (tiers - 1) + [math.ceil(uplinks / ports) if tiers > 1 else 1]
    switches = planes * sum(per_tier)
    links_per_plane = hosts + uplinks * (tiers - 1)
    # A transceiver at the NIC's rate breaks out into `planes` links, so the planes cancel.
    optics = 2 * (links_per_plane - (hosts if copper else 0))
    return Design(
        planes=planes,
        port_bps=nic_bps / planes,
        ports_per_switch=ports,
        hosts=hosts,
        tiers=tiers,
        max_hosts=max_hosts(ports, tiers),
        switches_per_tier=tuple(planes * count for count in per_tier),
        switches=switches,
        links=planes * links_per_plane,
        optics=optics,
        price=switches * units.switch_price + optics * units.optic_price,
        watts=switches * units.switch_watts + optics * units.optic_watts,
        uplink_loss=1 / half if tiers > 1 else None,
        host_link_loss=1 / planes,
    )
