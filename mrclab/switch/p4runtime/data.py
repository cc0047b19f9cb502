"""Numbers as P4Runtime carries them: byte strings, and the P4Data of digests and registers."""

from collections.abc import Iterator

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented


def number(data: bytes, width: int, name: str, is_signed: bool = False) -> int:
    """The bits of the value, so never negative."""
    value = int.from_bytes(data, signed=is_signed)
    lowest = -(1 << width - 1) if is_signed else 0
    if not data or (value - lowest) >> width:
        message = f"'{name}' needs a byte string that is not empty and fits in {width} bits."
        raise StatusError(StatusCode.OUT_OF_RANGE, message)
    return value & ((1 << width) - 1)


def canonical(value: int) -> bytes:
    """P4Runtime's form of a number: as few bytes as will hold it, and at least one."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def _canonical_signed(bits: int, width: int) -> bytes:
    value = bits - (bits >> (width - 1) << width)
    return value.to_bytes(max(value, ~value).bit_length() // 8 + 1, signed=True)


class DataType:
    """A type of the P4Info. The switch holds a value of it as a flat list of numbers."""

    def __init__(self, spec: Message, types: Message, owner: str) -> None:
        self._owner = owner
        self._members: list[DataType] = []
        self._width, self._is_signed = 1, False
        # A `type` is held as what it stands for.
        for _ in types.new_types:
            if spec.HasField("new_type") and spec.new_type.name in types.new_types:
                spec = types.new_types[spec.new_type.name].original_type
        self._kind = spec.WhichOneof("type_spec")
        if self._kind == "bitstring" and not spec.bitstring.HasField("varbit"):
            self._is_signed = spec.bitstring.HasField("int")
            self._width = max(spec.bitstring.int.bitwidth, spec.bitstring.bit.bitwidth, 1)
        elif self._kind == "serializable_enum" and spec.serializable_enum.name in types.serializable_enums:
            self._kind = "enum_value"
            self._width = max(
                types.serializable_enums[spec.serializable_enum.name].underlying_type.bitwidth, 1
            )
        elif self._kind == "struct" and spec.struct.name in types.structs:
            members = types.structs[spec.struct.name].members
            self._members = [DataType(member.type_spec, types, owner) for member in members]
        elif self._kind == "tuple":
            self._members = [DataType(member, types, owner) for member in spec.tuple.members]
        elif self._kind != "bool":
            raise unimplemented(f"the type of {owner}; use bit<W>, int<W>, bool, or a struct of those")
        self.is_scalar = self._kind not in ("struct", "tuple")
        self.count: int = 1 if self.is_scalar else sum(member.count for member in self._members)

    def encode(self, values: Iterator[int], data: Message) -> None:
        """Fills in a P4Data with the next `count` values."""
        if not self.is_scalar:
            for member in self._members:
                member.encode(values, getattr(data, self._kind).members.add())
            return
        bits = next(values) & ((1 << self._width) - 1)
        if self._kind == "bool":
            data.bool = bool(bits)
        else:
            setattr(
                data, self._kind, _canonical_signed(bits, self._width) if self._is_signed else canonical(bits)
            )

    def decode(self, data: Message) -> int:
        """Of a scalar."""
        if data.WhichOneof("data") != self._kind:
            raise invalid(f"The data of {self._owner} must be given as `{self._kind}`.")
        if self._kind == "bool":
            return int(data.bool)
        return number(getattr(data, self._kind), self._width, self._owner, self._is_signed)
