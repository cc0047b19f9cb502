"""YAML that remembers where each value came from, so that any error can name its file and line."""

import codecs
import copy
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mrclab.errors import InputError, suggest

MAX_FILE_BYTES = 2**20
MAX_GENERATED_BYTES = 64 * 2**20  # of a file that a program writes, such as a connection matrix
MAX_DEPTH = 20
MAX_VALUES = 200_000
MAX_CHARACTERS = 4 * MAX_FILE_BYTES  # once aliases are expanded
LONG_TEXT = 2**15

Key = tuple[str | int, ...]


class PlacedError(InputError):
    """A wrong value, at `key` below the part of the document that was being checked."""

    def __init__(self, key: Key, message: str) -> None:
        super().__init__(message)
        self.key = key

    def below(self, *key: str | int) -> "PlacedError":
        return PlacedError(key + self.key, str(self))


@dataclass
class Document:
    data: Any
    name: str
    folder: Path = field(default_factory=Path.cwd)  # what relative paths start from
    places: dict[Key, str] = field(default_factory=dict)

    def copy(self) -> "Document":
        return Document(copy.deepcopy(self.data), self.name, self.folder, dict(self.places))

    def error(self, key: Key, message: str) -> InputError:
        folded = _fold(key)
        prefixes = (folded[:length] for length in range(len(key), -1, -1))
        place = next((self.places[prefix] for prefix in prefixes if prefix in self.places), self.name)
        dotted = ".".join(map(str, key))
        return InputError(f"{place}: {dotted}: {message}" if dotted else f"{place}: {message}")

    def graft(self, key: Key, other: "Document") -> None:
        """Replace the value at `key`, which exists up to its last step, with another document."""
        parent = self.data
        for step in key[:-1]:
            parent = parent[step]
        parent[key[-1]] = other.data
        folded = _fold(key)
        self.places = {k: place for k, place in self.places.items() if k[: len(key)] != folded}
        self.places[folded] = other.name
        self.places.update({folded + k: place for k, place in other.places.items()})

    def set(self, dotted: str, value: Any, origin: str) -> None:
        """Set `a.b.c`. An item of a list goes by its `name`, or by its index from 0."""
        steps = dotted.split(".")
        if steps[0].lower() == "expect" and len(steps) > 2:  # its keys have dots of their own
            tail = 1 if steps[-1] in ("min", "max") else 0
            steps[1 : len(steps) - tail] = [".".join(steps[1 : len(steps) - tail])]
        key: list[str | int] = []
        parent = self.data
        for step in steps:
            if key:
                if isinstance(parent, dict) and parent.get(key[-1]) is None:
                    parent[key[-1]] = {}
                parent = parent[key[-1]]
            key.append(_step_into(parent, step, origin))
        self.graft(tuple(key), Document(value, origin))


def _step_into(parent: Any, step: str, origin: str) -> str | int:
    if isinstance(parent, dict):
        return next((str(key) for key in parent if str(key).lower() == step.lower()), step)
    if not isinstance(parent, list):
        raise InputError(f"{origin}: '{parent}' is a single value, with no '{step}' in it. Set it whole.")
    steps = {str(index): index for index in range(len(parent))}
    steps |= {
        str(item["name"]): i for i, item in enumerate(parent) if isinstance(item, dict) and "name" in item
    }
    if step not in steps:
        raise InputError(f"{origin}: the list has no item '{step}'. {suggest(step, steps)}")
    return steps[step]


def _fold(key: Key) -> Key:
    return tuple(step.lower() if isinstance(step, str) else step for step in key)


def user_path(name: str | Path) -> Path:
    """With `~` expanded. A name like `~draft.yaml`, which is nobody's home, stays as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    """A text file as any editor saves it."""
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    if len(raw) > most_bytes:
        raise InputError(f"{path}: larger than the limit of {most_bytes // 2**20} MiB. Is it the right file?")
    try:
        return raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        if b"\0" in raw:
            raise InputError(f"{path}: this is a binary file. Name the text that it was made from.") from None
        line = raw[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def read_document(path: Path) -> Document:
    document = parse_document(read_text(path), str(path))
    document.folder = path.resolve().parent
    return document


def parse_document(text: str, name: str) -> Document:
    # Pasting from a web page or a PDF brings no-break spaces, which YAML would take for letters.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    # YAML forbids a tab after a value too, where it can only mean a space.
    text = re.sub(r"(?<=\S) *\t[ \t]*|^[ \t]+(?=\r?$)", " ", text, flags=re.M)
    document = Document(None, name)
    try:
        _check_depth(text, name)
        roots = [root for root in yaml.compose_all(text, _loader(text)) if root.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        hint = (
            "Indent with spaces, not tabs"
            if "'\\t'" in str(error)
            else "Check indentation, colons and brackets"
        )
        raise InputError(f"{place}: not valid YAML: {error.problem}. {hint}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not YAML text: {str(error).splitlines()[0]}. Save it as UTF-8.") from None
    if len(roots) > 1:
        raise InputError(
            f"{name}:{roots[1].start_mark.line + 1}: a second YAML document. Give it its own file."
        )
    if roots:
        document.data = _Builder(document).build(roots[0], ())
    return document


def _loader(text: str) -> Any:
    """libyaml is far quicker, but says less about a mistake."""
    return yaml.CSafeLoader if len(text) > LONG_TEXT and yaml.__with_libyaml__ else yaml.SafeLoader


def _check_depth(text: str, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, _loader(text)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{name}:{line}: nested more than {MAX_DEPTH} deep. Flatten it.")


class _Builder:
    """Nodes to plain values, with YAML 1.2's scalars: `010` is ten, and `1:30` and `no` are text."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = 0
        self.characters = 0

    def place(self, node: yaml.Node) -> str:
        return f"{self.document.name}:{node.start_mark.line + 1}:{node.start_mark.column + 1}"

    def build(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self.values += 1
        self.characters += len(node.value) + (len(key[-1]) if key and isinstance(key[-1], str) else 0)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS or depth > MAX_DEPTH:
            raise InputError(f"{self.place(node)}: too many values once aliases are expanded. Use fewer.")
        self.document.places.setdefault(_fold(key), self.place(node))
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*key, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, key, depth)
        return self.text(node) if getattr(node, "style", None) else plain_value(node.value)

    def text(self, node: yaml.Node) -> str:
        """Escapes in double quotes can spell what no name or path holds. JSON writes an emoji as two."""
        with suppress(UnicodeError):
            if "\0" not in node.value:
                return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        raise InputError(f"{self.place(node)}: a backslash here makes no character. Use single quotes.")

    def mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        merged: list[yaml.Node] = []
        for name_node, value_node in node.value:
            name = name_node.value
            if not isinstance(name, str):
                raise InputError(f"{self.place(name_node)}: a key must be a plain word. Check the brackets.")
            name = self.text(name_node)
            if name == "<<":
                merged += value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]
                continue
            if name.lower() in lines:
                raise InputError(
                    f"{self.place(name_node)}: '{name}' is already set on line {lines[name.lower()]}. Keep one."
                )
            lines[name.lower()] = name_node.start_mark.line + 1
            self.document.places.setdefault(_fold((*key, name)), self.place(name_node))
            own[name] = self.build(value_node, (*key, name), depth + 1)
        for base_node in merged:
            base = self.build(base_node, key, depth + 1)
            if not isinstance(base, dict):
                raise InputError(f"{self.place(base_node)}: '<<' merges mappings only.")
            own = base | own
        return own


def plain_value(text: str) -> Any:
    if text.lower() in ("", "~", "null"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text):
        return float(text)
    return text
