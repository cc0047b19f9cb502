"""Action profiles and selectors: actions that are kept outside a table, for its entries to share."""

from collections.abc import Iterable
from dataclasses import dataclass
from heapq import heappop, heappush

from mrclab.switch.schema import NO_ACTION, Row


@dataclass(eq=False, slots=True)
class Member:
    handle: int
    row: Row


class Group:
    """What an entry points to. One that names a single member has a group of one."""

    def __init__(self, members: Iterable[Member] = ()) -> None:
        self.replace(members)

    def replace(self, members: Iterable[Member]) -> None:
        """BMv2 counts a group's members in the order of their handles, not that in which they joined."""
        self.members = sorted(members, key=lambda member: member.handle)

    def choose(self, flow_hash: int) -> Row:
        members = self.members  # another thread may replace them
        return members[flow_hash % len(members)].row if members else NO_ACTION


class Profile:
    """Gives each new member the lowest free handle, as BMv2 does, so that a hash picks the same one."""

    def __init__(self) -> None:
        self._handles = 0
        self._free: list[int] = []

    def add(self, row: Row) -> Member:
        if self._free:
            return Member(heappop(self._free), row)
        self._handles += 1
        return Member(self._handles - 1, row)

    def remove(self, member: Member) -> None:
        heappush(self._free, member.handle)
