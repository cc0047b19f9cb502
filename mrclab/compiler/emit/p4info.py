"""P4Info, in protobuf's text format: what a controller may read and write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any
from zlib import crc32

from mrclab.compiler.check.annotations import annotated_number
from mrclab.compiler.lower import ir

Message = dict[str, Any]  # a list is a repeated field

# The first byte of an id, as P4Runtime assigns them.
_PREFIXES = {
    "action": 0x01,
    "table": 0x02,
    "controller_header": 0x04,
    "action_profile": 0x11,
    "counter": 0x12,
    "direct_counter": 0x13,
    "meter": 0x14,
    "direct_meter": 0x15,
    "register": 0x16,
    "digest": 0x17,
}
_UNITS = {"packets": "PACKETS", "bytes": "BYTES", "packets_and_bytes": "BOTH"}


class _Word(str):
    """An enum's value, which takes no quotes."""


def _preambles(kind: str, objects: Mapping[str, ir.Object]) -> dict[str, Message]:
    preambles, taken = {}, set()
    for name, known in objects.items():
        given = annotated_number(known.annotations, "id", known.place)
        number = (given or crc32(name.encode())) & 0xFFFFFF
        while number in taken or not number:
            if given:
                raise known.place.error(f"another {kind} has the id {given}, or it is zero. Choose another.")
            number = (number + 1) & 0xFFFFFF
        taken.add(number)
        words = name.split(".")
        suffixes = (".".join(words[start:]) for start in reversed(range(len(words))))
        alias = next(
            (s for s in suffixes if sum(f".{other}".endswith(f".{s}") for other in objects) == 1), name
        )
        preambles[name] = {"id": _PREFIXES[kind] << 24 | number, "name": name, "alias": alias, **_doc(known)}
    return preambles


def _doc(known: ir.Object) -> Message:
    doc = {
        word: "".join(known.annotations[word])
        for word in ("brief", "description")
        if word in known.annotations
    }
    return {"doc": doc or None}


def _members(members: Sequence[ir.Datum | ir.Key]) -> list[Message]:
    """Those with no @id count from 1, round those that have one."""
    given = [annotated_number(member.annotations, "id", member.place) for member in members]
    free = (number for number in count(1) if number not in given)
    written = []
    for at, (member, number) in enumerate(zip(members, given, strict=True)):
        if number and number in given[:at]:
            raise member.place.error(f"{member.name} has the id {number}, which is taken. Choose another.")
        width = member.field.width if isinstance(member, ir.Key) else member.width
        written.append({"id": number or next(free), "name": member.name, "bitwidth": width, **_doc(member)})
    return written


def p4info_text(program: ir.Program) -> str:
    actions: dict[str, ir.Action] = {}
    for action in (action for table in program.tables.values() for action in table.actions):
        if _members(actions.setdefault(action.name, action).parameters) != _members(action.parameters):
            raise action.place.error(f"two different actions are called {action.name}. Rename one.")
    action_heads, table_heads = _preambles("action", actions), _preambles("table", program.tables)
    profile_heads = _preambles("action_profile", program.profiles)
    digest_heads = _preambles("digest", program.digests)
    ids = {name: head["id"] for name, head in profile_heads.items()}  # of what a table can own
    arrays: Message = {}
    for kind in ("counter", "direct_counter", "meter", "direct_meter", "register"):
        found = {name: array for name, array in program.arrays.items() if array.kind == kind}
        heads = _preambles(kind, found)
        ids |= {name: head["id"] for name, head in heads.items()}
        arrays[f"{kind}s"] = [
            {"preamble": heads[name], **_array(each, table_heads)} for name, each in found.items()
        ]
    headers = _preambles("controller_header", program.controller_headers)
    info = {
        "pkg_info": {"arch": "v1model"},
        "tables": [
            {"preamble": table_heads[n], **_table(t, action_heads, ids)} for n, t in program.tables.items()
        ],
        "actions": [
            {"preamble": action_heads[n], "params": _members(a.parameters)} for n, a in actions.items()
        ],
        "action_profiles": [
            {"preamble": profile_heads[n], **_profile(p, table_heads)} for n, p in program.profiles.items()
        ],
        **arrays,
        "controller_packet_metadata": [
            {"preamble": headers[name], "metadata": _members(header.fields)}
            for name, header in program.controller_headers.items()
        ],
        "digests": [
            {"preamble": digest_heads[n], "type_spec": _digest_type(d)} for n, d in program.digests.items()
        ],
        "type_info": _type_info(program),
    }
    return "".join(
        [
            "# proto-file: p4/config/v1/p4info.proto\n# proto-message: p4.config.v1.P4Info\n\n",
            *_lines(info, ""),
        ]
    )


def _bitstring(width: int) -> Message:
    return {"bitstring": {"bit": {"bitwidth": width}}}


def _digest_type(digest: ir.Digest) -> Message:
    """Every member is given as a bit<W>: BMv2 refuses a P4Info with any other kind."""
    members = [_bitstring(field.width) for field in digest.fields.values()]
    if digest.shape == "struct":
        return {"struct": {"name": digest.name}}
    return {"tuple": {"members": members}} if digest.shape == "tuple" else members[0]


def _type_info(program: ir.Program) -> Message | None:
    structs = []
    for digest in program.digests.values():
        if digest.shape == "struct":
            members = [{"name": name, "type_spec": _bitstring(f.width)} for name, f in digest.fields.items()]
            structs.append({"key": digest.name, "value": {"members": members}})
    return {"structs": structs} if structs else None


def _profile(profile: ir.Profile, tables: Mapping[str, Message]) -> Message:
    limits = profile.limits
    return {
        "table_ids": [tables[name]["id"] for name in profile.tables],
        "with_selector": True if profile.algorithm else None,
        "size": profile.size,
        "max_group_size": limits.max_group_size,
        **({limits.semantics: {"max_member_weight": limits.max_member_weight}} if limits.semantics else {}),
    }


def _array(array: ir.Array, tables: Mapping[str, Message]) -> Message:
    if array.kind == "register":
        return {"type_spec": _bitstring(array.width), "size": array.size}
    extent = {"direct_table_id": tables[array.table]["id"]} if array.table else {"size": array.size}
    return {"spec": {"unit": _Word(_UNITS[array.unit])}, **extent}


def _table(table: ir.Table, actions: Mapping[str, Message], ids: Mapping[str, int]) -> Message:
    fields = _members(table.keys)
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
        "implementation_id": ids[table.profile.name] if table.profile else None,
        "direct_resource_ids": [ids[array.name] for array in (table.counter, table.meter) if array],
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
