"""The members and groups that a switch needs before a table with an action profile can take an entry."""

from collections.abc import Iterable, Sequence
from itertools import count

from mrclab.bindings import Message, p4runtime_pb2

_Key = tuple[int, tuple[bytes, ...]]  # a profile's id, and the actions that an entry points to


class Profiles:
    """Those of one switch. Entries with the same actions share a member or a group."""

    def __init__(self) -> None:
        self._ids = count(1 << 24)  # clear of those that someone at p4runtime-shell would choose
        self._made: dict[_Key, list[Message]] = {}  # entities: the members, and then any group

    def point(self, entry: Message, profile: Message, actions: Sequence[Message]) -> list[Message]:
        """Makes a TableEntry run these actions. Returns the entities that must be inserted first."""
        number = profile.preamble.id
        key = number, tuple(action.SerializeToString() for action in actions)
        new = []
        if key not in self._made:
            members = [
                {"action_profile_id": number, "member_id": next(self._ids), "action": action}
                for action in actions
            ]
            new = self._made[key] = [p4runtime_pb2.Entity(action_profile_member=each) for each in members]
            if profile.with_selector:
                group = {
                    "action_profile_id": number,
                    "group_id": next(self._ids),
                    "members": [{"member_id": each["member_id"], "weight": 1} for each in members],
                }
                new.append(p4runtime_pb2.Entity(action_profile_group=group))
        if profile.with_selector:
            entry.action.action_profile_group_id = _id_of(self._made[key][-1])
        else:
            entry.action.action_profile_member_id = _id_of(self._made[key][-1])
        return new

    def release(self, entries: Iterable[Message]) -> list[Message]:
        """Forgets the entities that none of these TableEntries needs, and returns them in the order to delete."""
        used = {e.action.action_profile_group_id or e.action.action_profile_member_id for e in entries}
        unused = [key for key, made in self._made.items() if _id_of(made[-1]) not in used]
        return [entity for key in unused for entity in reversed(self._made.pop(key))]


def _id_of(entity: Message) -> int:
    return int(entity.action_profile_group.group_id or entity.action_profile_member.member_id)


class HeldActions:
    """What a switch's members and groups hold, whoever wrote them."""

    def __init__(self, entities: Iterable[Message]) -> None:
        self._members: dict[tuple[int, int], Message] = {}
        self._groups: dict[tuple[int, int], list[int]] = {}
        for entity in entities:
            member, group = entity.action_profile_member, entity.action_profile_group
            if entity.HasField("action_profile_member"):
                self._members[member.action_profile_id, member.member_id] = member.action
            elif entity.HasField("action_profile_group"):
                self._groups[group.action_profile_id, group.group_id] = [m.member_id for m in group.members]

    def of(self, entry: Message, profile_id: int) -> list[Message]:
        """The actions of a TableEntry."""
        action = entry.action
        match action.WhichOneof("type"):
            case "action_profile_member_id":
                return [self._members[profile_id, action.action_profile_member_id]]
            case "action_profile_group_id":
                members = self._groups[profile_id, action.action_profile_group_id]
                return [self._members[profile_id, member] for member in sorted(members)]
            case "action_profile_action_set":
                return [each.action for each in action.action_profile_action_set.action_profile_actions]
            case _:
                return [action.action]
