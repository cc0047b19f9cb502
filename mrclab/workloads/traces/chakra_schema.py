"""The fields of Chakra's protobuf messages that a replay needs.

Chakra's own package needs protobuf 6, and p4runtime-shell holds an environment to protobuf 3.
"""

from enum import IntEnum
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


class NodeType(IntEnum):
    INVALID_NODE = 0
    METADATA_NODE = 1
    MEM_LOAD_NODE = 2
    MEM_STORE_NODE = 3
    COMP_NODE = 4
    COMM_SEND_NODE = 5
    COMM_RECV_NODE = 6
    COMM_COLL_NODE = 7


class CommType(IntEnum):
    ALL_REDUCE = 0
    REDUCE = 1
    ALL_GATHER = 2
    GATHER = 3
    SCATTER = 4
    BROADCAST = 5
    ALL_TO_ALL = 6
    REDUCE_SCATTER = 7
    REDUCE_SCATTER_BLOCK = 8
    BARRIER = 9


# Each field's number, by its type and name. An attribute has a name and one of the other fields.
_MESSAGES = {
    "Flags": {"repeated bool values": 1},
    "Inputs": {"bytes values": 1},
    "Attribute": {
        "bytes name": 1,
        "double double_val": 3,
        "float float_val": 5,
        "int32 int32_val": 7,
        "int64 int64_val": 9,
        "uint32 uint32_val": 11,
        "uint64 uint64_val": 13,
        "sint32 sint32_val": 15,
        "sint64 sint64_val": 17,
        "fixed32 fixed32_val": 19,
        "fixed64 fixed64_val": 21,
        "sfixed32 sfixed32_val": 23,
        "sfixed64 sfixed64_val": 25,
        "bool bool_val": 27,
        "Flags bool_list": 28,
        "bytes string_val": 29,
    },
    "Node": {
        "uint64 id": 1,
        "bytes name": 2,
        "int32 type": 3,
        "repeated uint64 ctrl_deps": 4,
        "repeated uint64 data_deps": 5,
        "uint64 duration_micros": 7,
        "bytes inputs": 8,  # an Inputs, decoded only where it is needed
        "repeated bytes attr": 10,  # each an Attribute. Most repeat, and are decoded once
    },
}


def _classes() -> dict[str, Any]:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="chakra.proto")  # proto2, which tells a zero from no value
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for declaration, number in fields.items():
            *repeated, kind, field_name = declaration.split()
            label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            added = message.field.add(name=field_name, number=number, label=label)
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    # protobuf 4.22 brought the first of these, and protobuf 6 removed the second.
    class_of = (
        getattr(message_factory, "GetMessageClass", None) or message_factory.MessageFactory().GetPrototype
    )
    return {name: class_of(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


MESSAGES = _classes()
