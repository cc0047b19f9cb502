"""What PFC did in a run."""

from collections.abc import Mapping, Sequence

from mrclab.inputs.units import format_time
from mrclab.results.events import Deadlocked, PausesCounted
from mrclab.results.result import Deadlock, PausedLink, PfcResult


def pfc_result(counted: PausesCounted | None, deadlocks: Sequence[Deadlocked]) -> PfcResult | None:
    if counted is None and not deadlocks:
        return None
    links = [PausedLink.model_validate(link) for link in (counted.links if counted else ())]
    return PfcResult(
        pauses=sum(link.pauses for link in links),
        paused_links=sorted(links, key=lambda link: -link.paused_s),
        deadlocks=[Deadlock(switches=each.switches, start_s=each.t - each.stuck_for_s) for each in deadlocks],
    )


def pfc_warnings(switch_counters: Mapping[str, int]) -> list[str]:
    if not (dropped := switch_counters.get("dropped_headroom_full")):
        return []
    return [
        f"PFC did not keep the fabric lossless: {dropped:,} frames found a port's headroom full. "
        "Either a fault took or delayed pause frames, or pfc.headroom is too small."
    ]


def describe_pfc(pfc: PfcResult) -> str:
    if not pfc.paused_links:
        return "PFC paused no link."
    worst = pfc.paused_links[0]
    return (
        f"PFC: {pfc.pauses:,} pause{'s' * (pfc.pauses > 1)} on {len(pfc.paused_links):,} "
        f"link{'s' * (len(pfc.paused_links) > 1)}. {worst.source} -> {worst.target} stood still the longest, "
        f"for {format_time(worst.paused_s)} in all."
    )
