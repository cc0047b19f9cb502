"""The variables that hold one packet: its headers, its metadata and the target's own notes on it."""

import re
from dataclasses import dataclass, field

from mrclab.switch.document import Node
from mrclab.switch.generator.algebra import MAX_WIDTH, binary, bits, clamp, join, ones, piece, signed
from mrclab.switch.generator.ir import ONE, ZERO, Assign, Block, Expr, const, var

MAX_FRAME_BYTES = ones(32)

NOW = var("now", 0, ones(128))
# The parameters of `leave`: when the packet left its queue, and that queue's depth as it joined and left.
LEFT_AT = var("left_at", 0, ones(128))
ENQUEUE_DEPTH = var("enqueue_depth", 0, ones(32))
DEQUEUE_DEPTH = var("dequeue_depth", 0, ones(32))
LEAVING = (LEFT_AT, ENQUEUE_DEPTH, DEQUEUE_DEPTH)
LENGTH = var("length", 0, MAX_FRAME_BYTES)  # of the frame as received
CURSOR = var("cursor", 0, MAX_FRAME_BYTES)  # where the payload starts
ARRIVAL_PORT = var("arrival_port", 0, ones(32))
# The length with headers added and removed, which egress sees as packet_length.
EDITED_LENGTH = var("edited_length", -ones(40), ones(40))
TRUNCATE_AT = var("truncate_at", 0, MAX_FRAME_BYTES)
EXITED = var("exited", 0, 1)
CLONE_SESSION = var("clone_session", -1, ones(15))
CLONE_LIST = var("clone_list", 0, ones(16))
RESUBMIT_LIST = var("resubmit_list", 0, ones(16))
RECIRCULATE_LIST = var("recirculate_list", 0, ones(16))
QUEUE_PRIORITY = var("queue_priority", 0, ones(32))
OUT_PORT = var("out_port", 0, ones(32))

# What the primitives have asked the target to do, and the values that ask for nothing.
REQUESTS = {
    TRUNCATE_AT: MAX_FRAME_BYTES,
    EXITED: 0,
    CLONE_SESSION: -1,
    CLONE_LIST: 0,
    RESUBMIT_LIST: 0,
    RECIRCULATE_LIST: 0,
}


@dataclass(frozen=True)
class Field:
    value: Expr
    width: int  # the most, for a varbit
    is_signed: bool = False
    saturates: bool = False
    varying_width: Expr | None = None

    @property
    def size(self) -> Expr:
        return self.varying_width or const(self.width)

    def wrapped(self, value: Expr) -> Expr:
        return signed(value, self.width) if self.is_signed else bits(value, 0, self.width)

    def store(self, value: Expr) -> Assign:
        if self.saturates:
            value = clamp(value, self.value.low, self.value.high)
        return Assign(self.value.text, self.wrapped(value))


@dataclass(eq=False)
class Header:
    type_name: str
    fields: dict[str, Field]
    valid: Expr
    is_metadata: bool
    rivals: list["Header"] = field(default_factory=list)  # the other members of its union

    @property
    def variables(self) -> list[Expr]:
        """Everything but the validity."""
        return [e for f in self.fields.values() for e in (f.value, f.varying_width) if e]

    @property
    def fixed_bytes(self) -> int:
        return sum(f.width for f in self.fields.values() if not f.varying_width) // 8

    @property
    def varbit(self) -> Field | None:
        return next((f for f in self.fields.values() if f.varying_width), None)

    @property
    def size_bytes(self) -> Expr:
        varying = binary(">>", self.varbit.size, const(3)) if self.varbit else ZERO
        return binary("+", varying, const(self.fixed_bytes))

    def serialised(self) -> Expr:
        return join(*(piece(f.value, f.size) for f in self.fields.values()))

    def set_valid(self, is_valid: bool) -> Block:
        if self.is_metadata:
            return []
        if not is_valid:
            return [Assign(self.valid.text, ZERO)]
        return [*(Assign(rival.valid.text, ZERO) for rival in self.rivals), Assign(self.valid.text, ONE)]


@dataclass(frozen=True)
class Stack:
    headers: list[Header]
    next: Expr


class Layout:
    def __init__(self, root: Node) -> None:
        self._names = 0
        types = root["header_types"].by_name()
        self.headers: dict[str, Header] = {}
        by_id = {}
        for name, node in root["headers"].by_name().items():
            header = self._header(name, node["header_type"].one_of(types, "header type"), node)
            self.headers[name] = by_id[node["id"].integer()] = header

        def members(node: Node) -> list[Header]:
            return [member.one_of(by_id, "header id") for member in node["header_ids"]]

        self.stacks = {}
        for name, node in root["header_stacks"].by_name().items():
            headers = members(node)
            if len({header.type_name for header in headers}) != 1:
                raise node.malformed("a stack needs headers of one type")
            self.stacks[name] = Stack(headers, self.variable(f"{name}_next", 0, len(headers)))
        self.unions = {name: members(node) for name, node in root["header_unions"].by_name().items()}
        for union in self.unions.values():
            for header in union:
                header.rivals = [other for other in union if other is not header]
        self.union_stacks = {
            name: self._union_stack(root, node)
            for name, node in root["header_union_stacks"].by_name().items()
        }
        self._aliases = {alias[0].text(): self.field(alias[1]) for alias in root["field_aliases"]}

    def _union_stack(self, root: Node, node: Node) -> dict[str, Stack]:
        """A stack for each member of the union. They share their `next`."""
        by_id = {
            union["id"].integer(): self.unions[name]
            for name, union in root["header_unions"].by_name().items()
        }
        unions = [union.one_of(by_id, "header union id") for union in node["header_union_ids"]]
        union_type = node["union_type"].one_of(root["header_union_types"].by_name(), "header union type")
        names = [member[0].text() for member in union_type["headers"]]
        shapes = {tuple(header.type_name for header in union) for union in unions}
        if len(shapes) != 1 or not names or len(unions[0]) != len(names):
            raise node.malformed("a stack needs unions of one type")
        following = self.variable(f"{node['name'].text()}_next", 0, len(unions))
        return {name: Stack([union[i] for union in unions], following) for i, name in enumerate(names)}

    def member_stack(self, reference: Node) -> Stack:
        """From the names of a stack of unions and of one member."""
        return reference[1].one_of(reference[0].one_of(self.union_stacks, "stack of unions"), "union member")

    def variable(self, hint: str, low: int, high: int) -> Expr:
        """A new variable. The number keeps it apart from the others, and from every name of our own."""
        self._names += 1
        stem = re.sub(r"[^A-Za-z0-9]+", "_", hint)[-40:].lstrip("_0123456789")
        return var(f"{stem or 'field'}_{self._names}", low, high)

    def _header(self, name: str, header_type: Node, instance: Node) -> Header:
        if header_type["length_exp"].present:
            raise header_type.unsupported("a header whose length is an expression (length_exp)")
        is_metadata = instance["metadata"].flag()
        stem = "" if name in ("scalars", "standard_metadata") else f"{name}_"
        members = list(header_type["fields"])
        varying = [member for member in members if member[1].value == "*"]
        fixed_bits = sum(member[1].integer(0, MAX_WIDTH) for member in members if member not in varying)
        if len(varying) > 1 or (fixed_bits % 8 and not is_metadata):
            raise header_type.malformed("a header needs a whole number of bytes, and at most one varbit")
        fields = {}
        for member in members:
            hint = stem + member[0].text()
            if member in varying:
                most = header_type["max_length"].integer((fixed_bits + 7) // 8, MAX_WIDTH // 8)
                width = 8 * most - fixed_bits
                size = self.variable(f"{hint}_bits", 0, MAX_WIDTH)
                value = self.variable(hint, 0, ones(MAX_WIDTH))
                fields[member[0].text()] = Field(value, width, varying_width=size)
                continue
            width = member[1].integer()
            is_signed = member[2].flag() and width > 0
            low = -(1 << width - 1) if is_signed else 0
            value = self.variable(hint, low, low + ones(width))
            fields[member[0].text()] = Field(value, width, is_signed, member[3].flag())
        if len(fields) != len(members):
            raise header_type.malformed("two fields have the same name")
        valid = ONE if is_metadata else self.variable(f"{name}_valid", 0, 1)
        return Header(header_type["name"].text(), fields, valid, is_metadata)

    def header(self, name: Node) -> Header:
        return name.one_of(self.headers, "header")

    def field(self, reference: Node) -> Field:
        return self.member(self.header(reference[0]), reference[1])

    @staticmethod
    def member(header: Header, name: Node) -> Field:
        return Field(header.valid, 1) if name.value == "$valid$" else name.one_of(header.fields, "field")

    def target_field(self, name: str) -> Field | None:
        """A field that the target itself reads or writes, if the program has it."""
        header, member = name.split(".")
        if name in self._aliases or header not in self.headers:
            return self._aliases.get(name)
        return self.headers[header].fields.get(member)

    @property
    def metadata(self) -> list[Expr]:
        return [e for header in self.headers.values() if header.is_metadata for e in header.variables]

    @property
    def header_state(self) -> list[Expr]:
        headers = [header for header in self.headers.values() if not header.is_metadata]
        variables = [e for header in headers for e in (header.valid, *header.variables)]
        stacks = [
            *self.stacks.values(),
            *(next(iter(members.values())) for members in self.union_stacks.values()),
        ]
        return variables + [stack.next for stack in stacks]
