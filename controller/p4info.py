"""Table entries to and from P4Runtime's messages, by the names in a program's P4Info."""

from collections.abc import Callable, Hashable, Iterable
from math import ceil
from typing import TypeVar

from google.protobuf import text_format

from mrclab.bindings import Message, p4info_pb2, p4runtime_pb2
from mrclab.controller.stream import ControllerHeader, Digests, octets
from mrclab.encoded import CACHED_PARTS, SharedEntry
from mrclab.errors import InputError, MrclabError, suggest
from mrclab.fabric.program import Entry, Match, Prefix, Program, Range, Ternary

T = TypeVar("T")

_KINDS = p4info_pb2.MatchField


class Names:
    """The objects of one kind, by id, by full name and by every dotted suffix that is unique."""

    def __init__(self, kind: str, objects: Iterable[tuple[int, str, Message]]) -> None:
        self.kind = kind
        self._by_id: dict[int, Message] = {}
        self._full: dict[int, str] = {}
        self._ids: dict[str, list[int]] = {}
        for number, name, message in objects:
            self._by_id[number], self._full[number] = message, name
            for suffix in _suffixes(name):
                self._ids.setdefault(suffix, []).append(number)
        self._ids |= {name: [number] for number, name in self._full.items()}
        self.short = {
            number: next(suffix for suffix in _suffixes(name) if self._ids[suffix] == [number])
            for number, name in self._full.items()
        }

    def named(self, name: str) -> Message:
        if name not in self._ids:
            raise InputError(f"there is no {self.kind} '{name}'. {suggest(name, self.short.values())}")
        if len(numbers := self._ids[name]) > 1:
            raise InputError(f"'{name}' could be {' or '.join(self._full[n] for n in numbers)}.")
        return self._by_id[numbers[0]]

    def name_of(self, number: int) -> str:
        if number not in self.short:
            raise MrclabError(f"the switch runs another program: ours has no {self.kind} with id {number}.")
        return self.short[number]


class Pipeline:
    """A program as P4Runtime sees it. Parsing is slow, so all the switches share one."""

    def __init__(self, program: Program) -> None:
        self.config = p4runtime_pb2.ForwardingPipelineConfig(p4_device_config=program.json_path.read_bytes())
        info = self.config.p4info
        try:
            text_format.Merge(program.p4info_path.read_text(), info, allow_unknown_field=True)
        except text_format.ParseError as error:
            raise InputError(f"{program.p4info_path} is not P4Info: {error}") from None

        self.config_bytes: bytes = self.config.SerializeToString()
        # Entries share their keys and actions, so each of those is translated once.
        self._encoded: dict[Hashable, bytes] = {}
        self._decoded: dict[Hashable, Entry] = {}

        self.program = program
        self.packet_in, self.packet_out = (
            ControllerHeader(info, name) for name in ("packet_in", "packet_out")
        )
        self.digests = Digests(info)
        profiles = {profile.preamble.id: profile for profile in info.action_profiles}
        self.profiles: dict[int, Message] = {  # by their tables' ids
            table.preamble.id: profiles[table.implementation_id]
            for table in info.tables
            if table.implementation_id
        }
        self.counters: list[Message] = list(info.counters)
        self.tables = Names("table", [(t.preamble.id, t.preamble.name, t) for t in info.tables])
        actions = {action.preamble.id: action for action in info.actions}
        self._params = {
            number: Names(f"parameter of {action.preamble.name}", [(p.id, p.name, p) for p in action.params])
            for number, action in actions.items()
        }
        self._keys: dict[int, Names] = {}
        self._actions: dict[int, Names] = {}
        for table in info.tables:
            number, name = table.preamble.id, table.preamble.name
            self._keys[number] = Names(f"key of {name}", [(f.id, f.name, f) for f in table.match_fields])
            own = [(ref.id, actions[ref.id].preamble.name, actions[ref.id]) for ref in table.action_refs]
            self._actions[number] = Names(f"action of {name}", own)

    def encode(self, entry: Entry, message: Message) -> None:
        """Fill in a TableEntry."""
        self.encode_key(entry, message)
        self._encode_rest(entry, message)

    def to_bytes(self, entry: Entry) -> bytes:
        """A TableEntry."""

        def part(encode: Callable[[Entry, Message], None]) -> bytes:
            encode(entry, message := p4runtime_pb2.TableEntry())
            return bytes(message.SerializeToString())

        key = entry.table, repr([*entry.match.items()]), entry.priority
        rest = entry.table, entry.action, repr([*entry.params.items()]), entry.idle_timeout_s
        return _recall(self._encoded, key, lambda: part(self.encode_key)) + _recall(
            self._encoded, rest, lambda: part(self._encode_rest)
        )

    def from_shared(self, entry: SharedEntry) -> Entry:
        """As `decode`, for one that has an action of its own."""
        key = _recall(self._decoded, entry.key_bytes, lambda: self.decode_key(entry))
        call = _recall(self._decoded, (key.table, entry.action_bytes), lambda: self.decode(entry))
        return Entry(key.table, dict(key.match), call.action, dict(call.params), key.priority)

    def _encode_rest(self, entry: Entry, message: Message) -> None:
        self.encode_action(entry, self.tables.named(entry.table).preamble.id, message.action.action)
        if entry.idle_timeout_s:
            if not self.tables.named(entry.table).idle_timeout_behavior:
                raise InputError(f"{entry.table} has no idle timeouts. Give it `support_timeout = true`.")
            message.idle_timeout_ns = ceil(entry.idle_timeout_s * 1e9)

    def encode_key(self, entry: Entry, message: Message) -> None:
        table = self.tables.named(entry.table)
        message.table_id = number = table.preamble.id
        message.priority = entry.priority
        given = set()
        for name, match in entry.match.items():
            key = self._keys[number].named(name)
            given.add(key.id)
            _encode_match(key, match, message)
        for key in table.match_fields:
            if key.match_type == _KINDS.EXACT and key.id not in given:
                raise InputError(f"an entry of {entry.table} needs the key '{key.name}'.")
        message.match.sort(key=lambda field: field.field_id)

    def encode_action(self, entry: Entry, table_id: int, call: Message) -> None:
        action = self._actions[table_id].named(entry.action)
        call.action_id = action.preamble.id
        for name, value in entry.params.items():
            param = self._params[call.action_id].named(name)
            call.params.add(param_id=param.id, value=octets(value, param))
        if missing := {param.id for param in action.params} - {param.param_id for param in call.params}:
            name = self._params[call.action_id].name_of(min(missing))
            raise InputError(f"the action {entry.action} needs the parameter '{name}'.")

    def decode_key(self, message: Message) -> Entry:
        """The Entry in a TableEntry, with no action, under the shortest names that are unique."""
        table = self.tables.name_of(message.table_id)
        keys = self._keys[message.table_id]
        match = {keys.name_of(field.field_id): _decode_match(field) for field in message.match}
        return Entry(table, match, priority=message.priority)

    def decode(self, message: Message, call: Message | None = None) -> Entry:
        """With its own action, or with one that it has through an action profile."""
        key, call = self.decode_key(message), message.action.action if call is None else call
        action = self._actions[message.table_id].name_of(call.action_id)
        names = self._params[call.action_id]
        params = {names.name_of(param.param_id): int.from_bytes(param.value) for param in call.params}
        return Entry(key.table, key.match, action, params, key.priority)


def _recall(known: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    if (value := known.get(key)) is None:
        if len(known) >= CACHED_PARTS:
            known.clear()
        value = known[key] = make()
    return value


def _suffixes(name: str) -> list[str]:
    """Shortest first."""
    parts = name.split(".")
    return [".".join(parts[start:]) for start in reversed(range(len(parts)))]


def _encode_match(key: Message, match: Match, message: Message) -> None:
    """P4Runtime wants a key that matches everything left out, and no bit set outside a mask."""
    ones = (1 << key.bitwidth) - 1
    if isinstance(match, int):
        whole: dict[int, Match] = {
            _KINDS.LPM: Prefix(match, key.bitwidth),
            _KINDS.TERNARY: Ternary(match, ones),
            _KINDS.RANGE: Range(match, match),
        }
        match = whole.get(key.match_type, match)

    field: dict[str, dict[str, object]]
    match key.match_type, match:
        case _KINDS.EXACT, int(value):
            field = {"exact": {"value": octets(value, key)}}
        case _KINDS.OPTIONAL, int(value):
            field = {"optional": {"value": octets(value, key)}}
        case (_KINDS.LPM, Prefix(_, 0)) | (_KINDS.TERNARY, Ternary(_, 0)):
            return
        case _KINDS.LPM, Prefix(value, length):
            if not 0 < length <= key.bitwidth:
                raise InputError(f"'{key.name}' has {key.bitwidth} bits, so no prefix of {length}.")
            field = {"lpm": {"value": octets(value & ~(ones >> length), key), "prefix_len": length}}
        case _KINDS.TERNARY, Ternary(value, mask):
            field = {"ternary": {"value": octets(value & mask, key), "mask": octets(mask, key)}}
        case _KINDS.RANGE, Range(low, high):
            if (low, high) == (0, ones):
                return
            field = {"range": {"low": octets(low, key), "high": octets(high, key)}}
        case _:
            kind = _KINDS.MatchType.Name(key.match_type).lower()
            raise InputError(f"the match kind of '{key.name}' is {kind}, which cannot take {match!r}.")
    message.match.add(field_id=key.id, **field)


def _decode_match(field: Message) -> Match:
    match kind := field.WhichOneof("field_match_type"):
        case "lpm":
            return Prefix(int.from_bytes(field.lpm.value), field.lpm.prefix_len)
        case "ternary":
            return Ternary(int.from_bytes(field.ternary.value), int.from_bytes(field.ternary.mask))
        case "range":
            return Range(int.from_bytes(field.range.low), int.from_bytes(field.range.high))
        case _:
            return int.from_bytes(getattr(field, kind).value)
