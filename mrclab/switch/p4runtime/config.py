"""A pipeline with its P4Info: translates table entries between P4Runtime's messages and the switch's rows."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from grpc import StatusCode

from mrclab.bindings import Message, p4info_pb2
from mrclab.errors import InputError
from mrclab.fabric.program import Match, Prefix, Range, Ternary
from mrclab.switch.entries import to_entry, to_key, to_row
from mrclab.switch.p4runtime.status import StatusError, invalid
from mrclab.switch.pipeline import CACHED_PIPELINES, load_pipeline
from mrclab.switch.schema import ActionSpec, Key, Row, TableSpec

T = TypeVar("T")

_KINDS = {number: name.lower() for name, number in p4info_pb2.MatchField.MatchType.items()}


def by_id(objects: dict[int, T], object_id: int, what: str) -> T:
    if object_id not in objects:
        raise invalid(f"The P4Info has no {what} with id {object_id}.")
    return objects[object_id]


def number(data: bytes, width: int, name: str) -> int:
    value = int.from_bytes(data)
    if not data or value >> width:
        raise invalid(f"'{name}' needs a byte string that is not empty and fits in {width} bits.")
    return value


def canonical(value: int) -> bytes:
    """P4Runtime's form of a number: as few bytes as will hold it, and at least one."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


@dataclass(frozen=True)
class _MatchField:
    id: int
    name: str  # in the JSON
    kind: str
    width: int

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


@dataclass(frozen=True)
class _Action:
    id: int
    spec: ActionSpec
    scope: int
    parameters: dict[int, str]


class TableInfo:
    def __init__(self, info: Message, spec: TableSpec, actions: dict[int, Message]) -> None:
        self.id: int = info.preamble.id
        self.spec = spec
        kinds = [_KINDS.get(field.match_type, "") for field in info.match_fields]
        if [kind.replace("optional", "ternary") for kind in kinds] != [key.kind for key in spec.keys]:
            raise InputError(f"{spec.name}: the P4Info and the JSON give it different keys.")
        self._fields = {
            field.id: _MatchField(field.id, key.name, kind, key.width)
            for field, kind, key in zip(info.match_fields, kinds, spec.keys, strict=True)
        }
        self._actions = {}
        for reference in info.action_refs:
            action = by_id(actions, reference.id, "action")
            action_spec = spec.actions[action.preamble.name]
            if len(action.params) != len(action_spec.widths):
                raise InputError(f"{action_spec.name}: the P4Info and the JSON give it different parameters.")
            parameters = {p.id: name for p, name in zip(action.params, action_spec.widths, strict=True)}
            self._actions[reference.id] = _Action(reference.id, action_spec, reference.scope, parameters)
        self._actions_by_name = {action.spec.name: action for action in self._actions.values()}

    def key(self, entry: Message) -> Key:
        """None for the default entry."""
        if entry.is_default_action:
            if entry.match or entry.priority:
                raise invalid("A default entry has no key and no priority.")
            return None
        match = {}
        for message in entry.match:
            field = by_id(self._fields, message.field_id, f"key of {self.spec.name}")
            if field.name in match:
                raise invalid(f"'{field.name}' is matched twice.")
            match[field.name] = field.decode(message)
        return to_key(self.spec, match, entry.priority)

    def row(self, entry: Message) -> Row | None:
        """None if the entry names no action."""
        if not entry.HasField("action"):
            return None
        if entry.action.WhichOneof("type") != "action":
            raise invalid(f"{self.spec.name} takes an action, not a member or group of an action profile.")
        given = entry.action.action
        action = by_id(self._actions, given.action_id, f"action of {self.spec.name}")
        scopes = p4info_pb2.ActionRef
        if action.scope == (scopes.TABLE_ONLY if entry.is_default_action else scopes.DEFAULT_ONLY):
            rule = "cannot" if entry.is_default_action else "can only"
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

    def encode(self, key: Key, row: Row, message: Message, with_action: bool = True) -> None:
        """Fills in a TableEntry."""
        message.table_id = self.id
        message.is_default_action = key is None
        if row[0] < 0:
            return
        entry = to_entry(self.spec, key, row)
        message.priority = entry.priority
        for field in self._fields.values():
            if field.name in entry.match:
                field.encode(entry.match[field.name], message.match.add())
        if with_action and (action := self._actions_by_name.get(entry.action)):
            call = message.action.action
            call.action_id = action.id
            for param_id, name in action.parameters.items():
                call.params.add(param_id=param_id, value=canonical(entry.params[name]))


@dataclass(frozen=True)
class Update:
    type: int
    kind: str  # of entity
    entity: Message
    key: Key = None  # these two are decoded only for table entries
    row: Row | None = None


class Config:
    def __init__(self, p4info: bytes, device_config: bytes) -> None:
        self.p4info = info = p4info_pb2.P4Info.FromString(p4info)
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
        # For packet_in and packet_out: the width of each field of the header, by id.
        self.packet_headers: dict[str, dict[int, int]] = {
            header.preamble.name: {field.id: field.bitwidth for field in header.metadata}
            for header in info.controller_packet_metadata
        }

    def _table(self, name: str) -> TableSpec:
        schema = self.pipeline.schema
        return schema.tables.get(name) or schema.table_names[name]

    def update(self, update: Message) -> Update:
        kind = update.entity.WhichOneof("entity")
        if kind is None:
            raise StatusError(StatusCode.UNKNOWN, "The update has no entity.")
        if update.type not in (update.INSERT, update.MODIFY, update.DELETE):
            raise invalid("The update is not an INSERT, a MODIFY or a DELETE.")
        entity = getattr(update.entity, kind)
        if kind != "table_entry":
            return Update(update.type, kind, entity)
        table = by_id(self.tables, entity.table_id, "table")
        key = table.key(entity)
        return Update(
            update.type, kind, entity, key, None if update.type == update.DELETE else table.row(entity)
        )


load_config = lru_cache(CACHED_PIPELINES)(Config)
