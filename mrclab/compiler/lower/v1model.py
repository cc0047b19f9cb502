"""The V1Switch: six blocks round one set of headers and metadata."""

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.calls import qualified
from mrclab.compiler.lower.externs import STANDARD_METADATA
from mrclab.compiler.lower.statements import Lowering
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.unwind import unwind
from mrclab.compiler.lower.values import Group, Instance, Value, fields_in, item
from mrclab.compiler.places import Place


def lower(checked: tree.CheckedProgram) -> ir.Program:
    main = checked.instances[-1]
    if main.value.type.name != "V1Switch" or not all(p.place.is_built_in for p in main.value.arguments):
        raise main.place.unsupported("any architecture but v1model's V1Switch")
    out = Storage(main.place)
    program, lowering = out.program, Lowering(out)
    program.errors = checked.errors
    lowering.statements([*checked.instances])
    package = lowering.variables[main.variable]
    assert isinstance(package, Instance)
    blocks = {p.name: block for p, block in package.arguments.items() if isinstance(block, Instance)}

    assert blocks["p"].routine is not None
    _, headers_parameter, meta_parameter, standard_parameter = blocks["p"].routine.parameters
    standard = lowering.externs.standard = _standard_metadata(out, standard_parameter.type)
    out.place = headers_parameter.place
    headers = out.allocate(
        headers_parameter.type, "" if t.is_kind(headers_parameter.type, "struct") else "hdr"
    )
    out.place = meta_parameter.place
    meta = out.allocate(meta_parameter.type, "meta")
    _note_field_lists(lowering, meta, meta_parameter.type)
    own = {field for field in fields_in(meta) if field.header == ir.SCALARS}
    lowering.externs.metadata = own | fields_in(standard)

    def run(stage: str, name: str, *arguments: Value) -> ir.Block:
        lowering.externs.stage, lowering.exited, out.place = stage, out.temporary(1), blocks[name].place
        with out.capture() as block:
            lowering.apply(blocks[name], list(arguments), is_fresh=True)
        return unwind(block)[0]

    def only(wanted: str, stage: str, name: str, *arguments: Value) -> list[ir.Primitive]:
        steps = run(stage, name, *arguments)
        for step in steps:
            if not (isinstance(step, ir.Primitive) and step.name == wanted):
                raise step.place.error(
                    f"BMv2's {stage} can only call {wanted}() on plain fields and headers. Move this out."
                )
        return [step for step in steps if isinstance(step, ir.Primitive)]

    program.parser = run(
        "parser", "p", Instance(t.Type("packet_in"), "", main.place), headers, meta, standard
    )
    program.checksums = only("verify_checksum", "checksum verification", "vr", headers, meta)
    program.ingress = run("ingress", "ig", headers, meta, standard)
    program.egress = run("egress", "eg", headers, meta, standard)
    program.checksums += only("update_checksum", "checksum update", "ck", headers, meta)
    emits = only("emit", "deparser", "dep", Instance(t.Type("packet_out"), "", main.place), headers)
    program.emitted = [
        header.name for step in emits for header in step.operands if isinstance(header, ir.Named)
    ]
    program.arrays = {name: array for name, array in program.arrays.items() if array.size or array.table}
    program.profiles = {name: profile for name, profile in program.profiles.items() if profile.tables}
    for type_ in checked.declared_types:
        if isinstance(type_, t.Record) and (names := type_.annotations.get("", {}).get("controller_header")):
            place = type_.place or main.place
            fields = _controller_fields(type_, "", place)
            program.controller_headers[names[0]] = ir.ControllerHeader(
                names[0], place, type_.annotations[""], fields
            )
    return program


def _controller_fields(type_: t.Record, prefix: str, place: Place) -> list[ir.Datum]:
    fields = []
    for key, part in type_.fields.items():
        name = qualified(prefix, key, type_.annotations[key])
        if isinstance(part, t.Record):
            fields += _controller_fields(part, name, place)
        elif (width := t.scalar_width(part)) is not None:
            fields.append(ir.Datum(name, place, type_.annotations[key], width))
        else:
            raise place.error(f"a controller's header cannot hold {part}. Give each field a fixed width.")
    return fields


def _standard_metadata(out: Storage, type_: t.Type) -> Value:
    assert isinstance(type_, t.Record)
    fields = out.header(type_, STANDARD_METADATA, is_metadata=True).items
    for name, field in fields.items():
        if (group := type_.annotations[name].get("group")) and isinstance(field, ir.Field):
            out.program.aliases[f"{group[0]}.{name}"] = field
    return Group(fields)


def _note_field_lists(lowering: Lowering, value: Value, type_: t.Type) -> None:
    """The metadata that clones, resubmitted and recirculated packets keep."""
    if not (isinstance(type_, t.Record) and type_.kind == "struct"):
        return
    for name, part in type_.fields.items():
        fields = sorted(fields_in(item(value, name)), key=lambda field: (field.header, field.name))
        for number in type_.field_lists.get(name, ()):
            if any(field.header != ir.SCALARS for field in fields):
                raise lowering.out.place.unsupported(f"@field_list on '{name}', which holds a header")
            lowering.externs.field_lists.setdefault(number, []).extend(fields)
        _note_field_lists(lowering, item(value, name), part)
