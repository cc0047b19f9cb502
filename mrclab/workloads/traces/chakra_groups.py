"""Which ranks take part in a Chakra collective: its process group."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from mrclab.errors import InputError
from mrclab.inputs.document import MAX_GENERATED_BYTES, read_text
from mrclab.workloads.traces.chakra_files import Node
from mrclab.workloads.traces.trace import Notes

WORLD = "0"  # the name of the group of all ranks, in PyTorch and in ASTRA-sim

Group = tuple[int, ...]


def read_groups(path: Path) -> dict[str, Group]:
    """ASTRA-sim's file of communicator groups."""
    fix = 'Write it like {"1": [0, 1], "2": [2, 3]}'
    try:
        data = json.loads(read_text(path, MAX_GENERATED_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}. {fix}.") from None
    except RecursionError:
        data = None
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected the ranks of each group. {fix}.")
    for name, ranks in data.items():
        if not (ranks and _are_ranks(ranks)):
            raise InputError(f"{path}: group {name[:40]!r} is not a list of ranks. {fix}.")
    return {name: tuple(ranks) for name, ranks in data.items()}


def _are_ranks(ranks: object) -> bool:
    return isinstance(ranks, list) and all(type(rank) is int and rank >= 0 for rank in ranks)


class Groups:
    """As one rank knows them. Those that the user gives replace those that its file lists."""

    def __init__(
        self, nodes: Sequence[Node], given: Mapping[str, Group], rank_count: int, notes: Notes
    ) -> None:
        self._rank_count, self._notes = rank_count, notes
        self._listed: dict[str, Sequence[int]] = {WORLD: range(rank_count)}
        for node in nodes:
            if "pg_name" in node.listing:
                self._list(node)
        self._listed |= given
        self._has_parts = any(len(ranks) < rank_count for ranks in self._listed.values())
        self._checked: dict[str, Group] = {}

    def of(self, node: Node) -> tuple[str, Group]:
        """Its name, which is empty for the group of all ranks, and its ranks in rising order."""
        named = node.attributes.get("pg_name", "")
        if named == "" and self._has_parts:
            self._notes.add(node.place, "a collective has no pg_name, so all ranks take part in it.")
        name = WORLD if named == "" else str(named)
        if name not in self._checked:
            self._checked[name] = self._check(name, node)
        return "" if name == WORLD else name, self._checked[name]

    def _check(self, name: str, node: Node) -> Group:
        if name not in self._listed:
            raise node.error(f"nothing lists the ranks of its group {name[:40]!r}. Give them in `groups`.")
        ranks = self._listed[name]
        if (last := ranks[-1] if isinstance(ranks, range) else max(ranks)) >= self._rank_count:
            raise node.error(
                f"its group {name[:40]!r} has rank {last}, but the files end at rank {self._rank_count - 1}. "
                "Add the rest, or give a smaller group in `groups`."
            )
        return tuple(sorted(ranks))

    def _list(self, node: Node) -> None:
        """PyTorch's JSON stands inside a Python list. It writes no ranks for a group that has them all."""
        try:
            inner = node.listing[node.listing.index("{") : node.listing.rindex("}") + 1]
            for group in json.loads(f"[{inner}]"):
                ranks = group["ranks"] or range(group.get("group_size") or self._rank_count)
                if not (ranks and (isinstance(ranks, range) or _are_ranks(ranks))):
                    raise ValueError
                self._listed[str(group["pg_name"])] = ranks
        except (ValueError, KeyError, TypeError, RecursionError):
            self._notes.add(node.place, "a list of process groups cannot be read. Give them in `groups`.")
