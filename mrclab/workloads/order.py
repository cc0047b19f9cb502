"""The order that `after` puts traffic entries in."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from mrclab.errors import suggest
from mrclab.inputs.document import PlacedError
from mrclab.workloads.entry import Traffic


def in_order(entries: Sequence[Traffic], earlier: Collection[str] = ()) -> list[int]:
    """Their indexes, each after those that it waits for. They may also wait for the `earlier` entries."""
    index_of = {entry.name: index for index, entry in enumerate(entries) if entry.name}
    graph: dict[int, list[int]] = {}
    for index, entry in enumerate(entries):
        for name in entry.after or ():
            if name not in index_of and name not in earlier:
                others = [other for other in (*earlier, *index_of) if other != entry.name]
                fix = suggest(name, others) if others else "Add it, or remove this key."
                raise PlacedError((index, "after"), f"no traffic entry is named '{name}'. {fix}")
        graph[index] = [index_of[name] for name in entry.after or () if name in index_of]
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle: list[int] = error.args[1][::-1]
        names = [f"'{entries[index].name}'" for index in cycle]
        shown = names if len(names) <= 8 else [*names[:6], "...", names[-1]]
        raise PlacedError(
            (cycle[0], "after"),
            f"{' after '.join(shown)} is a circle, so it could never start. Remove one `after`.",
        ) from None


def ends_s(
    entries: Sequence[Traffic], alone_s: Sequence[float], unknown: Collection[str] = ()
) -> list[float]:
    """When each would end, given when it would with nothing to wait for. The `unknown` entries add no wait."""
    by_name: dict[str | None, float] = dict.fromkeys(unknown, 0.0)
    for index in in_order(entries, unknown):
        entry = entries[index]
        by_name[entry.name] = max((by_name[name] for name in entry.after or ()), default=0.0) + alone_s[index]
    return [by_name[entry.name] for entry in entries]
