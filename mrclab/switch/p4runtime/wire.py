"""Short cuts through protobuf's wire format.

The protobuf that p4runtime-shell pins is pure Python, and building its message objects would be most of a
fabric's boot time. So long answers are written directly, and the parts of a request that repeat from one
switch to the next are set aside unparsed, to serve as the keys of caches.
"""

from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

Message = Any  # the generated classes have no types

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_SINGLE_BYTES = [bytes([value]) for value in range(128)]


def _varint(value: int) -> bytes:
    if value < 128:
        return _SINGLE_BYTES[value]
    return bytes([value & 127 | 128]) + _varint(value >> 7)


@cache
def _tags(kind: Message) -> dict[str, tuple[bytes, bytes]]:
    return {
        field.name: (_varint(field.number << 3 | _VARINT), _varint(field.number << 3 | _DELIMITED))
        for field in kind.DESCRIPTOR.fields
    }


def encode(kind: Message, /, **fields: int | bytes | list[bytes] | None) -> bytes:
    """A message of natural numbers, byte strings and messages that are already encoded."""
    tags = _tags(kind)
    parts: list[bytes] = []
    for name, value in fields.items():
        if isinstance(value, bytes):
            parts += tags[name][1], _varint(len(value)), value
        elif isinstance(value, list):
            for item in value:
                parts += tags[name][1], _varint(len(item)), item
        elif value:
            parts += tags[name][0], _varint(value)
    return b"".join(parts)


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift, byte in enumerate(data[position : position + 10]):
        value |= (byte & 127) << 7 * shift
        if byte < 128:
            return value, position + shift + 1
    raise DecodeError("A number is cut short.")


def split(kind: Message, data: bytes, name: str) -> tuple[Message, list[bytes]]:
    """Parses all of a message but the field `name`, whose values come back as they were sent."""
    wanted = kind.DESCRIPTOR.fields_by_name[name].number << 3 | _DELIMITED
    rest, values, position = [], [], 0
    while position < len(data):
        start = position
        tag, position = _read_varint(data, position)
        size = {_FIXED64: 8, _FIXED32: 4}.get(tag & 7, 0)
        if tag & 7 in (_VARINT, _DELIMITED):
            number, position = _read_varint(data, position)
            size = number if tag & 7 == _DELIMITED else 0
        position += size
        if position > len(data):
            raise DecodeError("A field is cut short.")
        if tag == wanted:
            values.append(data[position - size : position])
        else:
            rest.append(data[start:position])
    return kind.FromString(b"".join(rest)), values


def canonical(value: int) -> bytes:
    """P4Runtime's form of a number: as few bytes as will hold it, and at least one."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)
