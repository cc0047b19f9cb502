"""What a switch and its controller say to each other unasked: packets and digests, by the names in P4Info."""

from collections.abc import Iterator, Mapping, Sequence

from mrclab.bindings import Message, p4runtime_pb2
from mrclab.errors import InputError, suggest


def octets(value: int, field: Message) -> bytes:
    """As P4Runtime writes a value of that key, parameter or field."""
    if not 0 <= value < 1 << field.bitwidth:
        raise InputError(f"{value} does not fit the {field.bitwidth} bits of '{field.name}'.")
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


class ControllerHeader:
    """The header that a program marks `@controller_header(name)`. It has no fields if there is none."""

    def __init__(self, info: Message, name: str) -> None:
        self._name = name
        headers = [header for header in info.controller_packet_metadata if header.preamble.name == name]
        self._fields = [field for header in headers for field in header.metadata]
        self._bits = sum(field.bitwidth for field in self._fields)
        self.size = (self._bits + 7) // 8

    def encode(self, values: Mapping[str, int]) -> list[Message]:
        """A field that is not given is 0."""
        known = [field.name for field in self._fields]
        for name in values:
            if name not in known:
                fix = suggest(name, known) if known else f'Mark a header @controller_header("{self._name}").'
                raise InputError(f"the program's {self._name} has no field '{name}'. {fix}")
        return [
            p4runtime_pb2.PacketMetadata(metadata_id=field.id, value=octets(values.get(field.name, 0), field))
            for field in self._fields
        ]

    def decode(self, metadata: Sequence[Message]) -> dict[str, int]:
        values = {item.metadata_id: int.from_bytes(item.value) for item in metadata}
        return {field.name: values.get(field.id, 0) for field in self._fields}

    def pack(self, values: Mapping[str, int]) -> bytes:
        header = 0
        for field, item in zip(self._fields, self.encode(values), strict=True):
            header = (header << field.bitwidth) | int.from_bytes(item.value)
        return (header << (8 * self.size - self._bits)).to_bytes(self.size)

    def unpack(self, frame: bytes) -> dict[str, int]:
        header, shift, values = int.from_bytes(frame[: self.size]), 8 * self.size, {}
        for field in self._fields:
            shift -= field.bitwidth
            values[field.name] = (header >> shift) & ((1 << field.bitwidth) - 1)
        return values


class Digests:
    def __init__(self, info: Message) -> None:
        self.names: dict[int, str] = {digest.preamble.id: digest.preamble.name for digest in info.digests}
        self._fields = {
            digest.preamble.name: [
                m.name for m in info.type_info.structs[digest.type_spec.struct.name].members
            ]
            for digest in info.digests
            if digest.type_spec.HasField("struct")
        }

    def named(self, digest: str, values: Sequence[int]) -> dict[str, int]:
        """The fields of a flat struct go by their names, and any others by their places, from 0."""
        names = self._fields.get(digest, [])
        if len(names) != len(values):
            names = [str(place) for place in range(len(values))]
        return dict(zip(names, values, strict=True))


def numbers_in(data: Message) -> Iterator[int]:
    """Those of a P4Data, in order."""
    kind = data.WhichOneof("data")
    if kind in ("struct", "tuple"):
        for member in getattr(data, kind).members:
            yield from numbers_in(member)
    else:
        yield int(data.bool) if kind == "bool" else int.from_bytes(data.bitstring)
