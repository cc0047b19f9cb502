"""The rule that says whether the emulator kept up."""

from collections import Counter
from dataclasses import dataclass, field

from mrclab.engines.engine import Fidelity
from mrclab.engines.mininet.load import Saturation
from mrclab.fabric.graph import Fabric
from mrclab.fabric.topology import MIN_RATE_BPS
from mrclab.inputs.units import format_rate, format_time

HICCUP_S = 0.3  # any busy machine may stall once for this long
LEAST_LATE_S = 0.05
LATE_SHARE = 0.1  # of the time that traffic ran
SATURATED_SHARE = 0.3


@dataclass
class HostHealth:
    """What one host's driver saw of itself."""

    drops: Counter[str] = field(default_factory=Counter)  # by place
    active_s: float = 0.0  # how long frames were coming or going
    late_s: float = 0.0  # the sum of the delays that were longer than `tolerance_s`
    longest_delay_s: float = 0.0
    bytes_sent: int = 0
    bytes_received: int = 0


def tolerance_s(fabric: Fabric) -> float:
    """A host that is later than this lets its ports run dry."""
    return fabric.base_rtt_s / 2


def judge(fabric: Fabric, hosts: list[HostHealth], drops: Counter[str], saturation: Saturation) -> Fidelity:
    drops = sum((host.drops for host in hosts), drops)
    active_s = max((host.active_s for host in hosts), default=0.0)
    late_s = max((host.late_s - min(host.longest_delay_s, HICCUP_S) for host in hosts), default=0.0)
    traffic = f"of {format_time(active_s)} of traffic"
    if drops:
        places = ", ".join(f"{count:,} in {place}" for place, count in drops.most_common())
        problem = f"The emulator itself dropped packets ({places})."
    elif active_s and saturation.seconds > max(HICCUP_S, SATURATED_SHARE * active_s):
        during = format_time(min(saturation.seconds, active_s))
        problem = (
            f"The emulator fell behind: {saturation.bottleneck} was short of CPU for {during} {traffic}."
        )
    elif late_s > max(LEAST_LATE_S, LATE_SHARE * active_s):
        problem = f"The emulator fell behind: a host's timers ran late for {format_time(late_s)} {traffic}."
    else:
        return Fidelity()
    rate = format_rate(_fitting_rate_bps(fabric, hosts))
    return Fidelity(f"{problem} Try link_rate: {rate}{'' if fabric.agentless else ', or --engine sim'}.")


def _fitting_rate_bps(fabric: Fabric, hosts: list[HostHealth]) -> float:
    """A round figure, at most half of what the ports of the busy hosts did carry."""
    moved = [(max(host.bytes_sent, host.bytes_received), host.active_s) for host in hosts if host.active_s]
    most = max((size for size, _ in moved), default=0)
    rates = [8 * size / seconds / len(fabric.planes) for size, seconds in moved if size >= most / 2]
    ceiling = min([fabric.topology.link_rate, *rates]) / 2
    figures = [digit * 10.0**power for power in range(5, 9) for digit in (1, 2, 3, 4, 5, 6, 8)]
    return max((figure for figure in figures if figure <= ceiling), default=MIN_RATE_BPS)
