"""digest(). BMv2 reads a digest's fields as the ingress ends, so each call copies its values to fields of their own."""

from collections.abc import Iterator

from mrclab.compiler.check import types as t
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.values import Value, item


def send_digest(out: Storage, receiver: ir.Expr, data: Value, type_: t.Type) -> None:
    members = list(_members(data, type_, ""))
    widths = {name: t.scalar_width(part) or 0 for name, _, part in members}
    if not widths or not all(widths.values()):
        raise out.place.error("a digest holds one or more numbers, each of a fixed width.")
    digests = out.program.digests
    if isinstance(type_, t.Record) and type_.kind in ("struct", "header"):
        shape, annotations = "struct", type_.annotations[""]
        name = "".join(annotations.get("name", [])).removeprefix(".") or str(type_)
    else:
        shape, annotations = "tuple" if t.parts(type_) else "bitstring", {}
        name = f"digest_{sum(digest.shape != 'struct' for digest in digests.values())}"
    if name not in digests:
        fields = {member: out.temporary(width) for member, width in widths.items()}
        digests[name] = ir.Digest(name, out.place, annotations, len(digests) + 1, shape, fields)
    digest = digests[name]
    if widths != {member: field.width for member, field in digest.fields.items()}:
        raise out.place.error(f"two different digests are called {name}. Rename one's struct.")
    for member, value, part in members:
        out.assign(digest.fields[member], value, part)
    out.emit("generate_digest", receiver, ir.Num(digest.number))


def _members(value: Value, type_: t.Type, path: str) -> Iterator[tuple[str, Value, t.Type]]:
    """BMv2 takes only a flat list."""
    if isinstance(type_, t.Record | t.Stack):
        for name, part in t.parts(type_).items():
            yield from _members(item(value, name), part, f"{path}.{name}" if path else name)
    else:
        yield path, value, type_
