"""The members, groups and one-shot action sets of one action profile.

A member with weight N is N copies, made and deleted in BMv2's order, so that a hash picks the same one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.switch.p4runtime.config import DELETE, INSERT, Add, ProfileInfo, Update, check_existence
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.profiles import Group, Member, Profile

MAX_GROUP_WEIGHT = 65_536


class Target(Group):
    """A group as a table entry names it, with the number of entries that do."""

    def __init__(self, action: Message, members: Iterable[Member] = ()) -> None:
        super().__init__(members)
        self.action = action  # a TableAction
        self.entries = 0


@dataclass
class _Member:
    copies: list[Member]
    target: Target
    weights: Counter[int] = field(default_factory=Counter)  # how many groups give it each weight


@dataclass
class _Group:
    target: Target
    message: Message


class ActionProfile:
    def __init__(self, info: ProfileInfo) -> None:
        self._info = info
        self._name = info.spec.name
        self._handles = Profile()
        self._members: dict[int, _Member] = {}
        self._groups: dict[int, _Group] = {}
        self._one_shots = 0

    def write_member(self, update: Update) -> None:
        member_id = update.entity.member_id
        self._check_id(update, "member", member_id, member_id in self._members)
        if update.type == DELETE:
            member = self._members[member_id]
            if member.target.entries or member.weights.total():
                raise self._in_use("member", member_id)
            self._handles.remove(self._members.pop(member_id).copies[0])
            return
        row = self._info.table.action_row(update.entity.action)
        if update.type == INSERT:
            if 0 < self._info.size <= len(self._members):
                message = f"{self._name} is full at {self._info.size} members. Raise its size."
                raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
            copies = [self._handles.add(row)]
            action = p4rt.TableAction(action_profile_member_id=member_id)
            self._members[member_id] = _Member(copies, Target(action, copies))
        for copy in self._members[member_id].copies:
            copy.row = row

    def read_members(self, wanted: Message, add: Add) -> None:
        for member_id in self._wanted(self._members, wanted.member_id, "member"):
            entry = add().action_profile_member
            entry.action_profile_id, entry.member_id = self._info.id, member_id
            self._info.table.encode_action(self._members[member_id].copies[0].row, entry.action)

    def write_group(self, update: Update) -> None:
        given, group_id = update.entity, update.entity.group_id
        self._require_selector()
        self._check_id(update, "group", group_id, group_id in self._groups)
        action = p4rt.TableAction(action_profile_group_id=group_id)
        group = self._groups.get(group_id) or _Group(Target(action), p4rt.ActionProfileGroup())
        if update.type == DELETE:
            if group.target.entries:
                raise self._in_use("group", group_id)
            self._set_members(self._groups.pop(group_id), [])
            return
        max_size = given.max_size if update.type == INSERT else group.message.max_size
        if given.max_size not in (0, max_size):
            raise invalid(f"The max_size of group {group_id} is {max_size}, and cannot change.")
        if max_size < 0 or 0 < self._info.max_group_size < max_size:
            raise invalid(
                f"A group's max_size cannot be negative, or above the max_group_size of {self._name}."
            )
        self._check_weights(given.members, max_size or self._info.max_group_size)
        for member in given.members:
            self._wanted(self._members, member.member_id, "member", is_required=True)
        if len({member.member_id for member in given.members}) < len(given.members):
            raise invalid(f"Group {group_id} has a member twice. Give it a weight instead.")
        self._set_members(group, given.members)
        group.message.CopyFrom(given)
        group.message.max_size = max_size
        self._groups[group_id] = group

    def read_groups(self, wanted: Message, add: Add) -> None:
        for group_id in self._wanted(self._groups, wanted.group_id, "group"):
            add().action_profile_group.CopyFrom(self._groups[group_id].message)

    def _set_members(self, group: _Group, members: Sequence[Message]) -> None:
        chosen = []
        for given in sorted(members, key=lambda each: each.member_id):
            member = self._members[given.member_id]
            member.weights[given.weight] += 1
            while len(member.copies) < given.weight:
                member.copies.append(self._handles.add(member.copies[0].row))
            chosen += member.copies[: given.weight]
        group.target.replace(chosen)
        for former in group.message.members:
            member = self._members[former.member_id]
            member.weights -= Counter([former.weight])
            while len(member.copies) > max(member.weights, default=1):
                self._handles.remove(member.copies.pop())

    def acquire(self, action: Message) -> Target:
        """What a TableAction names. The table entry must `release` it when it no longer does."""
        match action.WhichOneof("type"):
            case "action_profile_member_id":
                [found] = self._wanted(
                    self._members, action.action_profile_member_id, "member", is_required=True
                )
                target = self._members[found].target
            case "action_profile_group_id":
                self._require_selector()
                [found] = self._wanted(
                    self._groups, action.action_profile_group_id, "group", is_required=True
                )
                target = self._groups[found].target
            case "action_profile_action_set":
                target = self._one_shot(action.action_profile_action_set.action_profile_actions)
            case _:
                raise invalid(
                    f"The table takes a member, a group or an action set of {self._name}, not an action."
                )
        target.entries += 1
        return target

    def release(self, target: Target) -> None:
        target.entries -= 1
        if target.action.HasField("action_profile_action_set"):
            self._one_shots -= 1
            for member in target.members:
                self._handles.remove(member)

    def _one_shot(self, actions: Sequence[Message]) -> Target:
        self._require_selector()
        if self._members or self._groups:
            raise self._mixed()
        self._check_weights(actions, self._info.max_group_size)
        rows = [self._info.table.action_row(given.action) for given in actions]
        stored, members = p4rt.TableAction(action_profile_action_set={}), []
        for given, row in zip(actions, rows, strict=True):
            members += [self._handles.add(row) for _ in range(given.weight)]
            copy = stored.action_profile_action_set.action_profile_actions.add()
            copy.CopyFrom(given)
            copy.ClearField("action")
            self._info.table.encode_action(row, copy.action)
        self._one_shots += 1
        return Target(stored, members)

    def _check_weights(self, members: Sequence[Message], limit: int) -> None:
        if any(member.weight <= 0 for member in members):
            raise invalid("Every member of a group needs a weight of 1 or more.")
        if any(member.watch or member.watch_port for member in members):
            raise unimplemented("watch ports; take the member out of its group when its port goes down")
        limit = min(limit or MAX_GROUP_WEIGHT, MAX_GROUP_WEIGHT)
        if sum(member.weight for member in members) > limit:
            message = f"The weights in this group of {self._name} can add up to at most {limit}."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)

    def _check_id(self, update: Update, what: str, given_id: int, exists: bool) -> None:
        if self._one_shots:
            raise self._mixed()
        if not given_id:
            raise invalid(f"A {what} of {self._name} needs an id above 0.")
        check_existence(update, exists, f"The {what} {given_id} of {self._name}")

    def _wanted(
        self,
        present: dict[int, _Member] | dict[int, _Group],
        wanted: int,
        what: str,
        is_required: bool = False,
    ) -> list[int]:
        """Unless one is required, an id of 0 stands for all."""
        if not wanted and not is_required:
            return list(present)
        if wanted not in present:
            raise StatusError(StatusCode.NOT_FOUND, f"{self._name} has no {what} {wanted}.")
        return [wanted]

    def _require_selector(self) -> None:
        if not self._info.spec.has_selector:
            raise invalid(f"{self._name} is not an action selector, so it has members but no groups.")

    def _in_use(self, what: str, given_id: int) -> StatusError:
        message = f"The {what} {given_id} of {self._name} is in use. Change or delete what names it first."
        return StatusError(StatusCode.FAILED_PRECONDITION, message)

    def _mixed(self) -> StatusError:
        return invalid(f"{self._name} cannot hold one-shot action sets beside members and groups.")
