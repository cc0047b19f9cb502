"""P4Runtime's messages as bytes, cut up and joined without parsing them.

Protobuf 3.20 is plain Python, and takes about a millisecond to carry a table entry to a switch and back. But a
fabric's entries share a few keys and actions, and messages that are joined end to end are merged. So each part
is encoded or parsed only once.
"""

from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from mrclab.bindings import Message, p4runtime_pb2

CACHED_PARTS = 8192

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def _number(message: str, name: str) -> int:
    return int(getattr(p4runtime_pb2, message).DESCRIPTOR.fields_by_name[name].number)


CONFIG = _number("SetForwardingPipelineConfigRequest", "config")
UPDATES = _number("WriteRequest", "updates")
ENTITY = _number("Update", "entity")
ENTITIES = _number("ReadResponse", "entities")
TABLE_ENTRY = _number("Entity", "table_entry")
_ACTION = _number("TableEntry", "action")


def as_field(number: int, message: bytes) -> bytes:
    return _varint(number << 3 | _DELIMITED) + _varint(len(message)) + message


def take_field(message: bytes, number: int) -> tuple[list[bytes], bytes]:
    """Each of the messages in that field, and all the other fields."""
    taken, others, at = [], [], 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        if (wire_type := tag & 7) == _DELIMITED:
            size, at = _read_varint(message, at)
        elif wire_type == _VARINT:
            size, at = 0, _read_varint(message, at)[1]
        elif (size := _FIXED_BYTES.get(wire_type, 0)) == 0:
            raise DecodeError(f"P4Runtime has no field of wire type {wire_type}.")
        at += size
        if at > len(message):
            raise DecodeError("It is cut short.")
        if tag == number << 3 | _DELIMITED:
            taken.append(message[at - size : at])
        else:
            others.append(message[start:at])
    return taken, b"".join(others)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    if at < len(message) and message[at] < 0x80:
        return message[at], at + 1
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return value, at + place + 1
    raise DecodeError("A number has no end.")


@lru_cache(maxsize=CACHED_PARTS)
def parsed(kind: Message, message: bytes) -> Message:
    """It is shared, so never change it."""
    return kind.FromString(message)


class SharedEntry:
    """Reads as a TableEntry. Its action and the rest of it are each shared with other entries."""

    def __init__(self, entry: bytes) -> None:
        actions, self.key_bytes = take_field(entry, _ACTION)
        self.action_bytes = b"".join(actions)
        self.action = parsed(p4runtime_pb2.TableAction, self.action_bytes)
        self._has_action = bool(actions)
        self._rest = parsed(p4runtime_pb2.TableEntry, self.key_bytes)

    def HasField(self, name: str) -> bool:
        return self._has_action if name == "action" else bool(self._rest.HasField(name))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rest, name)


class _EntityOfEntry:
    def __init__(self, entry: bytes) -> None:
        self.table_entry = SharedEntry(entry)

    def WhichOneof(self, name: str) -> str:
        return "table_entry"


def read_entity(entity: bytes) -> Message:
    """An Entity, only to be read."""
    entries, others = take_field(entity, TABLE_ENTRY)
    if len(entries) == 1 and not others:
        return _EntityOfEntry(entries[0])
    return p4runtime_pb2.Entity.FromString(entity)
