"""Reads and writes of the parser's value sets."""

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.fabric.program import Match
from mrclab.switch.entries import to_tests
from mrclab.switch.p4runtime.config import Add, Config, MatchField, Update, by_id, decode_match, selected
from mrclab.switch.p4runtime.status import StatusError, invalid
from mrclab.switch.schema import KeySpec
from mrclab.switch.switch import Switch


class ValueSets:
    def __init__(self, config: Config, switch: Switch) -> None:
        self._config = config
        self._state = switch.state
        self._members: dict[int, list[dict[str, Match]]] = {}

    def write(self, update: Update) -> None:
        entry = update.entity
        info = by_id(self._config.value_sets, entry.value_set_id, "value set")
        spec, fields = self._config.pipeline.schema.value_set_names[info.preamble.name], _fields(info)
        if sum(field.width for field in fields.values()) != spec.width:
            raise invalid(f"{spec.name}: the P4Info and the JSON give it different widths.")
        if len(entry.members) > info.size:
            message = f"{spec.name} holds at most {info.size} members. Raise its size."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        keys = [KeySpec(f.name, f.kind.replace("optional", "ternary"), f.width, -1) for f in fields.values()]
        members = [decode_match(fields, member.match, spec.name) for member in entry.members]
        tests = [to_tests(spec.name, keys, member) for member in members]
        if len(set(tests)) < len(tests):
            raise StatusError(StatusCode.ALREADY_EXISTS, f"{spec.name} is given the same member twice.")
        self._state.value_sets[spec.number] = tests
        self._members[entry.value_set_id] = members

    def read(self, wanted: Message, add: Add) -> None:
        for set_id, info in selected(self._config.value_sets, wanted.value_set_id, "value set"):
            entry, fields = add().value_set_entry, _fields(info)
            entry.value_set_id = set_id
            for member in self._members.get(set_id, ()):
                message = entry.members.add()
                for field in fields.values():
                    if field.name in member:
                        field.encode(member[field.name], message.match.add())


def _fields(info: Message) -> dict[int, MatchField]:
    """A value set of a plain bit<W> has one field, with no name."""
    return {
        field.id: MatchField.of(field, field.name or f"field {field.id}", field.bitwidth)
        for field in info.match
    }
