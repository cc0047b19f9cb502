"""`mrclab size`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

from typer import Option

from mrclab.cli.output import Cell, say, table
from mrclab.errors import InputError
from mrclab.fabric.sizing import Design, Sizing, UnitFigures, size_fabric
from mrclab.inputs.units import format_rate, parse_rate

ASSUMED = UnitFigures()

ROWS: dict[str, Callable[[Design], Cell]] = {
    "ports per host": lambda design: f"{design.planes} x {format_rate(design.port_bps)}",
    "ports per switch": lambda design: design.ports_per_switch,
    "hosts": lambda design: design.hosts,
    "tiers": lambda design: design.tiers,
    "most hosts in those tiers": lambda design: design.max_hosts,
    "switches": lambda design: design.switches,
    "links": lambda design: design.links,
    "optics": lambda design: design.optics,
    "price (illustrative)": lambda design: f"${design.price:,.0f}",
    "power (illustrative)": lambda design: f"{design.watts / 1000:,.1f} kW",
    "a lost uplink costs its leaf": lambda design: _percent(design.uplink_loss),
    "a lost host link costs its host": lambda design: _percent(design.host_link_loss),
}


def size(
    switch_capacity: Annotated[str, Option(metavar="RATE", help="Of one switch.")] = "51.2Tbps",
    nic_rate: Annotated[str, Option(metavar="RATE", help="Of one host, over all planes.")] = "800Gbps",
    planes: Annotated[int, Option(metavar="N", help="The NIC is split into this many ports.")] = 8,
    hosts: Annotated[int | None, Option(metavar="N", help="Default: the most that two tiers hold.")] = None,
    switch_price: Annotated[float, Option(help="Dollars; illustrative.")] = ASSUMED.switch_price,
    optic_price: Annotated[float, Option(help="Dollars; illustrative.")] = ASSUMED.optic_price,
    switch_watts: Annotated[float, Option(help="Without optics; illustrative.")] = ASSUMED.switch_watts,
    optic_watts: Annotated[float, Option(help="Illustrative.")] = ASSUMED.optic_watts,
    copper_host_links: Annotated[
        bool, Option("--copper-host-links", help="Count no optics between hosts and leaves.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count the switches, optics, price and power of a multi-plane fabric, beside a single plane."""
    sizing = size_fabric(
        _rate("--switch-capacity", switch_capacity),
        _rate("--nic-rate", nic_rate),
        planes,
        hosts,
        units=UnitFigures(switch_price, optic_price, switch_watts, optic_watts),
        copper_host_links=copper_host_links,
    )
    if as_json:
        say(json.dumps(asdict(sizing), indent=2))
    else:
        _show(sizing)


def _rate(option: str, text: str) -> float:
    try:
        return parse_rate(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.3g}%"


def _comparison(sizing: Sizing) -> str:
    multi, single = sizing.multi_plane, sizing.single_plane
    optics = "" if sizing.optics_ratio is None else f" and {sizing.optics_ratio:.2f} times the optics"
    return (
        f"For {multi.hosts:,} hosts, the {multi.tiers}-tier multi-plane design takes {sizing.switch_ratio:.2f} "
        f"times the switches{optics} of the {single.tiers}-tier single plane."
    )


def _show(sizing: Sizing) -> None:
    multi, single, units = sizing.multi_plane, sizing.single_plane, sizing.units
    table(
        ["", ">multi-plane", ">single plane"], [[name, row(multi), row(single)] for name, row in ROWS.items()]
    )
    say(f"\n{_comparison(sizing)}")
    if smaller := sizing.within_three_tiers:
        say(f"Three tiers of one plane stop at {smaller.single_plane.hosts:,} hosts. {_comparison(smaller)}")
    say("The MRC paper gives 3/5 of the switches and 2/3 of the optics, for two tiers against three.")
    optical = "links between switches" if sizing.copper_host_links else "all links"
    say(
        f"\nAssumed: no oversubscription, and optics of {format_rate(single.port_bps)} at both ends of {optical}; "
        "thinner links share one by breakout."
    )
    say(
        f"Illustrative assumptions, not quotations: ${units.switch_price:,.15g} and {units.switch_watts:,.15g} W per "
        f"switch; ${units.optic_price:,.15g} and {units.optic_watts:,.15g} W per optic. See --help to change them."
    )
