"""Puts the parser, the controls and the deparser together as simple_switch does, and generates the module.

`receive` is all of them in one function. If egress has work to do on a packet, that part is an inner function,
`leave`, which the packet's port calls when its turn comes. A packet that is cloned, multicast, resubmitted or recirculated
leaves it for `replication`, which needs the stages one by one; those are generated only if it can happen.
"""

from dataclasses import dataclass

from mrclab.switch.document import Node
from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator import layout as packet
from mrclab.switch.generator import parser, render, waiting
from mrclab.switch.generator.control import Control
from mrclab.switch.generator.ir import (
    LATER,
    ONE,
    ZERO,
    Assign,
    Block,
    Do,
    Expr,
    If,
    Return,
    call,
    code,
    const,
    statements,
    var,
)
from mrclab.switch.generator.layout import Layout
from mrclab.switch.generator.operands import Operands, truncated
from mrclab.switch.generator.packing import lower_frame_access
from mrclab.switch.generator.primitives import Primitives
from mrclab.switch.generator.propagate import propagate
from mrclab.switch.generator.prune import prune
from mrclab.switch.replication import Slots
from mrclab.switch.schema import DROP_PORT, PRIORITY_QUEUES, Schema

_REQUIRED = ("ingress_port", "packet_length", "instance_type", "egress_spec", "egress_port")
# The variables that `replication` finds by name.
_HANDED_OVER = (
    packet.LENGTH,
    packet.EDITED_LENGTH,
    packet.ARRIVAL_PORT,
    packet.OUT_PORT,
    packet.QUEUE_PRIORITY,
    packet.TRUNCATE_AT,
    packet.CLONE_SESSION,
    packet.CLONE_LIST,
    packet.RESUBMIT_LIST,
    packet.RECIRCULATE_LIST,
)
_DROPPED = Return(call("dropped"))
_QUEUE_VALUES = {
    "queueing_metadata.enq_timestamp": packet.NOW,
    "queueing_metadata.enq_qdepth": packet.ENQUEUE_DEPTH,
    "queueing_metadata.deq_timedelta": alg.binary("-", packet.LEFT_AT, packet.NOW),
    "queueing_metadata.deq_qdepth": packet.DEQUEUE_DEPTH,
    "intrinsic_metadata.egress_global_timestamp": packet.LEFT_AT,
}


@dataclass(frozen=True)
class Generated:
    source: str  # defines build(state), which gives one switch its `receive`
    messages: list[str]
    slots: Slots
    needs_all_queued: bool
    # For another back end: `receive`, and the Python that it may use.
    body: Block
    prelude: list[list[str]]


def generate(root: Node, layout: Layout, schema: Schema) -> Generated:
    program = _V1Model(root, layout, schema)
    body = program.optimised(program.receive())
    returned = [statement.value for statement in statements(body) if isinstance(statement, Return)]
    prelude = [_bindings(schema)]
    if replicates := any(e.text in ("after_ingress", "after_egress") for e in returned):
        stages = program.stages()
        for name, block in stages.items():
            leaving = [e.text for e in packet.LEAVING if name == "egress"]
            prelude.append(render.function(name, ", ".join(["frame, now, packet", *leaving]), block))
        prelude.append([f"replicator = state.replicator({', '.join(stages)})"])
    receive = render.function("receive", "frame, port, now", lower_frame_access(body))
    source = module([*prelude, receive, ["return receive"]])
    top_priority = max((e.args[1].high for e in returned if e.text in ("sent", "held")), default=0)
    # A link has only two queues, which tell no depth, and into which nothing can be put ahead.
    needs_all_queued = (
        replicates or program.reads_depth() or top_priority > 1 or program.holds_urgent_packets()
    )
    return Generated(source, program.primitives.messages, program.slots(), needs_all_queued, body, prelude)


def module(paragraphs: list[list[str]]) -> str:
    """The source that defines build(state) with these lines."""
    texts = ("\n".join(render.INDENT + line for line in lines) for lines in paragraphs)
    build = "def build(state):\n" + "\n\n".join(texts)
    return "\n".join([*render.struct_definitions(build), "", "", build, ""])


def _bindings(schema: Schema) -> list[str]:
    lines = ["randint = state.random.randint"]
    for table in schema.tables.values():
        if not (table.default and table.default_is_const):
            lines.append(f"table{table.number} = state.tables[{table.number}]")
        if table.keys:
            lines.append(f"lookup{table.number} = state.lookups[{table.number}]")
    for kind, arrays in (
        ("counter", schema.counters),
        ("register", schema.registers),
        ("meter", schema.meters),
    ):
        lines += [f"{kind}{array.number} = state.{kind}s[{array.number}]" for array in arrays.values()]
    return lines


class _V1Model:
    def __init__(self, root: Node, layout: Layout, schema: Schema) -> None:
        self.root = root
        self.layout = layout
        for name in _REQUIRED:
            if not layout.target_field(f"standard_metadata.{name}"):
                raise root.malformed(f"there is no standard_metadata.{name}; is this a v1model program?")
        self.primitives = Primitives(root, layout, schema)
        self.operands = Operands(layout)
        self.parser = parser.Parser(root, self.primitives).lower()
        self.ingress = Control(root, "ingress", self.primitives).lower()
        self.egress = Control(root, "egress", self.primitives).lower()
        notes = [packet.CURSOR, packet.LENGTH, packet.EDITED_LENGTH, packet.ARRIVAL_PORT]
        notes += [packet.OUT_PORT, packet.QUEUE_PRIORITY, *packet.REQUESTS]
        self.variables = [*layout.metadata, *layout.header_state, *notes]
        unknown = [packet.NOW.text, *(self._read(name).text for name in _QUEUE_VALUES)]
        self.has_egress_work = waiting.has_work(self.egress, unknown)

    def reads_depth(self) -> bool:
        depths = (self._read(f"queueing_metadata.{name}").text for name in ("enq_qdepth", "deq_qdepth"))
        return not waiting.reads(self.egress).isdisjoint(depths)

    def holds_urgent_packets(self) -> bool:
        urgent = self._write("intrinsic_metadata.priority", var("urgent", 1, PRIORITY_QUEUES - 1))
        return bool(urgent) and waiting.may_hold(self.has_egress_work, urgent)

    def optimised(self, block: Block) -> Block:
        shape = [parser.STATE, packet.CURSOR, packet.TRUNCATE_AT, *self.layout.header_state]
        return prune(propagate(block, [e.text for e in shape]))

    def receive(self) -> Block:
        port, output = var("port", 0, alg.ones(9)), var("output")
        egress_spec = self._read("standard_metadata.egress_spec")
        is_cloned = alg.compare(">=", packet.CLONE_SESSION, ZERO)
        leaves_ingress = [is_cloned, alg.truth(packet.RESUBMIT_LIST)]
        leaves_ingress.append(alg.truth(self._read("intrinsic_metadata.mcast_grp")))
        leaves_egress = [is_cloned, alg.truth(packet.RECIRCULATE_LIST)]
        is_dropped = alg.compare("==", egress_spec, const(DROP_PORT))
        priority = alg.bits(self._read("intrinsic_metadata.priority"), 0, 32)
        send: Block = [
            *self._update_checksums(),
            Assign(output.text, self._deparsed()),
            Return(call("sent", packet.OUT_PORT, packet.QUEUE_PRIORITY, truncated(output))),
        ]
        leave: Block = [
            *self._egress(),
            If(alg.some(leaves_egress), [self._hand_over("after_egress")]),
            If(is_dropped, [_DROPPED]),
            *send,
        ]
        is_whole = alg.compare("<=", packet.EDITED_LENGTH, packet.TRUNCATE_AT)
        size = alg.choose(is_whole, packet.EDITED_LENGTH, packet.TRUNCATE_AT)
        hold = Return(call("held", packet.OUT_PORT, packet.QUEUE_PRIORITY, size))
        return [
            *(Assign(e.text, const(packet.REQUESTS.get(e, 0))) for e in self.variables),
            Assign(packet.LENGTH.text, call("length", low=0, high=packet.MAX_FRAME_BYTES)),
            Assign(packet.EDITED_LENGTH.text, packet.LENGTH),
            Assign(packet.ARRIVAL_PORT.text, port),
            *self._write("standard_metadata.ingress_port", port),
            *self._write("standard_metadata.packet_length", packet.LENGTH),
            *self._write("intrinsic_metadata.ingress_global_timestamp", packet.NOW),
            *self._parse(),
            *self.ingress,
            If(alg.some(leaves_ingress), [self._hand_over("after_ingress")]),
            If(is_dropped, [_DROPPED]),
            *self._write("standard_metadata.instance_type", ZERO),
            Assign(packet.OUT_PORT.text, alg.bits(egress_spec, 0, 32)),
            Assign(packet.QUEUE_PRIORITY.text, priority),
            If(alg.compare(">=", priority, const(PRIORITY_QUEUES)), [_DROPPED]),
            *self._choose_port(),
            If(self.has_egress_work, [If(LATER, leave), hold]),
            *send,
        ]

    def stages(self) -> dict[str, Block]:
        """Each takes the packet's variables as a list, and all but the last give a new one back."""
        unpack = Do(code(f"[{', '.join(e.text for e in self.variables)}] = packet"))
        stages: dict[str, Block] = {
            "parse": [*self._parse(), Return(self._as_list())],
            "ingress": [*self.ingress, Return(self._as_list())],
            "egress": [*self._choose_port(), *self._egress(), Return(self._as_list())],
            "deparse": [*self._update_checksums(), Return(self._deparsed())],
        }
        return {name: [unpack, *lower_frame_access(self.optimised(block))] for name, block in stages.items()}

    def slots(self) -> Slots:
        position = {e.text: i for i, e in enumerate(self.variables)}

        def of(name: str) -> int | None:
            return position.get(self._read(name).text)

        field_lists: dict[int, list[int]] = {0: []}
        for field_list in self.root["field_lists"]:
            fields = [self.operands.fields(element)[0][1] for element in field_list["elements"]]
            kept = [e.text for field in fields for e in (field.value, field.size) if not e.is_const]
            field_lists[field_list["id"].integer()] = [position[name] for name in kept]
        return Slots(
            blank=[packet.REQUESTS.get(e, 0) for e in self.variables],
            metadata=len(self.layout.metadata),
            requests=len(self.variables) - len(packet.REQUESTS),
            field_lists=field_lists,
            multicast_group=of("intrinsic_metadata.mcast_grp"),
            replica_id=of("intrinsic_metadata.egress_rid"),
            priority=of("intrinsic_metadata.priority"),
            **{name: position[self._read(f"standard_metadata.{name}").text] for name in _REQUIRED[:-1]},
            **{e.text: position[e.text] for e in _HANDED_OVER},
        )

    def _as_list(self) -> Expr:
        return call("list", *self.variables)

    def _hand_over(self, method: str) -> Return:
        return Return(call(method, packet.NOW, self._as_list()))

    def _read(self, name: str) -> Expr:
        field = self.layout.target_field(name)
        return field.value if field else ZERO

    def _write(self, name: str, value: Expr) -> Block:
        field = self.layout.target_field(name)
        return [field.store(value)] if field else []

    def _parse(self) -> Block:
        block = [*self.parser, *self._write("standard_metadata.parser_error", parser.ERROR)]
        block += self._write("standard_metadata.checksum_error", ZERO)
        for checksum, applies, value in self._checksums("verify"):
            target = checksum["target"]
            is_wrong = alg.compare("!=", value, self.layout.field(target).value)
            applies = alg.both(alg.truth(self.layout.header(target[0]).valid), applies)
            block.append(If(applies, [If(is_wrong, self._write("standard_metadata.checksum_error", ONE))]))
        return block

    def _update_checksums(self) -> Block:
        return [
            If(applies, [self.layout.field(checksum["target"]).store(value)])
            for checksum, applies, value in self._checksums("update")
        ]

    def _checksums(self, use: str) -> list[tuple[Node, Expr, Expr]]:
        """Those to verify or to update, each with its condition and the value it should have."""
        found = []
        for node in self.root["checksums"]:
            if node["type"].text() != "generic":
                raise node.unsupported(f"a checksum of type '{node['type'].text()}'")
            if node[use].flag(default=True):
                applies = self.operands.test(node["if_cond"]) if node["if_cond"].present else ONE
                calculation = node["calculation"].one_of(self.primitives.calculations, "calculation")
                found.append((node, applies, self.operands.calculation(calculation)))
        return found

    def _choose_port(self) -> Block:
        return self._write_all(
            {
                "queueing_metadata.qid": packet.QUEUE_PRIORITY,
                "standard_metadata.egress_port": packet.OUT_PORT,
                "standard_metadata.egress_spec": const(DROP_PORT + 1),
                "standard_metadata.packet_length": packet.EDITED_LENGTH,
            }
        )

    def _egress(self) -> Block:
        return [*self._write_all(_QUEUE_VALUES), Assign(packet.NOW.text, packet.LEFT_AT), *self.egress]

    def _write_all(self, values: dict[str, Expr]) -> Block:
        return [statement for name, value in values.items() for statement in self._write(name, value)]

    def _deparsed(self) -> Expr:
        deparser = self.root["deparsers"].named("deparser")
        if list(deparser["primitives"]):
            raise deparser["primitives"].unsupported("a primitive in the deparser")
        parts = []
        for name in deparser["order"]:
            header = self.layout.header(name)
            if sum(field.width for field in header.fields.values()) % 8:
                raise name.malformed("only a whole number of bytes can be emitted")
            parts.append(alg.choose(alg.truth(header.valid), header.serialised(), alg.join()))
        return alg.join(*parts, Expr("tail", (packet.CURSOR,)))
