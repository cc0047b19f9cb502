"""The whole JSON document that BMv2 loads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mrclab.compiler.emit.operands import Json, Operands, hexadecimal, number, test, typed
from mrclab.compiler.emit.parser import TEST_FIELD, ParserWriter
from mrclab.compiler.emit.pipelines import PipelineWriter
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.storage import unused_name

FORMAT_VERSION = [2, 23]


def _numbered(items: Iterable[tuple[str, Json]], first: int = 0) -> list[Json]:
    return [{"name": name, "id": at, **item} for at, (name, item) in enumerate(items, first)]


def bmv2_json(program: ir.Program, source: Path) -> Json:
    operands = Operands(source.parent)
    pipelines = PipelineWriter(operands, list(program.profiles.values()))
    program.headers[ir.SCALARS].fields[TEST_FIELD.name] = TEST_FIELD.width
    document = {
        **_layout(program),
        "errors": [[name, value] for name, value in program.errors.items()],
        "enums": [],
        "parsers": [ParserWriter(operands, program.errors).parser(program.parser)],
        "parse_vsets": [],
        "deparsers": _numbered([("deparser", {"order": program.emitted, "primitives": []})]),
        **_arrays(program),
        "pipelines": [
            pipelines.pipeline("ingress", program.ingress),
            pipelines.pipeline("egress", program.egress),
        ],
        "actions": pipelines.actions,
        "checksums": _numbered(
            (f"cksum_{at}", _checksum(step, operands)) for at, step in enumerate(program.checksums)
        ),
    }
    field_lists = [
        (f"fl_{at}", {"elements": list(map(number, kept.fields))})
        for kept, at in operands.field_lists.items()
    ]
    return document | {
        "calculations": _numbered((name, _calculation(each)) for each, name in operands.calculations.items()),
        "field_lists": _numbered(field_lists, first=1),
        "field_aliases": [[alias, [field.header, field.name]] for alias, field in program.aliases.items()],
        "learn_lists": [
            {"name": name, "id": digest.number, "elements": list(map(number, digest.fields.values()))}
            for name, digest in program.digests.items()
        ],
        "force_arith": [],
        "extern_instances": [],
        "program": source.name,
        "__meta__": {"version": FORMAT_VERSION, "compiler": "mrclab"},
    }


def _header_type(header: ir.Header) -> Json:
    fields: list[list[Any]] = [
        [name, "*"] if name == header.varbit else [name, width, False]
        for name, width in header.fields.items()
    ]
    total = sum(header.fields.values())
    if header.varbit:
        return {"fields": fields, "max_length": (total + 7) // 8}
    return {"fields": [*fields, ["padding$", -total % 8, False]] if total % 8 else fields}


def _layout(program: ir.Program) -> Json:
    types: dict[str, Json] = {}
    type_of = {}
    for name, header in program.headers.items():
        shape = _header_type(header)
        type_of[name] = (
            header.type_name if types.get(header.type_name) == shape else unused_name(header.type_name, types)
        )
        types[type_of[name]] = shape
    ids = {name: at for at, name in enumerate(program.headers)}
    headers = {
        name: {"header_type": type_of[name], "metadata": header.is_metadata, "pi_omit": True}
        for name, header in program.headers.items()
    }
    stacks = {
        name: {
            "header_type": type_of[members[0]],
            "size": len(members),
            "header_ids": [ids[each] for each in members],
        }
        for name, members in program.stacks.items()
    }
    union_types, unions = {}, {}
    for name, union in program.unions.items():
        union_types[name] = {"headers": [[member, type_of[header]] for member, header in union.items()]}
        unions[name] = {
            "union_type": name,
            "header_ids": [ids[header] for header in union.values()],
            "pi_omit": True,
        }
    return {
        "header_types": _numbered(types.items()),
        "headers": _numbered(headers.items()),
        "header_stacks": _numbered(stacks.items()),
        "header_union_types": _numbered(union_types.items()),
        "header_unions": _numbered(unions.items()),
        "header_union_stacks": [],
    }


def _arrays(program: ir.Program) -> Json:
    kinds: dict[str, dict[str, Json]] = {"counter": {}, "meter": {}, "register": {}}
    for array in program.arrays.values():
        kind = array.kind.removeprefix("direct_")
        written: Json = {"binding": array.table} if array.table else {"size": array.size}
        written |= {"bitwidth": array.width} if kind == "register" else {"is_direct": array.table is not None}
        if kind == "meter":
            written |= {"rate_count": 2, "type": array.unit}
        if kind == "meter" and array.table:
            written["size"] = program.tables[array.table].capacity  # or BMv2 aborts
        if array.result:
            written["result_target"] = [array.result.header, array.result.name]
        kinds[kind][array.name] = written
    return {f"{kind}_arrays": _numbered(found.items()) for kind, found in kinds.items()}


def _calculation(calculation: ir.Calculation) -> Json:
    inputs = [
        typed("hexstr", hexadecimal(part.value, width)) | {"bitwidth": width}
        if isinstance(part, ir.Num)
        else number(part)
        for part, width in calculation.inputs
    ]
    return {
        "algo": calculation.algorithm,
        "input": inputs + [typed("payload", None)] * calculation.with_payload,
    }


def _checksum(step: ir.Primitive, operands: Operands) -> Json:
    condition, target, calculation = step.operands
    assert (
        isinstance(condition, ir.Expr)
        and isinstance(target, ir.Field)
        and isinstance(calculation, ir.Calculation)
    )
    return {
        **operands.source(step.place),
        "target": [target.header, target.name],
        "type": "generic",
        "calculation": operands.calculation(calculation),
        "verify": step.name == "verify_checksum",
        "update": step.name == "update_checksum",
        "if_cond": test(condition),
    }
