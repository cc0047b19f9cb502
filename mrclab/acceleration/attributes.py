"""Finding an attribute that a `.pxd` file lacks. Cython accepts that, and the run would fail at some later time."""

import ast
import re
from collections.abc import Iterator

from mrclab.acceleration.sources import Module, on_disk
from mrclab.errors import MrclabError

_CLASS = re.compile(r"^cdef class (\w+)(?:\((\w+)\))?:\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
_ATTRIBUTES = re.compile(r"^ +cdef [^#(\n]+", re.MULTILINE)


def check_attributes(module: Module) -> None:
    if not module.source.endswith(".py"):
        return
    types = module.source.removesuffix("py") + "pxd"
    own = _classes(module.files[types])
    known: dict[str, tuple[str, set[str]]] = {}
    for path, content in module.files.items():
        if path.endswith(".pxd"):
            known |= _classes(content)
    known |= own
    try:
        tree = ast.parse(module.files[module.source])
    except (SyntaxError, ValueError):
        return  # Cython will say where
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and node.name in own:
            declared, name = set(), node.name
            while name in known:
                name, attributes = known[name]
                declared |= attributes
            for target in _assigned(node):
                if not declared & {target.attr, "__dict__"}:
                    raise MrclabError(
                        f"{on_disk(module.source)}:{target.lineno}: {node.name} cannot be compiled with "
                        f"'{target.attr}'. Add `cdef public object {target.attr}` to it in {on_disk(types).name}."
                    )


def _classes(types: bytes) -> dict[str, tuple[str, set[str]]]:
    """By name: the base class, and the words of the lines that declare attributes."""
    return {
        name: (base, set(re.findall(r"\w+", " ".join(_ATTRIBUTES.findall(body)))))
        for name, base, body in _CLASS.findall(types.decode(errors="replace").replace("\r", "") + "\n")
    }


def _assigned(cls: ast.ClassDef) -> Iterator[ast.Attribute]:
    for node in ast.walk(cls):
        match node:
            case ast.Attribute(value=ast.Name("self"), ctx=ast.Store()):
                yield node
