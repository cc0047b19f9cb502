"""P4Info, in protobuf's text format: what a controller may read and write."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from zlib import crc32

from mrclab.compiler.lower import ir

Message = dict[str, Any]  # a list is a repeated field

# The first byte of an id, as P4Runtime assigns them.
_PREFIXES = {
    "action": 0x01,
    "table": 0x02,
    "controller_header": 0x04,
    "counter": 0x12,
    "direct_counter": 0x13,
    "meter": 0x14,
    "direct_meter": 0x15,
    "register": 0x16,
}
_UNITS = {"packets": "PACKETS", "bytes": "BYTES", "packets_and_bytes": "BOTH"}


class _Word(str):
    """An enum's value, which takes no quotes."""


def _preambles(kind: str, objects: Mapping[str, ir.Object | None]) -> dict[str, Message]:
    preambles, taken = {}, set()
    for name, known in objects.items():
        given = "".join(known.annotations.get("id", [])) if known else ""
        try:
            number = int(given, 0) & 0xFFFFFF if given else crc32(name.encode()) & 0xFFFFFF
        except ValueError:
            assert known is not None
            raise known.place.error("write an id as a plain number, like @id(7).") from None
        while number in taken or not number:
            if given and known:
                raise known.place.error(f"another {kind} has the id {given}, or it is zero. Choose another.")
            number = (number + 1) & 0xFFFFFF
        taken.add(number)
        words = name.split(".")
        suffixes = (".".join(words[start:]) for start in reversed(range(len(words))))
        alias = next(
            (s for s in suffixes if sum(f".{other}".endswith(f".{s}") for other in objects) == 1), name
        )
        preambles[name] = {"id": _PREFIXES[kind] << 24 | number, "name": name, "alias": alias}
    return preambles


def _widths(widths: Mapping[str, int]) -> list[Message]:
    return [{"id": at, "name": name, "bitwidth": width} for at, (name, width) in enumerate(widths.items(), 1)]


def p4info_text(program: ir.Program) -> str:
    actions: dict[str, ir.Action] = {}
    for action in (action for table in program.tables.values() for action in table.actions):
        if actions.setdefault(action.name, action).parameters != action.parameters:
            raise action.place.error(f"two different actions are called {action.name}. Rename one.")
    action_heads, table_heads = _preambles("action", actions), _preambles("table", program.tables)
    array_ids: dict[str, int] = {}
    arrays: Message = {}
    for kind in ("counter", "direct_counter", "meter", "direct_meter", "register"):
        found = {name: array for name, array in program.arrays.items() if array.kind == kind}
        heads = _preambles(kind, found)
        array_ids |= {name: head["id"] for name, head in heads.items()}
        arrays[f"{kind}s"] = [
            {"preamble": heads[name], **_array(each, table_heads)} for name, each in found.items()
        ]
    headers = _preambles("controller_header", dict.fromkeys(program.controller_headers))
    info = {
        "pkg_info": {"arch": "v1model"},
        "tables": [
            {"preamble": table_heads[n], **_table(t, action_heads, array_ids)}
            for n, t in program.tables.items()
        ],
        "actions": [
            {"preamble": action_heads[n], "params": _widths(a.parameters)} for n, a in actions.items()
        ],
        **arrays,
        "controller_packet_metadata": [
            {"preamble": headers[name], "metadata": _widths(fields)}
            for name, fields in program.controller_headers.items()
        ],
    }
    return "".join(
        [
            "# proto-file: p4/config/v1/p4info.proto\n# proto-message: p4.config.v1.P4Info\n\n",
            *_lines(info, ""),
        ]
    )


def _array(array: ir.Array, tables: Mapping[str, Message]) -> Message:
    if array.kind == "register":
        return {"type_spec": {"bitstring": {"bit": {"bitwidth": array.width}}}, "size": array.size}
    extent = {"direct_table_id": tables[array.table]["id"]} if array.table else {"size": array.size}
    return {"spec": {"unit": _Word(_UNITS[array.unit])}, **extent}


def _table(table: ir.Table, actions: Mapping[str, Message], array_ids: Mapping[str, int]) -> Message:
    fields = _widths({key.name: key.field.width for key in table.keys})
    return {
        "match_fields": [
            f | {"match_type": _Word(key.kind.upper())} for f, key in zip(fields, table.keys, strict=True)
        ],
        "action_refs": [
            {"id": actions[a.name]["id"], "scope": a.scope and _Word(a.scope)} for a in table.actions
        ],
        "const_default_action_id": actions[table.default.action.name]["id"]
        if table.default_is_const
        else None,
        "direct_resource_ids": [array_ids[array.name] for array in (table.counter, table.meter) if array],
        "size": table.size,
        "idle_timeout_behavior": _Word("NOTIFY_CONTROL") if table.support_timeout else None,
        "is_const_table": True if table.entries is not None else None,
    }


def _lines(message: Message, indent: str) -> Iterator[str]:
    for name, field in message.items():
        for value in field if isinstance(field, list) else [] if field is None else [field]:
            if isinstance(value, dict):
                yield from (f"{indent}{name} {{\n", *_lines(value, indent + "  "), f"{indent}}}\n")
            else:
                yield f"{indent}{name}: {value if isinstance(value, _Word) else json.dumps(value, ensure_ascii=False)}\n"
