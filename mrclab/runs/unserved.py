"""What a P4 program asks for and will not get, which is known before anything boots."""

from collections.abc import Iterator, Mapping, Sequence

from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import CPU_PORT, CloneSession, MulticastGroup, Program, Writable

MANY_COUNTER_CELLS = 2**14


def unserved(
    program: Program, fabric: Fabric, switch_kind: str, extra: Mapping[str, Sequence[Writable]]
) -> Iterator[str]:
    """A sentence for each. `extra` is what the user's `entries` gave."""
    for kind, wanted, verb, outcome in (
        (CloneSession, program.clone_sessions(), "clones", "no clone is made"),
        (MulticastGroup, program.multicast_groups(), "multicasts", "such packets are dropped"),
    ):
        given = {item.id for items in extra.values() for item in items if isinstance(item, kind)}
        missing = sorted(number for number in wanted if number is not None and number not in given)
        if missing or (wanted and not given):
            which = f"the {kind.noun} {' or '.join(map(str, missing))}" if missing else f"a {kind.noun}"
            yield (
                f"the P4 program {verb}, but `entries` gives no switch {which}, so {outcome}. "
                f"Yield {kind.__name__}({missing[0] if missing else 1}, [PORT]), from mrclab.fabric.program."
            )
    if switch_kind == "bmv2" and (cells := program.own_counter_cells()) > MANY_COUNTER_CELLS:
        yield (
            f"BMv2 sends all {cells:,} cells of the program's counters when they are read, which takes seconds "
            "for each switch, at the end and before a reboot. Make them smaller, or use --switch embedded."
        )
    if program.has_controller_headers():
        for switch in fabric.switches:
            if not fabric.has_cpu_port(switch):
                yield f"{switch} has no CPU port, since a link takes its port {CPU_PORT}. Give it fewer links."
