"""A pipeline with its P4Info: translates table entries between P4Runtime's messages and the switch's rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar

from grpc import StatusCode

from mrclab.bindings import Message, p4info_pb2
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.encoded import CACHED_PARTS, ENTITIES, TABLE_ENTRY, as_field
from mrclab.errors import InputError
from mrclab.fabric.program import Match, Prefix, Range, Ternary
from mrclab.switch.entries import to_key, to_match, to_row
from mrclab.switch.p4runtime.data import canonical, number
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.pipeline import CACHED_PIPELINES, load_pipeline
from mrclab.switch.schema import ActionSpec, Key, ProfileSpec, Row, TableSpec

T = TypeVar("T")

INSERT, MODIFY, DELETE = p4rt.Update.INSERT, p4rt.Update.MODIFY, p4rt.Update.DELETE
ENTITIES_PER_RESPONSE = 4096  # well under the 4 MiB that a client accepts by default

_KINDS = {number: name.lower() for name, number in p4info_pb2.MatchField.MatchType.items()}


def by_id(objects: dict[int, T], object_id: int, what: str) -> T:
    if object_id not in objects:
        raise invalid(f"The P4Info has no {what} with id {object_id}.")
    return objects[object_id]


def selected(objects: dict[int, T], object_id: int, what: str) -> Iterable[tuple[int, T]]:
    """In a read, an id of 0 stands for all."""
    return [(object_id, by_id(objects, object_id, what))] if object_id else objects.items()


class Add:
    """Collects the entities that answer a read."""

    def __init__(self) -> None:
        self._entities: list[Message | bytes] = []

    def __call__(self) -> Message:
        """Adds an empty one. It is filled in where it lies, since protobuf 3 copies messages slowly."""
        self._entities.append(entity := p4rt.Entity())
        return entity

    def encoded_entry(self, entry: bytes) -> None:
        self._entities.append(as_field(TABLE_ENTRY, entry))

    def responses(self) -> list[bytes]:
        """Each is a ReadResponse. There is at least one."""
        fields = [
            as_field(ENTITIES, each if isinstance(each, bytes) else each.SerializeToString())
            for each in self._entities
        ]
        starts = range(0, len(fields) or 1, ENTITIES_PER_RESPONSE)
        return [b"".join(fields[start : start + ENTITIES_PER_RESPONSE]) for start in starts]


class Update(NamedTuple):
    type: int
    entity: Message


def check_existence(update: Update, exists: bool, subject: str) -> None:
    if update.type == INSERT and exists:
        raise StatusError(StatusCode.ALREADY_EXISTS, f"{subject} is already there. Modify it instead.")
    if update.type != INSERT and not exists:
        raise StatusError(StatusCode.NOT_FOUND, f"{subject} is not there.")


@dataclass(frozen=True)
class MatchField:
    id: int
    name: str  # in the JSON
    kind: str
    width: int

    @classmethod
    def of(cls, info: Message, name: str, width: int) -> Self:
        if not info.match_type or info.match_type not in _KINDS:
            raise unimplemented(f"the match kind of '{name}'")
        return cls(info.id, name, _KINDS[info.match_type], width)

    def decode(self, message: Message) -> Match:
        if message.WhichOneof("field_match_type") != self.kind:
            raise invalid(f"'{self.name}' is matched as {self.kind}.")
        given = getattr(message, self.kind)
        match: Match
        if self.kind == "range":
            match = Range(number(given.low, self.width, self.name), number(given.high, self.width, self.name))
        elif self.kind == "lpm":
            match = Prefix(number(given.value, self.width, self.name), given.prefix_len)
        elif self.kind == "ternary":
            match = Ternary(*(number(part, self.width, self.name) for part in (given.value, given.mask)))
        else:
            return number(given.value, self.width, self.name)
        if match in (Range(0, (1 << self.width) - 1), Prefix(0, 0), Ternary(0, 0)):
            raise invalid(f"To match any value of '{self.name}', leave the field out.")
        return match

    def encode(self, match: Match, message: Message) -> None:
        """Fills in a FieldMatch."""
        message.field_id = self.id
        body = getattr(message, self.kind)
        if isinstance(match, Prefix):
            body.value, body.prefix_len = canonical(match.value), match.length
        elif isinstance(match, Range):
            body.low, body.high = canonical(match.low), canonical(match.high)
        elif isinstance(match, Ternary):
            body.value = canonical(match.value)
            if self.kind == "ternary":  # an optional key is held as a ternary one, and shows no mask
                body.mask = canonical(match.mask)
        else:
            body.value = canonical(match)


def decode_match(fields: dict[int, MatchField], messages: Iterable[Message], owner: str) -> dict[str, Match]:
    match = {}
    for message in messages:
        field = by_id(fields, message.field_id, f"key of {owner}")
        if field.name in match:
            raise invalid(f"'{field.name}' is matched twice.")
        match[field.name] = field.decode(message)
    return match


@dataclass(frozen=True)
class _Action:
    id: int
    spec: ActionSpec
    scope: int
    parameters: dict[int, str]


class TableInfo:
    def __init__(self, info: Message, spec: TableSpec, actions: dict[int, Message]) -> None:
        self.id: int = info.preamble.id
        self.profile_id: int = info.implementation_id
        self.spec = spec
        kinds = [_KINDS.get(field.match_type, "") for field in info.match_fields]
        if [kind.replace("optional", "ternary") for kind in kinds] != [key.kind for key in spec.keys]:
            raise InputError(f"{spec.name}: the P4Info and the JSON give it different keys.")
        self._fields = {
            field.id: MatchField.of(field, key.name, key.width)
            for field, key in zip(info.match_fields, spec.keys, strict=True)
        }
        self._actions = {}
        for reference in info.action_refs:
            action = by_id(actions, reference.id, "action")
            action_spec = spec.actions[action.preamble.name]
            if len(action.params) != len(action_spec.widths):
                raise InputError(f"{action_spec.name}: the P4Info and the JSON give it different parameters.")
            parameters = {p.id: name for p, name in zip(action.params, action_spec.widths, strict=True)}
            self._actions[reference.id] = _Action(reference.id, action_spec, reference.scope, parameters)
        self._actions_by_number = {action.spec.number: action for action in self._actions.values()}
        self._key_bytes = lru_cache(CACHED_PARTS)(self._serialize_key)
        self._action_bytes = lru_cache(CACHED_PARTS)(self._serialize_action)

    def key(self, entry: Message) -> Key:
        """None for the default entry."""
        if entry.is_default_action:
            if entry.match or entry.priority:
                raise invalid("A default entry has no key and no priority.")
            return None
        return to_key(self.spec, decode_match(self._fields, entry.match, self.spec.name), entry.priority)

    def row(self, entry: Message) -> Row:
        if entry.action.WhichOneof("type") != "action":
            raise invalid(f"{self.spec.name} takes an action, not a member or group of an action profile.")
        return self.action_row(entry.action.action, entry.is_default_action)

    def action_row(self, given: Message, is_default: bool = False) -> Row:
        action = by_id(self._actions, given.action_id, f"action of {self.spec.name}")
        scopes = p4info_pb2.ActionRef
        if action.scope == (scopes.TABLE_ONLY if is_default else scopes.DEFAULT_ONLY):
            rule = "cannot" if is_default else "can only"
            raise StatusError(
                StatusCode.PERMISSION_DENIED, f"{action.spec.name} {rule} be the default action."
            )
        params = {}
        for parameter in given.params:
            name = by_id(action.parameters, parameter.param_id, f"parameter of {action.spec.name}")
            if name in params:
                raise invalid(f"'{name}' is given twice.")
            params[name] = number(parameter.value, action.spec.widths[name], name)
        return to_row(self.spec, action.spec.name, params)

    def encode_key(self, key: Key, message: Message) -> None:
        """Fills in what tells one TableEntry from another."""
        message.table_id = self.id
        message.is_default_action = key is None
        match, message.priority = to_match(self.spec, key)
        for field in self._fields.values():
            if field.name in match:
                field.encode(match[field.name], message.match.add())

    def entry_bytes(self, key: Key, row: Row) -> bytes:
        """A TableEntry with only that key, and the row's action, which must have an id."""
        arguments = len(self._actions_by_number[row[0]].parameters)
        return self._key_bytes(key) + self._action_bytes(row[: 1 + arguments])

    def _serialize_key(self, key: Key) -> bytes:
        self.encode_key(key, entry := p4rt.TableEntry())
        return bytes(entry.SerializeToString())

    def _serialize_action(self, row: Row) -> bytes:
        self.encode_action(row, (entry := p4rt.TableEntry()).action.action)
        return bytes(entry.SerializeToString())

    def action_id(self, row: Row) -> int:
        """0 if the row has no action of its own that the P4Info knows."""
        return action.id if (action := self._actions_by_number.get(row[0])) else 0

    def encode_action(self, row: Row, message: Message) -> None:
        action = self._actions_by_number[row[0]]
        message.action_id = action.id
        for (param_id, name), value in zip(action.parameters.items(), row[1:], strict=False):
            message.params.add(param_id=param_id, value=canonical(value % (1 << action.spec.widths[name])))


@dataclass(frozen=True)
class ProfileInfo:
    id: int
    spec: ProfileSpec
    size: int
    max_group_size: int
    table: TableInfo  # any of those that use it: they number their actions alike


class Config:
    def __init__(self, p4info: Message, device_config: bytes) -> None:
        self.p4info = info = p4info
        self.device_config = device_config
        self.pipeline = load_pipeline(device_config, "p4_device_config")
        schema = self.pipeline.schema
        actions = {action.preamble.id: action for action in info.actions}
        self.tables = {
            table.preamble.id: TableInfo(table, self._table(table.preamble.name), actions)
            for table in info.tables
        }
        self.counters = {c.preamble.id: schema.counter_names[c.preamble.name] for c in info.counters}
        self.meters = {m.preamble.id: schema.meter_names[m.preamble.name] for m in info.meters}
        self.registers = {register.preamble.id: register for register in info.registers}
        self.digests = {digest.preamble.id: digest for digest in info.digests}
        self.value_sets = {value_set.preamble.id: value_set for value_set in info.value_sets}
        self.profiles = self._profiles()
        # For packet_in and packet_out: the width of each field of the header, by id.
        self.packet_headers: dict[str, dict[int, int]] = {
            header.preamble.name: {field.id: field.bitwidth for field in header.metadata}
            for header in info.controller_packet_metadata
        }

    def _table(self, name: str) -> TableSpec:
        schema = self.pipeline.schema
        return schema.tables.get(name) or schema.table_names[name]

    def _profiles(self) -> dict[int, ProfileInfo]:
        described = {profile.preamble.id: profile for profile in self.p4info.action_profiles}
        profiles: dict[int, ProfileInfo] = {}
        for table in self.tables.values():
            spec, info = table.spec.profile, described.get(table.profile_id)
            if spec is None and info is None:
                continue
            if spec is None or info is None or spec.has_selector != info.with_selector:
                raise InputError(
                    f"{table.spec.name}: the P4Info and the JSON give it different implementations."
                )
            first = profiles.setdefault(
                table.profile_id, ProfileInfo(table.profile_id, spec, info.size, info.max_group_size, table)
            ).table.spec
            if [(a.name, a.widths) for a in first.action_list] != [
                (a.name, a.widths) for a in table.spec.action_list
            ]:
                raise InputError(
                    f"{first.name} and {table.spec.name} share {spec.name}, so they need the same actions."
                )
        return profiles


@lru_cache(maxsize=CACHED_PIPELINES)
def load_config(config: bytes) -> tuple[Config, int | None]:
    """What a ForwardingPipelineConfig describes, and its cookie."""
    given = p4rt.ForwardingPipelineConfig.FromString(config)
    return Config(given.p4info, given.p4_device_config), (
        given.cookie.cookie if given.HasField("cookie") else None
    )
